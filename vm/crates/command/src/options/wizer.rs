//! The grammar of `vm wizer`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, ValueHint};

use super::{EngineOptions, Grants, Preload, Run};

#[derive(Args)]
#[command(args_override_self = true)]
pub struct Wizer {
    /// The module or component, binary or text (- for standard input)
    #[arg(value_hint = ValueHint::FilePath)]
    module: OsString,
    #[command(flatten)]
    rewriting: Rewriting,
    /// Offer another module's exports as imports while the initializer runs
    #[arg(long, value_name = "NAME=MODULE", value_parser = OsStringValueParser::new().try_map(Preload::parse))]
    preload: Vec<Preload>,
    #[command(flatten)]
    pub(super) grants: Grants,
    #[command(flatten)]
    engine: EngineOptions,
}

#[derive(Args)]
pub struct Rewriting {
    /// Where to write the result [default: standard output]
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub output: Option<PathBuf>,
    /// The export that initializes it; for a component also as 'NAME(ARGS)', in WAVE
    #[arg(short = 'f', long, value_name = "NAME", default_value = "wizer-initialize")]
    pub init_func: String,
    /// Export the function SRC as DST instead, in place of any other DST
    #[arg(short, long, alias = "func-rename", value_name = "DST=SRC", value_parser = Renaming::parse)]
    pub rename_func: Vec<Renaming>,
    /// Go on exporting the initializer, as a component always does
    #[arg(long, value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(hide_possible_values = true)]
    pub keep_init_func: Option<bool>,
}

#[derive(Clone)]
pub struct Renaming {
    pub to: String,
    pub from: String,
}

impl Renaming {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let (to, from) = text.split_once('=').ok_or("write it as DST=SRC")?;
        Ok(Self { to: to.to_owned(), from: from.to_owned() })
    }
}

impl Wizer {
    /// The run of the initializer, and what is to be made of its result.
    pub fn into_parts(self) -> (Run, Rewriting) {
        let Self { module, rewriting, preload, grants, engine } = self;
        (Run { invoke: Some(rewriting.init_func.clone()), preload, grants, engine, ..Run::of(module) }, rewriting)
    }
}
