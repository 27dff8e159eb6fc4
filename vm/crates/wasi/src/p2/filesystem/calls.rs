//! The meaning of each function of `wasi:filesystem`.

use std::io::{IoSlice, IoSliceMut};

use mimeo_component::Resource;
use mimeo_core::Result;

use super::{Descriptor, DirectoryEntries, FsError, FsResult, convert};
use crate::WasiCtxView;
use crate::host::{self, Direction, Directory, Failure, Filestat, Transfer, Waiter, Waiting};
use crate::p2::bindings::filesystem::preopens;
use crate::p2::bindings::filesystem::types::{
    self, Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, ErrorCode, MetadataHashValue,
    NewTimestamp, OpenFlags, PathFlags,
};
use crate::p2::io::{MAX_TRANSFER, Position};
use crate::p2::{DynInputStream, DynOutputStream, IoError};

type Fd = Resource<Descriptor>;

impl preopens::Host for WasiCtxView<'_> {
    fn get_directories(&mut self) -> Result<Vec<(Fd, String)>> {
        self.ctx.directory_need.note_search();
        let grants = self.ctx.preopens.directories.iter();
        grants.map(|grant| Ok((self.table.push(Descriptor::granted(grant))?, grant.name.to_string()))).collect()
    }
}

impl types::Host for WasiCtxView<'_> {
    fn convert_error_code(&mut self, error: FsError) -> Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(&mut self, error: Resource<IoError>) -> Result<Option<ErrorCode>> {
        Ok(self.table.get(&error)?.downcast_ref().map(|&Failure(error)| convert::error_code(error)))
    }
}

impl WasiCtxView<'_> {
    fn mutable_directory(&self, fd: &Fd) -> FsResult<&Directory> {
        Ok(self.table.get(fd)?.mutable_directory()?)
    }

    fn filestat(&self, fd: &Fd) -> FsResult<Filestat> {
        Ok(self.table.get(fd)?.inode().stat()?)
    }

    fn filestat_at(&self, fd: &Fd, lookup: PathFlags, path: &str) -> FsResult<Filestat> {
        Ok(self.table.get(fd)?.directory()?.stat(convert::path(path)?, follows(lookup))?)
    }

    fn output(&mut self, fd: &Fd, position: Position) -> FsResult<Resource<DynOutputStream>> {
        let stream: DynOutputStream = self.table.get(fd)?.stream(Direction::Write, position, self.ctx)?;
        Ok(self.table.push(stream)?)
    }
}

fn follows(lookup: PathFlags) -> bool {
    lookup.contains(PathFlags::SYMLINK_FOLLOW)
}

fn transfer_at(offset: u64) -> host::Result<Transfer<'static>> {
    Ok(Transfer { offset: Some(convert::offset(offset)?), waiting: Waiting::Never, waiter: Waiter::default() })
}

impl types::HostDescriptor for WasiCtxView<'_> {
    fn get_flags(&mut self, fd: Fd) -> FsResult<DescriptorFlags> {
        Ok(self.table.get(&fd)?.flags)
    }

    fn get_type(&mut self, fd: Fd) -> FsResult<DescriptorType> {
        Ok(convert::descriptor_type(self.table.get(&fd)?.filetype()))
    }

    fn is_same_object(&mut self, fd: Fd, other: Fd) -> Result<bool> {
        let identity =
            |fd| self.table.get(fd).map(|fd: &Descriptor| fd.inode().stat().map(|stat| (stat.device, stat.inode)));
        Ok(matches!((identity(&fd)?, identity(&other)?), (Ok(one), Ok(other)) if one == other))
    }

    fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        self.filestat(&fd).map(convert::metadata_hash)
    }

    fn set_times(&mut self, fd: Fd, accessed: NewTimestamp, modified: NewTimestamp) -> FsResult<()> {
        Ok(self.table.get(&fd)?.mutable()?.inode().set_times(convert::new_times(accessed, modified)?)?)
    }

    fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        self.filestat(&fd).map(convert::stat)
    }

    fn sync(&mut self, fd: Fd) -> FsResult<()> {
        Ok(self.table.get(&fd)?.flushable_inode()?.sync()?)
    }

    fn sync_data(&mut self, fd: Fd) -> FsResult<()> {
        Ok(self.table.get(&fd)?.flushable_inode()?.sync_data()?)
    }

    fn advise(&mut self, fd: Fd, offset: u64, length: u64, advice: Advice) -> FsResult<()> {
        Ok(self.table.get(&fd)?.file(DescriptorFlags::empty())?.advise(offset, length, convert::advice(advice))?)
    }

    fn read(&mut self, fd: Fd, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let file = self.table.get(&fd)?.file(DescriptorFlags::READ)?;
        let mut bytes = vec![0; length.min(MAX_TRANSFER as u64) as usize];
        let count = file.read(&mut [IoSliceMut::new(&mut bytes)], transfer_at(offset)?)?;
        bytes.truncate(count);
        Ok((bytes, count == 0 && length > 0))
    }

    fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let file = self.table.get(&fd)?.file(DescriptorFlags::WRITE)?;
        Ok(file.write(&mut [IoSlice::new(&bytes)], transfer_at(offset)?)? as u64)
    }

    fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        Ok(self.table.get(&fd)?.mutable()?.file(DescriptorFlags::WRITE)?.set_size(size)?)
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let position = Position::At(convert::offset(offset)?);
        let stream: DynInputStream = self.table.get(&fd)?.stream(Direction::Read, position, self.ctx)?;
        Ok(self.table.push(stream)?)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.output(&fd, Position::At(convert::offset(offset)?))
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.output(&fd, Position::End)
    }

    fn open_at(
        &mut self,
        fd: Fd,
        lookup: PathFlags,
        path: String,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let opened = self.table.get(&fd)?.open((convert::path(&path)?, follows(lookup)), how, flags, self.ctx)?;
        Ok(self.table.push(opened)?)
    }

    fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntries>> {
        let entries = self.table.get(&fd)?.entries(self.ctx)?;
        Ok(self.table.push(entries)?)
    }

    fn stat_at(&mut self, fd: Fd, lookup: PathFlags, path: String) -> FsResult<DescriptorStat> {
        self.filestat_at(&fd, lookup, &path).map(convert::stat)
    }

    fn metadata_hash_at(&mut self, fd: Fd, lookup: PathFlags, path: String) -> FsResult<MetadataHashValue> {
        self.filestat_at(&fd, lookup, &path).map(convert::metadata_hash)
    }

    fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        Ok(convert::text(self.table.get(&fd)?.directory()?.read_link(convert::path(&path)?)?)?)
    }

    fn set_times_at(
        &mut self,
        fd: Fd,
        lookup: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let directory = self.mutable_directory(&fd)?;
        Ok(directory.set_times(convert::path(&path)?, follows(lookup), convert::new_times(accessed, modified)?)?)
    }

    fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        Ok(self.mutable_directory(&fd)?.create_directory(convert::path(&path)?)?)
    }

    fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let (directory, path) = (self.mutable_directory(&fd)?, convert::path(&path)?);
        // With a final slash the path names what a link leads to, which may be outside.
        if path.ends_with('/') && directory.stat(path, true).is_err_and(|error| error == host::Error::NotPermitted) {
            return Err(ErrorCode::NotPermitted.into());
        }
        Ok(directory.remove_directory(path)?)
    }

    fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        Ok(self.mutable_directory(&fd)?.unlink_file(convert::path(&path)?)?)
    }

    /// The source must be mutable too: a second name in a writable directory would make the file itself writable.
    fn link_at(&mut self, fd: Fd, lookup: PathFlags, path: String, new_fd: Fd, new_path: String) -> FsResult<()> {
        let (from, to) = (self.mutable_directory(&fd)?, self.mutable_directory(&new_fd)?);
        Ok(from.link(convert::path(&path)?, follows(lookup), to, convert::path(&new_path)?)?)
    }

    fn rename_at(&mut self, fd: Fd, path: String, new_fd: Fd, new_path: String) -> FsResult<()> {
        let (from, to) = (self.mutable_directory(&fd)?, self.mutable_directory(&new_fd)?);
        Ok(from.rename(convert::path(&path)?, to, convert::path(&new_path)?)?)
    }

    fn symlink_at(&mut self, fd: Fd, target: String, path: String) -> FsResult<()> {
        Ok(self.mutable_directory(&fd)?.symlink(convert::path(&target)?, convert::path(&path)?)?)
    }

    fn drop(&mut self, fd: Fd) -> Result<()> {
        self.discard(fd)
    }
}

impl types::HostDirectoryEntryStream for WasiCtxView<'_> {
    fn read_directory_entry(&mut self, entries: Resource<DirectoryEntries>) -> FsResult<Option<DirectoryEntry>> {
        Ok(self.table.get_mut(&entries)?.read()?)
    }

    fn drop(&mut self, entries: Resource<DirectoryEntries>) -> Result<()> {
        self.discard(entries)
    }
}
