//! Operations on the paths beneath a directory. cap-std resolves each of them, so none leads outside.

use std::cell::{OnceCell, RefCell, RefMut};
use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use cap_fs_ext::{DirExt, SystemTimeSpec};
use cap_std::fs::Dir;
use rustix::fs::{Mode, OFlags};

use super::listing::{Entry, Listing};
use super::metadata::filestat;
use super::{Inode, ListingBudget, Waiter};
use crate::abi::{Filestat, Filetype, NewTime, NewTimes};
use crate::errno::{Errno, Result};

/// Opens something without permission to read it, where the system has a way.
pub(super) const SEARCH_ONLY: OFlags = cfg_select! {
    any(target_os = "linux", target_os = "android", target_os = "freebsd") => { OFlags::PATH }
    _ => { OFlags::empty() }
};
const AS_DIRECTORY: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);
/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

pub(crate) struct Directory {
    pub(super) dir: Dir,
    /// A second descriptor, if the first turns out to be for searching only.
    reopened: OnceCell<OwnedFd>,
    /// The listing that the guest began last.
    listing: RefCell<Option<Box<Listing>>>,
}

/// The entries of a directory from some cookie on.
pub(crate) struct Entries<'a> {
    directory: BorrowedFd<'a>,
    listing: RefMut<'a, Listing>,
    cookie: u64,
}

impl Entries<'_> {
    /// The next entry, with the cookie of the one after it.
    pub fn read(&mut self, waiter: Waiter<'_>) -> Result<Option<(&Entry, u64)>> {
        let Some(entry) = self.listing.get(self.directory, self.cookie, waiter)? else { return Ok(None) };
        self.cookie += 1;
        Ok(Some((entry, self.cookie)))
    }
}

impl Directory {
    pub(super) fn new(fd: OwnedFd) -> Self {
        Self { dir: Dir::from_std_file(fd.into()), reopened: OnceCell::new(), listing: RefCell::default() }
    }

    /// Opens a directory anywhere on the host, on the embedder's authority. It must be readable or searchable.
    pub fn grant(path: &Path) -> io::Result<Self> {
        Ok(Self::new(match rustix::fs::open(path, AS_DIRECTORY, Mode::empty()) {
            Err(rustix::io::Errno::ACCESS) => {
                rustix::fs::open(path.join("."), AS_DIRECTORY | SEARCH_ONLY, Mode::empty())?
            }
            outcome => outcome?,
        }))
    }

    pub fn inode(&self) -> Inode<'_> {
        Inode(self.dir.as_fd())
    }

    /// The directory, for the operations that need it open for reading.
    pub fn readable_inode(&self) -> Result<Inode<'_>> {
        if let Some(fd) = self.reopened.get() {
            return Ok(Inode(fd.as_fd()));
        }
        if !rustix::fs::fcntl_getfl(&self.dir)?.intersects(SEARCH_ONLY) {
            return Ok(self.inode());
        }
        let fd = rustix::fs::openat(&self.dir, ".", AS_DIRECTORY, Mode::empty())?;
        Ok(Inode(self.reopened.get_or_init(|| fd).as_fd()))
    }

    pub fn stat(&self, path: &str, follow: bool) -> Result<Filestat> {
        let follow = follow || names_directory(path.as_ref());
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
        if follow || path.ends_with('/') {
            return Ok(operation(&self.target(path)?)?);
        }
        Ok(operation(path.as_ref())?)
    }

    /// A path to what `path` leads to, which ends in neither a link nor a slash.
    ///
    /// cap-std's `canonicalize` may open the file, which blocks on a named pipe.
    pub(super) fn target(&self, path: &str) -> Result<PathBuf> {
        if self.stat(path, false)?.filetype != Filetype::SymbolicLink && !path.ends_with('/') {
            return Ok(path.into());
        }
        // This refuses a file where a slash demands a directory.
        self.dir.metadata(path)?;
        let mut path = PathBuf::from(path);
        for _ in 0..=MAX_LINKS {
            let trimmed = without_final_slashes(&path);
            if names_directory(trimmed) || !self.dir.symlink_metadata(trimmed)?.is_symlink() {
                return Ok(trimmed.into());
            }
            path = trimmed.with_file_name(self.dir.read_link(trimmed)?);
        }
        Err(Errno::Loop)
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
        Ok(self.dir.remove_dir(without_final_slashes(path.as_ref()))?)
    }

    pub fn unlink_file(&self, path: &str) -> Result {
        Ok(self.dir.remove_file(path)?)
    }

    /// The directory is read afresh when the cookie is 0.
    pub fn entries(&self, cookie: u64, sorted: bool, budget: &ListingBudget) -> Result<Entries<'_>> {
        let directory = self.readable_inode()?.0;
        let mut place = self.listing.borrow_mut();
        let kept = place.take().filter(|_| cookie != 0);
        let listing = kept.map_or_else(|| Listing::start(directory, sorted, budget).map(Box::new), Ok)?;
        Ok(Entries { directory, listing: RefMut::map(place, |place| &mut **place.insert(listing)), cookie })
    }
}

fn without_final_slashes(path: &Path) -> &Path {
    let bytes = path.as_os_str().as_bytes();
    let length = bytes.iter().rposition(|&byte| byte != b'/').map_or(bytes.len(), |last| last + 1);
    OsStr::from_bytes(&bytes[..length]).as_ref()
}

/// Whether the path's form alone says that it is a directory, in which case POSIX follows a final link.
fn names_directory(path: &Path) -> bool {
    matches!(path.as_os_str().as_bytes(), [.., b'/'] | [.., b'/', b'.'])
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
