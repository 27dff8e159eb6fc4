//! The resource `fields`.

use hyper::header::{HeaderName, HeaderValue};
use mimeo_component::Resource;
use mimeo_core::Result;

use super::bindings::http::types::{self, HostFields};
use super::{HeaderError, HeaderResult};
use crate::WasiHttpCtxView;
use crate::fields::Fields;

impl WasiHttpCtxView<'_> {
    fn field_name(&mut self, name: &str) -> HeaderResult<HeaderName> {
        let name = HeaderName::try_from(name).map_err(|_| types::HeaderError::InvalidSyntax)?;
        if self.hooks.is_forbidden_header(&name) { Err(types::HeaderError::Forbidden.into()) } else { Ok(name) }
    }

    /// The name, if the guest may change it in these fields.
    fn changeable(&mut self, fields: &Resource<Fields>, name: &str) -> HeaderResult<HeaderName> {
        if self.table.get(fields)?.is_mutable {
            self.field_name(name)
        } else {
            Err(types::HeaderError::Immutable.into())
        }
    }
}

fn field_value(value: Vec<u8>) -> HeaderResult<HeaderValue> {
    Ok(HeaderValue::try_from(value).map_err(|_| types::HeaderError::InvalidSyntax)?)
}

impl HostFields for WasiHttpCtxView<'_> {
    fn new(&mut self) -> Result<Resource<Fields>> {
        Ok(self.table.push(Fields::empty())?)
    }

    fn from_list(&mut self, entries: Vec<(String, Vec<u8>)>) -> HeaderResult<Resource<Fields>> {
        let mut fields = Fields::empty();
        for (name, value) in entries {
            fields.append(self.field_name(&name)?, field_value(value)?, self.ctx).map_err(HeaderError::trap)?;
        }
        Ok(self.table.push(fields)?)
    }

    fn clone(&mut self, fields: Resource<Fields>) -> Result<Resource<Fields>> {
        let mut copy = self.table.get(&fields)?.clone();
        copy.is_mutable = true;
        Ok(self.table.push(copy)?)
    }

    fn entries(&mut self, fields: Resource<Fields>) -> Result<Vec<(String, Vec<u8>)>> {
        let entries = self.table.get(&fields)?.map().iter();
        Ok(entries.map(|(name, value)| (name.as_str().to_owned(), value.as_bytes().to_vec())).collect())
    }

    fn get(&mut self, fields: Resource<Fields>, name: String) -> Result<Vec<Vec<u8>>> {
        Ok(self.table.get(&fields)?.map().get_all(name).iter().map(|value| value.as_bytes().to_vec()).collect())
    }

    fn has(&mut self, fields: Resource<Fields>, name: String) -> Result<bool> {
        Ok(self.table.get(&fields)?.map().contains_key(name))
    }

    fn append(&mut self, fields: Resource<Fields>, name: String, value: Vec<u8>) -> HeaderResult<()> {
        let name = self.changeable(&fields, &name)?;
        self.table.get_mut(&fields)?.append(name, field_value(value)?, self.ctx).map_err(HeaderError::trap)
    }

    fn delete(&mut self, fields: Resource<Fields>, name: String) -> HeaderResult<()> {
        self.set(fields, name, Vec::new())
    }

    fn set(&mut self, fields: Resource<Fields>, name: String, values: Vec<Vec<u8>>) -> HeaderResult<()> {
        let name = self.changeable(&fields, &name)?;
        let values = values.into_iter().map(field_value).collect::<HeaderResult<Vec<_>>>()?;
        let fields = self.table.get_mut(&fields)?;
        fields.remove(&name, self.ctx).map_err(HeaderError::trap)?;
        values.into_iter().try_for_each(|value| fields.append(name.clone(), value, self.ctx)).map_err(HeaderError::trap)
    }

    fn drop(&mut self, fields: Resource<Fields>) -> Result<()> {
        self.discard(fields)
    }
}
