//! Operations on the paths beneath a directory. cap-std resolves each of them, so none leads outside.

use std::cell::{Cell, Ref, RefCell};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt, SystemTimeSpec};
use cap_std::fs::{Dir, FileTypeExt, OpenOptions, OpenOptionsExt};
use rustix::fs::{DirEntryExt, Mode, OFlags};

use super::metadata::{filestat, filetype};
use super::{File, Inode, Waiter};
use crate::wasi::abi::{FdFlags, Filestat, Filetype, NewTime, NewTimes, OpenFlags};
use crate::wasi::errno::{Errno, Result};

pub(in crate::wasi) struct Directory {
    dir: Dir,
    /// The entries as they were when the guest last began to list them. A cookie is an index here.
    listing: RefCell<Vec<Entry>>,
    listing_size: Cell<usize>,
}

pub(in crate::wasi) struct Entry {
    pub name: Vec<u8>,
    pub inode: u64,
    pub filetype: Filetype,
}

pub(in crate::wasi) struct OpenRequest {
    pub read: bool,
    pub write: bool,
    pub follow: bool,
    pub how: OpenFlags,
    pub flags: FdFlags,
}

pub(in crate::wasi) enum Opened {
    File(File),
    Directory(Directory),
}

impl Directory {
    fn new(fd: OwnedFd) -> Self {
        Self { dir: Dir::from_std_file(fd.into()), listing: RefCell::default(), listing_size: Cell::new(0) }
    }

    /// Opens a directory anywhere on the host, on the embedder's authority.
    pub fn grant(path: &Path) -> io::Result<Self> {
        Ok(Self::new(rustix::fs::open(path, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?))
    }

    pub fn inode(&self) -> Inode<'_> {
        Inode(self.dir.as_fd())
    }

    pub fn open(&self, path: &str, request: &OpenRequest, waiter: Waiter<'_>) -> Result<Opened> {
        let options = request.options();
        let may_wait = !request.flags.contains(FdFlags::NONBLOCK);
        let fd: OwnedFd = loop {
            match self.dir.open_with(path, &options) {
                Ok(file) => break file.into_std().into(),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => waiter.check()?,
                Err(error) => match Errno::from(error) {
                    // A lease has yet to be given up, or a named pipe has yet to find its reader.
                    Errno::Again if may_wait => waiter.pause()?,
                    Errno::NoAddress if may_wait && self.dir.metadata(path)?.file_type().is_fifo() => waiter.pause()?,
                    error => return Err(error),
                },
            }
        };
        let is_directory = request.how.contains(OpenFlags::DIRECTORY);
        Ok(match if is_directory { Filetype::Directory } else { Inode(fd.as_fd()).stat()?.filetype } {
            Filetype::Directory => Opened::Directory(Self::new(fd)),
            filetype => Opened::File(File::opened(fd, filetype)),
        })
    }

    pub fn stat(&self, path: &str, follow: bool) -> Result<Filestat> {
        let follow = follow || names_directory(path);
        // A lone name takes one system call this way, against three, and is seldom a link.
        if !follow || !path.contains('/') {
            let metadata = self.dir.symlink_metadata(path)?;
            if !follow || !metadata.is_symlink() {
                return Ok(filestat(&metadata));
            }
        }
        Ok(filestat(&self.dir.metadata(path)?))
    }

    pub fn set_times(&self, path: &str, follow: bool, times: NewTimes) -> Result {
        let (accessed, modified) = (time_spec(times.accessed), time_spec(times.modified));
        // cap-std's own way to follow a link opens the file, which blocks on a named pipe.
        self.at_target(path, follow, |path| self.dir.set_symlink_times(path, accessed, modified))
    }

    pub fn link(&self, path: &str, follow: bool, to: &Self, new_path: &str) -> Result {
        self.at_target(path, follow, |path| self.dir.hard_link(path, &to.dir, new_path))
    }

    /// Applies an operation that never follows a final link to `path`, or to what it leads to.
    fn at_target(&self, path: &str, follow: bool, operation: impl FnOnce(&Path) -> io::Result<()>) -> Result {
        if follow && self.stat(path, false)?.filetype == Filetype::SymbolicLink {
            return Ok(operation(&self.dir.canonicalize(path)?)?);
        }
        Ok(operation(path.as_ref())?)
    }

    pub fn rename(&self, path: &str, to: &Self, new_path: &str) -> Result {
        // cap-std drops the slash that says that only a directory may get this name.
        if new_path.ends_with('/') && self.stat(path, false)?.filetype != Filetype::Directory {
            return Err(Errno::NotDir);
        }
        Ok(self.dir.rename(path, &to.dir, new_path)?)
    }

    /// An absolute target is refused: it could mislead the host's own programs later.
    pub fn symlink(&self, target: &str, path: &str) -> Result {
        Ok(self.dir.symlink(target, path)?)
    }

    pub fn read_link(&self, path: &str) -> Result<Vec<u8>> {
        Ok(self.dir.read_link(path)?.into_os_string().into_vec())
    }

    pub fn create_directory(&self, path: &str) -> Result {
        Ok(self.dir.create_dir(path)?)
    }

    pub fn remove_directory(&self, path: &str) -> Result {
        let trimmed = path.trim_end_matches('/');
        Ok(self.dir.remove_dir(if trimmed.is_empty() { path } else { trimmed })?)
    }

    pub fn unlink_file(&self, path: &str) -> Result {
        Ok(self.dir.remove_file(path)?)
    }

    /// The entries from number `cookie` on. The directory is read afresh when the listing starts over.
    pub fn entries(&self, cookie: u64, sorted: bool, waiter: Waiter<'_>) -> Result<Ref<'_, [Entry]>> {
        if cookie == 0 || self.listing.borrow().is_empty() {
            let listing = self.list(sorted, waiter)?;
            self.listing_size.set(listing.iter().map(|entry| size_of::<Entry>() + entry.name.len()).sum());
            self.listing.replace(listing);
        }
        let first = usize::try_from(cookie).unwrap_or(usize::MAX);
        Ok(Ref::map(self.listing.borrow(), |listing| listing.get(first..).unwrap_or_default()))
    }

    /// About how much memory the kept listing takes.
    pub fn listing_size(&self) -> usize {
        self.listing_size.get()
    }

    /// A listing that goes on after this reads the directory again.
    pub fn forget_listing(&self) {
        self.listing.take();
        self.listing_size.set(0);
    }

    fn list(&self, sorted: bool, waiter: Waiter<'_>) -> Result<Vec<Entry>> {
        // Nothing above a directory can be reached through it, so it is its own parent, as a root is.
        let inode = self.inode().stat()?.inode;
        let mut entries =
            Vec::from([".", ".."].map(|name| Entry { name: name.into(), inode, filetype: Filetype::Directory }));
        for entry in self.dir.entries()? {
            waiter.check()?;
            let entry = entry?;
            let filetype = entry.file_type().map_or(Filetype::Unknown, filetype);
            entries.push(Entry { name: entry.file_name().into_vec(), inode: entry.ino(), filetype });
        }
        if sorted {
            entries[2..].sort_unstable_by(|left, right| left.name.cmp(&right.name));
        }
        Ok(entries)
    }
}

impl OpenRequest {
    fn options(&self) -> OpenOptions {
        let create = self.how.contains(OpenFlags::CREATE);
        let truncate = self.how.contains(OpenFlags::TRUNCATE);
        // cap-std creates and truncates only with write access. The descriptor's rights still withhold it.
        let write = self.write || create || truncate;
        let mut extra = OFlags::NOCTTY;
        extra.set(OFlags::DIRECTORY, self.how.contains(OpenFlags::DIRECTORY));
        extra.set(OFlags::APPEND, self.flags.contains(FdFlags::APPEND));
        let mut options = OpenOptions::new();
        options
            .read(self.read || !write)
            .write(write)
            .create(create)
            .create_new(create && self.how.contains(OpenFlags::EXCLUSIVE))
            .truncate(truncate)
            .follow(if self.follow { FollowSymlinks::Yes } else { FollowSymlinks::No })
            .sync(self.flags.contains(FdFlags::SYNC))
            .dsync(self.flags.contains(FdFlags::DSYNC))
            .rsync(self.flags.contains(FdFlags::RSYNC))
            // Any waiting is done here, where a timeout can end it.
            .nonblock(true)
            .custom_flags(extra.bits() as i32);
        options
    }
}

/// Whether the path's form alone says that it is a directory, in which case POSIX follows a final link.
fn names_directory(path: &str) -> bool {
    path.ends_with('/') || path.ends_with("/.")
}

fn time_spec(time: NewTime) -> Option<SystemTimeSpec> {
    match time {
        NewTime::Keep => None,
        NewTime::Now => Some(SystemTimeSpec::SymbolicNow),
        NewTime::At(time) => {
            Some(SystemTimeSpec::Absolute(cap_std::time::SystemTime::from_std(UNIX_EPOCH + Duration::from_nanos(time))))
        }
    }
}
