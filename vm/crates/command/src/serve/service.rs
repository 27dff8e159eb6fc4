//! Finds an instance for WASI 0.3 that can start on a request at once.
//!
//! No request is queued for an instance. One that has room, and whose guest is not computing, makes an offer.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Instant;

use anyhow::Result;
use hyper::body::Incoming;
use hyper::{Request, Response, StatusCode};
use mimeo_component::InstancePre;
use mimeo_http::WasiBody;
use mimeo_http::p3::bindings::ServicePre;
use tokio::sync::oneshot;

use super::handler::{Handler, Host, Place, Subject, refusal};
use super::worker;
use crate::options::Serve;

const DEFAULT_MAX_USES: u64 = 128;

pub struct Services {
    pub linked: ServicePre<Host>,
    pub max_uses: u64,
    /// The best is the last: that of the instance which has most lately become idle.
    offers: Mutex<VecDeque<oneshot::Sender<Job>>>,
}

pub struct Job {
    pub request: Request<Incoming>,
    pub client: Client,
}

/// Whoever waits for a response.
pub struct Client {
    pub subject: Subject,
    _place: Place,
    pub deadline: Instant,
    /// Absent once the response has begun.
    pub reply: Option<oneshot::Sender<Response<WasiBody>>>,
}

impl Client {
    pub fn answer(&mut self, response: Response<WasiBody>) {
        _ = self.reply.take().map(|reply| reply.send(response));
    }
}

impl Services {
    pub fn new(linked: InstancePre<Host>, options: &Serve) -> Result<Self> {
        let max_uses = options.max_instance_reuse_count.map_or(DEFAULT_MAX_USES, u64::from);
        Ok(Self { linked: ServicePre::new(linked)?, max_uses, offers: Mutex::default() })
    }

    fn offers(&self) -> MutexGuard<'_, VecDeque<oneshot::Sender<Job>>> {
        self.offers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn respond(
        &'static self,
        handler: &'static Handler,
        request: Request<Incoming>,
        subject: Subject,
        place: Place,
    ) -> Response<WasiBody> {
        let (reply, response) = oneshot::channel();
        let client =
            Client { subject, _place: place, deadline: Instant::now() + handler.timeout(), reply: Some(reply) };
        self.dispatch(handler, Job { request, client });
        response.await.unwrap_or_else(|_| refusal(StatusCode::INTERNAL_SERVER_ERROR))
    }

    pub fn dispatch(&'static self, handler: &'static Handler, mut job: Job) {
        let next = || self.offers().pop_back();
        while let Some(offer) = next() {
            let Err(refused) = offer.send(job) else { return };
            job = refused;
        }
        tokio::spawn(worker::run(handler, self, job));
    }
}

/// An instance's willingness to take a request. One that it can no longer start on goes to another.
pub struct Offer {
    handler: &'static Handler,
    services: &'static Services,
    pending: Option<oneshot::Receiver<Job>>,
}

impl Offer {
    pub fn new(handler: &'static Handler, services: &'static Services) -> Self {
        Self { handler, services, pending: None }
    }

    /// The task is woken when it is taken up.
    pub fn make(&mut self, context: &mut Context<'_>, is_idle: bool) {
        if self.pending.is_none() {
            let (sender, receiver) = oneshot::channel();
            _ = Pin::new(self.pending.insert(receiver)).poll(context);
            let mut offers = self.services.offers();
            if is_idle { offers.push_back(sender) } else { offers.push_front(sender) }
        }
    }

    pub fn taken_up(&mut self, context: &mut Context<'_>) -> Option<Job> {
        let Poll::Ready(job) = Pin::new(self.pending.as_mut()?).poll(context) else { return None };
        self.pending = None;
        job.ok()
    }

    pub fn withdraw(&mut self) {
        let Some(mut pending) = self.pending.take() else { return };
        pending.close();
        match pending.try_recv() {
            Ok(job) => self.services.dispatch(self.handler, job),
            Err(_) => self.services.offers().retain(|offer| !offer.is_closed()),
        }
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        self.withdraw();
    }
}
