//! The macros of `mimeo::component`, which documents those that look like functions.

mod bindgen;
mod derive;
mod flags;
mod shape;

use proc_macro::TokenStream;
use syn::parse::Parser;

fn finish(output: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    output.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Derives `ComponentType` for a struct with `#[component(record)]`, or for an enum with `#[component(variant)]` or
/// `#[component(enum)]`.
///
/// `#[component(name = "kebab-name")]` gives a field or a case another name than its own. Where the crate is not known
/// as `mimeo`, the type needs `#[component(mimeo_crate = path)]`.
#[proc_macro_derive(ComponentType, attributes(component))]
pub fn component_type(input: TokenStream) -> TokenStream {
    finish(derive::shape(input.into()).map(|shape| shape.component_type()))
}

/// Derives `Lift`, beside `ComponentType`.
#[proc_macro_derive(Lift, attributes(component))]
pub fn lift(input: TokenStream) -> TokenStream {
    finish(derive::shape(input.into()).map(|shape| shape.lift()))
}

/// Derives `Lower`, beside `ComponentType`.
#[proc_macro_derive(Lower, attributes(component))]
pub fn lower(input: TokenStream) -> TokenStream {
    finish(derive::shape(input.into()).map(|shape| shape.lower()))
}

/// Takes the path of the component API as its first token.
#[doc(hidden)]
#[proc_macro]
pub fn flags(input: TokenStream) -> TokenStream {
    finish(flags::expand.parse(input))
}

/// Takes the path of the component API as its first token.
#[doc(hidden)]
#[proc_macro]
pub fn bindgen(input: TokenStream) -> TokenStream {
    finish(bindgen::expand.parse(input))
}
