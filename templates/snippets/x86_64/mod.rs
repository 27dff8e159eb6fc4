//! The named snippets for x86_64.

families! { data, flow, frame, stubs }
