//! Branches, calls and uses of the flags. A distance counts from the end of its instruction.

family! {
    snippets! { x86_64::flow;
        /// Jumps by up to 2 GiB.
        jump [distance: imm32] { jmp DWORD distance }
        /// Jumps by up to 128 bytes.
        jump_short [distance: imm8] { jmp BYTE distance }
        /// Jumps to the address in a register.
        jump_to [target: reg] { jmp Rq(target) }
        /// Jumps to the address in a cell near the code.
        jump_through [distance: imm32] { jmp QWORD [rip + distance] }
        /// Jumps by the table of [`distance`]s that follows, each counted from the table's start.
        jump_by_table [index: reg, target: reg, table: reg] {
            lea Rq(table), [>table]; movsxd Rq(target), DWORD [Rq(table) + Rq(index) * 4]
            ; add Rq(target), Rq(table); jmp Rq(target)
            ; table:
        }
        /// An entry of a jump table, or the field of an instruction that refers to a label.
        distance [distance: imm32] { .i32 distance }

        /// Calls the address in a register.
        call [target: reg] { call Rq(target) }
        /// Calls the address in a cell near the code.
        call_through [distance: imm32] { call QWORD [rip + distance] }
        /// Calls a helper with its arguments in the frame.
        call_helper [arguments: imm32, cell: imm32] { lea rdi, [rbp + arguments]; call QWORD [rip + cell] }
        /// Returns.
        ret [] { ret }
        /// Faults.
        trap [] { ud2 }

        /// Compares the low half of a register with zero.
        test32 [r: reg] { test Rd(r), Rd(r) }
        /// Compares some bits of the low half of a register with zero.
        test_bits [r: reg, mask: imm32] { test Rd(r), mask }
        /// Compares some bits of the low byte of a register with zero.
        test_low_bits [r: reg, mask: imm8] { test Rb(r), mask }
    }

    macro_rules! conditional {
        ($($condition:ident $jump:ident $set:ident $select:ident;)*) => { snippets! { x86_64::flow;
            /// Jumps by up to 2 GiB if the flags meet the condition.
            jump_if [c: condition, distance: imm32] match c { $($condition => { $jump DWORD distance })* }
            /// Jumps by up to 128 bytes if the flags meet the condition.
            jump_short_if [c: condition, distance: imm8] match c { $($condition => { $jump BYTE distance })* }
            /// Turns the flags into 0 or 1, and keeps them.
            set_if [c: condition, r: reg] match c { $($condition => { $set Rb(r); movzx Rd(r), Rb(r) })* }
            /// Copies a register if the flags meet the condition.
            move_if [c: condition, to: reg, from: reg] match c { $($condition => { $select Rq(to), Rq(from) })* }
        } };
    }
    conditional! {
        Equal        je  sete  cmove;
        NotEqual     jne setne cmovne;
        Below        jb  setb  cmovb;
        BelowEqual   jbe setbe cmovbe;
        Above        ja  seta  cmova;
        AboveEqual   jae setae cmovae;
        Less         jl  setl  cmovl;
        LessEqual    jle setle cmovle;
        Greater      jg  setg  cmovg;
        GreaterEqual jge setge cmovge;
    }
}
