//! Gives a guest what the command line grants.

use std::{env, io};

use anyhow::{Result, bail};
use mimeo_component::ResourceTable;
use mimeo_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};
use mimeo_wasi::{FsPerms, MemoryDir, WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};

use crate::guest::Guest;
use crate::options::{EngineOptions, Grants, WasiKeys};
use crate::outgoing::Outgoing;
use crate::output::note;

/// The state of a component's WASI.
pub struct Interfaces {
    wasi: WasiCtx,
    http: WasiHttpCtx,
    outgoing: Outgoing,
    table: ResourceTable,
}

impl Interfaces {
    pub fn new(wasi: WasiCtx, outgoing: Outgoing) -> Self {
        Self { wasi, http: WasiHttpCtx::new(), outgoing, table: ResourceTable::new() }
    }

    /// Applies the limits of `-S`.
    pub fn within(mut self, grants: &Grants) -> Self {
        if let Some(limit) = grants.setting(|keys| keys.max_resources) {
            self.table.set_max_capacity(limit);
        }
        if let Some(limit) = grants.setting(|keys| keys.max_http_fields_size) {
            self.http.set_field_size_limit(limit);
        }
        self
    }

    pub fn lacked_directory(&self) -> bool {
        self.wasi.lacked_directory()
    }
}

impl WasiView for Guest<Interfaces> {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.state.wasi, table: &mut self.state.table }
    }
}

impl WasiHttpView for Guest<Interfaces> {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let Interfaces { http, outgoing, table, .. } = &mut self.state;
        WasiHttpCtxView { ctx: http, table, hooks: outgoing }
    }
}

/// Fails if `-S` has withheld what a guest imports: a component's interface, or the first part of a module's import.
pub fn check_offered(keys: &WasiKeys, import: &str) -> Result<()> {
    const BEYOND_A_PROXY: [&str; 7] = [
        "wasi_snapshot_preview1",
        "wasi_unstable",
        "wasi:cli/environment",
        "wasi:cli/exit",
        "wasi:cli/terminal",
        "wasi:filesystem/",
        "wasi:sockets/",
    ];
    let withheld = [
        ("cli", keys.cli == Some(false) && BEYOND_A_PROXY.iter().any(|start| import.starts_with(start))),
        ("preview0", keys.preview0 == Some(false) && import == "wasi_unstable"),
        ("threads", keys.threads == Some(false) && import == "wasi"),
        ("p3", keys.p3 == Some(false) && import.starts_with("wasi:") && import.contains("@0.3")),
    ];
    match withheld.into_iter().find(|&(_, is_withheld)| is_withheld) {
        Some((key, _)) => bail!("it imports `{}`, which `-S {key}=n` withholds", import.escape_debug()),
        None => Ok(()),
    }
}

/// Gives the guest the standard streams of `vm`, but for those that `-S` withholds.
pub fn inherit_streams<'a>(wasi: &'a mut WasiCtxBuilder, keys: &WasiKeys) -> &'a mut WasiCtxBuilder {
    wasi.inherit_raw_stdio();
    if keys.inherit_stdin == Some(false) {
        wasi.stdin(io::empty());
    }
    if keys.inherit_stdout == Some(false) {
        wasi.stdout(io::sink());
    }
    if keys.inherit_stderr == Some(false) {
        wasi.stderr(io::sink());
    }
    wasi
}

/// Everything but the arguments and the standard streams.
pub fn builder(grants: &Grants, engine: &EngineOptions) -> Result<WasiCtxBuilder> {
    let mut wasi = WasiCtxBuilder::new();
    wasi.deterministic(engine.deterministic());
    if grants.setting(|flags| flags.inherit_env) == Some(true) {
        wasi.inherit_env();
    }
    for variable in &grants.env {
        if let Some(value) = variable.value.clone().or_else(|| env::var_os(&variable.name)) {
            wasi.env(&variable.name, value);
        }
    }
    for grant in &grants.dir {
        wasi.preopened_dir(&grant.host, &grant.guest, grant.perms)?;
    }
    for grant in &grants.dir_mem {
        wasi.preopened_node(MemoryDir::new(grant.size as u64), &grant.guest, FsPerms::ReadWrite);
    }
    if grants.trace.is_some() {
        wasi.trace(trace);
    }
    if let Some(path) = grants.setting(|flags| flags.cwd.clone()) {
        wasi.initial_cwd(path);
    }
    if let Some(limit) = grants.max_open_files {
        wasi.max_open_files(limit);
    }
    if let Some(limit) = grants.setting(|flags| flags.max_random_size) {
        wasi.max_random_size(limit as u64);
    }
    let has_network = grants.setting(|flags| flags.inherit_network) == Some(true);
    if has_network {
        wasi.inherit_network();
    }
    wasi.allow_tcp(grants.setting(|flags| flags.tcp).unwrap_or(has_network))
        .allow_udp(grants.setting(|flags| flags.udp).unwrap_or(has_network))
        .allow_ip_name_lookup(grants.setting(|flags| flags.name_lookup) == Some(true));
    Ok(wasi)
}

/// A call from any but the first thread says which.
pub fn trace(call: &str) {
    match std::thread::current().name().filter(|name| name.starts_with("guest-")) {
        Some(thread) => note(format_args!("[{thread}] {call}")),
        None => note(call),
    }
}
