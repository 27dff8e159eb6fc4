//! The pieces of the stubs between generated code and the runtime.
//!
//! `x21` is the pinned register, and `x16` and `x17` are scratch. Rust answers with a value in `x0`, and in `x1` whether
//! to unwind.

family! {
    snippets! { aarch64::stubs;
        /// Finds the store's context, for the snippets that take one of its fields.
        find_store [pages: uimm(12), rest: simm(9)] { sub x16, x21, pages, lsl 12; ldur x16, [x16, rest] }
        /// Names the address that the next call or jump goes to.
        load_target [address: imm64] {
            movz x9, (address & 0xffff) as u32;
            movk x9, (address >> 16 & 0xffff) as u32, lsl 16;
            movk x9, (address >> 32 & 0xffff) as u32, lsl 32;
            movk x9, (address >> 48 & 0xffff) as u32, lsl 48
        }

        /// Comes within reach of the context's header, for the snippets that take one of its fields.
        find_header [pages: uimm(12)] { sub x11, x21, pages, lsl 12 }
        /// The same for the context that has been found.
        find_foreign_header [pages: uimm(12)] { sub x12, x10, pages, lsl 12 }

        /// Finds the record of the imported callee, and compares its context with zero.
        find_import [callee: simm(9), records: simm(9)] {
            ldur w9, [x11, callee];
            ldur x16, [x11, records];
            add x16, x16, x9, lsl 4;
            ldp x10, x9, [x16];
            cmp x9, 0
        }
        /// Takes that context and the code in the record's slot, and compares the code with zero.
        load_imported_code [] { ldr x17, [x10]; mov x10, x9; cmp x17, 0 }
        /// Notes the host function that has been found, and compares its shortcut, the next call's target, with zero.
        load_shortcut [host_callee: simm(9), shortcut: simm(9)] {
            stur x10, [x11, host_callee];
            ldur x9, [x10, shortcut];
            cmp x9, 0
        }

        /// Takes the reference to the callee, and compares it with zero. That of a host function is less.
        load_reference [callee: simm(9)] { ldur w9, [x11, callee]; cmp w9, 0 }
        /// Turns the reference into the number of its group, and compares that with a length in the store's context.
        test_group [bits: uimm(5), len: uscaled(12, 3)] { lsr w9, w9, bits; ldr x17, [x16, len]; cmp x9, x17 }
        /// The same for the number of a host function.
        test_host_index [len: uscaled(12, 3)] { and w9, w9, 0x7fff_ffff; ldr x17, [x16, len]; cmp x9, x17 }
        /// Finds what a list in the store's context has at that number, and compares it with zero.
        find_entry [list: uscaled(12, 3)] { ldr x10, [x16, list]; ldr x10, [x10, x9, lsl 3]; cmp x10, 0 }
        /// Loads the callee's type tag by way of the context that has been found, and compares it with zero.
        load_type_tag [callee: simm(9), func_base: simm(9), tags: simm(9)] {
            ldur w9, [x11, callee];
            ldur w17, [x12, func_base];
            sub w9, w9, w17;
            ldur x17, [x12, tags];
            ldr w17, [x17, x9, lsl 2];
            cmp w17, 0
        }
        /// Turns that tag into a type id.
        load_type_id [ids: simm(9)] { ldur x9, [x12, ids]; ldr w17, [x9, x17, lsl 2] }
        /// Loads the type id of the host function that has been found.
        load_host_type_id [id: simm(9)] { ldur w17, [x10, id] }
        /// Compares the type id with the expected one. They are equal if any type will do.
        compare_type [expected: simm(9), ids: simm(9)] {
            ldur w9, [x11, expected];
            cmp w9, 0;
            b.eq >done;
            ldur x16, [x11, ids];
            ldr w9, [x16, x9, lsl 2];
            cmp w17, w9;
            done:
        }
        /// Takes the code in the callee's slot.
        load_foreign_code [callee: simm(9), func_base: simm(9), data: simm(9), slots: uscaled(12, 3)] {
            ldur w9, [x11, callee];
            ldur w17, [x12, func_base];
            sub w9, w9, w17;
            ldur x17, [x12, data];
            add x17, x17, x9, lsl 3;
            ldr x17, [x17, slots]
        }

        /// Tells the stub that follows which function is being called.
        name_callee [pages: uimm(12), callee: simm(9), low: uimm(16), high: uimm(16)] {
            sub x16, x21, pages, lsl 12;
            movz w17, low;
            movk w17, high, lsl 16;
            stur w17, [x16, callee]
        }

        /// Begins a frame that holds the pinned register.
        begin_frame [] { stp x29, x30, [sp, -16]!; mov x29, sp; stp x21, x21, [sp, -16]! }
        /// Records the frame and moves to the host's stack, below which `room` bytes are set aside.
        leave_guest [exit_frame: uscaled(12, 3), host_stack: uscaled(12, 3), room: uimm(12)] {
            str x29, [x16, exit_frame];
            ldr x17, [x16, host_stack];
            sub sp, x17, room
        }
        /// Saves an integer register in the room that is set aside.
        save_int [r: reg, at: uscaled(12, 3)] { str X(r), [sp, at] }
        /// Restores an integer register.
        restore_int [r: reg, at: uscaled(12, 3)] { ldr X(r), [sp, at] }
        /// Saves a vector register.
        save_float [r: ftemp, at: uscaled(12, 4)] { str Q(r), [sp, at] }
        /// Restores a vector register.
        restore_float [r: ftemp, at: uscaled(12, 4)] { ldr Q(r), [sp, at] }

        /// Calls Rust with five arguments and the store's context, and returns its value unless it asks to unwind.
        /// That is both the first integer result and the first float.
        call_runtime [] {
            mov x0, x2;
            mov x1, x3;
            mov x2, x4;
            mov x3, x5;
            mov x4, x6;
            mov x5, x16;
            blr x9;
            cbnz x1, >unwind;
            mov x2, x0;
            fmov d0, x0;
            mov sp, x29;
            ldp x29, x30, [sp], 16;
            ret;
            unwind:
        }
        /// Calls Rust with the store's context and the saved registers.
        call_with_registers [] { mov x0, x16; mov x1, sp; blr x9 }
        /// Returns the results that Rust has left in the argument cells, unless it names code or asks to unwind.
        return_if_done [] {
            orr x16, x0, x1;
            cbnz x16, >more;
            ldr x2, [sp];
            ldr x3, [sp, 16];
            ldp q0, q1, [sp, 96];
            mov sp, x29;
            ldp x29, x30, [sp], 16;
            ret;
            more:
        }
        /// Goes to the store's landing if Rust has asked to unwind. Otherwise keeps its value and landing context.
        land_if_asked [landing: uimm(12)] {
            add x16, x16, landing;
            ldr x10, [x16, 24];
            cbz x1, >stay;
            ldp x17, x29, [x16, 8];
            mov sp, x17;
            mov x21, x10;
            ldr x16, [x16];
            br x16;
            stay:;
            mov x17, x0
        }
        /// Ends the frame and enters the code that Rust has named, through `switch_context` if its context is another.
        proceed [] {
            mov sp, x29;
            ldp x29, x30, [sp], 16;
            cmp x10, x21;
            csel x16, x17, x9, eq;
            br x16
        }
        /// Enters code under another pinned register, with a frame that restores the present one.
        ///
        /// A tail call that would return to such a frame anyway needs no second one.
        switch_context [] {
            adr x16, >back;
            cmp x30, x16;
            b.eq >tail;
            stp x29, x30, [sp, -16]!;
            mov x29, sp;
            stp x21, x21, [sp, -16]!;
            mov x21, x10;
            blr x17;
            back:;
            ->back:;
            ldr x21, [sp], 16;
            ldp x29, x30, [sp], 16;
            ret;
            tail:;
            mov x21, x10;
            br x17
        }
        /// Returns from a poll.
        resume [] { mov sp, x29; ldp x29, x30, [sp], 16; ret }
        /// Returns to the caller, or ends its frame too and jumps to the code that Rust has named.
        resume_or_replace [] {
            mov sp, x29;
            ldp x29, x30, [sp], 16;
            cbnz x17, >replace;
            ret;
            replace:;
            mov sp, x29;
            ldp x29, x30, [sp], 16;
            br x17
        }

        /// Calls the code that follows from a frame with the pinned register, three words for Rust, and every register
        /// that a call preserves. On the way back it hands the last two of those words to the store's context.
        /// It leaves by a jump, as the processor would predict a return to the side that has called.
        transfer [pages: uimm(12), store: simm(9), handler: uscaled(12, 2), depth_left: uscaled(12, 2)] {
            stp x29, x30, [sp, -16]!;
            mov x29, sp;
            sub sp, sp, 176;
            stur x21, [x29, -8];
            stp x19, x20, [sp];
            stp x22, x23, [sp, 16];
            stp x24, x25, [sp, 32];
            stp x26, x27, [sp, 48];
            str x28, [sp, 64];
            stp d8, d9, [sp, 80];
            stp d10, d11, [sp, 96];
            stp d12, d13, [sp, 112];
            stp d14, d15, [sp, 128];
            bl >inner;
            ->back:;
            ldur x21, [x29, -8];
            sub x16, x21, pages, lsl 12;
            ldur x16, [x16, store];
            ldur w17, [x29, -24];
            str w17, [x16, handler];
            ldur w17, [x29, -32];
            str w17, [x16, depth_left];
            ldp x19, x20, [sp];
            ldp x22, x23, [sp, 16];
            ldp x24, x25, [sp, 32];
            ldp x26, x27, [sp, 48];
            ldr x28, [sp, 64];
            ldp d8, d9, [sp, 80];
            ldp d10, d11, [sp, 96];
            ldp d12, d13, [sp, 112];
            ldp d14, d15, [sp, 128];
            mov sp, x29;
            ldp x29, x30, [sp], 16;
            br x30;
            inner:
        }
        /// Takes up the frame, and its pinned register, that Rust has named in the room that is set aside.
        take_frame [at: uscaled(12, 3)] { ldr x29, [sp, at]; ldur x21, [x29, -8] }

        /// Saves the host's registers and the address of an entry, and takes up the entry's pinned register.
        begin_entry [context: uscaled(12, 3)] {
            stp x29, x30, [sp, -16]!;
            mov x29, sp;
            stp x19, x20, [sp, -16]!;
            stp x21, x22, [sp, -16]!;
            stp x23, x24, [sp, -16]!;
            stp x25, x26, [sp, -16]!;
            stp x27, x28, [sp, -16]!;
            stp d8, d9, [sp, -16]!;
            stp d10, d11, [sp, -16]!;
            stp d12, d13, [sp, -16]!;
            stp d14, d15, [sp, -16]!;
            str x0, [sp, -16]!;
            ldr x21, [x0, context]
        }
        /// Records the frame and the host's stack, then moves to the guest's.
        enter_guest [entry_frame: uscaled(12, 3), host_stack: uscaled(12, 3), host_sp: uscaled(12, 3), guest_sp: uscaled(12, 3)] {
            str x29, [x16, entry_frame];
            ldr x9, [x0, host_sp];
            mov x10, sp;
            cmp x9, 0;
            csel x9, x10, x9, eq;
            str x9, [x16, host_stack];
            ldr x9, [x0, guest_sp];
            mov sp, x9
        }
        /// Calls the entry's code on its argument cells, stores the results there, and returns to the host.
        call_entry [target: uscaled(12, 3)] {
            ldr x2, [x0];
            ldr x3, [x0, 16];
            ldr x4, [x0, 32];
            ldr x5, [x0, 48];
            ldr x6, [x0, 64];
            ldr x7, [x0, 80];
            ldp q0, q1, [x0, 96];
            ldp q2, q3, [x0, 128];
            ldp q4, q5, [x0, 160];
            ldp q6, q7, [x0, 192];
            ldr x9, [x0, target];
            blr x9;
            ldur x0, [x29, -160];
            str x2, [x0];
            str x3, [x0, 16];
            stp q0, q1, [x0, 96];
            ->landing:;
            ldp x19, x20, [x29, -16];
            ldp x21, x22, [x29, -32];
            ldp x23, x24, [x29, -48];
            ldp x25, x26, [x29, -64];
            ldp x27, x28, [x29, -80];
            ldp d8, d9, [x29, -96];
            ldp d10, d11, [x29, -112];
            ldp d12, d13, [x29, -128];
            ldp d14, d15, [x29, -144];
            mov sp, x29;
            ldp x29, x30, [sp], 16;
            ret
        }
    }
}
