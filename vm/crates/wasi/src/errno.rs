//! WASI's error numbers.

use std::io;

use rustix::io::Errno as Host;

pub(super) type Result<T = ()> = std::result::Result<T, Errno>;

macro_rules! errnos {
    ($($name:ident = $number:literal $(from $host:ident)?,)*) => {
        /// Why a call failed. `Intr` never reaches the guest: it means that the store was interrupted.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Errno {
            $($name = $number,)*
        }

        impl From<Host> for Errno {
            fn from(error: Host) -> Self {
                match error {
                    $($(Host::$host => Self::$name,)?)*
                    _ => Self::Io,
                }
            }
        }
    };
}

// The numbers left out belong to calls that make sockets, processes or locks, which preview 1 does not have.
errnos! {
    TooBig = 1 from TOOBIG,
    Access = 2 from ACCESS,
    Again = 6 from AGAIN,
    BadFd = 8 from BADF,
    Busy = 10 from BUSY,
    ConnAborted = 13 from CONNABORTED,
    ConnRefused = 14 from CONNREFUSED,
    ConnReset = 15 from CONNRESET,
    Quota = 19 from DQUOT,
    Exists = 20 from EXIST,
    Fault = 21 from FAULT,
    FileTooBig = 22 from FBIG,
    IllegalSequence = 25 from ILSEQ,
    Intr = 27,
    Invalid = 28 from INVAL,
    Io = 29,
    IsDir = 31 from ISDIR,
    Loop = 32 from LOOP,
    TooManyFiles = 33 from MFILE,
    TooManyLinks = 34 from MLINK,
    MessageSize = 35 from MSGSIZE,
    NameTooLong = 37 from NAMETOOLONG,
    FileTableFull = 41 from NFILE,
    NoBuffers = 42 from NOBUFS,
    NoDevice = 43 from NODEV,
    NoEntry = 44 from NOENT,
    NoMemory = 48 from NOMEM,
    NoSpace = 51 from NOSPC,
    NoSys = 52 from NOSYS,
    NotConnected = 53 from NOTCONN,
    NotDir = 54 from NOTDIR,
    NotEmpty = 55 from NOTEMPTY,
    NotSocket = 57 from NOTSOCK,
    NotSupported = 58 from NOTSUP,
    NotTty = 59 from NOTTY,
    NoAddress = 60 from NXIO,
    Overflow = 61 from OVERFLOW,
    NotPermitted = 63 from PERM,
    Pipe = 64 from PIPE,
    Range = 68 from RANGE,
    ReadOnlyFs = 69 from ROFS,
    NotSeekable = 70 from SPIPE,
    Stale = 72 from STALE,
    TimedOut = 73 from TIMEDOUT,
    TextBusy = 74 from TXTBSY,
    CrossDevice = 75 from XDEV,
    NotCapable = 76,
}

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        if let Some(host) = Host::from_io_error(&error) {
            return host.into();
        }
        match error.kind() {
            // This is how cap-std reports a path that leads out of its directory.
            io::ErrorKind::PermissionDenied => Self::NotPermitted,
            io::ErrorKind::NotFound => Self::NoEntry,
            io::ErrorKind::AlreadyExists => Self::Exists,
            io::ErrorKind::InvalidInput => Self::Invalid,
            io::ErrorKind::BrokenPipe => Self::Pipe,
            io::ErrorKind::WouldBlock => Self::Again,
            io::ErrorKind::StorageFull => Self::NoSpace,
            io::ErrorKind::Unsupported => Self::NotSupported,
            _ => Self::Io,
        }
    }
}
