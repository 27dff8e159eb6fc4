//! `https`, against a server on the loopback interface whose certificate is made here.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use http_body_util::BodyExt;
use hyper::Request;
use mimeo::http::p2::bindings::http::types::ErrorCode;
use mimeo::http::{Client, WasiBody};
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ServerConfig, ServerConnection, SignatureScheme, StreamOwned};

const ED25519: &[u8] = b"\x30\x05\x06\x03\x2b\x65\x70";

/// A value in DER.
fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let contents = parts.concat();
    let length = match u16::try_from(contents.len()).unwrap().to_be_bytes() {
        [0, low @ ..128] => vec![low],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [vec![tag], length, contents].concat()
}

/// A key, and a certificate for an address that it has signed itself.
fn identity(address: [u8; 4]) -> (PrivatePkcs8KeyDer<'static>, Vec<u8>) {
    let sequence = |parts: &[&[u8]]| der(0x30, parts);
    let key = PrivatePkcs8KeyDer::from(sequence(&[b"\x02\x01\x00", ED25519, &der(4, &[&der(4, &[&[7; 32]])])]));
    let pair = ring::sign::any_eddsa_type(&key).unwrap();
    let name = sequence(&[&der(0x31, &[&sequence(&[b"\x06\x03\x55\x04\x03", &der(0x0c, &[b"test"])])])]);
    let validity = sequence(&[&der(0x17, &[b"000101000000Z"]), &der(0x18, &[b"99991231235959Z"])]);
    let other_name = sequence(&[b"\x06\x03\x55\x1d\x11", &der(4, &[&sequence(&[&der(0x87, &[&address])])])]);
    let (version_and_serial, extensions) =
        (b"\xa0\x03\x02\x01\x02\x02\x01\x01", der(0xa3, &[&sequence(&[&other_name])]));
    let body =
        sequence(&[version_and_serial, ED25519, &name, &validity, &name, &pair.public_key().unwrap(), &extensions]);
    let signature = pair.choose_scheme(&[SignatureScheme::ED25519]).unwrap().sign(&body).unwrap();
    (key, sequence(&[&body, ED25519, &der(3, &[&[0], &signature])]))
}

/// Asks a server whose certificate names `address`, and which answers with the request's first line.
fn fetch(address: [u8; 4], is_trusted: bool) -> Result<String, ErrorCode> {
    let ((key, certificate), listener) = (identity(address), TcpListener::bind("127.0.0.1:0").unwrap());
    let client = if is_trusted { Client::trusting([&certificate]).unwrap() } else { Client::default() };
    let request = Request::get(format!("https://{}/path", listener.local_addr().unwrap())).body(WasiBody::default());
    #[allow(deprecated, reason = "the client has the same provider")]
    let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let session = ServerConnection::new(config.with_single_cert(vec![certificate.into()], key.into()).unwrap().into());
    thread::spawn(move || {
        let mut stream = StreamOwned::new(session.unwrap(), listener.accept()?.0);
        let head: Vec<_> =
            BufReader::new(&mut stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        let line = head.into_iter().next().unwrap_or_default();
        write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{line}", line.len())?;
        stream.flush()
    });
    let exchange = async {
        let (response, connection) = Box::into_pin(client.send(request.unwrap(), None)).await?;
        tokio::spawn(Box::into_pin(connection));
        Ok(String::from_utf8(response.into_body().collect().await?.to_bytes().into()).unwrap())
    };
    mimeo::wasi::runtime::handle().unwrap().block_on(exchange).map_err(|error: mimeo::http::Error| (&error).into())
}

#[test]
fn a_server_is_reached_only_with_a_trusted_certificate_for_its_address() {
    assert_eq!(fetch([127, 0, 0, 1], true).unwrap(), "GET /path HTTP/1.1");
    assert!(matches!(fetch([127, 0, 0, 1], false), Err(ErrorCode::TlsCertificateError)));
    assert!(matches!(fetch([127, 0, 0, 2], true), Err(ErrorCode::TlsCertificateError)));
    assert_eq!(Client::trusting([b"text"]).unwrap_err().to_string(), "cannot read certificate 1");
}
