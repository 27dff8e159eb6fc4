//! Everything that WASI asks of the operating system, in terms that belong to none of its versions.

mod alarm;
mod clock;
mod directory;
mod error;
mod event;
mod file;
mod fork;
mod listing;
mod metadata;
mod object;
mod open;
mod random;
mod std_input;
mod types;
mod wait;

pub(crate) use clock::Clocks;
pub(crate) use directory::Directory;
pub(crate) use error::{Error, Result};
pub(crate) use event::{Direction, Event};
pub(crate) use file::{File, StandardStream, Transfer, Waiting};
pub(crate) use listing::{Listing, ListingBudget};
pub(crate) use metadata::Inode;
pub(crate) use object::Object;
pub(crate) use open::{OpenRequest, Opened};
pub(crate) use random::Random;
pub(crate) use types::*;
pub(crate) use wait::{Waiter, yield_now};
