//! Defines a type for a set of flags.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::{Attribute, Error, Ident, Result, Token, braced};

use crate::shape::{lift_method, lower_method};

pub fn expand(input: ParseStream<'_>) -> Result<TokenStream> {
    let (api, ident) = (input.parse::<TokenTree>()?.to_token_stream(), input.parse::<Ident>()?);
    let content;
    braced!(content in input);
    let flag = |input: ParseStream<'_>| {
        let attributes = input.call(Attribute::parse_outer)?;
        input.parse::<Token![const]>()?;
        let ident = input.parse()?;
        crate::derive::name(&ident, &attributes).map(|name| (ident, name))
    };
    let flags: Vec<_> = content.parse_terminated(flag, Token![;])?.into_iter().collect();
    if !(1..=32).contains(&flags.len()) {
        return Err(Error::new(ident.span(), "a set has from 1 to 32 flags"));
    }
    Ok(define(&api, &ident, &flags))
}

/// Each flag has the name of its constant, and that which the component uses.
pub fn define(api: &TokenStream, ident: &Ident, flags: &[(Ident, String)]) -> TokenStream {
    let (constants, names): (Vec<_>, Vec<_>) = flags.iter().cloned().unzip();
    let (bits, all) = ((0..flags.len()).map(|index| 1_u32 << index), u32::MAX >> (32 - flags.len()));
    let operators = [
        (quote!(BitOr), quote!(bitor), quote!(BitOrAssign), quote!(bitor_assign), quote!(|)),
        (quote!(BitAnd), quote!(bitand), quote!(BitAndAssign), quote!(bitand_assign), quote!(&)),
        (quote!(BitXor), quote!(bitxor), quote!(BitXorAssign), quote!(bitxor_assign), quote!(^)),
    ];
    let operators = operators.map(|(plain, method, assigning, assign, sign)| {
        quote! {
            impl ::core::ops::#plain for #ident {
                type Output = Self;
                fn #method(self, other: Self) -> Self { Self { bits: self.bits #sign other.bits } }
            }
            impl ::core::ops::#assigning for #ident {
                fn #assign(&mut self, other: Self) { self.bits = self.bits #sign other.bits }
            }
        }
    });
    let lift = lift_method(api, quote!(Self { bits: cx.lift_flags(ty, place) }));
    let lower = lower_method(api, quote!(cx.lower_flags(ty, place, self.bits);));
    quote! {
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub struct #ident { bits: u32 }

        #[allow(dead_code, missing_docs)]
        impl #ident {
            #(pub const #constants: Self = Self { bits: #bits };)*
            pub fn empty() -> Self { Self { bits: 0 } }
            pub fn all() -> Self { Self { bits: #all } }
            pub fn contains(&self, other: Self) -> bool { self.bits & other.bits == other.bits }
            pub fn intersects(&self, other: Self) -> bool { self.bits & other.bits != 0 }
            pub fn as_array(&self) -> [u32; 1] { [self.bits] }
        }

        #(#operators)*

        impl ::core::ops::Not for #ident {
            type Output = Self;
            fn not(self) -> Self { Self { bits: !self.bits & #all } }
        }

        impl ::core::fmt::Debug for #ident {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                #api::__internal::format_flags(self.bits, &[#(::core::stringify!(#constants)),*], f)
            }
        }

        impl #api::ComponentType for #ident {
            fn typecheck(ty: &#api::__internal::Ty, _: &[#api::ResourceType]) -> #api::__internal::Result<()> {
                #api::__internal::check_flags(ty, &[#(#names),*])
            }
        }

        impl #api::Lift for #ident { #lift }
        impl #api::Lower for #ident { #lower }
    }
}
