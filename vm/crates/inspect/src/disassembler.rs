//! Compiles single functions in order to show their machine code.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use mimeo_baseline::Counting;
use mimeo_code::{Artifact, CodegenOptions, ModuleEnv, Profile};
use mimeo_core::{CpuFeatures, Module, Tier, internals};
use mimeo_module::demangle::function_name;
use mimeo_module::{DefinedFuncIndex, FuncIndex};
use mimeo_runtime::{BoundsMode, LowAddress};
use mimeo_templates::{Arch, Features};

use crate::listing::Listing;

/// How many similar names an error suggests.
const SUGGESTED: usize = 8;

/// An architecture that Mimeo generates code for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// x86_64.
    X86_64,
    /// AArch64.
    Aarch64,
}

impl Target {
    /// The architecture of this process.
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Aarch64 } else { Self::X86_64 };
}

/// Shows the code that a module's engine makes of its functions: the optimizer's if the engine's tier is
/// [`Optimized`](Tier::Optimized), and otherwise the baseline's, without the counters that drive tiering.
pub struct Disassembler {
    env: ModuleEnv,
    /// Present for optimized code.
    #[cfg(feature = "cranelift")]
    constants: Option<mimeo_optimizer::Constants>,
    profile: Option<Arc<dyn Profile + Send + Sync>>,
}

impl Disassembler {
    /// Without `features`, code for the host uses the engine's, and code for another target uses all that there are.
    ///
    /// # Errors
    /// If the engine interprets.
    pub fn new(module: &Module, target: Target, features: Option<CpuFeatures>) -> Result<Self> {
        ensure!(internals::is_compiling(module.engine()), "the interpreter has no machine code to show");
        let (settings, decoded) = (internals::settings(module.engine()), internals::decoded(module));
        let arch = if target == Target::X86_64 { Arch::X86_64 } else { Arch::Aarch64 };
        let default = if target == Target::HOST { settings.cpu_features } else { Features::ALL };
        let options = CodegenOptions::new(settings, BoundsMode::expected(settings, decoded, arch, LowAddress::EXAMPLE));
        let options = CodegenOptions { arch, cpu_features: features.map_or(default, Into::into), ..options };
        let disassembler = Self {
            env: ModuleEnv::new(decoded.clone(), options),
            #[cfg(feature = "cranelift")]
            constants: None,
            profile: None,
        };
        Ok(if settings.tier == Tier::Optimized { disassembler.optimized() } else { disassembler })
    }

    /// Shows optimized code, whatever the engine's tier.
    #[doc(hidden)]
    pub fn optimized(self) -> Self {
        Self {
            #[cfg(feature = "cranelift")]
            constants: Some(mimeo_optimizer::Constants::of(&self.env)),
            ..self
        }
    }

    /// Shows the code as tiering makes it: the baseline's with its counters, and the optimizer's by this profile.
    #[doc(hidden)]
    pub fn with_profile(self, profile: Arc<dyn Profile + Send + Sync>) -> Self {
        Self { profile: Some(profile), ..self }
    }

    /// The indices of the functions that have a body.
    pub fn functions(&self) -> Range<u32> {
        let module = &self.env.module;
        module.imported.functions..module.functions.len() as u32
    }

    /// The functions with this index, name, demangled name or export name.
    ///
    /// # Errors
    /// If there is none, with the names that are similar.
    pub fn find(&self, wanted: &str) -> Result<Vec<u32>> {
        if let Ok(index) = wanted.parse() {
            return Ok(vec![index]);
        }
        let (module, wanted) = (&self.env.module, wanted.strip_prefix('$').unwrap_or(wanted));
        let name = |index| function_name(module, FuncIndex(index));
        let is_wanted = |&index: &u32| {
            module.func_name(FuncIndex(index)) == Some(wanted)
                || module.export(wanted) == Some(mimeo_module::Entity::Func(FuncIndex(index)))
                || name(index).strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('('))
        };
        let found: Vec<_> = self.functions().filter(is_wanted).collect();
        if !found.is_empty() {
            return Ok(found);
        }
        let similar: Vec<_> = self.functions().map(name).filter(|name| name.contains(wanted)).take(SUGGESTED).collect();
        match &similar[..] {
            [] => {
                bail!("no function with a body is named `{wanted}`; give a name or an index in {:?}", self.functions())
            }
            _ => bail!("no function with a body is named `{wanted}`; did you mean `{}`?", similar.join("`, `")),
        }
    }

    /// Each opcode of a function, above the instructions that it became.
    ///
    /// # Errors
    /// If there is no such function with a body, or the compiler refuses it.
    pub fn function(&self, index: u32) -> Result<String> {
        Ok(Listing { env: &self.env, artifact: &self.artifact(index)? }.to_string())
    }

    #[doc(hidden)]
    pub fn artifact(&self, index: u32) -> Result<Artifact> {
        let (env, functions) = (&self.env, self.functions());
        ensure!(functions.contains(&index), "function {index} has no body; those that do are {functions:?}");
        let func = DefinedFuncIndex(index - functions.start);
        #[cfg(feature = "cranelift")]
        if let Some(constants) = &self.constants {
            let profile = self.profile.as_deref().unwrap_or(&mimeo_code::NoProfile);
            return Ok(mimeo_optimizer::Request { env, constants, profile, func, header: None, listing: true }
                .compile()?
                .0);
        }
        let counting = if self.profile.is_some() { Counting::Everything } else { Counting::Nothing };
        let options = mimeo_baseline::Options { counting, listing: true };
        Ok(mimeo_baseline::compile(env, func, options)?.0)
    }
}
