//! `wasi:filesystem`. A descriptor is that of 0.2, and so are the checks of its use.

mod convert;
mod listing;

use mimeo_component::{Access, Accessor, Resource, StreamReader};
use mimeo_core::Result;

pub use self::convert::{FilesystemError, FilesystemResult};
use super::bindings::filesystem::preopens;
use super::bindings::filesystem::types::{
    self, Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, ErrorCode, MetadataHashValue,
    NewTimestamp, OpenFlags, PathFlags,
};
use super::pipes::{Ending, FilePipe, read_from, write_to};
use super::{as_in_p2, package};
use crate::host::{self, Direction, Filetype};
use crate::p2::bindings::filesystem as p2;
use crate::p2::filesystem::Descriptor;
use crate::p2::filesystem::convert::offset;
use crate::p2::io::Position;
use crate::{HasWasi, WasiCtxView};

type Fd = Resource<Descriptor>;

package!(filesystem: preopens, types);

impl preopens::Host for WasiCtxView<'_> {
    as_in_p2!(p2::preopens::Host; get_directories() -> Vec<(Fd, String)> = get_directories;);
}

impl types::Host for WasiCtxView<'_> {
    fn convert_error_code(&mut self, error: FilesystemError) -> Result<ErrorCode> {
        error.downcast()
    }
}

impl types::HostDescriptor for WasiCtxView<'_> {
    as_in_p2!(p2::types::HostDescriptor; drop(fd: Fd) -> () = drop;);
}

impl WasiCtxView<'_> {
    fn file_pipe(
        &self,
        fd: &Fd,
        direction: Direction,
        position: host::Result<Position>,
    ) -> Result<host::Result<FilePipe>> {
        let descriptor = self.table.get(fd)?;
        Ok(position
            .and_then(|position| descriptor.stream(direction, position, self.ctx))
            .map(|stream| FilePipe::new(stream, self.ctx)))
    }
}

/// Implements methods that differ from those of 0.2 only in their types.
macro_rules! converted {
    ($($name:ident($($parameter:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[allow(clippy::useless_conversion, reason = "some of the types are the same")]
        async fn $name(accessor: &Accessor<T, Self>, fd: Fd, $($parameter: $type),*) -> FilesystemResult<$result> {
            accessor.with(|mut host| Ok(p2::types::HostDescriptor::$name(&mut host.get(), fd, $($parameter.into()),*)?.into()))
        }
    )*};
}

impl<T> types::HostDescriptorWithStore<T> for HasWasi {
    converted! {
        get_flags() -> DescriptorFlags;
        get_type() -> DescriptorType;
        metadata_hash() -> MetadataHashValue;
        set_times(accessed: NewTimestamp, modified: NewTimestamp) -> ();
        stat() -> DescriptorStat;
        sync() -> ();
        sync_data() -> ();
        advise(offset: u64, length: u64, advice: Advice) -> ();
        set_size(size: u64) -> ();
        create_directory_at(path: String) -> ();
        link_at(lookup: PathFlags, path: String, new_fd: Fd, new_path: String) -> ();
        metadata_hash_at(lookup: PathFlags, path: String) -> MetadataHashValue;
        readlink_at(path: String) -> String;
        remove_directory_at(path: String) -> ();
        rename_at(path: String, new_fd: Fd, new_path: String) -> ();
        set_times_at(lookup: PathFlags, path: String, accessed: NewTimestamp, modified: NewTimestamp) -> ();
        stat_at(lookup: PathFlags, path: String) -> DescriptorStat;
        symlink_at(target: String, path: String) -> ();
        unlink_file_at(path: String) -> ();
    }

    async fn is_same_object(accessor: &Accessor<T, Self>, fd: Fd, other: Fd) -> Result<bool> {
        accessor.with(|mut host| p2::types::HostDescriptor::is_same_object(&mut host.get(), fd, other))
    }

    async fn open_at(
        accessor: &Accessor<T, Self>,
        fd: Fd,
        lookup: PathFlags,
        path: String,
        how: OpenFlags,
        mut flags: DescriptorFlags,
    ) -> FilesystemResult<Fd> {
        if how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE) && !flags.contains(DescriptorFlags::WRITE) {
            flags |= DescriptorFlags::READ | DescriptorFlags::WRITE;
        }
        accessor.with(|mut host| {
            let view = &mut host.get();
            let opened = p2::types::HostDescriptor::open_at(view, fd, lookup.into(), path, how.into(), flags.into())?;
            let descriptor = view.table.get_mut(&opened)?;
            // A directory shows the flag only if that was asked for, though its grant alone says what may be changed.
            if descriptor.filetype() == Filetype::Directory && !flags.contains(DescriptorFlags::MUTATE_DIRECTORY) {
                descriptor.flags &= !p2::types::DescriptorFlags::MUTATE_DIRECTORY;
            }
            Ok(opened)
        })
    }

    fn read_via_stream(
        mut host: Access<'_, T, Self>,
        fd: Fd,
        start: u64,
    ) -> Result<(StreamReader<u8>, Ending<ErrorCode>)> {
        let pipe = host.get().file_pipe(&fd, Direction::Read, offset(start).map(Position::At))?;
        read_from(host, pipe)
    }

    fn write_via_stream(
        mut host: Access<'_, T, Self>,
        fd: Fd,
        data: StreamReader<u8>,
        start: u64,
    ) -> Result<Ending<ErrorCode>> {
        let pipe = host.get().file_pipe(&fd, Direction::Write, offset(start).map(Position::At))?;
        write_to(host, data, pipe)
    }

    fn append_via_stream(mut host: Access<'_, T, Self>, fd: Fd, data: StreamReader<u8>) -> Result<Ending<ErrorCode>> {
        let pipe = host.get().file_pipe(&fd, Direction::Write, Ok(Position::End))?;
        write_to(host, data, pipe)
    }

    fn read_directory(
        mut host: Access<'_, T, Self>,
        fd: Fd,
    ) -> Result<(StreamReader<DirectoryEntry>, Ending<ErrorCode>)> {
        let view = host.get();
        let entries = view.table.get(&fd)?.entries(view.ctx);
        listing::stream(host, entries)
    }
}
