//! Checks the parts of a request's head as a guest sets them.

use std::net::Ipv6Addr;

use hyper::http::uri::{Authority, Scheme};

/// The longest method or authority that a guest may set. The library has limits for a scheme and a path.
pub(crate) const MAX_WORD: usize = 1024;

/// Defines the translations of `Method` and `Scheme`, which must be the bindings'.
macro_rules! methods_and_schemes {
    () => {
        methods_and_schemes!(Get GET, Head HEAD, Post POST, Put PUT, Delete DELETE, Connect CONNECT, Options OPTIONS, Trace TRACE, Patch PATCH);
    };
    ($($variant:ident $constant:ident),*) => {
        fn method_for_guest(method: &hyper::Method) -> Method {
            match *method {
                $(hyper::Method::$constant => Method::$variant,)*
                _ => Method::Other(method.to_string()),
            }
        }

        fn method_from_guest(method: Method) -> Option<hyper::Method> {
            match method {
                $(Method::$variant => Some(hyper::Method::$constant),)*
                Method::Other(name) => Some(name).filter(|name| name.len() <= $crate::head::MAX_WORD)?.parse().ok(),
            }
        }

        fn scheme_for_guest(scheme: &uri::Scheme) -> Scheme {
            match scheme.as_str() {
                "http" => Scheme::Http,
                "https" => Scheme::Https,
                other => Scheme::Other(other.to_owned()),
            }
        }

        fn scheme_from_guest(scheme: Scheme) -> Option<uri::Scheme> {
            match scheme {
                Scheme::Http => Some(uri::Scheme::HTTP),
                Scheme::Https => Some(uri::Scheme::HTTPS),
                Scheme::Other(name) => $crate::head::parse_scheme(&name),
            }
        }
    };
}
pub(crate) use methods_and_schemes;

pub(crate) fn parse_scheme(name: &str) -> Option<Scheme> {
    let known = [Scheme::HTTP, Scheme::HTTPS].into_iter().find(|scheme| name.eq_ignore_ascii_case(scheme.as_str()));
    known.or_else(|| name.parse().ok().filter(|_| name.starts_with(|first: char| first.is_ascii_alphabetic())))
}

pub(crate) fn parse_authority(text: String) -> Option<Authority> {
    Some(text).filter(|text| text.len() <= MAX_WORD)?.parse().ok().filter(is_plain)
}

/// What a hook is shown must be what is connected to. So there is no user, no port that cannot be read, and nothing in
/// brackets but an IPv6 address.
pub(crate) fn is_plain(authority: &Authority) -> bool {
    let (text, host) = (authority.as_str(), authority.host());
    let is_port = |rest: &str| rest.strip_prefix(':').is_some_and(|port| port.parse::<u16>().is_ok());
    let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    !text.contains('@')
        && text.strip_prefix(host).is_some_and(|rest| rest.is_empty() || is_port(rest))
        && bracketed.map_or_else(|| !host.contains(['[', ']']), |address| address.parse::<Ipv6Addr>().is_ok())
}

/// Parses a value that may be absent.
pub(crate) fn optional<T, V>(value: Option<T>, parse: fn(T) -> Option<V>) -> Option<Option<V>> {
    value.map_or(Some(None), |value| parse(value).map(Some))
}
