//! Turns a WIT world into Rust: types, a trait for each import, and a typed method for each export.

mod exports;
mod imports;
mod names;
mod options;
mod types;
mod world;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::parse::ParseStream;
use syn::{Error, Ident, Result};
use wit_parser::{Docs, InterfaceId, Resolve, TypeId, WorldId, WorldKey};

use self::options::{Flags, FunctionRules, Options};

pub fn expand(input: ParseStream<'_>) -> Result<TokenStream> {
    let (api, options) = (input.parse::<TokenTree>()?.to_token_stream(), input.parse::<Options>()?);
    let (resolve, world, files) = read(&options).map_err(|cause| Error::new(Span::call_site(), cause))?;
    let mut generator = Generator {
        api,
        resolve: &resolve,
        options: &options,
        interfaces: HashMap::new(),
        errors: types::errors(&resolve),
        trappable_errors: HashMap::new(),
        aliases: RefCell::default(),
    };
    let bindings = generator.world(world);
    options.with.check_all_used()?;
    options.trappable_errors.check_all_used()?;
    options.imports.named.check_all_used()?;
    options.exports.named.check_all_used()?;
    let aliases = generator.aliases.take();
    // So that a change to a file rebuilds the crate.
    Ok(quote!(#(#aliases)* #bindings #(const _: &[u8] = ::core::include_bytes!(#files);)*))
}

/// Gives the files that it has read too.
fn read(options: &Options) -> std::result::Result<(Resolve, WorldId, Vec<String>), String> {
    let mut resolve = Resolve { all_features: true, ..Resolve::default() };
    let root = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let mut paths: Vec<_> = options.paths.iter().map(|path| root.join(path)).collect();
    if paths.is_empty() && (options.inline.is_none() || root.join("wit").exists()) {
        paths.push(root.join("wit"));
    }
    let (mut packages, mut files) = (Vec::new(), Vec::new());
    let outcome = (|| {
        for path in paths {
            let (package, sources) = resolve.push_path(path)?;
            packages.push(package);
            files.extend(sources.paths().map(|path| path.display().to_string()));
        }
        if let Some(text) = &options.inline {
            packages = vec![resolve.push_source("inline", text)?];
        }
        resolve.select_world(&packages, options.world.as_deref())
    })();
    let world = outcome.map_err(|error| resolve.render_error(&error))?;
    resolve.generate_nominal_type_ids(world);
    Ok((resolve, world, files))
}

struct Generator<'a> {
    /// The path of the component API.
    api: TokenStream,
    resolve: &'a Resolve,
    options: &'a Options,
    /// Each interface that has been bound so far, with its module and whether it is exported.
    interfaces: HashMap<InterfaceId, (Vec<Ident>, bool)>,
    /// The types that some function gives as its error.
    errors: Vec<TypeId>,
    /// Those that the host has a type of its own for, with the alias of that.
    trappable_errors: HashMap<TypeId, Ident>,
    /// The paths in the options are meant from where the macro is, so they are given names there.
    aliases: RefCell<Vec<TokenStream>>,
}

/// The generator, as it writes one module.
#[derive(Clone, Copy)]
struct Scope<'a> {
    all: &'a Generator<'a>,
    /// Of the interface. The world's own items have none.
    key: Option<&'a WorldKey>,
    path: &'a [Ident],
}

impl Generator<'_> {
    fn alias(&self, define: impl FnOnce(&Ident) -> TokenStream) -> Ident {
        let mut aliases = self.aliases.borrow_mut();
        let name = format_ident!("__Alias{}", aliases.len());
        aliases.push(define(&name));
        name
    }
}

impl Scope<'_> {
    /// Leads from this module to another.
    fn path_to(&self, module: &[Ident]) -> TokenStream {
        let shared = self.path.iter().zip(module).take_while(|(ours, theirs)| ours == theirs).count();
        let (up, down) = (self.path[shared..].iter().map(|_| quote!(super)), &module[shared..]);
        quote!(#(#up::)* #(#down::)*)
    }

    /// A name, good in this module, for a path in the options.
    fn reach(&self, path: &syn::Path) -> TokenStream {
        let (root, alias) = (self.path_to(&[]), self.all.alias(|name| quote!(#[doc(hidden)] pub use #path as #name;)));
        quote!(#root #alias)
    }

    fn flags(&self, rules: &FunctionRules, name: &str) -> Flags {
        let own = names::item_keys(self.all.resolve, self.key, name).into_iter().find_map(|key| rules.named.get(&key));
        let mut outer = self.key.into_iter().flat_map(|key| names::interface_keys(self.all.resolve, key));
        *own.or_else(|| outer.find_map(|(key, _)| rules.named.get(&key).filter(|flags| !flags.is_exact)))
            .unwrap_or(&rules.default)
    }
}

fn docs(docs: &Docs) -> TokenStream {
    let lines = docs.contents.iter().flat_map(|text| text.lines());
    quote!(#(#[doc = #lines])*)
}

/// Nested modules.
#[derive(Default)]
struct Tree {
    items: TokenStream,
    children: BTreeMap<Ident, Tree>,
}

impl Tree {
    fn add(&mut self, path: &[Ident], items: TokenStream) {
        path.iter().fold(self, |tree, name| tree.children.entry(name.clone()).or_default()).items.extend(items);
    }
}

impl ToTokens for Tree {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (items, names, children) = (&self.items, self.children.keys(), self.children.values());
        tokens.extend(quote!(#items #(#[allow(clippy::all, dead_code, missing_docs, unused_imports)] pub mod #names { #children })*));
    }
}
