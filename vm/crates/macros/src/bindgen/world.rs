//! Walks a world, and writes the module of each interface and the struct of the whole.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;
use wit_parser::{InterfaceId, TypeId, World, WorldId, WorldItem, WorldKey};

use super::exports::Field;
use super::imports::{Imports, Needs};
use super::names::{camel, interface_keys, item_keys, module_path, snake};
use super::{Generator, Scope, Tree};

/// What the world's `add_to_linker` is made of.
#[derive(Default)]
struct Linking {
    /// Each with the path of its module.
    traits: Vec<(TokenStream, Ident)>,
    statements: TokenStream,
    needs: Needs,
    /// Conversions from the world's `LinkOptions` to those of its interfaces.
    conversions: TokenStream,
}

impl Generator<'_> {
    pub fn world(&mut self, id: WorldId) -> TokenStream {
        let (resolve, mut tree, mut linking) = (self.resolve, Tree::default(), Linking::default());
        let world = &resolve.worlds[id];
        let (mut types, mut functions) = (Vec::new(), Vec::new());
        for (key, item) in &world.imports {
            match item {
                WorldItem::Interface { id, stability, .. } => {
                    let statement = self.imported_interface(key, *id, &mut tree, &mut linking);
                    let statement = linking.needs.gate(stability, statement);
                    linking.statements.extend(statement);
                }
                WorldItem::Type { id, .. } => types.push((resolve.types[*id].name.as_deref().unwrap_or_default(), *id)),
                WorldItem::Function(func) => functions.push(func),
            }
        }
        self.find_trappable_errors(None, &types);
        let (root, name) = (Scope { all: self, key: None, path: &[] }, camel(&world.name));
        tree.items.extend(types.iter().map(|&(name, id)| root.define(name, id)));
        let mut methods = TokenStream::new();
        let has_resources = types.iter().any(|&(_, id)| resolve.types[id].kind == wit_parser::TypeDefKind::Resource);
        let own = (has_resources || !functions.is_empty()).then(|| {
            let owner = format_ident!("{name}Imports");
            (root.imports(&owner, &types, &functions), owner)
        });
        let api = self.api.clone();
        let linker = quote!(linker: &mut #api::Linker<T>);
        if let Some((Imports { traits, linking: statements, needs }, owner)) = own {
            let signature = root.link_signature(linker.clone(), &[(TokenStream::new(), owner.clone())], &needs);
            let options = (!needs.features.is_empty()).then(|| quote!(options,));
            tree.items.extend(traits);
            methods.extend(quote! {
                pub fn add_to_linker_imports #signature {
                    let mut inst = linker.root();
                    #statements
                    ::core::result::Result::Ok(())
                }
            });
            linking.statements.extend(quote!(Self::add_to_linker_imports::<T, D>(linker, #options host_getter)?;));
            linking.traits.push((TokenStream::new(), owner));
            linking.needs.send |= needs.send;
            linking.needs.features.extend(needs.features);
        }
        if !linking.traits.is_empty() {
            let statements = linking.needs.gate(&world.stability, linking.statements);
            let signature = root.link_signature(linker, &linking.traits, &linking.needs);
            methods.extend(quote!(pub fn add_to_linker #signature { #statements ::core::result::Result::Ok(()) }));
        }
        tree.items.extend(linking.needs.options_type().into_iter().chain([linking.conversions]));

        let fields = self.exports(world, &mut tree, &mut methods);
        if !self.options.only_interfaces {
            let root = Scope { all: self, key: None, path: &[] };
            tree.items.extend([root.export_structs(&name, None, &fields, methods), instantiation(&api, &name)]);
        }
        quote!(#tree)
    }

    fn find_trappable_errors(&mut self, key: Option<&WorldKey>, types: &[(&str, TypeId)]) {
        for &(name, id) in types {
            if let Some(path) =
                item_keys(self.resolve, key, name).iter().find_map(|key| self.options.trappable_errors.get(key))
            {
                let alias = self.alias(|alias| quote!(#[allow(dead_code)] type #alias = #path;));
                self.trappable_errors.insert(id, alias);
            }
        }
    }

    /// Gives the interface its module. That has its types, or else all of the module that `with` names for it.
    fn begin_interface(
        &mut self,
        key: &WorldKey,
        id: InterfaceId,
        is_export: bool,
        tree: &mut Tree,
    ) -> (Vec<Ident>, bool) {
        let words = is_export.then(|| "exports".to_owned()).into_iter().chain(module_path(self.resolve, key));
        let path: Vec<_> = words.map(|word| snake(&word)).collect();
        self.interfaces.insert(id, (path.clone(), is_export));
        let scope = Scope { all: self, key: Some(key), path: &path };
        let mut keys = interface_keys(self.resolve, key).into_iter().filter(|_| !is_export);
        let replacement = keys.find_map(|(key, rest)| Some((scope.reach(self.options.with.get(&key)?), rest)));
        match &replacement {
            Some((module, rest)) => tree.add(&path, quote!(pub use #module #(::#rest)*::*;)),
            None => tree.add(
                &path,
                self.resolve.interfaces[id].types.iter().map(|(name, &id)| scope.define(name, id)).collect(),
            ),
        }
        (path, replacement.is_some())
    }

    /// Gives the statement that links it.
    fn imported_interface(
        &mut self,
        key: &WorldKey,
        id: InterfaceId,
        tree: &mut Tree,
        world: &mut Linking,
    ) -> TokenStream {
        let (interface, host) = (&self.resolve.interfaces[id], format_ident!("Host"));
        let types: Vec<_> = interface.types.iter().map(|(name, &id)| (&**name, id)).collect();
        self.find_trappable_errors(Some(key), &types);
        let (path, is_replaced) = self.begin_interface(key, id, false, tree);
        let (scope, api) = (Scope { all: self, key: Some(key), path: &path }, &self.api);
        let Imports { traits, linking, mut needs } =
            scope.imports(&host, &types, &interface.functions.values().collect::<Vec<_>>());
        let linking = needs.gate(&interface.stability, linking);
        let options = (!needs.features.is_empty()).then(|| quote!(options,));
        if !is_replaced {
            let signature = |target| scope.link_signature(target, &[(TokenStream::new(), host.clone())], &needs);
            let (inner, outer) = (
                signature(quote!(inst: &mut #api::LinkerInstance<'_, T>)),
                signature(quote!(linker: &mut #api::Linker<T>)),
            );
            let (name, options_type) = (self.resolve.name_world_key(key), needs.options_type());
            let functions = quote! {
                #[allow(unused_mut, unused_variables)]
                pub fn add_to_linker_instance #inner { #linking ::core::result::Result::Ok(()) }
                pub fn add_to_linker #outer { add_to_linker_instance::<T, D>(&mut linker.instance(#name)?, #options host_getter) }
            };
            tree.add(&path, quote!(#options_type #traits #functions));
        }

        let (module, features) = (quote!(#(#path::)*), needs.features.iter());
        if options.is_some() {
            world.conversions.extend(quote! {
                impl ::core::convert::From<&LinkOptions> for #module LinkOptions {
                    fn from(all: &LinkOptions) -> Self { Self { #(#features: all.#features),* } }
                }
                impl ::core::convert::From<LinkOptions> for #module LinkOptions {
                    fn from(all: LinkOptions) -> Self { (&all).into() }
                }
            });
        }
        world.traits.push((module.clone(), host));
        world.needs.send |= needs.send;
        world.needs.features.extend(needs.features);
        let options = options.map(|_| quote!(&options.into(),));
        quote!(#module add_to_linker::<T, D>(linker, #options host_getter)?;)
    }

    /// Gives the fields of the world's struct, and adds its methods.
    fn exports(&mut self, world: &World, tree: &mut Tree, methods: &mut TokenStream) -> Vec<Field> {
        let mut fields = Vec::new();
        for (number, (key, item)) in world.exports.iter().enumerate() {
            match item {
                WorldItem::Function(func) => {
                    let (field, own) = Scope { all: self, key: None, path: &[] }.export(func, number, quote!(self));
                    fields.push(field);
                    methods.extend(own);
                }
                WorldItem::Interface { id, .. } => {
                    let (path, _) = self.begin_interface(key, *id, true, tree);
                    let scope = Scope { all: self, key: Some(key), path: &path };
                    tree.add(
                        &path,
                        scope.exported_interface(&self.resolve.name_world_key(key), &self.resolve.interfaces[*id]),
                    );
                    let (ident, getter) =
                        (format_ident!("interface{number}"), snake(&module_path(self.resolve, key).join("-")));
                    let (indices, guest) = (quote!(#(#path::)* GuestIndices), quote!(#(#path::)* Guest));
                    methods.extend(quote!(pub fn #getter(&self) -> &#guest { &self.#ident }));
                    let (find, load) =
                        (quote!(#indices::new(instance_pre)?), quote!(self.#ident.load(&mut store, instance)?));
                    fields.push(Field { ident, index_type: indices, find, loaded_type: guest, load });
                }
                WorldItem::Type { .. } => {}
            }
        }
        fields
    }
}

/// The ways to make the world's struct.
fn instantiation(api: &TokenStream, name: &Ident) -> TokenStream {
    let (pre, indices) = (format_ident!("{name}Pre"), format_ident!("{name}Indices"));
    let (result, context) = (quote!(#api::__internal::Result), quote!(#api::__internal::AsContextMut));
    let both = |keyword: TokenStream, method: Ident, bound: TokenStream, wait: TokenStream| {
        quote! {
            #[allow(dead_code)]
            impl<T: 'static #bound> #pre<T> {
                /// Makes an instance.
                pub #keyword fn #method(&self, mut store: impl #context<Data = T>) -> #result<#name> {
                    let mut store = store.as_context_mut();
                    let instance = self.instance_pre.#method(&mut store) #wait?;
                    self.indices.load(&mut store, &instance)
                }
            }

            #[allow(dead_code)]
            impl #name {
                /// Links a component, and makes one instance of it.
                pub #keyword fn #method<T: 'static #bound>(
                    store: impl #context<Data = T>,
                    component: &#api::Component,
                    linker: &#api::Linker<T>,
                ) -> #result<Self> {
                    #pre::new(linker.instantiate_pre(component)?)?.#method(store) #wait
                }
            }
        }
    };
    let plain = both(quote!(), format_ident!("instantiate"), quote!(), quote!());
    let asynchronous = both(quote!(async), format_ident!("instantiate_async"), quote!(+ Send), quote!(.await));
    quote! {
        /// A component that has been linked and found to have this world's exports.
        pub struct #pre<T: 'static> {
            instance_pre: #api::InstancePre<T>,
            indices: #indices,
        }

        impl<T: 'static> ::core::clone::Clone for #pre<T> {
            fn clone(&self) -> Self { Self { instance_pre: self.instance_pre.clone(), indices: self.indices.clone() } }
        }

        #[allow(dead_code)]
        impl<T: 'static> #pre<T> {
            /// Finds the exports, and checks their types.
            pub fn new(instance_pre: #api::InstancePre<T>) -> #result<Self> {
                ::core::result::Result::Ok(Self { indices: #indices::new(&instance_pre)?, instance_pre })
            }

            /// The engine that loaded the component.
            pub fn engine(&self) -> &#api::__internal::Engine { self.instance_pre.engine() }

            /// The linked component.
            pub fn instance_pre(&self) -> &#api::InstancePre<T> { &self.instance_pre }
        }

        #[allow(dead_code)]
        impl #name {
            /// Takes the exports of an instance, and checks their types.
            pub fn new(mut store: impl #context, instance: &#api::Instance) -> #result<Self> {
                #indices::new(&instance.instance_pre(&store))?.load(&mut store, instance)
            }
        }

        #plain
        #asynchronous
    }
}
