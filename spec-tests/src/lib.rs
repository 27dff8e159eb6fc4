//! Conformance scripts, run on every tier.
