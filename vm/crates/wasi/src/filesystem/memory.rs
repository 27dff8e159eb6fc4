//! A directory that lives in memory.

use std::any::Any;
use std::fmt;
use std::io::{self, ErrorKind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use super::tree::{Contents, Id, ROOT, Tree};
use super::{Metadata, NewNode, Node, NodeKind};
use crate::host::is_plain_name;
use crate::pipe::lock;

/// A directory that lives in memory. Its clones share it, so the host can read what a guest has written.
///
/// The paths that the host gives are plain names between slashes, and no link in them is followed.
#[derive(Clone)]
pub struct MemoryDir(Arc<Volume>);

struct Volume {
    tree: Mutex<Tree>,
    device: u64,
}

/// Keeps a node alive.
struct Handle {
    volume: Arc<Volume>,
    id: Id,
}

impl MemoryDir {
    /// Makes an empty one that holds at most `limit` bytes, past which a guest gets `ENOSPC`.
    ///
    /// A file counts with its whole size, holes included. Each node and each name counts as 256 bytes more.
    pub fn new(limit: u64) -> Self {
        /// Far from the numbers that systems give their devices.
        static NEXT_DEVICE: AtomicU64 = AtomicU64::new(1 << 62);
        Self(Arc::new(Volume { tree: Mutex::new(Tree::new(limit)), device: NEXT_DEVICE.fetch_add(1, Relaxed) }))
    }

    /// The bytes that count towards its limit.
    pub fn used(&self) -> u64 {
        self.tree().used
    }

    /// A copy of a file's contents.
    pub fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let tree = self.tree();
        Ok(tree.bytes(find(&tree, path)?)?.to_vec())
    }

    /// Makes or replaces a file, and the directories that lead to it.
    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> io::Result<()> {
        let (mut tree, contents) = (self.tree(), contents.as_ref());
        let file = provide(&mut tree, path, NewNode::File)?;
        tree.resize(file, contents.len() as u64)?.copy_from_slice(contents);
        Ok(())
    }

    /// Makes a directory and those that lead to it, unless they exist.
    pub fn create_dir_all(&self, path: &str) -> io::Result<()> {
        let mut tree = self.tree();
        let directory = provide(&mut tree, path, NewNode::Directory)?;
        tree.entries(directory).map(drop)
    }

    /// The names in a directory, in order.
    pub fn read_dir(&self, path: &str) -> io::Result<Vec<String>> {
        let tree = self.tree();
        Ok(tree.entries(find(&tree, path)?)?.keys().map(ToString::to_string).collect())
    }

    /// The attributes of what a path names.
    pub fn metadata(&self, path: &str) -> io::Result<Metadata> {
        let tree = self.tree();
        Ok(tree.metadata(find(&tree, path)?, self.0.device))
    }

    fn tree(&self) -> MutexGuard<'_, Tree> {
        lock(&self.0.tree)
    }
}

fn names(path: &str) -> io::Result<Vec<&str>> {
    let names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    if names.iter().all(|name| is_plain_name(name)) { Ok(names) } else { Err(ErrorKind::InvalidFilename.into()) }
}

fn find(tree: &Tree, path: &str) -> io::Result<Id> {
    names(path)?.into_iter().try_fold(ROOT, |directory, name| tree.lookup(directory, name))
}

/// Finds what a path names, making whatever is missing on the way.
fn provide(tree: &mut Tree, path: &str, last: NewNode<'_>) -> io::Result<Id> {
    let names = names(path)?;
    names.iter().zip(1..).try_fold(ROOT, |directory, (name, count)| {
        let node = if count == names.len() { last } else { NewNode::Directory };
        tree.lookup(directory, name).or_else(|_| tree.create(directory, name, node))
    })
}

impl From<MemoryDir> for Arc<dyn Node> {
    fn from(directory: MemoryDir) -> Self {
        Handle::node(&directory.0, &mut directory.tree(), ROOT)
    }
}

impl fmt::Debug for MemoryDir {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("MemoryDir").field("used", &self.used()).finish_non_exhaustive()
    }
}

impl Handle {
    fn node(volume: &Arc<Volume>, tree: &mut Tree, id: Id) -> Arc<dyn Node> {
        tree.hold(id);
        Arc::new(Self { volume: Arc::clone(volume), id })
    }

    fn tree(&self) -> MutexGuard<'_, Tree> {
        lock(&self.volume.tree)
    }

    /// The id of a node of the same file system.
    fn id_of(&self, other: &dyn Node) -> io::Result<Id> {
        let other = (other as &dyn Any).downcast_ref::<Self>().filter(|it| Arc::ptr_eq(&it.volume, &self.volume));
        Ok(other.ok_or(ErrorKind::CrossesDevices)?.id)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.tree().release(self.id);
    }
}

impl Node for Handle {
    fn metadata(&self) -> io::Result<Metadata> {
        Ok(self.tree().metadata(self.id, self.volume.device))
    }

    fn lookup(&self, name: &str) -> io::Result<Arc<dyn Node>> {
        let mut tree = self.tree();
        tree.lookup(self.id, name).map(|id| Self::node(&self.volume, &mut tree, id))
    }

    fn list(&self, entry: &mut dyn FnMut(&str, NodeKind, u64)) -> io::Result<()> {
        let tree = self.tree();
        tree.entries(self.id)?.iter().for_each(|(name, &id)| entry(name, tree.inode(id).kind(), id.0));
        Ok(())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let tree = self.tree();
        let bytes = tree.bytes(self.id)?;
        io::Read::read(&mut &bytes[offset.min(bytes.len() as u64) as usize..], buffer)
    }

    fn read_link(&self) -> io::Result<String> {
        match &self.tree().inode(self.id).contents {
            Contents::Symlink(target) => Ok(target.to_string()),
            _ => Err(ErrorKind::InvalidInput.into()),
        }
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        self.tree().write(self.id, bytes, offset)
    }

    fn append(&self, bytes: &[u8]) -> io::Result<usize> {
        let mut tree = self.tree();
        let end = tree.bytes(self.id)?.len() as u64;
        tree.write(self.id, bytes, end)
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.tree().resize(self.id, size).map(drop)
    }

    fn set_times(&self, accessed: Option<SystemTime>, modified: Option<SystemTime>) -> io::Result<()> {
        let mut tree = self.tree();
        let inode = tree.inode_mut(self.id);
        inode.accessed = accessed.unwrap_or(inode.accessed);
        inode.modified = modified.unwrap_or(inode.modified);
        inode.changed = SystemTime::now();
        Ok(())
    }

    fn create(&self, name: &str, node: NewNode<'_>) -> io::Result<Arc<dyn Node>> {
        let mut tree = self.tree();
        tree.create(self.id, name, node).map(|id| Self::node(&self.volume, &mut tree, id))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.tree().remove(self.id, name)
    }

    fn rename(&self, name: &str, to: &dyn Node, new_name: &str) -> io::Result<()> {
        self.tree().rename((self.id, name), (self.id_of(to)?, new_name))
    }

    fn link(&self, name: &str, node: &dyn Node) -> io::Result<()> {
        self.tree().link(self.id, name, self.id_of(node)?)
    }
}
