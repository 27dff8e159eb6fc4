//! Runs a WASI program once, up to its first read of standard input, and answers each request with a copy of it.
//!
//! With a path and arguments it runs that program instead of its own, and each line of its own input is a request:
//!
//! ```text
//! echo 'print(json.dumps([6 * 7]))' |
//!     cargo run --release --example fork_per_request -- python.wasm -c 'import json; exec(input())'
//! ```

use std::time::Instant;
use std::{env, io};

use mimeo::wasi::p1::{self, WasiP1Ctx};
use mimeo::wasi::{I32Exit, MemoryInputPipe, MemoryOutputPipe, WasiCtxBuilder};
use mimeo::{Config, Engine, InstancePre, Linker, Module, Result, Snapshot, Store, Suspended, bail};

/// Prepares a prefix, counts one request in it, and prints it before the input.
const PROGRAM: &str = r##"(module
    (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (memory (export "memory") 1)
    (func (export "_start")
        (i32.store (i32.const 16) (i32.const 0x203a3023)) ;; "#0: "
        (i64.store (i32.const 0) (i64.const 0x1000_0000_0014))
        (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
        (i32.store8 (i32.const 17) (i32.add (i32.load8_u (i32.const 17)) (i32.const 1)))
        (i32.store (i32.const 0) (i32.const 16))
        (i32.store (i32.const 4) (i32.add (i32.load (i32.const 8)) (i32.const 4)))
        (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))"##;

struct Server {
    prepared: InstancePre<WasiP1Ctx>,
    snapshot: Snapshot,
    wasi: Vec<u8>,
}

impl Server {
    fn start(module: &Module, arguments: &[String]) -> Result<Self> {
        let mut linker = Linker::new(module.engine());
        p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
        let prepared = linker.instantiate_pre(module)?;

        let mut store = Store::new(module.engine(), WasiCtxBuilder::new().args(arguments).inherit_stderr().build_p1());
        let handle = store.suspend_handle()?;
        store.data_mut().suspend_before_input(handle, |refusal| eprintln!("{refusal:#}"));
        let start = prepared.instantiate(&mut store)?.get_typed_func::<(), ()>(&mut store, "_start")?;
        match start.call(&mut store, ()) {
            Ok(()) => bail!("the program has ended without reading its input"),
            Err(error) => error.downcast::<Suspended>()?,
        };
        Ok(Self { prepared, snapshot: Snapshot::take(&mut store)?, wasi: store.data().save()? })
    }

    /// Any number of threads may call this at once.
    fn answer(&self, request: &str) -> Result<String> {
        let output = MemoryOutputPipe::new(1 << 20);
        let input = MemoryInputPipe::new(request.to_owned());
        let mut wasi = WasiCtxBuilder::new().stdin(input).stdout(output.clone()).inherit_stderr().build_p1();
        wasi.restore(&self.wasi)?;
        let mut store = Store::new(self.prepared.module().engine(), wasi);
        self.snapshot.restore(&mut store, |store| self.prepared.instantiate(store))?;
        if let Err(error) = store.resume() {
            error.downcast::<I32Exit>()?;
        }
        Ok(String::from_utf8_lossy(&output.contents()).into_owned())
    }
}

fn engine() -> Result<Engine> {
    Engine::new(Config::new().suspendable(true))
}

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let (module, requests) = match arguments.first() {
        Some(path) => (Module::from_file(&engine()?, path)?, io::stdin().lines().collect::<Result<_, _>>()?),
        None => (Module::new(&engine()?, PROGRAM)?, vec!["one".to_owned(), "two".to_owned()]),
    };
    let server = Server::start(&module, &arguments)?;
    for request in requests {
        let start = Instant::now();
        let answer = server.answer(&request)?;
        println!("{answer:?} after {:.1?}", start.elapsed());
    }
    Ok(())
}

#[test]
fn no_request_sees_another() -> Result<()> {
    let server = Server::start(&Module::new(&engine()?, PROGRAM)?, &[])?;
    assert_eq!([server.answer("one")?, server.answer("two")?], ["#1: one", "#1: two"]);
    Ok(())
}
