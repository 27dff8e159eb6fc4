//! `vm serve`: answers HTTP requests with a component.

mod connection;
mod handler;
mod listener;
mod log;
mod upkeep;

use anyhow::{Context, Result, bail, ensure};
use mimeo::Engine;
use mimeo::component::{Component, Linker};
use mimeo::http::p2::bindings::ProxyPre;

use self::handler::{Handler, Host};
use self::listener::Listener;
use crate::input::{self, Program};
use crate::options::Serve;
use crate::outcome::Status;
use crate::output::note;
use crate::recorder::Recorder;
use crate::{cache, grants, guest, process};

pub fn run(options: &'static Serve) -> Result<Status> {
    let recorder = Recorder::start(&options.engine.reports)?;
    let mut config = options.engine.config()?;
    // Only one memory can lie low, and a server has many.
    config.low_memory(false).epoch_interruption(true).cache(cache::open(&options.engine.caching, &options.grants.dir));
    let engine = Engine::new(config.profiler(options.profile.unwrap_or_default()))?;
    // A grant that cannot be made should not wait for the first request to show.
    grants::builder(&options.grants, &options.engine)?;
    let title = input::name(&options.component);
    let Program::Component(component) = input::program(&engine, &options.component, options.allow_precompiled)? else {
        bail!("{title}: this is a module, and `vm serve` needs a component");
    };
    let linked = link(&component, options).context(title)?;

    process::allow_all_descriptors();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.thread_name("vm-serve").enable_all().build().context("cannot start the server's threads")?;
    let handler = runtime.block_on(async {
        let mut listener =
            Listener::bind(options.addr).with_context(|| format!("cannot listen on {}", options.addr))?;
        let shutdown = listener.end_on_connection(options.shutdown_addr).await?;
        let handler = Handler::start(linked, options, listener.address)?;
        note(format_args!("Serving HTTP on http://{}/", listener.address));
        if let Some(address) = shutdown {
            note(format_args!("Listening for shutdown on tcp://{address}/"));
        }
        guest::note_fallback(&engine);
        listener.serve(handler).await;
        anyhow::Ok(handler)
    })?;
    component.flush_cache();
    recorder.finish(&engine, handler.fuel_consumed())?;
    runtime.shutdown_background();
    Ok(Status::SUCCESS)
}

fn link(component: &Component, options: &Serve) -> Result<ProxyPre<Host>> {
    const HANDLER: &str = "wasi:http/incoming-handler@0.2";
    ensure!(component.get_export_index(None, &*format!("{HANDLER}.0")).is_some(), "there is no `{HANDLER}` to serve");
    let mut linker = Linker::new(component.engine());
    mimeo::wasi::p2::add_to_linker_async(&mut linker)?;
    mimeo::http::p2::add_only_http_to_linker_async(&mut linker)?;
    ProxyPre::new(guest::link(linker, component, &options.engine, &options.grants)?)
}
