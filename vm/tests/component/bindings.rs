//! What `bindgen!` makes of its options.

use futures_lite::future::{block_on, yield_now};
use mimeo::component::{Access, Accessor, HasSelf, Linker};
use mimeo::{Engine, Result, Store, bail};

use crate::guest::{code, component};
use crate::tiers::assert_fails;

mod plain {
    mimeo::component::bindgen!({
        inline: r#"
            package test:all@1.0.0;
            interface errors { enum failure { busy, gone } }
            interface service {
                use errors.{failure};
                record %type { self: u8, names: list<string>, %option: option<tuple<char, f32>> }
                fetch: func(key: u32) -> result<u32, failure>;
                count: func() -> u32;
                @unstable(feature = extra)
                extra: func(x: %type);
            }
            world app {
                import service;
                export fetch: func(key: u32) -> result<u32, u8>;
                export count: func() -> u32;
            }"#,
        imports: { "test:all/service.count": store, default: trappable },
        trappable_error_type: { "test:all/errors.failure" => super::Failed },
        additional_derives: [PartialEq],
    });
}

mod waiting {
    mimeo::component::bindgen!({
        inline: r#"
            package test:all@1.0.0;
            interface errors { enum failure { busy, gone } }
            interface service { use errors.{failure}; fetch: func(key: u32) -> result<u32, failure>; count: func() -> u32; }
            world app { import service; export count: func() -> u32; }"#,
        with: { "test:all/errors": super::plain::test::all::errors },
        imports: { default: async },
        exports: { default: async },
    });
}

mod concurrent {
    mimeo::component::bindgen!({
        inline: "package test:tasks; world app { import next: async func(n: u32) -> u32; export run: async func(n: u32) -> u32; }",
    });
}

use plain::test::all::errors::Failure;

enum Failed {
    Known(Failure),
    Fatal,
}

struct Host(u32);

impl plain::test::all::errors::Host for Host {
    fn convert_failure(&mut self, error: Failed) -> Result<Failure> {
        if let Failed::Known(failure) = error { Ok(failure) } else { bail!("a fatal error") }
    }
}

impl plain::test::all::service::Host for Host {
    fn fetch(&mut self, key: u32) -> Result<u32, Failed> {
        [Ok(self.0), Err(Failed::Known(Failure::Gone)), Err(Failed::Fatal)].into_iter().nth(key as usize).unwrap()
    }

    fn extra(&mut self, _: plain::test::all::service::Type) -> Result<()> {
        Ok(())
    }
}

impl plain::test::all::service::HostWithStore<Host> for HasSelf<Host> {
    fn count(mut host: Access<'_, Host, Self>) -> u32 {
        host.get().0 + 1
    }
}

impl waiting::test::all::service::Host for Host {
    async fn fetch(&mut self, _: u32) -> Result<u32, Failure> {
        Err(Failure::Busy)
    }

    async fn count(&mut self) -> u32 {
        yield_now().await;
        self.0 + 2
    }
}

impl concurrent::AppImports for Host {}

impl concurrent::AppImportsWithStore<Host> for HasSelf<Host> {
    async fn next(accessor: &Accessor<Host, Self>, n: u32) -> u32 {
        yield_now().await;
        accessor.with(|mut access| access.get().0 + n)
    }
}

fn app() -> String {
    format!(
        r#"(import "test:all/service@1.0.0" (instance $service
            (type $cases (enum "busy" "gone")) (export "failure" (type $failure (eq $cases)))
            (export "fetch" (func (param "key" u32) (result (result u32 (error $failure)))))
            (export "count" (func (result u32)))))
        (core func $fetch (canon lower (func $service "fetch") OPTIONS))
        (core func $count (canon lower (func $service "count")))
        {}
        (func (export "fetch") (param "key" u32) (result (result u32 (error u8))) (canon lift (core func $code "fetch") OPTIONS))
        (func (export "count") (result u32) (canon lift (core func $count)))"#,
        code(
            &[("fetch", "(param i32 i32)")],
            r#"(func (export "fetch") (param i32) (result i32) (call $fetch (local.get 0) (i32.const 0)) (i32.const 0))"#
        )
    )
}

#[test]
fn a_hosts_error_becomes_the_guests_or_a_trap() -> Result<()> {
    let engine = Engine::default();
    let (mut linker, mut store) = (Linker::new(&engine), Store::new(&engine, Host(10)));
    plain::App::add_to_linker::<_, HasSelf<_>>(&mut linker, &plain::LinkOptions::default(), |host| host)?;
    let app = plain::App::instantiate(&mut store, &component(&engine, &app())?, &linker)?;
    assert_eq!(
        (app.call_fetch(&mut store, 0)?, app.call_fetch(&mut store, 1)?, app.call_count(&mut store)?),
        (Ok(10), Err(1), 11)
    );
    assert_fails(app.call_fetch(&mut store, 2), "a fatal error");
    assert_eq!(Failure::Gone.to_string(), "gone (error 1)");

    // It is not defined yet, as its feature is off.
    linker.instance("test:all/service@1.0.0")?.func_wrap("extra", |_, ()| Ok(()))?;
    assert_fails(plain::AppPre::new(linker.instantiate_pre(&component(&engine, "")?)?).map(drop), "no export `fetch`");
    Ok(())
}

#[test]
fn async_bindings_wait_for_the_hosts_futures() -> Result<()> {
    let engine = Engine::default();
    let (mut linker, mut store) = (Linker::new(&engine), Store::new(&engine, Host(10)));
    waiting::App::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
    let app = block_on(waiting::App::instantiate_async(&mut store, &component(&engine, &app())?, &linker))?;
    fn assert_send<F: Send>(future: F) -> F {
        future
    }
    assert_eq!(block_on(assert_send(app.call_count(&mut store)))?, 12);
    assert_fails(app.func_count().call(&mut store, ()), "use `call_async`");
    Ok(())
}

#[test]
fn an_async_function_of_wit_is_concurrent() -> Result<()> {
    let engine = Engine::default();
    let (mut linker, mut store) = (Linker::new(&engine), Store::new(&engine, Host(10)));
    concurrent::App::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
    let definitions = r#"(import "next" (func $next async (param "n" u32) (result u32)))
        (core func $next (canon lower (func $next)))
        (func (export "run") async (param "n" u32) (result u32) (canon lift (core func $next)))"#;
    let app = concurrent::App::instantiate(&mut store, &component(&engine, definitions)?, &linker)?;
    assert_eq!(block_on(store.run_concurrent(async |accessor| app.call_run(accessor, 5).await))??, 15);
    Ok(())
}
