//! The guest's randomness, from the system or from a seed.

use std::io::Read;

use crate::wasi::errno::Result;

pub(in crate::wasi) enum Random {
    System,
    /// The state of a SplitMix64 generator. Its output is part of what `--deterministic` keeps the same.
    Seeded(u64),
}

impl Random {
    pub fn fill(&mut self, buffer: &mut [u8]) -> Result {
        let Self::Seeded(state) = self else { return fill_from_system(buffer) };
        for chunk in buffer.chunks_mut(8) {
            *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
            let mixed = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
            chunk.copy_from_slice(&(mixed ^ (mixed >> 31)).to_le_bytes()[..chunk.len()]);
        }
        Ok(())
    }
}

fn fill_from_system(buffer: &mut [u8]) -> Result {
    #[cfg(target_os = "linux")]
    if rustix::rand::getrandom(&mut *buffer, rustix::rand::GetRandomFlags::empty()) == Ok(buffer.len()) {
        return Ok(());
    }
    Ok(std::fs::File::open("/dev/urandom")?.read_exact(buffer)?)
}
