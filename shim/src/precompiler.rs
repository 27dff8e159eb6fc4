//! Compiles an image's WebAssembly layer, for containerd to keep in its content store.

use std::fs::File;
use std::hash::Hash;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use containerd_shim_wasm::sandbox::context::WasmLayer;
use containerd_shim_wasm::shim::Compiler;
use mimeo_command::container;

/// `containerd-shim-wasm` stores every result under a lease of the same name, and fails a container whose shim finds
/// that taken. So one shim on a node compiles at a time.
const LOCK: &str = "/run/containerd/mimeo.lock";
/// Nothing tells when a result has been stored, so the lock is kept this much longer, or until the shim ends.
const TIME_TO_STORE: Duration = Duration::from_secs(10);

struct Precompiler<K> {
    key: K,
}

/// Without an engine there is none, and the container's own run says why.
pub fn precompiler() -> Option<impl Compiler> {
    container::compatibility().ok().map(|key| Precompiler { key })
}

impl<K: Hash + Send + Sync> Compiler for Precompiler<K> {
    fn cache_key(&self) -> impl Hash {
        &self.key
    }

    /// It blocks only the thread that serves this container's creation.
    async fn compile(&self, layers: &[WasmLayer]) -> Result<Vec<Option<Vec<u8>>>> {
        // Rather than wait, the container starts from the layer as it is.
        let Some(lock) = File::create(LOCK).ok().filter(|file| file.try_lock().is_ok()) else {
            return Ok(vec![None; layers.len()]);
        };
        let compile = |stored: &WasmLayer| (!stored.precompiled).then(|| container::precompile(&stored.layer));
        let compiled = layers.iter().map(|stored| compile(stored).transpose()).collect::<Result<_>>()?;
        thread::Builder::new().spawn(move || {
            thread::sleep(TIME_TO_STORE);
            drop(lock);
        })?;
        Ok(compiled)
    }
}
