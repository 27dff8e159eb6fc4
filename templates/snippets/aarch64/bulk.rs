//! Copies and fills of up to 512 bytes in memory 0, which work as those for x86_64 do.

family! {
    snippets! { aarch64::bulk;
        /// `memory.copy`.
        copy [pages: uimm(12), base: simm(9), len: simm(9)] {
            sub x16, x21, pages, lsl 12;
            ldur x9, [x16, len];
            ldur x10, [x16, base];
            cmp x4, 512; b.hi >refuse;
            subs x9, x9, x4; b.lo >refuse;
            cmp x2, x9; b.hi >refuse;
            cmp x3, x9; b.hi >refuse;
            sub x11, x2, x3;
            cmp x4, 64; b.ls >accept;
            cmp x11, x4; b.lo >refuse;
            accept:;
            add x2, x2, x10;
            add x3, x3, x10;
            add x5, x2, x4;
            add x6, x3, x4;
            cmp x4, 16; b.lo >words;
            cmp x4, 64; b.hi >many;

            ldr q0, [x3];
            ldur q1, [x6, -16];
            cmp x4, 32; b.ls >two;
            ldr q2, [x3, 16];
            ldur q3, [x6, -32];
            str q2, [x2, 16];
            stur q3, [x5, -32];
            two:;
            str q0, [x2];
            stur q1, [x5, -16];
            ret;

            words:;
            tbz x4, 3, >halves;
            ldr x9, [x3];
            ldur x10, [x6, -8];
            str x9, [x2];
            stur x10, [x5, -8];
            ret;
            halves:;
            tbz x4, 2, >bytes;
            ldr w9, [x3];
            ldur w10, [x6, -4];
            str w9, [x2];
            stur w10, [x5, -4];
            ret;
            bytes:;
            cbz x4, >done;
            lsr x4, x4, 1;
            ldrb w9, [x3];
            ldrb w10, [x3, x4];
            ldurb w11, [x6, -1];
            strb w9, [x2];
            strb w10, [x2, x4];
            sturb w11, [x5, -1];
            done:;
            ret;

            many:;
            sub x5, x5, 64;
            ldp q4, q5, [x6, -64];
            ldp q6, q7, [x6, -32];
            again:;
            ldp q0, q1, [x3], 32;
            ldp q2, q3, [x3], 32;
            stp q0, q1, [x2], 32;
            stp q2, q3, [x2], 32;
            cmp x2, x5; b.lo <again;
            stp q4, q5, [x5];
            stp q6, q7, [x5, 32];
            ret;
            refuse:
        }
        /// `memory.fill`.
        fill [pages: uimm(12), base: simm(9), len: simm(9)] {
            sub x16, x21, pages, lsl 12;
            ldur x9, [x16, len];
            ldur x10, [x16, base];
            cmp x4, 512; b.hi >refuse;
            subs x9, x9, x4; b.lo >refuse;
            cmp x2, x9; b.hi >refuse;
            add x2, x2, x10;
            add x5, x2, x4;
            dup v0.B16, w3;
            cmp x4, 16; b.lo >words;

            cmp x4, 32; b.ls >two;
            sub x5, x5, 32;
            again:;
            stp q0, q0, [x2], 32;
            cmp x2, x5; b.lo <again;
            stp q0, q0, [x5];
            ret;
            two:;
            str q0, [x2];
            stur q0, [x5, -16];
            ret;

            words:;
            tbz x4, 3, >halves;
            str d0, [x2];
            stur d0, [x5, -8];
            ret;
            halves:;
            tbz x4, 2, >bytes;
            str s0, [x2];
            stur s0, [x5, -4];
            ret;
            bytes:;
            cbz x4, >done;
            lsr x4, x4, 1;
            strb w3, [x2];
            strb w3, [x2, x4];
            sturb w3, [x5, -1];
            done:;
            ret;
            refuse:
        }
    }
}
