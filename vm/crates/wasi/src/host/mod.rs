//! Everything that WASI asks of the operating system, in terms that belong to none of its versions.

mod alarm;
mod allowance;
mod backing;
mod clock;
mod directory;
mod error;
mod event;
mod file;
mod fork;
mod listing;
mod location;
mod metadata;
#[cfg(feature = "p2")]
pub(crate) mod net;
mod object;
mod open;
mod random;
#[cfg(feature = "async")]
pub(crate) mod runtime;
mod std_input;
mod supplied;
#[cfg(feature = "async")]
mod suspend;
#[cfg(feature = "p3")]
mod turns;
mod types;
mod wait;

pub(crate) use allowance::{Allowance, Permit};
pub(crate) use backing::{Directory, File};
pub(crate) use clock::{Clocks, SavedClocks, SuppliedClocks};
pub(crate) use error::{Error, Failure, Result};
pub(crate) use event::{Direction, Event, Task};
pub(crate) use file::{StandardStream, Transfer, Waiting};
pub(crate) use listing::{Listing, ListingBudget, SavedListing};
pub(crate) use metadata::Inode;
pub(crate) use object::Object;
pub(crate) use open::{OpenRequest, Opened};
pub(crate) use random::Random;
pub(crate) use supplied::is_plain_name;
#[cfg(feature = "async")]
pub(crate) use suspend::Suspension;
#[cfg(feature = "p3")]
pub(crate) use turns::Turns;
pub(crate) use types::*;
pub(crate) use wait::{Waiter, probe, yield_now};
