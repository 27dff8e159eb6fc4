//! New stores that are made from one with components in it.

use mimeo::component::{HeldResource, Linker, Resource, ResourceType};
use mimeo::{Snapshot, Store, StoreContextMut};

use crate::guest::{call, code, component};
use crate::tiers::{assert_fails, on_every_tier};

struct File;

#[test]
fn an_instance_keeps_its_memory_and_its_handles() {
    let body = r#"
        (global $file (mut i32) (i32.const 0)) (global $box (mut i32) (i32.const 0))
        (func $start (i32.store (i32.const 0) (i32.add (i32.load (i32.const 0)) (i32.const 100)))) (start $start)
        (func (export "keep") (param i32)
            (global.set $file (local.get 0))
            (call $drop (call $new (i32.const 1)))
            (global.set $box (call $new (i32.const 23))))
        (func (export "finish") (result i32)
            (call $close (global.get $file))
            (i32.add (call $rep (global.get $box)) (i32.load (i32.const 0))))"#;
    let (takes, maps) = ("(param i32)", "(param i32) (result i32)");
    let definitions = format!(
        r#"(import "file" (type $file (sub resource)))
        (type $box (resource (rep i32)))
        (core func $close (canon resource.drop $file)) (core func $drop (canon resource.drop $box))
        (core func $new (canon resource.new $box)) (core func $rep (canon resource.rep $box))
        {}
        (func (export "keep") (param "f" (own $file)) (canon lift (core func $code "keep")))
        (func (export "finish") (result u32) (canon lift (core func $code "finish")))"#,
        code(&[("close", takes), ("drop", takes), ("new", maps), ("rep", maps)], body)
    );
    on_every_tier(|engine| {
        // The store's data is the file that has been closed.
        let (mut linker, ty) = (Linker::new(engine), ResourceType::host::<File>());
        linker.root().resource("file", ty, |mut store: StoreContextMut<'_, u32>, rep| {
            *store.data_mut() = rep;
            Ok(())
        })?;
        let (prepared, mut store) = (linker.instantiate_pre(&component(engine, &definitions)?)?, Store::new(engine, 0));
        let instance = prepared.instantiate(&mut store)?;
        let guest = &mut (store, instance);
        call::<_, _, ()>(guest, "keep", (Resource::<File>::new_own(7),))?;
        assert_fails(Snapshot::take(&mut guest.0), "in a component's resource: an object of the host's");

        let mut bytes = Vec::new();
        Snapshot::take_with(&mut guest.0, |held| Ok(vec![held.downcast_ref::<HeldResource>().unwrap().rep as u8]))?
            .write(&mut bytes)?;
        let snapshot = Snapshot::from_bytes(bytes)?;
        for moved_by in [0, 10, 20] {
            let mut store = Store::new(engine, 0);
            let load = |bytes: &[u8]| Ok(Box::new(HeldResource { ty, rep: u32::from(bytes[0]) + moved_by }) as _);
            let instance = snapshot.restore_with(&mut store, load, |store| prepared.instantiate(store))?;
            let guest = &mut (store, instance);
            assert_eq!(call::<_, _, (u32,)>(guest, "finish", ())?, (123,));
            assert_eq!(*guest.0.data(), 7 + moved_by);
            assert!(call::<_, _, (u32,)>(guest, "finish", ()).is_err());
            assert_fails(Snapshot::take(&mut guest.0), "has failed");
        }
        Ok(())
    });
}
