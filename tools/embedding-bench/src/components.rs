//! The rows for components.

use anyhow::Result;

use crate::{CALLS, compare};

const GUEST: &str = r#"(component
    (import "add" (func $add (param "amount" u32)))
    (core func $add (canon lower (func $add)))
    (core module $main
        (import "host" "add" (func $add (param i32)))
        (memory (export "memory") 1)
        (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.shl (local.get 2) (i32.const 10)))
        (func (export "measure") (param i32 i32 i32 i32) (result i32) (i32.add (local.get 1) (local.get 3)))
        (func (export "call-host") (param $times i32)
            (loop $again
                (call $add (i32.const 1))
                (br_if $again (local.tee $times (i32.sub (local.get $times) (i32.const 1)))))))
    (core instance $main (instantiate $main (with "host" (instance (export "add" (func $add))))))
    (func (export "measure") (param "text" string) (param "numbers" (list u32)) (result u32)
        (canon lift (core func $main "measure") (memory (core memory $main "memory")) (realloc (core func $main "realloc"))))
    (func (export "call-host") (param "times" u32) (canon lift (core func $main "call-host"))))"#;

const INSTANCES: u32 = 20;

macro_rules! jobs {
    ($jobs:ident, $vm:ident) => {
        mod $jobs {
            use anyhow::{Result, ensure};
            use $vm::component::{Component, Instance, Linker};
            use $vm::{Engine, Store};

            use crate::Job;

            fn guest() -> Result<(Store<u32>, Instance)> {
                let engine = Engine::default();
                let (mut linker, mut store) = (Linker::<u32>::new(&engine), Store::new(&engine, 0));
                linker.root().func_wrap("add", |mut store, (amount,): (u32,)| Ok(*store.data_mut() += amount))?;
                let instance = linker.instantiate(&mut store, &Component::new(&engine, wat::parse_str(super::GUEST)?)?)?;
                Ok((store, instance))
            }

            pub fn typed_call() -> Result<Job> {
                let (mut store, instance) = guest()?;
                let measure = instance.get_typed_func::<(&str, &[u32]), (u32,)>(&mut store, "measure")?;
                Ok(Box::new(move |times| {
                    for _ in 0..times {
                        ensure!(measure.call(&mut store, ("a short string", &[7; 16]))? == (30,), "the sum is wrong");
                    }
                    Ok(())
                }))
            }

            pub fn host_call() -> Result<Job> {
                let (mut store, instance) = guest()?;
                let call_host = instance.get_typed_func::<(u32,), ()>(&mut store, "call-host")?;
                Ok(Box::new(move |times| {
                    *store.data_mut() = 0;
                    call_host.call(&mut store, (times,))?;
                    ensure!(*store.data() == times, "calls are missing");
                    Ok(())
                }))
            }

            /// Makes a store, instantiates the component in it, and drops it.
            pub fn instantiate(binary: &[u8]) -> Result<Job> {
                let engine = Engine::default();
                let (mut linker, component) = (Linker::new(&engine), Component::new(&engine, binary)?);
                linker.define_unknown_imports_as_traps(&component)?;
                let prepared = linker.instantiate_pre(&component)?;
                Ok(Box::new(move |times| {
                    for _ in 0..times {
                        prepared.instantiate(&mut Store::new(&engine, ()))?;
                    }
                    Ok(())
                }))
            }
        }
    };
}
jobs!(ours, mimeo);
jobs!(theirs, wasmtime);

pub fn compare_all(binary: &[u8]) -> Result<()> {
    compare("component, a string and a list", CALLS / 4, [ours::typed_call()?, theirs::typed_call()?])?;
    compare("component to host", CALLS, [ours::host_call()?, theirs::host_call()?])?;
    compare("instantiate a component", INSTANCES, [ours::instantiate(binary)?, theirs::instantiate(binary)?])
}
