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
use options::Command;
use outcome::Status;

/// Does what this process's arguments say, and ends it.
pub fn main() -> ! {
    process::prepare();
    process::exit(execute(Command::from_arguments()).unwrap_or_else(|error| outcome::report(&error)))
}

fn execute(command: Command) -> Result<Status> {
    match command {
        Command::Run(options) => {
            if options.engine.huge_pages() {
                process::go_on_in_huge_pages();
            }
            run::run(Box::leak(options), None)
        }
        Command::Resume(options) => run::resume(options.into_run()),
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
