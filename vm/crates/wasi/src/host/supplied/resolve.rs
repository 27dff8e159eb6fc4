//! Follows a path from a directory, and never to anything above that.

use std::io::ErrorKind;
use std::sync::Arc;

use crate::filesystem::{Node, NodeKind};
use crate::host::{Error, MAX_LINKS, MAX_PATH, Result};

/// Linux's `NAME_MAX`.
const MAX_NAME: usize = 255;

pub(crate) fn is_plain_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && name.len() <= MAX_NAME && !name.contains(['/', '\0'])
}

/// What to do with a symbolic link at the end of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LastLink {
    Follow,
    FollowBeforeSlash,
    /// For operations on the entry itself.
    Keep,
}

impl LastLink {
    pub fn followed_if(follow: bool) -> Self {
        if follow { Self::Follow } else { Self::FollowBeforeSlash }
    }
}

/// Where a path leads.
pub(super) struct Place {
    /// The directory and the name of its entry, unless the path ends in `.` or `..`.
    pub entry: Option<(Arc<dyn Node>, String)>,
    pub found: Option<(Arc<dyn Node>, NodeKind)>,
    /// Whether a slash at its end says that only a directory can be meant.
    pub has_slash: bool,
}

impl Place {
    pub fn existing(&self) -> Result<(&Arc<dyn Node>, NodeKind)> {
        match &self.found {
            None => Err(Error::NoEntry),
            Some((_, kind)) if self.has_slash && *kind != NodeKind::Directory => Err(Error::NotDir),
            Some((node, kind)) => Ok((node, *kind)),
        }
    }

    /// The entry that a new node of this kind would get.
    pub fn vacancy(&self, kind: NodeKind) -> Result<(&dyn Node, &str)> {
        match (&self.entry, &self.found) {
            (None, _) | (_, Some(_)) => Err(Error::Exists),
            _ if self.has_slash && kind != NodeKind::Directory => Err(Error::NoEntry),
            (Some((directory, name)), None) => Ok((&**directory, name)),
        }
    }
}

pub(super) fn resolve(start: &Arc<dyn Node>, path: &str, last_link: LastLink) -> Result<Place> {
    let (mut directory, mut above) = (Arc::clone(start), Vec::new());
    let (mut ahead, mut has_slash, mut links) = (Vec::new(), path.ends_with('/'), 0);
    prepend(path, &mut ahead)?;
    while let Some(name) = ahead.pop() {
        match &*name {
            "." => continue,
            ".." => {
                directory = above.pop().ok_or(Error::NotPermitted)?;
                continue;
            }
            _ if name.len() > MAX_NAME => return Err(Error::NameTooLong),
            _ => {}
        }
        let is_last = ahead.is_empty();
        let node = match directory.lookup(&name) {
            Err(error) if is_last && error.kind() == ErrorKind::NotFound => {
                return Ok(Place { entry: Some((directory, name)), found: None, has_slash });
            }
            outcome => outcome?,
        };
        let follows = !is_last || last_link == LastLink::Follow || has_slash && last_link != LastLink::Keep;
        match node.metadata()?.kind {
            NodeKind::Symlink if follows && links == MAX_LINKS => return Err(Error::Loop),
            NodeKind::Symlink if follows => {
                let target = node.read_link()?;
                has_slash |= is_last && target.ends_with('/');
                links += 1;
                prepend(&target, &mut ahead)?;
            }
            kind if is_last => {
                return Ok(Place { entry: Some((directory, name)), found: Some((node, kind)), has_slash });
            }
            NodeKind::Directory => above.push(std::mem::replace(&mut directory, node)),
            _ => return Err(Error::NotDir),
        }
    }
    Ok(Place { entry: None, found: Some((directory, NodeKind::Directory)), has_slash })
}

/// Puts the names of a path before those that are `ahead`, where the next is the last.
fn prepend(path: &str, ahead: &mut Vec<String>) -> Result {
    check_relative(path)?;
    ahead.extend(path.rsplit('/').filter(|name| !name.is_empty()).map(str::to_owned));
    Ok(())
}

pub(super) fn check_relative(path: &str) -> Result {
    match path {
        "" => Err(Error::NoEntry),
        _ if path.contains('\0') => Err(Error::Invalid),
        _ if path.len() > MAX_PATH => Err(Error::NameTooLong),
        _ if path.starts_with('/') => Err(Error::NotPermitted),
        _ => Ok(()),
    }
}
