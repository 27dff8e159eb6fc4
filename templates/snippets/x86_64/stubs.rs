//! The pieces of the stubs between generated code and the runtime.
//!
//! `r15` is the pinned register and `r11` is scratch. Rust answers with a value in `rax`, and in `rdx` whether to unwind.

family! {
    snippets! { x86_64::stubs;
        /// Finds the store's context, for the snippets that take one of its fields.
        find_store [offset: imm32] { mov r11, [r15 + offset] }
        /// Names the address that the next call or jump goes to.
        load_target [address: imm64] { mov rax, QWORD address }

        /// Finds the record of the imported callee, and compares its context with zero.
        find_import [callee: imm32, records: imm32] {
            mov eax, [r15 + callee];
            shl eax, 4;
            add rax, [r15 + records];
            mov r10, [rax];
            mov rax, [rax + 8];
            test rax, rax
        }
        /// Takes that context and the code in the record's slot, and compares the code with zero.
        load_imported_code [] { mov r11, [r10]; mov r10, rax; test r11, r11 }
        /// Notes the host function that has been found, and compares its shortcut, the next call's target, with zero.
        load_shortcut [host_callee: imm32, shortcut: imm32] {
            mov [r15 + host_callee], r10;
            mov rax, [r10 + shortcut];
            test rax, rax
        }

        /// Takes the reference to the callee, and compares it with zero. That of a host function is less.
        load_reference [callee: imm32] { mov eax, [r15 + callee]; test eax, eax }
        /// Turns the reference into the number of its group, and compares that with a length in the store's context.
        test_group [bits: imm8, len: imm32] { shr eax, BYTE bits; cmp rax, [r11 + len] }
        /// The same for the number of a host function.
        test_host_index [len: imm32] { and eax, DWORD 0x7fff_ffff; cmp rax, [r11 + len] }
        /// Finds what a list in the store's context has at that number, and compares it with zero.
        find_entry [list: imm32] { mov r10, [r11 + list]; mov r10, [r10 + rax * 8]; test r10, r10 }
        /// Loads the callee's type tag by way of the context that has been found, and compares it with zero.
        load_type_tag [callee: imm32, func_base: imm32, tags: imm32] {
            mov eax, [r15 + callee];
            sub eax, [r10 + func_base];
            mov r11, [r10 + tags];
            mov r11d, [r11 + rax * 4];
            test r11d, r11d
        }
        /// Turns that tag into a type id.
        load_type_id [ids: imm32] { mov rax, [r10 + ids]; mov r11d, [rax + r11 * 4] }
        /// Loads the type id of the host function that has been found.
        load_host_type_id [id: imm32] { mov r11d, [r10 + id] }
        /// Compares the type id with the expected one. They are equal if any type will do.
        compare_type [expected: imm32, ids: imm32] {
            mov eax, [r15 + expected];
            shl eax, 2;
            jz BYTE >done;
            add rax, [r15 + ids];
            cmp r11d, [rax];
            done:
        }
        /// Takes the code in the callee's slot.
        load_foreign_code [callee: imm32, func_base: imm32, data: imm32, slots: imm32] {
            mov eax, [r15 + callee];
            sub eax, [r10 + func_base];
            mov r11, [r10 + data];
            mov r11, [r11 + rax * 8 + slots]
        }

        /// Tells the stub that follows which function is being called.
        name_callee [callee: imm32, index: imm32] { mov DWORD [r15 + callee], index }

        /// Begins a frame that holds the pinned register.
        begin_frame [] { push rbp; mov rbp, rsp; push r15 }
        /// Records the frame and moves to the host's stack, below which `room` bytes are set aside.
        leave_guest [exit_frame: imm32, host_stack: imm32, room: imm32] {
            mov [r11 + exit_frame], rbp;
            mov rsp, [r11 + host_stack];
            sub rsp, DWORD room
        }
        /// Saves an integer register in the room that is set aside.
        save_int [r: reg, at: imm32] { mov [rsp + at], Rq(r) }
        /// Restores an integer register.
        restore_int [r: reg, at: imm32] { mov Rq(r), [rsp + at] }
        /// Saves a vector register.
        save_float [r: ftemp, at: imm32] { movups [rsp + at], Rx(r) }
        /// Restores a vector register.
        restore_float [r: ftemp, at: imm32] { movups Rx(r), [rsp + at] }

        /// Calls Rust with five arguments and the store's context, and returns its value unless it asks to unwind.
        /// That is both the first integer result and the first float.
        call_runtime [] {
            mov r9, r11;
            call rax;
            test rdx, rdx;
            jnz BYTE >unwind;
            movq xmm0, rax;
            leave;
            ret;
            unwind:
        }
        /// Calls Rust with the store's context and the saved registers.
        call_with_registers [] { mov rdi, r11; mov rsi, rsp; call rax }
        /// Returns the results that Rust has left in the argument cells, unless it names code or asks to unwind.
        return_if_done [] {
            mov r11, rax;
            or r11, rdx;
            jnz BYTE >more;
            mov rax, [rsp];
            mov rcx, [rsp + 16];
            movq xmm0, [rsp + 96];
            movhps xmm0, [rsp + 104];
            movq xmm1, [rsp + 112];
            movhps xmm1, [rsp + 120];
            leave;
            ret;
            more:
        }
        /// Goes to the store's landing if Rust has asked to unwind. Otherwise keeps its value and landing context.
        land_if_asked [landing: imm32] {
            add r11, DWORD landing;
            mov r10, [r11 + 24];
            test rdx, rdx;
            jz BYTE >stay;
            mov rsp, [r11 + 8];
            mov rbp, [r11 + 16];
            mov r15, r10;
            jmp QWORD [r11];
            stay:;
            mov r11, rax
        }
        /// Ends the frame and enters the code that Rust has named, through `switch_context` if its context is another.
        proceed [] {
            leave;
            cmp r10, r15;
            jne BYTE >foreign;
            jmp r11;
            foreign:;
            jmp rax
        }
        /// Enters code under another pinned register, with a frame that restores the present one.
        ///
        /// A tail call that would return to such a frame anyway needs no second one.
        switch_context [] {
            lea rax, [>back];
            cmp [rsp], rax;
            je BYTE >tail;
            push rbp;
            mov rbp, rsp;
            push r15;
            push r15;
            mov r15, r10;
            call r11;
            back:;
            ->back:;
            pop r15;
            pop r15;
            pop rbp;
            ret;
            tail:;
            mov r15, r10;
            jmp r11
        }
        /// Keeps the scratch register in the frame that has just begun, as optimized code uses it.
        save_scratch [] { push r11 }
        /// Returns from a poll.
        resume [] { mov r11, [rbp - 16]; leave; ret }
        /// Returns to the caller, or ends its frame too and jumps to the code that Rust has named.
        resume_or_replace [] {
            leave;
            test r11, r11;
            jnz BYTE >replace;
            ret;
            replace:;
            leave;
            jmp r11
        }

        /// Calls the code that follows from a frame with the pinned register, three words for Rust, and every register
        /// that a call preserves. On the way back it hands the last two of those words to the store's context.
        /// It leaves by a jump, as the processor would predict a return to the side that has called.
        transfer [store: imm32, handler: imm32, depth_left: imm32] {
            push rbp;
            mov rbp, rsp;
            push r15;
            sub rsp, BYTE 24;
            push rbx;
            push r12;
            push r13;
            push r14;
            call >inner;
            ->back:;
            mov r15, [rbp - 8];
            mov r11, [r15 + store];
            mov r10d, [rbp - 24];
            mov [r11 + handler], r10d;
            mov r10d, [rbp - 32];
            mov [r11 + depth_left], r10d;
            pop r14;
            pop r13;
            pop r12;
            pop rbx;
            leave;
            pop r10;
            jmp r10;
            inner:
        }
        /// Takes up the frame, and its pinned register, that Rust has named in the room that is set aside.
        take_frame [at: imm32] { mov rbp, [rsp + at]; mov r15, [rbp - 8] }

        /// Saves the host's registers and the address of an entry, and takes up the entry's pinned register.
        begin_entry [context: imm32] {
            push rbp;
            mov rbp, rsp;
            push rbx;
            push r12;
            push r13;
            push r14;
            push r15;
            push rdi;
            mov r15, [rdi + context]
        }
        /// Records the frame and the host's stack, then moves to the guest's.
        enter_guest [entry_frame: imm32, host_stack: imm32, host_sp: imm32, guest_sp: imm32] {
            mov [r11 + entry_frame], rbp;
            mov rax, [rdi + host_sp];
            test rax, rax;
            cmovz rax, rsp;
            mov [r11 + host_stack], rax;
            mov rsp, [rdi + guest_sp]
        }
        /// Calls the entry's code on its argument cells, stores the results there, and returns to the host.
        call_entry [target: imm32] {
            mov rax, rdi;
            mov rdi, [rax];
            mov rsi, [rax + 16];
            mov rdx, [rax + 32];
            mov rcx, [rax + 48];
            mov r8, [rax + 64];
            mov r9, [rax + 80];
            movups xmm0, [rax + 96];
            movups xmm1, [rax + 112];
            movups xmm2, [rax + 128];
            movups xmm3, [rax + 144];
            movups xmm4, [rax + 160];
            movups xmm5, [rax + 176];
            movups xmm6, [rax + 192];
            movups xmm7, [rax + 208];
            call QWORD [rax + target];
            mov rdi, [rbp - 48];
            mov [rdi], rax;
            mov [rdi + 16], rcx;
            movups [rdi + 96], xmm0;
            movups [rdi + 112], xmm1;
            ->landing:;
            mov rbx, [rbp - 8];
            mov r12, [rbp - 16];
            mov r13, [rbp - 24];
            mov r14, [rbp - 32];
            mov r15, [rbp - 40];
            leave;
            ret
        }
    }
}
