//! An open file or directory, through which every use is checked.

use std::sync::Arc;

use super::convert;
use crate::context::Grant;
use crate::host::{
    self, Direction, Directory, Error, FdFlags, File, Filetype, Inode, Listing, Object, OpenRequest, Opened, Permit,
    Result, Waiter,
};
use crate::p2::bindings::filesystem::types::{DescriptorFlags, DirectoryEntry, OpenFlags};
use crate::p2::io::{FileStream, Position};
use crate::{FsPerms, WasiCtx};

/// The resource `descriptor`.
pub struct Descriptor {
    kind: Kind,
    pub(crate) flags: DescriptorFlags,
    perms: FsPerms,
    /// A grant has none.
    permit: Option<Arc<Permit>>,
}

enum Kind {
    File(Arc<File>),
    Directory(Arc<Directory>),
}

impl Descriptor {
    pub(super) fn granted(grant: &Grant) -> Self {
        Self::of_directory(Arc::clone(&grant.directory), grant.perms, None)
    }

    /// What may be changed beneath a directory depends on its grant alone, since C libraries do not ask for the flag.
    fn of_directory(directory: Arc<Directory>, perms: FsPerms, permit: Option<Arc<Permit>>) -> Self {
        let flags = match perms {
            FsPerms::ReadOnly => DescriptorFlags::READ,
            FsPerms::ReadWrite => DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY,
        };
        Self { kind: Kind::Directory(directory), flags, perms, permit }
    }

    pub(crate) fn filetype(&self) -> Filetype {
        if let Kind::File(file) = &self.kind { file.filetype() } else { Filetype::Directory }
    }

    pub(super) fn inode(&self) -> Inode<'_> {
        match &self.kind {
            Kind::File(file) => file.inode(),
            Kind::Directory(directory) => directory.inode(),
        }
    }

    pub(super) fn flushable_inode(&self) -> Result<Inode<'_>> {
        if let Kind::Directory(directory) = &self.kind { directory.readable_inode() } else { Ok(self.inode()) }
    }

    /// Itself, if its grant lets the guest make changes.
    pub(super) fn mutable(&self) -> Result<&Self> {
        if self.perms == FsPerms::ReadWrite { Ok(self) } else { Err(Error::NotPermitted) }
    }

    pub(super) fn directory(&self) -> Result<&Directory> {
        if let Kind::Directory(directory) = &self.kind { Ok(directory) } else { Err(Error::NotDir) }
    }

    pub(super) fn mutable_directory(&self) -> Result<&Directory> {
        self.directory().and_then(|directory| self.mutable().map(|_| directory))
    }

    pub(super) fn file(&self, needed: DescriptorFlags) -> Result<&Arc<File>> {
        match &self.kind {
            Kind::File(file) if self.flags.contains(needed) => Ok(file),
            Kind::Directory(_) if needed == DescriptorFlags::READ => Err(Error::IsDir),
            _ => Err(Error::BadFd),
        }
    }

    pub(crate) fn stream(&self, direction: Direction, position: Position, ctx: &WasiCtx) -> Result<Box<FileStream>> {
        let file =
            self.file(if direction == Direction::Read { DescriptorFlags::READ } else { DescriptorFlags::WRITE })?;
        // C libraries count an offset for a pipe too.
        let position = if file.is_stream() { Position::Shared } else { position };
        let object = Object::File(Arc::clone(file));
        Ok(Box::new(FileStream::new(object, (direction, position), ctx.deterministic, self.permit.clone())))
    }

    pub(super) fn open(
        &self,
        (path, follow): (&str, bool),
        how: OpenFlags,
        mut flags: DescriptorFlags,
        ctx: &WasiCtx,
    ) -> Result<Self> {
        let directory = self.directory()?;
        let changes = how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE);
        if changes || flags.intersects(DescriptorFlags::WRITE | DescriptorFlags::MUTATE_DIRECTORY) {
            self.mutable()?;
        }
        if changes && how.contains(OpenFlags::DIRECTORY) {
            return Err(Error::Invalid);
        }
        let permit = Some(Arc::new(ctx.open_files.take()?));
        Ok(match directory.open(path, &request(follow, how, flags), Waiter::default())? {
            Opened::Directory(opened) => Self::of_directory(opened.into(), self.perms, permit),
            Opened::File(file) => {
                // With neither direction asked for, the file is open for reading, as with POSIX's zero flags.
                if !flags.contains(DescriptorFlags::WRITE) {
                    flags |= DescriptorFlags::READ;
                }
                flags &= !DescriptorFlags::MUTATE_DIRECTORY;
                Self { kind: Kind::File(file.into()), flags, perms: self.perms, permit }
            }
        })
    }

    pub(crate) fn entries(&self, ctx: &WasiCtx) -> Result<DirectoryEntries> {
        let permit = ctx.open_files.take()?;
        let directory = self.directory()?.reopen()?;
        let listing = Listing::start(directory.inode(), ctx.deterministic, &ctx.listings)?;
        Ok(DirectoryEntries { directory, listing, next: Listing::FIRST_NAMED, _permit: permit })
    }
}

/// Opening never waits. The first read of a named pipe waits for its writer instead.
fn request(follow: bool, how: OpenFlags, flags: DescriptorFlags) -> OpenRequest {
    let how_flags = [
        (OpenFlags::CREATE, host::OpenFlags::CREATE),
        (OpenFlags::DIRECTORY, host::OpenFlags::DIRECTORY),
        (OpenFlags::EXCLUSIVE, host::OpenFlags::EXCLUSIVE),
        (OpenFlags::TRUNCATE, host::OpenFlags::TRUNCATE),
    ];
    let sync_flags = [
        (DescriptorFlags::FILE_INTEGRITY_SYNC, FdFlags::SYNC),
        (DescriptorFlags::DATA_INTEGRITY_SYNC, FdFlags::DSYNC),
        (DescriptorFlags::REQUESTED_WRITE_SYNC, FdFlags::RSYNC),
    ];
    let synchronized = sync_flags.into_iter().filter_map(|(asked, flag)| flags.contains(asked).then_some(flag));
    OpenRequest {
        read: flags.contains(DescriptorFlags::READ),
        write: flags.contains(DescriptorFlags::WRITE),
        list: false,
        follow,
        how: how_flags.into_iter().filter_map(|(asked, flag)| how.contains(asked).then_some(flag)).collect(),
        flags: synchronized.chain([FdFlags::NONBLOCK]).collect(),
    }
}

/// The resource `directory-entry-stream`.
pub struct DirectoryEntries {
    directory: Directory,
    listing: Listing,
    next: u64,
    _permit: Permit,
}

impl DirectoryEntries {
    /// An entry whose name is not UTF-8 is an error, after which the listing goes on.
    pub(crate) fn read(&mut self) -> Result<Option<DirectoryEntry>> {
        let Some(entry) = self.listing.get(self.directory.inode(), self.next, Waiter::default())? else {
            return Ok(None);
        };
        self.next += 1;
        Ok(Some(DirectoryEntry {
            type_: convert::descriptor_type(entry.filetype),
            name: convert::text(entry.name.to_vec())?,
        }))
    }
}
