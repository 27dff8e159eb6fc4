//! Lets a container's standard input end.

use rustix::fs::{FileType, Mode, OFlags, fcntl_setfl, fstat, open};
use rustix::stdio::{dup2_stdin, stdin};

/// `containerd-shim-wasm` opens the FIFO for writing too, so the guest would wait for itself. If it cannot be opened
/// anew, as without `/proc`, the input still arrives.
pub fn allow_end() {
    let reopen = || {
        if FileType::from_raw_mode(fstat(stdin())?.st_mode) != FileType::Fifo {
            return Ok(());
        }
        let reader = open("/proc/self/fd/0", OFlags::RDONLY | OFlags::NONBLOCK, Mode::empty())?;
        fcntl_setfl(&reader, OFlags::empty())?;
        dup2_stdin(reader)
    };
    _ = reopen();
}
