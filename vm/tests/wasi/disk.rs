//! Each kind of directory that can be granted, as a test prepares and inspects it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::UNIX_EPOCH;

use mimeo::wasi::{FsPerms, MemoryDir, WasiCtxBuilder};
use tempfile::{TempDir, tempdir};

pub enum Disk {
    System(TempDir),
    Memory(MemoryDir),
}

#[derive(Debug)]
pub struct Found {
    pub device: u64,
    pub inode: u64,
    pub modified_seconds: u64,
}

impl Disk {
    /// Each holds `file`.
    pub fn both(contents: &str) -> [Self; 2] {
        let (system, memory) = (tempdir().unwrap(), MemoryDir::new(64 << 20));
        fs::write(system.path().join("file"), contents).unwrap();
        memory.write("file", contents).unwrap();
        [Self::System(system), Self::Memory(memory)]
    }

    pub fn grant<'a>(&self, grants: &'a mut WasiCtxBuilder, perms: FsPerms) -> &'a mut WasiCtxBuilder {
        match self {
            Self::System(directory) => grants.preopened_dir(directory, ".", perms).unwrap(),
            Self::Memory(directory) => grants.preopened_node(directory.clone(), ".", perms),
        }
    }

    pub fn create_dir(&self, path: &str) {
        match self {
            Self::System(directory) => fs::create_dir(directory.path().join(path)).unwrap(),
            Self::Memory(directory) => directory.create_dir_all(path).unwrap(),
        }
    }

    pub fn read(&self, path: &str) -> Vec<u8> {
        match self {
            Self::System(directory) => fs::read(directory.path().join(path)).unwrap(),
            Self::Memory(directory) => directory.read(path).unwrap(),
        }
    }

    pub fn count_entries(&self) -> usize {
        match self {
            Self::System(directory) => fs::read_dir(directory).unwrap().count(),
            Self::Memory(directory) => directory.read_dir("").unwrap().len(),
        }
    }

    /// A link is not followed.
    pub fn find(&self, path: &str) -> Found {
        match self {
            Self::System(directory) => {
                let found = fs::symlink_metadata(directory.path().join(path)).unwrap();
                Found { device: found.dev(), inode: found.ino(), modified_seconds: found.mtime() as u64 }
            }
            Self::Memory(directory) => {
                let found = directory.metadata(path).unwrap();
                let modified_seconds = found.modified.duration_since(UNIX_EPOCH).unwrap().as_secs();
                Found { device: found.device, inode: found.inode, modified_seconds }
            }
        }
    }
}
