//! `wasi:random`. All three interfaces draw on one generator.

use mimeo_core::Result;

use super::bindings::random::{insecure, insecure_seed, random};
use crate::WasiCtxView;

impl random::Host for WasiCtxView<'_> {
    fn get_random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        let limit = self.ctx.max_random_size;
        anyhow::ensure!(length <= limit, "one call gives at most {limit} random bytes, not {length}");
        let mut bytes = vec![0; length.try_into()?];
        self.ctx.random.fill(&mut bytes)?;
        Ok(bytes)
    }

    fn get_random_u64(&mut self) -> Result<u64> {
        let mut bytes = [0; 8];
        self.ctx.random.fill(&mut bytes)?;
        Ok(u64::from_le_bytes(bytes))
    }
}

impl insecure::Host for WasiCtxView<'_> {
    fn get_insecure_random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        random::Host::get_random_bytes(self, length)
    }

    fn get_insecure_random_u64(&mut self) -> Result<u64> {
        random::Host::get_random_u64(self)
    }
}

impl insecure_seed::Host for WasiCtxView<'_> {
    fn insecure_seed(&mut self) -> Result<(u64, u64)> {
        Ok((random::Host::get_random_u64(self)?, random::Host::get_random_u64(self)?))
    }
}
