//! Cross-checks Mimeo's tiers: against each opcode's definition, against each other and against Wasmtime.
//!
//! A generator makes a [`Case`]. The case is observed in several [`Mode`]s, and any difference is a [`Finding`], which
//! prints as a script for `spec-tests`.

mod case;
pub mod components;
mod finding;
pub mod locals;
mod migration;
mod mode;
mod numbers;
mod observe;
pub mod opcodes;
pub mod programs;
pub mod stops;
mod suspension;
pub mod targets;

pub use case::{Call, Case, Outcome, Step, Trace, Value};
pub use finding::{Finding, hold_to};
pub use mode::{Mode, Rules, Storage};
pub use observe::observe;
