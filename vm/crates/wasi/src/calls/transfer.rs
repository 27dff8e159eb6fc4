//! The calls that move bytes.

use std::io::{self, IoSlice, Write};

use super::Call;
use crate::abi::{Fd, FdFlags, Pointer, Rights};
use crate::descriptor::{Descriptor, Resource};
use crate::errno::{Errno, Result};
use crate::host::{Transfer, Waiter, Waiting};

const STDERR: Fd = Fd(2);
/// The most that an embedder's writer is given between two checks for an interruption.
const WRITER_STEP: usize = 1 << 20;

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
        self.wasi.descriptors.get(fd).and(Err(Errno::NotSocket))
    }

    fn permit(&self, descriptor: &Descriptor, right: Rights, offset: Option<u64>) -> Result<Transfer<'a>> {
        descriptor.require(right)?;
        if let Some(offset) = offset {
            descriptor.file(Rights::SEEK)?;
            i64::try_from(offset).map_err(|_| Errno::Invalid)?;
        }
        // Whether a stream is ready at this very moment differs from run to run.
        let waiting = match descriptor.flags.contains(FdFlags::NONBLOCK) {
            _ if self.wasi.deterministic => Waiting::UntilReady,
            true => Waiting::Never,
            false => Waiting::IfBlocked,
        };
        Ok(Transfer { offset, waiting, waiter: self.waiter })
    }

    fn read(&mut self, fd: Fd, list: Pointer, count: u32, offset: Option<u64>, result: Pointer) -> Result {
        let how = self.permit(self.wasi.descriptors.get(fd)?, Rights::READ, offset)?;
        let result = self.memory.reserve(result)?;
        let mut buffers = self.memory.buffers_mut(list, count)?;
        let count = match &mut self.wasi.descriptors.get_mut(fd)?.resource {
            Resource::File(file) => file.read(&mut buffers, how)?,
            Resource::Reader(reader) => retry(|| reader.read_vectored(&mut buffers), self.waiter)?,
            Resource::Directory(_) | Resource::Writer(_) => return Err(Errno::BadFd),
        };
        drop(buffers);
        self.memory.fill(result, (count as u32).to_le_bytes());
        Ok(())
    }

    fn write(&mut self, fd: Fd, list: Pointer, count: u32, offset: Option<u64>, result: Pointer) -> Result {
        let how = self.permit(self.wasi.descriptors.get(fd)?, Rights::WRITE, offset)?;
        let result = self.memory.reserve(result)?;
        let mut buffers = self.memory.buffers(list, count)?;
        if fd == STDERR {
            buffers.iter().take(2).for_each(|text| self.wasi.directory_need.note_error_output(text));
        }
        let count = match &mut self.wasi.descriptors.get_mut(fd)?.resource {
            Resource::File(file) => file.write(&mut buffers, how)?,
            Resource::Writer(writer) => write_to_embedder(writer, &buffers, self.waiter)?,
            Resource::Directory(_) | Resource::Reader(_) => return Err(Errno::BadFd),
        };
        drop(buffers);
        self.memory.fill(result, (count as u32).to_le_bytes());
        Ok(())
    }
}

fn write_to_embedder(writer: &mut dyn Write, buffers: &[IoSlice<'_>], waiter: Waiter<'_>) -> Result<usize> {
    let mut done = 0;
    for part in buffers.iter().flat_map(|buffer| buffer.chunks(WRITER_STEP)) {
        waiter.check()?;
        let count = match retry(|| writer.write(part), waiter) {
            Err(error) if done > 0 && error != Errno::Intr => break,
            outcome => outcome?,
        };
        done += count;
        if count < part.len() {
            break;
        }
    }
    // The guest does its own buffering, and takes what it has written to be out.
    retry(|| writer.flush(), waiter)?;
    Ok(done)
}

fn retry<T>(mut operation: impl FnMut() -> io::Result<T>, waiter: Waiter<'_>) -> Result<T> {
    loop {
        match operation() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => waiter.check()?,
            outcome => return Ok(outcome?),
        }
    }
}
