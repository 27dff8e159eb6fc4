//! Counts what a guest holds of something that is limited.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{Error, Result};

/// How many more may be taken.
#[derive(Clone)]
pub(crate) struct Allowance(Arc<AtomicUsize>);

/// One of them, which goes back when this is dropped.
pub(crate) struct Permit(Allowance);

impl Allowance {
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(limit.into()))
    }

    pub fn take(&self) -> Result<Permit> {
        self.0.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).map_err(|_| Error::TooManyFiles)?;
        Ok(Permit(self.clone()))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.0.fetch_add(1, Relaxed);
    }
}
