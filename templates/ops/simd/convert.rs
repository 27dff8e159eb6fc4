//! Conversions to and from float lanes.

family! {
    op! { I32x4TruncSatF32x4S (f32x4) -> i32x4;
        eval    |a| a.map(|lane| lane as i32);
        x86_64  sse_truncate!(f32 signed);
        aarch64 neon_unary!(fcvtzs S4);
        clif    |f, a| f.ins().fcvt_to_sint_sat(I32X4, a);
    }
    op! { I32x4TruncSatF32x4U (f32x4) -> u32x4;
        eval    |a| a.map(|lane| lane as u32);
        x86_64  sse_truncate!(f32 unsigned);
        aarch64 neon_unary!(fcvtzu S4);
        clif    |f, a| f.ins().fcvt_to_uint_sat(I32X4, a);
    }
    op! { I32x4TruncSatF64x2SZero (f64x2) -> i32x4;
        eval    |[a, b]| [a as i32, b as i32, 0, 0];
        x86_64  sse_truncate!(f64 signed);
        aarch64 neon_truncate_f64!(fcvtzs sqxtn);
        clif    |f, a| f.truncate_f64x2_signed(a);
    }
    op! { I32x4TruncSatF64x2UZero (f64x2) -> u32x4;
        eval    |[a, b]| [a as u32, b as u32, 0, 0];
        x86_64  sse_truncate!(f64 unsigned);
        aarch64 neon_truncate_f64!(fcvtzu uqxtn);
        clif    |f, a| f.truncate_f64x2_unsigned(a);
    }

    op! { F32x4ConvertI32x4S (i32x4) -> f32x4;
        eval    |a| a.map(|lane| lane as f32);
        x86_64  sse_unary!(cvtdq2ps);
        aarch64 neon_unary!(scvtf S4);
        clif    |f, a| f.ins().fcvt_from_sint(F32X4, a);
    }
    // The halves of a lane convert exactly, so only their sum is rounded.
    op! { F32x4ConvertI32x4U (u32x4) -> f32x4;
        eval    |a| a.map(|lane| lane as f32);
        x86_64  { [a: inout, low: constant(splat!(u32, 0xffff))] {
                      pand Rx(low), Rx(a); psubd Rx(a), Rx(low); cvtdq2ps Rx(low), Rx(low)
                      ; psrld Rx(a), 1; cvtdq2ps Rx(a), Rx(a); addps Rx(a), Rx(a); addps Rx(a), Rx(low) } }
        aarch64 neon_unary!(ucvtf S4);
        clif    |f, a| f.ins().fcvt_from_uint(F32X4, a);
    }
    op! { F64x2ConvertLowI32x4S (i32x4) -> f64x2;
        eval    |a| low(a);
        x86_64  sse_unary!(cvtdq2pd);
        aarch64 { [r: out, a: reg] { sxtl V(r).D2, V(a).S2; scvtf V(r).D2, V(r).D2 } }
        clif    |f, a| { let wide = f.ins().swiden_low(a); f.ins().fcvt_from_sint(F64X2, wide) };
    }
    // Under the upper half of 2^52, a lane makes the float 2^52 + lane.
    op! { F64x2ConvertLowI32x4U (u32x4) -> f64x2;
        eval    |a| low(a);
        x86_64  { [a: inout, upper: constant(splat!(u32, 0x4330_0000)), whole: constant(splat!(u64, 0x433_u64 << 52))] {
                      unpcklps Rx(a), Rx(upper); subpd Rx(a), Rx(whole) } }
        aarch64 { [r: out, a: reg] { uxtl V(r).D2, V(a).S2; ucvtf V(r).D2, V(r).D2 } }
        clif    |f, a| { let wide = f.ins().uwiden_low(a); f.ins().fcvt_from_uint(F64X2, wide) };
    }

    op! { F32x4DemoteF64x2Zero (f64x2) -> f32x4, arithmetic_nan;
        eval    |[a, b]| [(a as f32).quiet(), (b as f32).quiet(), 0.0, 0.0];
        x86_64  sse_unary!(cvtpd2ps);
        aarch64 neon_unary!(fcvtn S2 D2);
        clif    |f, a| f.ins().fvdemote(a);
    }
    op! { F64x2PromoteLowF32x4 (f32x4) -> f64x2, arithmetic_nan;
        eval    |a| low(a).map(f64::quiet);
        x86_64  sse_unary!(cvtps2pd);
        aarch64 neon_unary!(fcvtl D2 S2);
        clif    |f, a| f.ins().fvpromote_low(a);
    }
}
