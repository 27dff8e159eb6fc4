//! The options of `vm serve`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use hyper::header::{HeaderName, HeaderValue};
use mimeo_core::ProfilingStrategy;

use super::{EngineOptions, Grants, NO_STUB, quantity, refused};

#[derive(Args)]
#[command(args_override_self = true)]
pub struct Serve {
    /// The component, which exports a handler of wasi:http 0.2 or 0.3
    pub component: PathBuf,
    /// The guest's, which only a container has.
    #[arg(skip)]
    pub arguments: Vec<String>,
    /// Where to listen; port 0 takes any that is free
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8080", value_parser = address)]
    pub addr: SocketAddr,
    /// Serve a file from `vm compile -o`, whose machine code must be trusted
    #[arg(long)]
    pub allow_precompiled: bool,
    /// Pass on the guest's output as it is, without naming its instance on each line
    #[arg(long)]
    pub no_logging_prefix: bool,
    /// The most requests at once; one more gets 503
    #[arg(long, value_name = "N", default_value = "1024")]
    pub max_concurrent_requests: NonZero<u32>,
    /// The most connections at once; one more gets 503
    #[arg(long, value_name = "N", default_value = "10000")]
    pub max_concurrent_connections: NonZero<u32>,
    /// The most that a request's headers may take; more gets 431
    #[arg(long, value_name = "SIZE", default_value = "64KiB", value_parser = header_size)]
    pub max_header_size: u32,
    /// Close a connection that has had no request in a handler for this long
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = quantity::duration)]
    pub idle_timeout: Duration,
    /// How many requests an instance handles in all [default: 1 for WASI 0.2, 128 for 0.3]
    #[arg(long, value_name = "N")]
    pub max_instance_reuse_count: Option<NonZero<u64>>,
    /// How many requests an instance for WASI 0.3 handles at once
    #[arg(long, value_name = "N", default_value = "16")]
    pub max_instance_concurrent_reuse_count: NonZero<usize>,
    /// How long an instance is kept for another request
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = quantity::duration)]
    pub idle_instance_timeout: Duration,
    /// Set a header on each request before the guest sees it
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE", value_parser = header)]
    pub headers: Vec<(HeaderName, HeaderValue)>,
    /// Finish as after SIGTERM when anything connects here
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    pub shutdown_addr: Option<SocketAddr>,
    /// Name generated code for `perf`
    #[arg(long, value_name = "perfmap", value_parser = profiler)]
    pub profile: Option<ProfilingStrategy>,
    #[arg(short, long, hide = true, value_parser = refused(NO_STUB))]
    gdbstub: Option<bool>,
    #[command(flatten)]
    pub grants: Grants,
    #[command(flatten)]
    pub engine: EngineOptions,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.to_socket_addrs().ok().and_then(|mut found| found.next()).ok_or("expected an address such as 127.0.0.1:8080")
}

fn header(text: &str) -> Result<(HeaderName, HeaderValue), &'static str> {
    let parts =
        text.split_once(':').and_then(|(name, value)| Some((name.trim().parse().ok()?, value.trim().parse().ok()?)));
    parts.ok_or("expected a header such as 'x-origin: proxy'")
}

fn profiler(text: &str) -> Result<ProfilingStrategy, &'static str> {
    (text == "perfmap").then_some(ProfilingStrategy::PerfMap).ok_or("a server can be profiled only with perfmap")
}

/// hyper has the lower bound.
fn header_size(text: &str) -> Result<u32, String> {
    let size = u32::try_from(quantity::size(text)?).ok().filter(|size| (8 << 10..=16 << 20).contains(size));
    size.ok_or_else(|| "expected a size from 8KiB to 16MiB".to_owned())
}
