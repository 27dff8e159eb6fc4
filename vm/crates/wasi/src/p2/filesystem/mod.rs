//! `wasi:filesystem`.

mod calls;
mod convert;
mod descriptor;

pub use self::convert::{FsError, FsResult};
pub use self::descriptor::{Descriptor, DirectoryEntries};
