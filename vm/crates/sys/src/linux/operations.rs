//! The list of operations, as Linux's system calls.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::ptr;

use rustix::mm::{self, MapFlags, MremapFlags, ProtFlags};
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::system::{Advice, ForkHandlers, System};

pub(crate) struct Linux;

pub(crate) struct Mapping {
    base: *mut u8,
    size: usize,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: The mapping is ours, and whoever uses it keeps this.
        _ = unsafe { mm::munmap(self.base.cast(), self.size) };
    }
}

impl System for Linux {
    const RESERVES_FOR_FREE: bool = true;

    type Mapping = Mapping;

    fn reserve(hint: usize, size: usize) -> io::Result<(Mapping, *mut u8)> {
        // Without `NORESERVE`, Linux refuses to commit more at once than the machine has, however little is touched.
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // Linux rounds a hint itself, but Valgrind refuses one that is not aligned.
        let hint = hint & !(rustix::param::page_size() - 1);
        // SAFETY: A mapping that is not fixed replaces nothing.
        let base = unsafe { mm::mmap_anonymous(ptr::without_provenance_mut(hint), size, ProtFlags::empty(), flags) }?;
        Ok((Mapping { base: base.cast(), size }, base.cast()))
    }

    unsafe fn enlarge(mapping: &mut Mapping, size: usize) -> io::Result<*mut u8> {
        // SAFETY: The mapping is ours, and the caller's promise covers its users.
        match unsafe { mm::mremap(mapping.base.cast(), mapping.size, size, MremapFlags::MAYMOVE) } {
            Ok(base) => {
                (mapping.base, mapping.size) = (base.cast(), size);
                Ok(mapping.base)
            }
            Err(error @ rustix::io::Errno::NOMEM) => Err(error.into()),
            Err(_) => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    unsafe fn discard(start: *mut u8, len: usize) -> io::Result<()> {
        // SAFETY: The caller's promise.
        Ok(unsafe { mm::madvise(start.cast(), len, mm::Advice::LinuxDontNeed) }?)
    }

    fn find_written(start: *mut u8, len: usize) -> Option<Vec<Range<usize>>> {
        super::pagemap::written(start, len)
    }

    fn has_huge_pages() -> bool {
        let setting = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
        setting.is_ok_and(|setting| !setting.contains("[never]"))
    }

    unsafe fn advise(start: *mut u8, len: usize, advice: Advice) {
        /// Not every C library names it.
        const MADV_COLLAPSE: i32 = 25;
        let advice = match advice {
            Advice::Prefer => libc::MADV_HUGEPAGE,
            Advice::Refuse => libc::MADV_NOHUGEPAGE,
            Advice::Populate => libc::MADV_POPULATE_WRITE,
            Advice::Collapse => MADV_COLLAPSE,
        };
        // SAFETY: The caller's promise.
        unsafe { libc::madvise(start.cast(), len, advice) };
    }

    fn find_resident(start: *mut u8, pages: &mut [u8]) {
        // SAFETY: The call writes one byte for each page, and only looks up the addresses.
        unsafe { libc::mincore(start.cast(), pages.len() * region::page::size(), pages.as_mut_ptr()) };
    }

    fn page_faults() -> u64 {
        // SAFETY: Zeros are a valid value, and the call only fills it in.
        unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_SELF, &mut usage);
            usage.ru_minflt as u64
        }
    }

    fn address_space_limit() -> Option<u64> {
        rustix::process::getrlimit(rustix::process::Resource::As).current
    }

    fn most_mappings() -> Option<usize> {
        std::fs::read_to_string("/proc/sys/vm/max_map_count").ok()?.trim().parse().ok()
    }

    fn count_mappings() -> Option<usize> {
        Some(BufReader::new(File::open("/proc/self/maps").ok()?).split(b'\n').map_while(Result::ok).count())
    }

    fn read_at(file: &File, target: &mut [u8], offset: u64) -> io::Result<()> {
        file.read_exact_at(target, offset)
    }

    fn thread_stack() -> Option<Range<usize>> {
        let (mut attributes, mut start, mut size) = (MaybeUninit::uninit(), ptr::null_mut(), 0);
        // SAFETY: The attributes are read and destroyed only once the first call has initialized them.
        unsafe {
            if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
                return None;
            }
            let status = libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            (status == 0).then(|| start.addr()..start.addr() + size)
        }
    }

    fn current_processor() -> Option<usize> {
        Some(sched_getcpu()).filter(|&processor| processor < CpuSet::MAX_CPU)
    }

    fn leave_processors(processors: &[usize]) {
        let Ok(allowed) = sched_getaffinity(None) else { return };
        let mut others = allowed;
        for &processor in processors {
            if others.count() > 1 {
                others.unset(processor);
            }
        }
        _ = sched_setaffinity(None, &others).and_then(|()| sched_setaffinity(None, &allowed));
    }

    fn watch_forks([before, in_parent, in_child]: ForkHandlers) {
        // SAFETY: The handlers are safe functions.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    }

    #[cfg(native)]
    unsafe fn interrupt(thread: impl FnOnce() -> Option<usize>, signal: Option<i32>) -> bool {
        super::barrier_on_all_threads();
        // SAFETY: The caller's promise.
        thread().map(|thread| unsafe { super::interrupts::interrupt(thread, signal) }).is_some()
    }
}
