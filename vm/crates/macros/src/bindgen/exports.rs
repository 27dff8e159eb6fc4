//! The structs through which a host calls a guest.

use heck::{ToSnakeCase, ToUpperCamelCase};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;
use wit_parser::{Function, FunctionKind, Interface, TypeDefKind};

use super::names::snake;
use super::types::Mode;
use super::{Scope, docs};

/// An exported function or interface, as a field of two structs: one for a component, and one for an instance of it.
pub struct Field {
    pub ident: Ident,
    pub index_type: TokenStream,
    /// Uses `instance_pre`, and `parent`, the index of the instance that it is in.
    pub find: TokenStream,
    pub loaded_type: TokenStream,
    /// Uses `self`, `store` and `instance`.
    pub load: TokenStream,
}

impl Scope<'_> {
    /// Gives its field, and the methods for a struct in which `holder` leads to that field.
    pub fn export(&self, func: &Function, number: usize, holder: TokenStream) -> (Field, TokenStream) {
        let (api, name, field) = (&self.all.api, &func.name, format_ident!("func{number}"));
        let flags = self.flags(&self.all.options.exports, name);
        let is_concurrent = func.kind.is_async() || flags.is_async && flags.has_store;
        let mode = if is_concurrent { Mode::Owned } else { Mode::Borrowed };
        let params: Vec<_> = func.params.iter().map(|param| self.ty(param.ty, mode)).collect();
        let (results, result) =
            (func.result.map(|ty| self.ty(ty, Mode::Owned)).into_iter(), self.optional(func.result, Mode::Owned));
        let types = quote!((#(#params,)*), (#(#results,)*));

        let base = if let FunctionKind::Constructor(_) = func.kind {
            "constructor".to_owned()
        } else {
            func.item_name().to_snake_case()
        };
        let (getter, caller) = (format_ident!("func_{base}"), format_ident!("call_{base}"));
        let arguments: Vec<_> = (0..params.len()).map(|index| format_ident!("arg{index}")).collect();
        let (inputs, tuple) = (quote!(#(#arguments: #params),*), quote!((#(#arguments,)*)));
        let output = quote!(#api::__internal::Result<#result>);
        let unwrap = func.result.map(|_| quote!(.map(|(value,)| value)));
        let call = if is_concurrent {
            quote! {
                async fn #caller<T: Send, D: #api::HasData>(&self, accessor: &#api::Accessor<T, D>, #inputs) -> #output {
                    self.#getter().call_concurrent(accessor, #tuple).await #unwrap
                }
            }
        } else if flags.is_async {
            quote! {
                async fn #caller<S: #api::__internal::AsContextMut<Data: Send>>(&self, mut store: S, #inputs) -> #output {
                    self.#getter().call_async(store.as_context_mut(), #tuple).await #unwrap
                }
            }
        } else {
            quote! {
                fn #caller<S: #api::__internal::AsContextMut>(&self, store: S, #inputs) -> #output {
                    self.#getter().call(store, #tuple) #unwrap
                }
            }
        };
        let docs = docs(&func.docs);
        let methods = quote! {
            pub fn #getter(&self) -> #api::TypedFunc<#types> { #api::__internal::typed_func(#holder.#field) }
            #docs pub #call
        };
        let field = Field {
            index_type: quote!(#api::ComponentExportIndex),
            find: quote!(#api::__internal::find_func::<_, #types>(instance_pre, parent, #name)?),
            loaded_type: quote!(#api::Func),
            load: quote!(*instance.get_typed_func::<#types>(&mut store, &self.#field)?.func()),
            ident: field,
        };
        (field, methods)
    }

    /// Defines `loaded` and the struct of its indices. `parent` is the name of their instance.
    pub fn export_structs(
        &self,
        loaded: &Ident,
        parent: Option<&str>,
        fields: &[Field],
        methods: TokenStream,
    ) -> TokenStream {
        let (api, indices) = (&self.all.api, format_ident!("{loaded}Indices"));
        let names: Vec<_> = fields.iter().map(|field| &field.ident).collect();
        let (index_types, finds) = (fields.iter().map(|it| &it.index_type), fields.iter().map(|it| &it.find));
        let (loaded_types, loads) = (fields.iter().map(|it| &it.loaded_type), fields.iter().map(|it| &it.load));
        let parent = match parent {
            Some(name) => {
                quote!(::core::option::Option::Some(#api::__internal::find_export(instance_pre.component(), None, #name)?))
            }
            None => quote!(::core::option::Option::None::<#api::ComponentExportIndex>),
        };
        quote! {
            /// Where a component has the exports, which saves each instance looking them up by name.
            #[derive(Clone)]
            pub struct #indices { #(#names: #index_types),* }

            /// The exports of an instance, with their types checked.
            #[derive(Clone)]
            pub struct #loaded { #(#names: #loaded_types),* }

            #[allow(dead_code, unused_mut, unused_variables)]
            impl #indices {
                /// Finds the exports, and checks their types.
                pub fn new<T>(instance_pre: &#api::InstancePre<T>) -> #api::__internal::Result<Self> {
                    let parent = #parent;
                    ::core::result::Result::Ok(Self { #(#names: #finds),* })
                }

                /// Takes the exports of an instance of that component.
                pub fn load(&self, mut store: impl #api::__internal::AsContextMut, instance: &#api::Instance) -> #api::__internal::Result<#loaded> {
                    ::core::result::Result::Ok(#loaded { #(#names: #loads),* })
                }
            }

            #[allow(dead_code, missing_docs, clippy::all)]
            impl #loaded { #methods }
        }
    }

    pub fn exported_interface(&self, name: &str, interface: &Interface) -> TokenStream {
        let (mut fields, mut views) = (Vec::new(), TokenStream::new());
        let mut methods_of = |resource, holder: TokenStream| -> TokenStream {
            let functions =
                interface.functions.values().enumerate().filter(|(_, func)| func.kind.resource() == resource);
            let (new_fields, methods): (Vec<_>, TokenStream) =
                functions.map(|(number, func)| self.export(func, number, holder.clone())).unzip();
            fields.extend(new_fields);
            methods
        };
        let mut methods = methods_of(None, quote!(self));
        for (name, &id) in
            interface.types.iter().filter(|(_, id)| self.all.resolve.types[**id].kind == TypeDefKind::Resource)
        {
            let (view, getter) = (format_ident!("Guest{}", name.to_upper_camel_case()), snake(name));
            let own = methods_of(Some(id), quote!(self.funcs));
            methods.extend(quote!(pub fn #getter(&self) -> #view<'_> { #view { funcs: self } }));
            views.extend(quote!(pub struct #view<'a> { funcs: &'a Guest } impl #view<'_> { #own }));
        }
        views.extend(self.export_structs(&format_ident!("Guest"), Some(name), &fields, methods));
        views
    }
}
