//! The arguments of `bindgen!`.

use std::cell::Cell;

use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, LitBool, LitStr, Path, Result, Token, braced, bracketed, token};

#[derive(Default)]
pub struct Options {
    pub world: Option<String>,
    pub paths: Vec<String>,
    pub inline: Option<String>,
    pub only_interfaces: bool,
    pub imports: FunctionRules,
    pub exports: FunctionRules,
    pub with: Rules<Path>,
    pub trappable_errors: Rules<Path>,
    pub derives: Vec<Path>,
    pub requires_send: bool,
    pub skips_forwarding: bool,
}

/// How one function is bound.
#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub is_async: bool,
    pub has_store: bool,
    pub is_trappable: bool,
    /// The rule is not for the functions inside what it names.
    pub is_exact: bool,
}

#[derive(Default)]
pub struct FunctionRules {
    pub named: Rules<Flags>,
    pub default: Flags,
}

/// Settings by name, each of which must be used.
pub struct Rules<V>(Vec<(LitStr, V, Cell<bool>)>);

impl<V> Default for Rules<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<V> Rules<V> {
    pub fn get(&self, key: &str) -> Option<&V> {
        self.0
            .iter()
            .find(|(name, ..)| name.value() == key)
            .inspect(|(.., is_used)| is_used.set(true))
            .map(|(_, value, _)| value)
    }

    pub fn check_all_used(&self) -> Result<()> {
        let unused = self.0.iter().find(|(.., is_used)| !is_used.get());
        unused.map_or(Ok(()), |(name, ..)| Err(Error::new(name.span(), "the world has nothing of this name")))
    }
}

impl Parse for Options {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut options = Self::default();
        if input.peek(token::Brace) {
            each_in_braces(input, |input| options.parse_one(input))?;
        } else {
            options.world = input.parse::<Option<LitStr>>()?.map(|world| world.value());
            if input.parse::<Option<Token![in]>>()?.is_some() {
                options.paths.push(text(input)?);
            }
        }
        Ok(options)
    }
}

impl Options {
    fn parse_one(&mut self, input: ParseStream<'_>) -> Result<()> {
        let key = input.call(Ident::parse_any)?;
        input.parse::<Token![:]>()?;
        match &*key.to_string() {
            "world" => self.world = Some(text(input)?),
            "path" if input.peek(token::Bracket) => self.paths = list(input, text)?,
            "path" => self.paths = vec![text(input)?],
            "inline" => self.inline = Some(text(input)?),
            "interfaces" => {
                self.inline = Some(format!("package mimeo:bindgen; world interfaces {{ {} }}", text(input)?));
                (self.world, self.only_interfaces) = (Some("mimeo:bindgen/interfaces".into()), true);
            }
            "imports" => self.imports = input.parse()?,
            "exports" => self.exports = input.parse()?,
            "with" => self.with = paths::<Token![:]>(input)?,
            "trappable_error_type" => self.trappable_errors = paths::<Token![=>]>(input)?,
            "additional_derives" => self.derives = list(input, Path::parse)?,
            "require_store_data_send" => self.requires_send = input.parse::<LitBool>()?.value,
            "skip_mut_forwarding_impls" => self.skips_forwarding = input.parse::<LitBool>()?.value,
            "ownership" if input.parse::<Ident>()? == "Owning" => {}
            // The macro knows its own crate, whose errors are `anyhow`'s.
            "mimeo_crate" | "wasmtime_crate" => drop(input.parse::<Path>()?),
            "anyhow" | "include_generated_code_from_file" => _ = input.parse::<LitBool>()?,
            "ownership" => return Err(Error::new(key.span(), "only `Owning` is supported")),
            _ => return Err(Error::new(key.span(), format!("the option `{key}` is not supported"))),
        }
        Ok(())
    }
}

impl Parse for FunctionRules {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut rules = Self::default();
        each_in_braces(input, |input| {
            let name = if input.parse::<Option<Token![default]>>()?.is_some() { None } else { Some(input.parse()?) };
            input.parse::<Token![:]>()?;
            match (name, input.parse()?) {
                (Some(name), flags) => rules.named.0.push((name, flags, Cell::new(false))),
                (None, flags) => rules.default = flags,
            }
            Ok(())
        })?;
        Ok(rules)
    }
}

impl Parse for Flags {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut flags = Self::default();
        loop {
            let word = input.call(Ident::parse_any)?;
            match &*word.to_string() {
                "async" => flags.is_async = true,
                "store" => flags.has_store = true,
                "trappable" => flags.is_trappable = true,
                "exact" => flags.is_exact = true,
                "tracing" | "verbose_tracing" => {}
                _ => {
                    return Err(Error::new(
                        word.span(),
                        "expected `async`, `store`, `trappable`, `exact` or `tracing`",
                    ));
                }
            }
            if input.parse::<Option<Token![|]>>()?.is_none() {
                return Ok(flags);
            }
        }
    }
}

fn text(input: ParseStream<'_>) -> Result<String> {
    input.parse::<LitStr>().map(|text| text.value())
}

fn list<T>(input: ParseStream<'_>, item: fn(ParseStream<'_>) -> Result<T>) -> Result<Vec<T>> {
    let content;
    bracketed!(content in input);
    Ok(content.parse_terminated(item, Token![,])?.into_iter().collect())
}

fn paths<Separator: Parse>(input: ParseStream<'_>) -> Result<Rules<Path>> {
    let mut rules = Vec::new();
    each_in_braces(input, |input| {
        let (name, _, path) = (input.parse()?, input.parse::<Separator>()?, input.parse()?);
        rules.push((name, path, Cell::new(false)));
        Ok(())
    })?;
    Ok(Rules(rules))
}

fn each_in_braces(input: ParseStream<'_>, mut item: impl FnMut(ParseStream<'_>) -> Result<()>) -> Result<()> {
    let content;
    braced!(content in input);
    while !content.is_empty() {
        item(&content)?;
        if !content.is_empty() {
            content.parse::<Token![,]>()?;
        }
    }
    Ok(())
}
