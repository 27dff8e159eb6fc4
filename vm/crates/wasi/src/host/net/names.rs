//! Finds the addresses of a name. The system's resolver blocks, so each lookup has a thread.

use std::net::{IpAddr, ToSocketAddrs};

use tokio::sync::oneshot;

use crate::host::{Allowance, Task};

#[derive(Clone, Copy, Debug)]
pub(crate) enum NameError {
    NotGranted,
    Malformed,
    Unknown,
    TooManyLookups,
}

/// A lookup counts against `lookups` until its thread ends, even if nobody waits for it any more.
pub(crate) fn resolve(
    name: &str,
    lookups: &Allowance,
) -> Result<Task<'static, Result<Vec<IpAddr>, NameError>>, NameError> {
    let bracketed = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
    if let Ok(address) = bracketed.map_or_else(|| name.parse(), |inside| inside.parse().map(IpAddr::V6)) {
        return Ok(Box::pin(std::future::ready(Ok(vec![address.to_canonical()]))));
    }
    if !is_host_name(name) {
        return Err(NameError::Malformed);
    }
    let permit = lookups.take().map_err(|_| NameError::TooManyLookups)?;
    let (name, (answer, answered)) = (name.to_owned(), oneshot::channel());
    let look_up = move || {
        let mut addresses = Vec::new();
        for found in (name, 0).to_socket_addrs().into_iter().flatten().map(|found| found.ip().to_canonical()) {
            if !addresses.contains(&found) {
                addresses.push(found);
            }
        }
        drop(permit);
        _ = answer.send(addresses);
    };
    std::thread::Builder::new().name("mimeo-resolver".into()).spawn(look_up).map_err(|_| NameError::TooManyLookups)?;
    Ok(Box::pin(async { answered.await.ok().filter(|addresses| !addresses.is_empty()).ok_or(NameError::Unknown) }))
}

/// The lengths are those that DNS allows.
fn is_host_name(name: &str) -> bool {
    let name = name.strip_suffix('.').unwrap_or(name);
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    name.len() <= 253 && name.split('.').all(|label| (1..=63).contains(&label.len()) && label.bytes().all(is_allowed))
}
