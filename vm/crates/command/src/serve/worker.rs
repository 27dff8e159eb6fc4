//! The life of one instance for WASI 0.3, which handles several requests by turns.
//!
//! [`Worker::supervise`] runs whenever the instance's task does. The [`Attendant`] has the store, and so runs only while
//! the guest waits.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use anyhow::Result;
use hyper::http::uri::Scheme;
use hyper::{Response, StatusCode};
use mimeo_component::{Accessor, AccessorTask, JoinHandle};
use mimeo_core::{AsContextMut, StoreContextMut, Trap};
use mimeo_http::p3::bindings::Service;
use mimeo_http::p3::bindings::http::types::ErrorCode;
use mimeo_http::{WasiBody, WasiHttpView, p3};
use tokio::time::{Sleep, sleep_until};

use super::handler::{Handler, Host, Subject};
use super::service::{Client, Job, Offer, Services};

struct Worker {
    handler: &'static Handler,
    services: &'static Services,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// A request for the attendant to start.
    arrival: Option<Job>,
    tenants: Vec<Tenant>,
    /// The last request to end. Its limits cover what the guest's tasks do afterwards.
    last: Option<Client>,
    admitted: u64,
    /// Whether it takes no more requests.
    is_retired: bool,
    /// Whether the guest has kept the store from the attendant since that last ran.
    is_busy: bool,
}

/// A request that the guest is working on.
struct Tenant {
    number: u64,
    client: Client,
    call: JoinHandle,
}

pub async fn run(handler: &'static Handler, services: &'static Services, first: Job) {
    let deadline = first.client.deadline;
    let worker =
        Arc::new(Worker { handler, services, state: State { arrival: Some(first), ..State::default() }.into() });
    let yielding = Arc::clone(&worker);
    let mut store = match handler.new_store(move || yielding.state().is_busy = true) {
        Ok(store) => store,
        Err(error) => return worker.fail(&error),
    };
    let mut fuel = store.get_fuel().ok();
    let work = async {
        store.set_timeout(deadline.saturating_duration_since(Instant::now()))?;
        store.set_epoch_deadline(1);
        let service = services.linked.instantiate_async(&mut store).await?;
        let mut attendant =
            Attendant { worker: &worker, service, deadline: Some(deadline), timer: None, fuel: &mut fuel };
        store.run_concurrent(async |store| poll_fn(|context| attendant.attend(store, context)).await).await?
    };
    if let Err(error) = worker.supervise(work).await {
        worker.fail(&error);
    }
    handler.record(&store, burnt(&mut fuel, store.get_fuel().ok()));
}

/// How much fuel has gone since `mark`, which is moved on.
fn burnt(mark: &mut Option<u64>, left: Option<u64>) -> u64 {
    std::mem::replace(mark, left).zip(left).map_or(0, |(before, now)| before.saturating_sub(now))
}

impl Worker {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does `work`, and takes requests for it, until it ends or all who wait for it have left.
    async fn supervise(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let (mut work, mut offer) = (pin!(work), Offer::new(self.handler, self.services));
        let poll = |context: &mut Context<'_>| {
            if let Some(job) = offer.taken_up(context) {
                self.state().arrival = Some(job);
            }
            let progress = work.as_mut().poll(context);
            let state = &mut *self.state();
            if let Some(job) = state.arrival.take_if(|_| state.admitted > 0) {
                state.is_busy = true;
                self.services.dispatch(self.handler, job);
            }
            if progress.is_ready() {
                return progress;
            }
            let mut has_left =
                |client: &mut Client| client.reply.as_mut().is_some_and(|it| it.poll_closed(context).is_ready());
            if state.clients().next().is_some() && state.clients().all(&mut has_left) {
                return Poll::Ready(Ok(()));
            }
            let has_room = state.tenants.len() < self.handler.options.max_instance_concurrent_reuse_count.get();
            if has_room && state.admitted > 0 && !state.is_retired && !state.is_busy {
                offer.make(context, state.tenants.is_empty());
            } else {
                offer.withdraw();
            }
            Poll::Pending
        };
        poll_fn(poll).await
    }

    /// A failure ends all the instance's requests. A timeout is also how an idle one ends.
    fn fail(&self, error: &anyhow::Error) {
        let mut state = self.state();
        if let Some(last) = state.last.as_ref().filter(|_| state.tenants.is_empty()) {
            last.subject.report(error);
        }
        for client in state.clients() {
            let response = client
                .subject
                .report(error)
                .or_else(|| client.reply.as_ref().map(|_| client.subject.conclude(None::<Result<_, ErrorCode>>)));
            response.into_iter().for_each(|response| client.answer(response));
        }
    }

    fn answer(&self, number: u64, response: impl FnOnce(&Subject) -> Response<WasiBody>) {
        if let Some(Tenant { client, .. }) = self.state().tenants.iter_mut().find(|tenant| tenant.number == number) {
            client.answer(response(&client.subject));
        }
    }
}

impl State {
    fn clients(&mut self) -> impl Iterator<Item = &mut Client> {
        self.tenants.iter_mut().map(|tenant| &mut tenant.client).chain(self.arrival.as_mut().map(|job| &mut job.client))
    }
}

/// Starts requests, and keeps the store's limits in step with them.
struct Attendant<'a> {
    worker: &'a Arc<Worker>,
    service: Service,
    /// When the store times out, unless it is idle.
    deadline: Option<Instant>,
    /// Ends a request whose time is up before that.
    timer: Option<Pin<Box<Sleep>>>,
    fuel: &'a mut Option<u64>,
}

impl Attendant<'_> {
    fn attend(&mut self, store: &Accessor<Host>, context: &mut Context<'_>) -> Poll<Result<()>> {
        // This is polled after the guest has run in any case.
        let has_tasks = store.poll_no_interesting_tasks(&mut Context::from_waker(Waker::noop())).is_pending();
        let (handler, state) = (self.worker.handler, &mut *self.worker.state());
        state.is_busy = false;
        state.last.take_if(|_| !has_tasks);
        store.with(|mut store| {
            let mut store = store.as_context_mut();
            if state.admitted > 0 {
                handler.record(&store, burnt(self.fuel, store.get_fuel().ok()));
            }
            if let Some(job) = state.arrival.take_if(|_| !state.is_retired) {
                self.admit(store.as_context_mut(), state, job)?;
            }
            self.expire(state, context);
            let clients = state.tenants.iter().map(|tenant| &tenant.client).chain(&state.last);
            let deadline = clients.map(|client| client.deadline).max();
            if deadline.is_none() && state.is_retired {
                return Poll::Ready(Ok(()));
            }
            if std::mem::replace(&mut self.deadline, deadline) != deadline {
                let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
                store.set_timeout(left.unwrap_or(handler.options.idle_instance_timeout))?;
            }
            Poll::Pending
        })
    }

    fn admit(&mut self, mut store: StoreContextMut<'_, Host>, state: &mut State, job: Job) -> Result<()> {
        if let Some(each) = self.worker.handler.options.engine.fuel().filter(|_| state.admitted > 0) {
            let kept = store.get_fuel()?.min(each.saturating_mul(state.tenants.len() as u64));
            store.set_fuel(*self.fuel.insert(kept.saturating_add(each)))?;
        }
        store.set_epoch_deadline(1);
        let (mut request, _) = p3::Request::from_http(store.data_mut().http().hooks, job.request);
        request.scheme = Some(Scheme::HTTP);
        let number = state.admitted;
        let call =
            store.spawn(Call { worker: Arc::clone(self.worker), service: self.service.clone(), number, request })?;
        state.tenants.push(Tenant { number, client: job.client, call });
        state.admitted += 1;
        state.is_retired = state.admitted >= self.worker.services.max_uses;
        Ok(())
    }

    /// A request that times out while the guest waits leaves the others to finish.
    fn expire(&mut self, state: &mut State, context: &mut Context<'_>) {
        while state.tenants.len() > 1 {
            let deadlines = state.tenants.iter().map(|tenant| tenant.client.deadline);
            let Some((deadline, index)) = deadlines.zip(0..).min() else { break };
            let timer = self.timer.get_or_insert_with(|| Box::pin(sleep_until(deadline.into())));
            if timer.deadline() != deadline.into() {
                timer.as_mut().reset(deadline.into());
            }
            if timer.as_mut().poll(context).is_pending() {
                break;
            }
            let Tenant { mut client, call, .. } = state.tenants.remove(index);
            call.abort();
            client.subject.report(&Trap::Interrupt.into()).into_iter().for_each(|response| client.answer(response));
            state.is_retired = true;
        }
    }
}

struct Call {
    worker: Arc<Worker>,
    service: Service,
    number: u64,
    request: p3::Request,
}

impl AccessorTask<Host> for Call {
    async fn run(self, store: &Accessor<Host>) -> Result<()> {
        let Self { worker, service, number, request } = self;
        let answer = |answer: Result<_, ErrorCode>| worker.answer(number, |subject| subject.conclude(Some(answer)));
        let mut delivery = Ok(());
        match service.handle(store, request).await? {
            Ok(response) => delivery = response.deliver(store, |response| answer(Ok(response))).await,
            Err(code) => answer(Err(code)),
        }
        if let Err(error) = &delivery {
            worker.answer(number, |subject| subject.fail(StatusCode::INTERNAL_SERVER_ERROR, &format!("{error:#}")));
        }
        let state = &mut *worker.state();
        state.is_retired |= delivery.is_err();
        state.last = state
            .tenants
            .extract_if(.., |tenant| tenant.number == number)
            .map(|it| it.client)
            .next()
            .or(state.last.take());
        Ok(())
    }
}
