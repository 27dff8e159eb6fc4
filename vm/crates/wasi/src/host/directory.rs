//! Operations on the paths beneath a directory. cap-std resolves each of them, so none leads outside.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, UNIX_EPOCH};

use cap_fs_ext::{DirExt, SystemTimeSpec};
use cap_std::fs::Dir;
use rustix::fs::{Mode, OFlags};

use super::metadata::filestat;
use super::{Error, Filestat, Filetype, Inode, MAX_LINKS, NewTime, NewTimes, Result};

/// Opens something without permission to read it, where the system has a way.
pub(super) const SEARCH_ONLY: OFlags = cfg_select! {
    any(target_os = "linux", target_os = "android", target_os = "freebsd") => { OFlags::PATH }
    _ => { OFlags::empty() }
};
const AS_DIRECTORY: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

pub(crate) struct SystemDirectory {
    pub(super) dir: Dir,
    /// A second descriptor, if the first turns out to be for searching only.
    reopened: OnceLock<OwnedFd>,
}

impl SystemDirectory {
    pub(super) fn new(fd: OwnedFd) -> Self {
        Self { dir: Dir::from_std_file(fd.into()), reopened: OnceLock::new() }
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
        Inode::System(self.dir.as_fd())
    }

    /// The directory, for the operations that need it open for reading.
    pub fn readable_inode(&self) -> Result<Inode<'_>> {
        if let Some(fd) = self.reopened.get() {
            return Ok(Inode::System(fd.as_fd()));
        }
        if !rustix::fs::fcntl_getfl(&self.dir)?.intersects(SEARCH_ONLY) {
            return Ok(self.inode());
        }
        let fd = rustix::fs::openat(&self.dir, ".", AS_DIRECTORY, Mode::empty())?;
        Ok(Inode::System(self.reopened.get_or_init(|| fd).as_fd()))
    }

    /// The same directory, with a position of its own.
    pub fn reopen(&self) -> Result<Self> {
        Ok(Self::new(rustix::fs::openat(&self.dir, ".", AS_DIRECTORY, Mode::empty())?))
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
        Err(Error::Loop)
    }

    pub fn rename(&self, path: &str, to: &Self, new_path: &str) -> Result {
        // cap-std drops the slash that says that only a directory may get this name.
        if new_path.ends_with('/') && self.stat(path, false)?.filetype != Filetype::Directory {
            return Err(Error::NotDir);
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
