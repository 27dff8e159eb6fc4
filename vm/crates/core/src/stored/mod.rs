//! The forms in which the cache and precompiled files keep a module and its code.

pub mod container;
#[cfg(native)]
pub mod segment;

use std::hash::{Hash, Hasher};

use twox_hash::XxHash3_64;

/// Names this build. Whatever is stored beside a module's bytes suits no other.
pub const BUILD_ID: &[u8; 32] = include_bytes!(concat!(env!("OUT_DIR"), "/build-id"));

/// A number that stands for a value in every process of this build.
pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = XxHash3_64::new();
    (BUILD_ID, value).hash(&mut hasher);
    hasher.finish()
}
