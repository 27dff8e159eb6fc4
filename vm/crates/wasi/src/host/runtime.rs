//! The Tokio runtime that futures run in. It is not started until one of them needs it.

use std::pin::pin;
use std::sync::Mutex;

use tokio::runtime::{Builder, Handle, Runtime};

use super::fork;
use crate::pipe::lock;

/// With the incarnation that started it, as the child of a `fork` has none of its threads.
static BACKGROUND: Mutex<Option<(Option<usize>, &Runtime)>> = Mutex::new(None);

/// The runtime that the caller is in, or else one that all guests share.
///
/// # Errors
/// If that has to be started, and cannot be.
pub fn handle() -> std::io::Result<Handle> {
    if let Ok(current) = Handle::try_current() {
        return Ok(current);
    }
    let (mut background, now) = (lock(&BACKGROUND), fork::incarnation());
    if let Some((_, runtime)) = background.filter(|&(started, _)| started == now) {
        return Ok(runtime.handle().clone());
    }
    let runtime = Box::leak(Box::new(Builder::new_multi_thread().thread_name("mimeo-io").enable_all().build()?));
    *background = Some((now, runtime));
    Ok(runtime.handle().clone())
}

/// Lets a future use Tokio's timers and sockets, whoever polls it.
pub async fn within<F: Future>(future: F) -> F::Output {
    // A guest may look at one future any number of times without returning to the scheduler that refills its budget.
    let (mut future, runtime) = (pin!(tokio::task::unconstrained(future)), handle());
    std::future::poll_fn(|context| {
        let _entered = runtime.as_ref().map(Handle::enter);
        future.as_mut().poll(context)
    })
    .await
}
