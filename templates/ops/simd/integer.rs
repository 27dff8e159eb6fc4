//! Arithmetic on integer lanes that keeps their width.

family! {
    macro_rules! negate {
        ($sub:ident) => { x86_64! { [r: fresh, a: reg] { pxor Rx(r), Rx(r); $sub Rx(r), Rx(a) } } };
    }
    /// Each half of a byte looks up its count in a table of 16.
    macro_rules! count_by_nibbles {
        () => { x86_64! {
            [
                r: fresh, a: clobber, high: ftemp, nibble: constant(splat!(u8, 0x0f)),
                counts: constant(0x0403_0302_0302_0201_0302_0201_0201_0100),
            ] if Ssse3 {
                movaps Rx(high), Rx(a); psrlw Rx(high), 4; pand Rx(high), Rx(nibble); pand Rx(a), Rx(nibble)
                ; movaps Rx(r), Rx(counts); pshufb Rx(r), Rx(a); pshufb Rx(counts), Rx(high); paddb Rx(r), Rx(counts)
            }
        } };
    }
    /// Neither machine multiplies 64-bit lanes: the two cross products are shifted up and added to the low one.
    macro_rules! multiply_halves {
        (x86_64) => { x86_64! {
            [a: inout, b: reg, cross: ftemp, t: ftemp] {
                movaps Rx(cross), Rx(a); psrlq Rx(cross), 32; pmuludq Rx(cross), Rx(b)
                ; movaps Rx(t), Rx(b); psrlq Rx(t), 32; pmuludq Rx(t), Rx(a)
                ; paddq Rx(cross), Rx(t); psllq Rx(cross), 32; pmuludq Rx(a), Rx(b); paddq Rx(a), Rx(cross)
            }
        } };
        (aarch64) => { aarch64! {
            [r: fresh, a: reg, b: reg, low_a: ftemp, low_b: ftemp] {
                rev64 V(r).S4, V(b).S4; mul V(r).S4, V(r).S4, V(a).S4; uaddlp V(r).D2, V(r).S4; shl V(r).D2, V(r).D2, 32
                ; xtn V(low_a).S2, V(a).D2; xtn V(low_b).S2, V(b).D2; umlal V(r).D2, V(low_a).S2, V(low_b).S2
            }
        } };
    }

    op! { I8x16Abs (i8x16) -> i8x16;
        eval    |a| a.map(i8::wrapping_abs);
        x86_64  sse_unary!(pabsb if Ssse3);
        aarch64 neon_unary!(abs B16);
        clif    |f, a| f.ins().iabs(a);
    }
    op! { I8x16Neg (i8x16) -> i8x16;
        eval    |a| a.map(i8::wrapping_neg);
        x86_64  negate!(psubb);
        aarch64 neon_unary!(neg B16);
        clif    |f, a| f.ins().ineg(a);
    }
    op! { I8x16Add (i8x16, i8x16) -> i8x16, commutative;
        eval    |a, b| lanewise(a, b, i8::wrapping_add);
        x86_64  sse!(paddb vpaddb);
        aarch64 neon!(add B16);
        clif    |f, a, b| f.ins().iadd(a, b);
    }
    op! { I8x16Sub (i8x16, i8x16) -> i8x16;
        eval    |a, b| lanewise(a, b, i8::wrapping_sub);
        x86_64  sse!(psubb vpsubb);
        aarch64 neon!(sub B16);
        clif    |f, a, b| f.ins().isub(a, b);
    }
    op! { I8x16AddSatS (i8x16, i8x16) -> i8x16, commutative;
        eval    |a, b| lanewise(a, b, i8::saturating_add);
        x86_64  sse!(paddsb vpaddsb);
        aarch64 neon!(sqadd B16);
        clif    |f, a, b| f.ins().sadd_sat(a, b);
    }
    op! { I8x16AddSatU (u8x16, u8x16) -> u8x16, commutative;
        eval    |a, b| lanewise(a, b, u8::saturating_add);
        x86_64  sse!(paddusb vpaddusb);
        aarch64 neon!(uqadd B16);
        clif    |f, a, b| f.ins().uadd_sat(a, b);
    }
    op! { I8x16SubSatS (i8x16, i8x16) -> i8x16;
        eval    |a, b| lanewise(a, b, i8::saturating_sub);
        x86_64  sse!(psubsb vpsubsb);
        aarch64 neon!(sqsub B16);
        clif    |f, a, b| f.ins().ssub_sat(a, b);
    }
    op! { I8x16SubSatU (u8x16, u8x16) -> u8x16;
        eval    |a, b| lanewise(a, b, u8::saturating_sub);
        x86_64  sse!(psubusb vpsubusb);
        aarch64 neon!(uqsub B16);
        clif    |f, a, b| f.ins().usub_sat(a, b);
    }
    op! { I8x16MinS (i8x16, i8x16) -> i8x16, commutative;
        eval    |a, b| lanewise(a, b, i8::min);
        x86_64  sse!(pminsb vpminsb if Sse41);
        aarch64 neon!(smin B16);
        clif    |f, a, b| f.ins().smin(a, b);
    }
    op! { I8x16MinU (u8x16, u8x16) -> u8x16, commutative;
        eval    |a, b| lanewise(a, b, u8::min);
        x86_64  sse!(pminub vpminub);
        aarch64 neon!(umin B16);
        clif    |f, a, b| f.ins().umin(a, b);
    }
    op! { I8x16MaxS (i8x16, i8x16) -> i8x16, commutative;
        eval    |a, b| lanewise(a, b, i8::max);
        x86_64  sse!(pmaxsb vpmaxsb if Sse41);
        aarch64 neon!(smax B16);
        clif    |f, a, b| f.ins().smax(a, b);
    }
    op! { I8x16MaxU (u8x16, u8x16) -> u8x16, commutative;
        eval    |a, b| lanewise(a, b, u8::max);
        x86_64  sse!(pmaxub vpmaxub);
        aarch64 neon!(umax B16);
        clif    |f, a, b| f.ins().umax(a, b);
    }
    op! { I8x16AvgrU (u8x16, u8x16) -> u8x16, commutative;
        eval    |a, b| lanewise(a, b, |a, b| (a | b) - ((a ^ b) >> 1));
        x86_64  sse!(pavgb vpavgb);
        aarch64 neon!(urhadd B16);
        clif    |f, a, b| f.ins().avg_round(a, b);
    }
    op! { I8x16Popcnt (u8x16) -> u8x16;
        eval    |a| a.map(|lane| lane.count_ones() as u8);
        x86_64  count_by_nibbles!();
        aarch64 neon_unary!(cnt B16);
        clif    |f, a| f.ins().popcnt(a);
    }

    op! { I16x8Abs (i16x8) -> i16x8;
        eval    |a| a.map(i16::wrapping_abs);
        x86_64  sse_unary!(pabsw if Ssse3);
        aarch64 neon_unary!(abs H8);
        clif    |f, a| f.ins().iabs(a);
    }
    op! { I16x8Neg (i16x8) -> i16x8;
        eval    |a| a.map(i16::wrapping_neg);
        x86_64  negate!(psubw);
        aarch64 neon_unary!(neg H8);
        clif    |f, a| f.ins().ineg(a);
    }
    op! { I16x8Add (i16x8, i16x8) -> i16x8, commutative;
        eval    |a, b| lanewise(a, b, i16::wrapping_add);
        x86_64  sse!(paddw vpaddw);
        aarch64 neon!(add H8);
        clif    |f, a, b| f.ins().iadd(a, b);
    }
    op! { I16x8Sub (i16x8, i16x8) -> i16x8;
        eval    |a, b| lanewise(a, b, i16::wrapping_sub);
        x86_64  sse!(psubw vpsubw);
        aarch64 neon!(sub H8);
        clif    |f, a, b| f.ins().isub(a, b);
    }
    op! { I16x8Mul (i16x8, i16x8) -> i16x8, commutative;
        eval    |a, b| lanewise(a, b, i16::wrapping_mul);
        x86_64  sse!(pmullw vpmullw);
        aarch64 neon!(mul H8);
        clif    |f, a, b| f.ins().imul(a, b);
    }
    op! { I16x8AddSatS (i16x8, i16x8) -> i16x8, commutative;
        eval    |a, b| lanewise(a, b, i16::saturating_add);
        x86_64  sse!(paddsw vpaddsw);
        aarch64 neon!(sqadd H8);
        clif    |f, a, b| f.ins().sadd_sat(a, b);
    }
    op! { I16x8AddSatU (u16x8, u16x8) -> u16x8, commutative;
        eval    |a, b| lanewise(a, b, u16::saturating_add);
        x86_64  sse!(paddusw vpaddusw);
        aarch64 neon!(uqadd H8);
        clif    |f, a, b| f.ins().uadd_sat(a, b);
    }
    op! { I16x8SubSatS (i16x8, i16x8) -> i16x8;
        eval    |a, b| lanewise(a, b, i16::saturating_sub);
        x86_64  sse!(psubsw vpsubsw);
        aarch64 neon!(sqsub H8);
        clif    |f, a, b| f.ins().ssub_sat(a, b);
    }
    op! { I16x8SubSatU (u16x8, u16x8) -> u16x8;
        eval    |a, b| lanewise(a, b, u16::saturating_sub);
        x86_64  sse!(psubusw vpsubusw);
        aarch64 neon!(uqsub H8);
        clif    |f, a, b| f.ins().usub_sat(a, b);
    }
    op! { I16x8MinS (i16x8, i16x8) -> i16x8, commutative;
        eval    |a, b| lanewise(a, b, i16::min);
        x86_64  sse!(pminsw vpminsw);
        aarch64 neon!(smin H8);
        clif    |f, a, b| f.ins().smin(a, b);
    }
    op! { I16x8MinU (u16x8, u16x8) -> u16x8, commutative;
        eval    |a, b| lanewise(a, b, u16::min);
        x86_64  sse!(pminuw vpminuw if Sse41);
        aarch64 neon!(umin H8);
        clif    |f, a, b| f.ins().umin(a, b);
    }
    op! { I16x8MaxS (i16x8, i16x8) -> i16x8, commutative;
        eval    |a, b| lanewise(a, b, i16::max);
        x86_64  sse!(pmaxsw vpmaxsw);
        aarch64 neon!(smax H8);
        clif    |f, a, b| f.ins().smax(a, b);
    }
    op! { I16x8MaxU (u16x8, u16x8) -> u16x8, commutative;
        eval    |a, b| lanewise(a, b, u16::max);
        x86_64  sse!(pmaxuw vpmaxuw if Sse41);
        aarch64 neon!(umax H8);
        clif    |f, a, b| f.ins().umax(a, b);
    }
    op! { I16x8AvgrU (u16x8, u16x8) -> u16x8, commutative;
        eval    |a, b| lanewise(a, b, |a, b| (a | b) - ((a ^ b) >> 1));
        x86_64  sse!(pavgw vpavgw);
        aarch64 neon!(urhadd H8);
        clif    |f, a, b| f.ins().avg_round(a, b);
    }
    op! { I16x8Q15MulrSatS (i16x8, i16x8) -> i16x8, commutative;
        eval    |a, b| lanewise(a, b, q15_product);
        x86_64  sse_q15mulr!();
        aarch64 neon!(sqrdmulh H8);
        clif    |f, a, b| f.ins().sqmul_round_sat(a, b);
    }

    op! { I32x4Abs (i32x4) -> i32x4;
        eval    |a| a.map(i32::wrapping_abs);
        x86_64  sse_unary!(pabsd if Ssse3);
        aarch64 neon_unary!(abs S4);
        clif    |f, a| f.ins().iabs(a);
    }
    op! { I32x4Neg (i32x4) -> i32x4;
        eval    |a| a.map(i32::wrapping_neg);
        x86_64  negate!(psubd);
        aarch64 neon_unary!(neg S4);
        clif    |f, a| f.ins().ineg(a);
    }
    op! { I32x4Add (i32x4, i32x4) -> i32x4, commutative;
        eval    |a, b| lanewise(a, b, i32::wrapping_add);
        x86_64  sse!(paddd vpaddd);
        aarch64 neon!(add S4);
        clif    |f, a, b| f.ins().iadd(a, b);
    }
    op! { I32x4Sub (i32x4, i32x4) -> i32x4;
        eval    |a, b| lanewise(a, b, i32::wrapping_sub);
        x86_64  sse!(psubd vpsubd);
        aarch64 neon!(sub S4);
        clif    |f, a, b| f.ins().isub(a, b);
    }
    op! { I32x4Mul (i32x4, i32x4) -> i32x4, commutative;
        eval    |a, b| lanewise(a, b, i32::wrapping_mul);
        x86_64  sse!(pmulld vpmulld if Sse41);
        aarch64 neon!(mul S4);
        clif    |f, a, b| f.ins().imul(a, b);
    }
    op! { I32x4MinS (i32x4, i32x4) -> i32x4, commutative;
        eval    |a, b| lanewise(a, b, i32::min);
        x86_64  sse!(pminsd vpminsd if Sse41);
        aarch64 neon!(smin S4);
        clif    |f, a, b| f.ins().smin(a, b);
    }
    op! { I32x4MinU (u32x4, u32x4) -> u32x4, commutative;
        eval    |a, b| lanewise(a, b, u32::min);
        x86_64  sse!(pminud vpminud if Sse41);
        aarch64 neon!(umin S4);
        clif    |f, a, b| f.ins().umin(a, b);
    }
    op! { I32x4MaxS (i32x4, i32x4) -> i32x4, commutative;
        eval    |a, b| lanewise(a, b, i32::max);
        x86_64  sse!(pmaxsd vpmaxsd if Sse41);
        aarch64 neon!(smax S4);
        clif    |f, a, b| f.ins().smax(a, b);
    }
    op! { I32x4MaxU (u32x4, u32x4) -> u32x4, commutative;
        eval    |a, b| lanewise(a, b, u32::max);
        x86_64  sse!(pmaxud vpmaxud if Sse41);
        aarch64 neon!(umax S4);
        clif    |f, a, b| f.ins().umax(a, b);
    }

    op! { I64x2Abs (i64x2) -> i64x2;
        eval    |a| a.map(i64::wrapping_abs);
        x86_64  { [a: inout, sign: ftemp] {
                      pshufd Rx(sign), Rx(a), 0xf5_u8 as i8; psrad Rx(sign), 31
                      ; pxor Rx(a), Rx(sign); psubq Rx(a), Rx(sign) } }
        aarch64 neon_unary!(abs D2);
        clif    |f, a| f.ins().iabs(a);
    }
    op! { I64x2Neg (i64x2) -> i64x2;
        eval    |a| a.map(i64::wrapping_neg);
        x86_64  negate!(psubq);
        aarch64 neon_unary!(neg D2);
        clif    |f, a| f.ins().ineg(a);
    }
    op! { I64x2Add (i64x2, i64x2) -> i64x2, commutative;
        eval    |a, b| lanewise(a, b, i64::wrapping_add);
        x86_64  sse!(paddq vpaddq);
        aarch64 neon!(add D2);
        clif    |f, a, b| f.ins().iadd(a, b);
    }
    op! { I64x2Sub (i64x2, i64x2) -> i64x2;
        eval    |a, b| lanewise(a, b, i64::wrapping_sub);
        x86_64  sse!(psubq vpsubq);
        aarch64 neon!(sub D2);
        clif    |f, a, b| f.ins().isub(a, b);
    }
    op! { I64x2Mul (i64x2, i64x2) -> i64x2, commutative;
        eval    |a, b| lanewise(a, b, i64::wrapping_mul);
        x86_64  multiply_halves!(x86_64);
        aarch64 multiply_halves!(aarch64);
        clif    |f, a, b| f.ins().imul(a, b);
    }
}
