//! The traits that a host implements, and the functions that add them to a linker.

use std::collections::BTreeSet;

use heck::{ToSnakeCase, ToUpperCamelCase};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;
use wit_parser::{Function, FunctionKind, Stability, TypeDefKind, TypeId};

use super::names::snake;
use super::options::Flags;
use super::types::{Mode, outcome};
use super::{Scope, docs};

/// What an imported interface, or the world itself, asks of the host.
pub struct Imports {
    pub traits: TokenStream,
    /// Statements that use `inst`, `host_getter` and `options`.
    pub linking: TokenStream,
    pub needs: Needs,
}

#[derive(Default)]
pub struct Needs {
    /// Whether the store's data and the host must be `Send`.
    pub send: bool,
    /// The unstable features that `LinkOptions` must have.
    pub features: BTreeSet<Ident>,
}

impl Needs {
    /// Makes statements depend on the feature that gates an item, if one does.
    pub fn gate(&mut self, stability: &Stability, statements: TokenStream) -> TokenStream {
        let Stability::Unstable { feature, .. } = stability else { return statements };
        let feature = snake(feature);
        self.features.insert(feature.clone());
        quote!(if options.#feature { #statements })
    }

    pub fn options_type(&self) -> Option<TokenStream> {
        let features = self.features.iter().collect::<Vec<_>>();
        (!features.is_empty()).then(|| {
            quote! {
                /// Which unstable features to link.
                #[derive(Clone, Debug, Default)]
                pub struct LinkOptions { #(#[doc(hidden)] pub #features: bool),* }
                #[allow(missing_docs)]
                impl LinkOptions {
                    #(pub fn #features(&mut self, enabled: bool) -> &mut Self { self.#features = enabled; self })*
                }
            }
        })
    }
}

/// One method of a trait.
struct Method {
    ident: Ident,
    docs: TokenStream,
    params: Vec<(Ident, TokenStream)>,
    result: TokenStream,
    flags: Flags,
    /// Whether it runs beside the guest's other tasks.
    is_concurrent: bool,
}

impl Method {
    fn signature(&self, api: &TokenStream) -> TokenStream {
        let (Self { ident, result, .. }, (names, types)) =
            (self, self.params.iter().cloned().unzip::<_, _, Vec<_>, Vec<_>>());
        let receiver = match (self.is_concurrent, self.flags.has_store) {
            (true, _) => quote!(accessor: &#api::Accessor<T, Self>),
            (_, true) => quote!(host: #api::Access<'_, T, Self>),
            _ => quote!(&mut self),
        };
        let result = if self.flags.is_async {
            quote!(impl ::core::future::Future<Output = #result> + Send)
        } else {
            result.clone()
        };
        quote!(fn #ident(#receiver, #(#names: #types),*) -> #result)
    }

    /// The call of it, in a closure that has `caller`.
    fn call(&self, api: &TokenStream, owner: &Ident, arguments: &[Ident]) -> TokenStream {
        let (ident, with_store) = (&self.ident, format_ident!("{owner}WithStore"));
        let call = match (self.is_concurrent, self.flags.has_store) {
            (true, _) => quote!(<D as #with_store<T>>::#ident(&caller.with_getter::<D>(host_getter), #(#arguments),*)),
            (_, true) => {
                let store = quote!(#api::__internal::AsContextMut::as_context_mut(&mut caller));
                quote!(<D as #with_store<T>>::#ident(#api::Access::<T, D>::new(#store, host_getter), #(#arguments),*))
            }
            _ => quote!(#owner::#ident(&mut host_getter(caller.data_mut()), #(#arguments),*)),
        };
        if self.flags.is_async { quote!(#call.await) } else { call }
    }

    /// The suffix of the linker's method for it, and the closure to give that.
    fn closure(&self, api: &TokenStream, params: TokenStream, body: TokenStream) -> (&'static str, TokenStream) {
        let store = quote!(mut caller: #api::__internal::StoreContextMut<'_, T>);
        match (self.is_concurrent, self.flags.is_async) {
            (true, _) => (
                "_concurrent",
                quote!(move |caller: &#api::Accessor<T>, #params| ::std::boxed::Box::pin(async move { #body })),
            ),
            (_, true) => ("_async", quote!(move |#store, #params| ::std::boxed::Box::new(async move { #body }))),
            _ => ("", quote!(move |#store, #params| { #body })),
        }
    }
}

impl Scope<'_> {
    /// `owner` names the trait for the functions that belong to no resource.
    pub fn imports(&self, owner: &Ident, types: &[(&str, TypeId)], functions: &[&Function]) -> Imports {
        let (api, resolve) = (&self.all.api, self.all.resolve);
        let mut all = Imports { traits: TokenStream::new(), linking: TokenStream::new(), needs: Needs::default() };
        let mut resource_traits = Vec::new();
        for &(name, id) in types.iter().filter(|(_, id)| resolve.types[*id].kind == TypeDefKind::Resource) {
            let (owner, ty) = (format_ident!("Host{}", name.to_upper_camel_case()), self.name(id));
            let flags = self.flags(&self.all.options.imports, &format!("[drop]{name}"));
            let drop = Method {
                ident: format_ident!("drop"),
                docs: TokenStream::new(),
                params: vec![(format_ident!("rep"), quote!(#api::Resource<#ty>))],
                result: quote!(#api::__internal::Result<()>),
                flags,
                is_concurrent: flags.is_async && flags.has_store,
            };
            let call = drop.call(api, &owner, &[format_ident!("rep")]);
            let (suffix, closure) =
                drop.closure(api, quote!(rep: u32), quote!(let rep = #api::Resource::new_own(rep); #call));
            let define = format_ident!("resource{suffix}");
            let statement = quote!(inst.#define(#name, #api::ResourceType::host::<#ty>(), #closure)?;);
            all.linking.extend(all.needs.gate(&resolve.types[id].stability, statement));
            let own = functions.iter().filter(|func| func.kind.resource() == Some(id));
            let methods: Vec<_> = own.map(|func| self.method(&owner, func, &mut all)).chain([drop]).collect();
            self.add_traits(&owner, &methods, &[], &[], &mut all);
            resource_traits.push(owner);
        }

        let free = functions.iter().filter(|func| func.kind.resource().is_none());
        let mut methods: Vec<_> = free.map(|func| self.method(owner, func, &mut all)).collect();
        let ours = |id: &TypeId| types.iter().any(|(_, own)| own == id);
        methods.extend(types.iter().filter_map(|&(_, id)| self.conversion(id)));
        let errors =
            functions.iter().filter_map(|func| self.trappable_error(func)).map(|(_, id)| id).filter(|id| !ours(id));
        let converters: Vec<_> = errors.collect::<BTreeSet<_>>().into_iter().map(|id| self.home(id).0).collect();
        self.add_traits(owner, &methods, &resource_traits, &converters, &mut all);
        all
    }

    fn import_flags(&self, func: &Function) -> Flags {
        let flags = self.flags(&self.all.options.imports, &func.name);
        if func.kind.is_async() { Flags { is_async: true, has_store: true, ..flags } } else { flags }
    }

    /// The `ok` type and the error type of a function whose errors the host gives in a type of its own.
    fn trappable_error(&self, func: &Function) -> Option<(TokenStream, TypeId)> {
        let (ok, error) =
            outcome(self.all.resolve, func).filter(|(_, id)| self.all.trappable_errors.contains_key(id))?;
        self.import_flags(func).is_trappable.then(|| (self.optional(ok, Mode::Owned), error))
    }

    fn host_error(&self, id: TypeId) -> Option<TokenStream> {
        let root = self.path_to(&[]);
        self.all.trappable_errors.get(&id).map(|alias| quote!(#root #alias))
    }

    fn conversion(&self, id: TypeId) -> Option<Method> {
        let (api, ty) = (&self.all.api, self.name(id));
        Some(Method {
            params: vec![(format_ident!("err"), self.host_error(id)?)],
            ident: format_ident!("convert_{}", self.all.resolve.types[id].name.as_ref()?.to_snake_case()),
            docs: quote!(#[doc = "Turns the host's error into the guest's, or into a trap."]),
            result: quote!(#api::__internal::Result<#ty>),
            flags: Flags::default(),
            is_concurrent: false,
        })
    }

    /// Describes a function's method, and adds the statement that links it.
    fn method(&self, owner: &Ident, func: &Function, all: &mut Imports) -> Method {
        let (api, flags, trappable) = (&self.all.api, self.import_flags(func), self.trappable_error(func));
        let plain = self.optional(func.result, Mode::Owned);
        let method = Method {
            ident: if let FunctionKind::Constructor(_) = func.kind {
                format_ident!("new")
            } else {
                snake(func.item_name())
            },
            docs: docs(&func.docs),
            params: func.params.iter().map(|param| (param_name(&param.name), self.ty(param.ty, Mode::Owned))).collect(),
            result: match &trappable {
                Some((ok, error)) => {
                    self.host_error(*error).map_or(plain, |error| quote!(::core::result::Result<#ok, #error>))
                }
                None if flags.is_trappable => quote!(#api::__internal::Result<#plain>),
                None => plain,
            },
            flags,
            is_concurrent: func.kind.is_async(),
        };
        let arguments: Vec<_> = (0..method.params.len()).map(|index| format_ident!("arg{index}")).collect();
        let (call, types) = (method.call(api, owner, &arguments), method.params.iter().map(|(_, ty)| ty));
        let value = match trappable.and_then(|(_, error)| Some((self.home(error).0, self.conversion(error)?.ident))) {
            Some((home, convert)) => {
                let convert = |store| quote!(#home Host::#convert(&mut host_getter(#store.data_mut()), error));
                let (inside, outside) = (convert(quote!(access)), convert(quote!(caller)));
                let error = if method.is_concurrent { quote!(caller.with(|mut access| #inside)) } else { outside };
                quote!(match value {
                    ::core::result::Result::Ok(value) => ::core::result::Result::Ok(value),
                    ::core::result::Result::Err(error) => ::core::result::Result::Err(#error?),
                })
            }
            None if flags.is_trappable => quote!(value?),
            None => quote!(value),
        };
        let results = if func.result.is_some() { quote!((#value,)) } else { value };
        let body = quote!(let value = #call; #api::__internal::Result::Ok(#results));
        let (suffix, closure) = method.closure(api, quote!((#(#arguments,)*): (#(#types,)*)), body);
        let (define, name) = (format_ident!("func_wrap{suffix}"), &func.name);
        all.linking.extend(all.needs.gate(&func.stability, quote!(inst.#define(#name, #closure)?;)));
        method
    }

    /// A trait for the methods on the host's view, and one for those that have the store.
    fn add_traits(
        &self,
        owner: &Ident,
        methods: &[Method],
        resources: &[Ident],
        converters: &[TokenStream],
        all: &mut Imports,
    ) {
        let (api, with_store) = (&self.all.api, |name: &Ident| format_ident!("{name}WithStore"));
        let is_async = methods.iter().any(|method| method.flags.is_async);
        all.needs.send |= is_async || self.all.options.requires_send;
        let send = (is_async || !resources.is_empty() && all.needs.send).then(|| quote!(+ Send));
        let (stored, plain): (Vec<_>, Vec<_>) = methods.iter().partition(|method| method.flags.has_store);
        let declare = |method: &&Method| {
            let (docs, signature) = (&method.docs, method.signature(api));
            quote!(#docs #signature;)
        };
        let (stored_methods, plain_methods) = (stored.iter().map(declare), plain.iter().map(declare));

        let (stored_trait, stored_resources) = (with_store(owner), resources.iter().map(with_store));
        let stored_bounds = quote!(#api::HasData #(+ #stored_resources<T>)* #send);
        let blanket = stored.is_empty().then(|| quote!(impl<H: ?Sized + #stored_bounds, T> #stored_trait<T> for H {}));
        let bounds = resources.iter().map(|name| quote!(#name)).chain(converters.iter().map(|home| quote!(#home Host)));
        let bounds: Vec<_> = bounds.chain(send.is_some().then(|| quote!(Send))).collect();
        let forwards = plain.iter().map(|method| {
            let (ident, signature, names) =
                (&method.ident, method.signature(api), method.params.iter().map(|(name, _)| name));
            quote!(#signature { #owner::#ident(&mut **self, #(#names),*) })
        });
        let forwarding = (!self.all.options.skips_forwarding)
            .then(|| quote!(impl<H: #owner + ?Sized> #owner for &mut H { #(#forwards)* }));
        all.traits.extend(quote! {
            #[allow(missing_docs)]
            pub trait #stored_trait<T>: #stored_bounds { #(#stored_methods)* }
            #blanket
            #[allow(missing_docs, clippy::all)]
            pub trait #owner: #(#bounds)+* { #(#plain_methods)* }
            #forwarding
        });
    }

    /// The signature of a function that links traits, after its name. `target` is its first parameter.
    pub fn link_signature(&self, target: TokenStream, traits: &[(TokenStream, Ident)], needs: &Needs) -> TokenStream {
        let (api, (homes, names)) = (&self.all.api, traits.iter().cloned().unzip::<_, _, Vec<_>, Vec<_>>());
        let stored = names.iter().map(|name| format_ident!("{name}WithStore"));
        let options = (!needs.features.is_empty()).then(|| quote!(options: &LinkOptions,));
        let send = needs.send.then(|| quote!(+ Send));
        quote! {
            <T, D>(#target, #options host_getter: fn(&mut T) -> D::Data<'_>) -> #api::__internal::Result<()>
            where
                D: #api::HasData #(+ #homes #stored<T>)*,
                for<'a> D::Data<'a>: #(#homes #names)+*,
                T: 'static #send,
        }
    }
}

/// The receivers of methods have these names.
fn param_name(name: &str) -> Ident {
    if matches!(name, "host" | "accessor") { format_ident!("{name}_") } else { snake(name) }
}
