//! The methods that a store, a borrow of one and a caller have in common.

use std::time::Duration;

use anyhow::{Result, ensure};
use mimeo_runtime::Ref;

use super::{AsContext, AsContextMut, Core, Store, StoreContext, StoreContextMut};
use crate::api::{Caller, Engine, ExnRef, InterruptHandle, Rooted, UpdateDeadline, hooks};

macro_rules! store_methods {
    ($($owner:ty),*) => {$(
        impl<T> $owner {
            /// The embedder's data.
            #[inline]
            pub fn data(&self) -> &T {
                self.as_context().data()
            }

            /// The embedder's data.
            #[inline]
            pub fn data_mut(&mut self) -> &mut T {
                self.as_context_mut().into_data()
            }

            /// The store's engine.
            pub fn engine(&self) -> &Engine {
                self.as_context().core().engine()
            }

            /// The fuel that is left. The same calls leave the same amount on every tier and architecture.
            ///
            /// # Errors
            /// Unless [`Config::consume_fuel`](crate::Config::consume_fuel) is on.
            pub fn get_fuel(&self) -> Result<u64> {
                self.as_context().core().fuel()
            }

            /// Sets the fuel that is left. A guest that runs out traps with [`Trap::OutOfFuel`](crate::Trap::OutOfFuel).
            ///
            /// # Errors
            /// Unless [`Config::consume_fuel`](crate::Config::consume_fuel) is on.
            pub fn set_fuel(&mut self, fuel: u64) -> Result<()> {
                self.as_context_mut().core().set_fuel(fuel)
            }

            /// Makes guest code trap with [`Trap::Interrupt`](crate::Trap::Interrupt) once `timeout` has passed from
            /// now, in this call and in later ones, until the timeout is set again or cleared.
            ///
            /// It needs no option and costs running code nothing. A host function is not stopped: the guest traps when
            /// that returns. One that blocks can watch [`Caller::interruption`].
            ///
            /// # Errors
            /// If the thread that keeps the time for all stores is not running yet and cannot be started, or if the
            /// system refuses the signals that stop compiled code.
            pub fn set_timeout(&mut self, timeout: Duration) -> Result<()> {
                self.as_context_mut().core().set_timeout(Some(timeout))
            }

            /// Removes the timeout, whether or not it has passed.
            pub fn clear_timeout(&mut self) {
                self.as_context_mut().core().set_timeout(None).expect("no thread is needed to remove a timeout");
            }

            /// A handle through which any thread can stop this store's guests.
            pub fn interrupt_handle(&self) -> InterruptHandle {
                self.as_context().core().interrupt_handle()
            }

            /// Makes guest code trap with [`Trap::Interrupt`](crate::Trap::Interrupt) once
            /// [`Engine::increment_epoch`] has been called this many more times, until the deadline is set again. A
            /// [callback](Store::epoch_deadline_callback) can take the trap's place.
            ///
            /// It has no effect unless [`Config::epoch_interruption`](crate::Config::epoch_interruption) is on.
            pub fn set_epoch_deadline(&mut self, ticks_beyond_current: u64) {
                self.as_context_mut().core().set_epoch_deadline(ticks_beyond_current);
            }

            /// Makes the epoch deadline trap, as it does in a new store.
            pub fn epoch_deadline_trap(&mut self) {
                self.as_context_mut().core().set_epoch_callback(None);
            }

            /// Has `callback` decide what happens at the epoch deadline. The guest calls it on next entering a function
            /// or a loop, and it may do all that a host function may. An error stops the guest.
            ///
            /// The deadline traps all the same if [`Config::epoch_callbacks`](crate::Config::epoch_callbacks) is off.
            pub fn epoch_deadline_callback(
                &mut self,
                callback: impl FnMut(StoreContextMut<'_, T>) -> Result<UpdateDeadline> + Send + Sync + 'static,
            ) {
                hooks::set_epoch_callback(self.as_context_mut(), callback);
            }

            /// Makes an async call yield to its executor at the epoch deadline, which then moves `delta` ticks ahead.
            #[cfg(feature = "async")]
            pub fn epoch_deadline_async_yield_and_update(&mut self, delta: u64) {
                self.epoch_deadline_callback(move |_| Ok(UpdateDeadline::Yield(delta)));
            }

            /// Makes an async call yield to its executor whenever it has used this much fuel. The fuel that calls take
            /// stays the same. A synchronous call just goes on.
            ///
            /// # Errors
            /// Unless [`Config::consume_fuel`](crate::Config::consume_fuel) is on, or if the interval is 0.
            #[cfg(feature = "async")]
            pub fn fuel_async_yield_interval(&mut self, interval: Option<u64>) -> Result<()> {
                let core = self.as_context_mut().core();
                let fuel = core.fuel()?;
                ensure!(interval != Some(0), "fuel_async_yield_interval must not be 0");
                core.fuel_interval = interval.and_then(|interval| interval.try_into().ok()).unwrap_or(i64::MAX);
                core.set_fuel(fuel)
            }

            /// Like [`Store::gc`], for a store with an [async limiter](Store::limiter_async).
            #[cfg(feature = "async")]
            pub async fn gc_async(&mut self, why: Option<&anyhow::Error>) -> Result<()> {
                crate::api::fiber::on_fiber(self.as_context_mut(), |mut store| store.gc(why)).await?
            }

            /// Collects garbage now, which drops the data of every unreachable [`ExternRef`](crate::ExternRef).
            ///
            /// Pass `None`. The parameter and the result are there to match Wasmtime, and it never fails.
            pub fn gc(&mut self, _why: Option<&anyhow::Error>) -> Result<()> {
                self.as_context_mut().core().collect_garbage();
                Ok(())
            }

            /// Gives the error with which a host function throws `exception` to its caller.
            ///
            /// # Errors
            /// Always: a [`ThrownException`](crate::ThrownException), unless the reference is unusable.
            pub fn throw<R>(&mut self, exception: Rooted<ExnRef>) -> Result<R> {
                let core = self.as_context_mut().core();
                Err(core.thrown(exception.get(core)?).into())
            }

            /// Whether an exception has reached the host and has been neither taken nor thrown again.
            pub fn has_pending_exception(&self) -> bool {
                !self.as_context().core().heap.roots.pending_exception.is_null()
            }

            /// Takes the exception that last reached the host.
            pub fn take_pending_exception(&mut self) -> Option<Rooted<ExnRef>> {
                let core = self.as_context_mut().core();
                let exception = std::mem::replace(&mut core.heap.roots.pending_exception, Ref::NULL);
                core.root_nullable(exception)
            }
        }
    )*};
}

store_methods!(Store<T>, StoreContextMut<'_, T>, Caller<'_, T>);

impl<T> Store<T> {
    /// For Mimeo's own tests: checks every reference that can be reached from the roots, and every object.
    ///
    /// # Errors
    /// The first damage found, which is a fault in Mimeo.
    #[doc(hidden)]
    pub fn verify_heap(&mut self) -> Result<()> {
        self.as_context_mut().core().verify_heap()
    }

    /// For Mimeo's own tests: how many times the collector has run in this store.
    #[doc(hidden)]
    pub fn collections(&self) -> u64 {
        self.as_context().core().heap.collections
    }

    /// For Mimeo's own tests: how many inlined frames have been suspended in this store.
    #[doc(hidden)]
    pub fn inlined_frames_suspended(&self) -> u64 {
        self.as_context().core().suspension.inlined_frames
    }
}

impl<'a, T> StoreContext<'a, T> {
    /// The store's engine.
    pub fn engine(&self) -> &'a Engine {
        self.core().engine()
    }

    /// See [`Store::get_fuel`].
    pub fn get_fuel(&self) -> Result<u64> {
        self.core().fuel()
    }
}

const NO_FUEL: &str = "fuel is not configured in this store; turn on Config::consume_fuel";

impl Core {
    #[inline]
    pub(in crate::api) fn fuel(&self) -> Result<u64> {
        ensure!(self.settings.fuel, NO_FUEL);
        Ok(self.state().spare_fuel.saturating_add_signed(self.fuel_left()))
    }

    #[inline]
    fn set_fuel(&mut self, fuel: u64) -> Result<()> {
        ensure!(self.settings.fuel, NO_FUEL);
        let counted = i64::try_from(fuel).unwrap_or(i64::MAX);
        self.set_fuel_left(counted);
        self.state_mut().spare_fuel = fuel - counted as u64;
        Ok(())
    }
}
