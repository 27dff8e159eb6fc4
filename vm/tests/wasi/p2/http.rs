//! `wasi:http`, against servers on the loopback interface.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread::{self, JoinHandle};

use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::{HeaderMap, Request, Response};
use mimeo::component::{Component, Linker, Resource, ResourceTable};
use mimeo::http::p2::bindings::http::outgoing_handler::Host as _;
use mimeo::http::p2::bindings::http::types::*;
use mimeo::http::p2::bindings::{Proxy, sync};
use mimeo::http::{self, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView};
use mimeo::wasi::p2::{Pollable, StreamError};
use mimeo::wasi::{WasiCtx, WasiCtxView, WasiView};
use mimeo::{Engine, Store};
use tokio::sync::oneshot;

use super::componentize::handler;
use super::guest::{block_on, code, lend};

#[derive(Default)]
pub struct State {
    wasi: WasiCtx,
    pub http: WasiHttpCtx,
    table: ResourceTable,
    mock: Option<Mock>,
}

/// Answers each request with its address.
struct Mock;

type Boxed<T> = Box<dyn Future<Output = http::Result<T>> + Send>;

impl WasiHttpHooks for Mock {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        _: Option<http::RequestOptions>,
        done: Boxed<()>,
    ) -> Boxed<(Response<WasiBody>, Boxed<()>)> {
        let body = Full::from(request.uri().to_string()).map_err(Into::into).boxed_unsync();
        Box::new(async { Ok((Response::new(body), done)) })
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let hooks = self.mock.as_mut().map_or_else(Default::default, |mock| mock as &mut dyn WasiHttpHooks);
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks }
    }
}

impl State {
    pub fn mocked() -> Self {
        Self { mock: Some(Mock), ..Self::default() }
    }

    fn fields(&mut self, entries: &[(&str, &str)]) -> Resource<Fields> {
        self.http().from_list(entries.iter().map(|&(name, value)| (name.into(), value.into())).collect()).unwrap()
    }

    fn request(&mut self, scheme: Scheme, authority: &str) -> Resource<OutgoingRequest> {
        let headers = self.fields(&[("x-word", "tea")]);
        let request = HostOutgoingRequest::new(&mut self.http(), headers).unwrap();
        self.http().set_scheme(lend(&request), Some(scheme)).unwrap().unwrap();
        self.http().set_authority(lend(&request), Some(authority.into())).unwrap().unwrap();
        self.http().set_path_with_query(lend(&request), Some("?q".into())).unwrap().unwrap();
        request
    }

    fn wait_for<T: Pollable>(&mut self, resource: &Resource<T>) {
        block_on(mimeo::wasi::runtime::within(self.table.get_mut(resource).unwrap().ready()));
    }

    fn fetch(
        &mut self,
        request: Resource<OutgoingRequest>,
        options: Option<Resource<RequestOptions>>,
    ) -> Result<Resource<IncomingResponse>, ErrorCode> {
        let future = self.http().handle(request, options).unwrap();
        self.wait_for(&future);
        let response = HostFutureIncomingResponse::get(&mut self.http(), lend(&future)).unwrap().unwrap().unwrap();
        assert!(matches!(HostFutureIncomingResponse::get(&mut self.http(), future).unwrap(), Some(Err(()))));
        response
    }

    /// All that can be read, and what the body ends with.
    fn read(&mut self, response: Resource<IncomingResponse>) -> (Vec<u8>, Result<Option<Resource<Fields>>, ErrorCode>) {
        let body = HostIncomingResponse::consume(&mut self.http(), response).unwrap().unwrap();
        let (stream, mut text) = (self.http().stream(lend(&body)).unwrap().unwrap(), Vec::new());
        while let Ok(bytes) = self.table.get_mut(&stream).unwrap().read(3) {
            text.extend(bytes);
            self.wait_for(&stream);
        }
        self.table.delete(stream).unwrap();
        let trailers = HostIncomingBody::finish(&mut self.http(), body).unwrap();
        self.wait_for(&trailers);
        (text, HostFutureTrailers::get(&mut self.http(), trailers).unwrap().unwrap().unwrap())
    }

    /// A response that has been given to the host, with its body's two ends.
    fn respond(&mut self, headers: &[(&str, &str)]) -> (Resource<OutgoingBody>, WasiBody) {
        let (headers, (sender, mut receiver)) = (self.fields(headers), oneshot::channel());
        let mut view = self.http();
        let (response, place) =
            (HostOutgoingResponse::new(&mut view, headers).unwrap(), view.new_response_outparam(sender).unwrap());
        let body = HostOutgoingResponse::body(&mut view, lend(&response)).unwrap().unwrap();
        assert!(HostOutgoingResponse::body(&mut view, lend(&response)).unwrap().is_err());
        HostResponseOutparam::set(&mut view, place, Ok(response)).unwrap();
        (body, receiver.try_recv().unwrap().unwrap().into_body())
    }
}

/// Reads one request's headers, which the thread gives, and sends `reply`. The connection lasts until the thread is joined.
fn server(reply: &'static str) -> (String, JoinHandle<(Vec<String>, std::net::TcpStream)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let serve = move || {
        let (mut stream, _) = listener.accept().unwrap();
        let head = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        stream.write_all(reply.as_bytes()).unwrap();
        (head, stream)
    };
    (address, thread::spawn(serve))
}

#[test]
fn a_request_is_sent_and_its_response_read_to_the_trailers() {
    let (address, server) = server(
        "HTTP/1.1 201 Created\r\nx-a: 1\r\ntransfer-encoding: chunked\r\n\r\n4\r\nsome\r\n5\r\n text\r\n0\r\nx-b: 2\r\n\r\n",
    );
    let mut state = State::default();
    let request = state.request(Scheme::Http, &address);
    let response = state.fetch(request, None).unwrap();
    assert_eq!(state.http().status(lend(&response)).unwrap(), 201);
    let headers = HostIncomingResponse::headers(&mut state.http(), lend(&response)).unwrap();
    assert_eq!(state.http().entries(headers).unwrap(), [("x-a".into(), b"1".into())]);
    let (text, trailers) = state.read(response);
    assert_eq!(text, b"some text");
    assert_eq!(state.http().entries(trailers.unwrap().unwrap()).unwrap(), [("x-b".into(), b"2".into())]);
    assert_eq!(server.join().unwrap().0, ["GET /?q HTTP/1.1", "x-word: tea", &format!("host: {address}")]);
}

#[test]
fn each_way_in_which_a_server_fails_has_its_code() {
    let mut state = State::default();
    let mut fetch = |scheme, reply, first_byte, between_bytes| {
        let (address, server) = server(reply);
        let (request, options) = (state.request(scheme, &address), HostRequestOptions::new(&mut state.http()).unwrap());
        state.http().set_first_byte_timeout(lend(&options), first_byte).unwrap().unwrap();
        state.http().set_between_bytes_timeout(lend(&options), between_bytes).unwrap().unwrap();
        // With no timeout to try, the server hangs up when it has replied.
        let _held = Some(server).filter(|_| first_byte.or(between_bytes).is_some());
        let error = state.fetch(request, Some(options)).and_then(|response| state.read(response).1).unwrap_err();
        format!("{error:?}")
    };
    const PART: &str = "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\npart";
    assert!(fetch(Scheme::Http, "", Some(20_000_000), None).ends_with("ConnectionReadTimeout"));
    assert!(fetch(Scheme::Http, PART, None, Some(20_000_000)).ends_with("ConnectionReadTimeout"));
    assert!(fetch(Scheme::Http, PART, None, None).ends_with("ConnectionTerminated"));
    assert!(fetch(Scheme::Http, "nonsense\r\n\r\n", None, None).ends_with("HttpProtocolError"));
    assert!(fetch(Scheme::Https, "this is no handshake", None, None).ends_with("TlsProtocolError"));
}

#[test]
fn a_guests_text_cannot_change_a_messages_structure() {
    let mut state = State::default();
    let (fields, request) = (state.fields(&[]), state.request(Scheme::Http, "localhost"));
    let mut view = state.http();
    for (name, value) in [("a", "1\r\nb: 2"), ("a: 1\r\nb", "2"), ("", "1"), ("a", "\0")] {
        assert!(matches!(code(view.append(lend(&fields), name.into(), value.into())), HeaderError::InvalidSyntax));
    }
    assert!(matches!(code(view.append(lend(&fields), "Transfer-Encoding".into(), vec![])), HeaderError::Forbidden));
    for path in ["/ HTTP/1.1\r\n", "/a b", "no-slash"] {
        assert!(view.set_path_with_query(lend(&request), Some(path.into())).unwrap().is_err(), "{path}");
    }
    for authority in [
        "localhost\r\n",
        "user@localhost",
        "localhost:99999",
        "localhost/path",
        "[localhost]",
        "[127.0.0.1]:1",
        "[::1]x:1",
    ] {
        assert!(view.set_authority(lend(&request), Some(authority.into())).unwrap().is_err(), "{authority}");
    }
    assert!(view.set_authority(lend(&request), Some("[::1]:1".into())).unwrap().is_ok());
    assert!(view.set_method(lend(&request), Method::Other("GET /".into())).unwrap().is_err());
}

#[test]
fn a_messages_headers_are_immutable_and_their_copy_is_not() {
    let mut state = State::default();
    let request = state.request(Scheme::Http, "localhost");
    let mut view = state.http();
    let headers = HostOutgoingRequest::headers(&mut view, request).unwrap();
    assert!(matches!(code(view.delete(lend(&headers), "x-word".into())), HeaderError::Immutable));
    let copy = HostFields::clone(&mut view, lend(&headers)).unwrap();
    HostFields::set(&mut view, lend(&copy), "X-Word".into(), vec![b"a".into(), b"b".into()]).unwrap();
    assert_eq!(HostFields::get(&mut view, copy, "x-WORD".into()).unwrap(), [b"a", b"b"]);
    assert_eq!(HostFields::get(&mut view, headers, "x-word".into()).unwrap(), [b"tea"]);
}

#[test]
fn fields_and_messages_are_bounded() {
    let mut state = State::default();
    state.http.set_field_size_limit(1000);
    let large = state.fields(&[("a", &"x".repeat(800))]);
    let mut view = state.http();
    assert!(view.append(lend(&large), "b".into(), vec![b'x'; 200]).unwrap_err().downcast().is_err());
    let mut grow_a_copy = || {
        let copy = HostFields::clone(&mut view, lend(&large)).unwrap();
        view.append(copy, "b".into(), vec![]).is_ok()
    };
    assert_eq!((0..1000).take_while(|_| grow_a_copy()).count(), 136);
    let mut make_a_request = || {
        let headers = HostFields::new(&mut view).unwrap();
        HostOutgoingRequest::new(&mut view, headers).is_ok()
    };
    assert_eq!((0..9999).take_while(|_| make_a_request()).count(), 1024);
}

#[test]
fn a_body_takes_no_more_than_its_reader_does() {
    let mut state = State::default();
    let (body, mut frames) = state.respond(&[]);
    let stream = state.http().write(lend(&body)).unwrap().unwrap();
    let writer = state.table.get_mut(&stream).unwrap();
    let permit = writer.check_write().unwrap();
    writer.write(vec![1; permit].into()).unwrap();
    assert_eq!(writer.check_write().unwrap(), 0);
    assert_eq!(block_on(frames.frame()).unwrap().unwrap().into_data().unwrap().len(), permit);
    assert_eq!(writer.check_write().unwrap(), permit);
    drop(frames);
    assert!(matches!(writer.check_write(), Err(StreamError::Closed)));
}

#[test]
fn a_body_is_whole_only_if_it_is_finished_at_its_promised_length() {
    let send = |text: &'static str, finishes: bool| {
        let mut state = State::default();
        let ((body, frames), trailers) = (state.respond(&[("content-length", "2")]), state.fields(&[("t", "1")]));
        let stream = state.http().write(lend(&body)).unwrap().unwrap();
        let written = state.table.delete(stream).unwrap().write(text.into()).is_ok();
        let finished = finishes && HostOutgoingBody::finish(&mut state.http(), body, Some(trailers)).is_ok();
        drop(state);
        (written, finished, block_on(frames.collect()).ok().map(|whole| whole.trailers().map(HeaderMap::len)))
    };
    assert_eq!(send("ab", true), (true, true, Some(Some(1))));
    assert_eq!(
        [send("ab", false), send("a", true), send("abc", true)],
        [(true, false, None), (true, false, None), (false, false, None)]
    );
}

#[test]
fn a_proxy_answers_with_what_the_embedders_hook_gives_it() {
    let component = Component::new(&Engine::default(), handler()).unwrap();
    for is_async in [false, true] {
        let mut store = Store::new(component.engine(), State::mocked());
        let (mut linker, (sender, receiver)) = (Linker::new(store.engine()), oneshot::channel());
        let request = Request::get("http://localhost/relay?localhost:1").body(Full::<Bytes>::default()).unwrap();
        let request = store.data_mut().http().new_incoming_request(Scheme::Http, request).unwrap();
        let place = store.data_mut().http().new_response_outparam(sender).unwrap();
        if is_async {
            http::p2::add_to_linker_async(&mut linker).unwrap();
            let proxy = block_on(Proxy::instantiate_async(&mut store, &component, &linker)).unwrap();
            block_on(proxy.wasi_http_incoming_handler().call_handle(&mut store, request, place)).unwrap();
        } else {
            http::p2::add_to_linker_sync(&mut linker).unwrap();
            let proxy = sync::Proxy::instantiate(&mut store, &component, &linker).unwrap();
            proxy.wasi_http_incoming_handler().call_handle(&mut store, request, place).unwrap();
        }
        let body = block_on(receiver).unwrap().unwrap().into_body();
        assert_eq!(block_on(body.collect()).unwrap().to_bytes(), "http://localhost:1/hello");
    }
}

#[test]
fn the_headers_that_a_guest_keeps_of_its_responses_are_bounded() {
    struct Verbose;

    impl WasiHttpHooks for Verbose {
        fn send_request(
            &mut self,
            _: Request<WasiBody>,
            _: Option<http::RequestOptions>,
            done: Boxed<()>,
        ) -> Boxed<(Response<WasiBody>, Boxed<()>)> {
            let response = Response::builder().header("a", "x".repeat(1 << 20)).body(WasiBody::default()).unwrap();
            Box::new(async { Ok((response, done)) })
        }
    }

    let mut state = State::default();
    let fetch_headers = |state: &mut State| {
        let request = state.request(Scheme::Http, "localhost");
        let future = WasiHttpCtxView { hooks: &mut Verbose, ..state.http() }.handle(request, None).unwrap();
        state.wait_for(&future);
        let response = HostFutureIncomingResponse::get(&mut state.http(), future).unwrap().unwrap().unwrap().ok()?;
        let headers = HostIncomingResponse::headers(&mut state.http(), lend(&response)).unwrap();
        HostIncomingResponse::drop(&mut state.http(), response).unwrap();
        Some(headers)
    };
    let mut kept: Vec<_> = (0..40).map_while(|_| fetch_headers(&mut state)).collect();
    assert_eq!(kept.len(), 31);
    HostFields::drop(&mut state.http(), kept.remove(0)).unwrap();
    assert!(fetch_headers(&mut state).is_some());
}

#[test]
fn a_request_that_is_dropped_counts_until_its_lookup_has_ended() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(1).build().unwrap();
    // Every lookup waits behind this, and the requests are gone before one could connect.
    let (release, released) = std::sync::mpsc::channel::<()>();
    runtime.spawn_blocking(move || released.recv());
    runtime.block_on(async move {
        let mut state = State::default();
        for _ in 0..256 {
            let request = state.request(Scheme::Http, "localhost:1");
            let future = state.http().handle(request, None).unwrap();
            tokio::task::yield_now().await;
            HostFutureIncomingResponse::drop(&mut state.http(), future).unwrap();
            tokio::task::yield_now().await;
        }
        let request = state.request(Scheme::Http, "localhost:1");
        assert!(matches!(code(state.http().handle(request, None)), ErrorCode::ConnectionLimitReached));
        drop(release);
        tokio::task::spawn_blocking(|| ()).await.unwrap();
        state.mock = Some(Mock);
        let request = state.request(Scheme::Http, "localhost:1");
        assert!(state.http().handle(request, None).is_ok());
    });
}
