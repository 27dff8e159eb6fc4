//! Open files and directories, whether the system or the embedder has them.

use std::io::{self, IoSlice, IoSliceMut};
use std::path::Path;
use std::sync::Arc;

use rustix::fs::SeekFrom;

use super::directory::SystemDirectory;
use super::file::SystemFile;
use super::supplied::{SuppliedDirectory, SuppliedFile};
use super::{
    Advice, Direction, Error, Event, FdFlags, Filestat, Filetype, Inode, NewTimes, OpenRequest, Opened, Result,
    StandardStream, Transfer, Waiter,
};
use crate::filesystem::Node;

pub(crate) enum File {
    System(SystemFile),
    Supplied(SuppliedFile),
}

pub(crate) enum Directory {
    System(SystemDirectory),
    Supplied(SuppliedDirectory),
}

/// Defines methods that both kinds have.
macro_rules! either {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) -> $result:ty;)*) => {$(
        pub fn $name(&self, $($parameter: $type),*) -> $result {
            match self {
                Self::System(it) => it.$name($($parameter),*),
                Self::Supplied(it) => it.$name($($parameter),*),
            }
        }
    )*};
}

impl File {
    either! {
        fn read(buffers: &mut [IoSliceMut<'_>], how: Transfer<'_>) -> Result<usize>;
        fn write(buffers: &mut [IoSlice<'_>], how: Transfer<'_>) -> Result<usize>;
        fn append(bytes: &[u8]) -> Result<usize>;
        fn seek(to: SeekFrom) -> Result<u64>;
        fn set_size(size: u64) -> Result;
    }

    pub fn inherited(stream: StandardStream) -> Self {
        Self::System(SystemFile::inherited(stream))
    }

    fn system(&self) -> Option<&SystemFile> {
        if let Self::System(file) = self { Some(file) } else { None }
    }

    pub fn inode(&self) -> Inode<'_> {
        match self {
            Self::System(file) => file.inode(),
            Self::Supplied(file) => Inode::Supplied(&*file.node),
        }
    }

    pub fn filetype(&self) -> Filetype {
        self.system().map_or(Filetype::RegularFile, SystemFile::filetype)
    }

    pub fn is_stream(&self) -> bool {
        self.system().is_some_and(SystemFile::is_stream)
    }

    pub fn is_terminal(&self) -> bool {
        self.system().is_some_and(SystemFile::is_terminal)
    }

    pub fn is_seekable(&self) -> bool {
        self.system().is_none_or(SystemFile::is_seekable)
    }

    pub fn event(&self, direction: Direction) -> Result<Event<'_>> {
        self.system().map_or(Ok(Event::Ready), |file| file.event(direction))
    }

    /// How many bytes a file that polls as ready would give at once, or 0 if that is unknown.
    pub fn available(&self) -> u64 {
        if let Some(stream) = self.system().filter(|file| file.is_stream()) {
            return stream.queued();
        }
        let size = self.inode().stat().map_or(0, |stat| stat.size);
        size.saturating_sub(self.seek(SeekFrom::Current(0)).unwrap_or(size))
    }

    pub fn inherited_flags(&self) -> FdFlags {
        self.system().map_or(FdFlags::empty(), SystemFile::inherited_flags)
    }

    pub fn set_append(&self, append: bool) -> Result {
        match self {
            Self::System(file) => file.set_append(append)?,
            Self::Supplied(file) => file.set_append(append),
        }
        Ok(())
    }

    /// Makes the file cover a range. Its blocks are not reserved, which could take long and fill the disk at once.
    pub fn allocate(&self, offset: u64, length: u64) -> Result {
        let (Ok(offset), Ok(length @ 1..)) = (i64::try_from(offset), i64::try_from(length)) else {
            return Err(Error::Invalid);
        };
        let end = offset.checked_add(length).ok_or(Error::FileTooBig)?.cast_unsigned();
        if end > self.inode().stat()?.size { self.set_size(end) } else { Ok(()) }
    }

    pub fn advise(&self, offset: u64, length: u64, advice: Advice) -> Result {
        self.system().map_or(Ok(()), |file| file.advise(offset, length, advice))
    }
}

impl Directory {
    either! {
        fn stat(path: &str, follow: bool) -> Result<Filestat>;
        fn set_times(path: &str, follow: bool, times: NewTimes) -> Result;
        fn symlink(target: &str, path: &str) -> Result;
        fn read_link(path: &str) -> Result<Vec<u8>>;
        fn create_directory(path: &str) -> Result;
        fn remove_directory(path: &str) -> Result;
        fn unlink_file(path: &str) -> Result;
    }

    pub fn grant(path: &Path) -> io::Result<Self> {
        SystemDirectory::grant(path).map(Self::System)
    }

    pub fn of_node(node: Arc<dyn Node>) -> Self {
        Self::Supplied(SuppliedDirectory(node))
    }

    pub fn inode(&self) -> Inode<'_> {
        match self {
            Self::System(directory) => directory.inode(),
            Self::Supplied(directory) => Inode::Supplied(&*directory.0),
        }
    }

    pub fn readable_inode(&self) -> Result<Inode<'_>> {
        if let Self::System(directory) = self { directory.readable_inode() } else { Ok(self.inode()) }
    }

    pub fn reopen(&self) -> Result<Self> {
        match self {
            Self::System(directory) => directory.reopen().map(Self::System),
            Self::Supplied(directory) => Ok(Self::Supplied(directory.clone())),
        }
    }

    pub fn open(&self, path: &str, request: &OpenRequest, waiter: Waiter<'_>) -> Result<Opened> {
        match self {
            Self::System(directory) => directory.open(path, request, waiter),
            Self::Supplied(directory) => directory.open(path, request),
        }
    }

    pub fn link(&self, path: &str, follow: bool, to: &Self, new_path: &str) -> Result {
        match (self, to) {
            (Self::System(from), Self::System(to)) => from.link(path, follow, to, new_path),
            (Self::Supplied(from), Self::Supplied(to)) => from.link(path, follow, to, new_path),
            _ => Err(Error::CrossDevice),
        }
    }

    pub fn rename(&self, path: &str, to: &Self, new_path: &str) -> Result {
        match (self, to) {
            (Self::System(from), Self::System(to)) => from.rename(path, to, new_path),
            (Self::Supplied(from), Self::Supplied(to)) => from.rename(path, to, new_path),
            _ => Err(Error::CrossDevice),
        }
    }
}
