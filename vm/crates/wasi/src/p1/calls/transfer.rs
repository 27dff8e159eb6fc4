//! The calls that move bytes.

use super::Call;
use crate::host::{Error, FdFlags, Result, Transfer, Waiting};
use crate::p1::abi::{Fd, Pointer, Rights};
use crate::p1::descriptor::{Descriptor, Origin};

const STDERR: Fd = Fd(2);

impl<'a> Call<'a> {
    pub fn fd_read(&mut self, fd: Fd, list: Pointer, count: u32, result: Pointer) -> Result {
        self.read(fd, list, count, None, result)
    }

    pub fn fd_pread(&mut self, fd: Fd, list: Pointer, count: u32, offset: u64, result: Pointer) -> Result {
        self.read(fd, list, count, Some(offset), result)
    }

    pub fn fd_write(&mut self, fd: Fd, list: Pointer, count: u32, result: Pointer) -> Result {
        self.write(fd, list, count, None, result)
    }

    pub fn fd_pwrite(&mut self, fd: Fd, list: Pointer, count: u32, offset: u64, result: Pointer) -> Result {
        self.write(fd, list, count, Some(offset), result)
    }

    pub fn sock_accept(&mut self, fd: Fd, _flags: u32, _result: Pointer) -> Result {
        self.refuse_socket(fd)
    }

    pub fn sock_recv(&mut self, fd: Fd, _: Pointer, _: u32, _flags: u32, _: Pointer, _: Pointer) -> Result {
        self.refuse_socket(fd)
    }

    pub fn sock_send(&mut self, fd: Fd, _: Pointer, _: u32, _flags: u32, _: Pointer) -> Result {
        self.refuse_socket(fd)
    }

    pub fn sock_shutdown(&mut self, fd: Fd, _how: u32) -> Result {
        self.refuse_socket(fd)
    }

    /// Preview 1 cannot make a socket, and none is ever granted.
    fn refuse_socket(&self, fd: Fd) -> Result {
        self.wasi.descriptors.get(fd).and(Err(Error::NotSocket))
    }

    fn permit(&self, descriptor: &Descriptor, right: Rights, offset: Option<u64>) -> Result<Transfer<'a>> {
        descriptor.require(right)?;
        if let Some(offset) = offset {
            descriptor.file(Rights::SEEK)?;
            i64::try_from(offset).map_err(|_| Error::Invalid)?;
        }
        // Whether a stream is ready at this very moment differs from run to run.
        let waiting = match descriptor.flags.contains(FdFlags::NONBLOCK) {
            _ if self.wasi.granted.deterministic => Waiting::UntilReady,
            true => Waiting::Never,
            false if self.waiter.suspends() => Waiting::UntilReady,
            false => Waiting::IfBlocked,
        };
        Ok(Transfer { offset, waiting, waiter: self.waiter })
    }

    fn read(&mut self, fd: Fd, list: Pointer, count: u32, offset: Option<u64>, result: Pointer) -> Result {
        let descriptor = self.wasi.descriptors.get(fd)?;
        let is_input = |_: &mut _| matches!(descriptor.origin, Origin::StandardStream(0)) && self.waiter.gives_way();
        if let Some(ask_to_suspend) = self.wasi.before_input.take_if(is_input) {
            ask_to_suspend();
            return Err(Error::Suspended);
        }
        let how = self.permit(&descriptor, Rights::READ, offset)?;
        let (result, buffers) = (self.memory.reserve(result)?, self.memory.buffers(list, count)?);
        let count = self.memory.scatter(&buffers, |buffers, done| match done {
            // A stream has given all that it has for now.
            1.. if descriptor.object.is_stream() => Ok(0),
            _ => descriptor.object.read(buffers, how.after(done)),
        })?;
        self.memory.fill(result, (count as u32).to_le_bytes());
        Ok(())
    }

    fn write(&mut self, fd: Fd, list: Pointer, count: u32, offset: Option<u64>, result: Pointer) -> Result {
        let descriptor = self.wasi.descriptors.get(fd)?;
        let how = self.permit(&descriptor, Rights::WRITE, offset)?;
        let (result, buffers) = (self.memory.reserve(result)?, self.memory.buffers(list, count)?);
        let count = self.memory.gather(&buffers, |buffers, done| {
            if fd == STDERR {
                buffers.iter().take(2).for_each(|text| self.wasi.granted.directory_need.note_error_output(text));
            }
            descriptor.object.write(buffers, how.after(done))
        })?;
        self.memory.fill(result, (count as u32).to_le_bytes());
        Ok(())
    }
}
