//! Tells a guest of an [`Error`].

use std::error::Error as _;
use std::io::{self, ErrorKind};

use mimeo_wasi::TrappableError;
use tokio_rustls::rustls;

use super::bindings::http::types::{self, DnsErrorPayload, ErrorCode, FieldSizePayload, TlsAlertReceivedPayload};
use crate::Error;

/// Why a function that gives an `error-code` failed.
pub type HttpError = TrappableError<ErrorCode>;
/// What such a function gives.
pub type HttpResult<T> = Result<T, HttpError>;
/// Why a change to some fields failed.
pub type HeaderError = TrappableError<types::HeaderError>;
/// What such a change gives.
pub type HeaderResult<T> = Result<T, HeaderError>;

impl From<ErrorCode> for HttpError {
    fn from(code: ErrorCode) -> Self {
        Self::code(code)
    }
}

impl From<types::HeaderError> for HeaderError {
    fn from(code: types::HeaderError) -> Self {
        Self::code(code)
    }
}

impl From<&Error> for ErrorCode {
    fn from(error: &Error) -> Self {
        macro_rules! by_name {
            ([$($plain:ident)*] [$($detailed:ident)*] [$($sized:ident)*] $($other:tt)*) => {
                match error {
                    $(Error::$plain => Self::$plain,)*
                    $(Error::$detailed(detail) => Self::$detailed(detail.to_owned()),)*
                    $(Error::$sized { field_name, field_size } => {
                        Self::$sized(FieldSizePayload { field_name: field_name.clone(), field_size: *field_size }.into())
                    })*
                    $($other)*
                }
            };
        }
        by_name! {
            [
                DnsTimeout DestinationNotFound DestinationUnavailable DestinationIpProhibited
                DestinationIpUnroutable ConnectionRefused ConnectionTerminated ConnectionTimeout
                ConnectionReadTimeout ConnectionWriteTimeout ConnectionLimitReached TlsProtocolError
                TlsCertificateError HttpRequestDenied HttpRequestLengthRequired HttpRequestMethodInvalid
                HttpRequestUriInvalid HttpRequestUriTooLong HttpResponseIncomplete HttpResponseTimeout
                HttpUpgradeFailed HttpProtocolError LoopDetected ConfigurationError
            ]
            [
                HttpRequestBodySize HttpRequestHeaderSectionSize HttpRequestTrailerSectionSize
                HttpResponseBodySize HttpResponseHeaderSectionSize HttpResponseTrailerSectionSize
                HttpResponseTransferCoding HttpResponseContentCoding InternalError
            ]
            [HttpRequestHeaderSize HttpRequestTrailerSize HttpResponseHeaderSize HttpResponseTrailerSize]
            Error::DnsError { rcode, info_code } => {
                Self::DnsError(DnsErrorPayload { rcode: rcode.clone(), info_code: *info_code })
            }
            Error::TlsAlertReceived { alert_id, alert_message } => alert(*alert_id, alert_message.clone()),
            Error::Hyper(error) => of_hyper(error),
            Error::Connect(error) => of_connecting(error),
            Error::Tls(error) => of_handshake(error),
        }
    }
}

fn alert(alert_id: Option<u8>, alert_message: Option<String>) -> ErrorCode {
    ErrorCode::TlsAlertReceived(TlsAlertReceivedPayload { alert_id, alert_message })
}

fn of_hyper(error: &hyper::Error) -> ErrorCode {
    match error.source() {
        Some(cause) if let Some(ours) = cause.downcast_ref::<Error>() => ours.into(),
        Some(cause) if cause.is::<io::Error>() => ErrorCode::ConnectionTerminated,
        _ if error.is_incomplete_message() || error.is_canceled() || error.is_closed() => {
            ErrorCode::ConnectionTerminated
        }
        _ => ErrorCode::HttpProtocolError,
    }
}

fn of_connecting(error: &io::Error) -> ErrorCode {
    match error.kind() {
        ErrorKind::TimedOut => ErrorCode::ConnectionTimeout,
        ErrorKind::PermissionDenied => ErrorCode::DestinationIpProhibited,
        ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable => ErrorCode::DestinationIpUnroutable,
        _ => ErrorCode::ConnectionRefused,
    }
}

fn of_handshake(error: &io::Error) -> ErrorCode {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(_)) => ErrorCode::TlsCertificateError,
        Some(rustls::Error::AlertReceived(kind)) => alert(Some((*kind).into()), Some(format!("{kind:?}"))),
        _ => ErrorCode::TlsProtocolError,
    }
}
