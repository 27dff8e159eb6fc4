//! The public API as an embedder uses it. Whatever runs guest code does so on every tier.

#[cfg(feature = "async")]
mod asynchronous;
mod calls;
mod continuations;
mod exceptions;
mod externs;
mod heap;
mod hooks;
mod interrupts;
mod limits;
mod linking;
mod loading;
mod misuse;
mod reentry;
mod references;
mod snapshots;
mod stored;
mod suspension;
#[cfg(feature = "async")]
mod tasks;
mod threads;
mod tiers;
mod unchecked;
mod wasmtime;
