//! Arithmetic on float lanes.

family! {
    macro_rules! second_if {
        (less $lanes:ident) => { aarch64! {
            [r: fresh, a: reg, b: reg] { fcmgt V(r).$lanes, V(a).$lanes, V(b).$lanes; bsl V(r).B16, V(b).B16, V(a).B16 }
        } };
        (greater $lanes:ident) => { aarch64! {
            [r: fresh, a: reg, b: reg] { fcmgt V(r).$lanes, V(b).$lanes, V(a).$lanes; bsl V(r).B16, V(b).B16, V(a).B16 }
        } };
    }

    op! { F32x4Add (f32x4, f32x4) -> f32x4, commutative, arithmetic_nan;
        eval    |a, b| lanewise(a, b, |a, b| (a + b).quiet());
        x86_64  sse!(addps vaddps);
        aarch64 neon!(fadd S4);
        clif    |f, a, b| f.ins().fadd(a, b);
    }
    op! { F32x4Sub (f32x4, f32x4) -> f32x4, arithmetic_nan;
        eval    |a, b| lanewise(a, b, |a, b| (a - b).quiet());
        x86_64  sse!(subps vsubps);
        aarch64 neon!(fsub S4);
        clif    |f, a, b| f.ins().fsub(a, b);
    }
    op! { F32x4Mul (f32x4, f32x4) -> f32x4, commutative, arithmetic_nan;
        eval    |a, b| lanewise(a, b, |a, b| (a * b).quiet());
        x86_64  sse!(mulps vmulps);
        aarch64 neon!(fmul S4);
        clif    |f, a, b| f.ins().fmul(a, b);
    }
    op! { F32x4Div (f32x4, f32x4) -> f32x4, arithmetic_nan;
        eval    |a, b| lanewise(a, b, |a, b| (a / b).quiet());
        x86_64  sse!(divps vdivps);
        aarch64 neon!(fdiv S4);
        clif    |f, a, b| f.ins().fdiv(a, b);
    }
    op! { F32x4Min (f32x4, f32x4) -> f32x4, commutative, arithmetic_nan;
        eval    |a, b| lanewise(a, b, minimum);
        x86_64  sse_extreme!(min f32);
        aarch64 neon!(fmin S4);
        clif    |f, a, b| f.ins().fmin(a, b);
    }
    op! { F32x4Max (f32x4, f32x4) -> f32x4, commutative, arithmetic_nan;
        eval    |a, b| lanewise(a, b, maximum);
        x86_64  sse_extreme!(max f32);
        aarch64 neon!(fmax S4);
        clif    |f, a, b| f.ins().fmax(a, b);
    }
    op! { F32x4PMin (f32x4, f32x4) -> f32x4;
        eval    |a, b| lanewise(a, b, |a, b| if b < a { b } else { a });
        x86_64  sse_swapped!(minps vminps);
        aarch64 second_if!(less S4);
        clif    |f, a, b| f.first_where(FloatCC::LessThan, b, a);
    }
    op! { F32x4PMax (f32x4, f32x4) -> f32x4;
        eval    |a, b| lanewise(a, b, |a, b| if b > a { b } else { a });
        x86_64  sse_swapped!(maxps vmaxps);
        aarch64 second_if!(greater S4);
        clif    |f, a, b| f.first_where(FloatCC::GreaterThan, b, a);
    }
    op! { F32x4Sqrt (f32x4) -> f32x4, arithmetic_nan;
        eval    |a| a.map(|lane| lane.sqrt().quiet());
        x86_64  sse_unary!(sqrtps);
        aarch64 neon_unary!(fsqrt S4);
        clif    |f, a| f.ins().sqrt(a);
    }
    op! { F32x4Ceil (f32x4) -> f32x4, arithmetic_nan;
        eval    |a| a.map(|lane| lane.ceil().quiet());
        x86_64  { [r: out, a: reg] if Sse41 { roundps Rx(r), Rx(a), 10 } }
        aarch64 neon_unary!(frintp S4);
        clif    |f, a| f.ins().ceil(a);
    }
    op! { F32x4Floor (f32x4) -> f32x4, arithmetic_nan;
        eval    |a| a.map(|lane| lane.floor().quiet());
        x86_64  { [r: out, a: reg] if Sse41 { roundps Rx(r), Rx(a), 9 } }
        aarch64 neon_unary!(frintm S4);
        clif    |f, a| f.ins().floor(a);
    }
    op! { F32x4Trunc (f32x4) -> f32x4, arithmetic_nan;
        eval    |a| a.map(|lane| lane.trunc().quiet());
        x86_64  { [r: out, a: reg] if Sse41 { roundps Rx(r), Rx(a), 11 } }
        aarch64 neon_unary!(frintz S4);
        clif    |f, a| f.ins().trunc(a);
    }
    op! { F32x4Nearest (f32x4) -> f32x4, arithmetic_nan;
        eval    |a| a.map(|lane| lane.round_ties_even().quiet());
        x86_64  { [r: out, a: reg] if Sse41 { roundps Rx(r), Rx(a), 8 } }
        aarch64 neon_unary!(frintn S4);
        clif    |f, a| f.ins().nearest(a);
    }
    op! { F32x4Abs (f32x4) -> f32x4;
        eval    |a| a.map(f32::abs);
        x86_64  { [a: inout, magnitude: constant(splat!(u32, i32::MAX))] { andps Rx(a), Rx(magnitude) } }
        aarch64 neon_unary!(fabs S4);
        clif    |f, a| f.ins().fabs(a);
    }
    op! { F32x4Neg (f32x4) -> f32x4;
        eval    |a| a.map(|lane| -lane);
        x86_64  { [a: inout, sign: constant(splat!(f32, -0.0))] { xorps Rx(a), Rx(sign) } }
        aarch64 neon_unary!(fneg S4);
        clif    |f, a| f.ins().fneg(a);
    }

    op! { F64x2Add (f64x2, f64x2) -> f64x2, commutative, arithmetic_nan;
        eval    |a, b| lanewise(a, b, |a, b| (a + b).quiet());
        x86_64  sse!(addpd vaddpd);
        aarch64 neon!(fadd D2);
        clif    |f, a, b| f.ins().fadd(a, b);
    }
    op! { F64x2Sub (f64x2, f64x2) -> f64x2, arithmetic_nan;
        eval    |a, b| lanewise(a, b, |a, b| (a - b).quiet());
        x86_64  sse!(subpd vsubpd);
        aarch64 neon!(fsub D2);
        clif    |f, a, b| f.ins().fsub(a, b);
    }
    op! { F64x2Mul (f64x2, f64x2) -> f64x2, commutative, arithmetic_nan;
        eval    |a, b| lanewise(a, b, |a, b| (a * b).quiet());
        x86_64  sse!(mulpd vmulpd);
        aarch64 neon!(fmul D2);
        clif    |f, a, b| f.ins().fmul(a, b);
    }
    op! { F64x2Div (f64x2, f64x2) -> f64x2, arithmetic_nan;
        eval    |a, b| lanewise(a, b, |a, b| (a / b).quiet());
        x86_64  sse!(divpd vdivpd);
        aarch64 neon!(fdiv D2);
        clif    |f, a, b| f.ins().fdiv(a, b);
    }
    op! { F64x2Min (f64x2, f64x2) -> f64x2, commutative, arithmetic_nan;
        eval    |a, b| lanewise(a, b, minimum);
        x86_64  sse_extreme!(min f64);
        aarch64 neon!(fmin D2);
        clif    |f, a, b| f.ins().fmin(a, b);
    }
    op! { F64x2Max (f64x2, f64x2) -> f64x2, commutative, arithmetic_nan;
        eval    |a, b| lanewise(a, b, maximum);
        x86_64  sse_extreme!(max f64);
        aarch64 neon!(fmax D2);
        clif    |f, a, b| f.ins().fmax(a, b);
    }
    op! { F64x2PMin (f64x2, f64x2) -> f64x2;
        eval    |a, b| lanewise(a, b, |a, b| if b < a { b } else { a });
        x86_64  sse_swapped!(minpd vminpd);
        aarch64 second_if!(less D2);
        clif    |f, a, b| f.first_where(FloatCC::LessThan, b, a);
    }
    op! { F64x2PMax (f64x2, f64x2) -> f64x2;
        eval    |a, b| lanewise(a, b, |a, b| if b > a { b } else { a });
        x86_64  sse_swapped!(maxpd vmaxpd);
        aarch64 second_if!(greater D2);
        clif    |f, a, b| f.first_where(FloatCC::GreaterThan, b, a);
    }
    op! { F64x2Sqrt (f64x2) -> f64x2, arithmetic_nan;
        eval    |a| a.map(|lane| lane.sqrt().quiet());
        x86_64  sse_unary!(sqrtpd);
        aarch64 neon_unary!(fsqrt D2);
        clif    |f, a| f.ins().sqrt(a);
    }
    op! { F64x2Ceil (f64x2) -> f64x2, arithmetic_nan;
        eval    |a| a.map(|lane| lane.ceil().quiet());
        x86_64  { [r: out, a: reg] if Sse41 { roundpd Rx(r), Rx(a), 10 } }
        aarch64 neon_unary!(frintp D2);
        clif    |f, a| f.ins().ceil(a);
    }
    op! { F64x2Floor (f64x2) -> f64x2, arithmetic_nan;
        eval    |a| a.map(|lane| lane.floor().quiet());
        x86_64  { [r: out, a: reg] if Sse41 { roundpd Rx(r), Rx(a), 9 } }
        aarch64 neon_unary!(frintm D2);
        clif    |f, a| f.ins().floor(a);
    }
    op! { F64x2Trunc (f64x2) -> f64x2, arithmetic_nan;
        eval    |a| a.map(|lane| lane.trunc().quiet());
        x86_64  { [r: out, a: reg] if Sse41 { roundpd Rx(r), Rx(a), 11 } }
        aarch64 neon_unary!(frintz D2);
        clif    |f, a| f.ins().trunc(a);
    }
    op! { F64x2Nearest (f64x2) -> f64x2, arithmetic_nan;
        eval    |a| a.map(|lane| lane.round_ties_even().quiet());
        x86_64  { [r: out, a: reg] if Sse41 { roundpd Rx(r), Rx(a), 8 } }
        aarch64 neon_unary!(frintn D2);
        clif    |f, a| f.ins().nearest(a);
    }
    op! { F64x2Abs (f64x2) -> f64x2;
        eval    |a| a.map(f64::abs);
        x86_64  { [a: inout, magnitude: constant(splat!(u64, i64::MAX))] { andps Rx(a), Rx(magnitude) } }
        aarch64 neon_unary!(fabs D2);
        clif    |f, a| f.ins().fabs(a);
    }
    op! { F64x2Neg (f64x2) -> f64x2;
        eval    |a| a.map(|lane| -lane);
        x86_64  { [a: inout, sign: constant(splat!(f64, -0.0))] { xorps Rx(a), Rx(sign) } }
        aarch64 neon_unary!(fneg D2);
        clif    |f, a| f.ins().fneg(a);
    }
}
