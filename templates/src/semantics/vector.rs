//! The ways in which vector opcodes combine lanes.

use std::array::from_fn;
use std::ops::{Add, Mul, Neg};

/// `op` of each pair of lanes.
#[inline(always)]
pub fn lanewise<T: Copy, R, const N: usize>(a: [T; N], b: [T; N], op: impl Fn(T, T) -> R) -> [R; N] {
    from_fn(|lane| op(a[lane], b[lane]))
}

/// Ones in the lanes that pass `test`, and zeros in the others.
#[inline(always)]
pub fn ones_where<T: Copy, R, const N: usize>(a: [T; N], b: [T; N], test: impl Fn(T, T) -> bool) -> [R; N]
where
    R: From<bool> + Neg<Output = R>,
{
    lanewise(a, b, |a, b| -R::from(test(a, b)))
}

/// The sign of each lane, the first in the lowest bit.
#[inline(always)]
pub fn signs<T: Default + PartialOrd, const N: usize>(a: [T; N]) -> u32 {
    a.iter().rev().fold(0, |bits, lane| bits << 1 | u32::from(*lane < T::default()))
}

/// `a` with `value` in one lane.
#[inline(always)]
pub fn replaced<T, const N: usize>(mut a: [T; N], lane: usize, value: T) -> [T; N] {
    a[lane] = value;
    a
}

/// The byte of `table` at each index, or zero for an index past its end.
#[inline(always)]
pub fn swizzled<const N: usize>(table: [u8; N], indices: [u8; 16]) -> [u8; 16] {
    indices.map(|index| table.get(usize::from(index)).copied().unwrap_or(0))
}

/// The lanes of `a`, then those of `b`.
#[inline(always)]
pub fn joined<T: Copy, const N: usize, const BOTH: usize>(a: [T; N], b: [T; N]) -> [T; BOTH] {
    from_fn(|lane| if lane < N { a[lane] } else { b[lane - N] })
}

/// The first half of the lanes, widened.
#[inline(always)]
pub fn low<T: Copy, Wide: From<T>, const N: usize, const HALF: usize>(a: [T; N]) -> [Wide; HALF] {
    from_fn(|lane| a[lane].into())
}

/// The second half of the lanes, widened.
#[inline(always)]
pub fn high<T: Copy, Wide: From<T>, const N: usize, const HALF: usize>(a: [T; N]) -> [Wide; HALF] {
    from_fn(|lane| a[HALF + lane].into())
}

/// The widened sum of each two neighbouring lanes.
#[inline(always)]
pub fn pair_sums<T: Copy, Wide, const N: usize, const HALF: usize>(a: [T; N]) -> [Wide; HALF]
where
    Wide: From<T> + Add<Output = Wide>,
{
    from_fn(|pair| Wide::from(a[2 * pair]) + Wide::from(a[2 * pair + 1]))
}

/// The widened products of the lanes, with each two neighbours combined by `add`.
#[inline(always)]
pub fn dot<T: Copy, Wide, const N: usize, const HALF: usize>(
    a: [T; N],
    b: [T; N],
    add: impl Fn(Wide, Wide) -> Wide,
) -> [Wide; HALF]
where
    Wide: From<T> + Mul<Output = Wide>,
{
    let product = |lane: usize| Wide::from(a[lane]) * Wide::from(b[lane]);
    from_fn(|pair| add(product(2 * pair), product(2 * pair + 1)))
}

/// The rounded and saturated product of two fractions with 15 bits after the point.
#[inline(always)]
pub fn q15_product(a: i16, b: i16) -> i16 {
    i16::try_from((i32::from(a) * i32::from(b) + 0x4000) >> 15).unwrap_or(i16::MAX)
}
