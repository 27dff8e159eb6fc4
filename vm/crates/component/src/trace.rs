//! Describes each call of a host function in one line, for a person who follows what a guest does.

use std::fmt::Write;
use std::sync::Arc;

use anyhow::Result;
use mimeo_core::AsContextMut;

use crate::abi::{Cx, Ledger, Place};
use crate::call::Incoming;
use crate::host_func::{ConcurrentFunc, HostDestructor, HostFunc};
use crate::imports::{Definition, Namespace};
use crate::tasks::Finish;
use crate::ty::{Kind, Member, Primitive, Ty};
use crate::{Lift, WasmStr};

/// How many bytes, characters and other items of a list are shown.
const SHOWN_BYTES: usize = 64;
const SHOWN_CHARACTERS: usize = 256;
const SHOWN_ITEMS: usize = 8;
/// No value is begun past this length of a line.
const LONGEST_LINE: usize = 2048;

pub type Log = Arc<dyn Fn(&str) + Send + Sync>;

/// Has every function and destructor in `names` report to `log`.
pub fn wrap_all(names: &mut Namespace, prefix: &str, log: &Log) {
    for (name, definition) in names {
        let (path, log) = (format!("{prefix}{name}"), Arc::clone(log));
        match definition {
            Definition::Instance(inner) => wrap_all(Arc::make_mut(inner), &format!("{path}#"), &log),
            Definition::Func(func) => *func = wrap(Arc::clone(func), path, log),
            Definition::ConcurrentFunc(func) => *func = wrap_concurrent(Arc::clone(func), path, log),
            Definition::Resource(_, destructor) => {
                let (destroy, line) = (Arc::clone(&destructor.0), format!("{prefix}[resource-drop]{name}"));
                *destructor = HostDestructor(Arc::new(move |store, rep| {
                    log(&line);
                    destroy(store, rep)
                }));
            }
            Definition::Module(_) => {}
        }
    }
}

fn wrap(func: Arc<HostFunc>, name: String, log: Log) -> Arc<HostFunc> {
    HostFunc::new(func.check, move |cx: &mut Cx<'_>, call: &Incoming<'_>| {
        let line = describe_call(&name, cx, call)?;
        let outcome = (func.body)(cx, call).and_then(|()| call.results(cx));
        log(&with_results(line, cx, &call.ty.results, outcome.as_ref().ok()));
        outcome.map(drop)
    })
}

/// The line is given when the guest gets the results.
fn wrap_concurrent(func: Arc<ConcurrentFunc>, name: String, log: Log) -> Arc<ConcurrentFunc> {
    Arc::new(ConcurrentFunc {
        check: func.check,
        start: Box::new(move |cx, call| {
            let (line, log) = (describe_call(&name, cx, call)?, Arc::clone(&log));
            let future = (func.start)(cx, call)?;
            Ok(Box::pin(async move {
                let finish = future.await.inspect_err(|_| log(&line))?;
                Ok(Box::new(move |cx: &mut Cx<'_>, ty: &Ty, place| {
                    let outcome = finish(cx, ty, place);
                    log(&with_results(line, cx, ty, outcome.is_ok().then_some(&place)));
                    outcome
                }) as Finish)
            }))
        }),
    })
}

fn describe_call(name: &str, cx: &mut Cx<'_>, call: &Incoming<'_>) -> Result<String> {
    let (mut line, place) = (format!("{name}("), call.params(cx)?);
    show_members(&mut line, cx, &call.ty.params, place, "=");
    Ok(line + ")")
}

/// A call that has failed has no place for results.
fn with_results(mut line: String, cx: &mut Cx<'_>, ty: &Ty, place: Option<&Place>) -> String {
    if let Some(&place) = place.filter(|_| !ty.members.is_empty()) {
        line += " = ";
        show_members(&mut line, cx, ty, place, "=");
    }
    line
}

fn show_members(line: &mut String, cx: &mut Cx<'_>, ty: &Ty, place: Place, separator: &str) {
    show_each(line, ty.members.len(), usize::MAX, |line, index| {
        let member @ Member { name, ty, .. } = &ty.members[index];
        if !name.is_empty() {
            *line += &format!("{name}{separator}");
        }
        // Looking takes nothing from the call's budget. A bad value is left for the call to find.
        let (mut ledger, store) = (Ledger::new(&cx.store), cx.store.as_context_mut());
        let cx = &mut Cx { store, options: cx.options, cells: cx.cells, ledger: &mut ledger };
        if show(line, cx, ty, place.member(member)).is_err() {
            *line += "<invalid>";
        }
    });
}

fn show_each(line: &mut String, count: usize, most: usize, mut show: impl FnMut(&mut String, usize)) {
    for index in 0..count {
        *line += if index == 0 { "" } else { ", " };
        if index == most || line.len() > LONGEST_LINE {
            *line += &format!("... {} more", count - index);
            return;
        }
        show(line, index);
    }
}

/// Unlike lifting, this moves no resource. A handle is shown by its number.
fn show(line: &mut String, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
    let mut enclosed = |cx: &mut Cx<'_>, (open, close), separator| {
        line.push(open);
        show_members(line, cx, ty, place, separator);
        line.push(close);
    };
    match &ty.kind {
        Kind::Record => enclosed(cx, ('{', '}'), ": "),
        Kind::Tuple => enclosed(cx, ('(', ')'), ""),
        Kind::Primitive(primitive) => *line += &primitive_text(cx, *primitive, ty, place)?,
        Kind::List(_) | Kind::Map(_) => cx.list(ty, place).map(|items| show_items(line, cx, ty.item(), items))?,
        Kind::FixedList(item, count) => show_items(line, cx, item, (place, *count as usize)),
        Kind::Variant | Kind::Enum | Kind::Option | Kind::Result => {
            let case = &ty.members[cx.lift_case(ty, place)?];
            *line += &case.name;
            if let Some(payload) = case.ty.present() {
                line.push('(');
                show(line, cx, payload, place.member(case))?;
                line.push(')');
            }
        }
        Kind::Flags => {
            let bits = cx.lift_flags(ty, place);
            let set = (0..).zip(&ty.members).filter(|(index, _)| bits >> index & 1 != 0);
            write!(line, "{{{}}}", set.map(|(_, flag)| &*flag.name).collect::<Vec<_>>().join(", "))?;
        }
        Kind::Own(_) | Kind::Borrow(_) | Kind::Future(_) | Kind::Stream(_) => write!(line, "#{}", cx.read(place, 4))?,
    }
    Ok(())
}

fn show_items(line: &mut String, cx: &mut Cx<'_>, item: &Ty, (first, count): (Place, usize)) {
    if let (Kind::Primitive(Primitive::U8), Place::Memory(start)) = (&item.kind, first) {
        *line += &format!("{:?}", String::from_utf8_lossy(&cx.memory()[start..][..count.min(SHOWN_BYTES)]));
        if count > SHOWN_BYTES {
            *line += &format!("... ({count} bytes)");
        }
        return;
    }
    line.push('[');
    show_each(line, count, SHOWN_ITEMS, |line, index| {
        if show(line, cx, item, first.item(item, index)).is_err() {
            *line += "<invalid>";
        }
    });
    line.push(']');
}

fn primitive_text(cx: &mut Cx<'_>, primitive: Primitive, ty: &Ty, place: Place) -> Result<String> {
    macro_rules! text {
        ($($primitive:ident $type:ty)*) => {
            match primitive {
                $(Primitive::$primitive => format!("{:?}", <$type>::lift(cx, ty, place)?),)*
                Primitive::String => {
                    let text = WasmStr::lift(cx, ty, place)?;
                    let text = text.to_str(&cx.store)?;
                    let shown: String = text.chars().take(SHOWN_CHARACTERS).collect();
                    format!("{shown:?}{}", if shown.len() < text.len() { "..." } else { "" })
                }
                Primitive::ErrorContext => unreachable!("validation refuses it"),
            }
        };
    }
    Ok(text!(Bool bool S8 i8 U8 u8 S16 i16 U16 u16 S32 i32 U32 u32 S64 i64 U64 u64 F32 f32 F64 f64 Char char))
}
