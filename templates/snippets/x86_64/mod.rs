//! The named snippets for x86_64.

families! { stubs, flow }
