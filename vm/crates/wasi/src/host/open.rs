//! Opens what a path names, with no more permission than the guest's request needs.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{FileTypeExt, OpenOptions, OpenOptionsExt};
use rustix::fs::{FileType, OFlags};

use super::directory::{SEARCH_ONLY, SystemDirectory};
use super::file::SystemFile;
use super::metadata::filetype;
use super::{Direction, Directory, Error, FdFlags, File, OpenFlags, Result, Waiter};

#[derive(Clone, Copy)]
pub(crate) struct OpenRequest {
    pub read: bool,
    pub write: bool,
    pub list: bool,
    pub follow: bool,
    pub how: OpenFlags,
    pub flags: FdFlags,
}

pub(crate) enum Opened {
    File(File),
    Directory(Directory),
}

impl SystemDirectory {
    pub fn open(&self, path: &str, request: &OpenRequest, waiter: Waiter<'_>) -> Result<Opened> {
        // Elsewhere cap-std would drop the flag.
        if request.flags.contains(FdFlags::RSYNC) && !cfg!(any(target_os = "linux", target_os = "android")) {
            return Err(Error::NotSupported);
        }
        let creates = request.how.contains(OpenFlags::CREATE);
        let wants_directory = request.how.contains(OpenFlags::DIRECTORY);
        // Without `openat2`, cap-std opens a path with a final slash for searching alone, and takes a link for a
        // file where a directory is demanded. Neither happens to the path of the target.
        let fd = if path.ends_with('/') && !creates {
            let request = OpenRequest { how: request.how | OpenFlags::DIRECTORY, ..*request };
            self.open_descriptor(&self.target(path)?, &request, waiter)?
        } else {
            match self.open_descriptor(path.as_ref(), request, waiter) {
                Err(Error::NotDir) if wants_directory && request.follow => {
                    self.open_descriptor(&self.target(path)?, request, waiter)?
                }
                outcome => outcome?,
            }
        };

        let kind = if wants_directory {
            FileType::Directory
        } else {
            FileType::from_raw_mode(rustix::io::retry_on_intr(|| rustix::fs::fstat(&fd))?.st_mode as _)
        };
        match kind {
            FileType::Directory if creates => return Err(Error::IsDir),
            FileType::Directory => return Ok(Opened::Directory(Directory::System(Self::new(fd)))),
            FileType::RegularFile | FileType::BlockDevice => {
                return Ok(Opened::File(File::System(SystemFile::opened(fd, filetype(kind)))));
            }
            _ => {}
        }
        let flags = rustix::fs::fcntl_getfl(fd.as_fd())?;
        let file = SystemFile::opened(fd, filetype(kind));
        if flags.intersects(SEARCH_ONLY) {
            // Nothing can be transferred through it.
        } else if !flags.contains(OFlags::NONBLOCK) {
            // The store may get a timeout later.
            rustix::fs::fcntl_setfl(&file, flags | OFlags::NONBLOCK)?;
        } else if kind == FileType::Fifo && request.may_wait() && !request.writes() && !waiter.suspends() {
            // A call that suspends would close the pipe meanwhile, so its first read does the waiting.
            await_writer(&file, waiter)?;
        }
        Ok(Opened::File(File::System(file)))
    }

    fn open_descriptor(&self, path: &Path, request: &OpenRequest, waiter: Waiter<'_>) -> Result<OwnedFd> {
        let may_wait = request.may_wait();
        let mut options = request.options();
        // If a timeout has to end the wait, it is done here and not in the kernel.
        options.nonblock(!may_wait || waiter.is_interruptible());
        loop {
            match self.dir.open_with(path, &options) {
                Ok(file) => return Ok(file.into_std().into()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => waiter.check()?,
                Err(error) => match Error::from(error) {
                    // A lease has yet to be given up, or a named pipe has yet to find its reader.
                    Error::Again if may_wait => waiter.pause()?,
                    Error::NoAddress if may_wait && self.dir.metadata(path)?.file_type().is_fifo() => waiter.pause()?,
                    Error::Access if !request.needs_contents() => {
                        let file = self.dir.open_with(path, &request.search_options()).map_err(|_| Error::Access)?;
                        return Ok(file.into_std().into());
                    }
                    error => return Err(error),
                },
            }
        }
    }
}

impl OpenRequest {
    fn may_wait(&self) -> bool {
        !self.flags.contains(FdFlags::NONBLOCK)
    }

    /// Truncating takes permission to write in any case, and should not take permission to read as well.
    fn writes(&self) -> bool {
        self.write || self.how.contains(OpenFlags::TRUNCATE) && !self.read
    }

    fn needs_contents(&self) -> bool {
        self.read || self.write || self.list || self.how.intersects(OpenFlags::TRUNCATE | OpenFlags::EXCLUSIVE)
    }

    fn options(&self) -> OpenOptions {
        // cap-std's own options for these would demand write access.
        let mut flags = OFlags::NOCTTY;
        flags.set(OFlags::CREATE, self.how.contains(OpenFlags::CREATE));
        flags.set(OFlags::EXCL, self.how.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE));
        flags.set(OFlags::TRUNC, self.how.contains(OpenFlags::TRUNCATE));
        flags.set(OFlags::APPEND, self.flags.contains(FdFlags::APPEND));
        let mut options = self.lookup(flags);
        options
            .read(self.read || !self.writes())
            .write(self.writes())
            .sync(self.flags.contains(FdFlags::SYNC))
            .dsync(self.flags.contains(FdFlags::DSYNC))
            .rsync(self.flags.contains(FdFlags::RSYNC));
        options
    }

    /// For a descriptor that gives a file's attributes, or leads to what is in a directory.
    fn search_options(&self) -> OpenOptions {
        let mut options = self.lookup(SEARCH_ONLY);
        options.read(true).nonblock(SEARCH_ONLY.is_empty());
        options
    }

    fn lookup(&self, mut flags: OFlags) -> OpenOptions {
        flags.set(OFlags::DIRECTORY, self.how.contains(OpenFlags::DIRECTORY));
        let mut options = OpenOptions::new();
        options.follow(if self.follow { FollowSymlinks::Yes } else { FollowSymlinks::No });
        options.custom_flags(flags.bits() as i32);
        options
    }
}

/// Waits until a named pipe has had a writer, as a blocking `open` does.
#[cfg(target_os = "linux")]
fn await_writer(pipe: &SystemFile, waiter: Waiter<'_>) -> Result {
    use rustix::io::Errno as Host;
    use rustix::pipe::{SpliceFlags, tee};
    // A poll does not show a writer that is silent. `tee` does, and unlike `read` it takes nothing from the pipe.
    let (_reader, scratch) = io::pipe()?;
    loop {
        match tee(pipe, &scratch, 1, SpliceFlags::NONBLOCK) {
            Ok(0) | Err(Host::INTR) => waiter.check()?,
            Ok(_) | Err(Host::AGAIN) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
        let mut events = [pipe.event(Direction::Read)?, super::Event::after(super::wait::PAUSE)];
        waiter.wait(&mut events)?;
        if events[0].has_occurred() {
            return Ok(());
        }
    }
}

/// Here a writer shows only when it writes or leaves.
#[cfg(not(target_os = "linux"))]
fn await_writer(pipe: &SystemFile, waiter: Waiter<'_>) -> Result {
    waiter.wait(&mut [pipe.event(Direction::Read)?])
}
