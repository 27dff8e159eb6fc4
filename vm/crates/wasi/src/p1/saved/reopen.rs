//! Opens a saved descriptor again, with no more than the guest could get by itself from what it is granted now.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use rustix::fs::SeekFrom;

use super::{FileIdentity, GrantName, Grants, SavedDescriptor, Target};
use crate::WasiCtx;
use crate::host::{Failure, FdFlags, Filetype, Listing, Object, OpenFlags, OpenRequest, Waiter};
use crate::p1::abi::Rights;
use crate::p1::calls::open_beneath;
use crate::p1::descriptor::{Descriptor, Origin, Table};

pub fn descriptor(saved: SavedDescriptor, table: &Table, grants: &Grants<'_>, granted: &WasiCtx) -> Result<Descriptor> {
    let flags = FdFlags::from_bits_truncate(saved.flags);
    let request = |[read, write]: [bool; 2], how| OpenRequest { read, write, list: false, follow: false, how, flags };
    let mut descriptor = match &saved.target {
        Target::StandardStream(number, position) => standard_stream(table, *number, position.as_ref(), flags)?,
        Target::Grant(name) => grant(grants, name)?.clone(),
        Target::Directory(name, path) => {
            let request = request([false; 2], OpenFlags::DIRECTORY);
            open(grant(grants, name)?, path, request, 0, granted).with_context(|| cannot_open(name, path))?
        }
        Target::File(name, path, position, access) => {
            let request = request(*access, OpenFlags::empty());
            open(grant(grants, name)?, path, request, *position, granted).with_context(|| cannot_open(name, path))?
        }
    };
    // A standard stream may be of another kind now, and keeps the rights that come with that.
    let kept = if matches!(saved.target, Target::StandardStream(..)) { Rights::POSITION } else { Rights::empty() };
    descriptor.rights &= Rights::from_bits_truncate(saved.rights) | kept;
    descriptor.inheritable_rights &= Rights::from_bits_truncate(saved.inheritable_rights);
    if let (Some(listing), Object::Directory(directory)) = (saved.listing, &descriptor.object) {
        let listing = Listing::restore(listing, directory.readable_inode()?, granted.deterministic, &granted.listings);
        descriptor.listing =
            Some(Arc::new(Mutex::new(listing.map_err(Failure).context("cannot list a directory again")?)));
    }
    Ok(descriptor)
}

fn cannot_open(GrantName(name, _): &GrantName, path: &str) -> String {
    format!("cannot open the guest's `{}/{}` again", name.trim_end_matches('/').escape_debug(), path.escape_debug())
}

fn standard_stream(
    table: &Table,
    number: u8,
    saved: Option<&(FileIdentity, u64)>,
    flags: FdFlags,
) -> Result<Descriptor> {
    let is_wanted = |it: &&Descriptor| matches!(it.origin, Origin::StandardStream(own) if own == number);
    let stream = table.slots().iter().flatten().find(is_wanted).context("a standard stream is missing")?;
    // The same file has been opened afresh, and the guest is not to read it twice.
    if let (Some((saved, position)), Some((found, 0)), Object::File(file)) =
        (saved.filter(|_| number == 0), FileIdentity::of(&stream.object), &stream.object)
        && found == *saved
    {
        file.seek(SeekFrom::Start(*position)).map_err(Failure).context("cannot seek in standard input")?;
    }
    Ok(Descriptor { flags: flags & FdFlags::NONBLOCK, ..stream.clone() })
}

fn grant<'a>(grants: &Grants<'a>, wanted: &GrantName) -> Result<&'a Descriptor> {
    let found = grants.0.iter().find(|(name, _)| name == wanted).map(|&(_, grant)| grant);
    found.with_context(|| {
        format!("the guest had the directory `{}`, which has not been granted", wanted.0.escape_debug())
    })
}

fn open(grant: &Descriptor, path: &str, request: OpenRequest, position: u64, granted: &WasiCtx) -> Result<Descriptor> {
    let wants_directory = request.how.contains(OpenFlags::DIRECTORY);
    // Opening a named pipe could wait for ever.
    let filetype = grant.directory(Rights::OPEN)?.stat(path, false)?.filetype;
    let is_file = matches!(filetype, Filetype::RegularFile | Filetype::BlockDevice | Filetype::CharacterDevice);
    ensure!(if wants_directory { filetype == Filetype::Directory } else { is_file }, "it is of another kind now");
    let descriptor = open_beneath(grant, path, &request, granted.open_files.take()?, Waiter::default())?;
    if let Object::File(file) = &descriptor.object {
        file.seek(SeekFrom::Start(position))?;
    }
    Ok(descriptor)
}
