//! Managed references in the host's hands, with a collection at every allocation.

use std::sync::Arc;

use mimeo::*;

use crate::tiers::*;

fn under_stress(test: impl FnMut(&Engine) -> Result<()>) {
    on_every_tier_with(Config::new().gc_stress(true), test);
}

fn text_of(store: impl AsContext, object: &ExternRef) -> Result<String> {
    Ok(object.data(&store)?.and_then(|data| data.downcast_ref::<String>()).unwrap().clone())
}

#[test]
fn host_objects_pass_through_a_guest_while_everything_moves() {
    let text = r#"(import "" "" (func $join (param externref externref) (result externref)))
        (func (export "run") (param $a externref) (param $b externref) (result externref externref)
            (call $join (local.get $a) (call $join (local.get $b) (local.get $a))) (local.get $b))"#;
    type Object = Option<Rooted<ExternRef>>;
    under_stress(|engine| {
        let mut store = Store::new(engine, ());
        let join = Func::wrap(&mut store, |mut caller: Caller<'_, ()>, a: Object, b: Object| {
            let joined = ExternRef::new(&mut caller, String::new())?;
            let text = text_of(&caller, &a.unwrap())? + &text_of(&caller, &b.unwrap())?;
            *joined.data_mut(&mut caller)?.and_then(|data| data.downcast_mut()).unwrap() = text;
            Ok(Some(joined))
        });
        let instance = instantiate(&mut store, text, &[join.into()])?;
        let run = instance.get_typed_func::<(Object, Object), (Object, Object)>(&mut store, "run")?;
        let (a, b) = (ExternRef::new(&mut store, "a".to_owned())?, ExternRef::new(&mut store, "b".to_owned())?);
        let (joined, same) = run.call(&mut store, (Some(a), Some(b)))?;
        store.gc(None)?;
        assert_eq!(text_of(&store, &joined.unwrap())?, "aba");
        assert!(Rooted::ref_eq(&store, &same.unwrap(), &b)? && !Rooted::ref_eq(&store, &a, &b)?);
        Ok(())
    });
}

#[test]
fn host_data_is_dropped_once_nothing_holds_it() -> Result<()> {
    let (mut store, witness) = (Store::<()>::default(), Arc::new(()));
    let alive = |store: &mut Store<()>| store.gc(None).map(|()| Arc::strong_count(&witness) - 1);
    let mut scope = RootScope::new(&mut store);
    let objects = [(); 4].map(|()| ExternRef::new(&mut scope, witness.clone()).unwrap());
    let owned = objects[1].to_owned_rooted(&mut scope)?;
    let global = Global::new(&mut scope, GlobalType::new(ValType::EXTERNREF, Mutability::Var), objects[2].into())?;
    Table::new(&mut scope, TableType::new(RefType::EXTERNREF, 1, None), objects[3].into())?;
    drop(scope);
    assert_eq!(alive(&mut store)?, 3);
    assert!(owned.data(&store)?.unwrap().is::<Arc<()>>());
    drop(owned);
    assert_eq!(alive(&mut store)?, 2);
    global.set(&mut store, Val::null_extern_ref())?;
    assert_eq!(alive(&mut store)?, 1);
    drop(store);
    assert_eq!(Arc::strong_count(&witness), 1);
    Ok(())
}

#[test]
fn a_guest_casts_and_reads_what_the_host_has_made() {
    let text = r#"(type $bytes (array (mut i8))) (type $pair (struct (field (mut i16)) (field (mut anyref))))
        (func (export "sum") (param anyref) (result i32) (local $pair (ref $pair))
            (local.set $pair (ref.cast (ref $pair) (local.get 0)))
            (i32.add (struct.get_s $pair 0 (local.get $pair))
                (array.get_u $bytes (ref.cast (ref $bytes) (struct.get $pair 1 (local.get $pair))) (i32.const 2))))"#;
    under_stress(|engine| {
        let mut store = Store::new(engine, ());
        let sum = instantiate(&mut store, text, &[])?.get_typed_func::<Rooted<StructRef>, i32>(&mut store, "sum")?;
        let field = |ty| FieldType::new(Mutability::Var, ty);
        let bytes = ArrayRefPre::new(&mut store, ArrayType::new(engine, field(StorageType::I8)));
        let pairs = StructType::new(engine, [field(StorageType::I16), field(ValType::ANYREF.into())])?;
        let pairs = StructRefPre::new(&mut store, pairs);
        let array = ArrayRef::new_from_i8_slice(&mut store, &bytes, &[1, 2, 200])?;
        let pair = StructRef::new(&mut store, &pairs, &[Val::I32(-1), array.into()])?;
        assert_eq!(sum.call(&mut store, pair)?, 199);
        array.set(&mut store, 2, Val::I32(0x105))?;
        pair.set_field(&mut store, 0, Val::I32(10))?;
        assert_eq!(sum.call(&mut store, pair)?, 15);
        let mut copy = [0; 3];
        array.copy_to_i8_slice(&mut store, &mut copy)?;
        assert_eq!(copy, [1, 2, 5]);
        Ok(())
    });
}

#[test]
fn the_host_takes_apart_what_a_guest_has_made() {
    let text = r#"(type $items (array anyref)) (type $box (struct (field f64) (field i8)))
        (func (export "make") (result (ref $items)) (array.new_fixed $items 3
            (ref.i31 (i32.const -5)) (struct.new $box (f64.const 2.5) (i32.const -1)) (ref.null any)))"#;
    under_stress(|engine| {
        let mut store = Store::new(engine, ());
        let make = instantiate(&mut store, text, &[])?.get_typed_func::<(), OwnedRooted<AnyRef>>(&mut store, "make")?;
        let made = make.call(&mut store, ())?;
        make.call(&mut store, ())?;
        assert!(made.is_eqref(&store)? && !made.is_struct(&store)? && made.matches_ty(&store, &HeapType::Array)?);
        let items: Vec<_> = made.unwrap_array(&store)?.elems(&mut store)?.collect();
        let [Val::AnyRef(Some(number)), Val::AnyRef(Some(boxed)), Val::AnyRef(None)] = items[..] else {
            panic!("{items:?}")
        };
        assert_eq!(number.unwrap_i31(&store)?.get_i32(), -5);
        let fields: Vec<_> = boxed.unwrap_struct(&store)?.fields(&mut store)?.collect();
        assert_eq!((fields[0].unwrap_f64(), fields[1].unwrap_i32()), (2.5, 255));
        assert!(ExternRef::convert_any(&mut store, boxed)?.data(&store)?.is_none());
        Ok(())
    });
}

#[test]
fn an_i31_holds_exactly_31_bits() {
    assert_eq!(I31::new_u32((1 << 31) - 1).map(|number| number.get_i32()), Some(-1));
    assert_eq!(I31::new_i32(-1 << 30).map(|number| number.get_u32()), Some(1 << 30));
    assert_eq!((I31::new_u32(1 << 31), I31::new_i32(1 << 30)), (None, None));
}
