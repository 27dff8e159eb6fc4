//! The one thread that sends what guests have written and the kernel has not yet taken. It runs only while it has work.

use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::Connection;
use crate::host::{Direction, Event, Result, Waiter, fork};
use crate::pipe::lock;

/// How long a peer may take nothing from a connection that its guest has dropped, and the thread may be idle.
const PATIENCE: Duration = Duration::from_secs(10);

static INBOX: Mutex<Inbox> = Mutex::new(Inbox { arrivals: Vec::new(), waker: None, running_in: None });

struct Inbox {
    arrivals: Vec<Arc<Connection>>,
    waker: Option<Waker>,
    /// The incarnation of the process that has the thread.
    running_in: Option<Option<usize>>,
}

struct Delivery {
    connection: Arc<Connection>,
    last_progress: Instant,
}

pub(super) fn deliver(connection: Arc<Connection>) -> Result {
    let (mut inbox, now) = (lock(&INBOX), Some(fork::incarnation()));
    if inbox.running_in != now {
        std::thread::Builder::new().name("mimeo-courier".into()).stack_size(256 << 10).spawn(run)?;
        *inbox = Inbox { arrivals: Vec::new(), waker: None, running_in: now };
    }
    inbox.arrivals.push(connection);
    inbox.waker.take().into_iter().for_each(Waker::wake);
    Ok(())
}

fn run() {
    let mut deliveries = Vec::<Delivery>::new();
    loop {
        let had_work = !deliveries.is_empty();
        let mut writable = wait(&deliveries).into_iter();
        let now = Instant::now();
        deliveries.retain_mut(|Delivery { connection, last_progress }| {
            if writable.next() == Some(true) {
                *last_progress = now;
                return connection.send_rest() > 0;
            }
            Arc::strong_count(connection) > 1 || now - *last_progress < PATIENCE
        });
        let mut inbox = lock(&INBOX);
        inbox.waker = None;
        deliveries.extend(inbox.arrivals.drain(..).map(|connection| Delivery { connection, last_progress: now }));
        if !had_work && deliveries.is_empty() {
            inbox.running_in = None;
            return;
        }
    }
}

/// Sleeps until there is something to do, and tells which connections take more.
fn wait(deliveries: &[Delivery]) -> Vec<bool> {
    let arrival = std::future::poll_fn(|context| {
        let mut inbox = lock(&INBOX);
        inbox.waker = Some(context.waker().clone());
        if inbox.arrivals.is_empty() { Poll::Pending } else { Poll::Ready(()) }
    });
    let sockets = deliveries.iter().map(|delivery| delivery.connection.socket.event(Direction::Write));
    let mut events: Vec<_> = sockets.chain([Event::Task(Box::pin(arrival)), Event::after(PATIENCE)]).collect();
    let has_failed = Waiter::default().wait(&mut events).is_err_and(|_| Waiter::default().pause().is_ok());
    // If the system cannot tell, each is tried.
    events.iter().map(|event| has_failed || event.has_occurred()).collect()
}
