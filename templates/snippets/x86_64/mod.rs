//! The named snippets for x86_64.

families! { bulk, data, flow, frame, stubs, wide }
