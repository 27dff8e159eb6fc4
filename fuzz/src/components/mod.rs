//! Sends arbitrary values of arbitrary types through two components and back.

mod shapes;

use anyhow::{Result, ensure};
use arbitrary::Unstructured;
use mimeo::component::{Component, Linker, Val};
use mimeo::{Engine, Store, StoreContextMut, Tier};

use self::shapes::{Shape, Types};
use crate::{Mode, Rules};

const ENCODINGS: [&str; 3] = ["utf8", "utf16", "latin1+utf16"];

/// A component whose `f` passes its arguments through two nested ones to the host's `f`, and the result back.
pub struct Relay {
    /// Its text.
    pub text: String,
    params: Vec<Shape>,
    result: Shape,
}

impl Relay {
    /// With `garbage` in the inner component's memory, that one calls nobody, and gives those bytes as its result.
    pub fn new(input: &mut Unstructured<'_>, garbage: Option<&[u8]>) -> arbitrary::Result<Self> {
        let params = (0..input.int_in_range(1..=3)?).map(|_| Shape::new(input, 3)).collect::<Result<Vec<_>, _>>()?;
        let (result, mut types) = (Shape::new(input, 3)?, Types::default());
        let declared: String =
            (0..).zip(&params).map(|(index, it)| format!(r#"(param "p{index}" {})"#, types.name(it))).collect();
        let signature = format!("{declared} (result {})", types.name(&result));
        let flat: Vec<_> = params.iter().flat_map(Shape::flatten).collect();
        let (flat, flat_result) = (if flat.len() > 16 { vec!["i32"] } else { flat }, result.flatten());

        let arguments: String = (0..flat.len()).map(|index| format!("(local.get {index})")).collect();
        let (flat, is_spilled) = (flat.join(" "), flat_result.len() > 1);
        let (import, core_result, call) = match is_spilled {
            true => {
                (format!("(param {flat} i32)"), "i32", format!("(call $f {arguments} (i32.const 0)) (i32.const 0)"))
            }
            false => (
                format!("(param {flat}) (result {})", flat_result[0]),
                flat_result[0],
                format!("(call $f {arguments})"),
            ),
        };
        let mut side = |name: &str, garbage: Option<&[u8]>| {
            let data: String = garbage.into_iter().flatten().map(|byte| format!("\\{byte:02x}")).collect();
            let body = match garbage {
                Some(_) if is_spilled => "(i32.const 0)".to_owned(),
                Some(_) => format!("({core_result}.load (i32.const 0))"),
                None => call.clone(),
            };
            let code = format!(
                r#"(data (i32.const 0) "{data}") (func (export "f") (param {flat}) (result {core_result}) {body})"#
            );
            let fillings = [
                ("NAME", name),
                ("TYPES", &types.definitions),
                ("SIGNATURE", &signature),
                ("IMPORT", &import),
                ("CODE", &code),
            ];
            let text = fillings
                .into_iter()
                .fold(include_str!("side.wat").to_owned(), |text, (hole, part)| text.replace(hole, part));
            arbitrary::Result::Ok(text.replace("ENCODING", input.choose(&ENCODINGS)?))
        };
        let (inner, outer, Types { definitions, arguments, .. }) =
            (side("inner", garbage)?, side("outer", None)?, &types);
        let text = format!(
            r#"(component {definitions} (import "f" (func $f {signature})) {inner} {outer}
  (instance $inner (instantiate $inner {arguments} (with "f" (func $f))))
  (instance $outer (instantiate $outer {arguments} (with "f" (func $inner "f"))))
  (export "f" (func $outer "f")))"#
        );
        Ok(Self { text, params, result })
    }

    /// Calls `f` of this component, or of a damaged form of it. Gives what the host's `f` has got, and the result.
    pub fn call(&self, component: &Component, arguments: &[Val], result: Val) -> Result<(Vec<Val>, Val)> {
        let (mut linker, mut store) = (Linker::new(component.engine()), Store::new(component.engine(), Vec::new()));
        linker.root().func_new("f", move |mut store: StoreContextMut<'_, Vec<Val>>, _, arguments, results| {
            *store.data_mut() = arguments.to_vec();
            results.fill(result.clone());
            Ok(())
        })?;
        store.set_fuel(10_000_000)?;
        store.set_hostcall_fuel(1 << 20);
        let func = linker.instantiate(&mut store, component)?.get_func(&mut store, "f");
        let mut results = [Val::Bool(false)];
        anyhow::Context::context(func, "there is no `f`")?.call(&mut store, arguments, &mut results)?;
        let [result] = results;
        Ok((store.into_data(), result))
    }

    /// Arguments and a result for it.
    pub fn values(&self, input: &mut Unstructured<'_>) -> arbitrary::Result<(Vec<Val>, Val)> {
        Ok((self.params.iter().map(|shape| shape.value(input)).collect::<Result<_, _>>()?, self.result.value(input)?))
    }
}

/// An engine that counts fuel.
pub fn engine(mode: Mode) -> Result<Engine> {
    Engine::new(mode.config(Rules { deterministic: false, fuel: Some(0) }).low_memory(false))
}

/// The values must arrive as they were sent, on every tier.
pub fn check_round_trip(input: &[u8]) -> Result<()> {
    let input = &mut Unstructured::new(input);
    let relay = Relay::new(input, None)?;
    let sent = relay.values(input)?;
    for mode in [Mode::of(Tier::Interpreter), Mode::of(Tier::Baseline), Mode::of(Tier::Optimized), Mode::tier_up_at(5)]
    {
        let arrived = Component::new(&engine(mode)?, &relay.text)
            .and_then(|component| relay.call(&component, &sent.0, sent.1.clone()));
        ensure!(
            arrived.as_ref().is_ok_and(|it| *it == sent),
            "{}\n;; {mode} turns {sent:?}\n;; into {arrived:?}",
            relay.text
        );
    }
    Ok(())
}
