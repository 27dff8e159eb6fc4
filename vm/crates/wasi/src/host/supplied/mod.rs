//! Files and directories over an embedder's [`Node`], with the behaviour of the system's own.

mod directory;
mod file;
mod resolve;

use std::time::{Duration, SystemTime};

pub(crate) use self::directory::SuppliedDirectory;
pub(crate) use self::file::SuppliedFile;
pub(crate) use self::resolve::is_plain_name;
use super::{Filestat, Filetype, NewTime, NewTimes, Result, Timestamp};
use crate::filesystem::{Metadata, Node, NodeKind};

pub(super) fn filetype(kind: NodeKind) -> Filetype {
    match kind {
        NodeKind::File => Filetype::RegularFile,
        NodeKind::Directory => Filetype::Directory,
        NodeKind::Symlink => Filetype::SymbolicLink,
    }
}

pub(super) fn stat(node: &dyn Node) -> Result<Filestat> {
    let Metadata { kind, inode, device, size, links, accessed, modified, changed } = node.metadata()?;
    let [accessed, modified, changed] = [accessed, modified, changed].map(|time| {
        let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        since_1970.as_nanos().try_into().unwrap_or(Timestamp::MAX)
    });
    Ok(Filestat { device, inode, filetype: filetype(kind), links, size, accessed, modified, changed })
}

pub(super) fn set_times(node: &dyn Node, times: NewTimes) -> Result {
    let [accessed, modified] = [times.accessed, times.modified].map(|time| match time {
        NewTime::Keep => None,
        NewTime::Now => Some(SystemTime::now()),
        NewTime::At(time) => Some(SystemTime::UNIX_EPOCH + Duration::from_nanos(time)),
    });
    Ok(node.set_times(accessed, modified)?)
}
