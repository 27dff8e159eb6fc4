//! Speaks HTTP/1.1 or HTTP/2 on one connection, until it ends or has been idle for too long.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use tokio::net::TcpStream;
use tokio::sync::watch;

use super::handler::Handler;

/// How long a connection that is being closed has to take the rest of its responses, once its handlers have ended.
const GRACE: Duration = Duration::from_secs(2);
/// How many requests one HTTP/2 connection may have at once.
const MAX_STREAMS: u32 = 200;

pub async fn serve(stream: TcpStream, handler: &'static Handler, mut closing: watch::Receiver<()>) {
    _ = stream.set_nodelay(true);
    let (options, activity) = (handler.options, Activity::new());
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().max_buf_size(options.max_header_size as usize);
    builder.http2().max_header_list_size(options.max_header_size).max_concurrent_streams(MAX_STREAMS);
    let service = service_fn(|request| {
        let busy = activity.busy();
        async move { Ok::<_, Infallible>(handler.respond(request, busy).await) }
    });
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    // A connection's failure is its client's doing, or has been logged with its request.
    tokio::select! {
        biased;
        _ = &mut connection => return,
        _ = closing.changed() => {}
        () = activity.idle_for(options.idle_timeout) => {}
    }
    connection.as_mut().graceful_shutdown();
    drop(activity.busy());
    tokio::select! {
        _ = connection => {}
        () = activity.idle_for(GRACE) => {}
    }
}

/// Only a request that has reached a handler counts, so a client cannot stay by sending its headers slowly.
#[derive(Clone)]
struct Activity(Arc<Mutex<Handlers>>);

struct Handlers {
    running: usize,
    last_end: Instant,
}

/// Keeps a connection from counting as idle.
pub struct Busy(Activity);

impl Activity {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(Handlers { running: 0, last_end: Instant::now() })))
    }

    fn handlers(&self) -> MutexGuard<'_, Handlers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn busy(&self) -> Busy {
        self.handlers().running += 1;
        Busy(self.clone())
    }

    async fn idle_for(&self, time: Duration) {
        loop {
            let left = match *self.handlers() {
                Handlers { running: 0, last_end } => time.saturating_sub(last_end.elapsed()),
                _ => time.max(GRACE / 100),
            };
            if left.is_zero() {
                return;
            }
            tokio::time::sleep(left).await;
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut handlers = self.0.handlers();
        (handlers.running, handlers.last_end) = (handlers.running - 1, Instant::now());
    }
}
