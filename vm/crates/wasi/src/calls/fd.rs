//! The calls that inspect or adjust something that is open.

use rustix::fs::SeekFrom;

use super::Call;
use crate::abi::{
    Advice, Fd, FdFlags, Filestat, Filetype, NewTimes, Pointer, Rights, Timestamp, Whence, flags, record,
};
use crate::descriptor::{Origin, Resource};
use crate::errno::{Errno, Result};
use crate::host::Inode;

impl Call<'_> {
    pub fn fd_close(&mut self, fd: Fd) -> Result {
        self.wasi.descriptors.close(fd)
    }

    pub fn fd_renumber(&mut self, from: Fd, to: Fd) -> Result {
        self.wasi.descriptors.renumber(from, to)
    }

    pub fn fd_advise(&mut self, fd: Fd, offset: u64, length: u64, advice: u32) -> Result {
        self.wasi.descriptors.get(fd)?.file(Rights::ADVISE)?.advise(offset, length, Advice::decode(advice)?)
    }

    pub fn fd_allocate(&mut self, fd: Fd, offset: u64, length: u64) -> Result {
        let descriptor = self.wasi.descriptors.get(fd)?;
        if descriptor.is_stream() {
            return Err(Errno::NotSeekable);
        }
        descriptor.file(Rights::ALLOCATE)?.allocate(offset, length)
    }

    pub fn fd_sync(&mut self, fd: Fd) -> Result {
        self.inode(fd, Rights::SYNC)?.ok_or(Errno::Invalid)?.sync()
    }

    pub fn fd_datasync(&mut self, fd: Fd) -> Result {
        self.inode(fd, Rights::DATASYNC)?.ok_or(Errno::Invalid)?.sync_data()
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
        let (filetype, rights) = match &descriptor.resource {
            Resource::File(file) if file.is_seekable() => (file.filetype(), descriptor.rights),
            // C libraries know a terminal as a character device that cannot seek.
            Resource::File(file) => (file.filetype(), descriptor.rights - Rights::POSITION),
            Resource::Directory(_) => (Filetype::Directory, descriptor.rights),
            Resource::Reader(_) | Resource::Writer(_) => (Filetype::Unknown, descriptor.rights),
        };
        let head = filetype as u64 | u64::from(descriptor.flags_in_effect().bits()) << 16;
        self.memory.write(result, &record::<3, 24>([head, rights.bits(), descriptor.inheritable_rights.bits()]))
    }

    pub fn fd_fdstat_set_flags(&mut self, fd: Fd, bits: u32) -> Result {
        let descriptor = self.wasi.descriptors.get_mut(fd)?;
        descriptor.require(Rights::SET_FLAGS)?;
        let wanted: FdFlags = flags(bits)?;
        let current = descriptor.flags_in_effect();
        // The flags for synchronized transfers are fixed at the opening. To leave one out is harmless, as in `fcntl`.
        if (wanted - current).intersects(FdFlags::SYNCHRONIZED) {
            return Err(Errno::NotSupported);
        }
        let changed = (wanted ^ current) - FdFlags::SYNCHRONIZED;
        if let Resource::File(file) = &descriptor.resource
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
            return Err(Errno::NotCapable);
        }
        descriptor.rights = if rights.contains(Rights::SEEK) { rights | Rights::TELL } else { rights };
        descriptor.inheritable_rights = inheritable;
        Ok(())
    }

    pub fn fd_filestat_get(&mut self, fd: Fd, result: Pointer) -> Result {
        let stat = self.inode(fd, Rights::STAT)?.map_or(Ok(Filestat::default()), |inode| inode.stat())?;
        self.memory.write(result, &stat.encode(self.version))
    }

    pub fn fd_filestat_set_size(&mut self, fd: Fd, size: u64) -> Result {
        let descriptor = self.wasi.descriptors.get(fd)?;
        if descriptor.is_stream() {
            return Err(Errno::Invalid);
        }
        descriptor.file(Rights::SET_SIZE)?.set_size(size)
    }

    pub fn fd_filestat_set_times(&mut self, fd: Fd, accessed: Timestamp, modified: Timestamp, bits: u32) -> Result {
        let inode = self.inode(fd, Rights::SET_TIMES)?.ok_or(Errno::BadFd)?;
        inode.set_times(NewTimes::decode(accessed, modified, bits)?)
    }

    pub fn fd_prestat_get(&mut self, fd: Fd, result: Pointer) -> Result {
        self.wasi.directory_need.note_search();
        let Origin::Grant(name) = &self.wasi.descriptors.get(fd)?.origin else { return Err(Errno::BadFd) };
        // The tag in the lower half is 0, for a directory.
        self.memory.write(result, &((name.len() as u64) << 32).to_le_bytes())
    }

    pub fn fd_prestat_dir_name(&mut self, fd: Fd, buffer: Pointer, length: u32) -> Result {
        let Origin::Grant(name) = &self.wasi.descriptors.get(fd)?.origin else { return Err(Errno::BadFd) };
        if name.len() > length as usize {
            return Err(Errno::NameTooLong);
        }
        self.memory.write(buffer, name.as_bytes())
    }

    /// Fills the buffer to its end, cutting the last entry short: only a buffer with room left means "no more".
    pub fn fd_readdir(&mut self, fd: Fd, buffer: Pointer, length: u32, cookie: u64, result: Pointer) -> Result {
        let directory = self.wasi.descriptors.get(fd)?.directory(Rights::READDIR)?;
        let result = self.memory.reserve(result)?;
        let buffer = self.memory.bytes_mut(buffer, length.into())?;
        let mut entries = directory.entries(cookie, self.wasi.deterministic, &self.wasi.listings)?;
        let mut used = 0;
        while let Some((entry, next)) = entries.read(self.waiter)? {
            let head = record::<3, 24>([next, entry.inode, entry.name.len() as u64 | (entry.filetype as u64) << 32]);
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
        let inode = match &descriptor.resource {
            Resource::File(file) => file.inode(),
            Resource::Directory(directory) if Rights::FLUSH.contains(needed) => directory.readable_inode()?,
            Resource::Directory(directory) => directory.inode(),
            Resource::Reader(_) | Resource::Writer(_) => return Ok(None),
        };
        descriptor.require(needed).map(|()| Some(inode))
    }
}
