//! The table of what a guest has open, through which every use is checked.

use std::borrow::Cow;
use std::mem;
use std::sync::{Arc, Mutex};

use super::abi::{Fd, Rights};
use crate::FsPerms;
use crate::context::{Grant, Preopens};
use crate::host::{Directory, Error, FdFlags, File, Listing, Object, Permit, Result};
use crate::pipe::lock;

#[derive(Clone)]
pub(super) enum Origin {
    /// With the number that it had at first.
    StandardStream(u8),
    /// A directory that the embedder granted, with the guest's name for it.
    Grant(Box<str>),
    Opened {
        _permit: Arc<Permit>,
    },
}

#[derive(Clone)]
pub(super) struct Descriptor {
    pub object: Object,
    pub origin: Origin,
    pub flags: FdFlags,
    pub rights: Rights,
    pub inheritable_rights: Rights,
    /// Kept apart from the rights: C libraries silently trim a request to the rights that they see, so that
    /// opening a file for writing would seem to succeed.
    pub perms: FsPerms,
    /// The listing that the guest began last.
    pub listing: Option<Arc<Mutex<Listing>>>,
}

impl Descriptor {
    /// The stream may be a file that others write too, so the guest may not truncate it or change its times.
    pub fn standard_stream(number: u8, object: Object) -> Self {
        let mut rights = Rights::STREAM | if number == 0 { Rights::READ } else { Rights::WRITE };
        rights.set(Rights::POSITION | Rights::FLUSH | Rights::ADVISE, matches!(object, Object::File(_)));
        Self {
            object,
            origin: Origin::StandardStream(number),
            flags: FdFlags::empty(),
            rights,
            inheritable_rights: Rights::empty(),
            perms: FsPerms::ReadWrite,
            listing: None,
        }
    }

    pub fn grant(Grant { directory, name, perms }: Grant) -> Self {
        Self {
            object: Object::Directory(directory),
            origin: Origin::Grant(name),
            flags: FdFlags::empty(),
            rights: Rights::DIRECTORY,
            inheritable_rights: Rights::all(),
            perms,
            listing: None,
        }
    }

    pub fn flags_in_effect(&self) -> FdFlags {
        if let Object::File(file) = &self.object { self.flags | file.inherited_flags() } else { self.flags }
    }

    /// C libraries pass `ENOTCAPABLE` on to programs that do not know it, so it is kept for rights that were given up.
    pub fn require(&self, needed: Rights) -> Result {
        let missing = needed - self.rights;
        if missing.intersects(Rights::READ | Rights::WRITE) {
            // POSIX's answer for a file that is not open in that direction.
            return Err(Error::BadFd);
        }
        self.require_perms(needed)?;
        match missing {
            _ if missing.is_empty() => Ok(()),
            _ if missing.intersects(Rights::WRITING) && !self.rights.contains(Rights::WRITE) => Err(Error::BadFd),
            _ if missing.intersects(Rights::MUTATING) && matches!(self.origin, Origin::StandardStream(_)) => {
                Err(Error::NotPermitted)
            }
            _ => Err(Error::NotCapable),
        }
    }

    pub fn require_perms(&self, needed: Rights) -> Result {
        match self.perms {
            FsPerms::ReadOnly if needed.intersects(Rights::MUTATING) => Err(Error::NotPermitted),
            FsPerms::ReadOnly | FsPerms::ReadWrite => Ok(()),
        }
    }

    /// The file behind an operation that needs a position or a size.
    pub fn file(&self, needed: Rights) -> Result<&File> {
        match &self.object {
            Object::File(file) => self.require(needed).map(|()| &**file),
            Object::Directory(_) => Err(Error::BadFd),
            Object::Reader(_) | Object::Writer(_) => Err(Error::NotSeekable),
        }
    }

    pub fn directory(&self, needed: Rights) -> Result<&Arc<Directory>> {
        match &self.object {
            Object::Directory(directory) => self.require(needed).map(|()| directory),
            _ => Err(Error::NotDir),
        }
    }
}

pub(super) enum Descriptors {
    Own(Table),
    /// Several threads use it. None holds the lock during a system call, so one that is blocked holds up no other.
    Shared(Arc<Mutex<Table>>),
}

impl Descriptors {
    /// A second way to the same table.
    pub fn share(&mut self) -> Self {
        let shared = match self {
            Self::Own(table) => Arc::new(Mutex::new(mem::take(table))),
            Self::Shared(shared) => Arc::clone(shared),
        };
        *self = Self::Shared(Arc::clone(&shared));
        Self::Shared(shared)
    }

    /// What it gives stays open for as long as it is held, even if another thread closes its number.
    #[inline]
    pub fn get(&self, fd: Fd) -> Result<Cow<'_, Descriptor>> {
        match self {
            Self::Own(table) => table.get(fd).map(Cow::Borrowed),
            Self::Shared(shared) => lock(shared).get(fd).cloned().map(Cow::Owned),
        }
    }

    pub fn edit<R>(&mut self, edit: impl FnOnce(&mut Table) -> R) -> R {
        match self {
            Self::Own(table) => edit(table),
            Self::Shared(shared) => edit(&mut lock(shared)),
        }
    }
}

#[derive(Default)]
pub(super) struct Table {
    slots: Vec<Option<Descriptor>>,
    /// No slot below this one is free.
    search_from: usize,
}

impl Table {
    pub fn new(initial: impl Iterator<Item = Descriptor>) -> Self {
        Self::of_slots(initial.map(Some).collect())
    }

    pub fn of_slots(slots: Vec<Option<Descriptor>>) -> Self {
        Self { slots, search_from: 0 }
    }

    pub fn slots(&self) -> &[Option<Descriptor>] {
        &self.slots
    }

    /// The standard streams and the grants that are still open.
    pub fn preopens(&self) -> Preopens {
        let mut preopens = Preopens::default();
        for (fd, descriptor) in self.slots.iter().enumerate().filter_map(|(fd, slot)| Some((fd, slot.as_ref()?))) {
            match (fd, &descriptor.origin, descriptor.object.clone()) {
                (0, Origin::StandardStream(_), object) => preopens.stdin = object,
                (1, Origin::StandardStream(_), object) => preopens.stdout = object,
                (2, Origin::StandardStream(_), object) => preopens.stderr = object,
                (_, Origin::Grant(name), Object::Directory(directory)) => {
                    preopens.directories.push(Grant { directory, name: name.clone(), perms: descriptor.perms });
                }
                _ => {}
            }
        }
        preopens
    }

    pub fn get(&self, fd: Fd) -> Result<&Descriptor> {
        self.slots.get(fd.0 as usize).and_then(Option::as_ref).ok_or(Error::BadFd)
    }

    pub fn get_mut(&mut self, fd: Fd) -> Result<&mut Descriptor> {
        self.slots.get_mut(fd.0 as usize).and_then(Option::as_mut).ok_or(Error::BadFd)
    }

    /// Gives it the lowest free number.
    pub fn insert(&mut self, descriptor: Descriptor) -> Fd {
        let free = (self.search_from..self.slots.len()).find(|&index| self.slots[index].is_none());
        let index = free.unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[index] = Some(descriptor);
        self.search_from = index + 1;
        Fd(index as u32)
    }

    /// Frees a number. Dropping what it stood for closes that.
    pub fn remove(&mut self, fd: Fd) -> Result<Descriptor> {
        let removed = self.slots.get_mut(fd.0 as usize).and_then(Option::take).ok_or(Error::BadFd)?;
        self.search_from = self.search_from.min(fd.0 as usize);
        Ok(removed)
    }

    /// Removes `to` and gives its number to `from`. Both must be open.
    pub fn renumber(&mut self, from: Fd, to: Fd) -> Result<Option<Descriptor>> {
        self.get(from)?;
        self.get(to)?;
        if from == to {
            return Ok(None);
        }
        self.slots.swap(from.0 as usize, to.0 as usize);
        self.remove(from).map(Some)
    }
}
