//! Defines `wasi:io/poll` and `wasi:io/streams` in a linker.
//!
//! These are all the functions of WASI 0.2 that wait. They need the store, to notice a timeout, and `bindgen!`'s traits
//! see only its data.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use mimeo_component::{Linker, LinkerInstance, Resource, ResourceType};
use mimeo_core::{Result, StoreContextMut};

use super::calls::Blocking::{No, Yes};
use super::calls::{Call, Input, Output};
use super::{DynInputStream, DynOutputStream, DynPollable, Pollable, subscribe};
use crate::WasiView;
use crate::host::{Suspension, Waiter};

type Subscription = Resource<DynPollable>;

/// Lists the functions for `$define`, each with the method of [`Call`] that it is, and the shape of its results.
macro_rules! functions {
    ($linker:ident, $define:ident) => {{
        let mut poll = $linker.instance("wasi:io/poll@0.2.12")?;
        poll.resource("pollable", ResourceType::host::<DynPollable>(), |mut store, rep| {
            DynPollable::delete(store.data_mut().ctx().table, Resource::new_own(rep))
        })?;
        $define!(poll, "poll", poll(pollables: Vec<Subscription>), one);
        $define!(poll, "[method]pollable.block", block(pollable: Subscription), std::convert::identity);
        $define!(poll, "[method]pollable.ready", ready(pollable: Subscription), one);

        let mut io = $linker.instance("wasi:io/streams@0.2.12")?;
        define_stream::<T, DynInputStream>(&mut io, "input-stream", "[method]input-stream.subscribe")?;
        $define!(io, "[method]input-stream.read", read(from: Input, length: u64; No), one);
        $define!(io, "[method]input-stream.blocking-read", read(from: Input, length: u64; Yes), one);
        $define!(io, "[method]input-stream.skip", skip(from: Input, length: u64; No), one);
        $define!(io, "[method]input-stream.blocking-skip", skip(from: Input, length: u64; Yes), one);

        define_stream::<T, DynOutputStream>(&mut io, "output-stream", "[method]output-stream.subscribe")?;
        $define!(io, "[method]output-stream.check-write", check_write(to: Output), one);
        $define!(io, "[method]output-stream.write", write(to: Output, bytes: Vec<u8>; No), one);
        $define!(io, "[method]output-stream.blocking-write-and-flush", write(to: Output, bytes: Vec<u8>; Yes), one);
        $define!(io, "[method]output-stream.write-zeroes", write_zeroes(to: Output, length: u64; No), one);
        $define!(io, "[method]output-stream.blocking-write-zeroes-and-flush", write_zeroes(to: Output, length: u64; Yes), one);
        $define!(io, "[method]output-stream.flush", flush(to: Output; No), one);
        $define!(io, "[method]output-stream.blocking-flush", flush(to: Output; Yes), one);
        $define!(io, "[method]output-stream.splice", splice(to: Output, from: Input, length: u64; No), one);
        $define!(io, "[method]output-stream.blocking-splice", splice(to: Output, from: Input, length: u64; Yes), one);
        Ok(())
    }};
}

pub(crate) fn add_to_linker_sync<T: WasiView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    macro_rules! blocking {
        ($instance:ident, $name:literal, $method:ident($($parameter:ident: $type:ty),* $(; $how:ident)?), $results:path) => {
            $instance.func_wrap($name, |mut store: StoreContextMut<'_, T>, ($($parameter,)*): ($($type,)*)| {
                let interruption = store.interruption();
                let call = Call { view: store.data_mut().ctx(), waiter: Waiter::blocking(interruption.as_ref()) };
                finish(call.$method($($parameter),* $(, $how)?)).map($results)
            })?
        };
    }
    functions!(linker, blocking)
}

pub(crate) fn add_to_linker_async<T: WasiView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    macro_rules! suspending {
        ($instance:ident, $name:literal, $method:ident($($parameter:ident: $type:ty),* $(; $how:ident)?), $results:path) => {
            $instance.func_wrap_async($name, |mut store: StoreContextMut<'_, T>, ($($parameter,)*): ($($type,)*)| {
                Box::new(async move {
                    let (interruption, suspension) = (store.interruption(), Suspension::default());
                    let waiter = Waiter::suspending(interruption.as_ref(), &suspension);
                    let call = Call { view: store.data_mut().ctx(), waiter };
                    call.$method($($parameter),* $(, $how)?).await.map($results)
                })
            })?
        };
    }
    functions!(linker, suspending)
}

fn define_stream<T: WasiView + 'static, S: Pollable>(
    io: &mut LinkerInstance<'_, T>,
    name: &str,
    method: &str,
) -> Result<()> {
    io.resource(name, ResourceType::host::<S>(), |mut store, rep| {
        store.data_mut().ctx().discard(Resource::<S>::new_own(rep))
    })?;
    io.func_wrap(method, |mut store: StoreContextMut<'_, T>, (stream,): (Resource<S>,)| {
        subscribe(store.data_mut().ctx().table, stream).map(one)
    })
}

fn one<R>(result: R) -> (R,) {
    (result,)
}

/// Runs a call whose waiter blocks.
#[inline]
pub(super) fn finish<R>(call: impl Future<Output = R>) -> R {
    match pin!(call).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => unreachable!("only a waiter that suspends makes a call pend"),
    }
}
