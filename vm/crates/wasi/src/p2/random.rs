//! `wasi:random`.

use mimeo_core::Result;

use super::bindings::random::{insecure, insecure_seed, random};
use crate::WasiCtxView;
use crate::host::Random;

fn bytes(random: &mut Random, length: u64, limit: u64) -> Result<Vec<u8>> {
    anyhow::ensure!(length <= limit, "one call gives at most {limit} random bytes, not {length}");
    let mut bytes = vec![0; length.try_into()?];
    random.fill(&mut bytes)?;
    Ok(bytes)
}

impl random::Host for WasiCtxView<'_> {
    fn get_random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        bytes(&mut self.ctx.random, length, self.ctx.max_random_size)
    }

    fn get_random_u64(&mut self) -> Result<u64> {
        Ok(self.ctx.random.next_u64()?)
    }
}

impl insecure::Host for WasiCtxView<'_> {
    fn get_insecure_random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        let limit = self.ctx.max_random_size;
        bytes(self.ctx.insecure_random(), length, limit)
    }

    fn get_insecure_random_u64(&mut self) -> Result<u64> {
        Ok(self.ctx.insecure_random().next_u64()?)
    }
}

impl insecure_seed::Host for WasiCtxView<'_> {
    fn insecure_seed(&mut self) -> Result<(u64, u64)> {
        Ok(self.ctx.insecure_seed()?)
    }
}
