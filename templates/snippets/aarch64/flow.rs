//! Branches, calls and uses of the flags. A distance counts from the start of its instruction.

family! {
    snippets! { aarch64::flow;
        /// Jumps by up to 128 MiB.
        jump [distance: sscaled(26, 2)] { b distance }
    }
}
