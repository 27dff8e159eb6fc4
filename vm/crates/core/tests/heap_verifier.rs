//! The heap's verifier finds what it is there to find.

use mimeo::{AsContextMut, Instance, Module, Store};
use mimeo_core::internals;
use mimeo_module::object_layout::Header;
use mimeo_runtime::{GlobalId, Ref};

const MODULE: &str = r#"(type $bytes (array i8)) (type $leaf (struct (field i64)))
    (type $node (struct (field (ref $leaf)) (field anyref) (field funcref)))
    (global (ref $node) (struct.new $node
        (struct.new $leaf (i64.const 0)) (array.new_default $bytes (i32.const 16)) (ref.func 0)))
    (func)"#;

/// The verdict once the word that `damage` picks, given the node and its array, has been overwritten.
fn verdict(damage: impl FnOnce(Ref, Ref) -> (Ref, u32, u32)) -> String {
    let mut store = Store::<()>::default();
    let module = Module::new(store.engine(), MODULE).unwrap();
    Instance::new(&mut store, &module, &[]).unwrap();
    store.verify_heap().unwrap();
    let core = internals::store_mut(store.as_context_mut());
    let node = core.globals[GlobalId(0)].cell.get().reference();
    let (object, offset, word) = damage(node, Ref(core.heap.word(node, 8)));
    core.heap.set_word(object, offset, word);
    format!("{:#}", store.verify_heap().unwrap_err())
}

#[test]
fn each_kind_of_damage_is_found() {
    for (verdict, phrase) in [
        (verdict(|node, _| (node, 4, 0)), "0x0 is not a (ref"),
        (verdict(|node, array| (node, 4, array.0)), "is not a (ref"),
        (verdict(|node, _| (node, 8, 0x4141_4140)), "outside the objects"),
        (verdict(|node, array| (node, 8, array.0 + 4)), "not aligned"),
        (verdict(|node, array| (node, 8, array.0 + 8)), "its header is 0x0"),
        (verdict(|node, _| (node, 12, 2)), "is not a funcref"),
        (verdict(|_, array| (array, 4, 17)), "overlaps"),
        (verdict(|_, array| (array, 0, Header::EXTERN.0)), "host data"),
    ] {
        assert!(verdict.contains(phrase), "{phrase:?} is not in {verdict:?}");
    }
}
