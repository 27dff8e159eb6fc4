//! The Rust types for WIT's.

use heck::ToShoutySnakeCase;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Generics;
use wit_parser::{Docs, Function, Handle, Resolve, Type, TypeDefKind as Def, TypeId, TypeOwner, WorldItem};

use super::names::{camel, item_keys, snake};
use super::{Scope, docs};
use crate::shape::{Kind, Member, Shape};

/// What an alias stands for.
pub fn definition(resolve: &Resolve, id: TypeId) -> TypeId {
    if let Def::Type(Type::Id(inner)) = resolve.types[id].kind { definition(resolve, inner) } else { id }
}

/// The `ok` type and the definition of the error type of a function that gives a `result`.
pub fn outcome(resolve: &Resolve, func: &Function) -> Option<(Option<Type>, TypeId)> {
    let Type::Id(id) = func.result? else { return None };
    let Def::Result(result) = &resolve.types[id].kind else { return None };
    let Type::Id(error) = result.err? else { return None };
    Some((result.ok, definition(resolve, error)))
}

pub fn errors(resolve: &Resolve) -> Vec<TypeId> {
    let items = resolve.worlds.iter().flat_map(|(_, world)| world.imports.values().chain(world.exports.values()));
    let own = items.filter_map(|item| if let WorldItem::Function(func) = item { Some(func) } else { None });
    let functions = resolve.interfaces.iter().flat_map(|(_, interface)| interface.functions.values()).chain(own);
    functions.filter_map(|func| outcome(resolve, func)).map(|(_, error)| error).collect()
}

#[derive(Clone, Copy, Default)]
struct Contents {
    allocates: bool,
    has_handle: bool,
}

fn contents(resolve: &Resolve, ty: Type) -> Contents {
    let Type::Id(id) = ty else {
        return Contents { allocates: ty == Type::String, has_handle: ty == Type::ErrorContext };
    };
    let kind = &resolve.types[id].kind;
    let parts: Vec<Type> = match kind {
        Def::Record(record) => record.fields.iter().map(|field| field.ty).collect(),
        Def::Tuple(tuple) => tuple.types.clone(),
        Def::Variant(variant) => variant.cases.iter().filter_map(|case| case.ty).collect(),
        Def::Result(result) => result.ok.into_iter().chain(result.err).collect(),
        Def::Option(ty) | Def::List(ty) | Def::FixedLengthList(ty, _) | Def::Type(ty) => vec![*ty],
        Def::Map(key, value) => vec![*key, *value],
        Def::Resource | Def::Handle(_) | Def::Future(_) | Def::Stream(_) => {
            return Contents { allocates: false, has_handle: true };
        }
        Def::Flags(_) | Def::Enum(_) | Def::Unknown => Vec::new(),
    };
    let own = Contents { allocates: matches!(kind, Def::List(_) | Def::Map(..)), has_handle: false };
    parts.into_iter().map(|part| contents(resolve, part)).fold(own, |all, part| Contents {
        allocates: all.allocates | part.allocates,
        has_handle: all.has_handle | part.has_handle,
    })
}

/// The host gives an export's arguments by reference, where that saves it a copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Owned,
    Borrowed,
}

impl Scope<'_> {
    pub fn ty(&self, ty: Type, mode: Mode) -> TokenStream {
        let api = &self.all.api;
        match ty {
            Type::Bool => quote!(bool),
            Type::U8 => quote!(u8),
            Type::U16 => quote!(u16),
            Type::U32 => quote!(u32),
            Type::U64 => quote!(u64),
            Type::S8 => quote!(i8),
            Type::S16 => quote!(i16),
            Type::S32 => quote!(i32),
            Type::S64 => quote!(i64),
            Type::F32 => quote!(f32),
            Type::F64 => quote!(f64),
            Type::Char => quote!(char),
            Type::String if mode == Mode::Borrowed => quote!(&str),
            Type::String => quote!(::std::string::String),
            Type::ErrorContext => quote!(#api::ErrorContext),
            Type::Id(id) if self.all.resolve.types[id].name.is_none() => self.structure(id, mode),
            Type::Id(id) => {
                let (name, is_borrowed) =
                    (self.name(id), mode == Mode::Borrowed && contents(self.all.resolve, ty).allocates);
                if is_borrowed { quote!(&#name) } else { name }
            }
        }
    }

    pub fn optional(&self, ty: Option<Type>, mode: Mode) -> TokenStream {
        ty.map_or_else(|| quote!(()), |ty| self.ty(ty, mode))
    }

    /// The module of a named type, and whether that is an exported interface's.
    pub fn home(&self, id: TypeId) -> (TokenStream, bool) {
        match self.all.resolve.types[id].owner {
            TypeOwner::Interface(owner) if let Some((path, is_export)) = self.all.interfaces.get(&owner) => {
                (self.path_to(path), *is_export)
            }
            _ => (self.path_to(&[]), false),
        }
    }

    pub fn name(&self, id: TypeId) -> TokenStream {
        let ((home, _), name) = (self.home(id), camel(self.all.resolve.types[id].name.as_deref().unwrap_or_default()));
        quote!(#home #name)
    }

    /// A type that Rust has without a definition.
    fn structure(&self, id: TypeId, mode: Mode) -> TokenStream {
        let (api, owned) = (&self.all.api, |ty: Option<Type>| self.optional(ty, Mode::Owned));
        let generic = |path: TokenStream, arguments: &[TokenStream]| quote!(#path<#(#arguments),*>);
        match self.all.resolve.types[id].kind {
            Def::Type(ty) => self.ty(ty, mode),
            Def::List(item) if mode == Mode::Borrowed => {
                let item = owned(Some(item));
                quote!(&[#item])
            }
            Def::List(item) => generic(quote!(::std::vec::Vec), &[self.ty(item, mode)]),
            Def::FixedLengthList(item, len) => {
                let (item, len) = (self.ty(item, mode), len as usize);
                quote!([#item; #len])
            }
            Def::Map(key, value) => {
                generic(quote!(::std::collections::HashMap), &[self.ty(key, mode), self.ty(value, mode)])
            }
            Def::Option(ty) => generic(quote!(::core::option::Option), &[self.ty(ty, mode)]),
            Def::Result(ref result) => generic(
                quote!(::core::result::Result),
                &[self.optional(result.ok, mode), self.optional(result.err, mode)],
            ),
            Def::Tuple(ref tuple) => {
                let items = tuple.types.iter().map(|&ty| self.ty(ty, mode));
                quote!((#(#items,)*))
            }
            Def::Future(item) => generic(quote!(#api::FutureReader), &[owned(item)]),
            Def::Stream(item) => generic(quote!(#api::StreamReader), &[owned(item)]),
            Def::Handle(Handle::Own(resource) | Handle::Borrow(resource)) => {
                match self.home(definition(self.all.resolve, resource)) {
                    (_, true) => quote!(#api::ResourceAny),
                    (_, false) => generic(quote!(#api::Resource), &[self.name(resource)]),
                }
            }
            Def::Record(_) | Def::Variant(_) | Def::Enum(_) | Def::Flags(_) | Def::Resource | Def::Unknown => {
                unreachable!("WIT gives each of these a name")
            }
        }
    }

    pub fn define(&self, name: &str, id: TypeId) -> TokenStream {
        let (api, ty, ident) = (&self.all.api, &self.all.resolve.types[id], camel(name));
        let member = |ident, name: &str, ty: Option<Type>, docs| {
            (Member { ident, name: name.to_owned(), ty: ty.map(|ty| self.ty(ty, Mode::Owned)) }, docs)
        };
        let definition = match &ty.kind {
            Def::Record(record) => {
                let fields = record.fields.iter().map(|it| member(snake(&it.name), &it.name, Some(it.ty), &it.docs));
                self.define_shape(id, name, Kind::Record, fields.collect())
            }
            Def::Variant(variant) => {
                let cases = variant.cases.iter().map(|it| member(case(&it.name), &it.name, it.ty, &it.docs));
                self.define_shape(id, name, Kind::Variant, cases.collect())
            }
            Def::Enum(cases) => {
                let cases = cases.cases.iter().map(|it| member(case(&it.name), &it.name, None, &it.docs));
                self.define_shape(id, name, Kind::Enum, cases.collect())
            }
            Def::Flags(flags) => {
                let flag = |name: &String| (format_ident!("{}", name.to_shouty_snake_case()), name.clone());
                crate::flags::define(api, &ident, &flags.flags.iter().map(|it| flag(&it.name)).collect::<Vec<_>>())
            }
            Def::Resource if self.home(id).1 => quote!(pub type #ident = #api::ResourceAny;),
            Def::Resource => {
                let keys = item_keys(self.all.resolve, self.key, name);
                match keys.iter().find_map(|key| self.all.options.with.get(key)).map(|path| self.reach(path)) {
                    Some(path) => quote!(pub use #path as #ident;),
                    None => quote!(pub enum #ident {}),
                }
            }
            _ => {
                let target = self.structure(id, Mode::Owned);
                quote!(pub type #ident = #target;)
            }
        };
        let docs = docs(&ty.docs);
        quote!(#docs #[allow(dead_code, missing_docs)] #definition)
    }

    fn define_shape(&self, id: TypeId, name: &str, kind: Kind, members: Vec<(Member, &Docs)>) -> TokenStream {
        let (ident, Contents { allocates, has_handle }) = (camel(name), contents(self.all.resolve, Type::Id(id)));
        let own = [
            ("Debug", true),
            ("Clone", !has_handle),
            ("Copy", !has_handle && !allocates),
            ("PartialEq", kind == Kind::Enum),
            ("Eq", kind == Kind::Enum),
        ];
        let own: Vec<_> =
            own.into_iter().filter(|(_, applies)| *applies).map(|(name, _)| format_ident!("{name}")).collect();
        let more = self.all.options.derives.iter().filter(|path| !own.iter().any(|name| path.is_ident(name)));
        let lines = members.iter().map(|(Member { ident, ty, .. }, text)| {
            let (text, ty) = (docs(text), ty.iter());
            if kind == Kind::Record { quote!(#text pub #ident: #(#ty)*) } else { quote!(#text #ident #((#ty))*) }
        });
        let keyword = if kind == Kind::Record { quote!(struct) } else { quote!(enum) };
        let definition = quote!(#[derive(#(#own,)* #(#more),*)] pub #keyword #ident { #(#lines),* });
        let error = self.all.errors.contains(&id).then(|| error_traits(&ident, kind, &members));
        let members = members.into_iter().map(|(member, _)| member).collect();
        let shape = Shape { api: self.all.api.clone(), ident, generics: Generics::default(), kind, members };
        [definition, shape.component_type(), shape.lift(), shape.lower()].into_iter().chain(error).collect()
    }
}

fn case(name: &str) -> syn::Ident {
    if name == "host" { format_ident!("Host") } else { camel(name) }
}

fn error_traits(ident: &syn::Ident, kind: Kind, members: &[(Member, &Docs)]) -> TokenStream {
    let cases: Vec<_> = members.iter().map(|(member, _)| &member.ident).collect();
    let (names, messages) = (
        members.iter().map(|(it, _)| &it.name),
        members.iter().map(|(_, it)| it.contents.as_deref().unwrap_or("").trim()),
    );
    let (methods, text) = match kind {
        Kind::Enum => {
            let methods = quote! {
                pub fn name(&self) -> &'static str { match self { #(Self::#cases => #names),* } }
                pub fn message(&self) -> &'static str { match self { #(Self::#cases => #messages),* } }
            };
            (methods, quote!("{} (error {})", self.name(), *self as i32))
        }
        _ => (TokenStream::new(), quote!("{:?}", self)),
    };
    quote! {
        #[allow(dead_code, missing_docs)]
        impl #ident { #methods }
        impl ::core::fmt::Display for #ident {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result { ::core::write!(f, #text) }
        }
        impl ::core::error::Error for #ident {}
    }
}
