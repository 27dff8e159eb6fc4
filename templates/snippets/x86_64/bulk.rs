//! Copies and fills of up to 512 bytes in memory 0, whose view is in the context.
//!
//! Each takes the instruction's operands as the first three arguments, and returns when it is done. For a range that is
//! longer or out of bounds it goes on to the next snippet with every argument unchanged. It never touches the stack.
//!
//! Pieces from the two ends overlap to cover any length. A copy of up to 64 bytes loads them all before it stores one;
//! a longer one goes upwards, and is refused if its target starts inside its source.

family! {
    snippets! { x86_64::bulk;
        /// `memory.copy`.
        copy [base: imm32, len: imm32] {
            mov rax, [r15 + len];
            mov r10, [r15 + base];
            cmp rdx, 512; ja >refuse;
            sub rax, rdx; jb >refuse;
            cmp rdi, rax; ja >refuse;
            cmp rsi, rax; ja >refuse;
            cmp edx, 64; ja >many;
            add rdi, r10;
            add rsi, r10;
            cmp edx, 16; jb BYTE >words;

            movups xmm0, [rsi];
            movups xmm1, [rsi + rdx - 16];
            cmp edx, 32; jbe BYTE >two;
            movups xmm2, [rsi + 16];
            movups xmm3, [rsi + rdx - 32];
            movups [rdi + 16], xmm2;
            movups [rdi + rdx - 32], xmm3;
            two:;
            movups [rdi], xmm0;
            movups [rdi + rdx - 16], xmm1;
            ret;

            words:;
            cmp edx, 8; jb BYTE >halves;
            mov rax, [rsi];
            mov rcx, [rsi + rdx - 8];
            mov [rdi], rax;
            mov [rdi + rdx - 8], rcx;
            ret;
            halves:;
            cmp edx, 4; jb BYTE >bytes;
            mov eax, [rsi];
            mov ecx, [rsi + rdx - 4];
            mov [rdi], eax;
            mov [rdi + rdx - 4], ecx;
            ret;
            bytes:;
            test edx, edx; jz BYTE >done;
            mov r8d, edx;
            shr r8d, 1;
            movzx eax, BYTE [rsi];
            movzx ecx, BYTE [rsi + r8];
            movzx esi, BYTE [rsi + rdx - 1];
            mov [rdi], al;
            mov [rdi + r8], cl;
            mov [rdi + rdx - 1], sil;
            done:;
            ret;

            many:;
            mov rax, rdi;
            sub rax, rsi;
            cmp rax, rdx; jb BYTE >refuse;
            add rdi, r10;
            add rsi, r10;
            lea rcx, [rdi + rdx - 64];
            movups xmm4, [rsi + rdx - 64];
            movups xmm5, [rsi + rdx - 48];
            movups xmm6, [rsi + rdx - 32];
            movups xmm7, [rsi + rdx - 16];
            again:;
            movups xmm0, [rsi];
            movups xmm1, [rsi + 16];
            movups xmm2, [rsi + 32];
            movups xmm3, [rsi + 48];
            movups [rdi], xmm0;
            movups [rdi + 16], xmm1;
            movups [rdi + 32], xmm2;
            movups [rdi + 48], xmm3;
            add rsi, 64;
            add rdi, 64;
            cmp rdi, rcx; jb BYTE <again;
            movups [rcx], xmm4;
            movups [rcx + 16], xmm5;
            movups [rcx + 32], xmm6;
            movups [rcx + 48], xmm7;
            ret;
            refuse:
        }
        /// `memory.fill`.
        fill [base: imm32, len: imm32] {
            mov rax, [r15 + len];
            mov r10, [r15 + base];
            cmp rdx, 512; ja >refuse;
            sub rax, rdx; jb >refuse;
            cmp rdi, rax; ja >refuse;
            add rdi, r10;
            movzx eax, sil;
            mov rcx, QWORD 0x0101_0101_0101_0101;
            imul rax, rcx;
            cmp edx, 16; jb BYTE >words;

            movq xmm0, rax;
            punpcklqdq xmm0, xmm0;
            cmp edx, 32; jbe BYTE >two;
            lea rcx, [rdi + rdx - 32];
            again:;
            movups [rdi], xmm0;
            movups [rdi + 16], xmm0;
            add rdi, 32;
            cmp rdi, rcx; jb BYTE <again;
            movups [rcx], xmm0;
            movups [rcx + 16], xmm0;
            ret;
            two:;
            movups [rdi], xmm0;
            movups [rdi + rdx - 16], xmm0;
            ret;

            words:;
            cmp edx, 8; jb BYTE >halves;
            mov [rdi], rax;
            mov [rdi + rdx - 8], rax;
            ret;
            halves:;
            cmp edx, 4; jb BYTE >bytes;
            mov [rdi], eax;
            mov [rdi + rdx - 4], eax;
            ret;
            bytes:;
            test edx, edx; jz BYTE >done;
            mov [rdi], al;
            mov [rdi + rdx - 1], al;
            shr edx, 1;
            mov [rdi + rdx], al;
            done:;
            ret;
            refuse:
        }
    }
}
