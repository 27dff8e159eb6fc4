//! Implements the traits of the component API for a record, a variant or an enum.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Generics, Ident, parse_quote};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Record,
    Variant,
    Enum,
}

/// A field or a case.
pub struct Member {
    pub ident: Ident,
    /// What the component calls it.
    pub name: String,
    pub ty: Option<TokenStream>,
}

pub struct Shape {
    /// The path of the component API.
    pub api: TokenStream,
    pub ident: Ident,
    pub generics: Generics,
    pub kind: Kind,
    pub members: Vec<Member>,
}

impl Shape {
    fn implement(&self, name: TokenStream, body: TokenStream) -> TokenStream {
        let (Self { api, ident, .. }, mut generics) = (self, self.generics.clone());
        generics.type_params_mut().for_each(|param| param.bounds.push(parse_quote!(#api::#name)));
        let (params, arguments, clause) = generics.split_for_impl();
        quote! {
            #[automatically_derived]
            impl #params #api::#name for #ident #arguments #clause { #body }
        }
    }

    pub fn component_type(&self) -> TokenStream {
        let (api, names) = (&self.api, self.members.iter().map(|member| &member.name));
        let checks = self.members.iter().map(|Member { name, ty, .. }| {
            let ty = ty.clone().unwrap_or_else(|| quote!(()));
            quote!((#name, <#ty as #api::ComponentType>::typecheck))
        });
        let check = match self.kind {
            Kind::Record => quote!(check_record(ty, _resources, &[#(#checks),*])),
            Kind::Variant => quote!(check_variant(ty, _resources, &[#(#checks),*])),
            Kind::Enum => quote!(check_enum(ty, &[#(#names),*])),
        };
        let body = quote! {
            fn typecheck(ty: &#api::__internal::Ty, _resources: &[#api::ResourceType]) -> #api::__internal::Result<()> {
                #api::__internal::#check
            }
        };
        self.implement(quote!(ComponentType), body)
    }

    pub fn lift(&self) -> TokenStream {
        let members = self.members.iter().enumerate().map(|(index, Member { ident, ty, .. })| match (self.kind, ty) {
            (Kind::Record, _) => quote!(#ident: cx.lift_member(ty, place, #index)?),
            (_, Some(_)) => quote!(#index => Self::#ident(cx.lift_member(ty, place, #index)?)),
            (_, None) => quote!(#index => Self::#ident),
        });
        let value = match self.kind {
            Kind::Record => quote!(Self { #(#members),* }),
            _ => quote!(match cx.lift_case(ty, place)? { #(#members,)* _ => ::core::unreachable!() }),
        };
        self.implement(quote!(Lift), lift_method(&self.api, value))
    }

    pub fn lower(&self) -> TokenStream {
        let members = self.members.iter().enumerate().map(|(index, Member { ident, ty, .. })| match (self.kind, ty) {
            (Kind::Record, _) => quote!(cx.lower_member(&self.#ident, ty, place, #index)?;),
            (_, Some(_)) => quote!(Self::#ident(payload) => {
                cx.lower_case(ty, place, #index);
                cx.lower_member(payload, ty, place, #index)?;
            }),
            (_, None) => quote!(Self::#ident => cx.lower_case(ty, place, #index),),
        });
        let steps = if self.kind == Kind::Record { quote!(#(#members)*) } else { quote!(match self { #(#members)* }) };
        self.implement(quote!(Lower), lower_method(&self.api, steps))
    }
}

/// The parameters that both methods have, which `value` and `steps` may use.
fn params(api: &TokenStream) -> TokenStream {
    quote!(cx: &mut #api::__internal::Cx<'_>, ty: &#api::__internal::Ty, place: #api::__internal::Place)
}

pub fn lift_method(api: &TokenStream, value: TokenStream) -> TokenStream {
    let params = params(api);
    quote! {
        #[inline]
        fn lift(#params) -> #api::__internal::Result<Self> {
            ::core::result::Result::Ok(#value)
        }
    }
}

pub fn lower_method(api: &TokenStream, steps: TokenStream) -> TokenStream {
    let params = params(api);
    quote! {
        #[inline]
        fn lower(&self, #params) -> #api::__internal::Result<()> {
            #steps
            ::core::result::Result::Ok(())
        }
    }
}
