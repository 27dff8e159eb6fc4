//! Calls that the host polls, and host functions that make their guest wait.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::future::poll_fn;
use std::mem::MaybeUninit;
use std::num::NonZeroU64;
use std::pin::{Pin, pin};
use std::task::{self, Poll, Waker};

use anyhow::Result;
use mimeo::{RootScope, Val};

use crate::boundary::{Env, Out, Own, Status, catch, wasm_finalizer_t};
use crate::error::{TrapOut, divert, raise, wasmtime_error_t};
use crate::func::{HostCall, wasmtime_caller_t};
use crate::handle::{wasmtime_func_t, wasmtime_instance_t};
use crate::instance::wasmtime_instance_pre_t;
use crate::linker::wasmtime_linker_t;
use crate::module::wasmtime_module_t;
use crate::standard::wasm_trap_t;
use crate::types::wasm_functype_t;
use crate::value::{Values, fill, from_c, to_c, wasmtime_val_t};

/// A call in progress, or nothing once it has ended.
pub struct wasmtime_call_future_t(Option<Pin<Box<dyn Future<Output = ()>>>>);

boxed! { wasmtime_call_future_t: wasmtime_call_future [_delete]; }

impl wasmtime_call_future_t {
    pub fn new(
        call: impl Future<Output = Result<()>> + 'static,
        trap: TrapOut,
        error: Out<Own<wasmtime_error_t>>,
    ) -> Self {
        Self(Some(Box::pin(async move {
            let mut call = pin!(call);
            let outcome =
                poll_fn(|task| catch(|| Ok(call.as_mut().poll(task))).unwrap_or_else(|panic| Poll::Ready(Err(panic))));
            error.set(Own(divert(outcome.await, trap).err().map(Box::new)));
        })))
    }
}

callbacks! {
    /// Says whether the host function has finished. It is called at each poll until then.
    wasmtime_func_async_continuation_callback_t(env: *mut c_void) -> bool;

    /// Begins a host function. All that it is given stays valid until its continuation has finished.
    wasmtime_func_async_callback_t(
        env: *mut c_void,
        caller: *mut wasmtime_caller_t<'_>,
        args: *const wasmtime_val_t,
        args_len: usize,
        results: *mut wasmtime_val_t,
        results_len: usize,
        trap: *mut Own<wasm_trap_t>,
        continuation: &mut wasmtime_async_continuation_t,
    );
}

structs! {
    /// The rest of a host function. Without a callback it has finished at once.
    #[derive(Default)]
    struct wasmtime_async_continuation_t {
        callback: Option<wasmtime_func_async_continuation_callback_t>,
        env: *mut c_void,
        finalizer: Option<wasm_finalizer_t>,
    }
}

impl wasmtime_async_continuation_t {
    pub async fn finished(self) {
        let env = Env::new(self.env, self.finalizer);
        let has_finished = || self.callback.is_none_or(|callback| callback(env.data()));
        poll_fn(|task| {
            if has_finished() {
                return Poll::Ready(());
            }
            // C has no wakers, so an event loop inside the store has to ask again at the host's next poll.
            task.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }
}

/// The future of a host function.
pub fn host_future<'a>(
    future: impl Future<Output = Result<()>> + 'a,
) -> Box<dyn Future<Output = Result<()>> + Send + 'a> {
    struct Sendable<F>(Pin<Box<F>>);

    // SAFETY: It holds only the host's values and data, and the host answers for the threads that it polls on.
    unsafe impl<F> Send for Sendable<F> {}

    impl<F: Future> Future for Sendable<F> {
        type Output = F::Output;

        fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<F::Output> {
            self.0.as_mut().poll(task)
        }
    }

    Box::new(Sendable(Box::pin(future)))
}

export!(
    /// Runs the call until it ends or has to wait, and says whether it has ended. Deleting it sooner cancels it.
    fn wasmtime_call_future_poll(future: &mut wasmtime_call_future_t) -> bool {
        future.0.take_if(|call| call.as_mut().poll(&mut task::Context::from_waker(Waker::noop())).is_ready());
        future.0.is_none()
    }

    /// Makes a call yield each time that it has used this much fuel. 0 turns that off.
    fn wasmtime_context_fuel_async_yield_interval(context: Context, interval: u64) -> Status {
        context.fuel_async_yield_interval(NonZeroU64::new(interval).map(NonZeroU64::get))?
    }

    fn wasmtime_context_epoch_deadline_async_yield_and_update(context: Context, ticks: u64) -> Status {
        context.epoch_deadline_async_yield_and_update(ticks)
    }

    /// The store and all places must stay valid, and the store unused, until the future has ended or is deleted.
    fn wasmtime_func_call_async(
        context: Context,
        func: &wasmtime_func_t,
        args: &[wasmtime_val_t],
        results: &mut [MaybeUninit<wasmtime_val_t>],
        trap: TrapOut,
        error: Out<Own<wasmtime_error_t>>,
    ) -> Own<wasmtime_call_future_t> {
        let mut scope = RootScope::new(context);
        let (func, args) = (func.get(), from_c(&mut scope, args));
        let call = async move {
            let mut values = Values::from_elem(Val::I32(0), results.len());
            func?.call_async(&mut scope, &args?, &mut values).await?;
            to_c(&mut scope, &values).map(|values| fill(results, values))
        };
        wasmtime_call_future_t::new(call, trap, error)
    }

    fn wasmtime_linker_define_async_func(
        linker: &mut wasmtime_linker_t,
        module: &str,
        name: &str,
        ty: &wasm_functype_t,
        callback: Required<wasmtime_func_async_callback_t>,
        env: Env,
    ) -> Status {
        linker.func_new_async(module, name, ty.func(linker.engine())?, move |mut caller, args, results| {
            let data = env.data();
            host_future(async move {
                let (mut call, trap) = (HostCall::new(&mut caller, args, results)?, UnsafeCell::default());
                let (given, places, mut rest) = (call.args.as_ptr(), call.results.as_mut_ptr(), Default::default());
                callback(data, &raw mut caller, given, args.len(), places, results.len(), trap.get(), &mut rest);
                rest.finished().await;
                raise(trap.into_inner())?;
                call.finish(&mut caller, results)
            })
        })?;
    }

    fn wasmtime_linker_instantiate_async(
        linker: &'static wasmtime_linker_t,
        context: Context,
        module: &'static wasmtime_module_t,
        out: Out<wasmtime_instance_t>,
        trap: TrapOut,
        error: Out<Own<wasmtime_error_t>>,
    ) -> Own<wasmtime_call_future_t> {
        let call = async move { linker.instantiate_async(context, module).await.map(|instance| out.set(instance)) };
        wasmtime_call_future_t::new(call, trap, error)
    }

    fn wasmtime_instance_pre_instantiate_async(
        prepared: &'static wasmtime_instance_pre_t,
        context: Context,
        out: Out<wasmtime_instance_t>,
        trap: TrapOut,
        error: Out<Own<wasmtime_error_t>>,
    ) -> Own<wasmtime_call_future_t> {
        let call = async move { prepared.instantiate_async(context).await.map(|instance| out.set(instance)) };
        wasmtime_call_future_t::new(call, trap, error)
    }
);
