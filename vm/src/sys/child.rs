//! Confines a helper process.

use std::io;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, set_parent_process_death_signal, setrlimit};

/// Limits the calling process's memory, forbids it a core file, and has it killed when the thread that started it ends.
pub fn confine_to_parent(memory: u64) -> io::Result<()> {
    for (resource, wanted) in [(Resource::Data, memory), (Resource::Core, 0)] {
        let limit = Some(getrlimit(resource).current.map_or(wanted, |inherited| inherited.min(wanted)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
}
