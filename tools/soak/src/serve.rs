//! Loads `vm serve` with good and bad requests, and fails if an answer is wrong or the server grows.

#[path = "../../../vm/tests/wasi/p2/componentize.rs"]
mod componentize;
mod footprint;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use clap::Parser;

use self::footprint::Footprint;

/// The server is measured after each of this many parts, when it has had time to drop its idle instances.
const PARTS: u64 = 10;
/// These fill its pools, and leave its code optimized.
const WARMING_PARTS: u64 = 3;
const SETTLING: Duration = Duration::from_millis(500);
/// How many instances ran at once differs from part to part, and the pools keep what the most of them needed.
const SLACK: Footprint = Footprint { resident_kib: 32 << 10, mappings: 2000, descriptors: 4 };

/// Checks that `vm serve` answers every good request among bad ones, in flat memory and descriptors. Linux only.
///
/// Of 100 requests, one traps, two are abandoned and ten are echoed. One in 10,000 loops until its timeout.
#[derive(Parser)]
struct Options {
    /// The command to test.
    #[arg(long, default_value = "target/release/vm")]
    vm: PathBuf,
    /// For each version of WASI.
    #[arg(long, default_value_t = 1_000_000)]
    requests: u64,
    /// How many clients ask at once.
    #[arg(long, default_value_t = 1000)]
    connections: u32,
    /// The time that a request has.
    #[arg(long, default_value = "5s")]
    timeout: String,
    /// The versions of WASI.
    #[arg(long, value_parser = ["0.2", "0.3"], default_values = ["0.2", "0.3"])]
    wasi: Vec<String>,
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    options.wasi.iter().try_for_each(|version| soak(&options, version).with_context(|| format!("with WASI {version}")))
}

fn soak(options: &Options, version: &str) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let guest = scratch.path().join("guest.wasm");
    fs::write(&guest, if version == "0.2" { componentize::handler() } else { componentize::service() })?;
    let mut command = Command::new(&options.vm);
    command.args(["serve", "--addr=127.0.0.1:0", "--idle-instance-timeout=100ms", "--timeout", &options.timeout]);
    // A trap ends every request in its instance, and an abandoned request keeps its place for a moment.
    command.args([
        "--max-instance-concurrent-reuse-count=1",
        &format!("--max-concurrent-requests={}", 4 * options.connections),
    ]);
    command
        .arg(guest)
        .env("MIMEO_CACHE_DIR", scratch.path().join("cache"))
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let mut server = Server(command.spawn().with_context(|| format!("cannot run {}", options.vm.display()))?);
    let mut log = BufReader::new(server.0.stderr.take().expect("it is piped"));
    let first = line(&mut log)?;
    let address = first.strip_prefix("Serving HTTP on http://").context(first.clone())?.trim_end_matches('/');
    thread::spawn(move || io::copy(&mut log, &mut io::sink()));

    println!("WASI {version}\nrequests  resident  mappings  descriptors  seconds");
    let (start, mut warm) = (Instant::now(), None);
    for part in 1..=PARTS {
        let (next, end) = (AtomicU64::new(options.requests * (part - 1) / PARTS), options.requests * part / PARTS);
        let work = || {
            let (mut connection, numbers) = (None, std::iter::repeat_with(|| next.fetch_add(1, Relaxed)));
            let mut numbers = numbers.take_while(|&number| number < end);
            numbers.try_for_each(|number| {
                ask(address, &mut connection, number).with_context(|| format!("in request {number}"))
            })
        };
        thread::scope(|scope| {
            let clients: Vec<_> = (0..options.connections).map(|_| scope.spawn(work)).collect();
            clients.into_iter().try_for_each(|client| client.join().expect("no client panics"))
        })?;
        thread::sleep(SETTLING);
        let now = Footprint::of(server.0.id())?;
        println!("{end:8} {now} {:8.1}", start.elapsed().as_secs_f64());
        ensure!(part < WARMING_PARTS || now.is_within(SLACK, *warm.get_or_insert(now)), "the server has grown");
    }
    Ok(())
}

/// Makes one request, on the client's connection if that is still open.
fn ask(address: &str, connection: &mut Option<BufReader<TcpStream>>, number: u64) -> Result<()> {
    let mut stream = connection.take().map_or_else(|| TcpStream::connect(address).map(BufReader::new), Ok)?;
    stream.get_ref().set_read_timeout(Some(Duration::from_secs(120)))?;
    let get = |path: &str| format!("GET {path} HTTP/1.1\r\nhost: h\r\n\r\n");
    let post =
        |length: usize, body: &str| format!("POST /echo HTTP/1.1\r\nhost: h\r\ncontent-length: {length}\r\n\r\n{body}");
    let text = format!("{number} ").repeat(number as usize % 1000);
    let (request, expected) = match number % 100 {
        0 if number % 10_000 == 5000 => (get("/loop"), Some((504, "504 Gateway Timeout\n"))),
        1 => (get("/trap"), Some((500, "500 Internal Server Error\n"))),
        2 if number % 200 == 2 => (get("/loop"), None),
        2 => ("GET / HTTP/1.1\r\nho".to_owned(), None),
        3 => (post(100, "part"), None),
        10..20 => (post(text.len(), &text), Some((200, &*text))),
        _ => (get("/"), Some((200, "hello"))),
    };
    stream.get_mut().write_all(request.as_bytes())?;
    let Some(expected) = expected else { return Ok(()) };
    let (status, body) = response(&mut stream)?;
    ensure!((status, &*body) == expected, "expected {}, and got {status}: {body:.100}", expected.0);
    *connection = Some(stream);
    Ok(())
}

fn response(stream: &mut impl BufRead) -> Result<(u16, String)> {
    let (status, mut length) = (line(stream)?.get(9..12).context("there is no status")?.parse()?, None);
    while let Some((name, value)) = line(stream)?.split_once(": ") {
        length = if name == "content-length" { Some(value.parse()?) } else { length };
    }
    let mut body = String::new();
    loop {
        let size = length.map_or_else(|| anyhow::Ok(u64::from_str_radix(&line(stream)?, 16)?), Ok)?;
        stream.by_ref().take(size).read_to_string(&mut body)?;
        if length.is_some() || line(stream)?.is_empty() && size == 0 {
            return Ok((status, body));
        }
    }
}

fn line(stream: &mut impl BufRead) -> Result<String> {
    let mut line = String::new();
    ensure!(stream.read_line(&mut line)? > 0, "the server has hung up");
    Ok(line.trim_end().to_owned())
}
