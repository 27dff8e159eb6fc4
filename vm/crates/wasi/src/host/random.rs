//! The guest's randomness, from the system, from a seed or from the embedder.

use std::io::Read;
use std::sync::{Arc, Mutex};

use chacha20::ChaCha20Rng;
use chacha20::rand_core::{Rng, SeedableRng};

use super::{Result, fork};
use crate::pipe::lock;

/// How many bytes a key gives before the system is asked for another.
const BYTES_PER_KEY: usize = 1 << 20;

pub(crate) enum Random {
    /// The generator is made at the first use.
    Secure(Option<Box<Generator>>),
    /// The state of a SplitMix64 generator. Its output is part of what `--deterministic` keeps the same.
    Seeded(u64),
    Supplied(Arc<Mutex<dyn Rng + Send>>),
}

/// Stretches a key from the system, which saves a system call for each request.
pub(crate) struct Generator {
    stream: ChaCha20Rng,
    given: usize,
    /// The child of a `fork` must not repeat its parent's output.
    incarnation: usize,
}

impl Random {
    pub fn fill(&mut self, buffer: &mut [u8]) -> Result {
        match self {
            Self::Secure(generator) => fill_securely(generator, buffer)?,
            Self::Seeded(state) => fill_from_seed(state, buffer),
            Self::Supplied(generator) => lock(generator).fill_bytes(buffer),
        }
        Ok(())
    }

    pub fn next_u64(&mut self) -> Result<u64> {
        let mut bytes = [0; 8];
        self.fill(&mut bytes).map(|()| u64::from_le_bytes(bytes))
    }

    /// Randomness of the same kind that does not repeat this one's.
    pub fn for_thread(&mut self) -> Self {
        match self {
            Self::Secure(_) => Self::Secure(None),
            Self::Seeded(_) => Self::Seeded(self.next_u64().unwrap_or_default()),
            Self::Supplied(generator) => Self::Supplied(Arc::clone(generator)),
        }
    }
}

fn fill_from_seed(state: &mut u64, buffer: &mut [u8]) {
    for chunk in buffer.chunks_mut(8) {
        *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        chunk.copy_from_slice(&(mixed ^ (mixed >> 31)).to_le_bytes()[..chunk.len()]);
    }
}

fn fill_securely(generator: &mut Option<Box<Generator>>, buffer: &mut [u8]) -> Result {
    let Some(incarnation) = fork::incarnation() else { return fill_from_system(buffer) };
    let generator = match generator {
        Some(current) if current.incarnation == incarnation && current.given < BYTES_PER_KEY => current,
        _ => {
            let mut key = [0; 32];
            fill_from_system(&mut key)?;
            generator.insert(Box::new(Generator { stream: ChaCha20Rng::from_seed(key), given: 0, incarnation }))
        }
    };
    generator.stream.fill_bytes(buffer);
    generator.given += buffer.len();
    Ok(())
}

fn fill_from_system(buffer: &mut [u8]) -> Result {
    #[cfg(target_os = "linux")]
    if rustix::rand::getrandom(&mut *buffer, rustix::rand::GetRandomFlags::empty()) == Ok(buffer.len()) {
        return Ok(());
    }
    Ok(std::fs::File::open("/dev/urandom")?.read_exact(buffer)?)
}
