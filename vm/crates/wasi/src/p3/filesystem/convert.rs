//! Translates between the types of `wasi:filesystem` 0.2 and 0.3.

use crate::TrappableError;
use crate::host::Error;
use crate::p2::FsError;
use crate::p2::bindings::clocks::wall_clock::Datetime;
use crate::p2::bindings::filesystem::types as p2;
use crate::p2::filesystem::convert::error_code;
use crate::p3::bindings::clocks::system_clock::Instant;
use crate::p3::bindings::filesystem::types as p3;

/// Why a function of `wasi:filesystem` failed.
pub type FilesystemError = TrappableError<p3::ErrorCode>;
/// What a function of `wasi:filesystem` gives.
pub type FilesystemResult<T> = Result<T, FilesystemError>;

impl From<p3::ErrorCode> for FilesystemError {
    fn from(code: p3::ErrorCode) -> Self {
        Self::code(code)
    }
}

impl From<FsError> for FilesystemError {
    fn from(error: FsError) -> Self {
        error.downcast().map_or_else(Self::trap, |code| Self::code(code.into()))
    }
}

impl From<Error> for p3::ErrorCode {
    fn from(error: Error) -> Self {
        error_code(error).into()
    }
}

macro_rules! cases {
    ($type:ident from $from:ident to $to:ident: $($case:ident)* $(; $odd:ident => $other:expr)?) => {
        impl From<$from::$type> for $to::$type {
            fn from(value: $from::$type) -> Self {
                match value {
                    $($from::$type::$case => Self::$case,)*
                    $($from::$type::$odd => $other,)?
                }
            }
        }
    };
}

cases!(Advice from p3 to p2: Normal Sequential Random WillNeed DontNeed NoReuse);
cases! {
    DescriptorType from p2 to p3: BlockDevice CharacterDevice Directory Fifo SymbolicLink RegularFile Socket;
    Unknown => Self::Other(None)
}
cases! {
    ErrorCode from p2 to p3: Access Already BadDescriptor Busy Deadlock Quota Exist FileTooLarge IllegalByteSequence
    InProgress Interrupted Invalid Io IsDirectory Loop TooManyLinks MessageSize NameTooLong NoDevice NoEntry NoLock
    InsufficientMemory InsufficientSpace NotDirectory NotEmpty NotRecoverable Unsupported NoTty NoSuchDevice Overflow
    NotPermitted Pipe ReadOnly InvalidSeek TextFileBusy CrossDevice;
    WouldBlock => Self::Busy
}

macro_rules! flags {
    ($type:ident from $from:ident to $to:ident: $($flag:ident)*) => {
        impl From<$from::$type> for $to::$type {
            fn from(flags: $from::$type) -> Self {
                Self::empty() $(| if flags.contains($from::$type::$flag) { Self::$flag } else { Self::empty() })*
            }
        }
    };
}

flags!(PathFlags from p3 to p2: SYMLINK_FOLLOW);
flags!(OpenFlags from p3 to p2: CREATE DIRECTORY EXCLUSIVE TRUNCATE);
flags! {
    DescriptorFlags from p3 to p2: READ WRITE FILE_INTEGRITY_SYNC DATA_INTEGRITY_SYNC REQUESTED_WRITE_SYNC MUTATE_DIRECTORY
}
flags! {
    DescriptorFlags from p2 to p3: READ WRITE FILE_INTEGRITY_SYNC DATA_INTEGRITY_SYNC REQUESTED_WRITE_SYNC MUTATE_DIRECTORY
}

impl From<p3::NewTimestamp> for p2::NewTimestamp {
    fn from(time: p3::NewTimestamp) -> Self {
        match time {
            p3::NewTimestamp::NoChange => Self::NoChange,
            p3::NewTimestamp::Now => Self::Now,
            // A time before 1970 becomes one that overflows.
            p3::NewTimestamp::Timestamp(Instant { seconds, nanoseconds }) => {
                Self::Timestamp(Datetime { seconds: seconds.cast_unsigned(), nanoseconds })
            }
        }
    }
}

impl From<p2::DescriptorStat> for p3::DescriptorStat {
    fn from(stat: p2::DescriptorStat) -> Self {
        let instant = |Datetime { seconds, nanoseconds }| Instant { seconds: seconds.cast_signed(), nanoseconds };
        Self {
            type_: stat.type_.into(),
            link_count: stat.link_count,
            size: stat.size,
            data_access_timestamp: stat.data_access_timestamp.map(instant),
            data_modification_timestamp: stat.data_modification_timestamp.map(instant),
            status_change_timestamp: stat.status_change_timestamp.map(instant),
        }
    }
}

impl From<p2::MetadataHashValue> for p3::MetadataHashValue {
    fn from(hash: p2::MetadataHashValue) -> Self {
        Self { lower: hash.lower, upper: hash.upper }
    }
}
