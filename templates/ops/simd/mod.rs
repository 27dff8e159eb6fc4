//! The vector opcodes, after the shapes of snippet that several of their families use.

/// The bits of a vector with this value in each lane.
macro_rules! splat {
    (f32, $value:expr) => { splat!(u32, f32::to_bits($value)) };
    (f64, $value:expr) => { splat!(u64, f64::to_bits($value)) };
    ($lane:ident, $value:expr) => { u128::MAX / $lane::MAX as u128 * $value as $lane as u128 };
}
/// One x86_64 instruction with two inputs, and its AVX twin, which needs no copy of the first.
macro_rules! sse {
    ($sse:ident $avx:ident $(if $feature:ident)?) => { x86_64! {
        [r: out, a: reg, b: reg] if Avx     { $avx Rx(r), Rx(a), Rx(b) }
        [a: inout, b: reg] $(if $feature)?  { $sse Rx(a), Rx(b) }
    } };
}
/// As `sse!`, for an instruction that takes the inputs in the other order.
macro_rules! sse_swapped {
    ($sse:ident $avx:ident $(if $feature:ident)?) => { x86_64! {
        [r: out, a: reg, b: reg] if Avx     { $avx Rx(r), Rx(b), Rx(a) }
        [a: reg, b: inout] $(if $feature)?  { $sse Rx(b), Rx(a) }
    } };
}
macro_rules! sse_unary {
    ($op:ident $(if $feature:ident)?) => { x86_64! { [r: out, a: reg] $(if $feature)? { $op Rx(r), Rx(a) } } };
}
/// One AArch64 instruction with two inputs, all in the same arrangement of lanes.
macro_rules! neon {
    ($op:ident $lanes:ident) => { aarch64! {
        [r: out, a: reg, b: reg] { $op V(r).$lanes, V(a).$lanes, V(b).$lanes }
    } };
}
/// One AArch64 instruction with one input, whose lanes are those of the result unless they are named after them.
macro_rules! neon_unary {
    ($op:ident $lanes:ident) => { neon_unary!($op $lanes $lanes) };
    ($op:ident $to:ident $from:ident) => { aarch64! { [r: out, a: reg] { $op V(r).$to, V(a).$from } } };
}

// The rest are shared by a strict opcode and its relaxed twin.

/// `pshufb` gives zero for an index with its top bit set, which the bias does to those above 15.
macro_rules! sse_swizzle {
    () => { x86_64! {
        [a: inout, b: reg, bias: constant(splat!(u8, 0x70))] if Ssse3 {
            paddusb Rx(bias), Rx(b); pshufb Rx(a), Rx(bias)
        }
    } };
}
macro_rules! sse_select {
    () => { x86_64! { [a: inout, b: reg, mask: reg] { pxor Rx(a), Rx(b); pand Rx(a), Rx(mask); pxor Rx(a), Rx(b) } } };
}
macro_rules! neon_select {
    () => { aarch64! { [a: reg, b: reg, mask: inout] { bsl V(mask).B16, V(a).B16, V(b).B16 } } };
}
/// The one product that overflows comes out as the least integer, which no other does.
macro_rules! sse_q15mulr {
    () => { x86_64! {
        [a: inout, b: reg, least: constant(splat!(u16, 0x8000))] if Ssse3 {
            pmulhrsw Rx(a), Rx(b); pcmpeqw Rx(least), Rx(a); pxor Rx(a), Rx(least)
        }
    } };
}
/// The instructions give their second operand for a NaN or for two zeros, so both orders are taken and merged.
/// The last steps clear the payload of each NaN.
macro_rules! sse_extreme {
    (min f32) => { sse_extreme!(min minps cmpps psrld 10) };
    (min f64) => { sse_extreme!(min minpd cmppd psrlq 13) };
    (max f32) => { sse_extreme!(max maxps subps cmpps psrld 10) };
    (max f64) => { sse_extreme!(max maxpd subpd cmppd psrlq 13) };
    (min $min:ident $compare:ident $shift:ident $kept:tt) => { x86_64! {
        [a: inout, b: reg, t: ftemp] {
            movaps Rx(t), Rx(b); $min Rx(t), Rx(a); $min Rx(a), Rx(b); orps Rx(t), Rx(a)
            ; $compare Rx(a), Rx(t), 3; orps Rx(t), Rx(a); $shift Rx(a), $kept; andnps Rx(a), Rx(t)
        }
    } };
    (max $max:ident $sub:ident $compare:ident $shift:ident $kept:tt) => { x86_64! {
        [a: inout, b: reg, t: ftemp] {
            movaps Rx(t), Rx(b); $max Rx(t), Rx(a); $max Rx(a), Rx(b)
            ; xorps Rx(a), Rx(t); orps Rx(t), Rx(a); $sub Rx(t), Rx(a)
            ; $compare Rx(a), Rx(t), 3; $shift Rx(a), $kept; andnps Rx(a), Rx(t)
        }
    } };
}
/// A conversion that fails gives the least `i32`, so NaNs are cleared first and large lanes are mended afterwards.
macro_rules! sse_truncate {
    (f32 signed) => { x86_64! {
        [a: inout, t: ftemp, limit: constant(splat!(f32, 2_147_483_648.0))] {
            movaps Rx(t), Rx(a); cmpps Rx(t), Rx(t), 0; andps Rx(a), Rx(t)
            ; cmpps Rx(limit), Rx(a), 2; cvttps2dq Rx(a), Rx(a); pxor Rx(a), Rx(limit)
        }
    } };
    // What a lane has above 2^31 is converted apart, and added.
    (f32 unsigned) => { x86_64! {
        [a: inout, zero: ftemp, above: ftemp, limit: constant(splat!(f32, 2_147_483_648.0))] if Sse41 {
            xorps Rx(zero), Rx(zero); maxps Rx(a), Rx(zero)
            ; movaps Rx(above), Rx(a); subps Rx(above), Rx(limit); cmpps Rx(limit), Rx(above), 2
            ; cvttps2dq Rx(above), Rx(above); pxor Rx(above), Rx(limit); pmaxsd Rx(above), Rx(zero)
            ; cvttps2dq Rx(a), Rx(a); paddd Rx(a), Rx(above)
        }
    } };
    (f64 signed) => { x86_64! {
        [a: inout, t: ftemp, limit: constant(splat!(f64, 2_147_483_647.0))] {
            movaps Rx(t), Rx(a); cmppd Rx(t), Rx(t), 0; andps Rx(t), Rx(limit)
            ; minpd Rx(a), Rx(t); cvttpd2dq Rx(a), Rx(a)
        }
    } };
    // Adding 2^52 leaves the integer in the low bits of the float.
    (f64 unsigned) => { x86_64! {
        [
            a: inout, zero: ftemp, limit: constant(splat!(f64, 4_294_967_295.0)),
            shifter: constant(splat!(f64, 4_503_599_627_370_496.0)),
        ] if Sse41 {
            xorps Rx(zero), Rx(zero); maxpd Rx(a), Rx(zero); minpd Rx(a), Rx(limit); roundpd Rx(a), Rx(a), 11
            ; addpd Rx(a), Rx(shifter); shufps Rx(a), Rx(zero), 0x08
        }
    } };
}
macro_rules! neon_truncate_f64 {
    ($convert:ident $narrow:ident) => { aarch64! {
        [r: out, a: reg] { $convert V(r).D2, V(a).D2; $narrow V(r).S2, V(r).D2 }
    } };
}

families! { bitwise, compare, convert, float, integer, lanes, memory, relaxed, shift, width }
