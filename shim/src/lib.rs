//! Joins `containerd-shim-wasm`, which makes containers, to `mimeo_command::container`, which runs their programs.

mod inheritance;
mod precompiler;
mod sandbox;
mod stdin;

use containerd_shim_wasm::shim::{Cli, Compiler, Shim, Version, version};

use self::sandbox::Process;

struct Mimeo;

impl Shim for Mimeo {
    type Sandbox = Process;

    fn name() -> &'static str {
        "mimeo"
    }

    fn version() -> Version {
        version!()
    }

    async fn compiler() -> Option<impl Compiler> {
        precompiler::precompiler()
    }
}

/// Does what containerd asks in this process's arguments.
pub fn main() {
    Mimeo::run(None);
}
