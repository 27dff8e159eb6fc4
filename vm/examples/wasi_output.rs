//! Runs a WASI program on input from memory, and captures its output and exit status.
//!
//! With a path, as in `cargo run --example wasi_output -- app.wasm`, it runs that program instead of its own.

use mimeo::wasi::{I32Exit, MemoryInputPipe, MemoryOutputPipe, WasiCtxBuilder, p1};
use mimeo::{Engine, Linker, Module, Result, Store};

/// Copies its input to its output, and exits with status 1 if that fails.
const CAT: &str = r#"(module
    (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (memory (export "memory") 1)
    ;; The address of a buffer is at 0 and its length at 4. A read replaces the length with what it has filled.
    (data (i32.const 0) "\10")
    (func (export "_start")
        (block $failed
            (loop $copy
                (i32.store (i32.const 4) (i32.const 4096))
                (br_if $failed (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 4)))
                (if (i32.eqz (i32.load (i32.const 4))) (then return))
                (br_if $failed (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
                (br_if $copy (i32.eq (i32.load (i32.const 4)) (i32.load (i32.const 8))))))
        (call $exit (i32.const 1))))"#;

/// The most output that is kept. A write past it fails in the guest.
const MAX_OUTPUT: usize = 1 << 20;

struct Outcome {
    status: i32,
    output: Vec<u8>,
}

fn run(module: &Module, input: &[u8]) -> Result<Outcome> {
    let mut linker = Linker::new(module.engine());
    p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;

    let output = MemoryOutputPipe::new(MAX_OUTPUT);
    let wasi = WasiCtxBuilder::new().arg("app").stdin(MemoryInputPipe::new(input)).stdout(output.clone()).build_p1();
    let mut store = Store::new(module.engine(), wasi);
    let start = linker.instantiate(&mut store, module)?.get_typed_func::<(), ()>(&mut store, "_start")?;
    let status = match start.call(&mut store, ()) {
        Ok(()) => 0,
        Err(error) => error.downcast::<I32Exit>()?.0,
    };
    Ok(Outcome { status, output: output.contents() })
}

fn main() -> Result<()> {
    let engine = Engine::default();
    let module = match std::env::args_os().nth(1) {
        Some(path) => Module::from_file(&engine, path)?,
        None => Module::new(&engine, CAT)?,
    };
    let Outcome { status, output } = run(&module, b"hello from the host\n")?;
    println!("exit status {status}, output {:?}", String::from_utf8_lossy(&output));
    Ok(())
}

#[test]
fn output_and_exit_status_are_captured() -> Result<()> {
    let module = Module::new(&Engine::default(), CAT)?;
    let input = b"0123456789".repeat(1000);
    let copied = run(&module, &input)?;
    assert_eq!((copied.status, copied.output), (0, input));
    let flooded = run(&module, &vec![0; 2 * MAX_OUTPUT])?;
    assert_eq!((flooded.status, flooded.output.len()), (1, MAX_OUTPUT));
    Ok(())
}
