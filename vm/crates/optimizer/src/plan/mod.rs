//! What is decided about a body before it is translated. Nothing here knows Cranelift.

mod dispatch;
mod hints;
mod odds;
mod switch;

pub use self::dispatch::{Dispatches, Shortcut};
pub use self::hints::BranchHints;
pub use self::odds::{FEWEST_SAMPLES, Odds, Split, Way};
pub use self::switch::{Step, Switch, Test};
