//! Gives each request to an instance, within the command line's limits.

use std::net::SocketAddr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_TYPE, HOST, HeaderValue};
use hyper::{Request, Response, StatusCode};
use mimeo::http::WasiBody;
use mimeo::http::p2::bindings::http::types::{ErrorCode, Scheme};
use mimeo::http::p2::bindings::{Proxy, ProxyPre};
use mimeo::wasi::I32Exit;
use mimeo::{Store, Trap, UpdateDeadline};
use tokio::sync::{Semaphore, oneshot};

use super::connection::Busy;
use super::log::{Log, Stream};
use super::upkeep::{Spares, Ticker, keep_cache};
use crate::grants::{self, Interfaces};
use crate::guest::{self, Guest};
use crate::options::Serve;
use crate::outcome;
use crate::outgoing::Outgoing;
use crate::output::note;
use crate::watchdog::Deadline;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

pub type Host = Guest<Interfaces>;
type Answer = std::result::Result<Response<WasiBody>, ErrorCode>;

pub struct Handler {
    pub options: &'static Serve,
    linked: ProxyPre<Host>,
    outgoing: Outgoing,
    requests: Semaphore,
    spares: Spares<Instance>,
    ticker: Ticker,
    has_run: tokio::sync::Notify,
    instances_made: AtomicU64,
    fuel_consumed: AtomicU64,
}

struct Instance {
    store: Store<Host>,
    /// Absent until its first request, whose limits cover instantiating too.
    proxy: Option<Proxy>,
    uses: u64,
}

impl Handler {
    pub fn start(linked: ProxyPre<Host>, options: &'static Serve, address: SocketAddr) -> Result<&'static Self> {
        let handler: &Self = Box::leak(Box::new(Self {
            options,
            ticker: Ticker::start(linked.engine().clone())?,
            linked,
            outgoing: Outgoing::granted(&options.grants, Some(address)),
            requests: Semaphore::new(options.max_concurrent_requests.get() as usize),
            spares: Spares::default(),
            has_run: tokio::sync::Notify::new(),
            instances_made: AtomicU64::new(0),
            fuel_consumed: AtomicU64::new(0),
        }));
        tokio::spawn(keep_cache(handler.linked.instance_pre().component(), &handler.has_run));
        if options.max_instance_reuse_count.get() > 1 {
            tokio::spawn(handler.spares.expire(options.idle_instance_timeout));
        }
        Ok(handler)
    }

    /// Waits until no guest runs.
    pub async fn drain(&self) {
        _ = self.requests.acquire_many(self.options.max_concurrent_requests.get()).await;
    }

    pub fn fuel_consumed(&self) -> u64 {
        self.fuel_consumed.load(Relaxed)
    }

    /// The guest runs in this future until it has answered, so it is stopped if its client leaves before that.
    pub async fn respond(&'static self, mut request: Request<Incoming>, busy: Busy) -> Response<WasiBody> {
        let Ok(permit) = self.requests.try_acquire() else { return refusal(StatusCode::SERVICE_UNAVAILABLE) };
        self.options.headers.iter().for_each(|(name, _)| _ = request.headers_mut().remove(name));
        self.options.headers.iter().for_each(|(name, value)| _ = request.headers_mut().append(name, value.clone()));
        if request.uri().authority().is_none() && request.headers().get(HOST).is_none_or(|host| host.to_str().is_err())
        {
            return refusal(StatusCode::BAD_REQUEST);
        }
        let subject = (request.method().clone(), request.uri().clone());
        let fail = move |status, cause: &str| {
            note(format_args!("{} {}: {cause}", subject.0, subject.1.path().escape_debug()));
            refusal(status)
        };
        let ((sender, mut receiver), fail_later) = (oneshot::channel(), fail.clone());
        let mut work = Box::pin(async move {
            let _held = (permit, busy);
            let error =
                self.handle(request, sender).await.err().filter(|error| error.downcast_ref() != Some(&I32Exit(0)))?;
            let is_late = error.downcast_ref() == Some(&Trap::Interrupt);
            let status = if is_late { StatusCode::GATEWAY_TIMEOUT } else { StatusCode::INTERNAL_SERVER_ERROR };
            Some(fail_later(status, &outcome::describe_for_component(&error).1))
        });
        let (answer, failure) = tokio::select! {
            biased;
            failure = &mut work => (receiver.try_recv().ok(), failure),
            Ok(answer) = &mut receiver => {
                tokio::spawn(work);
                (Some(answer), None)
            }
        };
        let cause = match (answer, failure) {
            (Some(Ok(response)), _) if response.status().is_informational() => {
                format!("the status {} is not final", response.status())
            }
            (Some(Ok(response)), None) => return response,
            (Some(Ok(response)), _) if response.body().size_hint().exact().is_some() => return response,
            (_, Some(failure)) => return failure,
            (Some(Err(code)), None) => format!("the guest answered with the error {code:?}"),
            (None, None) => "the guest returned without an answer".to_owned(),
        };
        fail(StatusCode::INTERNAL_SERVER_ERROR, &cause)
    }

    async fn handle(&self, request: Request<Incoming>, sender: oneshot::Sender<Answer>) -> Result<()> {
        let _ticking = self.ticker.keep_going();
        let mut instance = self.spares.take().map_or_else(|| self.new_instance(), Ok)?;
        let outcome = self.call(&mut instance, request, sender).await;
        self.fuel_consumed.fetch_add(guest::fuel_consumed(&instance.store, &self.options.engine), Relaxed);
        crate::stats::note_memory(&instance.store);
        self.has_run.notify_one();
        instance.uses += 1;
        if outcome.is_ok() && instance.uses < self.options.max_instance_reuse_count.get() {
            instance.store.clear_timeout();
            self.spares.put(instance);
        }
        outcome
    }

    fn new_instance(&self) -> Result<Instance> {
        let (options, id) = (self.options, self.instances_made.fetch_add(1, Relaxed));
        let mut wasi = grants::builder(&options.grants, &options.engine)?;
        let name = (!options.no_logging_prefix).then_some(id);
        wasi.env("INSTANCE_ID", id.to_string())
            .stdout(Log::new(Stream::Out, name))
            .stderr(Log::new(Stream::Error, name));
        let state = Interfaces::new(wasi.build(), self.outgoing).within(&options.grants);
        let mut store = guest::store(self.linked.engine(), &options.engine, Deadline::after(None), state)?;
        // Unlike a plain yield, Tokio's lets the thread look for new requests before the guest goes on.
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now()))));
        Ok(Instance { store, proxy: None, uses: 0 })
    }

    async fn call(
        &self,
        instance: &mut Instance,
        request: Request<Incoming>,
        sender: oneshot::Sender<Answer>,
    ) -> Result<()> {
        let Instance { store, proxy, .. } = instance;
        if let Some(fuel) = self.options.engine.fuel() {
            store.set_fuel(fuel)?;
        }
        store.set_timeout(self.options.engine.timeout().unwrap_or(DEFAULT_TIMEOUT))?;
        store.set_epoch_deadline(1);
        let proxy = match proxy {
            Some(proxy) => proxy,
            None => proxy.insert(self.linked.instantiate_async(&mut *store).await?),
        };
        let mut http = mimeo::http::WasiHttpView::http(store.data_mut());
        let (request, place) = (http.new_incoming_request(Scheme::Http, request)?, http.new_response_outparam(sender)?);
        proxy.wasi_http_incoming_handler().call_handle(store, request, place).await
    }
}

fn refusal(status: StatusCode) -> Response<WasiBody> {
    let mut response = Response::new(Full::from(format!("{status}\n")).map_err(Into::into).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response
}
