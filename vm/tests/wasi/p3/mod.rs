//! WASI 0.3, through the traits that a component's calls reach.

mod files;
#[cfg(feature = "http")]
mod http;
mod process;
mod sockets;

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_channel::mpsc;
use futures_lite::StreamExt;
use mimeo::component::{Accessor, FutureConsumer, FutureReader, HasData, Lift, ResourceTable, Source};
use mimeo::component::{StreamConsumer, StreamReader, StreamResult};
use mimeo::wasi::{HasWasi, WasiCtxBuilder, WasiView};
use mimeo::{Engine, Result, Store, StoreContextMut};

use crate::p2::guest::{Host, block_on};

type Wasi = Accessor<Host, HasWasi>;

/// Runs a test in a store's event loop, outside any runtime.
fn in_store<R>(grants: &mut WasiCtxBuilder, test: impl AsyncFnOnce(&Wasi) -> R) -> R {
    let mut store = Store::new(&Engine::default(), Host(grants.build(), ResourceTable::new()));
    block_on(store.run_concurrent(async |store| test(&store.with_getter::<HasWasi>(Host::ctx)).await)).unwrap()
}

struct Forward<V>(mpsc::UnboundedSender<V>);

impl<V: Lift + 'static> Forward<V> {
    fn take<T>(&self, store: StoreContextMut<'_, T>, mut source: Source<'_, V>) -> Result<()> {
        let mut items = Vec::with_capacity(1 << 16);
        source.read(store, &mut items).map(|()| items.into_iter().for_each(|item| _ = self.0.unbounded_send(item)))
    }
}

impl<T: 'static, V: Lift + 'static> StreamConsumer<T> for Forward<V> {
    type Item = V;

    fn poll_consume(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        store: StoreContextMut<'_, T>,
        source: Source<'_, V>,
        _: bool,
    ) -> Poll<Result<StreamResult>> {
        Poll::Ready(self.take(store, source).map(|()| StreamResult::Completed))
    }
}

impl<T: 'static, V: Lift + 'static> FutureConsumer<T> for Forward<V> {
    type Item = V;

    fn poll_consume(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        store: StoreContextMut<'_, T>,
        source: Source<'_, V>,
        _: bool,
    ) -> Poll<Result<()>> {
        Poll::Ready(self.take(store, source))
    }
}

fn items<T, V: Lift + 'static>(
    store: &Accessor<T, impl HasData>,
    stream: StreamReader<V>,
) -> mpsc::UnboundedReceiver<V> {
    let (sender, receiver) = mpsc::unbounded();
    store.with(|store| stream.pipe(store, Forward(sender))).unwrap();
    receiver
}

async fn value<T, V: Lift + 'static>(store: &Accessor<T, impl HasData>, future: FutureReader<V>) -> V {
    let (sender, mut receiver) = mpsc::unbounded();
    store.with(|store| future.pipe(store, Forward(sender))).unwrap();
    receiver.next().await.unwrap()
}

/// All of a stream, and how it has ended.
async fn read<T, V: Lift + 'static, E: Lift + 'static>(
    store: &Accessor<T, impl HasData>,
    (stream, ending): (StreamReader<V>, FutureReader<E>),
) -> (Vec<V>, E) {
    (items(store, stream).collect().await, value(store, ending).await)
}

fn stream<T>(store: &Accessor<T, impl HasData>, bytes: impl Into<Vec<u8>>) -> StreamReader<u8> {
    store.with(|store| StreamReader::new(store, bytes.into())).unwrap()
}

/// The most descriptors that the process has for any one pipe or socket whose name, as Linux gives it, has this start.
#[cfg(target_os = "linux")]
fn most_copies(start: &str) -> usize {
    let links =
        std::fs::read_dir("/proc/self/fd").unwrap().filter_map(|entry| std::fs::read_link(entry.ok()?.path()).ok());
    let mut names: Vec<_> = links.filter(|name| name.to_string_lossy().starts_with(start)).collect();
    names.sort();
    names.chunk_by(PartialEq::eq).map(<[_]>::len).max().unwrap()
}
