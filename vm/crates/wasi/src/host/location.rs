//! Asks the system where an open file lies now. Nothing is recorded when it is opened, and a renaming does no harm.

use std::io;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;

use super::Inode;

impl Inode<'_> {
    pub fn path(self) -> io::Result<PathBuf> {
        match self {
            Self::System(fd) => path_of(fd),
            Self::Supplied(_) => Err(io::Error::other("it lies in a directory that the embedder supplies")),
        }
    }
}

#[cfg(target_vendor = "apple")]
fn path_of(fd: BorrowedFd<'_>) -> io::Result<PathBuf> {
    use std::os::unix::ffi::OsStringExt;
    Ok(std::ffi::OsString::from_vec(rustix::fs::getpath(fd)?.into_bytes()).into())
}

#[cfg(not(target_vendor = "apple"))]
fn path_of(fd: BorrowedFd<'_>) -> io::Result<PathBuf> {
    use std::os::fd::AsRawFd;
    let unknown = |error: io::Error| io::Error::new(error.kind(), "its path cannot be found without /proc");
    std::fs::read_link(format!("/proc/self/fd/{}", fd.as_raw_fd())).map_err(unknown)
}
