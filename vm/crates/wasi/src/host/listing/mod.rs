//! Numbers a directory's entries, so that a guest can list it in pieces while it changes.
//!
//! A cookie is an entry's number. The system's own offsets would not do: C libraries keep only 32 bits of a cookie.
//! A directory that fits its share of the [`ListingBudget`] is read at once, and any other through a window.

mod saved;

use std::collections::{BinaryHeap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::SeekFrom;

pub(crate) use self::saved::SavedListing;
use super::metadata::filetype;
use super::{Error, Filetype, Inode, Result, Waiter, supplied};

const BUDGET: usize = 32 << 20;
/// What a listing may hold when others have used up the budget.
const SMALLEST_WINDOW: usize = 32 << 10;
const DOTS: [&[u8]; 2] = [b".", b".."];

/// Counts the bytes that one guest's listings hold.
#[derive(Clone, Default)]
pub(crate) struct ListingBudget(Arc<AtomicUsize>);

/// One listing's part of the budget.
struct Share {
    budget: ListingBudget,
    bytes: usize,
}

impl Share {
    /// Leaves some for the directories that the guest lists meanwhile.
    fn take(budget: &ListingBudget) -> Self {
        let bytes = (BUDGET.saturating_sub(budget.0.load(Relaxed)) / 4 * 3).max(SMALLEST_WINDOW);
        budget.0.fetch_add(bytes, Relaxed);
        Self { budget: budget.clone(), bytes }
    }

    fn shrink_to(&mut self, bytes: usize) {
        let excess = self.bytes.saturating_sub(bytes);
        self.budget.0.fetch_sub(excess, Relaxed);
        self.bytes -= excess;
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

/// Entries are ordered by name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Entry {
    pub name: Box<[u8]>,
    pub inode: u64,
    pub filetype: Filetype,
}

impl Entry {
    fn size(&self) -> usize {
        size_of::<Self>() + self.name.len().next_multiple_of(16)
    }
}

/// The entries from the start of a listing up to some point.
#[derive(Clone, Copy, Default)]
struct Prefix {
    count: u64,
    /// A hash of their names, in order.
    digest: u64,
}

/// The entries that were read last.
#[derive(Default)]
struct Window {
    entries: VecDeque<Entry>,
    bytes: usize,
    /// How many entries came before these.
    start: u64,
    /// Whether none comes after them.
    is_last: bool,
    /// Has been fed every name up to the end of the window.
    names: DefaultHasher,
}

impl Window {
    fn end(&self) -> u64 {
        self.start + self.entries.len() as u64
    }
}

pub(crate) struct Listing {
    window: Window,
    share: Share,
    sorted: bool,
    /// The most that has been read. Reading it again must find the same, or the guest's cookies would mean others.
    furthest: Prefix,
    is_stale: bool,
}

impl Listing {
    /// The number of the first entry after `.` and `..`.
    pub const FIRST_NAMED: u64 = DOTS.len() as u64;

    /// The listing moves the position of `directory`, so nothing else may read through that.
    pub fn start(directory: Inode<'_>, sorted: bool, budget: &ListingBudget) -> Result<Self> {
        let (window, furthest) = Default::default();
        // An embedder's directory has no position, so only names can say where a window ends.
        let sorted = sorted || matches!(directory, Inode::Supplied(_));
        let mut listing = Self { window, share: Share::take(budget), sorted, furthest, is_stale: false };
        listing.rewind(directory)?;
        Ok(listing)
    }

    /// The entry with this number, if there is one.
    pub fn get(&mut self, directory: Inode<'_>, cookie: u64, waiter: Waiter<'_>) -> Result<Option<&Entry>> {
        let skips_unchecked = cookie > self.window.end() && self.window.end() < self.furthest.count;
        if cookie < self.window.start || skips_unchecked {
            // The first pass fails if the directory has changed.
            self.rewind(directory)?;
            self.advance(directory, self.furthest.count - 1, waiter)?;
            self.rewind(directory)?;
        }
        self.advance(directory, cookie, waiter)?;
        Ok(usize::try_from(cookie - self.window.start).ok().and_then(|index| self.window.entries.get(index)))
    }

    fn rewind(&mut self, directory: Inode<'_>) -> Result {
        let inode = directory.stat()?.inode;
        seek_to_start(directory)?;
        self.window = Window::default();
        // Nothing above a directory can be reached through it, so it is its own parent, as a root is.
        for name in DOTS {
            self.push(Entry { name: name.into(), inode, filetype: Filetype::Directory });
        }
        Ok(())
    }

    /// Moves the window on until it holds the entry with this number, or the last.
    fn advance(&mut self, directory: Inode<'_>, cookie: u64, waiter: Waiter<'_>) -> Result {
        // The dots alone do not count as a window, so that the directory is read when its listing starts.
        while (cookie >= self.window.end() || self.window.end() == DOTS.len() as u64)
            && !(self.window.is_last || self.is_stale)
        {
            // Half stays, since a guest often goes back a little.
            while self.window.bytes > self.share.bytes / 2
                && let Some(entry) = self.window.entries.pop_front()
            {
                self.window.bytes -= entry.size();
                self.window.start += 1;
            }
            if self.sorted {
                self.fill_in_order(directory, waiter)?;
            } else {
                self.fill(directory, waiter)?;
            }
            self.is_stale |= self.window.is_last && self.window.end() < self.furthest.count;
            if self.window.is_last && self.window.start == 0 {
                self.share.shrink_to(self.window.bytes);
            }
        }
        if self.is_stale { Err(Error::Stale) } else { Ok(()) }
    }

    /// Reads on from where the last read ended, for which the system promises each remaining entry once.
    fn fill(&mut self, directory: Inode<'_>, waiter: Waiter<'_>) -> Result {
        while self.window.bytes < self.share.bytes && !self.window.is_last {
            waiter.check()?;
            self.window.is_last = !read_batch(directory, |entry| self.push(entry))?;
        }
        Ok(())
    }

    /// Searches the whole directory for the lowest names that follow the window.
    fn fill_in_order(&mut self, directory: Inode<'_>, waiter: Waiter<'_>) -> Result {
        let previous = self.window.entries.back().filter(|_| self.window.end() > DOTS.len() as u64);
        let (mut chosen, mut bytes, mut lowest_left_out) = (BinaryHeap::new(), self.window.bytes, None::<Entry>);
        let mut consider = |entry: Entry| {
            if previous.is_none_or(|previous| entry.name > previous.name)
                && lowest_left_out.as_ref().is_none_or(|bound| entry.name < bound.name)
            {
                bytes += entry.size();
                chosen.push(entry);
                while bytes > self.share.bytes
                    && let Some(highest) = chosen.pop()
                {
                    bytes -= highest.size();
                    lowest_left_out = Some(highest);
                }
            }
        };
        seek_to_start(directory)?;
        while read_batch(directory, &mut consider)? {
            waiter.check()?;
        }
        self.window.is_last = lowest_left_out.is_none();
        chosen.into_sorted_vec().into_iter().for_each(|entry| self.push(entry));
        Ok(())
    }

    fn push(&mut self, entry: Entry) {
        entry.name.hash(&mut self.window.names);
        self.window.bytes += entry.size();
        self.window.entries.push_back(entry);
        let read = Prefix { count: self.window.end(), digest: self.window.names.finish() };
        if read.count > self.furthest.count {
            self.furthest = read;
        }
        self.is_stale |= read.count == self.furthest.count && read.digest != self.furthest.digest;
    }
}

fn seek_to_start(directory: Inode<'_>) -> Result {
    if let Inode::System(fd) = directory {
        rustix::fs::seek(fd, SeekFrom::Start(0))?;
    }
    Ok(())
}

/// Passes on some entries, and tells whether more may follow.
fn read_batch(directory: Inode<'_>, mut take: impl FnMut(Entry)) -> Result<bool> {
    match directory {
        Inode::System(fd) => read_from_system(fd, take),
        Inode::Supplied(node) => {
            node.list(&mut |name, kind, inode| {
                if supplied::is_plain_name(name) {
                    take(Entry { name: name.as_bytes().into(), inode, filetype: supplied::filetype(kind) });
                }
            })?;
            Ok(false)
        }
    }
}

/// Passes on what one system call gives, but for the dots, and tells whether more may follow.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn read_from_system(directory: BorrowedFd<'_>, mut take: impl FnMut(Entry)) -> Result<bool> {
    let mut buffer = [std::mem::MaybeUninit::uninit(); SMALLEST_WINDOW / 4];
    let mut batch = rustix::fs::RawDir::new(directory, &mut buffer);
    loop {
        let entry = match batch.next() {
            // A directory that has been removed is empty.
            None | Some(Err(rustix::io::Errno::NOENT)) => return Ok(false),
            Some(Err(rustix::io::Errno::INTR)) => return Ok(true),
            Some(entry) => entry?,
        };
        let name = entry.file_name().to_bytes();
        if !DOTS.contains(&name) {
            take(Entry { name: name.into(), inode: entry.ino(), filetype: filetype(entry.file_type()) });
        }
        if batch.is_buffer_empty() {
            return Ok(true);
        }
    }
}

/// Here the C library keeps the position in a directory, so all of it is one batch.
#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn read_from_system(directory: BorrowedFd<'_>, mut take: impl FnMut(Entry)) -> Result<bool> {
    for entry in rustix::fs::Dir::read_from(directory)? {
        let entry = entry?;
        let name = entry.file_name().to_bytes();
        if !DOTS.contains(&name) {
            take(Entry { name: name.into(), inode: entry.ino(), filetype: filetype(entry.file_type()) });
        }
    }
    Ok(false)
}
