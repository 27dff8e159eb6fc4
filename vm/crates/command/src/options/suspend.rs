//! The grammar of suspending, and of `vm resume`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Command, FromArgMatches, ValueEnum, ValueHint};

use super::{EngineOptions, Grants, Preload, Run, quantity};

#[derive(Args)]
#[command(next_help_heading = "Suspending")]
pub struct Suspending {
    /// On SIGTERM, write the running program to FILE and exit with 75; `vm resume` goes on from there
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub suspend_to: Option<PathBuf>,
    /// Also suspend it once it has run for this long
    #[arg(long, value_name = "TIME", requires = "suspend_to", value_parser = quantity::duration)]
    pub suspend_after: Option<Duration>,
    /// Also suspend it just before its first read of standard input
    #[arg(long, value_name = "stdin", requires = "suspend_to", hide_possible_values = true)]
    pub suspend_at: Option<Moment>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Moment {
    Stdin,
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct Resume {
    /// What --suspend-to has written
    #[arg(value_hint = ValueHint::FilePath)]
    file: OsString,
    #[command(flatten)]
    pub(super) grants: Grants,
    #[command(flatten)]
    engine: EngineOptions,
    #[command(flatten)]
    suspending: Suspending,
}

impl Run {
    /// Makes it a run that calls the same function as an earlier one, with modules of these names preloaded.
    pub fn repeat(&mut self, invoke: Option<String>, arguments: Vec<String>, preloads: Vec<String>) {
        let file: &Path = self.words[0].as_ref();
        self.preload = preloads.into_iter().map(|name| Preload { name, module: file.to_owned() }).collect();
        self.words.extend(arguments.into_iter().map(OsString::from));
        self.invoke = invoke;
    }
}

impl Resume {
    /// Parses right usage without the other commands' grammars, and leaves help and errors to the whole.
    pub(super) fn parse_alone(arguments: &[OsString]) -> Option<Self> {
        let matches = Self::augment_args(Command::new("resume")).try_get_matches_from(arguments).ok()?;
        let mut resume = Self::from_arg_matches(&matches).ok()?;
        resume.grants.merge_directories(&matches);
        Some(resume)
    }

    pub fn into_run(self) -> Run {
        Run {
            grants: self.grants,
            engine: self.engine,
            suspending: self.suspending,
            is_resumed: true,
            ..Run::of(self.file)
        }
    }
}
