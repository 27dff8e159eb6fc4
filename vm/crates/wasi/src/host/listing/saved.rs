//! Keeps the numbers of a listing's entries from one process to the next.

use serde::{Deserialize, Serialize};

use super::{Entry, Listing, ListingBudget, Prefix, Window};
use crate::host::{Error, Filetype, Inode, Result};

/// It is part of the stored state of WASI.
#[derive(Serialize, Deserialize)]
pub(crate) enum SavedListing {
    /// The name, the inode and the type of every entry.
    Whole(Vec<(Box<[u8]>, u64, Filetype)>),
    /// How many entries have been read of a directory that is too large for that, and the digest of their names.
    /// It is read again, and the listing is stale unless the same come first.
    Begun(u64, u64),
}

impl Listing {
    pub fn save(&self) -> SavedListing {
        if self.window.start > 0 || !self.window.is_last || self.is_stale {
            return SavedListing::Begun(self.furthest.count, self.furthest.digest);
        }
        SavedListing::Whole(self.window.entries.iter().map(|it| (it.name.clone(), it.inode, it.filetype)).collect())
    }

    pub fn restore(saved: SavedListing, directory: Inode<'_>, sorted: bool, budget: &ListingBudget) -> Result<Self> {
        let mut listing = Self::start(directory, sorted, budget)?;
        match saved {
            SavedListing::Begun(count, digest) if count > listing.furthest.count => {
                listing.furthest = Prefix { count, digest };
            }
            SavedListing::Begun(..) => {}
            SavedListing::Whole(entries) if entries.len() < Self::FIRST_NAMED as usize => return Err(Error::Invalid),
            SavedListing::Whole(entries) => {
                (listing.window, listing.furthest) = (Window { is_last: true, ..Window::default() }, Prefix::default());
                entries.into_iter().for_each(|(name, inode, filetype)| listing.push(Entry { name, inode, filetype }));
                listing.share.shrink_to(listing.window.bytes);
            }
        }
        Ok(listing)
    }
}
