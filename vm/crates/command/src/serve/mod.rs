//! `vm serve`: answers HTTP requests with a component.

mod connection;
mod handler;
mod listener;
mod log;
mod proxy;
mod service;
mod upkeep;
mod worker;

use anyhow::{Context, Result, bail};
use mimeo_component::Component;
use mimeo_core::Engine;

use self::handler::{Handler, Instances};
use self::listener::Listener;
use self::proxy::Proxies;
use self::service::Services;
use crate::imports::Imports;
use crate::input::{self, Layer, Program};
use crate::options::Serve;
use crate::outcome::Status;
use crate::output::note;
use crate::recorder::Recorder;
use crate::{cache, grants, guest, process};

/// An instance that writes more than this has cost far more than its page faults.
const KEEP_RESIDENT: usize = 8 << 20;

const PROXY: &str = "wasi:http/incoming-handler@0.2.0";
const SERVICE: &str = "wasi:http/handler@0.3.0";

pub fn run(options: &'static Serve, layer: Option<Layer<'_>>) -> Result<Status> {
    let recorder = Recorder::start(&options.engine.reports)?;
    let engine = engine(options)?;
    // A grant that cannot be made should not wait for the first request to show.
    grants::builder(&options.grants, &options.engine)?;
    let title = input::name(&options.component);
    let program = input::program_or_layer(&engine, &options.component, layer, options.allow_precompiled)?;
    let Program::Component(component) = program else {
        bail!("{title}: this is a module, and `vm serve` needs a component");
    };
    let instances = link(&component, options).context(title)?;

    process::allow_all_descriptors();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.thread_name("vm-serve").enable_all().build().context("cannot start the server's threads")?;
    let handler = runtime.block_on(async {
        let mut listener =
            Listener::bind(options.addr).with_context(|| format!("cannot listen on {}", options.addr))?;
        let shutdown = listener.end_on_connection(options.shutdown_addr).await?;
        let handler = Handler::start(component.clone(), instances, options, listener.address)?;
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

pub fn engine(options: &Serve) -> Result<Engine> {
    let mut config = options.engine.config()?;
    // Only one memory can lie low, and a server has many.
    config.low_memory(false).epoch_interruption(true).cache(cache::open(&options.engine.caching, &options.grants.dir));
    // Its memories are short-lived, and are wiped in place.
    config.huge_pages(false).memory_keep_resident(KEEP_RESIDENT);
    Engine::new(config.profiler(options.profile.unwrap_or_default()))
}

pub fn has_handler(component: &Component) -> bool {
    [SERVICE, PROXY].into_iter().any(|name| component.get_export_index(None, name).is_some())
}

fn link(component: &Component, options: &Serve) -> Result<Instances> {
    let exports = |name: &str| component.get_export_index(None, name).is_some();
    let link = || {
        guest::link(
            Imports::of(component).linker(component.engine(), true)?,
            component,
            &options.engine,
            &options.grants,
        )
    };
    if exports(SERVICE) {
        Services::new(link()?, options).map(Instances::Services)
    } else if exports(PROXY) {
        Proxies::new(link()?, options).map(Instances::Proxies)
    } else {
        bail!("there is no `wasi:http/incoming-handler@0.2` or `wasi:http/handler@0.3` to serve")
    }
}
