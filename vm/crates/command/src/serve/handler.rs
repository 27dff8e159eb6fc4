//! Admits each request within the command line's limits, whichever version of WASI answers it.

use std::net::SocketAddr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Error, Result};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HOST, HeaderValue};
use hyper::{Method, Request, Response, StatusCode, Uri};
use mimeo_component::Component;
use mimeo_core::{AsContext, Store, Trap, UpdateDeadline};
use mimeo_http::WasiBody;
use mimeo_wasi::I32Exit;
use tokio::sync::{Notify, Semaphore, SemaphorePermit};

use super::connection::Busy;
use super::log::{Log, Stream};
use super::proxy::Proxies;
use super::service::Services;
use super::upkeep::{Ticker, Ticking, keep_cache};
use crate::grants::{self, Interfaces};
use crate::guest::{self, Guest};
use crate::options::Serve;
use crate::outgoing::Outgoing;
use crate::output::note;
use crate::watchdog::Deadline;
use crate::{outcome, stats};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// As good as none, and every clock can add it.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(1 << 30);

pub type Host = Guest<Interfaces>;

pub enum Instances {
    Proxies(Proxies),
    Services(Services),
}

pub struct Handler {
    pub options: &'static Serve,
    component: Component,
    instances: Instances,
    outgoing: Outgoing,
    requests: Semaphore,
    ticker: Ticker,
    has_run: Notify,
    instances_made: AtomicU64,
    fuel_consumed: AtomicU64,
}

/// What a request holds for as long as a guest works for it.
pub struct Place {
    _permit: SemaphorePermit<'static>,
    _busy: Busy,
    _ticking: Ticking,
}

/// Names a request in the log.
#[derive(Clone)]
pub struct Subject(Method, Uri);

impl Handler {
    pub fn start(
        component: Component,
        instances: Instances,
        options: &'static Serve,
        address: SocketAddr,
    ) -> Result<&'static Self> {
        let handler: &Self = Box::leak(Box::new(Self {
            options,
            ticker: Ticker::start(component.engine().clone())?,
            component,
            instances,
            outgoing: Outgoing::granted(&options.grants, Some(address)),
            requests: Semaphore::new(options.max_concurrent_requests.get() as usize),
            has_run: Notify::new(),
            instances_made: AtomicU64::new(0),
            fuel_consumed: AtomicU64::new(0),
        }));
        tokio::spawn(keep_cache(&handler.component, &handler.has_run));
        if let Instances::Proxies(proxies) = &handler.instances {
            tokio::spawn(proxies.expire(options.idle_instance_timeout));
        }
        Ok(handler)
    }

    /// Waits until no guest runs.
    pub async fn drain(&self) {
        _ = self.requests.acquire_many(self.options.max_concurrent_requests.get()).await;
    }

    pub fn timeout(&self) -> Duration {
        self.options.engine.timeout().unwrap_or(DEFAULT_TIMEOUT).min(LONGEST_TIMEOUT)
    }

    pub fn fuel_consumed(&self) -> u64 {
        self.fuel_consumed.load(Relaxed)
    }

    /// Notes that a guest has done some work.
    pub fn record(&self, store: impl AsContext, fuel: u64) {
        stats::note_memory(store);
        if fuel > 0 {
            self.fuel_consumed.fetch_add(fuel, Relaxed);
        }
        self.has_run.notify_one();
    }

    /// The guest is stopped if this is dropped before it has answered, unless it is serving others too.
    pub async fn respond(&'static self, mut request: Request<Incoming>, _busy: Busy) -> Response<WasiBody> {
        // For HTTP/1.1, hyper tests the limit only between reads, each of which may double what it has.
        if head_size(&request) > self.options.max_header_size as usize {
            return refusal(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE);
        }
        let Ok(_permit) = self.requests.try_acquire() else { return refusal(StatusCode::SERVICE_UNAVAILABLE) };
        self.options.headers.iter().for_each(|(name, _)| _ = request.headers_mut().remove(name));
        self.options.headers.iter().for_each(|(name, value)| _ = request.headers_mut().append(name, value.clone()));
        if request.uri().authority().is_none() && request.headers().get(HOST).is_none_or(|host| host.to_str().is_err())
        {
            return refusal(StatusCode::BAD_REQUEST);
        }
        let subject = Subject(request.method().clone(), request.uri().clone());
        let place = Place { _permit, _busy, _ticking: self.ticker.keep_going() };
        match &self.instances {
            Instances::Proxies(proxies) => proxies.respond(self, request, subject, place).await,
            Instances::Services(services) => services.respond(self, request, subject, place).await,
        }
    }

    /// `on_yield` is called whenever the guest gives up its thread in the middle of its work.
    pub fn new_store(&self, on_yield: impl Fn() + Send + Sync + 'static) -> Result<Store<Host>> {
        let (options, id) = (self.options, self.instances_made.fetch_add(1, Relaxed));
        let mut wasi = grants::builder(&options.grants, &options.engine)?;
        let name = (!options.no_logging_prefix).then_some(id);
        wasi.args(&options.arguments)
            .env("INSTANCE_ID", id.to_string())
            .stdout(Log::new(Stream::Out, name))
            .stderr(Log::new(Stream::Error, name));
        let state = Interfaces::new(wasi.build(), self.outgoing).within(&options.grants);
        let mut store = guest::store(self.component.engine(), &options.engine, Deadline::after(None), state)?;
        store.epoch_deadline_callback(move |_| {
            on_yield();
            // Unlike a plain yield, Tokio's lets the thread look for new requests before the guest goes on.
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        Ok(store)
    }
}

impl Subject {
    pub fn fail(&self, status: StatusCode, cause: &str) -> Response<WasiBody> {
        note(format_args!("{} {}: {cause}", self.0, self.1.path().escape_debug()));
        refusal(status)
    }

    /// The response after a call that has failed. To exit with 0 is no failure.
    pub fn report(&self, error: &Error) -> Option<Response<WasiBody>> {
        let is_late = error.downcast_ref() == Some(&Trap::Interrupt);
        let status = if is_late { StatusCode::GATEWAY_TIMEOUT } else { StatusCode::INTERNAL_SERVER_ERROR };
        (error.downcast_ref() != Some(&I32Exit(0)))
            .then(|| self.fail(status, &outcome::describe_for_component(error).1))
    }

    /// The response for what a guest has answered, if it has.
    pub fn conclude(&self, answer: Option<Result<Response<WasiBody>, impl std::fmt::Debug>>) -> Response<WasiBody> {
        let cause = match answer {
            Some(Ok(response)) if !response.status().is_informational() => return response,
            Some(Ok(response)) => format!("the status {} is not final", response.status()),
            Some(Err(code)) => format!("the guest answered with the error {code:?}"),
            None => "the guest returned without an answer".to_owned(),
        };
        self.fail(StatusCode::INTERNAL_SERVER_ERROR, &cause)
    }
}

/// The bytes of the method, the path and the headers, as HTTP/1.1 sends them.
fn head_size(request: &Request<Incoming>) -> usize {
    let path = request.uri().path_and_query().map_or(0, |path| path.as_str().len());
    let headers = request.headers().iter().map(|(name, value)| name.as_str().len() + ": \r\n".len() + value.len());
    request.method().as_str().len() + path + "  HTTP/1.1\r\n\r\n".len() + headers.sum::<usize>()
}

pub fn refusal(status: StatusCode) -> Response<WasiBody> {
    let mut response = Response::new(Full::from(format!("{status}\n")).map_err(Into::into).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response
}
