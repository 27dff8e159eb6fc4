//! Exceptions that cross between guest and host.

use mimeo::*;

use crate::tiers::*;

const GUEST: &str = r#"(import "" "" (func $host))
    (tag $oops (export "oops") (param i32 f64))
    (func (export "throw") (throw $oops (i32.const -7) (f64.const 1.5)))
    (func (export "catch") (result i32 f64) (try_table (catch $oops 0) (call $host)) unreachable)"#;

fn guest(
    store: &mut Store<()>,
    host: impl Fn(Caller<'_, ()>) -> Result<()> + Send + Sync + 'static,
) -> Result<Instance> {
    let host = Func::wrap(&mut *store, host);
    instantiate(store, GUEST, &[host.into()])
}

fn catch(store: &mut Store<()>, instance: Instance) -> Result<(i32, f64)> {
    instance.get_typed_func(&mut *store, "catch")?.call(store, ())
}

#[test]
fn an_uncaught_exception_shows_its_tag_and_values() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let instance = guest(&mut store, |_| Ok(()))?;
        let error = instance.get_typed_func::<(), ()>(&mut store, "throw")?.call(&mut store, ()).unwrap_err();
        let thrown = error.downcast_ref::<ThrownException>().unwrap();
        assert_eq!(thrown.to_string(), "uncaught exception: tag `oops` with i32 -7, f64 1.5");

        store.gc(None)?;
        let pending = store.take_pending_exception().unwrap();
        assert!(Rooted::ref_eq(&store, &pending, thrown.exception())? && !store.has_pending_exception());
        assert!(Tag::eq(&pending.tag(&store)?, &instance.get_tag(&mut store, "oops").unwrap(), &store));
        assert_eq!(thrown.exception().field(&mut store, 0)?.unwrap_i32(), -7);
        Ok(())
    });
}

#[test]
fn a_host_function_passes_an_exception_on_even_after_a_collection() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let instance = guest(&mut store, |mut caller| {
            let throw = caller.get_export("throw").and_then(Extern::into_func).unwrap();
            let outcome = throw.call(&mut caller, &[], &mut []);
            caller.gc(None)?;
            outcome
        })?;
        assert_eq!(catch(&mut store, instance)?, (-7, 1.5));
        assert!(!store.has_pending_exception());
        Ok(())
    });
}

#[test]
fn a_host_function_throws_an_exception_of_its_own() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let instance = guest(&mut store, |mut caller| {
            let tag = caller.get_export("oops").and_then(Extern::into_tag).unwrap();
            let ty = ExnType::from_tag_type(&tag.ty(&caller))?;
            let allocator = ExnRefPre::new(&mut caller, ty);
            let exception = ExnRef::new(&mut caller, &allocator, &tag, &[Val::I32(3), 0.25.into()])?;
            caller.throw(exception)
        })?;
        assert_eq!(catch(&mut store, instance)?, (3, 0.25));
        Ok(())
    });
}

#[test]
fn an_exception_from_another_store_cannot_be_caught() {
    on_every_tier(|engine| {
        let mut store = Store::new(engine, ());
        let instance = guest(&mut store, |caller| {
            let mut other = Store::new(caller.engine(), ());
            guest(&mut other, |_| Ok(()))?.get_typed_func(&mut other, "throw")?.call(&mut other, ())
        })?;
        assert_fails(catch(&mut store, instance), "uncaught exception");
        Ok(())
    });
}
