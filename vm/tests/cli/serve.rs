//! `vm serve`, on the loopback interface.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, ChildStderr, ChildStdout};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::componentize::{componentize, handler, service};
use crate::scratch::*;

struct Server {
    process: Child,
    address: String,
    stdout: BufReader<ChildStdout>,
    stderr: BufReader<ChildStderr>,
    _scratch: Scratch,
}

impl Server {
    fn start(options: &str) -> Self {
        Self::of(handler(), options)
    }

    /// One for each version of WASI.
    fn both(options: &str) -> impl Iterator<Item = Self> {
        [handler(), service()].into_iter().map(move |component| Self::of(component, options))
    }

    fn of(component: Vec<u8>, options: &str) -> Self {
        let scratch = Scratch::with("app.wasm", component);
        let mut process = scratch.command(&format!("serve --addr 127.0.0.1:0 {options} app.wasm")).spawn().unwrap();
        let (stdout, stderr) =
            (BufReader::new(process.stdout.take().unwrap()), BufReader::new(process.stderr.take().unwrap()));
        let mut server = Self { process, address: String::new(), stdout, stderr, _scratch: scratch };
        let first = line(&mut server.stderr);
        server.address =
            first.strip_prefix("Serving HTTP on http://").expect(&first).trim_end_matches("/\n").to_owned();
        server
    }

    fn send(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    fn ask(&self, path: &str) -> TcpStream {
        self.send(&format!("GET {path} HTTP/1.0\r\nhost: h\r\n\r\n"))
    }

    fn get(&self, path: &str) -> (u16, String) {
        reply(self.ask(path))
    }

    /// Returns once the guest is in its endless loop.
    fn occupy(&mut self) -> TcpStream {
        let stream = self.ask("/loop");
        assert!(line(&mut self.stdout).ends_with("busy\n"));
        stream
    }

    /// Returns once the guest waits for the request's one byte.
    fn stall(&mut self) -> TcpStream {
        let stream = self.send("POST /wait HTTP/1.0\r\nhost: h\r\ncontent-length: 1\r\n\r\n");
        assert!(line(&mut self.stdout).ends_with("busy\n"));
        // Its instance makes its next offer a moment later.
        thread::sleep(Duration::from_millis(200));
        stream
    }

    fn signal(&self) {
        kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
    }

    /// Ends it as an operator would, and gives the rest of its output.
    fn stop(mut self) -> (String, String) {
        self.signal();
        let output = (io::read_to_string(&mut self.stdout).unwrap(), io::read_to_string(&mut self.stderr).unwrap());
        assert!(self.process.wait().unwrap().success(), "{output:?}");
        output
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = (self.process.kill(), self.process.wait());
    }
}

fn line(reader: &mut impl BufRead) -> String {
    let mut line = String::new();
    reader.read_line(&mut line).unwrap();
    line
}

/// What arrives before the connection is closed, or reset.
fn rest(mut stream: impl Read) -> String {
    let mut bytes = Vec::new();
    _ = stream.read_to_end(&mut bytes);
    String::from_utf8(bytes).unwrap()
}

fn reply(stream: impl Read) -> (u16, String) {
    let text = rest(stream);
    (text[9..12].parse().unwrap(), text.split_once("\r\n\r\n").unwrap().1.to_owned())
}

fn ok(body: &str) -> (u16, String) {
    (200, body.to_owned())
}

#[test]
fn each_request_has_a_fresh_instance_on_every_tier() {
    for tier in TIERS {
        let server = Server::start(&format!("--tier {tier}"));
        assert_eq!(["/", "/count", "/count"].map(|path| server.get(path)), ["hello", "1", "1"].map(ok));
    }
}

#[test]
fn an_instance_is_reused_as_often_as_allowed_and_not_after_a_trap() {
    let server = Server::start("--max-instance-reuse-count 3 --idle-instance-timeout 1h");
    // A handler that has not returned when its response arrives is not free yet, so a count may start again.
    let counts: Vec<_> = (0..30).map(|_| server.get("/count").1).collect();
    assert_eq!(counts.iter().max().unwrap(), "3");
    assert!((0..30).all(|_| server.get("/trap").0 == 500));
    assert_eq!(server.get("/count"), ok("1"));
}

#[test]
fn a_service_is_reused_as_often_as_allowed_and_not_after_a_trap_on_every_tier() {
    for tier in TIERS {
        let server =
            Server::of(service(), &format!("--tier {tier} --max-instance-reuse-count 3 --idle-instance-timeout 1h"));
        let counts: Vec<_> = (0..30).map(|_| server.get("/count").1).collect();
        assert_eq!(counts.iter().max().unwrap(), "3");
        assert!((0..30).all(|_| server.get("/trap").0 == 500));
        assert_eq!(server.get("/count"), ok("1"));
    }
}

#[test]
fn an_idle_service_is_dropped_without_a_word() {
    let server = Server::of(service(), "--idle-instance-timeout 50ms");
    assert_eq!(server.get("/count"), ok("1"));
    thread::sleep(Duration::from_millis(500));
    assert_eq!(server.get("/count"), ok("1"));
    assert_eq!(server.stop().1.lines().count(), 1);
}

#[test]
fn a_service_that_waits_takes_as_many_requests_as_allowed() {
    for (options, count) in [("", "2"), ("--max-instance-concurrent-reuse-count 1", "1")] {
        let mut server = Server::of(service(), options);
        let mut stalled = server.stall();
        assert_eq!(server.get("/count"), ok("1"));
        stalled.write_all(b"x").unwrap();
        assert_eq!(reply(stalled), ok(count));
    }
}

#[test]
fn a_request_that_times_out_while_it_waits_leaves_the_others_in_its_instance() {
    let mut server = Server::of(service(), "--timeout 2s");
    let first = server.stall();
    thread::sleep(Duration::from_secs(1));
    let mut second = server.stall();
    assert!(line(&mut BufReader::new(&first)).contains(" 504 "));
    second.write_all(b"x").unwrap();
    assert_eq!(reply(second).0, 200);
}

#[test]
fn each_request_to_a_service_has_its_own_fuel_and_its_failure_is_logged() {
    let server = Server::of(service(), "--fuel 1000");
    assert!((0..50).all(|_| server.get("/") == ok("hello")));
    assert_eq!(["/trap", "/nothing", "/loop", "/"].map(|path| server.get(path).0), [500, 500, 500, 200]);
    let phrases =
        ["GET /trap: wasm trap: ", "GET /nothing: the guest answered with the error DnsTimeout", "all fuel consumed"];
    assert_mentions(&server.stop().1, &phrases);
}

#[test]
fn a_large_body_streams_both_ways() {
    for server in Server::both("") {
        let body = "0123456789".repeat(1 << 20);
        let stream = server.send(&format!("POST /echo HTTP/1.0\r\nhost: h\r\ncontent-length: {}\r\n\r\n", body.len()));
        thread::scope(|scope| {
            scope.spawn(|| (&stream).write_all(body.as_bytes()).unwrap());
            assert!(reply(&stream) == ok(&body));
        });
    }
}

#[test]
fn cleartext_http_2_is_served() {
    let server = Server::start("");
    let frame = |kind: u8, flags: u8, id: u8, payload: &[u8]| {
        [&[0, 0, payload.len() as u8, kind, flags, 0, 0, 0, id], payload].concat()
    };
    let mut stream = server.send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
    // Empty settings, and then `GET http://h/` from the static table.
    stream.write_all(&[frame(4, 0, 0, b""), frame(1, 5, 1, b"\x82\x86\x84\x01\x01h")].concat()).unwrap();
    let next_frame = |_| {
        let mut head = [0; 9];
        stream.read_exact(&mut head).unwrap();
        let mut payload = vec![0; u16::from_be_bytes([head[1], head[2]]).into()];
        stream.read_exact(&mut payload).unwrap();
        (head[3] == 0).then_some(payload)
    };
    assert_eq!((0..20).find_map(next_frame).unwrap(), b"hello");
}

#[test]
fn a_guests_failure_is_logged_and_costs_only_its_request() {
    let server = Server::start("--fuel 100000");
    assert_eq!(["/trap", "/nothing", "/loop", "/"].map(|path| server.get(path).0), [500, 500, 500, 200]);
    let phrases =
        ["GET /trap: wasm trap: ", "handle", "GET /nothing: the guest returned without an answer", "all fuel consumed"];
    assert_mentions(&server.stop().1, &phrases);
}

#[test]
fn a_timeout_gives_504_or_cuts_off_a_response_that_has_begun() {
    for server in Server::both("--timeout 500ms") {
        let midway = server.send("GET /midway HTTP/1.1\r\nhost: h\r\n\r\n");
        assert_eq!(server.get("/loop").0, 504);
        assert!(!rest(midway).ends_with("\r\n0\r\n\r\n"));
        assert_mentions(
            &server.stop().1,
            &["GET /loop: wasm trap: timeout", "GET /midway: wasm trap: timeout", "spin"],
        );
    }
}

#[test]
fn endless_loops_hold_up_no_other_request() {
    for mut server in Server::both("--timeout 1h") {
        let _loops: Vec<_> = (0..=thread::available_parallelism().unwrap().get()).map(|_| server.occupy()).collect();
        assert_eq!(server.get("/"), ok("hello"));
    }
}

#[test]
fn requests_are_bounded_and_a_client_that_leaves_frees_its_place() {
    for mut server in Server::both("--timeout 1h --max-concurrent-requests 1") {
        let stream = server.occupy();
        assert_eq!(server.get("/").0, 503);
        drop(stream);
        assert!((0..5000).any(|_| server.get("/") == ok("hello")));
    }
}

#[test]
fn connections_are_bounded() {
    let mut server = Server::start("--timeout 1h --max-concurrent-connections 1");
    let _stream = server.occupy();
    assert_eq!(reply(server.send("")).0, 503);
}

#[test]
fn idle_and_slow_connections_are_closed() {
    let server = Server::start("--idle-timeout 200ms");
    let streams = ["", "GET / HTTP/1.1\r\nhost:"].map(|text| server.send(text));
    assert_eq!(streams.map(rest), ["", ""]);
}

#[test]
fn bad_requests_are_refused() {
    let server = Server::start("--max-header-size 8KiB");
    assert_eq!(reply(server.send(&format!("GET / HTTP/1.1\r\nhost: h\r\nx: {}\r\n\r\n", "x".repeat(20_000)))).0, 431);
    assert_eq!(reply(server.send("GET / HTTP/1.0\r\n\r\n")).0, 400);
    assert_eq!(reply(server.send("nonsense\r\n\r\n")).0, 400);
}

#[test]
fn the_limit_on_headers_is_exact() {
    let server = Server::start("--max-header-size 10000");
    let status_for = |size: usize| {
        let head = |value: &str| format!("GET / HTTP/1.0\r\nhost: h\r\nx: {value}\r\n\r\n");
        reply(server.send(&head(&"x".repeat(size - head("").len())))).0
    };
    assert_eq!([10_000, 10_001, 11_000].map(status_for), [200, 431, 431]);
}

#[test]
fn a_signal_lets_a_request_in_flight_finish() {
    for mut server in Server::both("") {
        let mut stream = BufReader::new(server.send("POST /echo HTTP/1.0\r\nhost: h\r\ncontent-length: 4\r\n\r\nab"));
        assert!(line(&mut stream).contains("200"));
        server.signal();
        assert!(line(&mut server.stderr).starts_with("finishing"));
        stream.get_mut().write_all(b"cd").unwrap();
        assert!(rest(stream).ends_with("\r\n\r\nabcd"));
        assert!(server.process.wait().unwrap().success());
    }
}

#[test]
fn a_second_signal_does_not_wait() {
    let mut server = Server::start("--timeout 1h");
    let _stream = server.occupy();
    server.signal();
    assert!(line(&mut server.stderr).starts_with("finishing"));
    server.stop();
}

#[test]
fn a_guests_output_is_named_and_stays_text() {
    for (options, output) in
        [("", "stdout [0] :: one\nstdout [0] :: \\u{1b}[2Jtwo\n"), ("--no-logging-prefix", "one\n\x1b[2Jtwo")]
    {
        let server = Server::start(options);
        assert_eq!(server.get("/print"), ok("hello"));
        assert_eq!(server.stop().0, output);
    }
}

#[test]
fn a_request_to_another_server_needs_a_grant() {
    let other = Server::start("");
    for (options, to_itself, to_another) in
        [("", "hello", "failed"), ("-S http", "hello", "hello"), ("-S http=n", "failed", "failed")]
    {
        for server in Server::both(options) {
            let replies = [&server, &other].map(|target| server.get(&format!("/relay?{}", target.address)));
            assert_eq!(replies, [to_itself, to_another].map(ok), "{options}");
            assert_eq!(server.stop().1.contains("`-S http` grants"), to_another == "failed");
        }
    }
}

#[test]
fn a_command_sends_requests_only_with_a_grant() {
    let module =
        include_str!("../wasi/p2/handler.wat").replace("(export \"wasi:http/incoming-handler@0.2.12#handle\")", "");
    let fetch = r#"(func (export "fetch") (param i32 i32) (result i32) (call $fetch (local.get 0) (local.get 1)))"#;
    let world = "export fetch: func(host: string) -> bool;";
    let (server, scratch) = (Server::start(""), Scratch::with("app.wasm", componentize(world, &(module + fetch))));
    let run = |options| scratch.vm(&format!("{options} --invoke fetch(\"{}\") app.wasm", server.address)).stdout;
    assert_eq!([run("-S http"), run("-S inherit-network")], ["true\n", "false\n"]);
}

#[test]
fn what_cannot_be_served_is_explained() {
    let scratch = Scratch::with("app.wasm", handler()).and("m.wat", "(module)").and("c.wat", "(component)");
    scratch.vm("serve m.wat").assert_fails(1, &["m.wat: this is a module"]);
    scratch.vm("serve c.wat").assert_fails(1, &["c.wat: there is no `wasi:http/incoming-handler@0.2`"]);
    scratch.vm("serve --dir missing app.wasm").assert_fails(1, &["cannot grant directory missing"]);
    scratch.vm("run app.wasm").assert_fails(1, &["`vm serve`"]);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    scratch.vm(&format!("serve --addr {address} app.wasm")).assert_fails(1, &["cannot listen on", &address]);
}

#[test]
fn options_set_headers_and_let_a_connection_end_the_server() {
    let mut server = Server::start("-H host:given --shutdown-addr 127.0.0.1:0");
    assert_eq!(reply(server.send("GET / HTTP/1.0\r\n\r\n")), ok("hello"));
    let second = line(&mut server.stderr);
    let address = second.strip_prefix("Listening for shutdown on tcp://").expect(&second).trim_end_matches("/\n");
    TcpStream::connect(address).unwrap();
    assert!(server.process.wait().unwrap().success());
}

#[test]
fn a_response_that_is_passed_on_lasts_as_long_as_the_timeout_says() {
    for (options, is_whole) in [("--idle-timeout 200ms", true), ("--timeout 2s", false)] {
        let (server, other) =
            (Server::of(service(), &format!("-S http {options}")), TcpListener::bind("127.0.0.1:0").unwrap());
        let mut stream = BufReader::new(server.ask(&format!("/relay?{}", other.local_addr().unwrap())));
        let (mut source, _) = other.accept().unwrap();
        BufReader::new(&source).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
        source.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\nab").unwrap();
        assert!(line(&mut stream).contains("200"));
        thread::sleep(Duration::from_secs(3));
        _ = source.write_all(b"cd");
        assert_eq!(rest(stream).ends_with("\r\n\r\nabcd"), is_whole, "{options}");
    }
}
