//! Reads the type that a derive is on.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Data, DeriveInput, Error, Fields, Ident, LitStr, Path, Result};

use crate::shape::{Kind, Member, Shape};

fn ours(attributes: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("component"))
}

pub fn shape(input: TokenStream) -> Result<Shape> {
    let DeriveInput { attrs, ident, generics, data, .. } = syn::parse2(input)?;
    let (mut kind, mut api) = (None, quote!(mimeo::component));
    for attribute in ours(&attrs) {
        attribute.parse_nested_meta(|meta| {
            match &*meta.path.require_ident()?.to_string() {
                "record" => kind = Some(Kind::Record),
                "variant" => kind = Some(Kind::Variant),
                "enum" => kind = Some(Kind::Enum),
                "mimeo_crate" | "wasmtime_crate" => {
                    api = meta.value()?.parse::<Path>().map(|path| quote!(#path::component))?
                }
                _ => return Err(meta.error("expected `record`, `variant`, `enum` or `mimeo_crate`")),
            }
            Ok(())
        })?;
    }
    let refuse = |cause: &str| Error::new(ident.span(), cause);
    let kind =
        kind.ok_or_else(|| refuse("it needs `#[component(record)]`, `#[component(variant)]` or `#[component(enum)]`"))?;
    let members: Vec<_> = match (&data, kind) {
        (Data::Struct(data), Kind::Record) => {
            let field = |field: &syn::Field| {
                let ident = field.ident.as_ref().ok_or_else(|| refuse("a record's fields must have names"))?;
                member(ident, &field.attrs, Some(field.ty.to_token_stream()))
            };
            data.fields.iter().map(field).collect::<Result<_>>()?
        }
        (Data::Enum(data), Kind::Variant | Kind::Enum) => {
            let case = |case: &syn::Variant| match (&case.fields, kind) {
                (Fields::Unit, _) => member(&case.ident, &case.attrs, None),
                (Fields::Unnamed(fields), Kind::Variant) if fields.unnamed.len() == 1 => {
                    member(&case.ident, &case.attrs, Some(fields.unnamed[0].ty.to_token_stream()))
                }
                (_, Kind::Variant) => Err(Error::new_spanned(case, "a case has at most one value, without a name")),
                _ => Err(Error::new_spanned(case, "a case of an `enum` has no value; use `#[component(variant)]`")),
            };
            data.variants.iter().map(case).collect::<Result<_>>()?
        }
        _ => return Err(refuse("a `record` is a struct, and a `variant` or an `enum` is an enum")),
    };
    if members.is_empty() {
        return Err(refuse("a component's type needs at least one field or case"));
    }
    Ok(Shape { api, ident, generics, kind, members })
}

fn member(ident: &Ident, attributes: &[Attribute], ty: Option<TokenStream>) -> Result<Member> {
    Ok(Member { ident: ident.clone(), name: name(ident, attributes)?, ty })
}

/// What the component calls a field, a case or a flag.
pub fn name(ident: &Ident, attributes: &[Attribute]) -> Result<String> {
    let mut name = ident.unraw().to_string();
    for attribute in ours(attributes) {
        attribute.parse_nested_meta(|meta| {
            if !meta.path.is_ident("name") {
                return Err(meta.error("expected `name`"));
            }
            meta.value()?.parse::<LitStr>().map(|text| name = text.value())
        })?;
    }
    Ok(name)
}
