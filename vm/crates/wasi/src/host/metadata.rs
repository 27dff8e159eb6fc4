//! What files and directories have in common: attributes, in WASI's terms.

use std::os::fd::BorrowedFd;

use cap_std::fs::MetadataExt;
use rustix::fs::{FileType, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};
use rustix::io::retry_on_intr;

use super::{Filestat, Filetype, NANOSECONDS_PER_SECOND, NewTime, NewTimes, Result, Timestamp, supplied};
use crate::filesystem::Node;

/// An open file or directory.
#[derive(Clone, Copy)]
pub(crate) enum Inode<'a> {
    System(BorrowedFd<'a>),
    Supplied(&'a dyn Node),
}

impl Inode<'_> {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    pub fn stat(&self) -> Result<Filestat> {
        let stat = match *self {
            Self::System(fd) => retry_on_intr(|| rustix::fs::fstat(fd))?,
            Self::Supplied(node) => return supplied::stat(node),
        };
        Ok(Filestat {
            device: stat.st_dev as u64,
            inode: stat.st_ino as u64,
            filetype: filetype(FileType::from_raw_mode(stat.st_mode as _)),
            links: stat.st_nlink as u64,
            size: stat.st_size as u64,
            accessed: timestamp(stat.st_atime as i64, stat.st_atime_nsec as i64),
            modified: timestamp(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: timestamp(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        })
    }

    pub fn set_times(&self, times: NewTimes) -> Result {
        let fd = match *self {
            Self::System(fd) => fd,
            Self::Supplied(node) => return supplied::set_times(node, times),
        };
        let times = Timestamps { last_access: timespec(times.accessed), last_modification: timespec(times.modified) };
        let outcome = retry_on_intr(|| rustix::fs::futimens(fd, &times));
        // That refuses a descriptor which is open for neither reading nor writing.
        #[cfg(target_os = "linux")]
        if outcome == Err(rustix::io::Errno::BADF) {
            return Ok(rustix::fs::utimensat(fd, "", &times, rustix::fs::AtFlags::EMPTY_PATH)?);
        }
        Ok(outcome?)
    }

    pub fn sync(&self) -> Result {
        match *self {
            Self::System(fd) => Ok(retry_on_intr(|| rustix::fs::fsync(fd))?),
            Self::Supplied(node) => Ok(node.sync()?),
        }
    }

    pub fn sync_data(&self) -> Result {
        #[cfg(any(target_os = "linux", target_os = "android"))]
        if let Self::System(fd) = *self {
            return Ok(retry_on_intr(|| rustix::fs::fdatasync(fd))?);
        }
        self.sync()
    }
}

pub(super) fn filestat(metadata: &cap_std::fs::Metadata) -> Filestat {
    Filestat {
        device: metadata.dev(),
        inode: metadata.ino(),
        filetype: filetype(FileType::from_raw_mode(metadata.mode() as _)),
        links: metadata.nlink(),
        size: metadata.len(),
        accessed: timestamp(metadata.atime(), metadata.atime_nsec()),
        modified: timestamp(metadata.mtime(), metadata.mtime_nsec()),
        changed: timestamp(metadata.ctime(), metadata.ctime_nsec()),
    }
}

pub(super) fn filetype(kind: FileType) -> Filetype {
    match kind {
        FileType::RegularFile => Filetype::RegularFile,
        FileType::Directory => Filetype::Directory,
        FileType::Symlink => Filetype::SymbolicLink,
        FileType::CharacterDevice => Filetype::CharacterDevice,
        FileType::BlockDevice => Filetype::BlockDevice,
        FileType::Fifo => Filetype::Fifo,
        FileType::Socket => Filetype::Socket,
        FileType::Unknown => Filetype::Unknown,
    }
}

/// A time outside the years that WASI can express becomes the nearest one inside.
fn timestamp(seconds: i64, nanoseconds: i64) -> Timestamp {
    let time = i128::from(seconds) * i128::from(NANOSECONDS_PER_SECOND) + i128::from(nanoseconds);
    time.clamp(0, Timestamp::MAX.into()) as Timestamp
}

fn timespec(time: NewTime) -> Timespec {
    match time {
        NewTime::Keep => Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        NewTime::Now => Timespec { tv_sec: 0, tv_nsec: UTIME_NOW },
        NewTime::At(time) => {
            Timespec { tv_sec: (time / NANOSECONDS_PER_SECOND) as _, tv_nsec: (time % NANOSECONDS_PER_SECOND) as _ }
        }
    }
}
