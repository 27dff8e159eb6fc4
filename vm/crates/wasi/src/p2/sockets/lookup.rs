//! `wasi:sockets/ip-name-lookup`.

use std::net::IpAddr;
use std::vec;

use mimeo_component::Resource;
use mimeo_core::Result;

use super::later::Later;
use super::{Network, SocketError, SocketResult};
use crate::WasiCtxView;
use crate::host::net::NameError;
use crate::p2::bindings::sockets::ip_name_lookup::{Host, HostResolveAddressStream};
use crate::p2::bindings::sockets::network::{ErrorCode, IpAddress};
use crate::p2::io::ready_by_event;
use crate::p2::{DynPollable, subscribe};

/// The resource `resolve-address-stream`.
pub struct Lookup(Later<std::result::Result<vec::IntoIter<IpAddr>, NameError>>);

ready_by_event!(Lookup, |lookup| lookup.0.event());

impl Host for WasiCtxView<'_> {
    fn resolve_addresses(&mut self, _: Resource<Network>, name: String) -> SocketResult<Resource<Lookup>> {
        let answer = self.ctx.resolve(&name)?;
        Ok(self.table.push(Lookup(Later::start(async { answer.await.map(Vec::into_iter) })))?)
    }
}

impl HostResolveAddressStream for WasiCtxView<'_> {
    fn resolve_next_address(&mut self, lookup: Resource<Lookup>) -> SocketResult<Option<IpAddress>> {
        match self.table.get_mut(&lookup)?.0.peek().ok_or(ErrorCode::WouldBlock)? {
            Ok(addresses) => Ok(addresses.next().map(Into::into)),
            Err(error) => Err((*error).into()),
        }
    }

    fn subscribe(&mut self, lookup: Resource<Lookup>) -> Result<Resource<DynPollable>> {
        subscribe(self.table, lookup)
    }

    fn drop(&mut self, lookup: Resource<Lookup>) -> Result<()> {
        self.discard(lookup)
    }
}

impl From<NameError> for SocketError {
    fn from(error: NameError) -> Self {
        Self::code(match error {
            NameError::NotGranted => ErrorCode::PermanentResolverFailure,
            NameError::Malformed => ErrorCode::InvalidArgument,
            NameError::Unknown => ErrorCode::NameUnresolvable,
            NameError::TooManyLookups => ErrorCode::TemporaryResolverFailure,
        })
    }
}
