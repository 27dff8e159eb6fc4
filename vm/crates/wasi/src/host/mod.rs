//! Everything that WASI asks of the operating system.

mod clock;
mod directory;
mod file;
mod fork;
mod listing;
mod metadata;
mod open;
mod random;
mod std_input;
mod wait;

pub(super) use clock::Clocks;
pub(super) use directory::Directory;
pub(super) use file::{File, StandardStream, Transfer, Waiting};
pub(super) use listing::ListingBudget;
pub(super) use metadata::Inode;
pub(super) use open::{OpenRequest, Opened};
pub(super) use random::Random;
pub(super) use wait::{Direction, Readiness, Waiter, yield_now};
