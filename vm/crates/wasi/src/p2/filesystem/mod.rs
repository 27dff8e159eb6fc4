//! `wasi:filesystem`.

mod calls;
pub(crate) mod convert;
mod descriptor;

pub use self::convert::{FsError, FsResult};
pub use self::descriptor::{Descriptor, DirectoryEntries};
