//! Translates between an [`Error`] and the `error-code` that each version of `wasi:http` declares alike.

use std::error::Error as _;
use std::io::{self, ErrorKind};

use tokio_rustls::rustls;

use crate::Error;

const MAX_TEXT: usize = 1024;

/// The bindings' types must be in scope.
macro_rules! error_codes {
    () => {
        error_codes! {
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
        }
    };
    ([$($plain:ident)*] [$($detailed:ident)*] [$($sized:ident)*]) => {
        impl From<&Error> for ErrorCode {
            fn from(error: &Error) -> Self {
                match error {
                    $(Error::$plain => Self::$plain,)*
                    $(Error::$detailed(detail) => Self::$detailed(detail.to_owned()),)*
                    $(Error::$sized { field_name, field_size } => {
                        Self::$sized(FieldSizePayload { field_name: field_name.clone(), field_size: *field_size }.into())
                    })*
                    Error::DnsError { rcode, info_code } => {
                        Self::DnsError(DnsErrorPayload { rcode: rcode.clone(), info_code: *info_code })
                    }
                    Error::TlsAlertReceived { alert_id, alert_message } => {
                        Self::TlsAlertReceived(TlsAlertReceivedPayload { alert_id: *alert_id, alert_message: alert_message.clone() })
                    }
                    Error::Hyper(error) if let Some(ours) = $crate::codes::own_cause(error) => ours.into(),
                    Error::Hyper(error) => Self::from(&$crate::codes::of_hyper(error)),
                    Error::Connect(error) => Self::from(&$crate::codes::of_connecting(error)),
                    Error::Tls(error) => Self::from(&$crate::codes::of_handshake(error)),
                }
            }
        }

        impl From<ErrorCode> for Error {
            fn from(code: ErrorCode) -> Self {
                $crate::codes::shortened(match code {
                    $(ErrorCode::$plain => Self::$plain,)*
                    $(ErrorCode::$detailed(detail) => Self::$detailed(detail),)*
                    $(ErrorCode::$sized(payload) => {
                        #[allow(clippy::useless_conversion, reason = "only one of the payloads is optional")]
                        let payload = Option::<FieldSizePayload>::from(payload);
                        let (field_name, field_size) = payload.map_or((None, None), |it| (it.field_name, it.field_size));
                        Self::$sized { field_name, field_size }
                    })*
                    ErrorCode::DnsError(DnsErrorPayload { rcode, info_code }) => Self::DnsError { rcode, info_code },
                    ErrorCode::TlsAlertReceived(TlsAlertReceivedPayload { alert_id, alert_message }) => {
                        Self::TlsAlertReceived { alert_id, alert_message }
                    }
                })
            }
        }
    };
}
pub(crate) use error_codes;

/// The host may keep a guest's error for long, so it keeps only the start of its text.
pub(crate) fn shortened(mut error: Error) -> Error {
    if let Error::DnsError { rcode: Some(text), .. }
    | Error::TlsAlertReceived { alert_message: Some(text), .. }
    | Error::HttpResponseTransferCoding(Some(text))
    | Error::HttpResponseContentCoding(Some(text))
    | Error::InternalError(Some(text))
    | Error::HttpRequestHeaderSize { field_name: Some(text), .. }
    | Error::HttpRequestTrailerSize { field_name: Some(text), .. }
    | Error::HttpResponseHeaderSize { field_name: Some(text), .. }
    | Error::HttpResponseTrailerSize { field_name: Some(text), .. } = &mut error
    {
        *text = text[..text.floor_char_boundary(MAX_TEXT)].to_owned();
    }
    error
}

/// The failure of a body that hyper was sending.
pub(crate) fn own_cause(error: &hyper::Error) -> Option<&Error> {
    error.source()?.downcast_ref()
}

pub(crate) fn of_hyper(error: &hyper::Error) -> Error {
    let is_cut_off = error.is_incomplete_message() || error.is_canceled() || error.is_closed();
    let is_broken = error.source().is_some_and(|cause| cause.is::<io::Error>());
    if is_cut_off || is_broken { Error::ConnectionTerminated } else { Error::HttpProtocolError }
}

pub(crate) fn of_connecting(error: &io::Error) -> Error {
    match error.kind() {
        ErrorKind::TimedOut => Error::ConnectionTimeout,
        ErrorKind::PermissionDenied => Error::DestinationIpProhibited,
        ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable => Error::DestinationIpUnroutable,
        _ => Error::ConnectionRefused,
    }
}

pub(crate) fn of_handshake(error: &io::Error) -> Error {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(_)) => Error::TlsCertificateError,
        Some(rustls::Error::AlertReceived(kind)) => {
            Error::TlsAlertReceived { alert_id: Some((*kind).into()), alert_message: Some(format!("{kind:?}")) }
        }
        _ => Error::TlsProtocolError,
    }
}
