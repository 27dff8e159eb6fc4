//! Integer division and remainder.

family! {
    macro_rules! div {
        ($R:ident quotient) => { x86_64! {
            [a: inout @ rax, b: reg, high: temp @ rdx] { xor edx, edx; ->DivideByZero:; div $R(b) }
        } };
        ($R:ident remainder) => { x86_64! {
            [r: fresh @ rdx, a: clobber @ rax, b: reg] { xor edx, edx; ->DivideByZero:; div $R(b) }
        } };
    }
    /// `idiv` faults alike for a zero divisor and for the one quotient that overflows, where a remainder is 0.
    macro_rules! idiv {
        ($R:ident $extend:ident quotient) => { x86_64! {
            [a: inout @ rax, b: reg, high: temp @ rdx] {
                test $R(b), $R(b); jnz BYTE >divide
                ; ->DivideByZero:; ud2
                ; divide:; $extend
                ; ->IntegerOverflow:; idiv $R(b)
            }
        } };
        ($R:ident $extend:ident remainder) => { x86_64! {
            [r: fresh @ rdx, a: clobber @ rax, b: reg] {
                xor edx, edx
                ; cmp $R(b), -1; je BYTE >done
                ; $extend
                ; ->DivideByZero:; idiv $R(b)
                ; done:
            }
        } };
    }
    /// AArch64 divides without faulting, so the snippet tests the divisor first.
    macro_rules! nonzero {
        ($R:ident $b:ident [$($operands:tt)*] { $($code:tt)* }) => { aarch64! {
            [$($operands)*] { cbnz $R($b), >divide; ->DivideByZero:; udf 0; divide:; $($code)* }
        } };
    }
    macro_rules! udiv {
        ($R:ident) => { nonzero!($R b [r: out, a: reg, b: reg] { udiv $R(r), $R(a), $R(b) }) };
    }
    macro_rules! sdiv {
        ($R:ident $SP:ident) => { nonzero!($R b [r: out, a: reg, b: reg] {
            // Subtracting 1 overflows only for the least integer.
            cmn $SP(b), 1; ccmp $R(a), 1, 0, eq; b.vc >fits
            ; ->IntegerOverflow:; udf 0
            ; fits:; sdiv $R(r), $R(a), $R(b)
        }) };
    }
    macro_rules! remainder {
        ($divide:ident $R:ident) => { nonzero!($R b [r: out, a: reg, b: reg, q: temp] {
            $divide $R(q), $R(a), $R(b); msub $R(r), $R(q), $R(b), $R(a)
        }) };
    }

    op! { I32DivS (i32, i32) -> i32, traps(DivideByZero, IntegerOverflow);
        eval    |a, b| a.checked_div(divisor(b)?).ok_or(IntegerOverflow)?;
        x86_64  idiv!(Rd cdq quotient);
        aarch64 sdiv!(W WSP);
        clif    |f, a, b| f.ins().sdiv(a, b);
    }
    op! { I32DivU (u32, u32) -> u32, traps(DivideByZero);
        eval    |a, b| a / divisor(b)?;
        x86_64  div!(Rd quotient);
        aarch64 udiv!(W);
        clif    |f, a, b| f.ins().udiv(a, b);
    }
    op! { I32RemS (i32, i32) -> i32, traps(DivideByZero);
        eval    |a, b| a.wrapping_rem(divisor(b)?);
        x86_64  idiv!(Rd cdq remainder);
        aarch64 remainder!(sdiv W);
        clif    |f, a, b| f.ins().srem(a, b);
    }
    op! { I32RemU (u32, u32) -> u32, traps(DivideByZero);
        eval    |a, b| a % divisor(b)?;
        x86_64  div!(Rd remainder);
        aarch64 remainder!(udiv W);
        clif    |f, a, b| f.ins().urem(a, b);
    }

    op! { I64DivS (i64, i64) -> i64, traps(DivideByZero, IntegerOverflow);
        eval    |a, b| a.checked_div(divisor(b)?).ok_or(IntegerOverflow)?;
        x86_64  idiv!(Rq cqo quotient);
        aarch64 sdiv!(X XSP);
        clif    |f, a, b| f.ins().sdiv(a, b);
    }
    op! { I64DivU (u64, u64) -> u64, traps(DivideByZero);
        eval    |a, b| a / divisor(b)?;
        x86_64  div!(Rq quotient);
        aarch64 udiv!(X);
        clif    |f, a, b| f.ins().udiv(a, b);
    }
    op! { I64RemS (i64, i64) -> i64, traps(DivideByZero);
        eval    |a, b| a.wrapping_rem(divisor(b)?);
        x86_64  idiv!(Rq cqo remainder);
        aarch64 remainder!(sdiv X);
        clif    |f, a, b| f.ins().srem(a, b);
    }
    op! { I64RemU (u64, u64) -> u64, traps(DivideByZero);
        eval    |a, b| a % divisor(b)?;
        x86_64  div!(Rq remainder);
        aarch64 remainder!(udiv X);
        clif    |f, a, b| f.ins().urem(a, b);
    }
}
