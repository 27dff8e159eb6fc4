//! Everything that WASI asks of the operating system.

mod clock;
mod directory;
mod file;
mod metadata;
mod random;
mod wait;

pub(super) use clock::Clocks;
pub(super) use directory::{Directory, OpenRequest, Opened};
pub(super) use file::{File, Transfer};
pub(super) use metadata::Inode;
pub(super) use random::Random;
pub(super) use wait::{Direction, Readiness, Waiter};
