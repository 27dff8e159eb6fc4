//! Branches, calls and uses of the flags. A distance counts from the end of its instruction.

family! {
    snippets! { x86_64::flow;
        /// Jumps by up to 2 GiB.
        jump [distance: imm32] { jmp DWORD distance }
        /// Jumps by up to 128 bytes.
        jump_short [distance: imm8] { jmp BYTE distance }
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
