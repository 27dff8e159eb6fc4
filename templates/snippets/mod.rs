//! The machine code that the compiler and the runtime emit for themselves, in the same groups for each architecture.

families! { x86_64, aarch64 }
