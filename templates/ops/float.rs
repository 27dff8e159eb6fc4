//! Arithmetic on `f32` and `f64`.

family! {
    macro_rules! arithmetic {
        ($sse:ident $avx:ident $SIZE:ident) => { x86_64! {
            [a: inout, slot]                { $sse Rx(a), $SIZE [slot] }
            [a: reuse, b: reg]              { $sse Rx(a), Rx(b) }
            [r: out, a: reg, b: reg] if Avx { $avx Rx(r), Rx(a), Rx(b) }
            [a: inout, b: reg]              { $sse Rx(a), Rx(b) }
        } };
    }
    /// The instruction gives its second operand for a NaN or for two zeros, so those cases are dealt with apart.
    macro_rules! extreme {
        ($op:ident $merge_zeros:ident $compare:ident $add:ident) => { x86_64! {
            [a: inout, b: reg] {
                $compare Rx(a), Rx(b); jne BYTE >differ; jp BYTE >nan
                ; $merge_zeros Rx(a), Rx(b); jmp BYTE >done
                ; nan:; $add Rx(a), Rx(b); jmp BYTE >done
                ; differ:; $op Rx(a), Rx(b)
                ; done:
            }
        } };
    }
    macro_rules! copy_sign {
        ($sign:expr) => { x86_64! {
            [a: inout, b: reg, sign: constant($sign), t: ftemp] {
                movaps Rx(t), Rx(a); xorps Rx(t), Rx(b); andps Rx(t), Rx(sign); xorps Rx(a), Rx(t)
            }
        } };
    }

    op! { F32Add (f32, f32) -> f32, commutative, arithmetic_nan;
        eval    |a, b| (a + b).quiet();
        x86_64  arithmetic!(addss vaddss DWORD);
        aarch64 { [r: out, a: reg, b: reg] { fadd S(r), S(a), S(b) } }
        clif    |f, a, b| f.ins().fadd(a, b);
    }
    op! { F32Sub (f32, f32) -> f32, arithmetic_nan;
        eval    |a, b| (a - b).quiet();
        x86_64  arithmetic!(subss vsubss DWORD);
        aarch64 { [r: out, a: reg, b: reg] { fsub S(r), S(a), S(b) } }
        clif    |f, a, b| f.ins().fsub(a, b);
    }
    op! { F32Mul (f32, f32) -> f32, commutative, arithmetic_nan;
        eval    |a, b| (a * b).quiet();
        x86_64  arithmetic!(mulss vmulss DWORD);
        aarch64 { [r: out, a: reg, b: reg] { fmul S(r), S(a), S(b) } }
        clif    |f, a, b| f.ins().fmul(a, b);
    }
    op! { F32Div (f32, f32) -> f32, arithmetic_nan;
        eval    |a, b| (a / b).quiet();
        x86_64  arithmetic!(divss vdivss DWORD);
        aarch64 { [r: out, a: reg, b: reg] { fdiv S(r), S(a), S(b) } }
        clif    |f, a, b| f.ins().fdiv(a, b);
    }
    op! { F32Min (f32, f32) -> f32, commutative, arithmetic_nan;
        eval    |a, b| minimum(a, b);
        x86_64  extreme!(minss orps ucomiss addss);
        aarch64 { [r: out, a: reg, b: reg] { fmin S(r), S(a), S(b) } }
        clif    |f, a, b| f.ins().fmin(a, b);
    }
    op! { F32Max (f32, f32) -> f32, commutative, arithmetic_nan;
        eval    |a, b| maximum(a, b);
        x86_64  extreme!(maxss andps ucomiss addss);
        aarch64 { [r: out, a: reg, b: reg] { fmax S(r), S(a), S(b) } }
        clif    |f, a, b| f.ins().fmax(a, b);
    }
    op! { F32Sqrt (f32) -> f32, arithmetic_nan;
        eval    |a| a.sqrt().quiet();
        x86_64  { [a: inout] { sqrtss Rx(a), Rx(a) } }
        aarch64 { [r: out, a: reg] { fsqrt S(r), S(a) } }
        clif    |f, a| f.ins().sqrt(a);
    }
    op! { F32Ceil (f32) -> f32, arithmetic_nan;
        eval    |a| a.ceil().quiet();
        x86_64  { [a: inout] if Sse41 { roundss Rx(a), Rx(a), 10 } }
        aarch64 { [r: out, a: reg] { frintp S(r), S(a) } }
        clif    |f, a| f.ins().ceil(a);
    }
    op! { F32Floor (f32) -> f32, arithmetic_nan;
        eval    |a| a.floor().quiet();
        x86_64  { [a: inout] if Sse41 { roundss Rx(a), Rx(a), 9 } }
        aarch64 { [r: out, a: reg] { frintm S(r), S(a) } }
        clif    |f, a| f.ins().floor(a);
    }
    op! { F32Trunc (f32) -> f32, arithmetic_nan;
        eval    |a| a.trunc().quiet();
        x86_64  { [a: inout] if Sse41 { roundss Rx(a), Rx(a), 11 } }
        aarch64 { [r: out, a: reg] { frintz S(r), S(a) } }
        clif    |f, a| f.ins().trunc(a);
    }
    op! { F32Nearest (f32) -> f32, arithmetic_nan;
        eval    |a| a.round_ties_even().quiet();
        x86_64  { [a: inout] if Sse41 { roundss Rx(a), Rx(a), 8 } }
        aarch64 { [r: out, a: reg] { frintn S(r), S(a) } }
        clif    |f, a| f.ins().nearest(a);
    }
    op! { F32Abs (f32) -> f32;
        eval    |a| a.abs();
        x86_64  { [a: inout, magnitude: constant((1 << 31) - 1)] { andps Rx(a), Rx(magnitude) } }
        aarch64 { [r: out, a: reg] { fabs S(r), S(a) } }
        clif    |f, a| f.ins().fabs(a);
    }
    op! { F32Neg (f32) -> f32;
        eval    |a| -a;
        x86_64  { [a: inout, sign: constant(1 << 31)] { xorps Rx(a), Rx(sign) } }
        aarch64 { [r: out, a: reg] { fneg S(r), S(a) } }
        clif    |f, a| f.ins().fneg(a);
    }
    op! { F32Copysign (f32, f32) -> f32;
        eval    |a, b| a.copysign(b);
        x86_64  copy_sign!(1 << 31);
        aarch64 { [a: inout, b: reg, sign: constant(1 << 31)] { bit V(a).B8, V(b).B8, V(sign).B8 } }
        clif    |f, a, b| f.ins().fcopysign(a, b);
    }

    op! { F64Add (f64, f64) -> f64, commutative, arithmetic_nan;
        eval    |a, b| (a + b).quiet();
        x86_64  arithmetic!(addsd vaddsd QWORD);
        aarch64 { [r: out, a: reg, b: reg] { fadd D(r), D(a), D(b) } }
        clif    |f, a, b| f.ins().fadd(a, b);
    }
    op! { F64Sub (f64, f64) -> f64, arithmetic_nan;
        eval    |a, b| (a - b).quiet();
        x86_64  arithmetic!(subsd vsubsd QWORD);
        aarch64 { [r: out, a: reg, b: reg] { fsub D(r), D(a), D(b) } }
        clif    |f, a, b| f.ins().fsub(a, b);
    }
    op! { F64Mul (f64, f64) -> f64, commutative, arithmetic_nan;
        eval    |a, b| (a * b).quiet();
        x86_64  arithmetic!(mulsd vmulsd QWORD);
        aarch64 { [r: out, a: reg, b: reg] { fmul D(r), D(a), D(b) } }
        clif    |f, a, b| f.ins().fmul(a, b);
    }
    op! { F64Div (f64, f64) -> f64, arithmetic_nan;
        eval    |a, b| (a / b).quiet();
        x86_64  arithmetic!(divsd vdivsd QWORD);
        aarch64 { [r: out, a: reg, b: reg] { fdiv D(r), D(a), D(b) } }
        clif    |f, a, b| f.ins().fdiv(a, b);
    }
    op! { F64Min (f64, f64) -> f64, commutative, arithmetic_nan;
        eval    |a, b| minimum(a, b);
        x86_64  extreme!(minsd orps ucomisd addsd);
        aarch64 { [r: out, a: reg, b: reg] { fmin D(r), D(a), D(b) } }
        clif    |f, a, b| f.ins().fmin(a, b);
    }
    op! { F64Max (f64, f64) -> f64, commutative, arithmetic_nan;
        eval    |a, b| maximum(a, b);
        x86_64  extreme!(maxsd andps ucomisd addsd);
        aarch64 { [r: out, a: reg, b: reg] { fmax D(r), D(a), D(b) } }
        clif    |f, a, b| f.ins().fmax(a, b);
    }
    op! { F64Sqrt (f64) -> f64, arithmetic_nan;
        eval    |a| a.sqrt().quiet();
        x86_64  { [a: inout] { sqrtsd Rx(a), Rx(a) } }
        aarch64 { [r: out, a: reg] { fsqrt D(r), D(a) } }
        clif    |f, a| f.ins().sqrt(a);
    }
    op! { F64Ceil (f64) -> f64, arithmetic_nan;
        eval    |a| a.ceil().quiet();
        x86_64  { [a: inout] if Sse41 { roundsd Rx(a), Rx(a), 10 } }
        aarch64 { [r: out, a: reg] { frintp D(r), D(a) } }
        clif    |f, a| f.ins().ceil(a);
    }
    op! { F64Floor (f64) -> f64, arithmetic_nan;
        eval    |a| a.floor().quiet();
        x86_64  { [a: inout] if Sse41 { roundsd Rx(a), Rx(a), 9 } }
        aarch64 { [r: out, a: reg] { frintm D(r), D(a) } }
        clif    |f, a| f.ins().floor(a);
    }
    op! { F64Trunc (f64) -> f64, arithmetic_nan;
        eval    |a| a.trunc().quiet();
        x86_64  { [a: inout] if Sse41 { roundsd Rx(a), Rx(a), 11 } }
        aarch64 { [r: out, a: reg] { frintz D(r), D(a) } }
        clif    |f, a| f.ins().trunc(a);
    }
    op! { F64Nearest (f64) -> f64, arithmetic_nan;
        eval    |a| a.round_ties_even().quiet();
        x86_64  { [a: inout] if Sse41 { roundsd Rx(a), Rx(a), 8 } }
        aarch64 { [r: out, a: reg] { frintn D(r), D(a) } }
        clif    |f, a| f.ins().nearest(a);
    }
    op! { F64Abs (f64) -> f64;
        eval    |a| a.abs();
        x86_64  { [a: inout, magnitude: constant((1 << 63) - 1)] { andps Rx(a), Rx(magnitude) } }
        aarch64 { [r: out, a: reg] { fabs D(r), D(a) } }
        clif    |f, a| f.ins().fabs(a);
    }
    op! { F64Neg (f64) -> f64;
        eval    |a| -a;
        x86_64  { [a: inout, sign: constant(1 << 63)] { xorps Rx(a), Rx(sign) } }
        aarch64 { [r: out, a: reg] { fneg D(r), D(a) } }
        clif    |f, a| f.ins().fneg(a);
    }
    op! { F64Copysign (f64, f64) -> f64;
        eval    |a, b| a.copysign(b);
        x86_64  copy_sign!(1 << 63);
        aarch64 { [a: inout, b: reg, sign: constant(1 << 63)] { bit V(a).B8, V(b).B8, V(sign).B8 } }
        clif    |f, a, b| f.ins().fcopysign(a, b);
    }
}
