//! Plain loads and stores. The compiler also uses them for the heap, for tables and for its own data.

family! {
    /// An x86_64 store of the low part of a register or of a constant.
    macro_rules! mov {
        ($SIZE:ident $R:ident $part:ident) => { x86_64! {
            [mem, v: imm32] { mov $SIZE [mem], v as $part }
            [mem, v: reg]   { mov [mem], $R(v) }
        } };
    }
    /// An AArch64 store of the low part of a register or of zero.
    macro_rules! str {
        ($op:ident $R:ident $zero:ident) => { aarch64! {
            [mem, v: range(0, 0)] { $op $zero, [mem] }
            [mem, v: reg]         { $op $R(v), [mem] }
        } };
    }

    op! { I32Load (u32) -> u32, load;
        eval    |bytes| bytes;
        x86_64  { [r: out, mem] { mov Rd(r), [mem] } }
        aarch64 { [r: out, mem] { ldr W(r), [mem] } }
        clif    |f| f.load(I32);
    }
    op! { I32Load8S (i8) -> i32, load;
        eval    |bytes| bytes.into();
        x86_64  { [r: out, mem] { movsx Rd(r), BYTE [mem] } }
        aarch64 { [r: out, mem] { ldrsb W(r), [mem] } }
        clif    |f| f.load_signed(I8);
    }
    op! { I32Load8U (u8) -> u32, load;
        eval    |bytes| bytes.into();
        x86_64  { [r: out, mem] { movzx Rd(r), BYTE [mem] } }
        aarch64 { [r: out, mem] { ldrb W(r), [mem] } }
        clif    |f| f.load(I8);
    }
    op! { I32Load16S (i16) -> i32, load;
        eval    |bytes| bytes.into();
        x86_64  { [r: out, mem] { movsx Rd(r), WORD [mem] } }
        aarch64 { [r: out, mem] { ldrsh W(r), [mem] } }
        clif    |f| f.load_signed(I16);
    }
    op! { I32Load16U (u16) -> u32, load;
        eval    |bytes| bytes.into();
        x86_64  { [r: out, mem] { movzx Rd(r), WORD [mem] } }
        aarch64 { [r: out, mem] { ldrh W(r), [mem] } }
        clif    |f| f.load(I16);
    }
    op! { I64Load (u64) -> u64, load;
        eval    |bytes| bytes;
        x86_64  { [r: out, mem] { mov Rq(r), [mem] } }
        aarch64 { [r: out, mem] { ldr X(r), [mem] } }
        clif    |f| f.load(I64);
    }
    op! { I64Load8S (i8) -> i64, load;
        eval    |bytes| bytes.into();
        x86_64  { [r: out, mem] { movsx Rq(r), BYTE [mem] } }
        aarch64 { [r: out, mem] { ldrsb X(r), [mem] } }
        clif    |f| f.load_signed(I8);
    }
    op! { I64Load8U (u8) -> u64, load;
        eval    |bytes| bytes.into();
        x86_64  { [r: out, mem] { movzx Rd(r), BYTE [mem] } }
        aarch64 { [r: out, mem] { ldrb W(r), [mem] } }
        clif    |f| f.load(I8);
    }
    op! { I64Load16S (i16) -> i64, load;
        eval    |bytes| bytes.into();
        x86_64  { [r: out, mem] { movsx Rq(r), WORD [mem] } }
        aarch64 { [r: out, mem] { ldrsh X(r), [mem] } }
        clif    |f| f.load_signed(I16);
    }
    op! { I64Load16U (u16) -> u64, load;
        eval    |bytes| bytes.into();
        x86_64  { [r: out, mem] { movzx Rd(r), WORD [mem] } }
        aarch64 { [r: out, mem] { ldrh W(r), [mem] } }
        clif    |f| f.load(I16);
    }
    op! { I64Load32S (i32) -> i64, load;
        eval    |bytes| bytes.into();
        x86_64  { [r: out, mem] { movsxd Rq(r), DWORD [mem] } }
        aarch64 { [r: out, mem] { ldrsw X(r), [mem] } }
        clif    |f| f.load_signed(I32);
    }
    op! { I64Load32U (u32) -> u64, load;
        eval    |bytes| bytes.into();
        x86_64  { [r: out, mem] { mov Rd(r), [mem] } }
        aarch64 { [r: out, mem] { ldr W(r), [mem] } }
        clif    |f| f.load(I32);
    }
    op! { F32Load (f32) -> f32, load;
        eval    |bytes| bytes;
        x86_64  { [r: out, mem] { movss Rx(r), DWORD [mem] } }
        aarch64 { [r: out, mem] { ldr S(r), [mem] } }
        clif    |f| f.load(F32);
    }
    op! { F64Load (f64) -> f64, load;
        eval    |bytes| bytes;
        x86_64  { [r: out, mem] { movsd Rx(r), QWORD [mem] } }
        aarch64 { [r: out, mem] { ldr D(r), [mem] } }
        clif    |f| f.load(F64);
    }
    op! { V128Load (v128) -> v128, load;
        eval    |bytes| bytes;
        x86_64  { [r: out, mem] { movups Rx(r), OWORD [mem] } }
        aarch64 { [r: out, mem] { ldr Q(r), [mem] } }
        clif    |f| f.load(I8X16);
    }

    op! { I32Store (u32) -> u32, store;
        eval    |v| v;
        x86_64  mov!(DWORD Rd i32);
        aarch64 str!(str W wzr);
        clif    |f, v| f.store(v);
    }
    op! { I32Store8 (u32) -> u8, store;
        eval    |v| v as u8;
        x86_64  mov!(BYTE Rb i8);
        aarch64 str!(strb W wzr);
        clif    |f, v| f.store(v);
    }
    op! { I32Store16 (u32) -> u16, store;
        eval    |v| v as u16;
        x86_64  mov!(WORD Rw i16);
        aarch64 str!(strh W wzr);
        clif    |f, v| f.store(v);
    }
    op! { I64Store (u64) -> u64, store;
        eval    |v| v;
        x86_64  mov!(QWORD Rq i32);
        aarch64 str!(str X xzr);
        clif    |f, v| f.store(v);
    }
    op! { I64Store8 (u64) -> u8, store;
        eval    |v| v as u8;
        x86_64  mov!(BYTE Rb i8);
        aarch64 str!(strb W wzr);
        clif    |f, v| f.store(v);
    }
    op! { I64Store16 (u64) -> u16, store;
        eval    |v| v as u16;
        x86_64  mov!(WORD Rw i16);
        aarch64 str!(strh W wzr);
        clif    |f, v| f.store(v);
    }
    op! { I64Store32 (u64) -> u32, store;
        eval    |v| v as u32;
        x86_64  mov!(DWORD Rd i32);
        aarch64 str!(str W wzr);
        clif    |f, v| f.store(v);
    }
    op! { F32Store (f32) -> f32, store;
        eval    |v| v;
        x86_64  { [mem, v: reg] { movss DWORD [mem], Rx(v) } }
        aarch64 { [mem, v: reg] { str S(v), [mem] } }
        clif    |f, v| f.store(v);
    }
    op! { F64Store (f64) -> f64, store;
        eval    |v| v;
        x86_64  { [mem, v: reg] { movsd QWORD [mem], Rx(v) } }
        aarch64 { [mem, v: reg] { str D(v), [mem] } }
        clif    |f, v| f.store(v);
    }
    op! { V128Store (v128) -> v128, store;
        eval    |v| v;
        x86_64  { [mem, v: reg] { movups OWORD [mem], Rx(v) } }
        aarch64 { [mem, v: reg] { str Q(v), [mem] } }
        clif    |f, v| f.store(v);
    }
}
