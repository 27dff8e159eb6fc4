//! The relaxed vector opcodes, each with the one behaviour that the specification's deterministic profile gives it.
//!
//! Most are then a strict opcode under another name. A multiply-add is not fused, and a dot product is signed.

family! {
    macro_rules! multiply_then {
        ($op:ident $lanes:ident) => { aarch64! {
            [r: out, a: reg, b: reg, c: reg, product: ftemp] {
                fmul V(product).$lanes, V(a).$lanes, V(b).$lanes; $op V(r).$lanes, V(c).$lanes, V(product).$lanes
            }
        } };
    }
    /// Multiplies the odd bytes and the even ones apart, adds the products in `$a`, and goes on with the code given.
    macro_rules! sse_dot {
        ($a:ident [$($operands:tt)*] { $($code:tt)* }) => { x86_64! {
            [$a: inout, b: clobber, odd: ftemp, t: ftemp, $($operands)*] {
                movaps Rx(odd), Rx($a); psraw Rx(odd), 8; movaps Rx(t), Rx(b); psraw Rx(t), 8; pmullw Rx(odd), Rx(t)
                ; psllw Rx($a), 8; psraw Rx($a), 8; psllw Rx(b), 8; psraw Rx(b), 8; pmullw Rx($a), Rx(b)
                ; paddsw Rx($a), Rx(odd)
                $($code)*
            }
        } };
    }
    /// Leaves the sums of the products in `$sums`, and goes on with the code given.
    macro_rules! neon_dot {
        ($sums:ident [$($operands:tt)*] { $($code:tt)* }) => { aarch64! {
            [a: reg, b: reg, low: ftemp, high: ftemp, $($operands)*] {
                smull V(low).H8, V(a).B8, V(b).B8; smull2 V(high).H8, V(a).B16, V(b).B16
                ; uzp1 V($sums).H8, V(low).H8, V(high).H8; uzp2 V(low).H8, V(low).H8, V(high).H8
                ; sqadd V($sums).H8, V($sums).H8, V(low).H8
                $($code)*
            }
        } };
    }

    op! { I8x16RelaxedSwizzle (u8x16, u8x16) -> u8x16;
        eval    |a, indices| swizzled(a, indices);
        x86_64  sse_swizzle!();
        aarch64 { [r: out, a: reg, b: reg] { tbl V(r).B16, {V(a).B16 * 1}, V(b).B16 } }
        clif    |f, a, b| f.ins().swizzle(a, b);
    }
    op! { I8x16RelaxedLaneselect (v128, v128, v128) -> v128;
        eval    |a, b, mask| a & mask | b & !mask;
        x86_64  sse_select!();
        aarch64 neon_select!();
        clif    |f, a, b, mask| f.ins().bitselect(mask, a, b);
    }
    op! { I16x8RelaxedLaneselect (v128, v128, v128) -> v128;
        eval    |a, b, mask| a & mask | b & !mask;
        x86_64  sse_select!();
        aarch64 neon_select!();
        clif    |f, a, b, mask| f.ins().bitselect(mask, a, b);
    }
    op! { I32x4RelaxedLaneselect (v128, v128, v128) -> v128;
        eval    |a, b, mask| a & mask | b & !mask;
        x86_64  sse_select!();
        aarch64 neon_select!();
        clif    |f, a, b, mask| f.ins().bitselect(mask, a, b);
    }
    op! { I64x2RelaxedLaneselect (v128, v128, v128) -> v128;
        eval    |a, b, mask| a & mask | b & !mask;
        x86_64  sse_select!();
        aarch64 neon_select!();
        clif    |f, a, b, mask| f.ins().bitselect(mask, a, b);
    }

    op! { I32x4RelaxedTruncF32x4S (f32x4) -> i32x4;
        eval    |a| a.map(|lane| lane as i32);
        x86_64  sse_truncate!(f32 signed);
        aarch64 neon_unary!(fcvtzs S4);
        clif    |f, a| f.ins().fcvt_to_sint_sat(I32X4, a);
    }
    op! { I32x4RelaxedTruncF32x4U (f32x4) -> u32x4;
        eval    |a| a.map(|lane| lane as u32);
        x86_64  sse_truncate!(f32 unsigned);
        aarch64 neon_unary!(fcvtzu S4);
        clif    |f, a| f.ins().fcvt_to_uint_sat(I32X4, a);
    }
    op! { I32x4RelaxedTruncF64x2SZero (f64x2) -> i32x4;
        eval    |[a, b]| [a as i32, b as i32, 0, 0];
        x86_64  sse_truncate!(f64 signed);
        aarch64 neon_truncate_f64!(fcvtzs sqxtn);
        clif    |f, a| f.truncate_f64x2_signed(a);
    }
    op! { I32x4RelaxedTruncF64x2UZero (f64x2) -> u32x4;
        eval    |[a, b]| [a as u32, b as u32, 0, 0];
        x86_64  sse_truncate!(f64 unsigned);
        aarch64 neon_truncate_f64!(fcvtzu uqxtn);
        clif    |f, a| f.truncate_f64x2_unsigned(a);
    }

    op! { F32x4RelaxedMadd (f32x4, f32x4, f32x4) -> f32x4, arithmetic_nan;
        eval    |a, b, c| lanewise(c, lanewise(a, b, |a, b| a * b), |c, product| (c + product).quiet());
        x86_64  { [a: clobber, b: reg, c: inout] { mulps Rx(a), Rx(b); addps Rx(c), Rx(a) } }
        aarch64 multiply_then!(fadd S4);
        clif    |f, a, b, c| { let product = f.ins().fmul(a, b); f.ins().fadd(c, product) };
    }
    op! { F32x4RelaxedNmadd (f32x4, f32x4, f32x4) -> f32x4, arithmetic_nan;
        eval    |a, b, c| lanewise(c, lanewise(a, b, |a, b| a * b), |c, product| (c - product).quiet());
        x86_64  { [a: clobber, b: reg, c: inout] { mulps Rx(a), Rx(b); subps Rx(c), Rx(a) } }
        aarch64 multiply_then!(fsub S4);
        clif    |f, a, b, c| { let product = f.ins().fmul(a, b); f.ins().fsub(c, product) };
    }
    op! { F64x2RelaxedMadd (f64x2, f64x2, f64x2) -> f64x2, arithmetic_nan;
        eval    |a, b, c| lanewise(c, lanewise(a, b, |a, b| a * b), |c, product| (c + product).quiet());
        x86_64  { [a: clobber, b: reg, c: inout] { mulpd Rx(a), Rx(b); addpd Rx(c), Rx(a) } }
        aarch64 multiply_then!(fadd D2);
        clif    |f, a, b, c| { let product = f.ins().fmul(a, b); f.ins().fadd(c, product) };
    }
    op! { F64x2RelaxedNmadd (f64x2, f64x2, f64x2) -> f64x2, arithmetic_nan;
        eval    |a, b, c| lanewise(c, lanewise(a, b, |a, b| a * b), |c, product| (c - product).quiet());
        x86_64  { [a: clobber, b: reg, c: inout] { mulpd Rx(a), Rx(b); subpd Rx(c), Rx(a) } }
        aarch64 multiply_then!(fsub D2);
        clif    |f, a, b, c| { let product = f.ins().fmul(a, b); f.ins().fsub(c, product) };
    }
    op! { F32x4RelaxedMin (f32x4, f32x4) -> f32x4, commutative, arithmetic_nan;
        eval    |a, b| lanewise(a, b, minimum);
        x86_64  sse_extreme!(min f32);
        aarch64 neon!(fmin S4);
        clif    |f, a, b| f.ins().fmin(a, b);
    }
    op! { F32x4RelaxedMax (f32x4, f32x4) -> f32x4, commutative, arithmetic_nan;
        eval    |a, b| lanewise(a, b, maximum);
        x86_64  sse_extreme!(max f32);
        aarch64 neon!(fmax S4);
        clif    |f, a, b| f.ins().fmax(a, b);
    }
    op! { F64x2RelaxedMin (f64x2, f64x2) -> f64x2, commutative, arithmetic_nan;
        eval    |a, b| lanewise(a, b, minimum);
        x86_64  sse_extreme!(min f64);
        aarch64 neon!(fmin D2);
        clif    |f, a, b| f.ins().fmin(a, b);
    }
    op! { F64x2RelaxedMax (f64x2, f64x2) -> f64x2, commutative, arithmetic_nan;
        eval    |a, b| lanewise(a, b, maximum);
        x86_64  sse_extreme!(max f64);
        aarch64 neon!(fmax D2);
        clif    |f, a, b| f.ins().fmax(a, b);
    }

    op! { I16x8RelaxedQ15mulrS (i16x8, i16x8) -> i16x8, commutative;
        eval    |a, b| lanewise(a, b, q15_product);
        x86_64  sse_q15mulr!();
        aarch64 neon!(sqrdmulh H8);
        clif    |f, a, b| f.ins().sqmul_round_sat(a, b);
    }
    op! { I16x8RelaxedDotI8x16I7x16S (i8x16, i8x16) -> i16x8, commutative;
        eval    |a, b| dot(a, b, i16::saturating_add);
        x86_64  sse_dot!(a [] {});
        aarch64 neon_dot!(r [r: out] {});
        clif    |f, a, b| f.saturating_dot(a, b);
    }
    op! { I32x4RelaxedDotI8x16I7x16AddS (i8x16, i8x16, i32x4) -> i32x4;
        eval    |a, b, c| lanewise(pair_sums::<_, _, 8, _>(dot(a, b, i16::saturating_add)), c, i32::wrapping_add);
        x86_64  sse_dot!(a [c: reg, ones: constant(splat!(u16, 1))] { ; pmaddwd Rx(a), Rx(ones); paddd Rx(a), Rx(c) });
        aarch64 neon_dot!(sums [c: inout, sums: ftemp] { ; sadalp V(c).S4, V(sums).H8 });
        clif    |f, a, b, c| {
                    let dot = f.saturating_dot(a, b);
                    let sums = f.signed_pair_sums(dot);
                    f.ins().iadd(sums, c)
                };
    }
}
