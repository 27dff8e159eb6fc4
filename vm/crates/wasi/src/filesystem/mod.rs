//! Directories that are not the system's: in memory, or an embedder's own.
//!
//! [`WasiCtxBuilder::preopened_node`](crate::WasiCtxBuilder::preopened_node) grants one, for every version of WASI.
//!
//! ```
//! use mimeo::wasi::{FsPerms, MemoryDir, WasiCtxBuilder};
//!
//! let scratch = MemoryDir::new(1 << 20);
//! scratch.write("in/names.txt", "Ada\n")?;
//! let wasi = WasiCtxBuilder::new().preopened_node(scratch.clone(), "/tmp", FsPerms::ReadWrite).build_p1();
//! assert_eq!(scratch.read("in/names.txt")?, b"Ada\n");
//! # Ok::<(), std::io::Error>(())
//! ```

mod memory;
mod tree;

use std::any::Any;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::SystemTime;

pub use self::memory::MemoryDir;
pub use crate::FsPerms;

/// What a [`Node`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeKind {
    /// Has bytes.
    File,
    /// Has named nodes.
    Directory,
    /// Has a path.
    Symlink,
}

/// A node's attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// What it is.
    pub kind: NodeKind,
    /// Tells it from every other node of its device.
    pub inode: u64,
    /// Tells its file system from the others that the guest has.
    pub device: u64,
    /// In bytes.
    pub size: u64,
    /// How many names it has.
    pub links: u64,
    /// When it was last read.
    pub accessed: SystemTime,
    /// When its contents last changed.
    pub modified: SystemTime,
    /// When its contents or attributes last changed.
    pub changed: SystemTime,
}

impl Metadata {
    /// On device 0, with one name, and with all times at the start of 1970.
    pub fn new(kind: NodeKind, inode: u64, size: u64) -> Self {
        let time = SystemTime::UNIX_EPOCH;
        Self { kind, inode, device: 0, size, links: 1, accessed: time, modified: time, changed: time }
    }
}

/// What [`Node::create`] is to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NewNode<'a> {
    /// An empty file.
    File,
    /// An empty directory.
    Directory,
    /// A symbolic link with this relative target.
    Symlink(&'a str),
}

/// A file, a directory or a symbolic link. A tree that can only be read needs the first four methods.
///
/// Mimeo resolves paths, keeps them within the grant and checks permissions. So a method is called only on the kind of
/// node that it is for, and a name is 1 to 255 bytes, has no `/` or NUL, and is not `.` or `..`. An error reaches the
/// guest by its [`ErrorKind`] or its system code. A timeout cannot end a method that blocks.
///
/// ```
/// use std::{io, sync::Arc};
/// use mimeo::wasi::filesystem::{Metadata, Node, NodeKind};
///
/// struct Motto;
/// impl Node for Motto {
///     fn metadata(&self) -> io::Result<Metadata> {
///         Ok(Metadata::new(NodeKind::File, 2, 5))
///     }
///     fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
///         io::Read::read(&mut &b"hello"[offset.min(5) as usize..], buffer)
///     }
/// }
///
/// struct Root;
/// impl Node for Root {
///     fn metadata(&self) -> io::Result<Metadata> {
///         Ok(Metadata::new(NodeKind::Directory, 1, 0))
///     }
///     fn lookup(&self, name: &str) -> io::Result<Arc<dyn Node>> {
///         if name == "motto" { Ok(Arc::new(Motto)) } else { Err(io::ErrorKind::NotFound.into()) }
///     }
///     fn list(&self, entry: &mut dyn FnMut(&str, NodeKind, u64)) -> io::Result<()> {
///         Ok(entry("motto", NodeKind::File, 2))
///     }
/// }
///
/// let root: Arc<dyn Node> = Arc::new(Root);
/// mimeo::wasi::WasiCtxBuilder::new().preopened_node(root, "/etc", mimeo::wasi::FsPerms::ReadOnly);
/// ```
#[allow(unused_variables, reason = "the defaults refuse")]
pub trait Node: Any + Send + Sync {
    /// Its attributes.
    fn metadata(&self) -> io::Result<Metadata>;

    /// A directory's entry with this name, or [`ErrorKind::NotFound`].
    fn lookup(&self, name: &str) -> io::Result<Arc<dyn Node>> {
        Err(ErrorKind::Unsupported.into())
    }

    /// Gives `entry` the name, kind and inode of each of a directory's entries, in any order.
    fn list(&self, entry: &mut dyn FnMut(&str, NodeKind, u64)) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    /// Reads a file's bytes from `offset` on, and says how many. That is 0 at its end and beyond.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        Err(ErrorKind::Unsupported.into())
    }

    /// A link's target.
    fn read_link(&self) -> io::Result<String> {
        Err(ErrorKind::Unsupported.into())
    }

    /// Writes some of `bytes` to a file, and says how many. A gap before `offset` reads as zeros.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        read_only()
    }

    /// The same at a file's end. Override this if several threads may append at once.
    fn append(&self, bytes: &[u8]) -> io::Result<usize> {
        self.write_at(bytes, self.metadata()?.size)
    }

    /// Cuts a file short, or extends it with zeros.
    fn set_size(&self, size: u64) -> io::Result<()> {
        read_only()
    }

    /// Changes the times that are given.
    fn set_times(&self, accessed: Option<SystemTime>, modified: Option<SystemTime>) -> io::Result<()> {
        read_only()
    }

    /// Makes what has been written durable.
    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    /// Adds an entry to a directory, or gives [`ErrorKind::AlreadyExists`].
    fn create(&self, name: &str, node: NewNode<'_>) -> io::Result<Arc<dyn Node>> {
        read_only()
    }

    /// Removes an entry of a directory. If that is a directory with entries, gives [`ErrorKind::DirectoryNotEmpty`].
    fn remove(&self, name: &str) -> io::Result<()> {
        read_only()
    }

    /// Moves an entry to the directory `to`, replacing what has the new name, as POSIX's `rename` does.
    ///
    /// `to` can be cast through [`Any`]; if it is of another file system, give [`ErrorKind::CrossesDevices`].
    fn rename(&self, name: &str, to: &dyn Node, new_name: &str) -> io::Result<()> {
        read_only()
    }

    /// Adds an entry for `node`, which has another name already and is not a directory. It too may be foreign.
    fn link(&self, name: &str, node: &dyn Node) -> io::Result<()> {
        read_only()
    }
}

fn read_only<T>() -> io::Result<T> {
    Err(ErrorKind::ReadOnlyFilesystem.into())
}
