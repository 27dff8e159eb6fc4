//! Bounds what one call from a component can make the host allocate.

use super::{AsContext, AsContextMut, Store, StoreContextMut};

pub(super) const DEFAULT: usize = 128 << 20;

macro_rules! methods {
    ($($owner:ty),*) => {$(
        impl<T> $owner {
            /// See `set_hostcall_fuel`.
            #[inline]
            pub fn hostcall_fuel(&self) -> usize {
                self.as_context().core().state().hostcall_fuel
            }

            /// Sets how many bytes the host may allocate for the arguments, or the results, that it takes from a
            /// component in one call. More is a trap. The default is 128 MiB.
            pub fn set_hostcall_fuel(&mut self, fuel: usize) {
                self.as_context_mut().core().state_mut().hostcall_fuel = fuel;
            }
        }
    )*};
}
methods!(Store<T>, StoreContextMut<'_, T>);
