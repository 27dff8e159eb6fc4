//! The named snippets for AArch64.

families! { bulk, data, flow, frame, stubs, wide }
