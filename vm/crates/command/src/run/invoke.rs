//! Calls a module's export with arguments from the command line, and prints its results.

use std::ffi::OsString;

use anyhow::{Context, Result, bail, ensure};
use mimeo_core::{ExternType, FuncType, Instance, Module, Store, Val, ValType};
use wast::core::V128Const;
use wast::parser::{self, Parse, ParseBuffer};
use wast::token::{F32, F64};

use crate::output::{counted, print_line};
use crate::suggestion::guess;

/// The most names that a message lists.
const LISTED_EXPORTS: usize = 20;

/// A call that has been checked against the module's exports.
pub struct Entry<'a> {
    name: &'a str,
    arguments: Vec<Val>,
    result_count: usize,
}

impl<'a> Entry<'a> {
    /// The function that runs a module when none is named. One that does its work as it is instantiated may have none.
    pub fn command(module: &Module) -> Result<Option<Self>> {
        let function = |name| module.get_export(name).and_then(|ty| Some((name, ty.func()?.clone())));
        let Some((name, ty)) = function("").or_else(|| function("_start")) else {
            let names = function_names(module);
            let advice = if names.is_empty() { "" } else { "; call one with --invoke NAME" };
            let is_program = module.has_start_function() || function("_initialize").is_some();
            ensure!(is_program, "there is no `_start` function to run; {}{advice}", list(&names, "module"));
            return Ok(None);
        };
        ensure!(ty.params().len() == 0, "`{name}` takes parameters, {ty}; pass them with --invoke '{name}'");
        Ok(Some(Self { name, arguments: Vec::new(), result_count: ty.results().len() }))
    }

    pub fn export(module: &Module, name: &'a str, words: &[OsString]) -> Result<Self> {
        let ty = function_type(module, name)?;
        let words = words.strip_prefix(&["--".into()]).unwrap_or(words);
        let wanted = counted(ty.params().len() as u64, "argument");
        // A guest with WASI can read the others as its own arguments.
        let may_be_more = name == "_start" || module.imports().any(|import| import.module().starts_with("wasi_"));
        let fits = words.len() == ty.params().len() || may_be_more && words.len() > ty.params().len();
        ensure!(fits, "`{name}` takes {wanted}, not {}: it is {ty}", words.len());
        let arguments = words.iter().zip(ty.params()).enumerate().map(|(index, (word, ty))| {
            let (place, word) = (index + 1, word.to_string_lossy());
            parse(&word, &ty)
                .with_context(|| format!("argument {place} of `{name}` is `{word}`, not {}", expectation(&ty)))
        });
        Ok(Self { name, arguments: arguments.collect::<Result<_>>()?, result_count: ty.results().len() })
    }

    pub fn call<T: 'static>(&self, store: &mut Store<T>, instance: Instance) -> Result<Vec<Val>> {
        let func = instance.get_func(&mut *store, self.name).expect("the module exports this function");
        let mut results = vec![Val::I32(0); self.result_count];
        func.call(&mut *store, &self.arguments, &mut results)?;
        Ok(results)
    }
}

pub fn print<T: 'static>(store: &Store<T>, results: &[Val]) -> Result<()> {
    results.iter().try_for_each(|result| print_line(text(store, result)?))
}

fn function_type(module: &Module, name: &str) -> Result<FuncType> {
    match module.get_export(name) {
        Some(ExternType::Func(ty)) => Ok(ty),
        Some(_) => bail!("the export `{name}` is not a function; {}", list(&function_names(module), "module")),
        None => {
            let names = function_names(module);
            bail!("there is no export `{name}`{}; {}", guess(name, &names), list(&names, "module"))
        }
    }
}

fn function_names(module: &Module) -> Vec<&str> {
    module.exports().filter(|export| matches!(export.ty(), ExternType::Func(_))).map(|export| export.name()).collect()
}

pub fn list(names: &[impl AsRef<str>], owner: &str) -> String {
    let listed: Vec<_> =
        names.iter().take(LISTED_EXPORTS).map(|name| format!("`{}`", name.as_ref().escape_debug())).collect();
    match names.len() - listed.len() {
        _ if names.is_empty() => format!("the {owner} exports no function"),
        0 => format!("the exported functions are {}", listed.join(", ")),
        more => format!("the exported functions are {} and {more} more, which `vm inspect` lists", listed.join(", ")),
    }
}

/// Numbers are written as in the text format, so `-1`, `0xff`, `1_000`, `1e-3` and `nan:0x1` all work.
fn parse(word: &str, ty: &ValType) -> Option<Val> {
    match ty {
        ValType::I32 => literal(word).map(Val::I32),
        ValType::I64 => literal(word).map(Val::I64),
        ValType::F32 => {
            literal(word).map(|value: F32| value.bits).or(word.parse().ok().map(f32::to_bits)).map(Val::F32)
        }
        ValType::F64 => {
            literal(word).map(|value: F64| value.bits).or(word.parse().ok().map(f64::to_bits)).map(Val::F64)
        }
        ValType::V128 => {
            let number = word.strip_prefix("0x").map_or(word.parse(), |digits| u128::from_str_radix(digits, 16)).ok();
            let lanes = literal(word).map(|lanes: V128Const| u128::from_le_bytes(lanes.to_le_bytes()));
            number.or(lanes).map(|bits| Val::V128(bits.into()))
        }
        ValType::Ref(ty) => (word == "null" && ty.is_nullable()).then(|| Val::null_ref(ty.heap_type())),
        _ => None,
    }
}

fn literal<L: for<'a> Parse<'a>>(word: &str) -> Option<L> {
    parser::parse(&ParseBuffer::new(word).ok()?).ok()
}

fn expectation(ty: &ValType) -> String {
    match ty {
        ValType::I32 => format!("an i32 (a whole number from {} to {})", i32::MIN, u32::MAX),
        ValType::I64 => format!("an i64 (a whole number from {} to {})", i64::MIN, u64::MAX),
        ValType::F32 | ValType::F64 => format!("an {ty} (such as 1.5, -2e9, inf or nan)"),
        ValType::V128 => "a v128 (a 128-bit number, or lanes such as 'i32x4 1 2 3 4')".to_owned(),
        _ => format!("a {ty} (the only reference that can be written here is null)"),
    }
}

fn text<T: 'static>(store: &Store<T>, value: &Val) -> Result<String> {
    Ok(match value {
        Val::I32(value) => value.to_string(),
        Val::I64(value) => value.to_string(),
        Val::F32(bits) => f32::from_bits(*bits).to_string(),
        Val::F64(bits) => f64::from_bits(*bits).to_string(),
        Val::V128(bits) => bits.as_u128().to_string(),
        Val::FuncRef(None) | Val::ExternRef(None) | Val::AnyRef(None) | Val::ExnRef(None) => "null".to_owned(),
        Val::FuncRef(_) => "<funcref>".to_owned(),
        Val::ExternRef(_) => "<externref>".to_owned(),
        Val::ExnRef(_) => "<exnref>".to_owned(),
        Val::AnyRef(Some(any)) => any.as_i31(store)?.map_or("<anyref>".to_owned(), |small| small.get_i32().to_string()),
        other => format!("{other:?}"),
    })
}
