//! Integer arithmetic that cannot trap.

family! {
    /// An x86_64 instruction that combines its second operand into its first.
    macro_rules! two_address {
        ($op:ident $R:ident $SIZE:ident) => { x86_64! {
            [a: inout, b: imm8]  { $op $R(a), BYTE b }
            [a: inout, b: imm32] { $op $R(a), DWORD b }
            [a: inout, slot]     { $op $R(a), $SIZE [slot] }
            [a: inout, b: reg]   { $op $R(a), $R(b) }
        } };
    }
    /// `lea` adds without a copy when the first operand has to survive.
    macro_rules! add_or_lea {
        ($R:ident $SIZE:ident) => { x86_64! {
            [a: reuse, b: imm8]        { add $R(a), BYTE b }
            [a: reuse, b: imm32]       { add $R(a), DWORD b }
            [r: out, a: reg, b: imm8]  { lea $R(r), [BYTE Rq(a) + b] }
            [r: out, a: reg, b: imm32] { lea $R(r), [Rq(a) + b] }
            [a: inout, slot]           { add $R(a), $SIZE [slot] }
            [a: reuse, b: reg]         { add $R(a), $R(b) }
            [r: out, a: reg, b: reg]   { lea $R(r), [Rq(a) + Rq(b)] }
        } };
    }
    macro_rules! imul {
        ($R:ident $SIZE:ident) => { x86_64! {
            [r: out, a: reg, b: imm8]  { imul $R(r), $R(a), BYTE b }
            [r: out, a: reg, b: imm32] { imul $R(r), $R(a), DWORD b }
            [a: inout, slot]           { imul $R(a), $SIZE [slot] }
            [a: inout, b: reg]         { imul $R(a), $R(b) }
        } };
    }
    /// An AArch64 addition or subtraction, which takes a negative constant through its opposite.
    macro_rules! additive {
        ($op:ident $opposite:ident $R:ident $SP:ident) => { aarch64! {
            [r: out, a: reg, b: uimm(12)]        { $op $SP(r), $SP(a), b }
            [r: out, a: reg, b: negated(12)]     { $opposite $SP(r), $SP(a), b }
            [r: out, a: reg, b: uscaled(12, 12)] { $op $SP(r), $SP(a), b >> 12, LSL 12 }
            [r: out, a: reg, b: reg]             { $op $R(r), $R(a), $R(b) }
        } };
    }
    macro_rules! logical {
        ($op:ident $R:ident $SP:ident $pattern:ident) => { aarch64! {
            [r: out, a: reg, b: $pattern] { $op $SP(r), $R(a), b }
            [r: out, a: reg, b: reg]      { $op $R(r), $R(a), $R(b) }
        } };
    }

    op! { I32Add (i32, i32) -> i32, commutative;
        eval    |a, b| a.wrapping_add(b);
        x86_64  add_or_lea!(Rd DWORD);
        aarch64 additive!(add sub W WSP);
        clif    |f, a, b| f.ins().iadd(a, b);
    }
    op! { I32Sub (i32, i32) -> i32;
        eval    |a, b| a.wrapping_sub(b);
        x86_64  two_address!(sub Rd DWORD);
        aarch64 additive!(sub add W WSP);
        clif    |f, a, b| f.ins().isub(a, b);
    }
    op! { I32Mul (i32, i32) -> i32, commutative;
        eval    |a, b| a.wrapping_mul(b);
        x86_64  imul!(Rd DWORD);
        aarch64 { [r: out, a: reg, b: reg] { mul W(r), W(a), W(b) } }
        clif    |f, a, b| f.ins().imul(a, b);
    }
    op! { I32And (i32, i32) -> i32, commutative;
        eval    |a, b| a & b;
        x86_64  two_address!(and Rd DWORD);
        aarch64 logical!(and W WSP logical32);
        clif    |f, a, b| f.ins().band(a, b);
    }
    op! { I32Or (i32, i32) -> i32, commutative;
        eval    |a, b| a | b;
        x86_64  two_address!(or Rd DWORD);
        aarch64 logical!(orr W WSP logical32);
        clif    |f, a, b| f.ins().bor(a, b);
    }
    op! { I32Xor (i32, i32) -> i32, commutative;
        eval    |a, b| a ^ b;
        x86_64  two_address!(xor Rd DWORD);
        aarch64 logical!(eor W WSP logical32);
        clif    |f, a, b| f.ins().bxor(a, b);
    }

    op! { I64Add (i64, i64) -> i64, commutative;
        eval    |a, b| a.wrapping_add(b);
        x86_64  add_or_lea!(Rq QWORD);
        aarch64 additive!(add sub X XSP);
        clif    |f, a, b| f.ins().iadd(a, b);
    }
    op! { I64Sub (i64, i64) -> i64;
        eval    |a, b| a.wrapping_sub(b);
        x86_64  two_address!(sub Rq QWORD);
        aarch64 additive!(sub add X XSP);
        clif    |f, a, b| f.ins().isub(a, b);
    }
    op! { I64Mul (i64, i64) -> i64, commutative;
        eval    |a, b| a.wrapping_mul(b);
        x86_64  imul!(Rq QWORD);
        aarch64 { [r: out, a: reg, b: reg] { mul X(r), X(a), X(b) } }
        clif    |f, a, b| f.ins().imul(a, b);
    }
    op! { I64And (i64, i64) -> i64, commutative;
        eval    |a, b| a & b;
        x86_64  two_address!(and Rq QWORD);
        aarch64 logical!(and X XSP logical64);
        clif    |f, a, b| f.ins().band(a, b);
    }
    op! { I64Or (i64, i64) -> i64, commutative;
        eval    |a, b| a | b;
        x86_64  two_address!(or Rq QWORD);
        aarch64 logical!(orr X XSP logical64);
        clif    |f, a, b| f.ins().bor(a, b);
    }
    op! { I64Xor (i64, i64) -> i64, commutative;
        eval    |a, b| a ^ b;
        x86_64  two_address!(xor Rq QWORD);
        aarch64 logical!(eor X XSP logical64);
        clif    |f, a, b| f.ins().bxor(a, b);
    }

    op! { I32WrapI64 (i64) -> i32;
        eval    |a| a as i32;
        x86_64  { [r: out, a: reg] { mov Rd(r), Rd(a) } }
        aarch64 { [r: out, a: reg] { mov W(r), W(a) } }
        clif    |f, a| f.ins().ireduce(I32, a);
    }
    op! { I64ExtendI32U (u32) -> u64;
        eval    |a| a.into();
        x86_64  { [a: reuse] {}
                  [r: out, a: reg] { mov Rd(r), Rd(a) } }
        aarch64 { [a: reuse] {}
                  [r: out, a: reg] { mov W(r), W(a) } }
        clif    |f, a| f.ins().uextend(I64, a);
    }
    op! { I64ExtendI32S (i32) -> i64;
        eval    |a| a.into();
        x86_64  { [r: out, a: reg] { movsxd Rq(r), Rd(a) } }
        aarch64 { [r: out, a: reg] { sxtw X(r), W(a) } }
        clif    |f, a| f.extend_sign(a);
    }
    op! { I32Extend8S (i32) -> i32;
        eval    |a| (a as i8).into();
        x86_64  { [r: out, a: reg] { movsx Rd(r), Rb(a) } }
        aarch64 { [r: out, a: reg] { sxtb W(r), W(a) } }
        clif    |f, a| f.extend_low(I8, a);
    }
    op! { I32Extend16S (i32) -> i32;
        eval    |a| (a as i16).into();
        x86_64  { [r: out, a: reg] { movsx Rd(r), Rw(a) } }
        aarch64 { [r: out, a: reg] { sxth W(r), W(a) } }
        clif    |f, a| f.extend_low(I16, a);
    }
    op! { I64Extend8S (i64) -> i64;
        eval    |a| (a as i8).into();
        x86_64  { [r: out, a: reg] { movsx Rq(r), Rb(a) } }
        aarch64 { [r: out, a: reg] { sxtb X(r), W(a) } }
        clif    |f, a| f.extend_low(I8, a);
    }
    op! { I64Extend16S (i64) -> i64;
        eval    |a| (a as i16).into();
        x86_64  { [r: out, a: reg] { movsx Rq(r), Rw(a) } }
        aarch64 { [r: out, a: reg] { sxth X(r), W(a) } }
        clif    |f, a| f.extend_low(I16, a);
    }
    op! { I64Extend32S (i64) -> i64;
        eval    |a| (a as i32).into();
        x86_64  { [r: out, a: reg] { movsxd Rq(r), Rd(a) } }
        aarch64 { [r: out, a: reg] { sxtw X(r), W(a) } }
        clif    |f, a| f.extend_low(I32, a);
    }
}
