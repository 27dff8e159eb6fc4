//! Wasmtime's options that take lists of keys, such as `-W fuel=1000,gc`. [`table`] says what each key does.

mod file;
mod table;
mod value;

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, ValueHint};
use mimeo_core::{CacheConfig, Config, PoolingAllocationConfig};

use self::table::GROUPS;
use crate::outcome::Status;
use crate::suggestion::guess;
use crate::{output, process};

/// One option, with its keys.
struct Group {
    short: char,
    /// Also its section in a file of options.
    long: &'static str,
    subject: &'static str,
    keys: &'static [Key],
}

struct Key {
    /// One that ends in `*` stands for all that begin so.
    name: &'static str,
    /// How its value is written, as in `=N`.
    syntax: &'static str,
    treatment: Treatment,
    apply: fn(&mut Keys, Option<&str>) -> Result<(), String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Treatment {
    /// It has this meaning.
    Honoured(&'static str),
    /// It only tunes Wasmtime's insides, or asks for what Mimeo always does.
    NoEffect,
    /// Ignoring it would change behaviour, and Mimeo cannot do it for this reason.
    Refused(&'static str),
}

/// A key with a value that is known to fit.
#[derive(Clone)]
struct Setting {
    key: &'static Key,
    value: Option<String>,
}

/// What the keys on a command line come to. Any struct of options may flatten this, beside one [`KeyOptions`].
#[derive(Default)]
pub struct Keys {
    /// What the engine's own options start from.
    pub config: Config,
    pub inlining: Option<bool>,
    pub pooling: Option<bool>,
    pub pool: Option<PoolingAllocationConfig>,
    pub cache: Option<bool>,
    pub cache_config: Option<CacheConfig>,
    pub core_dump: Option<PathBuf>,
    pub limits: LimitKeys,
    pub unknown_imports_trap: bool,
    pub unknown_imports_default: bool,
    pub wasi: WasiKeys,
}

#[derive(Default)]
pub struct LimitKeys {
    pub fuel: Option<u64>,
    pub timeout: Option<Duration>,
    pub store: StoreKeys,
}

#[derive(Default, PartialEq)]
pub struct StoreKeys {
    pub memory_size: Option<usize>,
    pub table_elements: Option<usize>,
    pub instances: Option<usize>,
    pub tables: Option<usize>,
    pub memories: Option<usize>,
    pub trap_on_grow_failure: Option<bool>,
}

#[derive(Default)]
pub struct WasiKeys {
    pub cli: Option<bool>,
    pub preview0: Option<bool>,
    pub p3: Option<bool>,
    pub threads: Option<bool>,
    pub inherit_env: Option<bool>,
    pub inherit_stdin: Option<bool>,
    pub inherit_stdout: Option<bool>,
    pub inherit_stderr: Option<bool>,
    pub inherit_network: Option<bool>,
    pub name_lookup: Option<bool>,
    pub http: Option<bool>,
    pub tcp: Option<bool>,
    pub udp: Option<bool>,
    pub cwd: Option<String>,
    pub max_random_size: Option<usize>,
    pub max_resources: Option<usize>,
    pub max_http_fields_size: Option<usize>,
    pub hostcall_fuel: Option<usize>,
}

impl FromArgMatches for Keys {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut keys = Self::default();
        keys.update_from_arg_matches(matches).map(|()| keys)
    }

    /// A later key overrides an earlier one, the command line the file, and a proposal's own key `all-proposals`.
    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        let options = ["config"].into_iter().chain(GROUPS.iter().map(|group| group.long));
        let lists = options.filter_map(|id| matches.try_get_many::<Vec<Setting>>(id).ok().flatten());
        let mut settings: Vec<_> = lists.flatten().flatten().collect();
        settings.sort_by_key(|setting| setting.key.name != "all-proposals");
        let applied = settings.iter().try_for_each(|Setting { key, value }| (key.apply)(self, value.as_deref()));
        applied.map_err(|cause| clap::Error::raw(clap::error::ErrorKind::InvalidValue, cause))
    }
}

impl Args for Keys {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

/// Declares the options that [`Keys`] reads.
pub struct KeyOptions;

impl FromArgMatches for KeyOptions {
    fn from_arg_matches(_: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self)
    }

    fn update_from_arg_matches(&mut self, _: &ArgMatches) -> Result<(), clap::Error> {
        Ok(())
    }
}

impl Args for KeyOptions {
    fn augment_args(command: Command) -> Command {
        let option = |id: &'static str| {
            Arg::new(id).long(id).help_heading("Wasmtime's options (`-W help` explains the keys of -W)")
        };
        let groups = GROUPS.iter().map(|group| {
            let option = option(group.long).short(group.short).value_name("KEY[=VALUE],...");
            option.action(ArgAction::Append).help(group.summary()).value_parser(|list: &str| group.parse(list))
        });
        let file = option("config").value_name("FILE").value_hint(ValueHint::FilePath);
        let file = file.help("Take such keys from a TOML file, with a section for each long option");
        command.args(groups).arg(file.value_parser(PathBufValueParser::new().try_map(|path| file::read(&path))))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl Group {
    fn parse(&self, list: &str) -> Result<Vec<Setting>, String> {
        if matches!(list, "help" | "help-long") {
            process::exit(if output::print(self.help()).is_ok() { Status::SUCCESS } else { Status::FAILURE });
        }
        let setting = |text: &str| match text.split_once('=') {
            Some((name, value)) => self.setting(name, Some(value)),
            None => self.setting(text, None),
        };
        list.split(',').map(setting).collect()
    }

    fn setting(&self, name: &str, value: Option<&str>) -> Result<Setting, String> {
        let spelling = name.replace('_', "-");
        let fits =
            |key: &&Key| key.name.strip_suffix('*').map_or(key.name == spelling, |start| spelling.starts_with(start));
        let Some(key) = self.keys.iter().find(fits) else {
            let (short, names) = (self.short, self.keys.iter().map(|key| key.name).collect::<Vec<_>>());
            return Err(match GROUPS.iter().find(|group| group.keys.iter().any(|key| fits(&key))) {
                Some(other) => format!("`{name}` is a key of -{}, not of -{short}", other.short),
                None => format!("there is no key `{name}`{}; `-{short} help` lists them", guess(name, &names)),
            });
        };
        (key.apply)(&mut Keys::default(), value).map_err(|cause| format!("`{name}`: {cause}"))?;
        Ok(Setting { key, value: value.map(str::to_owned) })
    }

    /// Its line in `--help`, which names the first keys that do something.
    fn summary(&self) -> String {
        let honoured = self.keys.iter().filter(|key| matches!(key.treatment, Treatment::Honoured(_)));
        let mut text = honoured.take(5).fold(format!("{}:", self.subject), |text, key| text + " " + key.name + ",");
        text.push_str(if text.ends_with(',') { " ..." } else { " refused" });
        text
    }

    /// The manual quotes this.
    fn help(&self) -> String {
        let (mut text, mut ignored) = (format!("-{}, --{}: {}\n", self.short, self.long, self.subject), Vec::new());
        let width = self.keys.iter().filter(|key| key.treatment != Treatment::NoEffect);
        let width = width.map(|key| key.name.len() + key.syntax.len()).max().unwrap_or(0);
        for key in self.keys {
            let usage = [key.name, key.syntax].concat();
            match key.treatment {
                Treatment::Honoured(meaning) => _ = writeln!(text, "  {usage:width$}  {meaning}"),
                Treatment::Refused(reason) => _ = writeln!(text, "  {usage:width$}  Refused: {reason}"),
                Treatment::NoEffect => ignored.push(key.name),
            }
        }
        text.push_str("Accepted with no effect:\n");
        ignored.chunks(3).for_each(|names| _ = writeln!(text, "  {}", names.join("  ")));
        text
    }
}
