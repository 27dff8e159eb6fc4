//! Stands in for the handling of `fork` off Linux, where Mimeo does not watch for one.

pub struct Postponed;

pub fn postpone() -> Postponed {
    Postponed
}

pub fn incarnation() -> u64 {
    0
}

pub fn is_current(_incarnation: u64) -> bool {
    true
}
