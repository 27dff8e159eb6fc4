//! Runs a scenario in a child process.

use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;

use libtest_mimic::Trial;

/// A child that hangs is ended after this many seconds.
const PATIENCE: u32 = 240;

pub struct Child(libc::pid_t);

impl Child {
    pub fn start(scenario: impl FnOnce()) -> Self {
        match unsafe { libc::fork() } {
            -1 => panic!("cannot fork: {}", std::io::Error::last_os_error()),
            0 => unsafe {
                libc::alarm(PATIENCE);
                libc::_exit(catch_unwind(AssertUnwindSafe(scenario)).is_err().into())
            },
            pid => Self(pid),
        }
    }

    pub fn wait(self) -> ExitStatus {
        let mut status = 0;
        assert_eq!(unsafe { libc::waitpid(self.0, &mut status, 0) }, self.0);
        ExitStatus::from_raw(status)
    }
}

pub fn trial(name: &str, scenario: fn()) -> Trial {
    Trial::test(name, move || {
        let status = Child::start(scenario).wait();
        if status.success() { Ok(()) } else { Err(format!("the child ended with {status}").into()) }
    })
}

/// Makes a trial of each function, under its own name.
macro_rules! scenarios {
    ($($(#[$condition:meta])* $scenario:ident),* $(,)?) => { vec![$($(#[$condition])* crate::child::trial(stringify!($scenario), $scenario)),*] };
}
pub(crate) use scenarios;

pub fn set_limit(resource: rustix::process::Resource, value: u64) {
    let limit = rustix::process::Rlimit { current: Some(value), ..rustix::process::getrlimit(resource) };
    rustix::process::setrlimit(resource, limit).unwrap();
}

/// Marks trials as skipped under an emulator, which is told by its ignoring a limit on address space.
pub fn unless_emulated(trials: Vec<Trial>) -> impl Iterator<Item = Trial> {
    use rustix::process::{Resource, getrlimit};
    let honours_limits = || {
        set_limit(Resource::As, 1 << 40);
        unsafe { libc::_exit((getrlimit(Resource::As).current != Some(1 << 40)).into()) };
    };
    let emulated = !Child::start(honours_limits).wait().success();
    let skip = |trial: Trial| trial.with_kind("not under emulation").with_ignored_flag(true);
    trials.into_iter().map(move |trial| if emulated { skip(trial) } else { trial })
}
