//! `wasi:http` 0.3.

use std::convert::Infallible;
use std::future::ready;

use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use mimeo::component::{Component, Linker, Resource};
use mimeo::http::p3::bindings::Service;
use mimeo::http::p3::bindings::http::client::HostWithStore as _;
use mimeo::http::p3::bindings::http::types::{
    ErrorCode, Fields, HeaderError, HostFields, HostRequest, HostRequestWithStore, HostResponseWithStore,
};
use mimeo::http::{WasiHttp, WasiHttpView, p3};

use super::*;
use crate::p2::componentize::service;
use crate::p2::guest::{code, lend};
use crate::p2::http::State;

type Http = Accessor<State, WasiHttp>;

fn with_http<R>(test: impl AsyncFnOnce(&Http) -> R) -> R {
    let mut store = Store::new(&Engine::default(), State::mocked());
    block_on(store.run_concurrent(async |store| test(&store.with_getter::<WasiHttp>(State::http)).await)).unwrap()
}

fn fields(http: &Http, name: &str, value: &str) -> Resource<Fields> {
    http.with(|mut host| host.get().from_list(vec![(name.into(), value.into())])).unwrap().unwrap()
}

fn resolved<V: Lift + mimeo::component::Lower + 'static>(http: &Http, value: V) -> FutureReader<V> {
    http.with(|store| FutureReader::new(store, ready(Ok::<_, Infallible>(value)))).unwrap()
}

#[test]
fn a_service_streams_the_embedders_body_back_and_relays_through_its_hook() {
    let component = Component::new(&Engine::default(), service()).unwrap();
    let (mut store, mut linker) = (Store::new(component.engine(), State::mocked()), Linker::new(component.engine()));
    mimeo::wasi::p3::add_to_linker(&mut linker).and_then(|()| p3::add_to_linker(&mut linker)).unwrap();
    let service = block_on(Service::instantiate_async(&mut store, &component, &linker)).unwrap();
    let large = "x".repeat(1 << 20);
    for (path, expected) in [("/echo", &*large), ("/relay?localhost:1", "http://localhost:1/hello"), ("/", "hello")] {
        let request = hyper::Request::post(format!("http://localhost{path}")).body(Full::<Bytes>::from(large.clone()));
        let (request, _) = p3::Request::from_http(store.data_mut().http().hooks, request.unwrap());
        let answer = store.run_concurrent(async |store| {
            let response = service.handle(store, request).await.unwrap().unwrap();
            let response = store.with(|store| response.into_http(store, async { Ok(()) })).unwrap();
            response.into_body().collect().await.unwrap().to_bytes()
        });
        assert!(block_on(answer).unwrap() == expected, "{path}");
    }
}

#[test]
fn a_body_is_whole_only_with_its_promised_length_and_good_trailers() {
    let send = |text: &str, has_trailers: bool| {
        with_http(async |http| {
            let trailers = if has_trailers { Ok(Some(fields(http, "t", "1"))) } else { Err(ErrorCode::LoopDetected) };
            let (headers, contents, trailers) =
                (fields(http, "content-length", "2"), stream(http, text), resolved(http, trailers));
            let made =
                http.with(|host| <WasiHttp as HostResponseWithStore<_>>::new(host, headers, Some(contents), trailers));
            let (response, sent) = made.unwrap();
            let response =
                http.with(|mut host| host.get().table.delete(response).unwrap().into_http(host, async { Ok(()) }));
            let body = response.unwrap().into_body().collect().await;
            (body.ok().map(|whole| whole.trailers().unwrap().len()), format!("{:?}", value(http, sent).await))
        })
    };
    assert_eq!(send("ab", true), (Some(1), "Ok(())".into()));
    assert_eq!(send("a", true), (None, "Err(HttpResponseBodySize(Some(1)))".into()));
    assert_eq!(send("abc", true), (None, "Err(HttpResponseBodySize(Some(3)))".into()));
    assert_eq!(send("ab", false), (None, "Err(LoopDetected)".into()));
}

#[test]
fn a_request_that_names_a_user_is_not_sent_and_its_maker_learns_so() {
    with_http(async |http| {
        let (headers, trailers) = (fields(http, "a", "1"), resolved(http, Ok(None)));
        let made = http.with(|host| <WasiHttp as HostRequestWithStore<_>>::new(host, headers, None, trailers, None));
        let (request, sent) = made.unwrap();
        http.with(|mut host| {
            let mut view = host.get();
            assert!(view.set_path_with_query(lend(&request), Some("/ HTTP/1.1\r\n".into())).unwrap().is_err());
            view.set_authority(lend(&request), Some("user@localhost".into())).unwrap().unwrap();
        });
        assert!(matches!(code(WasiHttp::send(http, request).await), ErrorCode::HttpRequestUriInvalid));
        assert!(matches!(value(http, sent).await, Err(ErrorCode::HttpRequestUriInvalid)));
    });
}

#[test]
fn fields_that_would_grow_too_large_stay_as_they_are() {
    with_http(async |http| {
        http.with(|mut host| host.get().ctx.set_field_size_limit(1000));
        let fields = fields(http, "a", "1");
        http.with(|mut host| {
            let mut view = host.get();
            let outcome = view.set(lend(&fields), "a".into(), vec![vec![b'x'; 600]; 2]).unwrap();
            assert!(matches!(outcome, Err(HeaderError::SizeExceeded)));
            assert_eq!(view.get_and_delete(lend(&fields), "A".into()).unwrap().unwrap(), [b"1"]);
            assert!(view.copy_all(fields).unwrap().is_empty());
        });
    });
}

#[test]
fn the_host_keeps_only_the_start_of_an_errors_text() {
    for is_verdict in [false, true] {
        with_http(async |http| {
            let long = || ErrorCode::InternalError(Some("€".repeat(10_000)));
            let (headers, trailers) = (fields(http, "a", "1"), resolved(http, Err(long())));
            let made = http.with(|host| <WasiHttp as HostResponseWithStore<_>>::new(host, headers, None, trailers));
            let (response, sent) = made.unwrap();
            if is_verdict {
                let verdict = resolved(http, Err(long()));
                http.with(|host| <WasiHttp as HostResponseWithStore<_>>::consume_body(host, response, verdict))
                    .unwrap();
            } else {
                http.with(|mut host| host.get().table.delete(response).unwrap().into_http(host, async { Ok(()) }))
                    .unwrap();
            }
            let told = value(http, sent).await;
            assert!(matches!(told, Err(ErrorCode::InternalError(Some(text))) if text == "€".repeat(341)));
        });
    }
}

#[test]
fn a_clients_request_is_not_passed_on_to_a_host_that_can_be_read_in_two_ways() {
    with_http(async |http| {
        for host in ["localhost:99999", "[localhost]:1"] {
            let request = hyper::Request::get("/").header("host", host).body(Full::<Bytes>::default()).unwrap();
            let request = http.with(|mut host| {
                let view = host.get();
                view.table.push(p3::Request::from_http(view.hooks, request).0).unwrap()
            });
            assert!(matches!(code(WasiHttp::send(http, request).await), ErrorCode::HttpRequestUriInvalid), "{host}");
        }
    });
}
