//! A container's first process, from where `containerd-shim-wasm` hands it over.
#![allow(unsafe_code)]

use anyhow::Result;
use containerd_shim_wasm::sandbox::Sandbox;
use containerd_shim_wasm::sandbox::context::{RuntimeContext, Source, WasmLayer};
use mimeo_command::container::{Container, Layer};

use crate::inheritance::Inheritance;
use crate::stdin;

pub struct Process {
    inheritance: Inheritance,
}

impl Default for Process {
    /// This is called in the container, before the runtime that polls the other methods has opened anything.
    fn default() -> Self {
        Self { inheritance: Inheritance::note() }
    }
}

impl Sandbox for Process {
    /// A refusal would give no reason, whereas a run writes it to the container's log.
    async fn can_handle(&self, _: &impl RuntimeContext) -> Result<()> {
        Ok(())
    }

    async fn run_wasi(&self, context: &impl RuntimeContext) -> Result<i32> {
        stdin::allow_end();
        // SAFETY: The process is about to be the guest's alone. Its other threads are the runtime's idle workers.
        if let Err(error) = unsafe { self.inheritance.give_up() } {
            eprintln!("error: {error:#}");
            return Ok(1);
        }
        let layers = match context.entrypoint().source {
            Source::File(_) => Vec::new(),
            Source::Oci(layers) => layers.iter().map(layer).collect(),
        };
        Container { arguments: context.args(), environment: context.envs(), layers: &layers }.run()
    }
}

fn layer(stored: &WasmLayer) -> Layer<'_> {
    if stored.precompiled {
        // SAFETY: The flag comes from a label in containerd's store, which is set for what `Precompiler` has made.
        unsafe { Layer::precompiled(&stored.layer) }
    } else {
        Layer::new(&stored.layer)
    }
}
