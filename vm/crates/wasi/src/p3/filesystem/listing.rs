//! A directory's entries as a stream.

use std::pin::Pin;
use std::task::{Context, Poll};

use mimeo_component::{Destination, StreamProducer, StreamReader, StreamResult, VecBuffer};
use mimeo_core::{AsContextMut, Result, StoreContextMut};

use crate::host::{self, Error};
use crate::p2::filesystem::DirectoryEntries;
use crate::p3::bindings::filesystem::types::{DirectoryEntry, ErrorCode};
use crate::p3::pipes::{Ending, Report};

/// The most entries that one read looks at.
const BATCH: usize = 256;

struct Listing {
    entries: host::Result<DirectoryEntries>,
    /// A name that is not UTF-8 is reported at the end, so that it hides no other.
    has_left_out: bool,
    report: Report,
}

pub(super) fn stream(
    mut store: impl AsContextMut,
    entries: host::Result<DirectoryEntries>,
) -> Result<(StreamReader<DirectoryEntry>, Ending<ErrorCode>)> {
    let (mut report, ending) = Report::new(&mut store)?;
    if let Err(error) = entries {
        report.fail(error);
    }
    Ok((StreamReader::new(store, Listing { entries, has_left_out: false, report })?, ending))
}

impl Listing {
    /// Tells whether more may follow.
    fn read(&mut self, most: usize, batch: &mut Vec<DirectoryEntry>) -> host::Result<bool> {
        let entries = self.entries.as_mut().map_err(|error| *error)?;
        for _ in 0..most {
            match entries.read() {
                Ok(Some(entry)) => batch.push(DirectoryEntry { type_: entry.type_.into(), name: entry.name }),
                Ok(None) => return if self.has_left_out { Err(Error::IllegalSequence) } else { Ok(false) },
                Err(Error::IllegalSequence) => self.has_left_out = true,
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }
}

impl<T: 'static> StreamProducer<T> for Listing {
    type Item = DirectoryEntry;
    type Buffer = VecBuffer<DirectoryEntry>;

    fn poll_produce<'a>(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        store: StoreContextMut<'a, T>,
        mut destination: Destination<'a, DirectoryEntry, Self::Buffer>,
        _: bool,
    ) -> Poll<Result<StreamResult>> {
        let (most, mut batch) = (destination.remaining(store).map_or(BATCH, |room| room.min(BATCH)), Vec::new());
        let has_more = self.read(most, &mut batch).inspect_err(|&error| self.report.fail(error)) == Ok(true);
        if has_more && batch.is_empty() && most > 0 {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        destination.set_buffer(batch.into());
        Poll::Ready(Ok(if has_more { StreamResult::Completed } else { StreamResult::Dropped }))
    }
}
