//! Integer opcodes whose result has wider or narrower lanes than their operands.

family! {
    macro_rules! extend_high {
        ($extend:ident) => { x86_64! {
            [r: out, a: reg] if Sse41 { pshufd Rx(r), Rx(a), 0x0e; $extend Rx(r), Rx(r) }
        } };
    }
    macro_rules! multiply {
        (low $extend:ident $multiply:ident) => { x86_64! {
            [r: out, a: reg, b: reg, t: ftemp] if Sse41 {
                $extend Rx(t), Rx(b); $extend Rx(r), Rx(a); $multiply Rx(r), Rx(t)
            }
        } };
        (high $extend:ident $multiply:ident) => { x86_64! {
            [r: out, a: reg, b: reg, t: ftemp] if Sse41 {
                pshufd Rx(t), Rx(b), 0x0e; pshufd Rx(r), Rx(a), 0x0e
                ; $extend Rx(t), Rx(t); $extend Rx(r), Rx(r); $multiply Rx(r), Rx(t)
            }
        } };
    }
    macro_rules! multiply_long {
        ($op:ident $to:ident $from:ident) => { aarch64! {
            [r: out, a: reg, b: reg] { $op V(r).$to, V(a).$from, V(b).$from }
        } };
    }
    macro_rules! narrow {
        ($low:ident $high:ident $half:ident $whole:ident $from:ident) => { aarch64! {
            [r: fresh, a: reg, b: reg] { $low V(r).$half, V(a).$from; $high V(r).$whole, V(b).$from }
        } };
    }

    op! { I16x8ExtendLowI8x16S (i8x16) -> i16x8;
        eval    |a| low(a);
        x86_64  sse_unary!(pmovsxbw if Sse41);
        aarch64 neon_unary!(sxtl H8 B8);
        clif    |f, a| f.ins().swiden_low(a);
    }
    op! { I16x8ExtendLowI8x16U (u8x16) -> u16x8;
        eval    |a| low(a);
        x86_64  sse_unary!(pmovzxbw if Sse41);
        aarch64 neon_unary!(uxtl H8 B8);
        clif    |f, a| f.ins().uwiden_low(a);
    }
    op! { I16x8ExtendHighI8x16S (i8x16) -> i16x8;
        eval    |a| high(a);
        x86_64  extend_high!(pmovsxbw);
        aarch64 neon_unary!(sxtl2 H8 B16);
        clif    |f, a| f.ins().swiden_high(a);
    }
    op! { I16x8ExtendHighI8x16U (u8x16) -> u16x8;
        eval    |a| high(a);
        x86_64  extend_high!(pmovzxbw);
        aarch64 neon_unary!(uxtl2 H8 B16);
        clif    |f, a| f.ins().uwiden_high(a);
    }
    op! { I16x8ExtMulLowI8x16S (i8x16, i8x16) -> i16x8, commutative;
        eval    |a, b| lanewise(low(a), low(b), i16::wrapping_mul);
        x86_64  multiply!(low pmovsxbw pmullw);
        aarch64 multiply_long!(smull H8 B8);
        clif    |f, a, b| f.wide_product(Opcode::SwidenLow, a, b);
    }
    op! { I16x8ExtMulLowI8x16U (u8x16, u8x16) -> u16x8, commutative;
        eval    |a, b| lanewise(low(a), low(b), u16::wrapping_mul);
        x86_64  multiply!(low pmovzxbw pmullw);
        aarch64 multiply_long!(umull H8 B8);
        clif    |f, a, b| f.wide_product(Opcode::UwidenLow, a, b);
    }
    op! { I16x8ExtMulHighI8x16S (i8x16, i8x16) -> i16x8, commutative;
        eval    |a, b| lanewise(high(a), high(b), i16::wrapping_mul);
        x86_64  multiply!(high pmovsxbw pmullw);
        aarch64 multiply_long!(smull2 H8 B16);
        clif    |f, a, b| f.wide_product(Opcode::SwidenHigh, a, b);
    }
    op! { I16x8ExtMulHighI8x16U (u8x16, u8x16) -> u16x8, commutative;
        eval    |a, b| lanewise(high(a), high(b), u16::wrapping_mul);
        x86_64  multiply!(high pmovzxbw pmullw);
        aarch64 multiply_long!(umull2 H8 B16);
        clif    |f, a, b| f.wide_product(Opcode::UwidenHigh, a, b);
    }
    op! { I16x8ExtAddPairwiseI8x16S (i8x16) -> i16x8;
        eval    |a| pair_sums(a);
        x86_64  { [r: out, a: reg, ones: constant(splat!(u8, 1))] if Ssse3 {
                      pmaddubsw Rx(ones), Rx(a); movaps Rx(r), Rx(ones) } }
        aarch64 neon_unary!(saddlp H8 B16);
        clif    |f, a| f.signed_pair_sums(a);
    }
    op! { I16x8ExtAddPairwiseI8x16U (u8x16) -> u16x8;
        eval    |a| pair_sums(a);
        x86_64  { [a: inout, ones: constant(splat!(u8, 1))] if Ssse3 { pmaddubsw Rx(a), Rx(ones) } }
        aarch64 neon_unary!(uaddlp H8 B16);
        clif    |f, a| f.unsigned_pair_sums(a);
    }

    op! { I32x4ExtendLowI16x8S (i16x8) -> i32x4;
        eval    |a| low(a);
        x86_64  sse_unary!(pmovsxwd if Sse41);
        aarch64 neon_unary!(sxtl S4 H4);
        clif    |f, a| f.ins().swiden_low(a);
    }
    op! { I32x4ExtendLowI16x8U (u16x8) -> u32x4;
        eval    |a| low(a);
        x86_64  sse_unary!(pmovzxwd if Sse41);
        aarch64 neon_unary!(uxtl S4 H4);
        clif    |f, a| f.ins().uwiden_low(a);
    }
    op! { I32x4ExtendHighI16x8S (i16x8) -> i32x4;
        eval    |a| high(a);
        x86_64  extend_high!(pmovsxwd);
        aarch64 neon_unary!(sxtl2 S4 H8);
        clif    |f, a| f.ins().swiden_high(a);
    }
    op! { I32x4ExtendHighI16x8U (u16x8) -> u32x4;
        eval    |a| high(a);
        x86_64  extend_high!(pmovzxwd);
        aarch64 neon_unary!(uxtl2 S4 H8);
        clif    |f, a| f.ins().uwiden_high(a);
    }
    op! { I32x4ExtMulLowI16x8S (i16x8, i16x8) -> i32x4, commutative;
        eval    |a, b| lanewise(low(a), low(b), i32::wrapping_mul);
        x86_64  multiply!(low pmovsxwd pmulld);
        aarch64 multiply_long!(smull S4 H4);
        clif    |f, a, b| f.wide_product(Opcode::SwidenLow, a, b);
    }
    op! { I32x4ExtMulLowI16x8U (u16x8, u16x8) -> u32x4, commutative;
        eval    |a, b| lanewise(low(a), low(b), u32::wrapping_mul);
        x86_64  multiply!(low pmovzxwd pmulld);
        aarch64 multiply_long!(umull S4 H4);
        clif    |f, a, b| f.wide_product(Opcode::UwidenLow, a, b);
    }
    op! { I32x4ExtMulHighI16x8S (i16x8, i16x8) -> i32x4, commutative;
        eval    |a, b| lanewise(high(a), high(b), i32::wrapping_mul);
        x86_64  multiply!(high pmovsxwd pmulld);
        aarch64 multiply_long!(smull2 S4 H8);
        clif    |f, a, b| f.wide_product(Opcode::SwidenHigh, a, b);
    }
    op! { I32x4ExtMulHighI16x8U (u16x8, u16x8) -> u32x4, commutative;
        eval    |a, b| lanewise(high(a), high(b), u32::wrapping_mul);
        x86_64  multiply!(high pmovzxwd pmulld);
        aarch64 multiply_long!(umull2 S4 H8);
        clif    |f, a, b| f.wide_product(Opcode::UwidenHigh, a, b);
    }
    op! { I32x4ExtAddPairwiseI16x8S (i16x8) -> i32x4;
        eval    |a| pair_sums(a);
        x86_64  { [a: inout, ones: constant(splat!(u16, 1))] { pmaddwd Rx(a), Rx(ones) } }
        aarch64 neon_unary!(saddlp S4 H8);
        clif    |f, a| f.signed_pair_sums(a);
    }
    op! { I32x4ExtAddPairwiseI16x8U (u16x8) -> u32x4;
        eval    |a| pair_sums(a);
        x86_64  { [a: inout, even: constant(splat!(u32, 0xffff))] {
                      pand Rx(even), Rx(a); psrld Rx(a), 16; paddd Rx(a), Rx(even) } }
        aarch64 neon_unary!(uaddlp S4 H8);
        clif    |f, a| f.unsigned_pair_sums(a);
    }
    op! { I32x4DotI16x8S (i16x8, i16x8) -> i32x4, commutative;
        eval    |a, b| dot(a, b, i32::wrapping_add);
        x86_64  sse!(pmaddwd vpmaddwd);
        aarch64 { [r: out, a: reg, b: reg, low: ftemp] {
                      smull V(low).S4, V(a).H4, V(b).H4; smull2 V(r).S4, V(a).H8, V(b).H8
                      ; addp V(r).S4, V(low).S4, V(r).S4 } }
        clif    |f, a, b| { let [low, high] = f.signed_products(a, b); f.ins().iadd_pairwise(low, high) };
    }

    op! { I64x2ExtendLowI32x4S (i32x4) -> i64x2;
        eval    |a| low(a);
        x86_64  sse_unary!(pmovsxdq if Sse41);
        aarch64 neon_unary!(sxtl D2 S2);
        clif    |f, a| f.ins().swiden_low(a);
    }
    op! { I64x2ExtendLowI32x4U (u32x4) -> u64x2;
        eval    |a| low(a);
        x86_64  sse_unary!(pmovzxdq if Sse41);
        aarch64 neon_unary!(uxtl D2 S2);
        clif    |f, a| f.ins().uwiden_low(a);
    }
    op! { I64x2ExtendHighI32x4S (i32x4) -> i64x2;
        eval    |a| high(a);
        x86_64  extend_high!(pmovsxdq);
        aarch64 neon_unary!(sxtl2 D2 S4);
        clif    |f, a| f.ins().swiden_high(a);
    }
    op! { I64x2ExtendHighI32x4U (u32x4) -> u64x2;
        eval    |a| high(a);
        x86_64  extend_high!(pmovzxdq);
        aarch64 neon_unary!(uxtl2 D2 S4);
        clif    |f, a| f.ins().uwiden_high(a);
    }
    op! { I64x2ExtMulLowI32x4S (i32x4, i32x4) -> i64x2, commutative;
        eval    |a, b| lanewise(low(a), low(b), i64::wrapping_mul);
        x86_64  multiply!(low pmovsxdq pmuldq);
        aarch64 multiply_long!(smull D2 S2);
        clif    |f, a, b| f.wide_product(Opcode::SwidenLow, a, b);
    }
    op! { I64x2ExtMulLowI32x4U (u32x4, u32x4) -> u64x2, commutative;
        eval    |a, b| lanewise(low(a), low(b), u64::wrapping_mul);
        x86_64  multiply!(low pmovzxdq pmuludq);
        aarch64 multiply_long!(umull D2 S2);
        clif    |f, a, b| f.wide_product(Opcode::UwidenLow, a, b);
    }
    op! { I64x2ExtMulHighI32x4S (i32x4, i32x4) -> i64x2, commutative;
        eval    |a, b| lanewise(high(a), high(b), i64::wrapping_mul);
        x86_64  multiply!(high pmovsxdq pmuldq);
        aarch64 multiply_long!(smull2 D2 S4);
        clif    |f, a, b| f.wide_product(Opcode::SwidenHigh, a, b);
    }
    op! { I64x2ExtMulHighI32x4U (u32x4, u32x4) -> u64x2, commutative;
        eval    |a, b| lanewise(high(a), high(b), u64::wrapping_mul);
        x86_64  multiply!(high pmovzxdq pmuludq);
        aarch64 multiply_long!(umull2 D2 S4);
        clif    |f, a, b| f.wide_product(Opcode::UwidenHigh, a, b);
    }

    op! { I8x16NarrowI16x8S (i16x8, i16x8) -> i8x16;
        eval    |a, b| joined(a, b).map(|lane| lane.clamp(i8::MIN.into(), i8::MAX.into()) as i8);
        x86_64  sse!(packsswb vpacksswb);
        aarch64 narrow!(sqxtn sqxtn2 B8 B16 H8);
        clif    |f, a, b| f.ins().snarrow(a, b);
    }
    op! { I8x16NarrowI16x8U (i16x8, i16x8) -> u8x16;
        eval    |a, b| joined(a, b).map(|lane| lane.clamp(u8::MIN.into(), u8::MAX.into()) as u8);
        x86_64  sse!(packuswb vpackuswb);
        aarch64 narrow!(sqxtun sqxtun2 B8 B16 H8);
        clif    |f, a, b| f.ins().unarrow(a, b);
    }
    op! { I16x8NarrowI32x4S (i32x4, i32x4) -> i16x8;
        eval    |a, b| joined(a, b).map(|lane| lane.clamp(i16::MIN.into(), i16::MAX.into()) as i16);
        x86_64  sse!(packssdw vpackssdw);
        aarch64 narrow!(sqxtn sqxtn2 H4 H8 S4);
        clif    |f, a, b| f.ins().snarrow(a, b);
    }
    op! { I16x8NarrowI32x4U (i32x4, i32x4) -> u16x8;
        eval    |a, b| joined(a, b).map(|lane| lane.clamp(u16::MIN.into(), u16::MAX.into()) as u16);
        x86_64  sse!(packusdw vpackusdw if Sse41);
        aarch64 narrow!(sqxtun sqxtun2 H4 H8 S4);
        clif    |f, a, b| f.ins().unarrow(a, b);
    }
}
