//! The terms in which every version of WASI speaks to the host.

use bitflags::bitflags;

/// A time or a duration in nanoseconds.
pub(crate) type Timestamp = u64;

/// Linux's `PATH_MAX`, which no other system exceeds.
pub(crate) const MAX_PATH: usize = 4096;

/// As many links as Linux follows in one path.
pub(crate) const MAX_LINKS: usize = 40;

pub(crate) const NANOSECONDS_PER_SECOND: Timestamp = 1_000_000_000;

// The bits are preview 1's.
bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct FdFlags: u32 {
        const APPEND = 1 << 0;
        const DSYNC = 1 << 1;
        const NONBLOCK = 1 << 2;
        const RSYNC = 1 << 3;
        const SYNC = 1 << 4;
    }

    #[derive(Clone, Copy, Debug)]
    pub(crate) struct OpenFlags: u32 {
        const CREATE = 1 << 0;
        const DIRECTORY = 1 << 1;
        const EXCLUSIVE = 1 << 2;
        const TRUNCATE = 1 << 3;
    }
}

impl FdFlags {
    pub const SYNCHRONIZED: Self = Self::SYNC.union(Self::DSYNC).union(Self::RSYNC);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClockId {
    Realtime,
    Monotonic,
    ProcessCpuTime,
    ThreadCpuTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Advice {
    Normal,
    Sequential,
    Random,
    WillNeed,
    DontNeed,
    NoReuse,
}

/// The order is part of the stored state of WASI.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub(crate) enum Filetype {
    #[default]
    Unknown,
    BlockDevice,
    CharacterDevice,
    Directory,
    Fifo,
    RegularFile,
    Socket,
    SymbolicLink,
}

/// What to do with one of a file's times.
#[derive(Clone, Copy, Debug)]
pub(crate) enum NewTime {
    Keep,
    Now,
    At(Timestamp),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct NewTimes {
    pub accessed: NewTime,
    pub modified: NewTime,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Filestat {
    pub device: u64,
    pub inode: u64,
    pub filetype: Filetype,
    pub links: u64,
    pub size: u64,
    pub accessed: Timestamp,
    pub modified: Timestamp,
    pub changed: Timestamp,
}
