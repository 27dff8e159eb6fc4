//! Defines the WASI functions in a [`Linker`].

use anyhow::bail;
use mimeo_core::{Caller, Extern, Linker, Result, SuspendBeforeCall, Trap};

use super::abi::{Fd, Pointer, Version};
use super::calls::Call;
use super::context::WasiP1Ctx;
use super::errno::errno;
use super::memory::GuestMemory;
use super::trace::{Meaning, Signature};
use crate::I32Exit;
use crate::host::{self, Error, Waiter};

/// The WebAssembly type that carries a parameter.
macro_rules! carrier {
    (u64) => {
        u64
    };
    (Bits64) => {
        u64
    };
    ($other:ident) => {
        u32
    };
}

/// Gives an argument its type.
macro_rules! typed {
    (Fd, $value:ident) => {
        Fd($value)
    };
    (u32, $value:ident) => {
        $value
    };
    (u64, $value:ident) => {
        $value
    };
    (Bits, $value:ident) => {
        $value
    };
    (Bits64, $value:ident) => {
        $value
    };
    ($address:ident, $value:ident) => {
        Pointer($value)
    };
}

macro_rules! meaning {
    (Fd) => {
        Meaning::Number
    };
    (u32) => {
        Meaning::Number
    };
    (u64) => {
        Meaning::Number
    };
    (Bits64) => {
        Meaning::Bits
    };
    (Pointer) => {
        Meaning::Bits
    };
    (Result32) => {
        Meaning::Result(4)
    };
    (Result64) => {
        Meaning::Result(8)
    };
    ($other:ident) => {
        Meaning::$other
    };
}

/// A closure that calls the method of [`Call`] with this name.
macro_rules! function {
    ($name:ident($($parameter:ident: $type:ident),*)) => {
        move |call: &mut Call<'_>| {
            let function = |call: &mut Call<'_>| call.$name($(typed!($type, $parameter)),*);
            if call.wasi.before_effects.is_some() {
                call.announce(stringify!($name), &[$($parameter.into()),*]);
            }
            if call.wasi.granted.tracer.is_none() {
                return function(call);
            }
            let parameters = &[$((stringify!($parameter), meaning!($type))),*];
            call.traced(&Signature { name: stringify!($name), parameters }, &[$($parameter.into()),*], &function)
        }
    };
}

macro_rules! define {
    ($linker:ident, $version:ident, $context:ident; $($name:ident($($parameter:ident: $type:ident),*);)*) => {$(
        let function = move |caller: Caller<'_, T>, $($parameter: carrier!($type)),*| {
            enter(caller, $version, $context, &function!($name($($parameter: $type),*)))
        };
        $linker.func_wrap($version.module(), stringify!($name), function)?;
    )*};
}

/// The same for calls that suspend. Each is made again when its wait is over.
#[cfg(feature = "async")]
macro_rules! define_async {
    ($linker:ident, $version:ident, $context:ident; $($name:ident($($parameter:ident: $type:ident),*);)*) => {$(
        $linker.func_wrap_async($version.module(), stringify!($name), move |caller, arguments: ($(carrier!($type),)*)| {
            let ($($parameter,)*) = arguments;
            Box::new(enter_async(caller, $version, $context, function!($name($($parameter: $type),*))))
        })?;
    )*};
}

macro_rules! functions_that_wait {
    ($define:ident; $($arguments:ident),*) => {
        $define! { $($arguments),*;
            fd_read(fd: Fd, size: Room, count: u32, result: Result32);
            fd_write(fd: Fd, data: Data, count: u32, result: Result32);
            path_open(
                fd: Fd, lookup: Bits, path: Path, length: u32, how: Bits, rights: Bits64, inheritable: Bits64, flags: Bits,
                result: Result32
            );
            poll_oneoff(subscriptions: Pointer, events: Pointer, count: u32, result: Result32);
        }
    };
}

pub(crate) fn define<T: 'static>(
    linker: &mut Linker<T>,
    version: Version,
    context: impl Fn(&mut T) -> &mut WasiP1Ctx + Copy + Send + Sync + 'static,
) -> Result<()> {
    functions_that_wait!(define; linker, version, context);
    define_the_rest(linker, version, context)
}

#[cfg(feature = "async")]
pub(crate) fn define_async<T: Send + 'static>(
    linker: &mut Linker<T>,
    version: Version,
    context: impl Fn(&mut T) -> &mut WasiP1Ctx + Copy + Send + Sync + 'static,
) -> Result<()> {
    functions_that_wait!(define_async; linker, version, context);
    define_the_rest(linker, version, context)
}

fn define_the_rest<T: 'static>(
    linker: &mut Linker<T>,
    version: Version,
    context: impl Fn(&mut T) -> &mut WasiP1Ctx + Copy + Send + Sync + 'static,
) -> Result<()> {
    define! { linker, version, context;
        args_get(pointers: Pointer, strings: Pointer);
        args_sizes_get(count: Pointer, size: Pointer);
        environ_get(pointers: Pointer, strings: Pointer);
        environ_sizes_get(count: Pointer, size: Pointer);
        clock_res_get(clock: u32, result: Result64);
        clock_time_get(clock: u32, precision: u64, result: Result64);
        fd_advise(fd: Fd, offset: u64, length: u64, advice: u32);
        fd_allocate(fd: Fd, offset: u64, length: u64);
        fd_close(fd: Fd);
        fd_datasync(fd: Fd);
        fd_fdstat_get(fd: Fd, result: Pointer);
        fd_fdstat_set_flags(fd: Fd, flags: Bits);
        fd_fdstat_set_rights(fd: Fd, rights: Bits64, inheritable: Bits64);
        fd_filestat_get(fd: Fd, result: Pointer);
        fd_filestat_set_size(fd: Fd, size: u64);
        fd_filestat_set_times(fd: Fd, accessed: u64, modified: u64, flags: Bits);
        fd_pread(fd: Fd, size: Room, count: u32, offset: u64, result: Result32);
        fd_prestat_get(fd: Fd, result: Pointer);
        fd_prestat_dir_name(fd: Fd, buffer: Pointer, length: u32);
        fd_pwrite(fd: Fd, data: Data, count: u32, offset: u64, result: Result32);
        fd_readdir(fd: Fd, buffer: Pointer, length: u32, cookie: u64, result: Result32);
        fd_renumber(from: Fd, to: Fd);
        fd_seek(fd: Fd, offset: u64, whence: u32, result: Result64);
        fd_sync(fd: Fd);
        fd_tell(fd: Fd, result: Result64);
        path_create_directory(fd: Fd, path: Path, length: u32);
        path_filestat_get(fd: Fd, lookup: Bits, path: Path, length: u32, result: Pointer);
        path_filestat_set_times(
            fd: Fd, lookup: Bits, path: Path, length: u32, accessed: u64, modified: u64, flags: Bits
        );
        path_link(fd: Fd, lookup: Bits, path: Path, length: u32, new_fd: Fd, new_path: Path, new_length: u32);
        path_readlink(fd: Fd, path: Path, length: u32, buffer: Pointer, capacity: u32, result: Result32);
        path_remove_directory(fd: Fd, path: Path, length: u32);
        path_rename(fd: Fd, path: Path, length: u32, new_fd: Fd, new_path: Path, new_length: u32);
        path_symlink(target: Path, target_length: u32, fd: Fd, path: Path, length: u32);
        path_unlink_file(fd: Fd, path: Path, length: u32);
        proc_raise(signal: u32);
        random_get(buffer: Pointer, length: u32);
        sched_yield();
        sock_recv(fd: Fd, list: Pointer, count: u32, flags: Bits, received: Pointer, result_flags: Pointer);
        sock_send(fd: Fd, list: Pointer, count: u32, flags: Bits, sent: Pointer);
        sock_shutdown(fd: Fd, how: Bits);
    }
    if version == Version::Preview1 {
        define! { linker, version, context; sock_accept(fd: Fd, flags: Bits, result: Pointer); }
    }
    linker.func_wrap(version.module(), "proc_exit", move |mut caller: Caller<'_, T>, status: i32| -> Result<()> {
        context(caller.data_mut()).allow_effects();
        context(caller.data_mut()).granted.trace(|| format!("proc_exit(status={status})"));
        Err(I32Exit(status).into())
    })?;
    Ok(())
}

fn enter<T: 'static>(
    mut caller: Caller<'_, T>,
    version: Version,
    context: impl Fn(&mut T) -> &mut WasiP1Ctx,
    function: &dyn Fn(&mut Call<'_>) -> host::Result,
) -> Result<u32> {
    let interruption = caller.interruption();
    report(attempt(&mut caller, version, context, Waiter::giving_way(interruption.as_ref()), function)?)
}

#[cfg(feature = "async")]
async fn enter_async<T: Send + 'static>(
    mut caller: Caller<'_, T>,
    version: Version,
    context: impl Fn(&mut T) -> &mut WasiP1Ctx + Copy,
    function: impl Fn(&mut Call<'_>) -> host::Result,
) -> Result<u32> {
    let (interruption, suspension) = (caller.interruption(), host::Suspension::default());
    let waiter = Waiter::suspending(interruption.as_ref(), &suspension);
    loop {
        match attempt(&mut caller, version, context, waiter, &function)? {
            Err(Error::Suspended) => waiter.resume().await?,
            outcome => return report(outcome),
        }
    }
}

/// Runs a call against the caller's memory.
#[inline]
fn attempt<T: 'static>(
    caller: &mut Caller<'_, T>,
    version: Version,
    context: impl Fn(&mut T) -> &mut WasiP1Ctx,
    waiter: Waiter<'_>,
    function: &dyn Fn(&mut Call<'_>) -> host::Result,
) -> Result<host::Result> {
    let exported = caller.get_export("memory").and_then(Extern::into_memory);
    let shared = exported.and_then(|memory| memory.as_shared(&*caller));
    let (memory, data) = match (exported, &shared) {
        (_, Some(shared)) => (GuestMemory::Shared(shared), caller.data_mut()),
        (Some(memory), None) => {
            let (bytes, data) = memory.data_and_store_mut(caller);
            (GuestMemory::Private(bytes), data)
        }
        (None, None) => (GuestMemory::Private(&mut []), caller.data_mut()),
    };
    match function(&mut Call { wasi: context(data), memory, waiter, version }) {
        Err(Error::Fault) if exported.is_none() => {
            bail!("the module passes WASI a pointer, so it must export its memory as `memory`")
        }
        outcome => Ok(outcome),
    }
}

/// The error number for the guest.
#[inline]
fn report(outcome: host::Result) -> Result<u32> {
    match outcome {
        Ok(()) => Ok(0),
        // The request to stop may have been withdrawn since, but the call has been given up.
        Err(Error::Interrupted) => Err(Trap::Interrupt.into()),
        Err(Error::Suspended) => Err(SuspendBeforeCall.into()),
        Err(error) => Ok(errno(error)),
    }
}
