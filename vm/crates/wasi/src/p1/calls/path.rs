//! The calls that take a path beneath an open directory.

#![allow(clippy::too_many_arguments, reason = "WASI fixes the signatures")]

use std::sync::Arc;

use super::Call;
use crate::host::{Directory, Error, Object, OpenFlags, OpenRequest, Opened, Permit, Result, Timestamp, Waiter};
use crate::p1::abi::{Fd, LookupFlags, Pointer, Rights, filestat_record, flags, new_times};
use crate::p1::descriptor::{Descriptor, Origin};

impl Call<'_> {
    pub fn path_create_directory(&mut self, fd: Fd, path: Pointer, length: u32) -> Result {
        self.directory(fd, Rights::CREATE_DIRECTORY)?.create_directory(&self.memory.path(path, length)?)
    }

    pub fn path_remove_directory(&mut self, fd: Fd, path: Pointer, length: u32) -> Result {
        self.directory(fd, Rights::REMOVE_DIRECTORY)?.remove_directory(&self.memory.path(path, length)?)
    }

    pub fn path_unlink_file(&mut self, fd: Fd, path: Pointer, length: u32) -> Result {
        self.directory(fd, Rights::UNLINK_FILE)?.unlink_file(&self.memory.path(path, length)?)
    }

    pub fn path_filestat_get(&mut self, fd: Fd, lookup: u32, path: Pointer, length: u32, result: Pointer) -> Result {
        let stat = self.directory(fd, Rights::PATH_STAT)?.stat(&self.memory.path(path, length)?, follows(lookup)?)?;
        self.memory.write(result, &filestat_record(stat, self.version))
    }

    pub fn path_filestat_set_times(
        &mut self,
        fd: Fd,
        lookup: u32,
        path: Pointer,
        length: u32,
        accessed: Timestamp,
        modified: Timestamp,
        bits: u32,
    ) -> Result {
        let directory = self.directory(fd, Rights::PATH_SET_TIMES)?;
        let times = new_times(accessed, modified, bits)?;
        directory.set_times(&self.memory.path(path, length)?, follows(lookup)?, times)
    }

    pub fn path_link(
        &mut self,
        fd: Fd,
        lookup: u32,
        path: Pointer,
        length: u32,
        new_fd: Fd,
        new_path: Pointer,
        new_length: u32,
    ) -> Result {
        let (from, to) = (self.directory(fd, Rights::LINK_SOURCE)?, self.directory(new_fd, Rights::LINK_TARGET)?);
        from.link(&self.memory.path(path, length)?, follows(lookup)?, &to, &self.memory.path(new_path, new_length)?)
    }

    pub fn path_rename(
        &mut self,
        fd: Fd,
        path: Pointer,
        length: u32,
        new_fd: Fd,
        new_path: Pointer,
        new_length: u32,
    ) -> Result {
        let (from, to) = (self.directory(fd, Rights::RENAME_SOURCE)?, self.directory(new_fd, Rights::RENAME_TARGET)?);
        from.rename(&self.memory.path(path, length)?, &to, &self.memory.path(new_path, new_length)?)
    }

    pub fn path_symlink(&mut self, target: Pointer, target_length: u32, fd: Fd, path: Pointer, length: u32) -> Result {
        let directory = self.directory(fd, Rights::SYMLINK)?;
        directory.symlink(&self.memory.path(target, target_length)?, &self.memory.path(path, length)?)
    }

    /// As in POSIX, a target that does not fit is cut short.
    pub fn path_readlink(
        &mut self,
        fd: Fd,
        path: Pointer,
        length: u32,
        buffer: Pointer,
        capacity: u32,
        result: Pointer,
    ) -> Result {
        let mut target = self.directory(fd, Rights::READLINK)?.read_link(&self.memory.path(path, length)?)?;
        target.truncate(capacity as usize);
        self.memory.write(buffer, &target)?;
        self.memory.write(result, &(target.len() as u32).to_le_bytes())
    }

    /// Of the rights asked for, only reading, writing and listing count. Toolchains fill in the others loosely, so the new
    /// descriptor gets all that apply to it and that its directory may pass on.
    pub fn path_open(
        &mut self,
        fd: Fd,
        lookup: u32,
        path: Pointer,
        length: u32,
        how: u32,
        rights: u64,
        _inheritable: u64,
        fd_flags: u32,
        result: Pointer,
    ) -> Result {
        self.wasi.granted.directory_need.note_failed_open();
        self.wasi.descriptors.get(fd)?;
        let rights = Rights::from_bits_truncate(rights);
        let request = OpenRequest {
            read: rights.contains(Rights::READ),
            write: rights.contains(Rights::WRITE),
            list: rights.contains(Rights::READDIR),
            follow: follows(lookup)?,
            how: flags(how)?,
            flags: flags(fd_flags)?,
        };
        let (path, result) = (self.memory.path(path, length)?, self.memory.reserve(result)?);
        // Past the limit, no file is created.
        let permit = self.wasi.granted.open_files.take()?;
        let opened = open_beneath(&*self.wasi.descriptors.get(fd)?, &path, &request, permit, self.waiter)?;
        let opened = self.wasi.descriptors.edit(|table| table.insert(opened));
        self.memory.fill(result, opened.0.to_le_bytes());
        Ok(())
    }

    pub(super) fn directory(&self, fd: Fd, needed: Rights) -> Result<Arc<Directory>> {
        self.wasi.descriptors.get(fd)?.directory(needed).cloned()
    }
}

pub(super) fn follows(lookup: u32) -> Result<bool> {
    Ok(flags::<LookupFlags>(lookup)?.contains(LookupFlags::FOLLOW))
}

pub(in crate::p1) fn open_beneath(
    parent: &Descriptor,
    path: &str,
    request: &OpenRequest,
    permit: Permit,
    waiter: Waiter<'_>,
) -> Result<Descriptor> {
    let mut needed = Rights::OPEN;
    needed.set(Rights::CREATE_FILE, request.how.contains(OpenFlags::CREATE));
    needed.set(Rights::PATH_SET_SIZE, request.how.contains(OpenFlags::TRUNCATE));
    let directory = parent.directory(needed)?;

    let mut access = Rights::empty();
    access.set(Rights::READ, request.read);
    access.set(Rights::WRITE, request.write);
    parent.require_perms(access)?;
    if !parent.inheritable_rights.contains(access) {
        return Err(Error::NotCapable);
    }
    if request.how.contains(OpenFlags::DIRECTORY) && needed != Rights::OPEN {
        return Err(Error::Invalid);
    }

    let (object, rights, inheritable_rights) = match directory.open(path, request, waiter)? {
        Opened::Directory(directory) => {
            (Object::Directory(directory.into()), Rights::DIRECTORY, parent.inheritable_rights)
        }
        Opened::File(file) => {
            let mut rights = Rights::FILE;
            // With neither direction asked for, the file is open for reading, as with POSIX's zero flags.
            rights.set(Rights::READ, request.read || !request.write);
            rights.set(Rights::WRITING, request.write);
            (Object::File(file.into()), rights, Rights::empty())
        }
    };
    Ok(Descriptor {
        object,
        origin: Origin::Opened { _permit: permit.into() },
        flags: request.flags,
        rights: rights & parent.inheritable_rights,
        inheritable_rights,
        perms: parent.perms,
        listing: None,
    })
}
