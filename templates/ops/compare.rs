//! Comparisons, whose snippets leave the result in the flags for a branch or a `select` to use.

family! {
    /// dynasm never picks the encoding of `cmp` with a byte immediate.
    macro_rules! cmp {
        ($condition:ident $R:ident $SIZE:ident) => { x86_64! {
            [a: reg, b: range(0, 0)] -> $condition { test $R(a), $R(a) }
            [a: reg, b: imm32]       -> $condition { cmp $R(a), DWORD b }
            [a: reg, slot]           -> $condition { cmp $R(a), $SIZE [slot] }
            [a: reg, b: reg]         -> $condition { cmp $R(a), $R(b) }
        } };
    }
    macro_rules! cmp_or_cmn {
        ($condition:ident $R:ident $SP:ident) => { aarch64! {
            [a: reg, b: uimm(12)]    -> $condition { cmp $SP(a), b }
            [a: reg, b: negated(12)] -> $condition { cmn $SP(a), b }
            [a: reg, b: reg]         -> $condition { cmp $R(a), $R(b) }
        } };
    }
    /// On x86_64 a NaN sets the flags for below and for equal, so a test of equality has to rule it out.
    macro_rules! equality {
        ($op:ident $condition:ident) => { x86_64! {
            // The stack pointer is never zero.
            [a: reg, b: reg] -> $condition { $op Rx(a), Rx(b); jnp BYTE >ordered; test rsp, rsp; ordered: }
        } };
    }
    macro_rules! fcmp {
        ($condition:ident $R:ident) => { aarch64! { [a: reg, b: reg] -> $condition { fcmp $R(a), $R(b) } } };
    }

    op! { I32Eqz (i32) -> bool;
        eval    |a| a == 0;
        x86_64  { [a: reg] -> Equal { test Rd(a), Rd(a) } }
        aarch64 { [a: reg] -> Equal { cmp WSP(a), 0 } }
        clif    |f, a| f.ins().icmp_imm_s(IntCC::Equal, a, 0);
    }
    op! { I32Eq (i32, i32) -> bool, commutative;
        eval    |a, b| a == b;
        x86_64  cmp!(Equal Rd DWORD);
        aarch64 cmp_or_cmn!(Equal W WSP);
        clif    |f, a, b| f.ins().icmp(IntCC::Equal, a, b);
    }
    op! { I32Ne (i32, i32) -> bool, commutative;
        eval    |a, b| a != b;
        x86_64  cmp!(NotEqual Rd DWORD);
        aarch64 cmp_or_cmn!(NotEqual W WSP);
        clif    |f, a, b| f.ins().icmp(IntCC::NotEqual, a, b);
    }
    op! { I32LtS (i32, i32) -> bool;
        eval    |a, b| a < b;
        x86_64  cmp!(Less Rd DWORD);
        aarch64 cmp_or_cmn!(Less W WSP);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedLessThan, a, b);
    }
    op! { I32LtU (u32, u32) -> bool;
        eval    |a, b| a < b;
        x86_64  cmp!(Below Rd DWORD);
        aarch64 cmp_or_cmn!(Below W WSP);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedLessThan, a, b);
    }
    op! { I32GtS (i32, i32) -> bool;
        eval    |a, b| a > b;
        x86_64  cmp!(Greater Rd DWORD);
        aarch64 cmp_or_cmn!(Greater W WSP);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedGreaterThan, a, b);
    }
    op! { I32GtU (u32, u32) -> bool;
        eval    |a, b| a > b;
        x86_64  cmp!(Above Rd DWORD);
        aarch64 cmp_or_cmn!(Above W WSP);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedGreaterThan, a, b);
    }
    op! { I32LeS (i32, i32) -> bool;
        eval    |a, b| a <= b;
        x86_64  cmp!(LessEqual Rd DWORD);
        aarch64 cmp_or_cmn!(LessEqual W WSP);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedLessThanOrEqual, a, b);
    }
    op! { I32LeU (u32, u32) -> bool;
        eval    |a, b| a <= b;
        x86_64  cmp!(BelowEqual Rd DWORD);
        aarch64 cmp_or_cmn!(BelowEqual W WSP);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedLessThanOrEqual, a, b);
    }
    op! { I32GeS (i32, i32) -> bool;
        eval    |a, b| a >= b;
        x86_64  cmp!(GreaterEqual Rd DWORD);
        aarch64 cmp_or_cmn!(GreaterEqual W WSP);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedGreaterThanOrEqual, a, b);
    }
    op! { I32GeU (u32, u32) -> bool;
        eval    |a, b| a >= b;
        x86_64  cmp!(AboveEqual Rd DWORD);
        aarch64 cmp_or_cmn!(AboveEqual W WSP);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, a, b);
    }

    op! { I64Eqz (i64) -> bool;
        eval    |a| a == 0;
        x86_64  { [a: reg] -> Equal { test Rq(a), Rq(a) } }
        aarch64 { [a: reg] -> Equal { cmp XSP(a), 0 } }
        clif    |f, a| f.ins().icmp_imm_s(IntCC::Equal, a, 0);
    }
    op! { I64Eq (i64, i64) -> bool, commutative;
        eval    |a, b| a == b;
        x86_64  cmp!(Equal Rq QWORD);
        aarch64 cmp_or_cmn!(Equal X XSP);
        clif    |f, a, b| f.ins().icmp(IntCC::Equal, a, b);
    }
    op! { I64Ne (i64, i64) -> bool, commutative;
        eval    |a, b| a != b;
        x86_64  cmp!(NotEqual Rq QWORD);
        aarch64 cmp_or_cmn!(NotEqual X XSP);
        clif    |f, a, b| f.ins().icmp(IntCC::NotEqual, a, b);
    }
    op! { I64LtS (i64, i64) -> bool;
        eval    |a, b| a < b;
        x86_64  cmp!(Less Rq QWORD);
        aarch64 cmp_or_cmn!(Less X XSP);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedLessThan, a, b);
    }
    op! { I64LtU (u64, u64) -> bool;
        eval    |a, b| a < b;
        x86_64  cmp!(Below Rq QWORD);
        aarch64 cmp_or_cmn!(Below X XSP);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedLessThan, a, b);
    }
    op! { I64GtS (i64, i64) -> bool;
        eval    |a, b| a > b;
        x86_64  cmp!(Greater Rq QWORD);
        aarch64 cmp_or_cmn!(Greater X XSP);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedGreaterThan, a, b);
    }
    op! { I64GtU (u64, u64) -> bool;
        eval    |a, b| a > b;
        x86_64  cmp!(Above Rq QWORD);
        aarch64 cmp_or_cmn!(Above X XSP);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedGreaterThan, a, b);
    }
    op! { I64LeS (i64, i64) -> bool;
        eval    |a, b| a <= b;
        x86_64  cmp!(LessEqual Rq QWORD);
        aarch64 cmp_or_cmn!(LessEqual X XSP);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedLessThanOrEqual, a, b);
    }
    op! { I64LeU (u64, u64) -> bool;
        eval    |a, b| a <= b;
        x86_64  cmp!(BelowEqual Rq QWORD);
        aarch64 cmp_or_cmn!(BelowEqual X XSP);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedLessThanOrEqual, a, b);
    }
    op! { I64GeS (i64, i64) -> bool;
        eval    |a, b| a >= b;
        x86_64  cmp!(GreaterEqual Rq QWORD);
        aarch64 cmp_or_cmn!(GreaterEqual X XSP);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedGreaterThanOrEqual, a, b);
    }
    op! { I64GeU (u64, u64) -> bool;
        eval    |a, b| a >= b;
        x86_64  cmp!(AboveEqual Rq QWORD);
        aarch64 cmp_or_cmn!(AboveEqual X XSP);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, a, b);
    }

    op! { F32Eq (f32, f32) -> bool, commutative;
        eval    |a, b| a == b;
        x86_64  equality!(ucomiss Equal);
        aarch64 fcmp!(Equal S);
        clif    |f, a, b| f.ins().fcmp(FloatCC::Equal, a, b);
    }
    op! { F32Ne (f32, f32) -> bool, commutative;
        eval    |a, b| a != b;
        x86_64  equality!(ucomiss NotEqual);
        aarch64 fcmp!(NotEqual S);
        clif    |f, a, b| f.ins().fcmp(FloatCC::NotEqual, a, b);
    }
    op! { F32Lt (f32, f32) -> bool;
        eval    |a, b| a < b;
        x86_64  { [a: reg, b: reg] -> Above { ucomiss Rx(b), Rx(a) } }
        aarch64 fcmp!(Below S);
        clif    |f, a, b| f.ins().fcmp(FloatCC::LessThan, a, b);
    }
    op! { F32Gt (f32, f32) -> bool;
        eval    |a, b| a > b;
        x86_64  { [a: reg, b: reg] -> Above { ucomiss Rx(a), Rx(b) } }
        aarch64 fcmp!(Greater S);
        clif    |f, a, b| f.ins().fcmp(FloatCC::GreaterThan, a, b);
    }
    op! { F32Le (f32, f32) -> bool;
        eval    |a, b| a <= b;
        x86_64  { [a: reg, b: reg] -> AboveEqual { ucomiss Rx(b), Rx(a) } }
        aarch64 fcmp!(BelowEqual S);
        clif    |f, a, b| f.ins().fcmp(FloatCC::LessThanOrEqual, a, b);
    }
    op! { F32Ge (f32, f32) -> bool;
        eval    |a, b| a >= b;
        x86_64  { [a: reg, b: reg] -> AboveEqual { ucomiss Rx(a), Rx(b) } }
        aarch64 fcmp!(GreaterEqual S);
        clif    |f, a, b| f.ins().fcmp(FloatCC::GreaterThanOrEqual, a, b);
    }

    op! { F64Eq (f64, f64) -> bool, commutative;
        eval    |a, b| a == b;
        x86_64  equality!(ucomisd Equal);
        aarch64 fcmp!(Equal D);
        clif    |f, a, b| f.ins().fcmp(FloatCC::Equal, a, b);
    }
    op! { F64Ne (f64, f64) -> bool, commutative;
        eval    |a, b| a != b;
        x86_64  equality!(ucomisd NotEqual);
        aarch64 fcmp!(NotEqual D);
        clif    |f, a, b| f.ins().fcmp(FloatCC::NotEqual, a, b);
    }
    op! { F64Lt (f64, f64) -> bool;
        eval    |a, b| a < b;
        x86_64  { [a: reg, b: reg] -> Above { ucomisd Rx(b), Rx(a) } }
        aarch64 fcmp!(Below D);
        clif    |f, a, b| f.ins().fcmp(FloatCC::LessThan, a, b);
    }
    op! { F64Gt (f64, f64) -> bool;
        eval    |a, b| a > b;
        x86_64  { [a: reg, b: reg] -> Above { ucomisd Rx(a), Rx(b) } }
        aarch64 fcmp!(Greater D);
        clif    |f, a, b| f.ins().fcmp(FloatCC::GreaterThan, a, b);
    }
    op! { F64Le (f64, f64) -> bool;
        eval    |a, b| a <= b;
        x86_64  { [a: reg, b: reg] -> AboveEqual { ucomisd Rx(b), Rx(a) } }
        aarch64 fcmp!(BelowEqual D);
        clif    |f, a, b| f.ins().fcmp(FloatCC::LessThanOrEqual, a, b);
    }
    op! { F64Ge (f64, f64) -> bool;
        eval    |a, b| a >= b;
        x86_64  { [a: reg, b: reg] -> AboveEqual { ucomisd Rx(a), Rx(b) } }
        aarch64 fcmp!(GreaterEqual D);
        clif    |f, a, b| f.ins().fcmp(FloatCC::GreaterThanOrEqual, a, b);
    }
}
