//! The flags, enumerations and records of WASI, as the guest sees them.

use bitflags::{Flags, bitflags};
use smallvec::SmallVec;

use crate::host::{Advice, ClockId, Error, Filestat, Filetype, NewTime, NewTimes, Result, Timestamp};

/// The module that a function was imported from.
///
/// The two differ in [`Whence`], [`Filestat`] and the subscription to a clock, and the older lacks `sock_accept`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Version {
    Unstable,
    Preview1,
}

impl Version {
    pub fn module(self) -> &'static str {
        match self {
            Self::Unstable => "wasi_unstable",
            Self::Preview1 => "wasi_snapshot_preview1",
        }
    }
}

/// A number by which the guest names something that it has open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fd(pub u32);

/// An address in the guest's memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pointer(pub u32);

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Rights: u64 {
        const DATASYNC = 1 << 0;
        const READ = 1 << 1;
        const SEEK = 1 << 2;
        const SET_FLAGS = 1 << 3;
        const SYNC = 1 << 4;
        const TELL = 1 << 5;
        const WRITE = 1 << 6;
        const ADVISE = 1 << 7;
        const ALLOCATE = 1 << 8;
        const CREATE_DIRECTORY = 1 << 9;
        const CREATE_FILE = 1 << 10;
        const LINK_SOURCE = 1 << 11;
        const LINK_TARGET = 1 << 12;
        const OPEN = 1 << 13;
        const READDIR = 1 << 14;
        const READLINK = 1 << 15;
        const RENAME_SOURCE = 1 << 16;
        const RENAME_TARGET = 1 << 17;
        const PATH_STAT = 1 << 18;
        const PATH_SET_SIZE = 1 << 19;
        const PATH_SET_TIMES = 1 << 20;
        const STAT = 1 << 21;
        const SET_SIZE = 1 << 22;
        const SET_TIMES = 1 << 23;
        const SYMLINK = 1 << 24;
        const REMOVE_DIRECTORY = 1 << 25;
        const UNLINK_FILE = 1 << 26;
        const POLL = 1 << 27;
    }

    #[derive(Clone, Copy, Debug)]
    pub(super) struct LookupFlags: u32 {
        const FOLLOW = 1 << 0;
    }

    #[derive(Clone, Copy, Debug)]
    pub(super) struct TimeFlags: u32 {
        const ACCESSED = 1 << 0;
        const ACCESSED_NOW = 1 << 1;
        const MODIFIED = 1 << 2;
        const MODIFIED_NOW = 1 << 3;
    }
}

impl Rights {
    /// What applies to every stream, whatever its direction.
    pub const STREAM: Self = Self::SET_FLAGS.union(Self::STAT).union(Self::POLL);
    pub const POSITION: Self = Self::SEEK.union(Self::TELL);
    pub const FLUSH: Self = Self::SYNC.union(Self::DATASYNC);
    /// What only a file that is open for writing can do.
    pub const WRITING: Self = Self::WRITE.union(Self::ALLOCATE).union(Self::SET_SIZE);
    pub const FILE: Self = Self::STREAM
        .union(Self::POSITION)
        .union(Self::FLUSH)
        .union(Self::WRITING)
        .union(Self::READ)
        .union(Self::ADVISE)
        .union(Self::SET_TIMES);
    pub const DIRECTORY: Self =
        Self::FILE.complement().union(Self::FLUSH).union(Self::SET_FLAGS).union(Self::STAT).union(Self::SET_TIMES);
    /// Every way to alter a file system, which a read-only grant refuses.
    pub const MUTATING: Self = Self::WRITING
        .union(Self::SET_TIMES)
        .union(Self::CREATE_DIRECTORY)
        .union(Self::CREATE_FILE)
        // A second name in a writable directory would make the file itself writable.
        .union(Self::LINK_SOURCE)
        .union(Self::LINK_TARGET)
        .union(Self::RENAME_SOURCE)
        .union(Self::RENAME_TARGET)
        .union(Self::PATH_SET_SIZE)
        .union(Self::PATH_SET_TIMES)
        .union(Self::SYMLINK)
        .union(Self::REMOVE_DIRECTORY)
        .union(Self::UNLINK_FILE);
}

/// Decodes a set of flags, refusing any bit that has no meaning.
pub(super) fn flags<F: Flags>(bits: F::Bits) -> Result<F> {
    F::from_bits(bits).ok_or(Error::Invalid)
}

pub(super) fn clock_id(id: u32) -> Result<ClockId> {
    use ClockId::*;
    [Realtime, Monotonic, ProcessCpuTime, ThreadCpuTime].get(id as usize).copied().ok_or(Error::Invalid)
}

pub(super) fn advice(advice: u32) -> Result<Advice> {
    use Advice::*;
    [Normal, Sequential, Random, WillNeed, DontNeed, NoReuse].get(advice as usize).copied().ok_or(Error::Invalid)
}

/// What a seek counts from.
#[derive(Clone, Copy, Debug)]
pub(super) enum Whence {
    Start,
    Current,
    End,
}

impl Whence {
    pub fn decode(whence: u32, version: Version) -> Result<Self> {
        let all = match version {
            Version::Unstable => [Self::Current, Self::End, Self::Start],
            Version::Preview1 => [Self::Start, Self::Current, Self::End],
        };
        all.get(whence as usize).copied().ok_or(Error::Invalid)
    }
}

pub(super) fn filetype_number(filetype: Filetype) -> u64 {
    match filetype {
        // Preview 1 has no type for a pipe, and a guest would take a socket for one that it can use as such.
        Filetype::Unknown | Filetype::Fifo | Filetype::Socket => 0,
        Filetype::BlockDevice => 1,
        Filetype::CharacterDevice => 2,
        Filetype::Directory => 3,
        Filetype::RegularFile => 4,
        Filetype::SymbolicLink => 7,
    }
}

pub(super) fn new_times(accessed: Timestamp, modified: Timestamp, bits: u32) -> Result<NewTimes> {
    let chosen: TimeFlags = flags(bits)?;
    let decode = |time, given, now| match (chosen.contains(given), chosen.contains(now)) {
        (false, false) => Ok(NewTime::Keep),
        (false, true) => Ok(NewTime::Now),
        (true, false) => Ok(NewTime::At(time)),
        (true, true) => Err(Error::Invalid),
    };
    Ok(NewTimes {
        accessed: decode(accessed, TimeFlags::ACCESSED, TimeFlags::ACCESSED_NOW)?,
        modified: decode(modified, TimeFlags::MODIFIED, TimeFlags::MODIFIED_NOW)?,
    })
}

pub(super) fn filestat_record(stat: Filestat, version: Version) -> SmallVec<[u8; 64]> {
    let Filestat { device, inode, filetype, links, size, accessed, modified, changed } = stat;
    let filetype = filetype_number(filetype);
    match version {
        Version::Unstable => {
            let type_and_links = filetype | links.min(u32::MAX.into()) << 32;
            record::<7, 56>([device, inode, type_and_links, size, accessed, modified, changed])[..].into()
        }
        Version::Preview1 => {
            record::<8, 64>([device, inode, filetype, links, size, accessed, modified, changed]).into()
        }
    }
}

/// Lays out a record as little-endian words. Every record of WASI is a whole number of them.
pub(super) fn record<const WORDS: usize, const BYTES: usize>(words: [u64; WORDS]) -> [u8; BYTES] {
    const { assert!(BYTES == 8 * WORDS) };
    let mut bytes = [0; BYTES];
    bytes.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    bytes
}
