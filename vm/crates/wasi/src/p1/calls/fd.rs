//! The calls that inspect or adjust something that is open.

use std::sync::{Arc, Mutex};

use rustix::fs::SeekFrom;

use super::Call;
use crate::host::{Error, FdFlags, Filestat, Filetype, Inode, Listing, Object, Result, Timestamp};
use crate::p1::abi::{self, Fd, Pointer, Rights, Whence, filestat_record, filetype_number, flags, new_times, record};
use crate::p1::descriptor::{Descriptor, Origin};
use crate::pipe::lock;

impl Call<'_> {
    pub fn fd_close(&mut self, fd: Fd) -> Result {
        self.wasi.descriptors.edit(|table| table.remove(fd)).map(drop)
    }

    pub fn fd_renumber(&mut self, from: Fd, to: Fd) -> Result {
        self.wasi.descriptors.edit(|table| table.renumber(from, to)).map(drop)
    }

    pub fn fd_advise(&mut self, fd: Fd, offset: u64, length: u64, advice: u32) -> Result {
        self.wasi.descriptors.get(fd)?.file(Rights::ADVISE)?.advise(offset, length, abi::advice(advice)?)
    }

    pub fn fd_allocate(&mut self, fd: Fd, offset: u64, length: u64) -> Result {
        let descriptor = self.wasi.descriptors.get(fd)?;
        if descriptor.object.is_stream() {
            return Err(Error::NotSeekable);
        }
        descriptor.file(Rights::ALLOCATE)?.allocate(offset, length)
    }

    pub fn fd_sync(&mut self, fd: Fd) -> Result {
        self.wasi.descriptors.get(fd)?.inode(Rights::SYNC)?.ok_or(Error::Invalid)?.sync()
    }

    pub fn fd_datasync(&mut self, fd: Fd) -> Result {
        self.wasi.descriptors.get(fd)?.inode(Rights::DATASYNC)?.ok_or(Error::Invalid)?.sync_data()
    }

    pub fn fd_seek(&mut self, fd: Fd, offset: u64, whence: u32, result: Pointer) -> Result {
        self.seek(fd, offset, Whence::decode(whence, self.version)?, result)
    }

    pub fn fd_tell(&mut self, fd: Fd, result: Pointer) -> Result {
        self.seek(fd, 0, Whence::Current, result)
    }

    fn seek(&mut self, fd: Fd, offset: u64, whence: Whence, result: Pointer) -> Result {
        let (to, right) = match whence {
            Whence::Start => (SeekFrom::Start(offset), Rights::SEEK),
            Whence::Current => {
                (SeekFrom::Current(offset as i64), if offset == 0 { Rights::TELL } else { Rights::SEEK })
            }
            Whence::End => (SeekFrom::End(offset as i64), Rights::SEEK),
        };
        let descriptor = self.wasi.descriptors.get(fd)?;
        let (file, result) = (descriptor.file(right)?, self.memory.reserve(result)?);
        self.memory.fill(result, file.seek(to)?.to_le_bytes());
        Ok(())
    }

    pub fn fd_fdstat_get(&mut self, fd: Fd, result: Pointer) -> Result {
        let descriptor = self.wasi.descriptors.get(fd)?;
        let (filetype, rights) = match &descriptor.object {
            Object::File(file) if file.is_seekable() => (file.filetype(), descriptor.rights),
            // C libraries know a terminal as a character device that cannot seek.
            Object::File(file) => (file.filetype(), descriptor.rights - Rights::POSITION),
            Object::Directory(_) => (Filetype::Directory, descriptor.rights),
            Object::Reader(_) | Object::Writer(_) => (Filetype::Unknown, descriptor.rights),
        };
        let head = filetype_number(filetype) | u64::from(descriptor.flags_in_effect().bits()) << 16;
        self.memory.write(result, &record::<3, 24>([head, rights.bits(), descriptor.inheritable_rights.bits()]))
    }

    pub fn fd_fdstat_set_flags(&mut self, fd: Fd, bits: u32) -> Result {
        self.wasi.descriptors.edit(|table| table.get_mut(fd)?.set_flags(bits))
    }

    pub fn fd_fdstat_set_rights(&mut self, fd: Fd, rights: u64, inheritable: u64) -> Result {
        let (rights, inheritable) = (Rights::from_bits_retain(rights), Rights::from_bits_retain(inheritable));
        self.wasi.descriptors.edit(|table| table.get_mut(fd)?.restrict(rights, inheritable))
    }

    pub fn fd_filestat_get(&mut self, fd: Fd, result: Pointer) -> Result {
        let descriptor = self.wasi.descriptors.get(fd)?;
        let stat = descriptor.inode(Rights::STAT)?.map_or(Ok(Filestat::default()), |inode| inode.stat())?;
        self.memory.write(result, &filestat_record(stat, self.version))
    }

    pub fn fd_filestat_set_size(&mut self, fd: Fd, size: u64) -> Result {
        let descriptor = self.wasi.descriptors.get(fd)?;
        if descriptor.object.is_stream() {
            return Err(Error::Invalid);
        }
        descriptor.file(Rights::SET_SIZE)?.set_size(size)
    }

    pub fn fd_filestat_set_times(&mut self, fd: Fd, accessed: Timestamp, modified: Timestamp, bits: u32) -> Result {
        let descriptor = self.wasi.descriptors.get(fd)?;
        let inode = descriptor.inode(Rights::SET_TIMES)?.ok_or(Error::BadFd)?;
        inode.set_times(new_times(accessed, modified, bits)?)
    }

    pub fn fd_prestat_get(&mut self, fd: Fd, result: Pointer) -> Result {
        self.wasi.granted.directory_need.note_search();
        let descriptor = self.wasi.descriptors.get(fd)?;
        let Origin::Grant(name) = &descriptor.origin else { return Err(Error::BadFd) };
        // The tag in the lower half is 0, for a directory.
        self.memory.write(result, &((name.len() as u64) << 32).to_le_bytes())
    }

    pub fn fd_prestat_dir_name(&mut self, fd: Fd, buffer: Pointer, length: u32) -> Result {
        let descriptor = self.wasi.descriptors.get(fd)?;
        let Origin::Grant(name) = &descriptor.origin else { return Err(Error::BadFd) };
        if name.len() > length as usize {
            return Err(Error::NameTooLong);
        }
        self.memory.write(buffer, name.as_bytes())
    }

    /// Fills the buffer to its end, cutting the last entry short: only a buffer with room left means "no more".
    pub fn fd_readdir(&mut self, fd: Fd, buffer: Pointer, length: u32, mut cookie: u64, result: Pointer) -> Result {
        let directory = Arc::clone(self.wasi.descriptors.get(fd)?.directory(Rights::READDIR)?);
        let (result, buffer) = (self.memory.reserve(result)?, self.memory.range(buffer, length.into())?);
        let directory = directory.readable_inode()?;
        let (granted, descriptors) = (&self.wasi.granted, &mut self.wasi.descriptors);
        // The directory is read afresh when the cookie is 0.
        let kept = descriptors.edit(|table| {
            let listing = &mut table.get_mut(fd).ok()?.listing;
            listing.take_if(|_| cookie == 0);
            listing.clone()
        });
        let listing = match kept {
            Some(listing) => listing,
            None => {
                let listing =
                    Arc::new(Mutex::new(Listing::start(directory, granted.deterministic, &granted.listings)?));
                descriptors.edit(|table| table.get_mut(fd).map(|open| open.listing = Some(Arc::clone(&listing))))?;
                listing
            }
        };
        let (mut listing, mut used) = (lock(&listing), 0);
        while let Some(entry) = listing.get(directory, cookie, self.waiter)? {
            cookie += 1;
            let length_and_type = entry.name.len() as u64 | filetype_number(entry.filetype) << 32;
            let head = record::<3, 24>([cookie, entry.inode, length_and_type]);
            for part in [&head[..], &entry.name] {
                let taken = part.len().min(buffer.len() - used);
                self.memory.set(buffer.start + used, &part[..taken]);
                used += taken;
            }
            if used == buffer.len() {
                break;
            }
        }
        self.memory.fill(result, (used as u32).to_le_bytes());
        Ok(())
    }
}

impl Descriptor {
    /// The file or directory, or `None` for a stream that the embedder supplied.
    fn inode(&self, needed: Rights) -> Result<Option<Inode<'_>>> {
        let inode = match &self.object {
            Object::File(file) => file.inode(),
            Object::Directory(directory) if Rights::FLUSH.contains(needed) => directory.readable_inode()?,
            Object::Directory(directory) => directory.inode(),
            Object::Reader(_) | Object::Writer(_) => return Ok(None),
        };
        self.require(needed).map(|()| Some(inode))
    }

    fn set_flags(&mut self, bits: u32) -> Result {
        self.require(Rights::SET_FLAGS)?;
        let wanted: FdFlags = flags(bits)?;
        let current = self.flags_in_effect();
        // The flags for synchronized transfers are fixed at the opening. To leave one out is harmless, as in `fcntl`.
        if (wanted - current).intersects(FdFlags::SYNCHRONIZED) {
            return Err(Error::NotSupported);
        }
        let changed = (wanted ^ current) - FdFlags::SYNCHRONIZED;
        if let Object::File(file) = &self.object
            && changed.contains(FdFlags::APPEND)
        {
            file.set_append(wanted.contains(FdFlags::APPEND))?;
        }
        self.flags = (self.flags - changed) | (wanted & changed);
        Ok(())
    }

    fn restrict(&mut self, rights: Rights, inheritable: Rights) -> Result {
        if !self.rights.contains(rights) || !self.inheritable_rights.contains(inheritable) {
            return Err(Error::NotCapable);
        }
        self.rights = if rights.contains(Rights::SEEK) { rights | Rights::TELL } else { rights };
        self.inheritable_rights = inheritable;
        Ok(())
    }
}
