//! Building and taking down a frame.

family! {
    snippets! { x86_64::frame;
        /// Pushes a frame record.
        enter [] { push rbp; mov rbp, rsp }
        /// Saves a register.
        push [r: reg] { push Rq(r) }
        /// Makes room for a small frame.
        reserve_small [bytes: imm8] { sub rsp, BYTE bytes }
        /// Makes room for a frame.
        reserve [bytes: imm32] { sub rsp, DWORD bytes }
        /// Makes room in `steps` steps, and touches the stack after each.
        reserve_probing [steps: imm32, bytes: imm32] {
            mov r11d, steps
            ; step:; sub rsp, DWORD bytes; test [rsp], eax
            ; dec r11d; jnz BYTE <step
        }
        /// Compares the stack pointer with a register.
        compare_stack [limit: reg] { cmp rsp, Rq(limit) }
        /// Pops the frame and its record.
        leave [] { leave }
    }
}
