//! Names for the parts of a processor.

/// An architecture that snippets are written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arch {
    /// x86_64, with SSE2 at least.
    X86_64,
    /// AArch64, with NEON.
    Aarch64,
}

impl Arch {
    /// Every architecture.
    pub const ALL: [Self; 2] = [Self::X86_64, Self::Aarch64];

    /// The architecture of this process, where Mimeo generates code for it.
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Aarch64 } else { Self::X86_64 };

    /// The name used in target triples.
    pub const fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        }
    }

    /// Whether a store of 16 bytes is two of 8, so that the first may take effect although the second faults.
    pub const fn tears_vector_stores(self) -> bool {
        matches!(self, Self::Aarch64)
    }
}

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// The general-purpose registers.
    Int,
    /// The registers for floats and vectors.
    Float,
}

/// A register of either class: the machine's number for it, plus 32 for [`Class::Float`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reg(pub u8);

impl Reg {
    /// The general-purpose register with this number.
    pub const fn int(number: u8) -> Self {
        Self(number)
    }

    /// The float and vector register with this number.
    pub const fn float(number: u8) -> Self {
        Self(32 + number)
    }

    /// The number that instructions encode.
    #[inline(always)]
    pub const fn number(self) -> u8 {
        self.0 % 32
    }

    /// The register file that it is in.
    #[inline(always)]
    pub const fn class(self) -> Class {
        if self.0 < 32 { Class::Int } else { Class::Float }
    }
}

/// A test of the flags, named for what it means after an integer comparison.
///
/// The numbers are those of x86_64, where a hole for a condition is then a plain bit field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names are the usual ones: below and above are unsigned")]
pub enum Condition {
    Below = 2,
    AboveEqual = 3,
    Equal = 4,
    NotEqual = 5,
    BelowEqual = 6,
    Above = 7,
    Less = 12,
    GreaterEqual = 13,
    LessEqual = 14,
    Greater = 15,
}

impl Condition {
    /// The condition with this number.
    #[inline(always)]
    pub const fn from_number(number: i64) -> Option<Self> {
        Some(match number {
            2 => Self::Below,
            3 => Self::AboveEqual,
            4 => Self::Equal,
            5 => Self::NotEqual,
            6 => Self::BelowEqual,
            7 => Self::Above,
            12 => Self::Less,
            13 => Self::GreaterEqual,
            14 => Self::LessEqual,
            15 => Self::Greater,
            _ => return None,
        })
    }

    /// The condition that holds exactly when this one does not.
    #[inline(always)]
    pub const fn negated(self) -> Self {
        Self::from_number(self as i64 ^ 1).expect("conditions come in pairs")
    }
}

/// An optional part of an instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names are the vendors'")]
pub enum Feature {
    Ssse3,
    Sse41,
    Sse42,
    Popcnt,
    Lzcnt,
    Bmi1,
    Bmi2,
    Avx,
    Avx2,
    Fma,
    Lse,
}

impl Feature {
    /// Every feature, with the name that `is_x86_feature_detected!` or its AArch64 twin gives it.
    pub const ALL: [(Self, &str); 11] = [
        (Self::Ssse3, "ssse3"),
        (Self::Sse41, "sse4.1"),
        (Self::Sse42, "sse4.2"),
        (Self::Popcnt, "popcnt"),
        (Self::Lzcnt, "lzcnt"),
        (Self::Bmi1, "bmi1"),
        (Self::Bmi2, "bmi2"),
        (Self::Avx, "avx"),
        (Self::Avx2, "avx2"),
        (Self::Fma, "fma"),
        (Self::Lse, "lse"),
    ];

    /// The feature's usual name, in lower case.
    pub const fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// The feature with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|entry| entry.1 == name).map(|entry| entry.0)
    }

    /// Whether the processor that runs this code has the feature.
    pub fn is_detected(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Ssse3 => is_x86_feature_detected!("ssse3"),
            #[cfg(target_arch = "x86_64")]
            Self::Sse41 => is_x86_feature_detected!("sse4.1"),
            #[cfg(target_arch = "x86_64")]
            Self::Sse42 => is_x86_feature_detected!("sse4.2"),
            #[cfg(target_arch = "x86_64")]
            Self::Popcnt => is_x86_feature_detected!("popcnt"),
            #[cfg(target_arch = "x86_64")]
            Self::Lzcnt => is_x86_feature_detected!("lzcnt"),
            #[cfg(target_arch = "x86_64")]
            Self::Bmi1 => is_x86_feature_detected!("bmi1"),
            #[cfg(target_arch = "x86_64")]
            Self::Bmi2 => is_x86_feature_detected!("bmi2"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx => is_x86_feature_detected!("avx"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => is_x86_feature_detected!("avx2"),
            #[cfg(target_arch = "x86_64")]
            Self::Fma => is_x86_feature_detected!("fma"),
            #[cfg(target_arch = "aarch64")]
            Self::Lse => std::arch::is_aarch64_feature_detected!("lse"),
            _ => false,
        }
    }
}

/// A set of [`Feature`]s, one bit each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Features(pub u16);

impl Features {
    /// Only what every processor of the architecture has.
    pub const NONE: Self = Self(0);
    /// Every feature.
    pub const ALL: Self = Self((1 << Feature::ALL.len()) - 1);

    /// The features of the processor that runs this code.
    pub fn host() -> Self {
        Self::ALL.iter().filter(|feature| feature.is_detected()).collect()
    }

    /// Whether `feature` is in the set.
    #[inline]
    pub const fn has(self, feature: Feature) -> bool {
        self.0 >> feature as u16 & 1 != 0
    }

    /// Whether all of `other` is in the set.
    #[inline]
    pub const fn contains(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }

    /// The members of the set.
    pub fn iter(self) -> impl Iterator<Item = Feature> {
        Feature::ALL.into_iter().map(|entry| entry.0).filter(move |&feature| self.has(feature))
    }
}

impl FromIterator<Feature> for Features {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        Self(features.into_iter().fold(0, |bits, feature| bits | 1 << feature as u16))
    }
}
