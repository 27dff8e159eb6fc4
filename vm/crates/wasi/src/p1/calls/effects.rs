//! Tells the calls that nothing outside the guest can notice from all others.

use super::Call;
use super::path::follows;
use crate::host::{Error, Filetype, OpenFlags, Result};
use crate::p1::abi::{Fd, Pointer, Rights, Whence, flags};
use crate::p1::descriptor::Origin;

impl Call<'_> {
    /// Precedes each call while effects are [held](crate::p1::WasiP1Ctx::hold_effects).
    #[cold]
    pub fn announce(&mut self, name: &str, arguments: &[u64]) {
        if self.wasi.granted.tracer.is_some() || !self.goes_unnoticed(name, arguments).unwrap_or(false) {
            self.wasi.allow_effects();
        }
    }

    fn goes_unnoticed(&self, name: &str, arguments: &[u64]) -> Result<bool> {
        Ok(match (name, arguments) {
            ("args_get" | "args_sizes_get" | "environ_get" | "environ_sizes_get", _)
            | ("clock_res_get" | "clock_time_get" | "random_get" | "sched_yield", _)
            | ("fd_fdstat_get" | "fd_filestat_get" | "fd_prestat_get" | "fd_prestat_dir_name" | "fd_tell", _)
            | ("fd_readdir" | "path_filestat_get" | "path_readlink", _) => true,
            ("fd_seek", &[_, 0, whence, _])
                if matches!(Whence::decode(whence as u32, self.version)?, Whence::Current) =>
            {
                true
            }
            // All that the guest has opened so far has passed the test below.
            ("fd_read" | "fd_pread" | "fd_seek" | "fd_close", &[fd, ..]) => {
                matches!(self.wasi.descriptors.get(Fd(fd as u32))?.origin, Origin::Opened { .. })
            }
            ("path_open", &[fd, lookup, path, length, how, rights, ..]) => {
                let changes = flags::<OpenFlags>(how as u32)?.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE)
                    || Rights::from_bits_truncate(rights).contains(Rights::WRITE);
                !changes
                    && self.is_plain_or_absent(Fd(fd as u32), lookup as u32, Pointer(path as u32), length as u32)?
            }
            _ => false,
        })
    }

    /// Merely to open a pipe or a device may wake somebody.
    fn is_plain_or_absent(&self, fd: Fd, lookup: u32, path: Pointer, length: u32) -> Result<bool> {
        match self.directory(fd, Rights::OPEN)?.stat(&self.memory.path(path, length)?, follows(lookup)?) {
            Err(Error::NoEntry) => Ok(true),
            stat => Ok(matches!(stat?.filetype, Filetype::RegularFile | Filetype::Directory)),
        }
    }
}
