//! Compiles functions before they are called, with full effort.

use anyhow::Result;
use mimeo_baseline::{Counting, Options};
use mimeo_code::{Artifact, Profile};
use mimeo_module::DefinedFuncIndex;
use mimeo_native::ModuleCode;

use super::Tiering;

impl Tiering {
    /// Gives a function that makes the best code that this policy could come to give each function of `code`.
    pub fn ahead<'a>(
        &'a self,
        code: &'a ModuleCode,
    ) -> impl Fn(DefinedFuncIndex, &dyn Profile) -> Result<Artifact> + Sync {
        #[cfg(feature = "cranelift")]
        let optimizer = match self {
            Self::BaselineOnly => None,
            Self::Auto(super::auto::Policy { queue, .. }) | Self::Eager(queue) => {
                Some((queue.backend(), mimeo_optimizer::Constants::of(&code.env)))
            }
        };
        move |func, #[cfg_attr(not(feature = "cranelift"), allow(unused_variables))] profile| {
            #[cfg(feature = "cranelift")]
            if let Some((backend, constants)) = &optimizer {
                let request =
                    mimeo_optimizer::Request { env: &code.env, constants, profile, func, header: None, listing: false };
                if let Some(artifact) = backend.compile(&request, &code.counters) {
                    return Ok(artifact);
                }
            }
            let compile =
                || mimeo_baseline::compile(&code.env, func, Options { counting: Counting::Nothing, listing: false });
            let (artifact, statistics) = code.counters.baseline_time.measure(compile)?;
            code.counters.add(&statistics);
            Ok(artifact)
        }
    }
}
