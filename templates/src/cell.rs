//! How the types in a block's signature are kept in 128 bits.

use crate::Arguments;

/// The names that a signature can use besides Rust's own.
#[allow(non_camel_case_types, dead_code, reason = "they read as the specification's types")]
pub mod types {
    pub type v128 = u128;
    pub type i8x16 = [i8; 16];
    pub type u8x16 = [u8; 16];
    pub type i16x8 = [i16; 8];
    pub type u16x8 = [u16; 8];
    pub type i32x4 = [i32; 4];
    pub type u32x4 = [u32; 4];
    pub type i64x2 = [i64; 2];
    pub type u64x2 = [u64; 2];
    pub type f32x4 = [f32; 4];
    pub type f64x2 = [f64; 2];

    // What an extending load reads.
    pub type i8x8 = [i8; 8];
    pub type u8x8 = [u8; 8];
    pub type i16x4 = [i16; 4];
    pub type u16x4 = [u16; 4];
    pub type i32x2 = [i32; 2];
    pub type u32x2 = [u32; 2];

    // Immediates: an index below the number in the name, and the indices of a shuffle.
    pub type lane2 = usize;
    pub type lane4 = usize;
    pub type lane8 = usize;
    pub type lane16 = usize;
    pub type mask = [u8; 16];
}

/// A type that occupies the low bits of a cell. The other bits are ignored when read, and written as zeros.
pub trait Cell: Copy {
    fn from_cell(cell: u128) -> Self;
    fn into_cell(self) -> u128;
}

macro_rules! cells {
    ($($type:ty: $bits:ty, $from:expr, $into:expr;)*) => {$(
        impl Cell for $type {
            #[inline(always)]
            fn from_cell(cell: u128) -> Self {
                $from(cell as $bits)
            }

            #[inline(always)]
            fn into_cell(self) -> u128 {
                $into(self) as u128
            }
        }
    )*};
}

cells! {
    u8: u8, u8::from, u8::from;
    u16: u16, u16::from, u16::from;
    u32: u32, u32::from, u32::from;
    u64: u64, u64::from, u64::from;
    u128: u128, u128::from, u128::from;
    usize: u8, usize::from, usize::from;
    i8: u8, u8::cast_signed, i8::cast_unsigned;
    i16: u16, u16::cast_signed, i16::cast_unsigned;
    i32: u32, u32::cast_signed, i32::cast_unsigned;
    i64: u64, u64::cast_signed, i64::cast_unsigned;
    f32: u32, f32::from_bits, f32::to_bits;
    f64: u64, f64::from_bits, f64::to_bits;
    bool: u32, |bits| bits != 0, u8::from;
}

impl<T: Cell, const N: usize> Cell for [T; N] {
    #[inline(always)]
    fn from_cell(cell: u128) -> Self {
        std::array::from_fn(|lane| T::from_cell(cell >> (lane * 8 * size_of::<T>())))
    }

    #[inline(always)]
    fn into_cell(self) -> u128 {
        (0..N).fold(0, |cell, lane| cell | self[lane].into_cell() << (lane * 8 * size_of::<T>()))
    }
}

/// The arguments of an `eval` that it has not yet named.
pub struct Unpacker(pub Arguments);

impl Unpacker {
    #[inline(always)]
    pub fn take<T: Cell>(&mut self) -> T {
        let [first, second, third] = self.0;
        self.0 = [second, third, 0];
        T::from_cell(first)
    }
}
