//! A set of headers or trailers, within a guest's limits.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use hyper::header::{CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue};
use mimeo_component::{Resource, ResourceTableError};

use crate::budget::Charge;
use crate::{Error, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks};

/// What the host needs for a field besides its text.
const OVERHEAD: usize = 64;

/// Headers or trailers. Copies share their contents until one is changed.
#[derive(Clone, Default)]
pub struct Fields {
    contents: Arc<Contents>,
    pub(crate) is_mutable: bool,
}

#[derive(Default)]
struct Contents {
    map: HeaderMap,
    size: usize,
    /// What the embedder has given is not charged until the guest changes it.
    charge: Option<Charge>,
}

fn size(name: &HeaderName, value: &HeaderValue) -> usize {
    name.as_str().len() + value.len() + OVERHEAD
}

/// Why a change has been refused.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TooLarge {
    #[error("a set of headers or trailers may take {limit} bytes, and this one would take {size}")]
    One { limit: usize, size: usize },
    #[error("the guest's headers and trailers take too much in all")]
    All,
}

/// A guest cannot change them.
impl From<HeaderMap> for Fields {
    fn from(map: HeaderMap) -> Self {
        let size = map.iter().map(|(name, value)| size(name, value)).sum();
        Self { contents: Arc::new(Contents { map, size, charge: None }), is_mutable: false }
    }
}

impl From<Fields> for HeaderMap {
    fn from(fields: Fields) -> Self {
        fields.into_map()
    }
}

impl Deref for Fields {
    type Target = HeaderMap;

    fn deref(&self) -> &HeaderMap {
        self.map()
    }
}

impl fmt::Debug for Fields {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.map().fmt(formatter)
    }
}

impl Fields {
    pub(crate) fn empty() -> Self {
        Self { is_mutable: true, ..Self::default() }
    }

    /// Those of `map` that the hooks let a guest see.
    pub fn new_immutable(hooks: &mut dyn WasiHttpHooks, mut map: HeaderMap) -> Self {
        let forbidden: Vec<_> = map.keys().filter(|name| hooks.is_forbidden_header(name)).cloned().collect();
        forbidden.iter().for_each(|name| _ = map.remove(name));
        map.into()
    }

    /// Like [`Fields::new_immutable`], for what a guest can have sent to it any number of times.
    pub(crate) fn received(ctx: &WasiHttpCtx, hooks: &mut dyn WasiHttpHooks, map: &HeaderMap) -> crate::Result<Self> {
        // A value would otherwise keep the whole buffer that it was read into.
        let copy = |value: &HeaderValue| HeaderValue::from_bytes(value.as_bytes()).unwrap_or_else(|_| value.clone());
        let shown = map.iter().filter(|(name, _)| !hooks.is_forbidden_header(name));
        let map: HeaderMap = shown.map(|(name, value)| (name.clone(), copy(value))).collect();
        let size = map.iter().map(|(name, value)| size(name, value)).sum();
        let too_much =
            || Error::InternalError(Some("the guest holds too many of its peers' headers and trailers".into()));
        let charge = Some(ctx.received_bytes.charge(size).ok_or_else(too_much)?);
        Ok(Self { contents: Arc::new(Contents { map, size, charge }), is_mutable: false })
    }

    pub(crate) fn frozen(self) -> Self {
        Self { is_mutable: false, ..self }
    }

    pub(crate) fn map(&self) -> &HeaderMap {
        &self.contents.map
    }

    pub(crate) fn into_map(self) -> HeaderMap {
        Arc::try_unwrap(self.contents).map_or_else(|shared| shared.map.clone(), |contents| contents.map)
    }

    pub(crate) fn append(&mut self, name: HeaderName, value: HeaderValue, ctx: &WasiHttpCtx) -> anyhow::Result<()> {
        let (size, limit) = (self.contents.size + size(&name, &value), ctx.field_size_limit);
        anyhow::ensure!(size <= limit, TooLarge::One { limit, size });
        self.resize(size, ctx)?.try_append(name, value)?;
        Ok(())
    }

    pub(crate) fn remove(&mut self, name: &HeaderName, ctx: &WasiHttpCtx) -> anyhow::Result<()> {
        let freed: usize = self.map().get_all(name).iter().map(|value| size(name, value)).sum();
        if freed > 0 {
            let map = self.resize(self.contents.size - freed, ctx)?;
            map.remove(name);
            // The room that is no longer charged for must not stay reserved.
            if map.capacity() > 4 * map.len() + 16 {
                *map = map.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
            }
        }
        Ok(())
    }

    /// The map, for a change after which it has this size.
    fn resize(&mut self, size: usize, ctx: &WasiHttpCtx) -> anyhow::Result<&mut HeaderMap> {
        let charge = ctx.field_bytes.charge(size).ok_or(TooLarge::All)?;
        if Arc::get_mut(&mut self.contents).is_none() {
            self.contents = Arc::new(Contents { map: self.map().clone(), ..Contents::default() });
        }
        let contents = Arc::get_mut(&mut self.contents).expect("nothing else has it");
        (contents.size, contents.charge) = (size, Some(charge));
        Ok(&mut contents.map)
    }

    /// The length that these headers promise, or `Err` if they are unclear about it.
    pub(crate) fn content_length(&self) -> Result<Option<u64>, ()> {
        let mut values = self.map().get_all(CONTENT_LENGTH).iter();
        let Some(value) = values.next() else { return Ok(None) };
        let digits = value.to_str().ok().filter(|text| text.bytes().all(|byte| byte.is_ascii_digit()));
        digits.filter(|_| values.next().is_none()).and_then(|digits| digits.parse().ok()).map(Some).ok_or(())
    }
}

impl WasiHttpCtxView<'_> {
    /// Gives the guest the trailers of a body, if it had any. The inner error is for the guest too.
    pub(crate) fn receive_trailers(
        &mut self,
        map: Option<HeaderMap>,
    ) -> Result<crate::Result<Option<Resource<Fields>>>, ResourceTableError> {
        match map.map(|map| Fields::received(self.ctx, self.hooks, &map)).transpose() {
            Ok(trailers) => trailers.map(|trailers| self.table.push(trailers)).transpose().map(Ok),
            Err(error) => Ok(Err(error)),
        }
    }
}
