//! Reads a call of a component's export, whose arguments are in WAVE.

use std::ffi::OsString;

use anyhow::{Context, Result, bail, ensure};
use mimeo_component::types::{ComponentFunc, ComponentItem};
use mimeo_component::wasm_wave::untyped::UntypedFuncCall;
use mimeo_component::{Component, Func, Instance, Val};
use mimeo_core::Store;

use super::invoke::list;
use crate::output::counted;
use crate::suggestion::guess;

/// A call that has been checked against the component's exports.
pub struct Call {
    export: Export,
    pub arguments: Vec<Val>,
}

struct Export {
    interface: Option<String>,
    name: String,
    ty: ComponentFunc,
}

impl Call {
    /// Without parentheses in `text`, each of `words` is an argument.
    pub fn parse(component: &Component, text: &str, words: &[OsString]) -> Result<Self> {
        let (name, list) = text.split_at(text.find('(').unwrap_or(text.len()));
        let export = find(component, name.trim())?;
        let params: Vec<_> = export.ty.params().collect();
        let names: Vec<_> = params.iter().map(|&(name, _)| name).collect();
        let takes =
            format!("`{}` takes {} ({})", export.name, counted(params.len() as u64, "argument"), names.join(", "));
        let arguments = if list.is_empty() {
            let words = words.strip_prefix(&["--".into()]).unwrap_or(words);
            ensure!(words.len() == params.len(), "{takes}, not {}", words.len());
            let parse = |(word, (name, ty)): (&OsString, &(&str, _))| {
                let word = word.to_string_lossy();
                Val::from_wave(ty, &word).with_context(|| format!("`{word}` does not fit the parameter `{name}`"))
            };
            words.iter().zip(&params).map(parse).collect::<Result<_>>()?
        } else {
            // The name has been found already. This one keeps the places in a message right.
            let call = "f".repeat(name.len()) + list;
            let arguments =
                UntypedFuncCall::parse(&call).and_then(|call| call.to_wasm_params(params.iter().map(|(_, ty)| ty)));
            arguments.with_context(|| format!("cannot read the call `{text}`, where {takes}"))?
        };
        drop(params);
        Ok(Self { export, arguments })
    }

    pub fn func<T: 'static>(&self, store: &mut Store<T>, instance: Instance) -> Func {
        let Export { interface, name, .. } = &self.export;
        let interface = interface.as_deref().and_then(|name| instance.get_export_index(&mut *store, None, name));
        let index = instance.get_export_index(&mut *store, interface.as_ref(), name.as_str());
        index.and_then(|index| instance.get_func(store, index)).expect("the component exports this function")
    }
}

impl Export {
    /// As in `a:b/c.f@1.0.0`.
    fn full_name(&self) -> String {
        let Some(interface) = &self.interface else { return self.name.clone() };
        let (path, version) = interface.split_at(interface.find('@').unwrap_or(interface.len()));
        format!("{path}.{}{version}", self.name)
    }

    /// The package, the interface and the version may be left out.
    fn answers_to(&self, wanted: &str) -> bool {
        let full = self.full_name();
        let known = if wanted.contains('@') { &full } else { full.split('@').next().unwrap_or_default() };
        known.strip_suffix(wanted).is_some_and(|rest| rest.is_empty() || rest.ends_with('/')) || wanted == self.name
    }
}

fn exports(component: &Component) -> Vec<Export> {
    let (engine, ty, mut found) = (component.engine(), component.component_type(), Vec::new());
    let mut add = |interface: Option<&str>, name: &str, item| {
        if let ComponentItem::ComponentFunc(ty) = item {
            found.push(Export { interface: interface.map(str::to_owned), name: name.to_owned(), ty });
        }
    };
    for (outer, export) in ty.exports(engine) {
        match export.ty {
            ComponentItem::ComponentInstance(instance) => {
                instance.exports(engine).for_each(|(name, export)| add(Some(outer), name, export.ty));
            }
            item => add(None, outer, item),
        }
    }
    found
}

fn find(component: &Component, name: &str) -> Result<Export> {
    let (mut matches, others): (Vec<_>, Vec<_>) =
        exports(component).into_iter().partition(|export| export.answers_to(name));
    if let Some(exact) = matches.iter().position(|export| matches.len() == 1 || export.full_name() == name) {
        return Ok(matches.swap_remove(exact));
    }
    if matches.is_empty() {
        let short: Vec<_> = others.iter().map(|export| &export.name).collect();
        bail!("there is no export `{name}`{}; {}", guess(name, &short), listed(&others));
    }
    let names: Vec<_> = matches.iter().map(|export| format!("`{}`", export.full_name())).collect();
    bail!("`{name}` could be {}", names.join(" or "))
}

fn listed(exports: &[Export]) -> String {
    list(&exports.iter().map(Export::full_name).collect::<Vec<_>>(), "component")
}

/// What can be done with a component that is no command.
pub fn advice(component: &Component) -> String {
    let exports = exports(component);
    match exports.iter().filter_map(|export| export.interface.as_ref()).find(|name| name.starts_with("wasi:")) {
        Some(name)
            if ["wasi:http/incoming-handler@0.2.", "wasi:http/handler@0.3."].iter().any(|it| name.starts_with(it)) =>
        {
            "this is a handler for `vm serve`".to_owned()
        }
        Some(name) => format!("it exports `{name}`, which is not supported"),
        None if exports.is_empty() => listed(&exports),
        None => format!("{}; call one with --invoke 'NAME(ARGUMENTS)'", listed(&exports)),
    }
}
