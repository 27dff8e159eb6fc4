//! Why a request or a body failed.

use std::convert::Infallible;
use std::{fmt, io};

/// What a request or a body gives.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request or a body failed. But for the first three, each variant is the `error-code` of `wasi:http` with its name.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the interface defines them")]
pub enum Error {
    /// The peer broke the protocol, or went away.
    Hyper(hyper::Error),
    /// No connection could be made.
    Connect(io::Error),
    /// The handshake failed.
    Tls(io::Error),
    DnsError {
        rcode: Option<String>,
        info_code: Option<u16>,
    },
    TlsAlertReceived {
        alert_id: Option<u8>,
        alert_message: Option<String>,
    },
    DnsTimeout,
    DestinationNotFound,
    DestinationUnavailable,
    DestinationIpProhibited,
    DestinationIpUnroutable,
    ConnectionRefused,
    ConnectionTerminated,
    ConnectionTimeout,
    ConnectionReadTimeout,
    ConnectionWriteTimeout,
    ConnectionLimitReached,
    TlsProtocolError,
    TlsCertificateError,
    HttpRequestDenied,
    HttpRequestLengthRequired,
    HttpRequestMethodInvalid,
    HttpRequestUriInvalid,
    HttpRequestUriTooLong,
    HttpResponseIncomplete,
    HttpResponseTimeout,
    HttpUpgradeFailed,
    HttpProtocolError,
    LoopDetected,
    ConfigurationError,
    HttpRequestBodySize(Option<u64>),
    HttpRequestHeaderSectionSize(Option<u32>),
    HttpRequestTrailerSectionSize(Option<u32>),
    HttpResponseBodySize(Option<u64>),
    HttpResponseHeaderSectionSize(Option<u32>),
    HttpResponseTrailerSectionSize(Option<u32>),
    HttpResponseTransferCoding(Option<String>),
    HttpResponseContentCoding(Option<String>),
    InternalError(Option<String>),
    HttpRequestHeaderSize {
        field_name: Option<String>,
        field_size: Option<u32>,
    },
    HttpRequestTrailerSize {
        field_name: Option<String>,
        field_size: Option<u32>,
    },
    HttpResponseHeaderSize {
        field_name: Option<String>,
        field_size: Option<u32>,
    },
    HttpResponseTrailerSize {
        field_name: Option<String>,
        field_size: Option<u32>,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hyper(error) => error.fmt(formatter),
            Self::Connect(error) => write!(formatter, "cannot connect: {error}"),
            Self::Tls(error) => write!(formatter, "cannot set up TLS: {error}"),
            code => write!(formatter, "{code:?}"),
        }
    }
}

impl std::error::Error for Error {}

impl From<hyper::Error> for Error {
    fn from(error: hyper::Error) -> Self {
        Self::Hyper(error)
    }
}

impl From<Infallible> for Error {
    fn from(never: Infallible) -> Self {
        match never {}
    }
}
