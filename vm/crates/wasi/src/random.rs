//! Randomness that an embedder can give a guest in place of the system's.

use std::convert::Infallible;
use std::iter::Cycle;
use std::vec;

pub use chacha20::rand_core::Rng;
use chacha20::rand_core::TryRng;

/// A generator that gives the same bytes over and over, or zeros if it has none.
#[derive(Clone, Debug)]
pub struct Deterministic(Cycle<vec::IntoIter<u8>>);

impl Deterministic {
    /// Starts at the first of `bytes`.
    pub fn new(bytes: Vec<u8>) -> Self {
        Self(bytes.into_iter().cycle())
    }

    fn next_byte(&mut self) -> u8 {
        self.0.next().unwrap_or(0)
    }
}

impl TryRng for Deterministic {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(u32::from_be_bytes(std::array::from_fn(|_| self.next_byte())))
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(u64::from_be_bytes(std::array::from_fn(|_| self.next_byte())))
    }

    fn try_fill_bytes(&mut self, buffer: &mut [u8]) -> Result<(), Infallible> {
        buffer.fill_with(|| self.next_byte());
        Ok(())
    }
}
