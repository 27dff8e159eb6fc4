//! Lets a guest's HTTP requests out only as far as the command line grants.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Once;

use hyper::{Request, Response};
use mimeo_http::{self as http, RequestOptions, WasiBody, WasiHttpHooks};

use crate::options::Grants;
use crate::output::note;

#[derive(Clone, Copy)]
pub enum Outgoing {
    Anywhere,
    /// A handler may call its own server, which gives it nothing that it does not have.
    OnlyTo(SocketAddr),
    Nowhere,
}

impl Outgoing {
    pub fn granted(grants: &Grants, server: Option<SocketAddr>) -> Self {
        match (grants.setting(|flags| flags.http), server) {
            (Some(true), _) => Self::Anywhere,
            (None, Some(server)) => Self::OnlyTo(SocketAddr::new(reachable(server.ip()), server.port())),
            _ => Self::Nowhere,
        }
    }
}

fn reachable(listening: IpAddr) -> IpAddr {
    match listening {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        address => address,
    }
}

type Boxed<T> = Box<dyn Future<Output = http::Result<T>> + Send>;

impl WasiHttpHooks for Outgoing {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        consumed: Boxed<()>,
    ) -> Boxed<(Response<WasiBody>, Boxed<()>)> {
        let is_granted = match *self {
            Self::Anywhere => true,
            Self::OnlyTo(server) => request.uri().authority().is_some_and(|host| host.as_str().parse() == Ok(server)),
            Self::Nowhere => false,
        };
        if is_granted {
            return http::default_hooks().send_request(request, options, consumed);
        }
        static HINT: Once = Once::new();
        HINT.call_once(|| note("note: the guest was refused an HTTP request; `-S http` grants them"));
        Box::new(async { Err(http::Error::HttpRequestDenied) })
    }
}
