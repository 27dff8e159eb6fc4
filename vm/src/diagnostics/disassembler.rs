//! Compiles single functions in order to show their machine code.

use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::symbol::function_name;
use crate::module::FuncIndex;
use crate::{CpuFeatures, Module};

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

/// Shows the code that a module's engine makes of its functions: Cranelift's if the engine's tier is
/// [`Optimized`](crate::Tier::Optimized), and otherwise the baseline's, without the counters that drive tiering.
pub struct Disassembler {
    module: Module,
    #[cfg(native)]
    compiler: super::native::listing::Compiler,
}

impl Disassembler {
    /// Without `features`, code for the host uses the engine's, and code for another target uses all that there are.
    ///
    /// # Errors
    /// If the engine interprets.
    pub fn new(module: &Module, target: Target, features: Option<CpuFeatures>) -> Result<Self> {
        ensure!(module.engine().executor().is_compiling(), "the interpreter has no machine code to show");
        #[cfg(not(native))]
        let _ = (target, features);
        Ok(Self {
            #[cfg(native)]
            compiler: super::native::listing::Compiler::new(module, target, features.map(Into::into))?,
            module: module.clone(),
        })
    }

    /// The indices of the functions that have a body.
    pub fn functions(&self) -> Range<u32> {
        let module = self.module.decoded();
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
        let (module, wanted) = (self.module.decoded(), wanted.strip_prefix('$').unwrap_or(wanted));
        let name = |index| function_name(module, FuncIndex(index));
        let is_wanted = |&index: &u32| {
            module.func_name(FuncIndex(index)) == Some(wanted)
                || module.export(wanted) == Some(crate::module::Entity::Func(FuncIndex(index)))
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
        let functions = self.functions();
        ensure!(functions.contains(&index), "function {index} has no body; those that do are {functions:?}");
        #[cfg(native)]
        return self.compiler.disassemble(crate::module::DefinedFuncIndex(index - functions.start));
        #[cfg(not(native))]
        unreachable!("`new` refuses an engine that interprets")
    }
}
