//! Building and taking down a frame.

family! {
    snippets! { aarch64::frame;
        /// Pushes a frame record.
        enter [] { stp x29, x30, [sp, -16]!; mov x29, sp }
        /// Saves two registers.
        push [low: reg, high: reg] { stp X(low), X(high), [sp, -16]! }
        /// Saves the low halves of two vector registers.
        push_floats [low: reg, high: reg] { stp D(low), D(high), [sp, -16]! }
        /// Restores two registers from a displacement from the frame pointer.
        restore [low: reg, high: reg, at: sscaled(7, 3)] { ldp X(low), X(high), [x29, at] }
        /// Restores the low halves of two vector registers likewise.
        restore_floats [low: reg, high: reg, at: sscaled(7, 3)] { ldp D(low), D(high), [x29, at] }
        /// Makes room in as many steps as a register says, and touches the stack after each.
        reserve_probing [steps: reg, pages: uimm(12)] {
            step:; sub sp, sp, pages, lsl 12; str xzr, [sp]
            ; sub WSP(steps), WSP(steps), 1; cbnz W(steps), <step
        }
        /// Compares the stack pointer with a register.
        compare_stack [limit: reg] { cmp sp, X(limit), UXTX }
        /// Pops the frame and its record.
        leave [] { mov sp, x29; ldp x29, x30, [sp], 16 }
    }
}
