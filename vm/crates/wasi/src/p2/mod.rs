//! WASI 0.2, for components.
//!
//! ```
//! use mimeo::component::{Component, Linker, ResourceTable};
//! use mimeo::wasi::p2::bindings::sync::Command;
//! use mimeo::wasi::{WasiCtx, WasiCtxView, WasiView};
//!
//! struct Host {
//!     wasi: WasiCtx,
//!     table: ResourceTable,
//! }
//!
//! impl WasiView for Host {
//!     fn ctx(&mut self) -> WasiCtxView<'_> {
//!         WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
//!     }
//! }
//!
//! let engine = mimeo::Engine::default();
//! let component = Component::new(&engine, r#"(component
//!     (core module $main (func (export "run") (result i32) i32.const 0))
//!     (core instance $main (instantiate $main))
//!     (func $run (result (result)) (canon lift (core func $main "run")))
//!     (instance $run (export "run" (func $run)))
//!     (export "wasi:cli/run@0.2.0" (instance $run)))"#)?;
//!
//! let mut linker = Linker::new(&engine);
//! mimeo::wasi::p2::add_to_linker_sync(&mut linker)?;
//! let host = Host { wasi: WasiCtx::builder().inherit_stdio().build(), table: ResourceTable::new() };
//! let mut store = mimeo::Store::new(&engine, host);
//! let command = Command::instantiate(&mut store, &component, &linker)?;
//! assert_eq!(command.wasi_cli_run().call_run(&mut store)?, Ok(()));
//! # Ok::<(), mimeo::Error>(())
//! ```

mod adapters;
pub mod bindings;
pub(crate) mod cli;
mod clocks;
pub(crate) mod filesystem;
pub(crate) mod io;
pub mod pipe;
mod random;
pub(crate) mod sockets;

use mimeo_component::Linker;
use mimeo_core::Result;

use self::bindings::LinkOptions;
pub use self::filesystem::{FsError, FsResult};
pub use self::io::{
    DynInputStream, DynOutputStream, DynPollable, InputStream, IoError, OutputStream, Pollable, StreamError,
    StreamResult, subscribe,
};
pub use self::sockets::{SocketError, SocketResult};
use crate::WasiView;
use crate::view::HasWasi;

macro_rules! add {
    ($linker:ident; $($package:ident::{$($interface:ident),*}),* $(,)?) => {
        $($(bindings::$package::$interface::add_to_linker::<T, HasWasi>($linker, T::ctx)?;)*)*
    };
}

/// Defines all that a `wasi:cli/command` may import. A function that waits blocks its thread.
///
/// When the guest exits, the call that entered it ends with an error that downcasts to [`I32Exit`](crate::I32Exit).
///
/// # Errors
/// If the linker already has one of the names and does not allow shadowing.
pub fn add_to_linker_sync<T: WasiView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    add_to_linker_with_options_sync(linker, &LinkOptions::default())
}

/// Like [`add_to_linker_sync`], with the unstable features that `options` has.
///
/// # Errors
/// If the linker already has one of the names and does not allow shadowing.
pub fn add_to_linker_with_options_sync<T: WasiView + 'static>(
    linker: &mut Linker<T>,
    options: &LinkOptions,
) -> Result<()> {
    add_to_linker_proxy_interfaces_sync(linker)?;
    add_the_rest(linker, options)
}

/// Defines only what `wasi:http/proxy` imports besides HTTP: streams, clocks, randomness and the standard streams.
///
/// # Errors
/// If the linker already has one of the names and does not allow shadowing.
pub fn add_to_linker_proxy_interfaces_sync<T: WasiView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    io::add_to_linker_sync(linker)?;
    add_proxy_interfaces(linker)
}

/// Like [`add_to_linker_sync`], for async calls: a function that waits suspends its call.
///
/// Operations on files and directories do not count as waiting, and take the thread for as long as they last.
///
/// # Errors
/// If the linker already has one of the names and does not allow shadowing.
pub fn add_to_linker_async<T: WasiView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    add_to_linker_with_options_async(linker, &LinkOptions::default())
}

/// Like [`add_to_linker_async`], with the unstable features that `options` has.
///
/// # Errors
/// If the linker already has one of the names and does not allow shadowing.
pub fn add_to_linker_with_options_async<T: WasiView + 'static>(
    linker: &mut Linker<T>,
    options: &LinkOptions,
) -> Result<()> {
    add_to_linker_proxy_interfaces_async(linker)?;
    add_the_rest(linker, options)
}

/// Like [`add_to_linker_proxy_interfaces_sync`], for async calls.
///
/// # Errors
/// If the linker already has one of the names and does not allow shadowing.
pub fn add_to_linker_proxy_interfaces_async<T: WasiView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    io::add_to_linker_async(linker)?;
    add_proxy_interfaces(linker)
}

fn add_proxy_interfaces<T: WasiView + 'static>(linker: &mut Linker<T>) -> Result<()> {
    add! { linker;
        cli::{stdin, stdout, stderr},
        clocks::{monotonic_clock, wall_clock},
        io::{error},
        random::{random},
    }
    Ok(())
}

fn add_the_rest<T: WasiView + 'static>(linker: &mut Linker<T>, options: &LinkOptions) -> Result<()> {
    add! { linker;
        cli::{environment, exit, terminal_input, terminal_output, terminal_stdin, terminal_stdout, terminal_stderr},
        filesystem::{preopens, types},
        random::{insecure, insecure_seed},
        sockets::{instance_network, ip_name_lookup, tcp, tcp_create_socket, udp, udp_create_socket},
    }
    if options.clocks_timezone {
        bindings::clocks::timezone::add_to_linker::<T, HasWasi>(linker, &options.into(), T::ctx)?;
    }
    bindings::sockets::network::add_to_linker::<T, HasWasi>(linker, &options.into(), T::ctx)
}
