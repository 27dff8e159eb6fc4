//! The named snippets for AArch64.

families! { stubs, flow }
