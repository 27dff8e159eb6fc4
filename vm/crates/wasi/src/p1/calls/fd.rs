//! The calls that inspect or adjust something that is open.

use rustix::fs::SeekFrom;

use super::Call;
use crate::host::{Error, FdFlags, Filestat, Filetype, Inode, Listing, Object, Result, Timestamp};
use crate::p1::abi::{self, Fd, Pointer, Rights, Whence, filestat_record, filetype_number, flags, new_times, record};
use crate::p1::descriptor::{Descriptor, Origin};

impl Call<'_> {
    pub fn fd_close(&mut self, fd: Fd) -> Result {
        self.wasi.descriptors.close(fd)
    }

    pub fn fd_renumber(&mut self, from: Fd, to: Fd) -> Result {
        self.wasi.descriptors.renumber(from, to)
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
        self.inode(fd, Rights::SYNC)?.ok_or(Error::Invalid)?.sync()
    }

    pub fn fd_datasync(&mut self, fd: Fd) -> Result {
        self.inode(fd, Rights::DATASYNC)?.ok_or(Error::Invalid)?.sync_data()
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
        let file = self.wasi.descriptors.get(fd)?.file(right)?;
        let result = self.memory.reserve(result)?;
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
        let descriptor = self.wasi.descriptors.get_mut(fd)?;
        descriptor.require(Rights::SET_FLAGS)?;
        let wanted: FdFlags = flags(bits)?;
        let current = descriptor.flags_in_effect();
        // The flags for synchronized transfers are fixed at the opening. To leave one out is harmless, as in `fcntl`.
        if (wanted - current).intersects(FdFlags::SYNCHRONIZED) {
            return Err(Error::NotSupported);
        }
        let changed = (wanted ^ current) - FdFlags::SYNCHRONIZED;
        if let Object::File(file) = &descriptor.object
            && changed.contains(FdFlags::APPEND)
        {
            file.set_append(wanted.contains(FdFlags::APPEND))?;
        }
        descriptor.flags = (descriptor.flags - changed) | (wanted & changed);
        Ok(())
    }

    pub fn fd_fdstat_set_rights(&mut self, fd: Fd, rights: u64, inheritable: u64) -> Result {
        let descriptor = self.wasi.descriptors.get_mut(fd)?;
        let (rights, inheritable) = (Rights::from_bits_retain(rights), Rights::from_bits_retain(inheritable));
        if !descriptor.rights.contains(rights) || !descriptor.inheritable_rights.contains(inheritable) {
            return Err(Error::NotCapable);
        }
        descriptor.rights = if rights.contains(Rights::SEEK) { rights | Rights::TELL } else { rights };
        descriptor.inheritable_rights = inheritable;
        Ok(())
    }

    pub fn fd_filestat_get(&mut self, fd: Fd, result: Pointer) -> Result {
        let stat = self.inode(fd, Rights::STAT)?.map_or(Ok(Filestat::default()), |inode| inode.stat())?;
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
        let inode = self.inode(fd, Rights::SET_TIMES)?.ok_or(Error::BadFd)?;
        inode.set_times(new_times(accessed, modified, bits)?)
    }

    pub fn fd_prestat_get(&mut self, fd: Fd, result: Pointer) -> Result {
        self.wasi.granted.directory_need.note_search();
        let Origin::Grant(name) = &self.wasi.descriptors.get(fd)?.origin else { return Err(Error::BadFd) };
        // The tag in the lower half is 0, for a directory.
        self.memory.write(result, &((name.len() as u64) << 32).to_le_bytes())
    }

    pub fn fd_prestat_dir_name(&mut self, fd: Fd, buffer: Pointer, length: u32) -> Result {
        let Origin::Grant(name) = &self.wasi.descriptors.get(fd)?.origin else { return Err(Error::BadFd) };
        if name.len() > length as usize {
            return Err(Error::NameTooLong);
        }
        self.memory.write(buffer, name.as_bytes())
    }

    /// Fills the buffer to its end, cutting the last entry short: only a buffer with room left means "no more".
    pub fn fd_readdir(&mut self, fd: Fd, buffer: Pointer, length: u32, mut cookie: u64, result: Pointer) -> Result {
        let (granted, descriptor) = (&self.wasi.granted, self.wasi.descriptors.get_mut(fd)?);
        descriptor.directory(Rights::READDIR)?;
        let Descriptor { object: Object::Directory(directory), listing, .. } = descriptor else {
            return Err(Error::NotDir);
        };
        let result = self.memory.reserve(result)?;
        let buffer = self.memory.bytes_mut(buffer, length.into())?;
        let directory = directory.readable_inode()?;
        // The directory is read afresh when the cookie is 0.
        let kept = listing.take().filter(|_| cookie != 0);
        let start = || Listing::start(directory, granted.deterministic, &granted.listings).map(Box::new);
        let listing = listing.insert(kept.map_or_else(start, Ok)?);
        let mut used = 0;
        while let Some(entry) = listing.get(directory, cookie, self.waiter)? {
            cookie += 1;
            let length_and_type = entry.name.len() as u64 | filetype_number(entry.filetype) << 32;
            let head = record::<3, 24>([cookie, entry.inode, length_and_type]);
            for part in [&head[..], &entry.name] {
                let taken = part.len().min(buffer.len() - used);
                buffer[used..][..taken].copy_from_slice(&part[..taken]);
                used += taken;
            }
            if used == buffer.len() {
                break;
            }
        }
        self.memory.fill(result, (used as u32).to_le_bytes());
        Ok(())
    }

    /// The file or directory behind a descriptor, or `None` for a stream that the embedder supplied.
    fn inode(&self, fd: Fd, needed: Rights) -> Result<Option<Inode<'_>>> {
        let descriptor = self.wasi.descriptors.get(fd)?;
        let inode = match &descriptor.object {
            Object::File(file) => file.inode(),
            Object::Directory(directory) if Rights::FLUSH.contains(needed) => directory.readable_inode()?,
            Object::Directory(directory) => directory.inode(),
            Object::Reader(_) | Object::Writer(_) => return Ok(None),
        };
        descriptor.require(needed).map(|()| Some(inode))
    }
}
