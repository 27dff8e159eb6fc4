//! Who owns a resource, and for how long it may be borrowed.

use mimeo::component::{Linker, Resource, ResourceAny, ResourceTable, ResourceTableError, ResourceType, Val};
use mimeo::{Engine, Result, Store, StoreContextMut};

use crate::guest::{call, code, instantiate};
use crate::tiers::{assert_fails, on_every_tier};

struct File;

/// The store's data is the files that have been closed.
fn guest(engine: &Engine) -> Result<(Store<Vec<u32>>, mimeo::component::Instance)> {
    let mut linker = Linker::new(engine);
    linker.root().resource("file", ResourceType::host::<File>(), |mut store: StoreContextMut<'_, Vec<u32>>, rep| {
        store.data_mut().push(rep);
        Ok(())
    })?;
    let body = r#"
        (func (export "same") (param i32) (result i32) (local.get 0))
        (func (export "keep") (param i32))"#;
    let definitions = format!(
        r#"(import "file" (type $file (sub resource)))
        (core func $close (canon resource.drop $file))
        {}
        (type $box' (resource (rep i32) (dtor (core func $close))))
        (export $box "box" (type $box'))
        (core func $wrap (canon resource.new $box'))
        (func (export "close") (param "f" (own $file)) (canon lift (core func $close)))
        (func (export "look") (param "f" (borrow $file)) (canon lift (core func $close)))
        (func (export "keep") (param "f" (borrow $file)) (canon lift (core func $code "keep")))
        (func (export "same") (param "f" (own $file)) (result (own $file)) (canon lift (core func $code "same")))
        (func (export "wrap") (param "f" (own $file)) (result (own $box)) (canon lift (core func $wrap)))
        (func (export "peek") (param "b" (borrow $box)) (result u32) (canon lift (core func $code "same")))"#,
        code(&[], body)
    );
    instantiate(&linker, Vec::new(), &definitions)
}

#[test]
fn a_hosts_resource_is_given_once_and_lent_often() {
    on_every_tier(|engine| {
        let (guest, file) = (&mut guest(engine)?, Resource::<File>::new_own(7));
        (0..2).try_for_each(|_| call::<_, _, ()>(guest, "look", (&file,)))?;
        assert_eq!(guest.0.data(), &[]);
        let (back,) = call::<_, _, (Resource<File>,)>(guest, "same", (&file,))?;
        assert!(back.rep() == 7 && back.owned());
        call::<_, _, ()>(guest, "close", (back,))?;
        assert_eq!(guest.0.data(), &[7]);
        assert_fails(call::<_, _, ()>(guest, "close", (Resource::<u8>::new_own(1),)), "resource type mismatch");
        assert_fails(call::<_, _, ()>(guest, "close", (&file,)), "already consumed");
        Ok(())
    });
}

#[test]
fn a_borrow_is_neither_kept_nor_owned() -> Result<()> {
    let (engine, file) = (Engine::default(), Resource::<File>::new_borrow(7));
    assert_fails(call::<_, _, ()>(&mut guest(&engine)?, "keep", (&file,)), "borrow handles still remain");
    assert_fails(call::<_, _, ()>(&mut guest(&engine)?, "close", (&file,)), "cannot lower a `borrow`");
    Ok(())
}

#[test]
fn a_guests_resource_is_dropped_once_and_belongs_to_its_instance() {
    on_every_tier(|engine| {
        let (guest, other) = (&mut guest(engine)?, &mut guest(engine)?);
        let (boxed,) = call::<_, _, (ResourceAny,)>(guest, "wrap", (Resource::<File>::new_own(7),))?;
        assert_eq!(Some(boxed.ty()), guest.1.get_resource(&mut guest.0, "box"));
        assert_eq!(call::<_, _, (u32,)>(guest, "peek", (boxed,))?, (1,));
        assert_fails(boxed.try_into_resource::<File>(&mut guest.0), "resource type mismatch");
        assert_fails(boxed.resource_drop(&mut other.0), "does not belong");
        assert_fails(call::<_, _, (u32,)>(other, "peek", (boxed,)), "mismatched resource types");
        boxed.resource_drop(&mut guest.0)?;
        assert_eq!(guest.0.data(), &[7]);
        assert_fails(boxed.resource_drop(&mut guest.0), "has been dropped");
        Ok(())
    });
}

#[test]
fn a_hosts_resource_can_travel_as_a_val() -> Result<()> {
    let ((mut store, instance), mut results) = (guest(&Engine::default())?, [Val::Bool(false)]);
    let file = Resource::<File>::new_own(9).try_into_resource_any(&mut store)?;
    instance.get_func(&mut store, "same").unwrap().call(&mut store, &[file.into()], &mut results)?;
    assert_fails(results[0].to_wave(), "a resource cannot be written");
    let [Val::Resource(back)] = results else { panic!() };
    assert_fails(file.resource_drop(&mut store), "given away");
    back.resource_drop(&mut store)?;
    assert_eq!(store.data(), &[9]);
    Ok(())
}

#[test]
fn a_table_keeps_types_parents_and_its_limit() -> Result<()> {
    let mut table = ResourceTable::new();
    table.set_max_capacity(2);
    let parent = table.push("parent")?;
    let child = table.push_child(5_u8, &parent)?;
    assert_eq!(table.push(()).unwrap_err(), ResourceTableError::Full);
    assert_eq!(table.delete(Resource::<&str>::new_own(parent.rep())), Err(ResourceTableError::HasChildren));
    assert_eq!(table.delete(Resource::<u16>::new_own(child.rep())), Err(ResourceTableError::WrongType));
    assert_eq!(table.iter_children(&parent)?.map(|it| it.downcast_ref()).collect::<Vec<_>>(), [Some(&5_u8)]);
    let found = table.iter_entries([(0, ()), (1, ()), (9, ())].into()).map(|(entry, ())| entry.is_ok());
    assert_eq!(found.collect::<Vec<_>>(), [true, true, false]);
    assert_eq!((table.delete(child)?, table.delete(parent)?), (5, "parent"));
    assert!(table.is_empty() && table.get(&Resource::<u8>::new_borrow(1)) == Err(ResourceTableError::NotPresent));
    Ok(())
}
