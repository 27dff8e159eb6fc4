//! Collects what a guest is granted.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::{env, fmt, mem};

use anyhow::Context;

use super::context::{Grant, Preopens, Tracer, WasiCtx};
use super::filesystem::Node;
use super::hint::DirectoryNeed;
use super::host::{Allowance, Clocks, Directory, ListingBudget, Object, Random, StandardStream, SuppliedClocks};
use super::p1::WasiP1Ctx;
use super::sockets::{Addresses, NetworkGrants, SocketAddrUse};
use super::{HostMonotonicClock, HostWallClock, Rng};

/// What a guest may do beneath a granted directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FsPerms {
    /// Read files and list directories. Any change gives the guest `EPERM`.
    ReadOnly,
    /// Also create, change, rename and remove them.
    ReadWrite,
}

/// Builds a [`WasiCtx`] for a component, or a [`WasiP1Ctx`] for a module.
///
/// At first the guest has clocks and randomness, an empty standard input, and outputs that go nowhere.
pub struct WasiCtxBuilder {
    arguments: Vec<Vec<u8>>,
    environment: Vec<(Vec<u8>, Vec<u8>)>,
    preopens: Preopens,
    working_directory: Option<String>,
    network: NetworkGrants,
    max_open_files: usize,
    max_random_size: u64,
    deterministic: bool,
    clocks: SuppliedClocks,
    random: Option<Random>,
    insecure_random: Option<Random>,
    insecure_seed: Option<u128>,
    tracer: Option<Tracer>,
}

impl WasiCtxBuilder {
    /// Starts with nothing granted.
    pub fn new() -> Self {
        Self {
            arguments: Vec::new(),
            environment: Vec::new(),
            preopens: Preopens::default(),
            working_directory: None,
            network: NetworkGrants::default(),
            max_open_files: usize::MAX,
            max_random_size: 64 << 20,
            deterministic: false,
            clocks: SuppliedClocks::default(),
            random: None,
            insecure_random: None,
            insecure_seed: None,
            tracer: None,
        }
    }

    /// Supplies standard input, for example from a [`MemoryInputPipe`](super::MemoryInputPipe).
    ///
    /// A timeout cannot end a `read` that blocks inside `input`.
    pub fn stdin(&mut self, input: impl Read + Send + 'static) -> &mut Self {
        self.preopens.stdin = Object::reader(input);
        self
    }

    /// Receives standard output, for example in a [`MemoryOutputPipe`](super::MemoryOutputPipe).
    ///
    /// A timeout cannot end a `write` that blocks inside `output`.
    pub fn stdout(&mut self, output: impl Write + Send + 'static) -> &mut Self {
        self.preopens.stdout = Object::writer(output);
        self
    }

    /// Receives standard error, as [`stdout`](Self::stdout) does standard output.
    pub fn stderr(&mut self, output: impl Write + Send + 'static) -> &mut Self {
        self.preopens.stderr = Object::writer(output);
        self
    }

    /// Lets the guest read this process's standard input through [`std::io::stdin`], whose buffer it shares with the host.
    ///
    /// The host must not hold that lock while the guest reads.
    pub fn inherit_stdin(&mut self) -> &mut Self {
        self.preopens.stdin = Object::inherited(StandardStream::Input);
        self
    }

    /// Lets the guest write to this process's standard output, unbuffered and after whatever [`print!`] has buffered.
    pub fn inherit_stdout(&mut self) -> &mut Self {
        self.preopens.stdout = Object::inherited(StandardStream::Output);
        self
    }

    /// Lets the guest write to this process's standard error.
    pub fn inherit_stderr(&mut self) -> &mut Self {
        self.preopens.stderr = Object::inherited(StandardStream::Error);
        self
    }

    /// Shares all three standard streams with the guest.
    pub fn inherit_stdio(&mut self) -> &mut Self {
        self.inherit_stdin().inherit_stdout().inherit_stderr()
    }

    /// Gives the guest all three standard streams, bypassing [`std::io::stdin`] and [`std::io::stdout`].
    ///
    /// This suits a host that keeps nothing in their buffers. No more input is read than the guest asks for, so the
    /// rest is left for the next process.
    pub fn inherit_raw_stdio(&mut self) -> &mut Self {
        self.preopens.stdin = Object::inherited(StandardStream::RawInput);
        self.preopens.stdout = Object::inherited(StandardStream::RawOutput);
        self.inherit_stderr()
    }

    /// Appends an argument. By convention the first is the program's name.
    pub fn arg(&mut self, argument: impl AsRef<OsStr>) -> &mut Self {
        self.arguments.push(argument.as_ref().as_encoded_bytes().to_vec());
        self
    }

    /// Appends several arguments.
    pub fn args(&mut self, arguments: &[impl AsRef<OsStr>]) -> &mut Self {
        arguments.iter().fold(self, Self::arg)
    }

    /// Appends this process's arguments.
    pub fn inherit_args(&mut self) -> &mut Self {
        env::args_os().fold(self, Self::arg)
    }

    /// Sets an environment variable, replacing an earlier value.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        let name = name.as_ref().as_encoded_bytes();
        self.environment.retain(|(known, _)| known != name);
        self.environment.push((name.to_vec(), value.as_ref().as_encoded_bytes().to_vec()));
        self
    }

    /// Sets several environment variables.
    pub fn envs(&mut self, variables: &[(impl AsRef<OsStr>, impl AsRef<OsStr>)]) -> &mut Self {
        variables.iter().fold(self, |builder, (name, value)| builder.env(name, value))
    }

    /// Passes on every environment variable of this process.
    pub fn inherit_env(&mut self) -> &mut Self {
        env::vars_os().fold(self, |builder, (name, value)| builder.env(name, value))
    }

    /// Grants everything beneath `host_path`, which the guest knows as `guest_path`.
    ///
    /// # Errors
    /// If `host_path` cannot be opened as a directory.
    pub fn preopened_dir(
        &mut self,
        host_path: impl AsRef<Path>,
        guest_path: impl AsRef<str>,
        perms: FsPerms,
    ) -> mimeo_core::Result<&mut Self> {
        let host_path = host_path.as_ref();
        let directory =
            Directory::grant(host_path).with_context(|| format!("cannot grant directory {}", host_path.display()))?;
        Ok(self.grant(directory, guest_path.as_ref(), perms))
    }

    /// Grants a directory that is not the system's: a [`MemoryDir`](crate::MemoryDir), or one of your own.
    pub fn preopened_node(
        &mut self,
        directory: impl Into<Arc<dyn Node>>,
        guest_path: impl AsRef<str>,
        perms: FsPerms,
    ) -> &mut Self {
        self.grant(Directory::of_node(directory.into()), guest_path.as_ref(), perms)
    }

    fn grant(&mut self, directory: Directory, name: &str, perms: FsPerms) -> &mut Self {
        self.preopens.directories.push(Grant { directory: Arc::new(directory), name: name.into(), perms });
        self
    }

    /// Tells a component which of its directories to take relative paths from.
    pub fn initial_cwd(&mut self, path: impl AsRef<str>) -> &mut Self {
        self.working_directory = Some(path.as_ref().to_owned());
        self
    }

    /// Lets a component's sockets use every address. [`allow_tcp`](Self::allow_tcp) and
    /// [`allow_udp`](Self::allow_udp) let it have sockets at all.
    pub fn inherit_network(&mut self) -> &mut Self {
        self.network.addresses = Addresses::All;
        self
    }

    /// Lets a component's sockets use the addresses that `check` agrees to. It is asked before each use.
    ///
    /// Its future is polled within a Tokio runtime, which is started if the guest's thread is not in one.
    pub fn socket_addr_check<F>(&mut self, check: F) -> &mut Self
    where
        F: Fn(SocketAddr, SocketAddrUse) -> Pin<Box<dyn Future<Output = bool> + Send + Sync>> + Send + Sync + 'static,
    {
        self.network.addresses = Addresses::Checked(Arc::new(check));
        self
    }

    /// Lets a component make TCP sockets.
    pub fn allow_tcp(&mut self, enable: bool) -> &mut Self {
        self.network.tcp = enable;
        self
    }

    /// Lets a component make UDP sockets.
    pub fn allow_udp(&mut self, enable: bool) -> &mut Self {
        self.network.udp = enable;
        self
    }

    /// Lets a component ask the system's resolver for the addresses of any name.
    pub fn allow_ip_name_lookup(&mut self, enable: bool) -> &mut Self {
        self.network.names = enable;
        self
    }

    /// Sets the most random bytes that a component may ask for in one call, past which it traps. The default is 64 MiB.
    pub fn max_random_size(&mut self, bytes: u64) -> &mut Self {
        self.max_random_size = bytes;
        self
    }

    /// Limits how many files, directories and sockets the guest may have opened at once. One more gives it `EMFILE`.
    ///
    /// The standard streams and the granted directories do not count.
    pub fn max_open_files(&mut self, limit: usize) -> &mut Self {
        self.max_open_files = limit;
        self
    }

    /// Makes runs repeat: clocks are virtual, randomness is seeded and directories are listed in order of name.
    pub fn deterministic(&mut self, enable: bool) -> &mut Self {
        self.deterministic = enable;
        self
    }

    /// Takes the guest's randomness from a generator with this seed, which is not fit for cryptography.
    pub fn random_seed(&mut self, seed: u64) -> &mut Self {
        self.random = Some(Random::Seeded(seed));
        self
    }

    /// Takes the guest's randomness from this generator. Guests rely on it for their keys.
    pub fn secure_random(&mut self, generator: impl Rng + Send + 'static) -> &mut Self {
        self.random = Some(Random::Supplied(Arc::new(Mutex::new(generator))));
        self
    }

    /// Takes a component's `wasi:random/insecure` from this generator.
    pub fn insecure_random(&mut self, generator: impl Rng + Send + 'static) -> &mut Self {
        self.insecure_random = Some(Random::Supplied(Arc::new(Mutex::new(generator))));
        self
    }

    /// Sets a component's `wasi:random/insecure-seed`.
    pub fn insecure_random_seed(&mut self, seed: u128) -> &mut Self {
        self.insecure_seed = Some(seed);
        self
    }

    /// Replaces the time of day, unless the run is [deterministic](Self::deterministic).
    pub fn wall_clock(&mut self, clock: impl HostWallClock + 'static) -> &mut Self {
        self.clocks.wall = Some(Arc::new(Mutex::new(clock)));
        self
    }

    /// Replaces the monotonic clock, unless the run is [deterministic](Self::deterministic).
    pub fn monotonic_clock(&mut self, clock: impl HostMonotonicClock + 'static) -> &mut Self {
        self.clocks.monotonic = Some(Arc::new(Mutex::new(clock)));
        self
    }

    /// Has no effect: operations on files always run on the guest's thread.
    pub fn allow_blocking_current_thread(&mut self, _enable: bool) -> &mut Self {
        self
    }

    /// Gives `log` one line for each call that a module makes, with its arguments and its result.
    pub fn trace(&mut self, log: impl Fn(&str) + Send + Sync + 'static) -> &mut Self {
        self.tracer = Some(Arc::new(log));
        self
    }

    /// Makes the context for a module, and leaves this builder as new.
    pub fn build_p1(&mut self) -> WasiP1Ctx {
        WasiP1Ctx::new(self.build())
    }

    /// Makes the context for a component, and leaves this builder as new.
    pub fn build(&mut self) -> WasiCtx {
        let built = mem::take(self);
        let random = if built.deterministic { Random::Seeded(0) } else { Random::Secure(None) };
        let has_directory = !built.preopens.directories.is_empty();
        WasiCtx {
            arguments: built.arguments,
            environment: built.environment,
            working_directory: built.working_directory,
            preopens: built.preopens,
            open_files: Allowance::new(built.max_open_files),
            network: built.network,
            lookups: None,
            #[cfg(feature = "p3")]
            p3: Default::default(),
            max_random_size: built.max_random_size,
            directory_need: if has_directory { DirectoryNeed::Granted } else { DirectoryNeed::Unknown },
            listings: ListingBudget::default(),
            clocks: if built.deterministic { Clocks::simulated() } else { Clocks::real(built.clocks) },
            random: built.random.unwrap_or(random),
            insecure_random: built.insecure_random,
            insecure_seed: built.insecure_seed,
            tracer: built.tracer,
            deterministic: built.deterministic,
        }
    }
}

impl Default for WasiCtxBuilder {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for WasiCtxBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("WasiCtxBuilder").finish_non_exhaustive()
    }
}
