//! Saves what a guest has open and has seen, so that it can go on in another process.
//!
//! These types are the stored form, which `docs/snapshots.md` describes: a change to them needs a new version.

mod reopen;

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use mimeo_core::SuspendHandle;
use rustix::fs::SeekFrom;
use serde::{Deserialize, Serialize};

use super::WasiP1Ctx;
use super::descriptor::{Descriptor, Descriptors, Origin, Table};
use crate::FsPerms;
use crate::host::{Filetype, Inode, Object, Random, SavedClocks, SavedListing};
use crate::pipe::lock;

const VERSION: u8 = 1;

/// What a guest does just before its first read of standard input.
pub(super) type BeforeInput = Box<dyn FnOnce() + Send + Sync>;

#[derive(Serialize, Deserialize)]
struct Saved {
    arguments: Vec<Vec<u8>>,
    environment: Vec<(Vec<u8>, Vec<u8>)>,
    clocks: SavedClocks,
    /// The state of a generator that was given a seed.
    seed: Option<u64>,
    /// How many nanoseconds a call that is to be made again has waited.
    waited: u64,
    /// By number.
    descriptors: Vec<Option<SavedDescriptor>>,
}

#[derive(Serialize, Deserialize)]
struct SavedDescriptor {
    target: Target,
    /// These three have WASI's bits.
    flags: u32,
    rights: u64,
    inheritable_rights: u64,
    listing: Option<SavedListing>,
}

#[derive(Serialize, Deserialize)]
enum Target {
    /// With the number that it had at first, and the position of an input that is a file.
    StandardStream(u8, Option<(FileIdentity, u64)>),
    Grant(GrantName),
    Directory(GrantName, String),
    /// With its position, and whether it is open for reading and for writing.
    File(GrantName, String, u64, [bool; 2]),
}

/// The guest's name for a granted directory, and how many earlier grants have the same.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct GrantName(String, u32);

/// A file's device, inode, size and time of modification.
#[derive(PartialEq, Serialize, Deserialize)]
struct FileIdentity([u64; 4]);

impl FileIdentity {
    /// With the position, if the object is a regular file.
    fn of(object: &Object) -> Option<(Self, u64)> {
        let Object::File(file) = object else { return None };
        let stat = file.inode().stat().ok().filter(|stat| stat.filetype == Filetype::RegularFile)?;
        Some((Self([stat.device, stat.inode, stat.size, stat.modified]), file.seek(SeekFrom::Current(0)).ok()?))
    }
}

/// The grants that are open.
struct Grants<'a>(Vec<(GrantName, &'a Descriptor)>);

impl<'a> Grants<'a> {
    fn of(table: &'a Table) -> Self {
        let mut grants = Vec::<(GrantName, _)>::new();
        for descriptor in table.slots().iter().flatten() {
            if let Origin::Grant(name) = &descriptor.origin {
                let earlier = grants.iter().filter(|(other, _)| other.0 == **name).count();
                grants.push((GrantName(name.to_string(), earlier as u32), descriptor));
            }
        }
        Self(grants)
    }

    /// A grant with these permissions, and the path from it that leads to an open file or directory now.
    fn locate(&self, inode: Inode<'_>, perms: FsPerms) -> Result<(GrantName, String)> {
        let (path, own) = (inode.path()?, inode.stat()?);
        ensure!(own.links > 0, "it has been deleted: {}", path.display());
        let find = |(name, grant): &(GrantName, &Descriptor)| {
            let Object::Directory(directory) = &grant.object else { return None };
            let beneath = path.strip_prefix(directory.inode().path().ok()?).ok().and_then(Path::to_str)?;
            let beneath = if beneath.is_empty() { "." } else { beneath };
            let found = directory.stat(beneath, false).ok()?;
            let is_same = grant.perms == perms && (found.device, found.inode) == (own.device, own.inode);
            is_same.then(|| (name.clone(), beneath.to_owned()))
        };
        let nearest = self.0.iter().filter_map(find).min_by_key(|(_, path)| path.len());
        nearest.with_context(|| format!("it is in no granted directory any longer: {}", path.display()))
    }

    fn describe(&self, descriptor: &Descriptor) -> Result<SavedDescriptor> {
        let target = match (&descriptor.origin, &descriptor.object) {
            (&Origin::StandardStream(number), object) => {
                Target::StandardStream(number, FileIdentity::of(object).filter(|_| number == 0))
            }
            (Origin::Grant(_), _) => {
                let own = self.0.iter().find(|(_, grant)| std::ptr::eq(*grant, descriptor));
                Target::Grant(own.expect("every grant is listed").0.clone())
            }
            (_, Object::Directory(directory)) => {
                let (grant, path) = self.locate(directory.inode(), descriptor.perms)?;
                Target::Directory(grant, path)
            }
            (_, Object::File(file)) if file.is_seekable() => {
                let (grant, path) = self.locate(file.inode(), descriptor.perms)?;
                let access = [super::abi::Rights::READ, super::abi::Rights::WRITING];
                Target::File(
                    grant,
                    path,
                    file.seek(SeekFrom::Current(0))?,
                    access.map(|it| descriptor.rights.intersects(it)),
                )
            }
            _ => bail!("it is a pipe, a socket or a terminal"),
        };
        Ok(SavedDescriptor {
            target,
            flags: descriptor.flags.bits(),
            rights: descriptor.rights.bits(),
            inheritable_rights: descriptor.inheritable_rights.bits(),
            listing: descriptor.listing.as_ref().map(|listing| lock(listing).save()),
        })
    }
}

impl WasiP1Ctx {
    /// Describes the guest's arguments, environment, clocks and descriptors, for a [`Snapshot`](mimeo_core::Snapshot)
    /// to [carry](mimeo_core::Snapshot::attach). An open file goes by its path within a grant, and by its position.
    ///
    /// # Errors
    /// If the guest has threads, or has opened something that could not be opened again: a pipe, a file that has been
    /// deleted, or one that the embedder supplies.
    pub fn save(&self) -> Result<Vec<u8>> {
        let Descriptors::Own(table) = &self.descriptors else { bail!("a guest with threads cannot be saved") };
        let (grants, granted) = (Grants::of(table), &self.granted);
        let describe = |(fd, slot): (usize, &Option<Descriptor>)| {
            let saved = slot.as_ref().map(|descriptor| grants.describe(descriptor)).transpose();
            saved.with_context(|| format!("the guest's descriptor {fd} cannot be saved"))
        };
        let saved = Saved {
            arguments: granted.arguments.clone(),
            environment: granted.environment.clone(),
            clocks: granted.clocks.save(),
            seed: if let Random::Seeded(state) = granted.random { Some(state) } else { None },
            waited: self.waited.as_nanos().try_into().unwrap_or(u64::MAX),
            descriptors: table.slots().iter().enumerate().map(describe).collect::<Result<_>>()?,
        };
        Ok(postcard::to_extend(&saved, vec![VERSION])?)
    }

    /// Goes on from what [`save`](Self::save) has given, which need not be trusted. This context must be new.
    ///
    /// It grants nothing: the standard streams and the directories are this context's, and files are opened again
    /// beneath those. Arguments that this context has replace the saved ones, and its variables are added to those.
    /// No clock but the time of day can run backwards. Randomness is new, unless both contexts have a seed.
    ///
    /// # Errors
    /// If a directory has not been granted under the same name, or a file cannot be opened as it was. The context then
    /// stays as it is.
    pub fn restore(&mut self, saved: &[u8]) -> Result<()> {
        const DAMAGED: &str = "the state of WASI is damaged";
        let (&version, saved) = saved.split_first().context(DAMAGED)?;
        ensure!(
            version == VERSION,
            "the state of WASI has version {version}, and this release reads version {VERSION}"
        );
        let saved: Saved = postcard::from_bytes(saved).ok().context(DAMAGED)?;
        // No guest can copy a grant. Copies would each hold a listing, and count against no limit.
        let mut seen = HashSet::new();
        let is_copy = |it: &SavedDescriptor| matches!(&it.target, Target::Grant(name) if !seen.insert(name.clone()));
        ensure!(!saved.descriptors.iter().flatten().any(is_copy), DAMAGED);
        let Descriptors::Own(table) = &self.descriptors else { bail!("a guest with threads cannot be restored") };
        let grants = Grants::of(table);
        let reopen =
            |slot: Option<_>| slot.map(|saved| reopen::descriptor(saved, table, &grants, &self.granted)).transpose();
        let slots = saved.descriptors.into_iter().map(reopen).collect::<Result<_>>()?;
        self.descriptors = Descriptors::Own(Table::of_slots(slots));

        let granted = &mut self.granted;
        if granted.arguments.is_empty() {
            granted.arguments = saved.arguments;
        }
        let given = std::mem::replace(&mut granted.environment, saved.environment);
        granted.environment.retain(|(name, _)| given.iter().all(|(other, _)| other != name));
        granted.environment.extend(given);
        granted.clocks.go_on_from(saved.clocks);
        if let (Random::Seeded(state), Some(seed)) = (&mut granted.random, saved.seed) {
            *state = seed;
        }
        self.waited = std::time::Duration::from_nanos(saved.waited);
        Ok(())
    }

    /// Has the guest [suspended](SuspendHandle::suspend) just before it next reads standard input, in a synchronous call.
    pub fn suspend_before_input(
        &mut self,
        handle: SuspendHandle,
        on_refusal: impl FnOnce(mimeo_core::Error) + Send + Sync + 'static,
    ) {
        self.before_input = Some(Box::new(move || handle.suspend(on_refusal)));
    }
}
