//! WASI 0.3, for components.
//!
//! Its guests wait by turns in their store's event loop, so they are called by the async methods. Most of them import
//! [0.2](crate::p2) as well, for their language's library.
//!
//! ```no_run
//! use mimeo::component::{Component, Linker};
//! use mimeo::wasi::p3::bindings::Command;
//! use mimeo::wasi::{WasiView, p2, p3};
//!
//! async fn run<T: WasiView>(store: &mut mimeo::Store<T>, component: &Component) -> mimeo::Result<bool> {
//!     let mut linker = Linker::new(store.engine());
//!     p2::add_to_linker_async(&mut linker)?;
//!     p3::add_to_linker(&mut linker)?;
//!     let command = Command::instantiate_async(&mut *store, component, &linker).await?;
//!     let ending = store.run_concurrent(async |store| command.wasi_cli_run().call_run(store).await).await??;
//!     Ok(ending.is_ok())
//! }
//! ```

pub mod bindings;
pub mod cli;
pub mod clocks;
pub mod filesystem;
mod pipes;
pub mod random;
pub mod sockets;

use mimeo_component::Linker;
use mimeo_core::Result;

use self::bindings::LinkOptions;
use crate::host::Turns;
use crate::{HasWasi, WasiView};

/// What only this version keeps in a context.
#[derive(Default)]
pub(crate) struct State {
    sleepers: clocks::Sleepers,
    turns: Turns,
    insecure_seed: Option<(u64, u64)>,
}

/// Defines all that a `wasi:cli/command` may import.
///
/// Operations on files and directories do not count as waiting, and take the thread for as long as they last.
///
/// # Errors
/// If the linker already has one of the names and does not allow shadowing.
pub fn add_to_linker<T: WasiView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    add_to_linker_with_options(linker, &LinkOptions::default())
}

/// Like [`add_to_linker`], with the unstable features that `options` has.
///
/// # Errors
/// If the linker already has one of the names and does not allow shadowing.
pub fn add_to_linker_with_options<T: WasiView + 'static>(linker: &mut Linker<T>, options: &LinkOptions) -> Result<()> {
    cli::add_to_linker(linker)?;
    clocks::add_to_linker(linker)?;
    filesystem::add_to_linker(linker)?;
    random::add_to_linker(linker)?;
    sockets::add_to_linker(linker)?;
    if options.clocks_timezone {
        bindings::clocks::timezone::add_to_linker::<T, HasWasi>(linker, &options.into(), T::ctx)?;
    }
    Ok(())
}

/// Defines a package's `add_to_linker`.
macro_rules! package {
    ($package:ident: $($interface:ident),*) => {
        /// Defines the interfaces of this package alone.
        ///
        /// # Errors
        /// If the linker already has one of the names and does not allow shadowing.
        pub fn add_to_linker<T: $crate::WasiView + 'static>(linker: &mut mimeo_component::Linker<T>) -> mimeo_core::Result<()> {
            $($crate::p3::bindings::$package::$interface::add_to_linker::<T, $crate::HasWasi>(linker, T::ctx)?;)*
            Ok(())
        }
    };
}
use package;

/// Implements methods by those of a trait of 0.2 that mean the same.
macro_rules! as_in_p2 {
    ($trait:path; $($name:ident($($parameter:ident: $type:ty),*) -> $result:ty = $older:ident;)*) => {$(
        fn $name(&mut self, $($parameter: $type),*) -> mimeo_core::Result<$result> {
            <Self as $trait>::$older(self, $($parameter),*)
        }
    )*};
}
use as_in_p2;
