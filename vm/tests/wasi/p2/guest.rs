//! A component that makes whichever call of `wasi:io` a test asks for. The other interfaces are called as traits.

use std::sync::LazyLock;

use mimeo::component::{Component, ComponentNamedList, Instance, Lift, Linker, Lower, Resource, ResourceTable};
use mimeo::wasi::p2::bindings::clocks::monotonic_clock::Host as _;
use mimeo::wasi::p2::bindings::io::streams::StreamError;
use mimeo::wasi::p2::{self, DynInputStream, DynOutputStream, DynPollable, Pollable};
use mimeo::wasi::{TrappableError, WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use mimeo::{Engine, Result, Store};

use super::componentize::componentize;

pub type Input = Resource<DynInputStream>;
pub type Output = Resource<DynOutputStream>;

pub struct Host(pub WasiCtx, pub ResourceTable);

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

/// Why a stream has failed.
#[derive(Debug, PartialEq)]
pub enum Failed {
    Closed,
    With(String),
}

pub struct Guest {
    pub store: Store<Host>,
    pub instance: Instance,
}

/// Runs a future on this thread alone, outside any runtime.
pub use futures_lite::future::block_on;

/// A second handle, for a call that borrows the resource.
pub fn lend<T>(resource: &Resource<T>) -> Resource<T> {
    Resource::new_borrow(resource.rep())
}

/// The code with which a call has failed.
#[track_caller]
pub fn code<T, Code>(outcome: Result<T, TrappableError<Code>>) -> Code {
    outcome.err().expect("the call fails").downcast().unwrap()
}

impl Guest {
    pub fn new(grants: &mut WasiCtxBuilder) -> Self {
        Self::linked_by(p2::add_to_linker_sync, grants)
    }

    pub fn linked_by(add_wasi: fn(&mut Linker<Host>) -> Result<()>, grants: &mut WasiCtxBuilder) -> Self {
        static COMPONENT: LazyLock<Component> =
            LazyLock::new(|| Component::new(&Engine::default(), component()).unwrap());
        let mut store = Store::new(COMPONENT.engine(), Host(grants.build(), ResourceTable::new()));
        let mut linker = Linker::new(store.engine());
        add_wasi(&mut linker).unwrap();
        Self { instance: block_on(linker.instantiate_async(&mut store, &COMPONENT)).unwrap(), store }
    }

    pub fn view(&mut self) -> WasiCtxView<'_> {
        self.store.data_mut().ctx()
    }

    pub fn call<P, R>(&mut self, name: &str, params: P) -> Result<R>
    where
        P: ComponentNamedList + Lower + Send + Sync,
        R: Lift + Lower + Send + Sync + 'static,
    {
        let func = self.instance.get_typed_func::<P, (R,)>(&mut self.store, name)?;
        Ok(func.call(&mut self.store, params)?.0)
    }

    /// Calls a method of a stream, which must not trap.
    pub fn transfer<P, R>(&mut self, name: &str, params: P) -> Result<R, Failed>
    where
        P: ComponentNamedList + Lower + Send + Sync,
        Result<R, StreamError>: Lift + Lower + Send + Sync + 'static,
    {
        self.call::<P, Result<R, StreamError>>(name, params).unwrap().map_err(|error| match error {
            StreamError::Closed => Failed::Closed,
            StreamError::LastOperationFailed(error) => {
                Failed::With(self.view().table.delete(error).unwrap().to_string())
            }
        })
    }

    pub fn read(&mut self, stream: &Input, length: u64) -> Result<Vec<u8>, Failed> {
        self.transfer("blocking-read", (lend(stream), length))
    }

    pub fn read_now(&mut self, stream: &Input) -> Result<Vec<u8>, Failed> {
        self.transfer("read", (lend(stream), 100u64))
    }

    pub fn write(&mut self, stream: &Output, bytes: &[u8]) -> Result<(), Failed> {
        self.transfer("blocking-write-and-flush", (lend(stream), bytes))
    }

    pub fn subscribe<T: Pollable>(&mut self, resource: &Resource<T>) -> Resource<DynPollable> {
        p2::subscribe(self.view().table, lend(resource)).unwrap()
    }

    pub fn timer(&mut self, time: std::time::Duration) -> Resource<DynPollable> {
        self.view().subscribe_duration(time.as_nanos() as u64).unwrap()
    }

    pub fn poll(&mut self, pollables: &[&Resource<DynPollable>]) -> Result<Vec<u32>> {
        self.call("poll", (Vec::from_iter(pollables.iter().map(|pollable| lend(pollable))),))
    }

    pub fn is_ready(&mut self, pollable: &Resource<DynPollable>) -> bool {
        self.call("ready", (lend(pollable),)).unwrap()
    }

    pub fn wait_for<T: Pollable>(&mut self, resource: &Resource<T>) {
        let pollable = self.subscribe(resource);
        assert_eq!(self.poll(&[&pollable]).unwrap(), [0]);
        self.view().table.delete(pollable).unwrap();
    }
}

/// Each with its stream, its other parameters in WIT and as core types, and what it gives if it succeeds.
const METHODS: [(&str, &str, &str, &str, &str); 9] = [
    ("read", "input", "len: u64", "i64", "list<u8>"),
    ("blocking-read", "input", "len: u64", "i64", "list<u8>"),
    ("blocking-skip", "input", "len: u64", "i64", "u64"),
    ("check-write", "output", "", "", "u64"),
    ("write", "output", "contents: list<u8>", "i32 i32", "_"),
    ("blocking-write-and-flush", "output", "contents: list<u8>", "i32 i32", "_"),
    ("blocking-flush", "output", "", "", "_"),
    ("write-zeroes", "output", "len: u64", "i64", "_"),
    ("blocking-splice", "output", "src: borrow<input-stream>, len: u64", "i32 i64", "u64"),
];

fn component() -> Vec<u8> {
    let mut world = "use wasi:io/streams@0.2.12.{input-stream, output-stream, stream-error, pollable};
        export poll: func(in: list<borrow<pollable>>) -> list<u32>;
        export ready: func(it: borrow<pollable>) -> bool;"
        .to_owned();
    let (mut imports, mut exports) = (String::new(), String::new());
    for (name, stream, params, core, result) in METHODS {
        world +=
            &format!("export {name}: func(it: borrow<{stream}-stream>, {params}) -> result<{result}, stream-error>;");
        imports += &format!(
            r#"(import "wasi:io/streams@0.2.12" "[method]{stream}-stream.{name}" (func ${name} (param i32 {core} i32)))"#
        );
        let arguments: String =
            (0..=core.split_whitespace().count()).map(|index| format!("(local.get {index})")).collect();
        let source = if params.starts_with("src") { "(call $drop-input (local.get 1))" } else { "" };
        exports += &format!(
            r#"(func (export "{name}") (param i32 {core}) (result i32)
                (call ${name} {arguments} (i32.const 0)) (call $drop-{stream} (local.get 0)) {source} (i32.const 0))"#
        );
    }
    componentize(&world, &format!("{imports} {POLLING} {exports}"))
}

const POLLING: &str = r#"
    (import "wasi:io/streams@0.2.12" "[resource-drop]input-stream" (func $drop-input (param i32)))
    (import "wasi:io/streams@0.2.12" "[resource-drop]output-stream" (func $drop-output (param i32)))
    (import "wasi:io/poll@0.2.12" "[resource-drop]pollable" (func $drop-pollable (param i32)))
    (import "wasi:io/poll@0.2.12" "[method]pollable.ready" (func $ready (param i32) (result i32)))
    (import "wasi:io/poll@0.2.12" "poll" (func $poll (param i32 i32 i32)))
    (func (export "ready") (param i32) (result i32) (call $ready (local.get 0)) (call $drop-pollable (local.get 0)))
    (func (export "poll") (param $list i32) (param $count i32) (result i32)
        (call $poll (local.get $list) (local.get $count) (i32.const 0))
        (loop
            (call $drop-pollable (i32.load (local.get $list)))
            (local.set $list (i32.add (local.get $list) (i32.const 4)))
            (br_if 0 (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))
        (i32.const 0))"#;
