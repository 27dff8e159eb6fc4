//! Runs jobs in child processes, so that nothing that a back end does can harm the host.
//!
//! A child's standard input is a socket. It first writes [`GREETING`], and then answers each job with its object or an
//! error. Every message is a 32-bit length and that many bytes.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use mimeo_optimizer::{CRANELIFT_VERSION, Job, Object, Refusal};
use mimeo_sys::ForkSafeMutex;
use mimeo_sys::child::{self, Child};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Both sides must be built from the same versions.
const GREETING: (&str, &str) = (env!("CARGO_PKG_VERSION"), CRANELIFT_VERSION);
/// Bytes of memory that a child may allocate.
const MEMORY_LIMIT: u64 = 1 << 30;
const LARGEST_MESSAGE: usize = 256 << 20;
/// A job may take this long, and [`TIME_PER_INSTRUCTION`] more for its size.
const BASE_TIME_LIMIT: Duration = Duration::from_secs(5);
/// About ten times what real code takes. With debug assertions, Cranelift also verifies the function after each pass.
const TIME_PER_INSTRUCTION: Duration = Duration::from_micros(if cfg!(debug_assertions) { 400 } else { 40 });

#[derive(Serialize, Deserialize)]
enum Answer {
    Object(Object),
    OverBudget,
    Failed(String),
}

/// The children of one engine. There are as many as there have been jobs at one time.
pub struct Processes {
    program: PathBuf,
    arguments: Vec<OsString>,
    idle: ForkSafeMutex<Vec<Child>>,
}

impl Processes {
    pub fn new(program: PathBuf, arguments: Vec<OsString>) -> Self {
        Self { program, arguments, idle: ForkSafeMutex::default() }
    }

    /// A child that is free for one job.
    pub fn take(&self) -> Result<Worker<'_>> {
        let child = match self.with_idle(Vec::pop) {
            Some(child) => child,
            None => self.start().with_context(|| format!("cannot start the optimizer {}", self.program.display()))?,
        };
        Ok(Worker { child, home: self })
    }

    fn with_idle<T>(&self, action: impl FnOnce(&mut Vec<Child>) -> T) -> T {
        let mut idle = self.idle.lock();
        idle.retain(Child::is_ours);
        action(&mut idle)
    }

    fn start(&self) -> Result<Child> {
        let mut child = Child::start(&self.program, &self.arguments)?;
        let (mimeo, cranelift): (String, String) =
            receive(child.channel(BASE_TIME_LIMIT)?).context("it did not answer")?;
        ensure!((&*mimeo, &*cranelift) == GREETING, "it is of Mimeo {mimeo:.20}, with Cranelift {cranelift:.20}");
        Ok(child)
    }
}

pub struct Worker<'a> {
    child: Child,
    home: &'a Processes,
}

impl Worker<'_> {
    /// A child that does not answer properly is killed, and the next job gets a new one.
    pub fn run(self, job: Job) -> Result<Object, Refusal> {
        let Self { mut child, home } = self;
        let limit = BASE_TIME_LIMIT + TIME_PER_INSTRUCTION * job.size() as u32;
        let answer = child.channel(limit).and_then(|channel| {
            send(channel, &job)?;
            drop(job);
            receive(channel)
        });
        let answer = answer.context("the optimizer process did not answer")?;
        home.with_idle(|idle| idle.push(child));
        match answer {
            Answer::Object(object) => Ok(object),
            Answer::OverBudget => Err(Refusal::OverBudget),
            Answer::Failed(message) => Err(anyhow!(message).into()),
        }
    }
}

/// Serves as the optimizer for the process that started this one, until that process needs it no longer.
///
/// An engine whose optimizer is [`OptimizerPlace::Process`](crate::OptimizerPlace::Process) starts the program named
/// there, which must call this function. That can be the embedder's own program, with an argument to tell the roles
/// apart:
///
/// ```no_run
/// # fn main() -> mimeo::Result<()> {
/// const ROLE: &str = "--serve-optimizer";
/// if std::env::args().nth(1).as_deref() == Some(ROLE) {
///     return mimeo::serve_optimizer();
/// }
/// let mut config = mimeo::Config::new();
/// config.optimizer(mimeo::OptimizerPlace::Process(std::env::current_exe()?, vec![ROLE.into()]));
/// # Ok(())
/// # }
/// ```
///
/// It limits the memory of the calling process, and has the kernel kill that process when its parent ends.
///
/// # Errors
///
/// Fails if standard input is not the socket of an engine.
pub fn serve_optimizer() -> Result<()> {
    let mut socket = child::channel_to_parent()
        .context("the optimizer is started by an engine, with a socket for its standard input")?;
    child::confine_to_parent(MEMORY_LIMIT)?;
    // This also fails if the parent has ended too early for the kernel to act on it.
    send(&mut socket, &GREETING)?;
    loop {
        let job: Job = match receive(&mut socket) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            job => job?,
        };
        let answer = match job.run() {
            Ok(object) => Answer::Object(object),
            Err(Refusal::OverBudget) => Answer::OverBudget,
            Err(refusal) => Answer::Failed(format!("{refusal:#}")),
        };
        send(&mut socket, &answer)?;
    }
}

fn send(socket: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut bytes = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let len = (bytes.len() - 4) as u32;
    bytes[..4].copy_from_slice(&len.to_le_bytes());
    socket.write_all(&bytes)
}

fn receive<T: DeserializeOwned>(socket: &mut impl Read) -> io::Result<T> {
    let mut len = [0; 4];
    socket.read_exact(&mut len)?;
    let len = u32::from_le_bytes(len) as usize;
    if len > LARGEST_MESSAGE {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut bytes = vec![0; len];
    socket.read_exact(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}
