//! Conversions to and from floats.

family! {
    /// Gives a shape the x86_64 instructions for a float type.
    macro_rules! from {
        (f32 $shape:ident $($rest:tt)*) => { $shape!(f32 cvttss2si ucomiss subss $($rest)*) };
        (f64 $shape:ident $($rest:tt)*) => { $shape!(f64 cvttsd2si ucomisd subsd $($rest)*) };
    }
    /// A conversion that fails gives the least `i64`, which no 32-bit integer extends to.
    macro_rules! checked32 {
        ($float:ident $convert:ident $compare:ident $sub:ident $extend:ident $W:ident) => { x86_64! {
            [r: out, a: reg, t: temp] {
                $convert Rq(t), Rx(a); $extend $W(r), Rd(t); cmp Rq(r), Rq(t); je BYTE >done
                ; $compare Rx(a), Rx(a); jnp BYTE >overflow
                ; ->InvalidConversion:; ud2
                ; overflow:; ->IntegerOverflow:; ud2
                ; done:; mov Rd(r), Rd(t)
            }
        } };
    }
    /// Subtracting 1 overflows only for the least `i64`, which is right for one operand and otherwise a failure.
    macro_rules! checked_i64 {
        ($float:ident $convert:ident $compare:ident $sub:ident) => { x86_64! {
            [r: out, a: reg, least: constant((i64::MIN as $float).to_bits().into())] {
                $convert Rq(r), Rx(a); cmp Rq(r), 1; jno BYTE >done
                ; $compare Rx(a), Rx(least); jnp BYTE >number
                ; ->InvalidConversion:; ud2
                ; number:; je BYTE >done
                ; ->IntegerOverflow:; ud2
                ; done:
            }
        } };
    }
    /// The upper half of the range is moved down, converted, and given its top bit back.
    macro_rules! checked_u64 {
        ($float:ident $convert:ident $compare:ident $sub:ident) => { x86_64! {
            [r: out, a: clobber, half: constant((-(i64::MIN as $float)).to_bits().into())] {
                $convert Rq(r), Rx(a); test Rq(r), Rq(r); jns BYTE >done
                ; $compare Rx(a), Rx(half); jnp BYTE >number
                ; ->InvalidConversion:; ud2
                ; number:; jb BYTE >overflow
                ; $sub Rx(a), Rx(half); $convert Rq(r), Rx(a); btc Rq(r), 63; jnc BYTE >done
                ; overflow:; ->IntegerOverflow:; ud2
                ; done:
            }
        } };
    }
    /// A conversion that fails gives the least integer, which is right for a negative operand.
    macro_rules! saturate_signed {
        ($float:ident $convert:ident $compare:ident $sub:ident $R:ident) => { x86_64! {
            [r: out, a: reg, zero: ftemp] {
                $convert $R(r), Rx(a); cmp $R(r), 1; jno BYTE >done
                ; xorps Rx(zero), Rx(zero); $compare Rx(a), Rx(zero); jp BYTE >nan; jb BYTE >done
                ; not $R(r); jmp BYTE >done
                ; nan:; xor Rd(r), Rd(r)
                ; done:
            }
        } };
    }
    macro_rules! saturate_u32 {
        ($float:ident $convert:ident $compare:ident $sub:ident) => { x86_64! {
            [r: out, a: reg, zero: ftemp, t: temp] {
                $convert Rq(t), Rx(a); mov Rd(r), Rd(t); cmp Rq(r), Rq(t); je BYTE >done
                ; xorps Rx(zero), Rx(zero); $compare Rx(a), Rx(zero); sbb Rd(r), Rd(r); not Rd(r)
                ; done:
            }
        } };
    }
    macro_rules! saturate_u64 {
        ($float:ident $convert:ident $compare:ident $sub:ident) => { x86_64! {
            [r: out, a: clobber, half: constant((-(i64::MIN as $float)).to_bits().into())] {
                $convert Rq(r), Rx(a); test Rq(r), Rq(r); jns BYTE >done
                ; xor Rd(r), Rd(r); $compare Rx(a), Rx(half); jb BYTE >done
                ; $sub Rx(a), Rx(half); $convert Rq(r), Rx(a); btc Rq(r), 63; jnc BYTE >done
                ; or Rq(r), -1
                ; done:
            }
        } };
    }
    /// Clearing the result first cuts the dependence on its upper lanes.
    macro_rules! from_signed {
        ($convert:ident $R:ident) => { x86_64! { [r: out, a: reg] { xorps Rx(r), Rx(r); $convert Rx(r), $R(a) } } };
    }
    /// A large operand is halved, with its last bit kept for the rounding, and the result is doubled.
    macro_rules! from_u64 {
        ($convert:ident $add:ident) => { x86_64! {
            [r: out, a: clobber] {
                xorps Rx(r), Rx(r); test Rq(a), Rq(a); js BYTE >large
                ; $convert Rx(r), Rq(a); jmp BYTE >done
                ; large:; shr Rq(a), 1; jnc BYTE >even; or Rq(a), 1
                ; even:; $convert Rx(r), Rq(a); $add Rx(r), Rx(r)
                ; done:
            }
        } };
    }
    /// AArch64 saturates, and a result fits if it is the extension of its low half.
    macro_rules! fit32 {
        ($F:ident $extend:ident) => { aarch64! {
            [r: out, a: reg] {
                fcmp $F(a), $F(a); b.vc >number; ->InvalidConversion:; udf 0
                ; number:; fcvtzs X(r), $F(a); cmp XSP(r), W(r), $extend; b.eq >fits; ->IntegerOverflow:; udf 0
                ; fits:; mov W(r), W(r)
            }
        } };
    }
    /// No float truncates to the greatest integer, so that result means saturation. The lower bound is compared.
    macro_rules! fit64 {
        ($float:ident $F:ident signed) => { fit64!($F (i64::MIN as $float), fcvtzs ge 0b0001 vc) };
        ($float:ident $F:ident unsigned) => { fit64!($F (-1.0 as $float), fcvtzu gt 0b0100 ne) };
        ($F:ident $bound:tt, $convert:ident $within:ident $failing_flags:tt $fits:ident) => { aarch64! {
            [r: out, a: reg, bound: constant($bound.to_bits().into())] {
                fcmp $F(a), $F(bound); b.vc >number; ->InvalidConversion:; udf 0
                ; number:; $convert X(r), $F(a); ccmn X(r), 1, $failing_flags, $within; b.$fits >fits
                ; ->IntegerOverflow:; udf 0
                ; fits:
            }
        } };
    }

    op! { I32TruncF32S (f32) -> i32, traps(InvalidConversion, IntegerOverflow);
        eval    |a| between(outside::I32, a)? as i32;
        x86_64  from!(f32 checked32 movsxd Rq);
        aarch64 fit32!(S SXTW);
        clif    |f, a| f.ins().fcvt_to_sint(I32, a);
    }
    op! { I32TruncF32U (f32) -> u32, traps(InvalidConversion, IntegerOverflow);
        eval    |a| between(outside::U32, a)? as u32;
        x86_64  from!(f32 checked32 mov Rd);
        aarch64 fit32!(S UXTW);
        clif    |f, a| f.ins().fcvt_to_uint(I32, a);
    }
    op! { I32TruncF64S (f64) -> i32, traps(InvalidConversion, IntegerOverflow);
        eval    |a| between(outside::I32, a)? as i32;
        x86_64  from!(f64 checked32 movsxd Rq);
        aarch64 fit32!(D SXTW);
        clif    |f, a| f.ins().fcvt_to_sint(I32, a);
    }
    op! { I32TruncF64U (f64) -> u32, traps(InvalidConversion, IntegerOverflow);
        eval    |a| between(outside::U32, a)? as u32;
        x86_64  from!(f64 checked32 mov Rd);
        aarch64 fit32!(D UXTW);
        clif    |f, a| f.ins().fcvt_to_uint(I32, a);
    }
    op! { I64TruncF32S (f32) -> i64, traps(InvalidConversion, IntegerOverflow);
        eval    |a| between(outside::I64, a)? as i64;
        x86_64  from!(f32 checked_i64);
        aarch64 fit64!(f32 S signed);
        clif    |f, a| f.ins().fcvt_to_sint(I64, a);
    }
    op! { I64TruncF32U (f32) -> u64, traps(InvalidConversion, IntegerOverflow);
        eval    |a| between(outside::U64, a)? as u64;
        x86_64  from!(f32 checked_u64);
        aarch64 fit64!(f32 S unsigned);
        clif    |f, a| f.ins().fcvt_to_uint(I64, a);
    }
    op! { I64TruncF64S (f64) -> i64, traps(InvalidConversion, IntegerOverflow);
        eval    |a| between(outside::I64, a)? as i64;
        x86_64  from!(f64 checked_i64);
        aarch64 fit64!(f64 D signed);
        clif    |f, a| f.ins().fcvt_to_sint(I64, a);
    }
    op! { I64TruncF64U (f64) -> u64, traps(InvalidConversion, IntegerOverflow);
        eval    |a| between(outside::U64, a)? as u64;
        x86_64  from!(f64 checked_u64);
        aarch64 fit64!(f64 D unsigned);
        clif    |f, a| f.ins().fcvt_to_uint(I64, a);
    }

    op! { I32TruncSatF32S (f32) -> i32;
        eval    |a| a as i32;
        x86_64  from!(f32 saturate_signed Rd);
        aarch64 { [r: out, a: reg] { fcvtzs W(r), S(a) } }
        clif    |f, a| f.ins().fcvt_to_sint_sat(I32, a);
    }
    op! { I32TruncSatF32U (f32) -> u32;
        eval    |a| a as u32;
        x86_64  from!(f32 saturate_u32);
        aarch64 { [r: out, a: reg] { fcvtzu W(r), S(a) } }
        clif    |f, a| f.ins().fcvt_to_uint_sat(I32, a);
    }
    op! { I32TruncSatF64S (f64) -> i32;
        eval    |a| a as i32;
        x86_64  from!(f64 saturate_signed Rd);
        aarch64 { [r: out, a: reg] { fcvtzs W(r), D(a) } }
        clif    |f, a| f.ins().fcvt_to_sint_sat(I32, a);
    }
    op! { I32TruncSatF64U (f64) -> u32;
        eval    |a| a as u32;
        x86_64  from!(f64 saturate_u32);
        aarch64 { [r: out, a: reg] { fcvtzu W(r), D(a) } }
        clif    |f, a| f.ins().fcvt_to_uint_sat(I32, a);
    }
    op! { I64TruncSatF32S (f32) -> i64;
        eval    |a| a as i64;
        x86_64  from!(f32 saturate_signed Rq);
        aarch64 { [r: out, a: reg] { fcvtzs X(r), S(a) } }
        clif    |f, a| f.ins().fcvt_to_sint_sat(I64, a);
    }
    op! { I64TruncSatF32U (f32) -> u64;
        eval    |a| a as u64;
        x86_64  from!(f32 saturate_u64);
        aarch64 { [r: out, a: reg] { fcvtzu X(r), S(a) } }
        clif    |f, a| f.ins().fcvt_to_uint_sat(I64, a);
    }
    op! { I64TruncSatF64S (f64) -> i64;
        eval    |a| a as i64;
        x86_64  from!(f64 saturate_signed Rq);
        aarch64 { [r: out, a: reg] { fcvtzs X(r), D(a) } }
        clif    |f, a| f.ins().fcvt_to_sint_sat(I64, a);
    }
    op! { I64TruncSatF64U (f64) -> u64;
        eval    |a| a as u64;
        x86_64  from!(f64 saturate_u64);
        aarch64 { [r: out, a: reg] { fcvtzu X(r), D(a) } }
        clif    |f, a| f.ins().fcvt_to_uint_sat(I64, a);
    }

    op! { F32ConvertI32S (i32) -> f32;
        eval    |a| a as f32;
        x86_64  from_signed!(cvtsi2ss Rd);
        aarch64 { [r: out, a: reg] { scvtf S(r), W(a) } }
        clif    |f, a| f.ins().fcvt_from_sint(F32, a);
    }
    op! { F32ConvertI32U (u32) -> f32;
        eval    |a| a as f32;
        x86_64  from_signed!(cvtsi2ss Rq);
        aarch64 { [r: out, a: reg] { ucvtf S(r), W(a) } }
        clif    |f, a| f.ins().fcvt_from_uint(F32, a);
    }
    op! { F64ConvertI32S (i32) -> f64;
        eval    |a| a.into();
        x86_64  from_signed!(cvtsi2sd Rd);
        aarch64 { [r: out, a: reg] { scvtf D(r), W(a) } }
        clif    |f, a| f.ins().fcvt_from_sint(F64, a);
    }
    op! { F64ConvertI32U (u32) -> f64;
        eval    |a| a.into();
        x86_64  from_signed!(cvtsi2sd Rq);
        aarch64 { [r: out, a: reg] { ucvtf D(r), W(a) } }
        clif    |f, a| f.ins().fcvt_from_uint(F64, a);
    }
    op! { F32ConvertI64S (i64) -> f32;
        eval    |a| a as f32;
        x86_64  from_signed!(cvtsi2ss Rq);
        aarch64 { [r: out, a: reg] { scvtf S(r), X(a) } }
        clif    |f, a| f.ins().fcvt_from_sint(F32, a);
    }
    op! { F32ConvertI64U (u64) -> f32;
        eval    |a| a as f32;
        x86_64  from_u64!(cvtsi2ss addss);
        aarch64 { [r: out, a: reg] { ucvtf S(r), X(a) } }
        clif    |f, a| f.ins().fcvt_from_uint(F32, a);
    }
    op! { F64ConvertI64S (i64) -> f64;
        eval    |a| a as f64;
        x86_64  from_signed!(cvtsi2sd Rq);
        aarch64 { [r: out, a: reg] { scvtf D(r), X(a) } }
        clif    |f, a| f.ins().fcvt_from_sint(F64, a);
    }
    op! { F64ConvertI64U (u64) -> f64;
        eval    |a| a as f64;
        x86_64  from_u64!(cvtsi2sd addsd);
        aarch64 { [r: out, a: reg] { ucvtf D(r), X(a) } }
        clif    |f, a| f.ins().fcvt_from_uint(F64, a);
    }

    op! { F32DemoteF64 (f64) -> f32, arithmetic_nan;
        eval    |a| (a as f32).quiet();
        x86_64  { [a: inout] { cvtsd2ss Rx(a), Rx(a) } }
        aarch64 { [r: out, a: reg] { fcvt S(r), D(a) } }
        clif    |f, a| f.ins().fdemote(F32, a);
    }
    op! { F64PromoteF32 (f32) -> f64, arithmetic_nan;
        eval    |a| f64::from(a).quiet();
        x86_64  { [a: inout] { cvtss2sd Rx(a), Rx(a) } }
        aarch64 { [r: out, a: reg] { fcvt D(r), S(a) } }
        clif    |f, a| f.ins().fpromote(F64, a);
    }
    op! { I32ReinterpretF32 (f32) -> u32;
        eval    |a| a.to_bits();
        x86_64  { [r: out, a: reg] { movd Rd(r), Rx(a) } }
        aarch64 { [r: out, a: reg] { fmov W(r), S(a) } }
        clif    |f, a| f.cast(I32, a);
    }
    op! { F32ReinterpretI32 (u32) -> f32;
        eval    |a| f32::from_bits(a);
        x86_64  { [r: out, a: reg] { movd Rx(r), Rd(a) } }
        aarch64 { [r: out, a: reg] { fmov S(r), W(a) } }
        clif    |f, a| f.cast(F32, a);
    }
    op! { I64ReinterpretF64 (f64) -> u64;
        eval    |a| a.to_bits();
        x86_64  { [r: out, a: reg] { movq Rq(r), Rx(a) } }
        aarch64 { [r: out, a: reg] { fmov X(r), D(a) } }
        clif    |f, a| f.cast(I64, a);
    }
    op! { F64ReinterpretI64 (u64) -> f64;
        eval    |a| f64::from_bits(a);
        x86_64  { [r: out, a: reg] { movq Rx(r), Rq(a) } }
        aarch64 { [r: out, a: reg] { fmov D(r), X(a) } }
        clif    |f, a| f.cast(F64, a);
    }
}
