//! Compiled code as plain data, and what both compilers need in order to make it.
//!
//! A compiler is a function from a [`ModuleEnv`] and a [`Profile`] to an [`Artifact`]. It follows [`abi`], reads the
//! runtime through [`mimeo_runtime::context`], calls it through [`Stub`]s, and describes its output in [`tables`].
//! It knows no address: whatever lies outside the function is a [`Symbol`].
#![allow(missing_docs, reason = "this crate is internal")]

pub mod abi;
mod artifact;
pub mod bulk;
pub mod coverage;
mod data_layout;
mod environment;
#[cfg(feature = "disasm")]
pub mod instructions;
pub mod liveness;
mod profile;
mod reg_set;
mod relocation;
mod stub;
pub mod tables;

pub use self::artifact::{Artifact, CodeKind, Mark};
pub use self::data_layout::DataLayout;
pub use self::environment::{CodegenOptions, ModuleEnv, TypeTag};
pub use self::profile::{CallProfile, Counts, NoProfile, Profile, Warmth};
pub use self::reg_set::RegSet;
pub use self::relocation::{HelperId, Relocation, RelocationKind, Symbol};
pub use self::stub::{RuntimeCall, Stub};
