//! Links only the parts of WASI that a component may need, as each takes time at start-up.

use anyhow::Result;
use mimeo_component::{Component, Linker};
use mimeo_core::Engine;
use {mimeo_http as http, mimeo_wasi as wasi};

use crate::grants::Interfaces;
use crate::guest::Guest;

/// What a component imports besides the command-line interfaces of 0.2.
#[derive(Clone, Copy, Default)]
pub struct Imports {
    pub has_p3: bool,
    has_p2_http: bool,
    has_p3_http: bool,
}

impl Imports {
    pub fn of(component: &Component) -> Self {
        let mut found = Self::default();
        for (name, _) in component.component_type().imports(component.engine()) {
            let (is_p3, is_http) =
                (name.starts_with("wasi:") && name.contains("@0.3."), name.starts_with("wasi:http/"));
            found.has_p3 |= is_p3;
            found.has_p2_http |= is_http && !is_p3;
            found.has_p3_http |= is_http && is_p3;
        }
        found
    }

    pub fn has_http(self) -> bool {
        self.has_p2_http || self.has_p3_http
    }

    /// A guest that imports 0.3 must be called by the async methods.
    pub fn linker(self, engine: &Engine, is_async: bool) -> Result<Linker<Guest<Interfaces>>> {
        let mut linker = Linker::new(engine);
        if is_async { wasi::p2::add_to_linker_async(&mut linker) } else { wasi::p2::add_to_linker_sync(&mut linker) }?;
        if self.has_p3 {
            wasi::p3::add_to_linker(&mut linker)?;
        }
        if self.has_p2_http {
            http::p2::add_only_http_to_linker_sync(&mut linker)?;
        }
        if self.has_p3_http {
            http::p3::add_to_linker(&mut linker)?;
        }
        Ok(linker)
    }
}
