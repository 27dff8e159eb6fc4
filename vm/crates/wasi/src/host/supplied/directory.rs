//! Operations on the paths beneath an embedder's directory.

use std::io::ErrorKind;
use std::sync::Arc;

use super::SuppliedFile;
use super::resolve::{LastLink, Place, check_relative, resolve};
use crate::filesystem::{NewNode, Node, NodeKind};
use crate::host::{Directory, Error, FdFlags, File, Filestat, NewTimes, OpenFlags, OpenRequest, Opened, Result};

#[derive(Clone)]
pub(crate) struct SuppliedDirectory(pub Arc<dyn Node>);

impl SuppliedDirectory {
    fn find(&self, path: &str, follow: bool) -> Result<Place> {
        resolve(&self.0, path, LastLink::followed_if(follow))
    }

    fn entry(&self, path: &str) -> Result<Place> {
        resolve(&self.0, path, LastLink::Keep)
    }

    pub fn open(&self, path: &str, request: &OpenRequest) -> Result<Opened> {
        let (creates, truncates) = (request.how.contains(OpenFlags::CREATE), request.how.contains(OpenFlags::TRUNCATE));
        let is_exclusive = creates && request.how.contains(OpenFlags::EXCLUSIVE);
        let place = self.find(path, request.follow && !is_exclusive)?;
        let (node, kind) = match (&place.entry, &place.found) {
            (Some(_), _) if creates && place.has_slash => return Err(Error::IsDir),
            (Some((directory, name)), None) if creates => match directory.create(name, NewNode::File) {
                // Another thread has been quicker.
                Err(error) if error.kind() == ErrorKind::AlreadyExists && !is_exclusive => {
                    let node = directory.lookup(name)?;
                    let kind = node.metadata()?.kind;
                    (node, kind)
                }
                outcome => (outcome?, NodeKind::File),
            },
            _ if is_exclusive => return Err(Error::Exists),
            _ => place.existing().map(|(node, kind)| (Arc::clone(node), kind))?,
        };
        match kind {
            NodeKind::Directory if creates || truncates || request.write => Err(Error::IsDir),
            NodeKind::Directory => Ok(Opened::Directory(Directory::of_node(node))),
            _ if request.how.contains(OpenFlags::DIRECTORY) => Err(Error::NotDir),
            NodeKind::Symlink => Err(Error::Loop),
            NodeKind::File => {
                if truncates {
                    node.set_size(0)?;
                }
                let is_synchronized = request.flags.intersects(FdFlags::SYNC | FdFlags::DSYNC);
                let file = SuppliedFile::new(node, request.flags.contains(FdFlags::APPEND), is_synchronized);
                Ok(Opened::File(File::Supplied(file)))
            }
        }
    }

    pub fn stat(&self, path: &str, follow: bool) -> Result<Filestat> {
        super::stat(&**self.find(path, follow)?.existing()?.0)
    }

    pub fn set_times(&self, path: &str, follow: bool, times: NewTimes) -> Result {
        super::set_times(&**self.find(path, follow)?.existing()?.0, times)
    }

    pub fn link(&self, path: &str, follow: bool, to: &Self, new_path: &str) -> Result {
        let source = self.find(path, follow)?;
        // The errors come in the order in which the system's directories give them.
        if follow {
            source.existing()?;
        }
        let target = to.entry(new_path)?;
        let ((node, kind), (directory, name)) = (source.existing()?, target.vacancy(NodeKind::File)?);
        if kind == NodeKind::Directory { Err(Error::NotPermitted) } else { Ok(directory.link(name, &**node)?) }
    }

    pub fn rename(&self, path: &str, to: &Self, new_path: &str) -> Result {
        let (source, target) = (self.entry(path)?, to.entry(new_path)?);
        let (Some((from, name)), Some((to, new_name))) = (&source.entry, &target.entry) else {
            return Err(Error::Busy);
        };
        if source.existing()?.1 != NodeKind::Directory && target.has_slash {
            return Err(Error::NotDir);
        }
        Ok(from.rename(name, &**to, new_name)?)
    }

    pub fn symlink(&self, target: &str, path: &str) -> Result {
        check_relative(target)?;
        self.create(path, NodeKind::Symlink, NewNode::Symlink(target))
    }

    pub fn create_directory(&self, path: &str) -> Result {
        self.create(path, NodeKind::Directory, NewNode::Directory)
    }

    fn create(&self, path: &str, kind: NodeKind, node: NewNode<'_>) -> Result {
        let place = self.entry(path)?;
        let (directory, name) = place.vacancy(kind)?;
        Ok(directory.create(name, node).map(drop)?)
    }

    pub fn read_link(&self, path: &str) -> Result<Vec<u8>> {
        match self.find(path, false)?.existing()? {
            (node, NodeKind::Symlink) => Ok(node.read_link()?.into_bytes()),
            _ => Err(Error::Invalid),
        }
    }

    pub fn remove_directory(&self, path: &str) -> Result {
        let place = self.entry(path)?;
        match (place.existing()?.1, &place.entry) {
            (_, None) => Err(Error::Invalid),
            (NodeKind::Directory, Some((directory, name))) => Ok(directory.remove(name)?),
            _ => Err(Error::NotDir),
        }
    }

    pub fn unlink_file(&self, path: &str) -> Result {
        let place = self.entry(path)?;
        match (place.existing()?.1, &place.entry) {
            (NodeKind::Directory, _) | (_, None) => Err(Error::IsDir),
            (_, Some((directory, name))) => Ok(directory.remove(name)?),
        }
    }
}
