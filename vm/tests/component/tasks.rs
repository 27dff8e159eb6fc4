//! The host's side of tasks, streams and futures.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_channel::oneshot;
use futures_lite::future::{self, block_on, yield_now, zip};
use mimeo::component::{
    Accessor, AccessorTask, Destination, FutureConsumer, FutureReader, Linker, Source, StreamConsumer, StreamProducer,
    StreamReader, StreamResult, Val,
};
use mimeo::{Engine, Result, Store, StoreContextMut, Trap};

use crate::guest::{call, code, instantiate};
use crate::tiers::{assert_fails, assert_traps, on_every_tier};

/// `stackful` and `exclusive` give what `wait` does. `cancel` starts that, cancels it, and gives its last state.
fn waiter() -> String {
    let imports = [
        ("wait", "(param i32) (result i32)"),
        ("start", "(param i32 i32) (result i32)"),
        ("cancel", "(param i32) (result i32)"),
        ("return", "(param i32)"),
    ];
    let body = r#"
        (func (export "stackful") (param i32) (call $return (call $wait (local.get 0))))
        (func (export "cancel") (result i32) (call $cancel (i32.shr_u (call $start (i32.const 0) (i32.const 0)) (i32.const 4))))"#;
    format!(
        r#"(import "wait" (func $wait async (param "n" u32) (result u32)))
        (core func $wait (canon lower (func $wait)))
        (core func $start (canon lower (func $wait) async OPTIONS))
        (core func $cancel (canon subtask.cancel))
        (core func $return (canon task.return (result u32)))
        {}
        (func (export "stackful") async (param "n" u32) (result u32) (canon lift (core func $code "stackful") async))
        (func (export "exclusive") async (param "n" u32) (result u32) (canon lift (core func $wait)))
        (func (export "blocking") (param "n" u32) (result u32) (canon lift (core func $wait)))
        (func (export "cancel") async (result u32) (canon lift (core func $code "cancel")))"#,
        code(&imports, body)
    )
}

/// Its `wait` yields `n` times, and logs its start and its end.
fn logging_linker(engine: &Engine) -> Result<Linker<Vec<u32>>> {
    let mut linker = Linker::<Vec<u32>>::new(engine);
    linker.root().func_wrap_concurrent("wait", |accessor, (n,): (u32,)| {
        Box::pin(async move {
            accessor.with(|mut access| access.data_mut().push(n));
            for _ in 0..n {
                yield_now().await;
            }
            accessor.with(|mut access| access.data_mut().push(n));
            Ok((2 * n,))
        })
    })?;
    Ok(linker)
}

#[test]
fn calls_overlap_unless_their_code_needs_the_instance_to_itself() {
    on_every_tier(|engine| {
        for (name, log) in [("stackful", [200, 1, 1, 200]), ("exclusive", [200, 200, 1, 1])] {
            let (mut store, instance) = instantiate(&logging_linker(engine)?, Vec::new(), &waiter())?;
            let func = instance.get_typed_func::<(u32,), (u32,)>(&mut store, name)?;
            let both = async |accessor: &Accessor<_>| {
                zip(func.call_concurrent(accessor, (200,)), func.call_concurrent(accessor, (1,))).await
            };
            let (first, second) = block_on(store.run_concurrent(both))?;
            assert_eq!((first?, second?, &store.data()[..]), ((400,), (2,), &log[..]));
            assert_eq!(block_on(func.call_async(&mut store, (3,)))?, (6,));
        }
        Ok(())
    });
}

#[test]
fn a_function_that_is_not_async_cannot_wait() -> Result<()> {
    let guest = &mut instantiate(&logging_linker(&Engine::default())?, Vec::new(), &waiter())?;
    assert_traps(call::<_, _, (u32,)>(guest, "blocking", (0_u32,)), Trap::CannotBlockSyncTask);
    Ok(())
}

#[test]
fn cancelling_drops_the_hosts_future_and_a_timeout_ends_a_wait() {
    on_every_tier(|engine| {
        let (mut linker, held) = (Linker::<()>::new(engine), Arc::new(()));
        let own = Arc::downgrade(&held);
        linker.root().func_new_concurrent("wait", move |_, _, _, _| {
            let held = own.upgrade();
            Box::pin(async move { future::pending::<Result<()>>().await.map(|()| drop(held)) })
        })?;
        let guest = &mut instantiate(&linker, (), &waiter())?;
        const CANCELLED_BEFORE_RETURNED: u32 = 4;
        assert_eq!(
            (call::<_, _, (u32,)>(guest, "cancel", ())?, Arc::strong_count(&held)),
            ((CANCELLED_BEFORE_RETURNED,), 1)
        );

        let (store, func) = (&mut guest.0, guest.1);
        let func = func.get_func(&mut *store, "stackful").unwrap();
        store.set_timeout(Duration::from_millis(10))?;
        assert_traps(block_on(func.call_async(&mut *store, &[Val::U32(0)], &mut [Val::U32(0)])), Trap::Interrupt);
        assert_eq!(Arc::strong_count(&held), 2);
        *store = Store::new(engine, ());
        assert_eq!(Arc::strong_count(&held), 1);
        Ok(())
    });
}

#[test]
fn spawned_tasks_run_in_the_event_loop_and_can_be_aborted() -> Result<()> {
    struct Count;

    impl AccessorTask<u32> for Count {
        async fn run(self, accessor: &Accessor<u32>) -> Result<()> {
            loop {
                accessor.with(|mut access| *access.data_mut() += 1);
                yield_now().await;
            }
        }
    }

    let mut store = Store::new(&Engine::default(), 0);
    let task = store.spawn(Count)?;
    assert_eq!(*store.data(), 0);
    block_on(store.run_concurrent(async |accessor| {
        while accessor.with(|mut access| *access.data_mut()) < 100 {
            yield_now().await;
        }
        task.abort();
        task.await;
    }))
}

/// `double` gives a stream with each byte of its argument twice, three at a time, and then the future of their number.
const DOUBLER: &str = r#"
    (func (export "double") (param $in i32) (local $out i64) (local $total i64) (local $status i32) (local $count i32) (local $sum i32)
        (local.set $out (call $new)) (local.set $total (call $promise))
        (call $return (i32.wrap_i64 (local.get $out)) (i32.wrap_i64 (local.get $total)))
        (loop $next
            (local.set $status (call $read (local.get $in) (i32.const 0) (i32.const 3)))
            (local.set $count (i32.shr_u (local.get $status) (i32.const 4)))
            (local.set $sum (i32.add (local.get $sum) (local.get $count)))
            (memory.copy (local.get $count) (i32.const 0) (local.get $count))
            (if (local.get $count) (then (drop (call $write (call $writable (local.get $out)) (i32.const 0) (i32.shl (local.get $count) (i32.const 1))))))
            (br_if $next (i32.eqz (i32.and (local.get $status) (i32.const 1)))))
        (call $close (call $writable (local.get $out)))
        (i32.store (i32.const 0) (local.get $sum))
        (drop (call $fulfil (call $writable (local.get $total)) (i32.const 0))))
    (func $writable (param i64) (result i32) (i32.wrap_i64 (i64.shr_u (local.get 0) (i64.const 32))))"#;

fn doubler() -> String {
    let copy = "(param i32 i32 i32) (result i32)";
    let imports = [
        ("new", "(result i64)"),
        ("promise", "(result i64)"),
        ("read", copy),
        ("write", copy),
        ("close", "(param i32)"),
        ("fulfil", "(param i32 i32) (result i32)"),
        ("return", "(param i32 i32)"),
    ];
    format!(
        r#"(type $bytes (stream u8)) (type $total (future u32)) (type $both (tuple $bytes $total))
        (core func $new (canon stream.new $bytes)) (core func $promise (canon future.new $total))
        (core func $read (canon stream.read $bytes OPTIONS)) (core func $write (canon stream.write $bytes OPTIONS))
        (core func $close (canon stream.drop-writable $bytes)) (core func $fulfil (canon future.write $total OPTIONS))
        (core func $return (canon task.return (result $both)))
        {}
        (func (export "double") async (param "in" $bytes) (result $both) (canon lift (core func $code "double") async))"#,
        code(&imports, DOUBLER)
    )
}

/// Is pending before each chunk.
struct Chunks(Vec<&'static [u8]>, bool);

impl<D> StreamProducer<D> for Chunks {
    type Item = u8;
    type Buffer = mimeo::component::VecBuffer<u8>;

    fn poll_produce<'a>(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        _: StoreContextMut<'a, D>,
        mut destination: Destination<'a, u8, Self::Buffer>,
        _: bool,
    ) -> Poll<Result<StreamResult>> {
        self.1 = !self.1;
        if self.1 {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(Ok(self.0.pop().map_or(StreamResult::Dropped, |chunk| {
            destination.set_buffer(chunk.to_vec().into());
            StreamResult::Completed
        })))
    }
}

/// Appends to the store's data. Its sender tells of its end.
struct Collect(#[allow(dead_code)] oneshot::Sender<()>);

impl StreamConsumer<Vec<u8>> for Collect {
    type Item = u8;

    fn poll_consume(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        mut store: StoreContextMut<'_, Vec<u8>>,
        source: Source<'_, u8>,
        _: bool,
    ) -> Poll<Result<StreamResult>> {
        let mut bytes = Vec::new();
        std::io::Read::read_to_end(&mut source.as_direct(mimeo::AsContextMut::as_context_mut(&mut store)), &mut bytes)?;
        store.data_mut().extend(bytes);
        Poll::Ready(Ok(StreamResult::Completed))
    }
}

struct Receive(Option<oneshot::Sender<u32>>);

impl<D> FutureConsumer<D> for Receive {
    type Item = u32;

    fn poll_consume(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        store: StoreContextMut<'_, D>,
        mut source: Source<'_, u32>,
        _: bool,
    ) -> Poll<Result<()>> {
        let mut value = None;
        source.read(store, &mut value)?;
        self.0.take().unwrap().send(value.unwrap()).unwrap();
        Poll::Ready(Ok(()))
    }
}

type Doubled = ((StreamReader<u8>, FutureReader<u32>),);

fn drain(store: &mut Store<Vec<u8>>, stream: StreamReader<u8>, future: FutureReader<u32>) -> Result<u32> {
    let ((ending, ended), (sender, value)) = (oneshot::channel(), oneshot::channel());
    stream.pipe(&mut *store, Collect(ending))?;
    future.pipe(&mut *store, Receive(Some(sender)))?;
    Ok(block_on(store.run_concurrent(async |_| zip(ended, value).await))?.1?)
}

#[test]
fn bytes_stream_from_the_host_through_two_guests_and_back() {
    on_every_tier(|engine| {
        let (mut store, first) = instantiate(&Linker::new(engine), Vec::new(), &doubler())?;
        let second = first.instance_pre(&store).instantiate(&mut store)?;
        let mut double = |instance: mimeo::component::Instance,
                          make: &mut dyn FnMut(&mut Store<_>) -> Result<StreamReader<u8>>| {
            let input = make(&mut store)?;
            instance.get_typed_func::<_, Doubled>(&mut store, "double")?.call(&mut store, (input,)).map(|(both,)| both)
        };
        let mut middle =
            Some(double(first, &mut |store| StreamReader::new(store, Chunks(vec![b"e", b"abcd"], false)))?.0);
        let (stream, total) = double(second, &mut |_| Ok(middle.take().unwrap()))?;
        // A copy between guests may be short, so only the first round of each write is sure to arrive whole.
        let total = drain(&mut store, stream, total)?;
        assert_eq!(store.data().len(), 2 * total as usize);
        assert!(
            store.data().starts_with(b"abcabc") && store.data().ends_with(b"ee"),
            "{:?}",
            store.data().escape_ascii().to_string()
        );
        Ok(())
    });
}

#[test]
fn the_host_can_be_at_both_ends() -> Result<()> {
    let mut store = Store::new(&Engine::default(), Vec::new());
    let stream = StreamReader::new(&mut store, Chunks(vec![b"c", b"ab"], false))?;
    let future = FutureReader::new(&mut store, async { mimeo::Result::<u32>::Ok(7) })?;
    let any = stream.try_into_stream_any(&mut store)?;
    assert_fails(any.clone().try_into_stream_reader::<u16>(), "another Rust type");
    assert_eq!(
        (drain(&mut store, any.clone().try_into_stream_reader()?, future)?, &store.data()[..]),
        (7, &b"abc"[..])
    );
    assert_fails(any.clone().close(&mut store), "closed, piped or given away");
    Ok(())
}

/// A [`Collect`] that is pending before each write.
struct Hesitant(Collect, bool);

impl StreamConsumer<Vec<u8>> for Hesitant {
    type Item = u8;

    fn poll_consume(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        store: StoreContextMut<'_, Vec<u8>>,
        source: Source<'_, u8>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        self.1 = !self.1;
        if self.1 {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Pin::new(&mut self.0).poll_consume(cx, store, source, finish)
    }
}

#[test]
fn a_write_that_a_guest_has_read_from_is_over_when_the_host_gets_the_stream() -> Result<()> {
    let copy = "(param i32 i32 i32) (result i32)";
    let imports = [
        ("new", "(result i64)"),
        ("start", copy),
        ("read", copy),
        ("write", copy),
        ("cancel", "(param i32) (result i32)"),
        ("take", "(param i32)"),
        ("yield", "(result i32)"),
    ];
    let body = r#"(data (i32.const 0) "abcdefghij")
        (func (export "run") (result i32) (local $ends i64) (local $writable i32) (local $status i32)
            (local.set $writable (i32.wrap_i64 (i64.shr_u (local.tee $ends (call $new)) (i64.const 32))))
            (drop (call $start (local.get $writable) (i32.const 0) (i32.const 10)))
            (drop (call $read (i32.wrap_i64 (local.get $ends)) (i32.const 100) (i32.const 4)))
            (call $take (i32.wrap_i64 (local.get $ends)))
            (local.set $status (call $cancel (local.get $writable)))
            (drop (call $yield))
            (drop (call $write (local.get $writable) (i32.const 4) (i32.const 6)))
            (i32.shr_u (local.get $status) (i32.const 4)))"#;
    let definitions = format!(
        r#"(type $bytes (stream u8)) (import "take" (func $take (param "it" $bytes)))
        (core func $take (canon lower (func $take))) (core func $new (canon stream.new $bytes))
        (core func $start (canon stream.write $bytes async OPTIONS)) (core func $write (canon stream.write $bytes OPTIONS))
        (core func $read (canon stream.read $bytes OPTIONS)) (core func $cancel (canon stream.cancel-write $bytes))
        (core func $yield (canon thread.yield))
        {}
        (func (export "run") async (result u32) (canon lift (core func $code "run")))"#,
        code(&imports, body)
    );
    let mut linker = Linker::<Vec<u8>>::new(&Engine::default());
    linker.root().func_wrap("take", |store, (stream,): (StreamReader<u8>,)| {
        stream.pipe(store, Hesitant(Collect(oneshot::channel().0), false))
    })?;
    let (mut store, instance) = instantiate(&linker, Vec::new(), &definitions)?;
    let run = instance.get_typed_func::<(), (u32,)>(&mut store, "run")?;
    assert_eq!(block_on(run.call_async(&mut store, ()))?, (4,));
    assert_eq!(store.data(), b"efghij");
    Ok(())
}

#[test]
fn streams_with_the_host_at_both_ends_are_limited() -> Result<()> {
    let pipe = |store: &mut Store<Vec<u8>>| {
        StreamReader::new(&mut *store, vec![1_u8])?.pipe(store, Collect(oneshot::channel().0))
    };
    let mut store = Store::new(&Engine::default(), Vec::new());
    (0..10_000).try_for_each(|_| pipe(&mut store))?;
    assert_fails(pipe(&mut store), "both ends than the limit of 10000");
    block_on(store.run_concurrent(async |accessor| {
        while accessor.with(|mut access| access.data_mut().len()) < 10_000 {
            yield_now().await;
        }
    }))?;
    pipe(&mut store)
}

#[test]
fn a_timeout_ends_a_stream_that_the_host_keeps_moving() -> Result<()> {
    let mut store = Store::new(&Engine::default(), Vec::new());
    let (ending, ended) = oneshot::channel();
    StreamReader::new(&mut store, Chunks(vec![b"a"; 2_000_000], false))?.pipe(&mut store, Collect(ending))?;
    store.set_timeout(Duration::from_millis(1))?;
    assert_traps(block_on(store.run_concurrent(async |_| ended.await)), Trap::Interrupt);
    assert!(store.data().len() < 2_000_000);
    Ok(())
}
