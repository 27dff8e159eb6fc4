//! The named snippets for AArch64.

families! { data, flow, frame, stubs }
