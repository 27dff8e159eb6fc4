//! Shifts of every lane by one count, which is taken modulo the width of a lane.

family! {
    macro_rules! shift {
        ($sse:ident $avx:ident $bits:tt) => { x86_64! {
            [r: out, a: reg, n: count($bits)] if Avx { $avx Rx(r), Rx(a), n }
            [a: inout, n: count($bits)]              { $sse Rx(a), n }
            [a: inout, n: clobber, by: ftemp]        { and Rd(n), $bits - 1; movd Rx(by), Rd(n); $sse Rx(a), Rx(by) }
        } };
    }
    /// x86_64 shifts no bytes. It shifts words, less the bits that would cross between bytes, or with a byte in each.
    macro_rules! bytes {
        (left) => { x86_64! {
            [a: inout, n: count(8), kept: constant(splat!(u16, 0xff))] {
                psrlw Rx(kept), n; packuswb Rx(kept), Rx(kept); pand Rx(a), Rx(kept); psllw Rx(a), n
            }
            [a: inout, n: clobber, by: ftemp, kept: constant(splat!(u16, 0xff))] {
                and Rd(n), 7; movd Rx(by), Rd(n)
                ; psrlw Rx(kept), Rx(by); packuswb Rx(kept), Rx(kept); pand Rx(a), Rx(kept); psllw Rx(a), Rx(by)
            }
        } };
        (unsigned) => { x86_64! {
            [a: inout, n: count(8), kept: constant(splat!(u16, 0xff))] {
                psrlw Rx(kept), n; packuswb Rx(kept), Rx(kept); psrlw Rx(a), n; pand Rx(a), Rx(kept)
            }
            [a: inout, n: clobber, by: ftemp, kept: constant(splat!(u16, 0xff))] {
                and Rd(n), 7; movd Rx(by), Rd(n)
                ; psrlw Rx(kept), Rx(by); packuswb Rx(kept), Rx(kept); psrlw Rx(a), Rx(by); pand Rx(a), Rx(kept)
            }
        } };
        (signed) => { x86_64! {
            [a: inout, n: count(8), high: ftemp] {
                punpckhbw Rx(high), Rx(a); punpcklbw Rx(a), Rx(a)
                ; psraw Rx(high), n + 8; psraw Rx(a), n + 8; packsswb Rx(a), Rx(high)
            }
            [a: inout, n: clobber, by: ftemp, high: ftemp] {
                and Rd(n), 7; add Rd(n), 8; movd Rx(by), Rd(n); punpckhbw Rx(high), Rx(a); punpcklbw Rx(a), Rx(a)
                ; psraw Rx(high), Rx(by); psraw Rx(a), Rx(by); packsswb Rx(a), Rx(high)
            }
        } };
    }
    /// AArch64 shifts by the low byte of each lane of a vector, and to the right when that is negative.
    macro_rules! left {
        ($lanes:ident $bits:tt) => { aarch64! {
            [r: out, a: reg, n: count($bits)] { shl V(r).$lanes, V(a).$lanes, n }
            [r: out, a: reg, n: reg, t: temp, by: ftemp] {
                and WSP(t), W(n), $bits - 1; dup V(by).B16, W(t); ushl V(r).$lanes, V(a).$lanes, V(by).$lanes
            }
        } };
    }
    macro_rules! right {
        ($by_constant:ident $by_vector:ident $lanes:ident $bits:tt) => { aarch64! {
            [r: out, a: reg, n: range(1, $bits - 1)] { $by_constant V(r).$lanes, V(a).$lanes, n }
            [r: out, a: reg, n: reg, t: temp, by: ftemp] {
                and WSP(t), W(n), $bits - 1; neg W(t), W(t); dup V(by).B16, W(t)
                ; $by_vector V(r).$lanes, V(a).$lanes, V(by).$lanes
            }
        } };
    }

    op! { I8x16Shl (u8x16, u32) -> u8x16;
        eval    |a, n| a.map(|lane| lane.wrapping_shl(n));
        x86_64  bytes!(left);
        aarch64 left!(B16 8);
        clif    |f, a, n| f.ins().ishl(a, n);
    }
    op! { I8x16ShrS (i8x16, u32) -> i8x16;
        eval    |a, n| a.map(|lane| lane.wrapping_shr(n));
        x86_64  bytes!(signed);
        aarch64 right!(sshr sshl B16 8);
        clif    |f, a, n| f.ins().sshr(a, n);
    }
    op! { I8x16ShrU (u8x16, u32) -> u8x16;
        eval    |a, n| a.map(|lane| lane.wrapping_shr(n));
        x86_64  bytes!(unsigned);
        aarch64 right!(ushr ushl B16 8);
        clif    |f, a, n| f.ins().ushr(a, n);
    }

    op! { I16x8Shl (u16x8, u32) -> u16x8;
        eval    |a, n| a.map(|lane| lane.wrapping_shl(n));
        x86_64  shift!(psllw vpsllw 16);
        aarch64 left!(H8 16);
        clif    |f, a, n| f.ins().ishl(a, n);
    }
    op! { I16x8ShrS (i16x8, u32) -> i16x8;
        eval    |a, n| a.map(|lane| lane.wrapping_shr(n));
        x86_64  shift!(psraw vpsraw 16);
        aarch64 right!(sshr sshl H8 16);
        clif    |f, a, n| f.ins().sshr(a, n);
    }
    op! { I16x8ShrU (u16x8, u32) -> u16x8;
        eval    |a, n| a.map(|lane| lane.wrapping_shr(n));
        x86_64  shift!(psrlw vpsrlw 16);
        aarch64 right!(ushr ushl H8 16);
        clif    |f, a, n| f.ins().ushr(a, n);
    }

    op! { I32x4Shl (u32x4, u32) -> u32x4;
        eval    |a, n| a.map(|lane| lane.wrapping_shl(n));
        x86_64  shift!(pslld vpslld 32);
        aarch64 left!(S4 32);
        clif    |f, a, n| f.ins().ishl(a, n);
    }
    op! { I32x4ShrS (i32x4, u32) -> i32x4;
        eval    |a, n| a.map(|lane| lane.wrapping_shr(n));
        x86_64  shift!(psrad vpsrad 32);
        aarch64 right!(sshr sshl S4 32);
        clif    |f, a, n| f.ins().sshr(a, n);
    }
    op! { I32x4ShrU (u32x4, u32) -> u32x4;
        eval    |a, n| a.map(|lane| lane.wrapping_shr(n));
        x86_64  shift!(psrld vpsrld 32);
        aarch64 right!(ushr ushl S4 32);
        clif    |f, a, n| f.ins().ushr(a, n);
    }

    op! { I64x2Shl (u64x2, u32) -> u64x2;
        eval    |a, n| a.map(|lane| lane.wrapping_shl(n));
        x86_64  shift!(psllq vpsllq 64);
        aarch64 left!(D2 64);
        clif    |f, a, n| f.ins().ishl(a, n);
    }
    // x86_64 has no such shift: the sign bit is extended from where a logical one leaves it.
    op! { I64x2ShrS (i64x2, u32) -> i64x2;
        eval    |a, n| a.map(|lane| lane.wrapping_shr(n));
        x86_64  { [a: inout, n: count(64), sign: constant(splat!(u64, i64::MIN))] {
                      psrlq Rx(a), n; psrlq Rx(sign), n; pxor Rx(a), Rx(sign); psubq Rx(a), Rx(sign) }
                  [a: inout, n: clobber, by: ftemp, sign: constant(splat!(u64, i64::MIN))] {
                      and Rd(n), 63; movd Rx(by), Rd(n)
                      ; psrlq Rx(a), Rx(by); psrlq Rx(sign), Rx(by); pxor Rx(a), Rx(sign); psubq Rx(a), Rx(sign) } }
        aarch64 right!(sshr sshl D2 64);
        clif    |f, a, n| f.ins().sshr(a, n);
    }
    op! { I64x2ShrU (u64x2, u32) -> u64x2;
        eval    |a, n| a.map(|lane| lane.wrapping_shr(n));
        x86_64  shift!(psrlq vpsrlq 64);
        aarch64 right!(ushr ushl D2 64);
        clif    |f, a, n| f.ins().ushr(a, n);
    }
}
