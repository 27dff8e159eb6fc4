//! Gives each request to an instance for WASI 0.2, which handles one at a time.

use std::time::Duration;

use anyhow::Result;
use hyper::body::{Body, Incoming};
use hyper::{Request, Response};
use mimeo_component::InstancePre;
use mimeo_core::Store;
use mimeo_http::p2::bindings::http::types::{ErrorCode, Scheme};
use mimeo_http::p2::bindings::{Proxy, ProxyPre};
use mimeo_http::{WasiBody, WasiHttpView};
use tokio::sync::oneshot;

use super::handler::{Handler, Host, Place, Subject};
use super::upkeep::Spares;
use crate::guest;
use crate::options::Serve;

type Reply = oneshot::Sender<Result<Response<WasiBody>, ErrorCode>>;

pub struct Proxies {
    linked: ProxyPre<Host>,
    max_uses: u64,
    spares: Spares<Instance>,
}

struct Instance {
    store: Store<Host>,
    /// Absent until its first request, whose limits cover instantiating too.
    proxy: Option<Proxy>,
    uses: u64,
}

impl Proxies {
    pub fn new(linked: InstancePre<Host>, options: &Serve) -> Result<Self> {
        let max_uses = options.max_instance_reuse_count.map_or(1, u64::from);
        Ok(Self { linked: ProxyPre::new(linked)?, max_uses, spares: Spares::default() })
    }

    pub async fn expire(&self, patience: Duration) {
        self.spares.expire(patience).await;
    }

    /// The guest runs in this future until it has answered.
    pub async fn respond(
        &'static self,
        handler: &'static Handler,
        request: Request<Incoming>,
        subject: Subject,
        place: Place,
    ) -> Response<WasiBody> {
        let ((reply, mut answer), logged) = (oneshot::channel(), subject.clone());
        let mut work = Box::pin(async move {
            let _place = place;
            logged.report(&self.handle(handler, request, reply).await.err()?)
        });
        let (answer, failure) = tokio::select! {
            biased;
            failure = &mut work => (answer.try_recv().ok(), failure),
            Ok(answer) = &mut answer => {
                tokio::spawn(work);
                (Some(answer), None)
            }
        };
        let is_whole = matches!(&answer, Some(Ok(response)) if response.body().size_hint().exact().is_some());
        failure.filter(|_| !is_whole).unwrap_or_else(|| subject.conclude(answer))
    }

    async fn handle(&self, handler: &Handler, request: Request<Incoming>, reply: Reply) -> Result<()> {
        let mut instance = match (self.max_uses > 1).then(|| self.spares.take()).flatten() {
            Some(spare) => spare,
            None => Instance { store: handler.new_store(|| ())?, proxy: None, uses: 0 },
        };
        let outcome = self.call(handler, &mut instance, request, reply).await;
        handler.record(&instance.store, guest::fuel_consumed(&instance.store, &handler.options.engine));
        instance.uses += 1;
        if outcome.is_ok() && instance.uses < self.max_uses {
            instance.store.clear_timeout();
            self.spares.put(instance);
        }
        outcome
    }

    async fn call(
        &self,
        handler: &Handler,
        instance: &mut Instance,
        request: Request<Incoming>,
        reply: Reply,
    ) -> Result<()> {
        let Instance { store, proxy, .. } = instance;
        if let Some(fuel) = handler.options.engine.fuel() {
            store.set_fuel(fuel)?;
        }
        store.set_timeout(handler.timeout())?;
        store.set_epoch_deadline(1);
        let proxy = match proxy {
            Some(proxy) => proxy,
            None => proxy.insert(self.linked.instantiate_async(&mut *store).await?),
        };
        let mut http = store.data_mut().http();
        let (request, place) = (http.new_incoming_request(Scheme::Http, request)?, http.new_response_outparam(reply)?);
        proxy.wasi_http_incoming_handler().call_handle(store, request, place).await
    }
}
