//! Why an operation on the host failed. Each version of WASI has its own way to say so.

use std::io;

use rustix::io::Errno as Host;

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

macro_rules! errors {
    ($($(#[$doc:meta])* $name:ident $(from $host:ident)?,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Error {
            $($(#[$doc])* $name,)*
        }

        impl Error {
            fn host(self) -> Option<Host> {
                match self {
                    $($(Self::$name => Some(Host::$host),)?)*
                    _ => None,
                }
            }
        }

        impl From<Host> for Error {
            fn from(error: Host) -> Self {
                match error {
                    $($(Host::$host => Self::$name,)?)*
                    _ => Self::Io,
                }
            }
        }
    };
}

errors! {
    TooBig from TOOBIG,
    Access from ACCESS,
    AddressInUse from ADDRINUSE,
    AddressNotAvailable from ADDRNOTAVAIL,
    FamilyNotSupported from AFNOSUPPORT,
    Again from AGAIN,
    Already from ALREADY,
    BadFd from BADF,
    Busy from BUSY,
    ConnAborted from CONNABORTED,
    ConnRefused from CONNREFUSED,
    ConnReset from CONNRESET,
    Deadlock from DEADLK,
    Quota from DQUOT,
    Exists from EXIST,
    Fault from FAULT,
    FileTooBig from FBIG,
    HostUnreachable from HOSTUNREACH,
    IllegalSequence from ILSEQ,
    InProgress from INPROGRESS,
    /// The store has been stopped. No guest sees this.
    Interrupted,
    Invalid from INVAL,
    Io from IO,
    IsDir from ISDIR,
    Loop from LOOP,
    TooManyFiles from MFILE,
    TooManyLinks from MLINK,
    MessageSize from MSGSIZE,
    NameTooLong from NAMETOOLONG,
    NetworkDown from NETDOWN,
    NetworkUnreachable from NETUNREACH,
    FileTableFull from NFILE,
    NoBuffers from NOBUFS,
    NoDevice from NODEV,
    NoEntry from NOENT,
    NoLock from NOLCK,
    NoMemory from NOMEM,
    NoSpace from NOSPC,
    NoSys from NOSYS,
    NotConnected from NOTCONN,
    NotDir from NOTDIR,
    NotEmpty from NOTEMPTY,
    NotSocket from NOTSOCK,
    NotSupported from NOTSUP,
    NotTty from NOTTY,
    NoAddress from NXIO,
    Overflow from OVERFLOW,
    NotPermitted from PERM,
    Pipe from PIPE,
    Range from RANGE,
    ReadOnlyFs from ROFS,
    NotSeekable from SPIPE,
    Stale from STALE,
    /// The call has to be made again once the task or the guest that is suspended goes on. No guest sees this.
    Suspended,
    TimedOut from TIMEDOUT,
    TextBusy from TXTBSY,
    CrossDevice from XDEV,
    /// The guest has given up the right.
    NotCapable,
}

/// For a call that has no way to report a failure.
impl From<Error> for mimeo_core::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Interrupted => mimeo_core::Trap::Interrupt.into(),
            error => Failure(error).into(),
        }
    }
}

/// An [`Error`] that travels in an `anyhow::Error`.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.host().map_or_else(|| "the operation failed".to_owned(), |host| io::Error::from(host).to_string()))]
pub(crate) struct Failure(pub Error);

impl From<io::Error> for Error {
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
            io::ErrorKind::NotADirectory => Self::NotDir,
            io::ErrorKind::IsADirectory => Self::IsDir,
            io::ErrorKind::DirectoryNotEmpty => Self::NotEmpty,
            io::ErrorKind::ReadOnlyFilesystem => Self::ReadOnlyFs,
            io::ErrorKind::CrossesDevices => Self::CrossDevice,
            io::ErrorKind::FileTooLarge => Self::FileTooBig,
            io::ErrorKind::QuotaExceeded => Self::Quota,
            io::ErrorKind::TooManyLinks => Self::TooManyLinks,
            io::ErrorKind::ResourceBusy => Self::Busy,
            io::ErrorKind::InvalidFilename => Self::NameTooLong,
            io::ErrorKind::Unsupported => Self::NotSupported,
            _ => Self::Io,
        }
    }
}
