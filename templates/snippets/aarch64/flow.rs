//! Branches, calls and uses of the flags. A distance counts from the start of its snippet.

family! {
    /// Gives the snippets that take a condition a case for each, under AArch64's name for it.
    macro_rules! conditional {
        ($($case:ident $code:ident)*) => { snippets! { aarch64::flow;
            /// Jumps by up to 1 MiB if the flags meet the condition.
            jump_if [c: condition, distance: sscaled(19, 2)] match c { $($case => { b.$code distance })* }
            /// Makes a register 1 if the flags meet the condition, and otherwise 0.
            set_if [c: condition, to: reg] match c { $($case => { cset W(to), $code })* }
            /// Copies a register if the flags meet the condition.
            move_if [c: condition, to: reg, from: reg] match c { $($case => { csel X(to), X(from), X(to), $code })* }
        } };
    }
    conditional! {
        Equal eq  NotEqual ne
        Below lo  BelowEqual ls  Above hi    AboveEqual hs
        Less lt   LessEqual le   Greater gt  GreaterEqual ge
    }

    snippets! { aarch64::flow;
        /// Compares the bits of a pattern in the low half of a register with zero.
        test_pattern [r: reg, mask: logical32] { tst W(r), mask }
        /// Compares any bits of the low half of a register with zero.
        test_bits [r: reg, mask: reg] { tst W(r), W(mask) }

        /// Jumps by up to 128 MiB.
        jump [distance: sscaled(26, 2)] { b distance }
        /// Jumps by up to 2 GiB, through two registers.
        jump_anywhere [origin: reg, by: reg, distance: sscaled(30, 2)] {
            adr X(origin), 0; movz W(by), distance as u32 & 0xffff; movk W(by), distance as u32 >> 16, lsl 16
            ; add XSP(origin), XSP(origin), W(by), SXTW; br X(origin)
        }
        /// Jumps by up to 1 MiB if an `i32` is zero.
        jump_if_zero [value: reg, distance: sscaled(19, 2)] { cbz W(value), distance }
        /// Jumps by up to 1 MiB unless an `i32` is zero.
        jump_unless_zero [value: reg, distance: sscaled(19, 2)] { cbnz W(value), distance }
        /// Jumps by an entry of the table of distances that follows, which count from its start.
        jump_by_table [index: reg, entry: reg, target: reg] {
            adr X(target), >table; ldrsw X(entry), [XSP(target), X(index), lsl 2]
            ; add X(target), X(target), X(entry); br X(target)
            ; table:
        }
        /// An entry of such a table.
        distance [bytes: sscaled(30, 2)] { .i32 bytes }

        /// Calls the address in a register.
        call [target: reg] { blr X(target) }
        /// Jumps to the address in a register.
        jump_to [target: reg] { br X(target) }
        /// Returns.
        ret [] { ret }
        /// Faults.
        trap [] { udf 0 }
    }
}
