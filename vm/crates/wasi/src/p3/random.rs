//! `wasi:random`.

use mimeo_core::Result;

use super::bindings::random::{insecure, insecure_seed, random};
use super::{as_in_p2, package};
use crate::WasiCtxView;
use crate::p2::bindings::random as p2;

package!(random: insecure, insecure_seed, random);

impl random::Host for WasiCtxView<'_> {
    /// The guest asks again for what is past the limit.
    fn get_random_bytes(&mut self, most: u64) -> Result<Vec<u8>> {
        let length = most.min(self.ctx.max_random_size.max(1));
        p2::random::Host::get_random_bytes(self, length)
    }

    as_in_p2!(p2::random::Host; get_random_u64() -> u64 = get_random_u64;);
}

impl insecure::Host for WasiCtxView<'_> {
    fn get_insecure_random_bytes(&mut self, most: u64) -> Result<Vec<u8>> {
        let length = most.min(self.ctx.max_random_size.max(1));
        p2::insecure::Host::get_insecure_random_bytes(self, length)
    }

    as_in_p2!(p2::insecure::Host; get_insecure_random_u64() -> u64 = get_insecure_random_u64;);
}

impl insecure_seed::Host for WasiCtxView<'_> {
    fn get_insecure_seed(&mut self) -> Result<(u64, u64)> {
        let seed = self.ctx.p3.insecure_seed.map_or_else(|| p2::insecure_seed::Host::insecure_seed(self), Ok)?;
        Ok(*self.ctx.p3.insecure_seed.insert(seed))
    }
}
