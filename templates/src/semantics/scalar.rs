//! The parts of scalar arithmetic where WebAssembly differs from Rust.

use std::ops::Add;

use crate::Trap;

/// `f32` or `f64`.
pub trait Float: Copy + PartialOrd + Add<Output = Self> {
    /// The value, with the quiet bit set if it is a NaN. Rust's operations may pass on a signalling NaN.
    fn quiet(self) -> Self;
    /// Whether the sign bit is set.
    fn is_negative(self) -> bool;
}

macro_rules! float {
    ($($type:ident)*) => {$(
        impl Float for $type {
            #[inline(always)]
            fn quiet(self) -> Self {
                if self.is_nan() { Self::from_bits(self.to_bits() | 1 << (Self::MANTISSA_DIGITS - 2)) } else { self }
            }

            #[inline(always)]
            fn is_negative(self) -> bool {
                self.is_sign_negative()
            }
        }
    )*};
}

float!(f32 f64);

/// The lesser of two floats, where -0 is below +0 and a NaN wins.
#[inline]
pub fn minimum<F: Float>(a: F, b: F) -> F {
    match a.partial_cmp(&b) {
        None => (a + b).quiet(),
        Some(order) if order.is_lt() || order.is_eq() && a.is_negative() => a,
        Some(_) => b,
    }
}

/// The greater of two floats, where +0 is above -0 and a NaN wins.
#[inline]
pub fn maximum<F: Float>(a: F, b: F) -> F {
    match a.partial_cmp(&b) {
        None => (a + b).quiet(),
        Some(order) if order.is_gt() || order.is_eq() && b.is_negative() => a,
        Some(_) => b,
    }
}

/// `value` itself, which is to divide by.
#[inline(always)]
pub fn divisor<T: Default + PartialEq>(value: T) -> Result<T, Trap> {
    if value == T::default() { Err(Trap::DivideByZero) } else { Ok(value) }
}

/// `value` itself, if it is strictly between the bounds, so that its integer part can be taken.
#[inline(always)]
pub fn between((below, above): (f64, f64), value: impl Into<f64>) -> Result<f64, Trap> {
    let value = value.into();
    if below < value && value < above {
        Ok(value)
    } else if value.is_nan() {
        Err(Trap::InvalidConversion)
    } else {
        Err(Trap::IntegerOverflow)
    }
}

/// The nearest `f64`s that truncate to a value outside each integer type.
pub mod outside {
    pub const I32: (f64, f64) = (-2_147_483_649.0, 2_147_483_648.0);
    pub const U32: (f64, f64) = (-1.0, 4_294_967_296.0);
    pub const I64: (f64, f64) = ((i64::MIN as f64).next_down(), -(i64::MIN as f64));
    pub const U64: (f64, f64) = (-1.0, -2.0 * i64::MIN as f64);
}
