//! The file in which Linux's `perf` looks up the names of generated code.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use crate::ForkSafeMutex;

/// The open file, and the process that it belongs to, which a `fork` changes.
static MAP: ForkSafeMutex<Option<(u32, File)>> = ForkSafeMutex::new(None);

/// Appends whole lines to this process's map.
pub fn append(lines: &str) -> io::Result<()> {
    let (mut map, process) = (MAP.lock(), std::process::id());
    let (_, file) = match &mut *map {
        Some(open) if open.0 == process => open,
        _ => map.insert((process, create(process)?)),
    };
    file.write_all(lines.as_bytes())
}

/// `perf` fixes the path, and anyone can plant a link or a file there.
fn create(process: u32) -> io::Result<File> {
    let path = format!("/tmp/perf-{process}.map");
    let open = || {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let file = OpenOptions::new().append(true).create(true).mode(0o600).custom_flags(flags).open(&path)?;
        let found = file.metadata()?;
        if !found.is_file() || found.nlink() != 1 || found.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::Error::other("it is not this user's own file"));
        }
        // An earlier process with the same number may have left its map.
        file.set_len(0).map(|()| file)
    };
    open().map_err(|error| io::Error::new(error.kind(), format!("cannot write {path}: {error}")))
}
