//! What the `vm` command does.

mod cache;
mod compile;
pub mod container;
mod control_c;
mod destination;
mod examine;
mod grants;
mod guest;
mod imports;
mod input;
mod limiter;
mod options;
mod outcome;
mod outgoing;
mod output;
mod process;
mod profile;
mod progress;
mod recorder;
mod run;
mod serve;
mod stats;
mod suggestion;
mod wast;
mod watchdog;
mod wizer;

use anyhow::Result;
use options::{Command, Run};
use outcome::Status;

/// Does what this process's arguments say, and ends it.
pub fn main() -> ! {
    process::prepare();
    process::exit(execute(Command::from_arguments()).unwrap_or_else(|error| outcome::report(&error)))
}

fn prepare_heap(options: &Run) {
    /// A smaller file leads to so few allocations that clearing a huge page takes longer than their faults.
    const SMALLEST: u64 = 128 << 10;
    let is_small = || options.module().metadata().is_ok_and(|it| it.is_file() && it.len() < SMALLEST);
    if options.engine.huge_pages() && !is_small() {
        process::go_on_in_huge_pages();
    }
}

fn execute(command: Command) -> Result<Status> {
    match command {
        Command::Run(options) => {
            prepare_heap(&options);
            run::run(Box::leak(options), None)
        }
        Command::Resume(options) => {
            let options = options.into_run();
            prepare_heap(&options);
            run::resume(options)
        }
        Command::Serve(options) => serve::run(Box::leak(options), None),
        Command::Wast(options) => wast::run(&options),
        Command::Validate(options) => examine::validate(&options.module),
        Command::Compile(options) => compile::run(&options),
        Command::Wizer(options) => wizer::run(*options),
        Command::Cache { action } => cache::run(action),
        Command::Disasm(options) => examine::disassemble(&options),
        Command::Inspect(options) => examine::inspect(&options.module),
        Command::Templates { opcode } => examine::templates(opcode.as_deref()),
        #[cfg(all(native, feature = "cranelift"))]
        Command::ServeOptimizer => mimeo_core::serve_optimizer().map(|()| Status::SUCCESS),
        #[cfg(not(all(native, feature = "cranelift")))]
        Command::ServeOptimizer => anyhow::bail!("this build has no optimizer"),
        Command::Completions { shell } => output::print(options::completions(shell)).map(|_| Status::SUCCESS),
    }
}
