//! The contents of a file system in memory, and the account of the room that they take.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, ErrorKind};
use std::time::SystemTime;

use super::{Metadata, NewNode, NodeKind};

/// What a node and a name each count as, beyond their bytes.
const OVERHEAD: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Id(pub u64);

pub(super) const ROOT: Id = Id(1);

pub(super) enum Contents {
    File(Vec<u8>),
    Directory { entries: BTreeMap<Box<str>, Id>, parent: Id },
    Symlink(Box<str>),
}

pub(super) struct Inode {
    pub contents: Contents,
    names: u64,
    /// It outlives its last name for as long as it has these.
    handles: u64,
    pub accessed: SystemTime,
    pub modified: SystemTime,
    pub changed: SystemTime,
}

pub(super) struct Tree {
    inodes: HashMap<Id, Inode>,
    last_id: Id,
    pub used: u64,
    limit: u64,
}

impl Inode {
    fn new(contents: Contents) -> Self {
        let now = SystemTime::now();
        Self { contents, names: 0, handles: 0, accessed: now, modified: now, changed: now }
    }

    pub fn kind(&self) -> NodeKind {
        match self.contents {
            Contents::File(_) => NodeKind::File,
            Contents::Directory { .. } => NodeKind::Directory,
            Contents::Symlink(_) => NodeKind::Symlink,
        }
    }

    fn size(&self) -> u64 {
        match &self.contents {
            Contents::File(bytes) => bytes.len() as u64,
            Contents::Directory { .. } => 0,
            Contents::Symlink(target) => target.len() as u64,
        }
    }

    fn touch(&mut self) {
        self.modified = SystemTime::now();
        self.changed = self.modified;
    }
}

impl Tree {
    pub fn new(limit: u64) -> Self {
        let root = Inode { names: 1, ..Inode::new(Contents::Directory { entries: BTreeMap::new(), parent: ROOT }) };
        Self { inodes: HashMap::from([(ROOT, root)]), last_id: ROOT, used: 0, limit: limit.min(i64::MAX as u64) }
    }

    pub fn inode(&self, id: Id) -> &Inode {
        &self.inodes[&id]
    }

    pub fn inode_mut(&mut self, id: Id) -> &mut Inode {
        self.inodes.get_mut(&id).expect("a name or a handle keeps it")
    }

    pub fn metadata(&self, id: Id, device: u64) -> Metadata {
        let inode @ &Inode { names, accessed, modified, changed, .. } = self.inode(id);
        Metadata {
            kind: inode.kind(),
            inode: id.0,
            device,
            size: inode.size(),
            links: names,
            accessed,
            modified,
            changed,
        }
    }

    pub fn hold(&mut self, id: Id) {
        self.inode_mut(id).handles += 1;
    }

    pub fn release(&mut self, id: Id) {
        self.inode_mut(id).handles -= 1;
        self.free_if_unreachable(id);
    }

    fn free_if_unreachable(&mut self, id: Id) {
        if let inode @ Inode { names: 0, handles: 0, .. } = self.inode(id) {
            self.used -= OVERHEAD + inode.size();
            self.inodes.remove(&id);
        }
    }

    fn check_room(&self, bytes: u64) -> io::Result<()> {
        if bytes > self.limit - self.used { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    pub fn bytes(&self, file: Id) -> io::Result<&[u8]> {
        if let Contents::File(bytes) = &self.inode(file).contents {
            Ok(bytes)
        } else {
            Err(ErrorKind::IsADirectory.into())
        }
    }

    pub fn resize(&mut self, file: Id, size: u64) -> io::Result<&mut [u8]> {
        let old = self.bytes(file)?.len() as u64;
        self.check_room(size.saturating_sub(old))?;
        let length = usize::try_from(size).or(Err(ErrorKind::StorageFull))?;
        let inode = self.inodes.get_mut(&file).expect("it has just been read");
        inode.touch();
        let Contents::File(bytes) = &mut inode.contents else { unreachable!("it has bytes") };
        bytes.try_reserve(length.saturating_sub(bytes.len())).or(Err(ErrorKind::StorageFull))?;
        bytes.resize(length, 0);
        if length < bytes.capacity() / 2 {
            bytes.shrink_to_fit();
        }
        self.used = self.used - old + size;
        Ok(bytes)
    }

    /// Writes as much as there is room for.
    pub fn write(&mut self, file: Id, bytes: &[u8], offset: u64) -> io::Result<usize> {
        let size = self.bytes(file)?.len() as u64;
        let count = (size + (self.limit - self.used)).saturating_sub(offset).min(bytes.len() as u64) as usize;
        match count {
            0 if bytes.is_empty() => {}
            0 => return Err(ErrorKind::StorageFull.into()),
            _ => {
                let contents = self.resize(file, size.max(offset + count as u64))?;
                contents[offset as usize..][..count].copy_from_slice(&bytes[..count]);
            }
        }
        Ok(count)
    }

    pub fn entries(&self, directory: Id) -> io::Result<&BTreeMap<Box<str>, Id>> {
        match &self.inode(directory).contents {
            Contents::Directory { entries, .. } => Ok(entries),
            _ => Err(ErrorKind::NotADirectory.into()),
        }
    }

    pub fn lookup(&self, directory: Id, name: &str) -> io::Result<Id> {
        Ok(*self.entries(directory)?.get(name).ok_or(ErrorKind::NotFound)?)
    }

    /// What has this name in a directory that can take an entry. One that has been removed cannot.
    fn occupant(&self, directory: Id, name: &str) -> io::Result<Option<Id>> {
        let occupant = self.entries(directory)?.get(name).copied();
        if self.inode(directory).names == 0 { Err(ErrorKind::NotFound.into()) } else { Ok(occupant) }
    }

    fn check_free(&self, directory: Id, name: &str) -> io::Result<()> {
        self.occupant(directory, name)?.map_or(Ok(()), |_| Err(ErrorKind::AlreadyExists.into()))
    }

    fn check_empty(&self, id: Id) -> io::Result<()> {
        let has_entries = self.entries(id).is_ok_and(|entries| !entries.is_empty());
        if has_entries { Err(ErrorKind::DirectoryNotEmpty.into()) } else { Ok(()) }
    }

    pub fn create(&mut self, directory: Id, name: &str, node: NewNode<'_>) -> io::Result<Id> {
        self.check_free(directory, name)?;
        let inode = Inode::new(match node {
            NewNode::File => Contents::File(Vec::new()),
            NewNode::Directory => Contents::Directory { entries: BTreeMap::new(), parent: directory },
            NewNode::Symlink(target) => Contents::Symlink(target.into()),
        });
        self.check_room(OVERHEAD + inode.size() + cost_of(name))?;
        self.used += OVERHEAD + inode.size();
        self.last_id.0 += 1;
        self.inodes.insert(self.last_id, inode);
        self.enter(directory, name, self.last_id);
        Ok(self.last_id)
    }

    pub fn link(&mut self, directory: Id, name: &str, id: Id) -> io::Result<()> {
        self.check_free(directory, name)?;
        if self.inode(id).kind() == NodeKind::Directory {
            return Err(ErrorKind::PermissionDenied.into());
        }
        self.check_room(cost_of(name)).map(|()| self.enter(directory, name, id))
    }

    pub fn remove(&mut self, directory: Id, name: &str) -> io::Result<()> {
        self.check_empty(self.lookup(directory, name)?).map(|()| self.strike(directory, name))
    }

    pub fn rename(&mut self, (from, name): (Id, &str), (to, new_name): (Id, &str)) -> io::Result<()> {
        let (moved, replaced) = (self.lookup(from, name)?, self.occupant(to, new_name)?);
        if replaced == Some(moved) {
            return Ok(());
        }
        let is_directory = |id| self.inode(id).kind() == NodeKind::Directory;
        if from != to && self.is_within(to, moved) {
            return Err(ErrorKind::InvalidInput.into());
        }
        match replaced {
            Some(replaced) if self.is_within(from, replaced) => return Err(ErrorKind::DirectoryNotEmpty.into()),
            Some(replaced) if is_directory(moved) == is_directory(replaced) => self.check_empty(replaced)?,
            Some(_) if is_directory(moved) => return Err(ErrorKind::NotADirectory.into()),
            Some(_) => return Err(ErrorKind::IsADirectory.into()),
            None => self.check_room(cost_of(new_name).saturating_sub(cost_of(name)))?,
        }
        if replaced.is_some() {
            self.strike(to, new_name);
        }
        self.enter(to, new_name, moved);
        self.strike(from, name);
        Ok(())
    }

    fn is_within(&self, mut directory: Id, ancestor: Id) -> bool {
        while directory != ancestor
            && directory != ROOT
            && self.inode(ancestor).kind() == NodeKind::Directory
            && let Contents::Directory { parent, .. } = self.inode(directory).contents
        {
            directory = parent;
        }
        directory == ancestor
    }

    fn edit_entries<R>(&mut self, directory: Id, edit: impl FnOnce(&mut BTreeMap<Box<str>, Id>) -> R) -> R {
        let inode = self.inode_mut(directory);
        inode.touch();
        let Contents::Directory { entries, .. } = &mut inode.contents else { unreachable!("a name was sought in it") };
        edit(entries)
    }

    fn enter(&mut self, directory: Id, name: &str, id: Id) {
        self.edit_entries(directory, |entries| entries.insert(name.into(), id));
        self.used += cost_of(name);
        let inode = self.inode_mut(id);
        (inode.names, inode.changed) = (inode.names + 1, SystemTime::now());
        if let Contents::Directory { parent, .. } = &mut inode.contents {
            *parent = directory;
        }
    }

    fn strike(&mut self, directory: Id, name: &str) {
        let id = self.edit_entries(directory, |entries| entries.remove(name)).expect("it has been looked up");
        self.used -= cost_of(name);
        let inode = self.inode_mut(id);
        (inode.names, inode.changed) = (inode.names - 1, SystemTime::now());
        self.free_if_unreachable(id);
    }
}

fn cost_of(name: &str) -> u64 {
    OVERHEAD + name.len() as u64
}
