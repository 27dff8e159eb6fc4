//! Gives a guest what the command line grants.

use std::env;

use anyhow::Result;
use mimeo::component::ResourceTable;
use mimeo::http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};
use mimeo::wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};

use crate::guest::Guest;
use crate::options::{EngineOptions, Grants};
use crate::outgoing::Outgoing;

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
