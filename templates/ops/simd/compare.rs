//! Vector comparisons, which give a lane of ones where they hold.

family! {
    macro_rules! not {
        ($compare:ident $(if $feature:ident)?) => { x86_64! {
            [a: inout, b: reg, ones: ftemp] $(if $feature)? {
                $compare Rx(a), Rx(b); pcmpeqd Rx(ones), Rx(ones); pxor Rx(a), Rx(ones)
            }
        } };
    }
    /// x86_64 has only a signed `>`, so the other orders ask whether `a` is the lesser or the greater of the two.
    macro_rules! is {
        ($extreme:ident $equal:ident $(if $feature:ident)?) => { x86_64! {
            [a: reg, b: inout] $(if $feature)? { $extreme Rx(b), Rx(a); $equal Rx(b), Rx(a) }
        } };
    }
    macro_rules! is_not {
        ($extreme:ident $equal:ident $(if $feature:ident)?) => { x86_64! {
            [a: reg, b: inout, ones: ftemp] $(if $feature)? {
                $extreme Rx(b), Rx(a); $equal Rx(b), Rx(a); pcmpeqd Rx(ones), Rx(ones); pxor Rx(b), Rx(ones)
            }
        } };
    }
    /// The predicates are 0 for `==`, 1 for `<`, 2 for `<=` and 4 for `!=`.
    macro_rules! predicate {
        ($compare:ident $predicate:tt) => { x86_64! { [a: inout, b: reg] { $compare Rx(a), Rx(b), $predicate } } };
    }
    macro_rules! swapped_predicate {
        ($compare:ident $predicate:tt) => { x86_64! { [a: reg, b: inout] { $compare Rx(b), Rx(a), $predicate } } };
    }
    macro_rules! swapped {
        ($op:ident $lanes:ident) => { aarch64! {
            [r: out, a: reg, b: reg] { $op V(r).$lanes, V(b).$lanes, V(a).$lanes }
        } };
    }
    macro_rules! differ {
        ($equal:ident $lanes:ident) => { aarch64! {
            [r: out, a: reg, b: reg] { $equal V(r).$lanes, V(a).$lanes, V(b).$lanes; mvn V(r).B16, V(r).B16 }
        } };
    }

    op! { I8x16Eq (i8x16, i8x16) -> i8x16, commutative;
        eval    |a, b| ones_where(a, b, |a, b| a == b);
        x86_64  sse!(pcmpeqb vpcmpeqb);
        aarch64 neon!(cmeq B16);
        clif    |f, a, b| f.ins().icmp(IntCC::Equal, a, b);
    }
    op! { I8x16Ne (i8x16, i8x16) -> i8x16, commutative;
        eval    |a, b| ones_where(a, b, |a, b| a != b);
        x86_64  not!(pcmpeqb);
        aarch64 differ!(cmeq B16);
        clif    |f, a, b| f.ins().icmp(IntCC::NotEqual, a, b);
    }
    op! { I8x16LtS (i8x16, i8x16) -> i8x16;
        eval    |a, b| ones_where(a, b, |a, b| a < b);
        x86_64  sse_swapped!(pcmpgtb vpcmpgtb);
        aarch64 swapped!(cmgt B16);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedLessThan, a, b);
    }
    op! { I8x16GtS (i8x16, i8x16) -> i8x16;
        eval    |a, b| ones_where(a, b, |a, b| a > b);
        x86_64  sse!(pcmpgtb vpcmpgtb);
        aarch64 neon!(cmgt B16);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedGreaterThan, a, b);
    }
    op! { I8x16LeS (i8x16, i8x16) -> i8x16;
        eval    |a, b| ones_where(a, b, |a, b| a <= b);
        x86_64  is!(pminsb pcmpeqb if Sse41);
        aarch64 swapped!(cmge B16);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedLessThanOrEqual, a, b);
    }
    op! { I8x16GeS (i8x16, i8x16) -> i8x16;
        eval    |a, b| ones_where(a, b, |a, b| a >= b);
        x86_64  is!(pmaxsb pcmpeqb if Sse41);
        aarch64 neon!(cmge B16);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedGreaterThanOrEqual, a, b);
    }
    op! { I8x16LtU (u8x16, u8x16) -> i8x16;
        eval    |a, b| ones_where(a, b, |a, b| a < b);
        x86_64  is_not!(pmaxub pcmpeqb);
        aarch64 swapped!(cmhi B16);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedLessThan, a, b);
    }
    op! { I8x16GtU (u8x16, u8x16) -> i8x16;
        eval    |a, b| ones_where(a, b, |a, b| a > b);
        x86_64  is_not!(pminub pcmpeqb);
        aarch64 neon!(cmhi B16);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedGreaterThan, a, b);
    }
    op! { I8x16LeU (u8x16, u8x16) -> i8x16;
        eval    |a, b| ones_where(a, b, |a, b| a <= b);
        x86_64  is!(pminub pcmpeqb);
        aarch64 swapped!(cmhs B16);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedLessThanOrEqual, a, b);
    }
    op! { I8x16GeU (u8x16, u8x16) -> i8x16;
        eval    |a, b| ones_where(a, b, |a, b| a >= b);
        x86_64  is!(pmaxub pcmpeqb);
        aarch64 neon!(cmhs B16);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, a, b);
    }

    op! { I16x8Eq (i16x8, i16x8) -> i16x8, commutative;
        eval    |a, b| ones_where(a, b, |a, b| a == b);
        x86_64  sse!(pcmpeqw vpcmpeqw);
        aarch64 neon!(cmeq H8);
        clif    |f, a, b| f.ins().icmp(IntCC::Equal, a, b);
    }
    op! { I16x8Ne (i16x8, i16x8) -> i16x8, commutative;
        eval    |a, b| ones_where(a, b, |a, b| a != b);
        x86_64  not!(pcmpeqw);
        aarch64 differ!(cmeq H8);
        clif    |f, a, b| f.ins().icmp(IntCC::NotEqual, a, b);
    }
    op! { I16x8LtS (i16x8, i16x8) -> i16x8;
        eval    |a, b| ones_where(a, b, |a, b| a < b);
        x86_64  sse_swapped!(pcmpgtw vpcmpgtw);
        aarch64 swapped!(cmgt H8);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedLessThan, a, b);
    }
    op! { I16x8GtS (i16x8, i16x8) -> i16x8;
        eval    |a, b| ones_where(a, b, |a, b| a > b);
        x86_64  sse!(pcmpgtw vpcmpgtw);
        aarch64 neon!(cmgt H8);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedGreaterThan, a, b);
    }
    op! { I16x8LeS (i16x8, i16x8) -> i16x8;
        eval    |a, b| ones_where(a, b, |a, b| a <= b);
        x86_64  is!(pminsw pcmpeqw);
        aarch64 swapped!(cmge H8);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedLessThanOrEqual, a, b);
    }
    op! { I16x8GeS (i16x8, i16x8) -> i16x8;
        eval    |a, b| ones_where(a, b, |a, b| a >= b);
        x86_64  is!(pmaxsw pcmpeqw);
        aarch64 neon!(cmge H8);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedGreaterThanOrEqual, a, b);
    }
    op! { I16x8LtU (u16x8, u16x8) -> i16x8;
        eval    |a, b| ones_where(a, b, |a, b| a < b);
        x86_64  is_not!(pmaxuw pcmpeqw if Sse41);
        aarch64 swapped!(cmhi H8);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedLessThan, a, b);
    }
    op! { I16x8GtU (u16x8, u16x8) -> i16x8;
        eval    |a, b| ones_where(a, b, |a, b| a > b);
        x86_64  is_not!(pminuw pcmpeqw if Sse41);
        aarch64 neon!(cmhi H8);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedGreaterThan, a, b);
    }
    op! { I16x8LeU (u16x8, u16x8) -> i16x8;
        eval    |a, b| ones_where(a, b, |a, b| a <= b);
        x86_64  is!(pminuw pcmpeqw if Sse41);
        aarch64 swapped!(cmhs H8);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedLessThanOrEqual, a, b);
    }
    op! { I16x8GeU (u16x8, u16x8) -> i16x8;
        eval    |a, b| ones_where(a, b, |a, b| a >= b);
        x86_64  is!(pmaxuw pcmpeqw if Sse41);
        aarch64 neon!(cmhs H8);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, a, b);
    }

    op! { I32x4Eq (i32x4, i32x4) -> i32x4, commutative;
        eval    |a, b| ones_where(a, b, |a, b| a == b);
        x86_64  sse!(pcmpeqd vpcmpeqd);
        aarch64 neon!(cmeq S4);
        clif    |f, a, b| f.ins().icmp(IntCC::Equal, a, b);
    }
    op! { I32x4Ne (i32x4, i32x4) -> i32x4, commutative;
        eval    |a, b| ones_where(a, b, |a, b| a != b);
        x86_64  not!(pcmpeqd);
        aarch64 differ!(cmeq S4);
        clif    |f, a, b| f.ins().icmp(IntCC::NotEqual, a, b);
    }
    op! { I32x4LtS (i32x4, i32x4) -> i32x4;
        eval    |a, b| ones_where(a, b, |a, b| a < b);
        x86_64  sse_swapped!(pcmpgtd vpcmpgtd);
        aarch64 swapped!(cmgt S4);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedLessThan, a, b);
    }
    op! { I32x4GtS (i32x4, i32x4) -> i32x4;
        eval    |a, b| ones_where(a, b, |a, b| a > b);
        x86_64  sse!(pcmpgtd vpcmpgtd);
        aarch64 neon!(cmgt S4);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedGreaterThan, a, b);
    }
    op! { I32x4LeS (i32x4, i32x4) -> i32x4;
        eval    |a, b| ones_where(a, b, |a, b| a <= b);
        x86_64  is!(pminsd pcmpeqd if Sse41);
        aarch64 swapped!(cmge S4);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedLessThanOrEqual, a, b);
    }
    op! { I32x4GeS (i32x4, i32x4) -> i32x4;
        eval    |a, b| ones_where(a, b, |a, b| a >= b);
        x86_64  is!(pmaxsd pcmpeqd if Sse41);
        aarch64 neon!(cmge S4);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedGreaterThanOrEqual, a, b);
    }
    op! { I32x4LtU (u32x4, u32x4) -> i32x4;
        eval    |a, b| ones_where(a, b, |a, b| a < b);
        x86_64  is_not!(pmaxud pcmpeqd if Sse41);
        aarch64 swapped!(cmhi S4);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedLessThan, a, b);
    }
    op! { I32x4GtU (u32x4, u32x4) -> i32x4;
        eval    |a, b| ones_where(a, b, |a, b| a > b);
        x86_64  is_not!(pminud pcmpeqd if Sse41);
        aarch64 neon!(cmhi S4);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedGreaterThan, a, b);
    }
    op! { I32x4LeU (u32x4, u32x4) -> i32x4;
        eval    |a, b| ones_where(a, b, |a, b| a <= b);
        x86_64  is!(pminud pcmpeqd if Sse41);
        aarch64 swapped!(cmhs S4);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedLessThanOrEqual, a, b);
    }
    op! { I32x4GeU (u32x4, u32x4) -> i32x4;
        eval    |a, b| ones_where(a, b, |a, b| a >= b);
        x86_64  is!(pmaxud pcmpeqd if Sse41);
        aarch64 neon!(cmhs S4);
        clif    |f, a, b| f.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, a, b);
    }

    op! { I64x2Eq (i64x2, i64x2) -> i64x2, commutative;
        eval    |a, b| ones_where(a, b, |a, b| a == b);
        x86_64  sse!(pcmpeqq vpcmpeqq if Sse41);
        aarch64 neon!(cmeq D2);
        clif    |f, a, b| f.ins().icmp(IntCC::Equal, a, b);
    }
    op! { I64x2Ne (i64x2, i64x2) -> i64x2, commutative;
        eval    |a, b| ones_where(a, b, |a, b| a != b);
        x86_64  not!(pcmpeqq if Sse41);
        aarch64 differ!(cmeq D2);
        clif    |f, a, b| f.ins().icmp(IntCC::NotEqual, a, b);
    }
    op! { I64x2LtS (i64x2, i64x2) -> i64x2;
        eval    |a, b| ones_where(a, b, |a, b| a < b);
        x86_64  sse_swapped!(pcmpgtq vpcmpgtq if Sse42);
        aarch64 swapped!(cmgt D2);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedLessThan, a, b);
    }
    op! { I64x2GtS (i64x2, i64x2) -> i64x2;
        eval    |a, b| ones_where(a, b, |a, b| a > b);
        x86_64  sse!(pcmpgtq vpcmpgtq if Sse42);
        aarch64 neon!(cmgt D2);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedGreaterThan, a, b);
    }
    op! { I64x2LeS (i64x2, i64x2) -> i64x2;
        eval    |a, b| ones_where(a, b, |a, b| a <= b);
        x86_64  not!(pcmpgtq if Sse42);
        aarch64 swapped!(cmge D2);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedLessThanOrEqual, a, b);
    }
    op! { I64x2GeS (i64x2, i64x2) -> i64x2;
        eval    |a, b| ones_where(a, b, |a, b| a >= b);
        x86_64  { [a: reg, b: inout, ones: ftemp] if Sse42 {
                      pcmpgtq Rx(b), Rx(a); pcmpeqd Rx(ones), Rx(ones); pxor Rx(b), Rx(ones) } }
        aarch64 neon!(cmge D2);
        clif    |f, a, b| f.ins().icmp(IntCC::SignedGreaterThanOrEqual, a, b);
    }

    op! { F32x4Eq (f32x4, f32x4) -> i32x4, commutative;
        eval    |a, b| ones_where(a, b, |a, b| a == b);
        x86_64  predicate!(cmpps 0);
        aarch64 neon!(fcmeq S4);
        clif    |f, a, b| f.ins().fcmp(FloatCC::Equal, a, b);
    }
    op! { F32x4Ne (f32x4, f32x4) -> i32x4, commutative;
        eval    |a, b| ones_where(a, b, |a, b| a != b);
        x86_64  predicate!(cmpps 4);
        aarch64 differ!(fcmeq S4);
        clif    |f, a, b| f.ins().fcmp(FloatCC::NotEqual, a, b);
    }
    op! { F32x4Lt (f32x4, f32x4) -> i32x4;
        eval    |a, b| ones_where(a, b, |a, b| a < b);
        x86_64  predicate!(cmpps 1);
        aarch64 swapped!(fcmgt S4);
        clif    |f, a, b| f.ins().fcmp(FloatCC::LessThan, a, b);
    }
    op! { F32x4Gt (f32x4, f32x4) -> i32x4;
        eval    |a, b| ones_where(a, b, |a, b| a > b);
        x86_64  swapped_predicate!(cmpps 1);
        aarch64 neon!(fcmgt S4);
        clif    |f, a, b| f.ins().fcmp(FloatCC::GreaterThan, a, b);
    }
    op! { F32x4Le (f32x4, f32x4) -> i32x4;
        eval    |a, b| ones_where(a, b, |a, b| a <= b);
        x86_64  predicate!(cmpps 2);
        aarch64 swapped!(fcmge S4);
        clif    |f, a, b| f.ins().fcmp(FloatCC::LessThanOrEqual, a, b);
    }
    op! { F32x4Ge (f32x4, f32x4) -> i32x4;
        eval    |a, b| ones_where(a, b, |a, b| a >= b);
        x86_64  swapped_predicate!(cmpps 2);
        aarch64 neon!(fcmge S4);
        clif    |f, a, b| f.ins().fcmp(FloatCC::GreaterThanOrEqual, a, b);
    }

    op! { F64x2Eq (f64x2, f64x2) -> i64x2, commutative;
        eval    |a, b| ones_where(a, b, |a, b| a == b);
        x86_64  predicate!(cmppd 0);
        aarch64 neon!(fcmeq D2);
        clif    |f, a, b| f.ins().fcmp(FloatCC::Equal, a, b);
    }
    op! { F64x2Ne (f64x2, f64x2) -> i64x2, commutative;
        eval    |a, b| ones_where(a, b, |a, b| a != b);
        x86_64  predicate!(cmppd 4);
        aarch64 differ!(fcmeq D2);
        clif    |f, a, b| f.ins().fcmp(FloatCC::NotEqual, a, b);
    }
    op! { F64x2Lt (f64x2, f64x2) -> i64x2;
        eval    |a, b| ones_where(a, b, |a, b| a < b);
        x86_64  predicate!(cmppd 1);
        aarch64 swapped!(fcmgt D2);
        clif    |f, a, b| f.ins().fcmp(FloatCC::LessThan, a, b);
    }
    op! { F64x2Gt (f64x2, f64x2) -> i64x2;
        eval    |a, b| ones_where(a, b, |a, b| a > b);
        x86_64  swapped_predicate!(cmppd 1);
        aarch64 neon!(fcmgt D2);
        clif    |f, a, b| f.ins().fcmp(FloatCC::GreaterThan, a, b);
    }
    op! { F64x2Le (f64x2, f64x2) -> i64x2;
        eval    |a, b| ones_where(a, b, |a, b| a <= b);
        x86_64  predicate!(cmppd 2);
        aarch64 swapped!(fcmge D2);
        clif    |f, a, b| f.ins().fcmp(FloatCC::LessThanOrEqual, a, b);
    }
    op! { F64x2Ge (f64x2, f64x2) -> i64x2;
        eval    |a, b| ones_where(a, b, |a, b| a >= b);
        x86_64  swapped_predicate!(cmppd 2);
        aarch64 neon!(fcmge D2);
        clif    |f, a, b| f.ins().fcmp(FloatCC::GreaterThanOrEqual, a, b);
    }
}
