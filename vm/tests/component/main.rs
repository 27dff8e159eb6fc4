//! Components as an embedder uses them. Whatever runs guest code does so on every tier.

mod bindings;
mod guest;
mod limits;
mod linking;
mod resources;
mod snapshots;
mod tasks;
#[allow(dead_code, reason = "the tests of modules use the rest")]
#[path = "../api/tiers.rs"]
mod tiers;
mod values;
