//! The resource `fields`, which is that of 0.2 but for an error where that traps.

use mimeo_component::Resource;
use mimeo_core::Result;

use super::bindings::http::types::{HeaderError, HostFields};
use crate::WasiHttpCtxView;
use crate::fields::{Fields, TooLarge};
use crate::p2::HeaderResult;
use crate::p2::bindings::http::types as p2;

type Checked<T> = Result<Result<T, HeaderError>>;

fn checked<T>(outcome: HeaderResult<T>) -> Checked<T> {
    Ok(Err(match outcome.map_err(|error| error.downcast()) {
        Ok(value) => return Ok(Ok(value)),
        Err(Ok(p2::HeaderError::InvalidSyntax)) => HeaderError::InvalidSyntax,
        Err(Ok(p2::HeaderError::Forbidden)) => HeaderError::Forbidden,
        Err(Ok(p2::HeaderError::Immutable)) => HeaderError::Immutable,
        Err(Err(trap)) if trap.is::<TooLarge>() => HeaderError::SizeExceeded,
        Err(Err(trap)) => return Err(trap),
    }))
}

fn lend(fields: &Resource<Fields>) -> Resource<Fields> {
    Resource::new_borrow(fields.rep())
}

impl HostFields for WasiHttpCtxView<'_> {
    fn new(&mut self) -> Result<Resource<Fields>> {
        p2::HostFields::new(self)
    }

    fn from_list(&mut self, entries: Vec<(String, Vec<u8>)>) -> Checked<Resource<Fields>> {
        checked(p2::HostFields::from_list(self, entries))
    }

    fn clone(&mut self, fields: Resource<Fields>) -> Result<Resource<Fields>> {
        p2::HostFields::clone(self, fields)
    }

    fn copy_all(&mut self, fields: Resource<Fields>) -> Result<Vec<(String, Vec<u8>)>> {
        p2::HostFields::entries(self, fields)
    }

    fn get(&mut self, fields: Resource<Fields>, name: String) -> Result<Vec<Vec<u8>>> {
        p2::HostFields::get(self, fields, name)
    }

    fn has(&mut self, fields: Resource<Fields>, name: String) -> Result<bool> {
        p2::HostFields::has(self, fields, name)
    }

    fn append(&mut self, fields: Resource<Fields>, name: String, value: Vec<u8>) -> Checked<()> {
        checked(p2::HostFields::append(self, fields, name, value))
    }

    fn delete(&mut self, fields: Resource<Fields>, name: String) -> Checked<()> {
        checked(p2::HostFields::delete(self, fields, name))
    }

    fn get_and_delete(&mut self, fields: Resource<Fields>, name: String) -> Checked<Vec<Vec<u8>>> {
        let values = HostFields::get(self, lend(&fields), name.clone())?;
        Ok(HostFields::delete(self, fields, name)?.map(|()| values))
    }

    fn set(&mut self, fields: Resource<Fields>, name: String, values: Vec<Vec<u8>>) -> Checked<()> {
        let before = self.table.get(&fields)?.clone();
        let outcome = checked(p2::HostFields::set(self, lend(&fields), name, values))?;
        if outcome.is_err() {
            *self.table.get_mut(&fields)? = before;
        }
        Ok(outcome)
    }

    fn drop(&mut self, fields: Resource<Fields>) -> Result<()> {
        self.discard(fields)
    }
}
