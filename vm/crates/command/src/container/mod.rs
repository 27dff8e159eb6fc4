//! Runs a container's program as `vm run` or `vm serve` would. The containerd shim calls this.

mod options;
pub(crate) mod signals;

use std::hash::Hash;
use std::path::Path;
use std::thread;

use anyhow::{Context, Result, ensure};
use mimeo_core::{Config, Engine, Tier, Validation};

use self::options::{Role, Task};
pub use crate::input::Layer;
use crate::input::{self, Program};
use crate::outcome::{self, Status};
use crate::output::note;
use crate::{process, run, serve};

/// As large as a main thread's.
const STACK_SIZE: usize = 8 << 20;

/// What a container is to run.
#[derive(Default)]
pub struct Container<'a> {
    /// The program's path, with `#NAME` after it to call an export, and then its arguments.
    pub arguments: &'a [String],
    /// Each as `NAME=VALUE`.
    pub environment: &'a [String],
    /// The WebAssembly layers of its image. If there is one, it is the program, and the path only names it.
    pub layers: &'a [Layer<'a>],
}

impl Container<'_> {
    /// Runs the program in this process, which must be the container's, and ends it with the status that `vm` would.
    ///
    /// The guest is granted all that the process can reach.
    pub fn run(&self) -> ! {
        signals::end_process();
        process::prepare_for_guests();
        // This thread was made by a raw `clone`, so libc has another's id for it and could not send it a timeout.
        let status = thread::scope(|scope| {
            let work = || self.execute().unwrap_or_else(|error| outcome::report(&error));
            match thread::Builder::new().name("vm".into()).stack_size(STACK_SIZE).spawn_scoped(scope, work) {
                Ok(thread) => thread.join().unwrap_or(Status::FAILURE),
                Err(error) => outcome::report(&anyhow::Error::new(error).context("cannot start the guest's thread")),
            }
        });
        process::exit(status)
    }

    fn execute(&self) -> Result<Status> {
        let count = self.layers.len();
        ensure!(count <= 1, "the image has {count} layers of WebAssembly; compose them into one");
        let layer = self.layers.first().copied();
        let (path, export) = self.entry_point();
        ensure!(!path.is_empty(), "the container has no command; give it the path of a module or a component");
        let allow_precompiled = options::chosen(self).is_ok_and(|all| all.iter().any(|it| it == "--allow-precompiled"));
        let role = if export.is_some() { Role::Command } else { role(Path::new(path), layer, allow_precompiled) };
        match Task::new(self, role) {
            Ok(Task::Run(options)) => run::run(Box::leak(options), layer),
            Ok(Task::Serve(options)) => serve::run(Box::leak(options), layer),
            Err(error) => {
                note(format_args!("error: {error}"));
                Ok(Status::USAGE)
            }
        }
    }

    /// The program's path, and the export to call.
    fn entry_point(&self) -> (&str, Option<&str>) {
        let word = self.arguments.first().map_or("", String::as_str);
        let (path, export) = word.split_once('#').map_or((word, None), |(path, export)| (path, Some(export)));
        (if path.is_empty() && !self.layers.is_empty() { "<layer>" } else { path }, export)
    }
}

/// Compiles a module or a component for the engine that a container with no options would run it on.
pub fn precompile(bytes: &[u8]) -> Result<Vec<u8>> {
    let (name, layer) = (Path::new("<layer>"), Some(Layer::new(bytes)));
    match input::program_or_layer(&default_engine(role(name, layer, false))?, name, layer, false)? {
        Program::Module(module) => module.serialize(),
        Program::Component(component) => component.serialize(),
    }
}

/// Is equal for two builds and processors if each can use the code that the other gets from [`precompile`].
pub fn compatibility() -> Result<impl Hash + Send + Sync> {
    let hash = |role| default_engine(role).map(|engine| engine.precompile_compatibility_hash());
    Ok((hash(Role::Command)?, hash(Role::Server)?))
}

fn default_engine(role: Role) -> Result<Engine> {
    match Task::new(&Container::default(), role).context("the default options are wrong")? {
        Task::Run(options) => run::engine(&options),
        Task::Serve(options) => serve::engine(&options),
    }
}

/// The role decides the engine, so this has one of its own, which checks no function. What it cannot load counts as a
/// command, whose run then says what is wrong.
fn role(path: &Path, layer: Option<Layer<'_>>, allow_precompiled: bool) -> Role {
    let is_handler = || {
        let engine = Engine::new(Config::new().tier(Tier::Interpreter).validation(Validation::Lazy))?;
        anyhow::Ok(match input::program_or_layer(&engine, path, layer, allow_precompiled)? {
            Program::Component(component) => serve::has_handler(&component),
            Program::Module(_) => false,
        })
    };
    let is_component = layer.map_or_else(|| input::is_component_file(path), Layer::is_component);
    if is_component && is_handler().unwrap_or(false) { Role::Server } else { Role::Command }
}

#[cfg(test)]
mod tests {
    use mimeo_core::Precompiled;

    use super::*;

    const HANDLER: &[u8] = br#"(component (instance $i) (export "wasi:http/incoming-handler@0.2.6" (instance $i)))"#;

    #[test]
    fn only_a_component_with_a_handler_is_served() {
        let role = |bytes| role(Path::new("app"), Some(Layer::new(bytes)), false);
        assert_eq!(role(HANDLER), Role::Server);
        for other in [&b"(component)"[..], b"(module)", b"(component", b""] {
            assert_eq!(role(other), Role::Command);
        }
    }

    #[test]
    fn a_layer_from_an_image_is_never_taken_for_machine_code() {
        let compiled = precompile(HANDLER).unwrap();
        assert_eq!(Engine::detect_precompiled(&compiled), Some(Precompiled::Component));
        assert!(precompile(&compiled).is_err());
    }
}
