//! The fibers on which the component model's tasks run.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use mimeo::{AsContext, AsContextMut, Engine, FuncType, Result, Store, TypedFunc, ValType};
use mimeo_core::internals::{Fiber, Resumed, block_on, can_block, new_func, on_fiber, suspend};

use crate::asynchronous::{roam, wait_once};
use crate::tiers::{assert_fails, instantiate, on_every_tier};

/// Keeps its argument in an object, and adds it up over three pauses.
const GUEST: &str = r#"(import "" "" (func $pause (param i32)))
    (type $box (struct (field i32)))
    (func (export "run") (param i32) (result i32) (local $box (ref $box))
        (local.set $box (struct.new $box (local.get 0)))
        (i32.add (call $get (local.get $box)) (i32.add (call $get (local.get $box)) (call $get (local.get $box)))))
    (func $get (param (ref $box)) (result i32) (call $pause (i32.const 0)) (struct.get $box 0 (local.get 0)))"#;

/// The guest's pause waits for a future if it can, and then suspends the task.
fn guest(engine: &Engine) -> Result<(Store<()>, TypedFunc<i32, i32>)> {
    let (mut store, ty) = (Store::new(engine, ()), FuncType::new(engine, [ValType::I32], []));
    // SAFETY: It has no results.
    let pause = unsafe {
        new_func(store.as_context_mut(), &ty, |mut store, _| {
            if can_block(store.as_context()) {
                block_on(store.as_context_mut(), |_| wait_once())?;
            }
            suspend(store)
        })
    };
    let run = instantiate(&mut store, GUEST, &[pause.into()])?.get_typed_func(&mut store, "run")?;
    Ok((store, run))
}

fn task(store: &mut Store<()>, run: &TypedFunc<i32, i32>, x: i32, total: &Arc<AtomicI32>) -> Result<Fiber> {
    let (run, total) = (run.clone(), total.clone());
    Fiber::new(store.as_context_mut(), move |store| run.call(store, x).map(|sum| _ = total.fetch_add(sum, Relaxed)))
}

#[test]
fn tasks_resume_in_any_order_while_the_store_moves_and_collects() {
    on_every_tier(|engine| {
        let ((mut store, run), total) = (guest(engine)?, Arc::default());
        let mut tasks = (1..=20).map(|x| task(&mut store, &run, x, &total)).collect::<Result<Vec<_>>>()?;
        for round in 0..4 {
            tasks.rotate_left(7);
            tasks.reverse();
            let resume_all = move || {
                for task in &mut tasks {
                    let resumed = task.resume(store.as_context_mut()).unwrap();
                    assert_eq!(matches!(resumed, Resumed::Finished(Ok(()))), round == 3, "{resumed:?}");
                    store.gc(None).and_then(|()| store.verify_heap()).unwrap();
                }
                (store, tasks)
            };
            (store, tasks) = std::thread::spawn(resume_all).join().unwrap();
        }
        assert_eq!(total.load(Relaxed), 3 * 210);
        assert_fails(tasks[0].resume(store.as_context_mut()), "has ended");
        assert_fails(run.call(&mut store, 0), "only a task");
        Ok(())
    });
}

#[test]
fn a_task_waits_through_the_fiber_that_resumes_it() {
    on_every_tier(|engine| {
        let ((mut store, run), total) = (guest(engine)?, Arc::default());
        let mut task = task(&mut store, &run, 5, &total)?;
        let (suspensions, waits) = roam(on_fiber(store.as_context_mut(), |mut store| {
            (0..).take_while(|_| matches!(task.resume(store.as_context_mut()), Ok(Resumed::Suspended))).count()
        }));
        assert_eq!((suspensions?, waits, total.load(Relaxed)), (3, 3, 15));
        Ok(())
    });
}

#[test]
fn a_task_is_unwound_when_it_is_cancelled_or_dropped_or_its_store_is() {
    on_every_tier(|engine| {
        let ((mut store, run), total) = (guest(engine)?, Arc::default());
        let [cancelled, dropped, _kept] = [1, 2, 3].map(|x| {
            let mut task = task(&mut store, &run, x, &total).unwrap();
            assert!(matches!(task.resume(store.as_context_mut()), Ok(Resumed::Suspended)));
            task
        });
        cancelled.cancel(store.as_context_mut());
        assert_eq!(Arc::strong_count(&total), 3);
        drop(dropped);
        let _unstarted = task(&mut store, &run, 4, &total)?;
        assert_eq!(Arc::strong_count(&total), 3);
        drop(store);
        assert_eq!((Arc::strong_count(&total), total.load(Relaxed)), (1, 0));
        Ok(())
    });
}
