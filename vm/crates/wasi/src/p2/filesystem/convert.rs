//! Translates between the host layer's terms and those of `wasi:filesystem`.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::TrappableError;
use crate::host::{self, Error, Filestat, Filetype, MAX_PATH, NANOSECONDS_PER_SECOND, NewTime, NewTimes};
use crate::p2::bindings::filesystem::types::{
    Advice, DescriptorStat, DescriptorType, ErrorCode, MetadataHashValue, NewTimestamp,
};
use crate::p2::clocks::datetime;

/// Why a function of `wasi:filesystem` failed.
pub type FsError = TrappableError<ErrorCode>;
/// What a function of `wasi:filesystem` gives.
pub type FsResult<T> = Result<T, FsError>;

impl From<ErrorCode> for FsError {
    fn from(code: ErrorCode) -> Self {
        Self::code(code)
    }
}

impl From<Error> for FsError {
    fn from(error: Error) -> Self {
        error_code(error).into()
    }
}

pub(crate) fn error_code(error: Error) -> ErrorCode {
    match error {
        Error::Access => ErrorCode::Access,
        Error::Again => ErrorCode::WouldBlock,
        Error::Already => ErrorCode::Already,
        Error::BadFd => ErrorCode::BadDescriptor,
        Error::Busy => ErrorCode::Busy,
        Error::CrossDevice => ErrorCode::CrossDevice,
        Error::Deadlock => ErrorCode::Deadlock,
        Error::Exists => ErrorCode::Exist,
        Error::FileTooBig => ErrorCode::FileTooLarge,
        Error::IllegalSequence => ErrorCode::IllegalByteSequence,
        Error::InProgress => ErrorCode::InProgress,
        Error::Invalid => ErrorCode::Invalid,
        Error::IsDir => ErrorCode::IsDirectory,
        Error::Loop => ErrorCode::Loop,
        Error::MessageSize => ErrorCode::MessageSize,
        Error::NameTooLong => ErrorCode::NameTooLong,
        Error::NoAddress => ErrorCode::NoSuchDevice,
        Error::NoDevice => ErrorCode::NoDevice,
        Error::NoEntry => ErrorCode::NoEntry,
        Error::NoLock => ErrorCode::NoLock,
        Error::NoMemory | Error::NoBuffers => ErrorCode::InsufficientMemory,
        Error::NoSpace => ErrorCode::InsufficientSpace,
        Error::NotDir => ErrorCode::NotDirectory,
        Error::NotEmpty => ErrorCode::NotEmpty,
        Error::NotPermitted => ErrorCode::NotPermitted,
        Error::NotSeekable => ErrorCode::InvalidSeek,
        Error::NotSupported | Error::NoSys => ErrorCode::Unsupported,
        Error::NotTty => ErrorCode::NoTty,
        Error::Overflow => ErrorCode::Overflow,
        Error::Pipe => ErrorCode::Pipe,
        // The interface has no code for too many open files.
        Error::Quota | Error::TooManyFiles | Error::FileTableFull => ErrorCode::Quota,
        Error::ReadOnlyFs => ErrorCode::ReadOnly,
        Error::TextBusy => ErrorCode::TextFileBusy,
        Error::TooManyLinks => ErrorCode::TooManyLinks,
        _ => ErrorCode::Io,
    }
}

pub(super) fn path(path: &str) -> host::Result<&str> {
    if path.len() > MAX_PATH { Err(Error::NameTooLong) } else { Ok(path) }
}

/// The system takes an offset as a signed number.
pub(crate) fn offset(offset: u64) -> host::Result<u64> {
    i64::try_from(offset).map(|_| offset).map_err(|_| Error::Invalid)
}

pub(super) fn text(bytes: Vec<u8>) -> host::Result<String> {
    String::from_utf8(bytes).map_err(|_| Error::IllegalSequence)
}

pub(super) fn descriptor_type(filetype: Filetype) -> DescriptorType {
    match filetype {
        Filetype::Unknown => DescriptorType::Unknown,
        Filetype::BlockDevice => DescriptorType::BlockDevice,
        Filetype::CharacterDevice => DescriptorType::CharacterDevice,
        Filetype::Directory => DescriptorType::Directory,
        Filetype::Fifo => DescriptorType::Fifo,
        Filetype::RegularFile => DescriptorType::RegularFile,
        Filetype::Socket => DescriptorType::Socket,
        Filetype::SymbolicLink => DescriptorType::SymbolicLink,
    }
}

pub(super) fn stat(stat: Filestat) -> DescriptorStat {
    DescriptorStat {
        type_: descriptor_type(stat.filetype),
        link_count: stat.links,
        size: stat.size,
        data_access_timestamp: Some(datetime(stat.accessed)),
        data_modification_timestamp: Some(datetime(stat.modified)),
        status_change_timestamp: Some(datetime(stat.changed)),
    }
}

/// C libraries use this for an inode number, so it depends on nothing that a write changes.
pub(super) fn metadata_hash(stat: Filestat) -> MetadataHashValue {
    let half = |which: u8| {
        let mut hasher = DefaultHasher::new();
        (which, stat.device, stat.inode).hash(&mut hasher);
        hasher.finish()
    };
    MetadataHashValue { lower: half(0), upper: half(1) }
}

pub(super) fn advice(advice: Advice) -> host::Advice {
    match advice {
        Advice::Normal => host::Advice::Normal,
        Advice::Sequential => host::Advice::Sequential,
        Advice::Random => host::Advice::Random,
        Advice::WillNeed => host::Advice::WillNeed,
        Advice::DontNeed => host::Advice::DontNeed,
        Advice::NoReuse => host::Advice::NoReuse,
    }
}

pub(super) fn new_times(accessed: NewTimestamp, modified: NewTimestamp) -> host::Result<NewTimes> {
    let new_time = |time| match time {
        NewTimestamp::NoChange => Ok(NewTime::Keep),
        NewTimestamp::Now => Ok(NewTime::Now),
        NewTimestamp::Timestamp(time) if u64::from(time.nanoseconds) >= NANOSECONDS_PER_SECOND => Err(Error::Invalid),
        NewTimestamp::Timestamp(time) => (time.seconds.checked_mul(NANOSECONDS_PER_SECOND))
            .and_then(|whole| whole.checked_add(time.nanoseconds.into()))
            .map(NewTime::At)
            .ok_or(Error::Overflow),
    };
    Ok(NewTimes { accessed: new_time(accessed)?, modified: new_time(modified)? })
}
