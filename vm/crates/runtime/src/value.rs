//! Values without their types.

/// A reference of any type; 0 is null.
///
/// A function reference is an id that [`Store::function`](super::Store::function) resolves. Any other is described in
/// [`object_layout`](mimeo_module::object_layout), and goes stale at an allocation unless the collector can see it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Ref(pub u32);

impl Ref {
    pub const NULL: Self = Self(0);

    /// The `i31` that holds the low 31 bits of `value`.
    #[inline]
    pub fn i31(value: u32) -> Self {
        Self(value << 1 | 1)
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self == Self::NULL
    }

    /// Whether a managed reference is an `i31`.
    #[inline]
    pub fn is_i31(self) -> bool {
        self.0 & 1 != 0
    }

    /// Whether a managed reference points into the heap.
    #[inline]
    pub fn is_object(self) -> bool {
        !self.is_null() && !self.is_i31()
    }
}

/// A 16-byte cell that holds a value of any type in its low bytes. The bytes above the value are unspecified.
///
/// The halves are apart so that a scalar, which generated code stores as a word, is also read as one.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(16))]
pub struct RawVal {
    pub low: u64,
    pub high: u64,
}

impl RawVal {
    pub const ZERO: Self = Self { low: 0, high: 0 };

    #[inline]
    pub fn u32(self) -> u32 {
        self.low as u32
    }

    #[inline]
    pub fn u64(self) -> u64 {
        self.low
    }

    #[inline]
    pub fn u128(self) -> u128 {
        u128::from(self.high) << 64 | u128::from(self.low)
    }

    #[inline]
    pub fn reference(self) -> Ref {
        Ref(self.u32())
    }
}

impl From<u128> for RawVal {
    #[inline]
    fn from(bits: u128) -> Self {
        Self { low: bits as u64, high: (bits >> 64) as u64 }
    }
}

impl From<u64> for RawVal {
    #[inline]
    fn from(low: u64) -> Self {
        Self { low, high: 0 }
    }
}

impl From<u32> for RawVal {
    #[inline]
    fn from(bits: u32) -> Self {
        u64::from(bits).into()
    }
}

impl From<Ref> for RawVal {
    #[inline]
    fn from(reference: Ref) -> Self {
        reference.0.into()
    }
}
