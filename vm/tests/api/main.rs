//! The public API as an embedder uses it. Whatever runs guest code does so on every tier.

mod calls;
mod exceptions;
mod externs;
mod heap;
mod interrupts;
mod limits;
mod linking;
mod loading;
mod misuse;
mod reentry;
mod references;
mod stored;
mod tiers;
