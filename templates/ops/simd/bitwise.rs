//! Vector opcodes on bits: logic, and the tests that reduce a vector to an integer.

family! {
    macro_rules! no_zero_lane {
        ($equal:ident) => { x86_64! {
            [a: reg, t: ftemp] if Sse41 -> Equal { pxor Rx(t), Rx(t); $equal Rx(t), Rx(a); ptest Rx(t), Rx(t) }
        } };
    }
    macro_rules! least_is_not_zero {
        ($Lane:ident $lanes:ident) => { aarch64! {
            [a: reg, least: ftemp, t: temp] -> NotEqual {
                uminv $Lane(least), V(a).$lanes; fmov W(t), S(least); cmp WSP(t), 0
            }
        } };
    }
    /// Each negative lane keeps its weight, and the weights are added up.
    macro_rules! weigh_signs {
        ($sum:ident $Lane:ident $lanes:ident $weights:tt) => { aarch64! {
            [r: out, a: reg, t: ftemp, weights: constant($weights)] {
                cmlt V(t).$lanes, V(a).$lanes, 0; and V(t).B16, V(t).B16, V(weights).B16
                ; $sum $Lane(t), V(t).$lanes; fmov W(r), S(t)
            }
        } };
    }

    op! { V128Not (v128) -> v128;
        eval    |a| !a;
        x86_64  { [r: fresh, a: reg] { pcmpeqd Rx(r), Rx(r); pxor Rx(r), Rx(a) } }
        aarch64 neon_unary!(mvn B16);
        clif    |f, a| f.ins().bnot(a);
    }
    op! { V128And (v128, v128) -> v128, commutative;
        eval    |a, b| a & b;
        x86_64  sse!(pand vpand);
        aarch64 neon!(and B16);
        clif    |f, a, b| f.ins().band(a, b);
    }
    op! { V128Or (v128, v128) -> v128, commutative;
        eval    |a, b| a | b;
        x86_64  sse!(por vpor);
        aarch64 neon!(orr B16);
        clif    |f, a, b| f.ins().bor(a, b);
    }
    op! { V128Xor (v128, v128) -> v128, commutative;
        eval    |a, b| a ^ b;
        x86_64  sse!(pxor vpxor);
        aarch64 neon!(eor B16);
        clif    |f, a, b| f.ins().bxor(a, b);
    }
    op! { V128AndNot (v128, v128) -> v128;
        eval    |a, b| a & !b;
        x86_64  sse_swapped!(pandn vpandn);
        aarch64 neon!(bic B16);
        clif    |f, a, b| f.ins().band_not(a, b);
    }
    op! { V128Bitselect (v128, v128, v128) -> v128;
        eval    |a, b, mask| a & mask | b & !mask;
        x86_64  sse_select!();
        aarch64 neon_select!();
        clif    |f, a, b, mask| f.ins().bitselect(mask, a, b);
    }

    op! { V128AnyTrue (v128) -> bool;
        eval    |a| a != 0;
        x86_64  { [a: reg] if Sse41 -> NotEqual { ptest Rx(a), Rx(a) } }
        aarch64 { [a: reg, folded: ftemp, t: temp] -> NotEqual {
                      umaxp V(folded).S4, V(a).S4, V(a).S4; fmov X(t), D(folded); cmp XSP(t), 0 } }
        clif    |f, a| f.ins().vany_true(a);
    }
    op! { I8x16AllTrue (i8x16) -> bool;
        eval    |a| !a.contains(&0);
        x86_64  no_zero_lane!(pcmpeqb);
        aarch64 least_is_not_zero!(B B16);
        clif    |f, a| f.ins().vall_true(a);
    }
    op! { I16x8AllTrue (i16x8) -> bool;
        eval    |a| !a.contains(&0);
        x86_64  no_zero_lane!(pcmpeqw);
        aarch64 least_is_not_zero!(H H8);
        clif    |f, a| f.ins().vall_true(a);
    }
    op! { I32x4AllTrue (i32x4) -> bool;
        eval    |a| !a.contains(&0);
        x86_64  no_zero_lane!(pcmpeqd);
        aarch64 least_is_not_zero!(S S4);
        clif    |f, a| f.ins().vall_true(a);
    }
    op! { I64x2AllTrue (i64x2) -> bool;
        eval    |a| !a.contains(&0);
        x86_64  no_zero_lane!(pcmpeqq);
        aarch64 { [a: reg, zeros: ftemp, t: temp] -> Equal {
                      cmeq V(zeros).D2, V(a).D2, 0; addp D(zeros), V(zeros).D2; fmov X(t), D(zeros); cmp XSP(t), 0 } }
        clif    |f, a| f.ins().vall_true(a);
    }

    op! { I8x16Bitmask (i8x16) -> u32;
        eval    |a| signs(a);
        x86_64  { [r: out, a: reg] { pmovmskb Rd(r), Rx(a) } }
        aarch64 { [r: out, a: reg, t: ftemp, weights: constant(splat!(u64, 0x8040_2010_0804_0201_u64))] {
                      cmlt V(t).B16, V(a).B16, 0; and V(t).B16, V(t).B16, V(weights).B16
                      ; ext V(weights).B16, V(t).B16, V(t).B16, 8; zip1 V(t).B16, V(t).B16, V(weights).B16
                      ; addv H(t), V(t).H8; fmov W(r), S(t) } }
        clif    |f, a| f.ins().vhigh_bits(I32, a);
    }
    op! { I16x8Bitmask (i16x8) -> u32;
        eval    |a| signs(a);
        x86_64  { [r: out, a: reg, t: ftemp] { packsswb Rx(t), Rx(a); pmovmskb Rd(r), Rx(t); shr Rd(r), 8 } }
        aarch64 weigh_signs!(addv H H8 0x0080_0040_0020_0010_0008_0004_0002_0001);
        clif    |f, a| f.ins().vhigh_bits(I32, a);
    }
    op! { I32x4Bitmask (i32x4) -> u32;
        eval    |a| signs(a);
        x86_64  { [r: out, a: reg] { movmskps Rd(r), Rx(a) } }
        aarch64 weigh_signs!(addv S S4 0x0008_0000_0004_0000_0002_0000_0001);
        clif    |f, a| f.ins().vhigh_bits(I32, a);
    }
    op! { I64x2Bitmask (i64x2) -> u32;
        eval    |a| signs(a);
        x86_64  { [r: out, a: reg] { movmskpd Rd(r), Rx(a) } }
        aarch64 weigh_signs!(addp D D2 0x0002_0000_0000_0000_0001);
        clif    |f, a| f.ins().vhigh_bits(I32, a);
    }
}
