//! The grammar of the command line.

mod engine;
mod keys;
mod quantity;
mod serve;
mod suspend;
mod wizer;

use std::env;
use std::ffi::{OsStr, OsString};
use std::num::NonZero;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum, ValueHint};
use clap_complete::Shell;
pub use engine::{Caching, Compilers, EngineOptions, Reports};
use keys::Keys;
pub use keys::WasiKeys;
use mimeo_wasi::FsPerms;
pub use serve::Serve;
pub use suspend::{Moment, Resume, Suspending};
pub use wizer::{Rewriting, Wizer};

use crate::suggestion;

/// A WebAssembly VM that starts at once and finishes first.
#[derive(Parser)]
#[command(name = "vm", bin_name = "vm", version, arg_required_else_help = true)]
#[command(override_usage = "vm [run] [OPTIONS] <MODULE> [ARGS]...\n       vm <COMMAND> [OPTIONS]")]
#[command(after_help = "Examples:
  vm app.wasm --verbose              Run a WASI program; what follows the module is the guest's
  vm run --dir . app.wasm input.txt  Let it use the current directory
  vm run --invoke add math.wat 2 3   Call an export
  vm help run                        List every option")]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    Run(Box<Run>),
    /// Go on with a program that `vm run --suspend-to` has written; its directories must be granted again
    #[command(after_help = "Example:\n  vm resume --dir . --suspend-to job.snapshot job.snapshot")]
    Resume(Box<Resume>),
    /// Answer HTTP requests with a component; the limits apply to each, with a --timeout of 30s by default
    #[command(after_help = "Example:\n  vm serve --addr 127.0.0.1:8080 --timeout 5s --max-memory 64MiB handler.wasm")]
    Serve(Box<Serve>),
    /// Run test scripts, or folders of them
    #[command(after_help = "Example:\n  vm wast --tier interpreter tests/ extra.wast")]
    Wast(Box<Wast>),
    /// Check a module without running it
    #[command(after_help = "Example:\n  vm validate app.wasm")]
    Validate(ModulePath),
    /// Compile every function, to a precompiled file or only to report the speed and the size of the code
    #[command(
        after_help = "Examples:\n  vm compile app.wasm -o app.cwasm\n  vm compile --tier optimized --threads 4 app.wasm"
    )]
    Compile(Box<Compile>),
    /// Run a program's initializer, and write a module or a component that starts in the state which that leaves
    #[command(after_help = "Example:\n  vm wizer --dir lib --rename-func _start=serve app.wasm -o ready.wasm")]
    Wizer(Box<Wizer>),
    /// List the entries of the cache, which lies in $MIMEO_CACHE_DIR if that is set; or empty it
    #[command(after_help = "Examples:\n  vm cache\n  vm cache clear")]
    Cache {
        #[command(subcommand)]
        action: Option<CacheAction>,
    },
    /// Show machine code under the opcodes that it came from
    #[command(after_help = "Example:\n  vm disasm --tier optimized --target aarch64 --func main app.wasm")]
    Disasm(Box<Disasm>),
    /// List a module's imports, exports, features and sizes
    #[command(after_help = "Example:\n  vm inspect app.wasm")]
    Inspect(ModulePath),
    /// List which opcodes have snippets, or show one opcode's bytes and holes
    #[command(after_help = "Examples:\n  vm templates\n  vm templates i32.add")]
    Templates {
        /// An opcode's name in the text format
        opcode: Option<String>,
    },
    /// Print a script that completes these commands in a shell
    #[command(alias = "completion", after_help = "Example:\n  source <(vm completions bash)")]
    Completions {
        shell: Shell,
    },
    /// Serve as the optimizer of the `vm` that started this one
    #[command(hide = true)]
    ServeOptimizer,
}

#[derive(Subcommand)]
pub enum CacheAction {
    /// Remove every entry
    Clear,
}

impl Command {
    /// Parses this process's arguments. Wrong usage, `--help` and `--version` end the process here.
    pub fn from_arguments() -> Self {
        let mut arguments: Vec<_> = env::args_os().collect();
        let is_command = |word: &str| {
            Self::has_subcommand(word) || matches!(word, "completion" | "help" | "-h" | "--help" | "-V" | "--version")
        };
        match arguments.get(1).map(|first| first.to_string_lossy()).as_deref() {
            Some("run") => drop(arguments.remove(1)),
            Some("resume") if let Some(resume) = Resume::parse_alone(&arguments[1..]) => {
                return Self::Resume(Box::new(resume));
            }
            Some(word) if !is_command(word) => refuse_mistyped_command(word),
            _ => return Self::parse_named(arguments).unwrap_or_else(|error| error.exit()),
        }
        // Building the other commands' grammars would be a noticeable part of a short run.
        let matches = Run::command().get_matches_from(arguments);
        let mut run = Run::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        run.grants.merge_directories(&matches);
        Self::Run(Box::new(run))
    }

    /// Parses a command line that names its command.
    pub fn parse_named(arguments: Vec<impl Into<OsString> + Clone>) -> Result<Self, clap::Error> {
        let matches = CommandLine::command().try_get_matches_from(arguments)?;
        let mut command = CommandLine::from_arg_matches(&matches)?.command;
        let grants = match &mut command {
            Self::Run(run) => Some(&mut run.grants),
            Self::Resume(resume) => Some(&mut resume.grants),
            Self::Serve(serve) => Some(&mut serve.grants),
            Self::Wizer(wizer) => Some(&mut wizer.grants),
            _ => None,
        };
        if let (Some(grants), Some((_, matches))) = (grants, matches.subcommand()) {
            grants.merge_directories(matches);
        }
        Ok(command)
    }
}

/// Ends the process if `word` is no file, and is much like a command.
fn refuse_mistyped_command(word: &str) {
    if word.starts_with('-') || word.contains(['.', '/']) || Path::new(word).exists() {
        return;
    }
    let mut grammar = CommandLine::command();
    let names: Vec<_> = grammar.get_subcommands().filter(|it| !it.is_hide_set()).map(|it| it.get_name()).collect();
    let similar = || suggestion::nearest(word, &names).map(|name| format!("did you mean `vm {name}`?"));
    if let Some(advice) = suggestion::counterpart(word).map(str::to_owned).or_else(similar) {
        let message = format!("`{word}` is neither a command nor a file; {advice}");
        grammar.error(clap::error::ErrorKind::InvalidSubcommand, message).exit();
    }
}

/// Parses the value of an option of Wasmtime's that Mimeo cannot honour.
fn refused(reason: &'static str) -> impl Fn(&str) -> Result<bool, &'static str> + Clone + Send + Sync {
    move |_| Err(reason)
}

const NO_STUB: &str = "Mimeo has no stub for remote debuggers; run it under gdb with --debug-jit";
const NO_PRECOMPILING: &str = "`vm wast` compiles each module as it goes";

pub fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut CommandLine::command(), "vm", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// Run a WASI program, or call an export (the default command)
#[derive(Parser)]
#[command(after_help = "Examples:
  vm run --dir data::/data --env LANG app.wasm /data/in.txt
  vm run --invoke add math.wat 2 3
  vm run --invoke 'greet(\"world\")' component.wasm
  vm run --fuel 1000000 --timeout 500ms --max-memory 64MiB untrusted.wasm

Exit status: the guest's own; 134 for a trap, a limit or an uncaught exception; 75 if it was suspended;
2 for wrong usage; otherwise 1.")]
#[command(bin_name = "vm run", args_override_self = true)]
pub struct Run {
    /// The module or component, binary or text (- for standard input), and then the guest's arguments
    #[arg(required = true, trailing_var_arg = true, value_names = ["MODULE", "ARGS"], num_args = 1..)]
    #[arg(value_hint = ValueHint::FilePath)]
    words: Vec<OsString>,
    /// Call this export with ARGS, and print its results; for a component also as 'NAME(ARGS)', in WAVE
    #[arg(long, value_name = "NAME")]
    pub invoke: Option<String>,
    /// Offer another module's exports as imports
    #[arg(long, value_name = "NAME=MODULE", value_parser = OsStringValueParser::new().try_map(Preload::parse))]
    pub preload: Vec<Preload>,
    /// The guest's `argv[0]` [default: the module's file name]
    #[arg(long, value_name = "NAME")]
    pub argv0: Option<OsString>,
    /// Run files from `vm compile -o`, whose machine code must be trusted
    #[arg(long)]
    pub allow_precompiled: bool,
    /// The most threads that the guest may have at once, its first included
    #[arg(long, value_name = "N", default_value = "1024")]
    pub max_threads: NonZero<usize>,
    #[command(flatten)]
    pub grants: Grants,
    #[command(flatten)]
    pub engine: EngineOptions,
    #[command(flatten)]
    pub suspending: Suspending,
    /// Whether the file is a snapshot.
    #[arg(skip)]
    pub is_resumed: bool,
    /// Name generated code for `perf`; write a sampled profile to mimeo-profile.json; or line counts to lcov.info
    #[arg(long, value_name = "perfmap|guest[=PATH]|coverage[=PATH]", value_parser = OsStringValueParser::new().try_map(Profiling::parse))]
    #[arg(help_heading = "Diagnostics")]
    pub profile: Vec<Profiling>,
    /// Give gdb the guest's functions, and its lines and variables if it has DWARF
    #[arg(long, help_heading = "Diagnostics")]
    pub debug_jit: bool,
    #[arg(short, long, hide = true, value_parser = refused(NO_STUB))]
    gdbstub: Option<bool>,
}

impl Run {
    /// The options of a plain run of this file.
    fn of(file: OsString) -> Self {
        Self::parse_from(["vm".into(), "--".into(), file])
    }

    pub fn guest_profile(&self) -> Option<&GuestProfile> {
        self.profile.iter().rev().find_map(|kind| if let Profiling::Guest(wanted) = kind { Some(wanted) } else { None })
    }

    pub fn coverage(&self) -> Option<&Path> {
        self.profile
            .iter()
            .rev()
            .find_map(|kind| if let Profiling::Coverage(path) = kind { Some(&**path) } else { None })
    }

    pub fn module(&self) -> &Path {
        self.words[0].as_ref()
    }

    pub fn arguments(&self) -> &[OsString] {
        &self.words[1..]
    }
}

#[derive(Args)]
#[command(next_help_heading = "What the guest may use")]
pub struct Grants {
    /// Grant a directory, under the name GUEST if that is given
    #[arg(long, value_name = "HOST[::GUEST]", value_hint = ValueHint::DirPath)]
    #[arg(value_parser = OsStringValueParser::new().try_map(|text| Grant::parse(&text, FsPerms::ReadWrite)))]
    pub dir: Vec<Grant>,
    /// Grant a directory for reading only
    #[arg(long, value_name = "HOST[::GUEST]", value_hint = ValueHint::DirPath)]
    #[arg(value_parser = OsStringValueParser::new().try_map(|text| Grant::parse(&text, FsPerms::ReadOnly)))]
    dir_ro: Vec<Grant>,
    /// Grant an empty directory that lives in memory, and holds SIZE or 256MiB
    #[arg(long, value_name = "GUEST[::SIZE]", value_parser = MemoryGrant::parse)]
    pub dir_mem: Vec<MemoryGrant>,
    /// Print each WASI call, with its arguments and its result, on standard error
    #[arg(long, value_name = "WHAT")]
    pub trace: Option<Traced>,
    /// Set a variable, or pass the host's on
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = OsStringValueParser::new().try_map(Variable::parse))]
    pub env: Vec<Variable>,
    /// The most files that the guest may have opened at once
    #[arg(long, value_name = "N")]
    pub max_open_files: Option<usize>,
    #[command(flatten)]
    keys: Keys,
}

impl Grants {
    /// The value that `-S` gave to one key.
    pub fn setting<V>(&self, setting: impl FnOnce(&WasiKeys) -> Option<V>) -> Option<V> {
        setting(&self.keys.wasi)
    }

    /// Sets a component's working directory, unless `-S cwd` has.
    pub fn start_in(&mut self, folder: String) {
        self.keys.wasi.cwd.get_or_insert(folder);
    }

    /// Gathers both kinds in `dir`, in the order given, which is the order of the guest's descriptors.
    fn merge_directories(&mut self, matches: &ArgMatches) {
        let positions = ["dir", "dir_ro"].into_iter().filter_map(|option| matches.indices_of(option)).flatten();
        let mut all: Vec<_> = positions.zip(self.dir.drain(..).chain(self.dir_ro.drain(..))).collect();
        all.sort_by_key(|&(position, _)| position);
        self.dir.extend(all.into_iter().map(|(_, grant)| grant));
    }
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct Wast {
    /// Scripts, or folders that are searched for `.wast` files
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Take any trap for the one that an assertion expects
    #[arg(long)]
    pub ignore_error_messages: bool,
    #[arg(long = "async", hide = true, num_args = 0..=1, require_equals = true)]
    _async: Option<bool>,
    #[arg(long = "generate-dwarf", hide = true, num_args = 0..=1, require_equals = true)]
    _generate_dwarf: Option<bool>,
    #[arg(long, hide = true, value_parser = refused(NO_PRECOMPILING))]
    precompile_save: Option<bool>,
    #[arg(long, hide = true, value_parser = refused(NO_PRECOMPILING))]
    precompile_load: Option<bool>,
    #[arg(long, hide = true, num_args = 0, default_missing_value = "true")]
    #[arg(value_parser = refused("only Wasmtime has the functions that it offers to its own tests"))]
    wasmtime_builtins: Option<bool>,
    #[command(flatten)]
    pub engine: EngineOptions,
}

#[derive(Args)]
pub struct ModulePath {
    /// The module, binary or text; - for standard input
    pub module: PathBuf,
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct Compile {
    /// The module, binary or text; - for standard input
    pub module: PathBuf,
    /// Write a precompiled file, with full effort and by the profile of earlier runs
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// How many threads validate and compile [default: one for each processor]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZero<usize>>,
    #[arg(long, hide = true, value_parser = refused("Mimeo writes no CLIF; `vm disasm` shows the machine code"))]
    emit_clif: Option<bool>,
    #[command(flatten)]
    pub engine: EngineOptions,
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct Disasm {
    /// The module, binary or text; - for standard input
    pub module: PathBuf,
    /// The architecture [default: the host's]
    #[arg(long, value_enum)]
    pub target: Option<Target>,
    /// Only this function; may be repeated
    #[arg(long, value_name = "NAME|INDEX")]
    pub func: Vec<String>,
    #[command(flatten)]
    pub compilers: Compilers,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Target {
    #[value(name = "x86_64")]
    X86_64,
    Aarch64,
}

#[derive(Clone)]
pub struct Grant {
    pub host: PathBuf,
    pub guest: String,
    pub perms: FsPerms,
}

impl Grant {
    fn parse(text: &OsStr, perms: FsPerms) -> Result<Self, &'static str> {
        let (host, guest) = split(text, "::").unwrap_or((text, text));
        if host.is_empty() || guest.is_empty() {
            return Err("expected a directory, as in `.` or `data::/data`");
        }
        let guest = guest.to_str().ok_or("the guest's name for a directory must be UTF-8; add `::NAME`")?;
        Ok(Self { host: host.into(), guest: guest.to_owned(), perms })
    }
}

#[derive(Clone)]
pub struct MemoryGrant {
    pub guest: String,
    pub size: usize,
}

impl MemoryGrant {
    fn parse(text: &str) -> Result<Self, String> {
        let (guest, size) = text.split_once("::").unwrap_or((text, "256MiB"));
        if guest.is_empty() {
            return Err("expected the guest's name for it, as in `/tmp` or `/tmp::1GiB`".into());
        }
        Ok(Self { guest: guest.to_owned(), size: quantity::size(size)? })
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Traced {
    Wasi,
}

#[derive(Clone)]
pub struct Variable {
    pub name: OsString,
    pub value: Option<OsString>,
}

impl Variable {
    fn parse(text: OsString) -> Result<Self, &'static str> {
        let (name, value) = split(&text, "=").map_or((&*text, None), |(name, value)| (name, Some(value.to_owned())));
        if name.is_empty() { Err("the variable has no name") } else { Ok(Self { name: name.to_owned(), value }) }
    }
}

#[derive(Clone)]
pub struct Preload {
    pub name: String,
    pub module: PathBuf,
}

impl Preload {
    fn parse(text: OsString) -> Result<Self, &'static str> {
        let parts = split(&text, "=").filter(|(_, module)| !module.is_empty());
        let (name, module) = parts.ok_or("expected the imports' module name and a file, as in `env=library.wasm`")?;
        Ok(Self { name: name.to_str().ok_or("the name must be UTF-8")?.to_owned(), module: module.into() })
    }
}

#[derive(Clone, PartialEq, Eq)]
pub enum Profiling {
    PerfMap,
    Guest(GuestProfile),
    Coverage(PathBuf),
}

/// Where to write a sampled profile, and the time between its samples if that is not the default.
#[derive(Clone, PartialEq, Eq)]
pub struct GuestProfile {
    pub path: PathBuf,
    pub interval: Option<Duration>,
}

impl Profiling {
    fn parse(text: OsString) -> Result<Self, &'static str> {
        const EXPECTED: &str = "expected perfmap, coverage[=PATH], guest[=PATH] or guest,PATH[,INTERVAL]";
        let (path, interval) = match text.as_bytes() {
            b"perfmap" => return Ok(Self::PerfMap),
            b"coverage" => return Ok(Self::Coverage("lcov.info".into())),
            bytes if let Some(path @ [_, ..]) = bytes.strip_prefix(b"coverage=") => {
                return Ok(Self::Coverage(OsStr::from_bytes(path).into()));
            }
            b"jitdump" | b"vtune" | b"pulley" => return Err("Mimeo lacks this profiler; perfmap serves `perf`"),
            b"guest" => (OsStr::new("mimeo-profile.json"), None),
            [b'g', b'u', b'e', b's', b't', b'=', path @ ..] => (OsStr::from_bytes(path), None),
            // Commas are Wasmtime's spelling.
            [b'g', b'u', b'e', b's', b't', b',', rest @ ..] => {
                let rest = OsStr::from_bytes(rest);
                split(rest, ",").map_or((rest, None), |(path, interval)| (path, Some(interval)))
            }
            _ => return Err(EXPECTED),
        };
        let interval = interval.map(|text| {
            let interval = quantity::duration(&text.to_string_lossy()).ok().filter(|interval| !interval.is_zero());
            interval.ok_or("expected an interval such as 5ms after the path; for a path with a comma, use guest=PATH")
        });
        if path.is_empty() {
            return Err(EXPECTED);
        }
        Ok(Self::Guest(GuestProfile { path: path.into(), interval: interval.transpose()? }))
    }
}

/// `str::split_once` for text that need not be UTF-8.
fn split<'a>(text: &'a OsStr, separator: &str) -> Option<(&'a OsStr, &'a OsStr)> {
    let bytes = text.as_bytes();
    let at = bytes.windows(separator.len()).position(|part| part == separator.as_bytes())?;
    Some((OsStr::from_bytes(&bytes[..at]), OsStr::from_bytes(&bytes[at + separator.len()..])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grammar_is_consistent() {
        CommandLine::command().debug_assert();
    }
}
