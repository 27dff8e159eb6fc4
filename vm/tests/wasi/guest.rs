//! A guest that makes whichever WASI call a test asks for.

use std::path::Path;

use mimeo::wasi::p1::{self, WasiP1Ctx};
use mimeo::wasi::{FsPerms, WasiCtxBuilder, p0};
use mimeo::{Engine, Instance, Linker, Module, Result, Store, Val, ValType};

pub const SUCCESS: u32 = 0;
pub const EACCES: u32 = 2;
pub const EAGAIN: u32 = 6;
pub const EBADF: u32 = 8;
pub const EEXIST: u32 = 20;
pub const EFAULT: u32 = 21;
pub const EFBIG: u32 = 22;
pub const EILSEQ: u32 = 25;
pub const EINVAL: u32 = 28;
pub const EISDIR: u32 = 31;
pub const ELOOP: u32 = 32;
pub const EMFILE: u32 = 33;
pub const ENAMETOOLONG: u32 = 37;
pub const ENOENT: u32 = 44;
pub const ENOSPC: u32 = 51;
pub const ENOTDIR: u32 = 54;
pub const ENOTSOCK: u32 = 57;
pub const ENOTSUP: u32 = 58;
pub const ENXIO: u32 = 60;
pub const EPERM: u32 = 63;
pub const EPIPE: u32 = 64;
pub const ESPIPE: u32 = 70;
pub const ESTALE: u32 = 72;
pub const ENOTCAPABLE: u32 = 76;

pub const CREATE: u64 = 1;
pub const DIRECTORY: u64 = 2;
pub const EXCLUSIVE: u64 = 4;
pub const TRUNCATE: u64 = 8;
pub const READ: u64 = 1 << 1;
pub const WRITE: u64 = 1 << 6;
pub const READDIR: u64 = 1 << 14;
pub const FOLLOW: u64 = 1;
pub const APPEND: u64 = 1;
pub const DSYNC: u64 = 2;
pub const NONBLOCK: u64 = 4;
pub const RSYNC: u64 = 8;
pub const SYNC: u64 = 16;

/// The first granted directory.
pub const ROOT: u64 = 3;
pub const MEMORY_SIZE: u64 = 128 << 16;
/// Where calls put their results.
pub const OUT: u64 = 0;
/// Memory that a test may use as it likes.
pub const SCRATCH: u64 = 1 << 16;

/// Every function that returns an error number, with its parameters as the specification gives them:
/// `i` for 32 bits and `I` for 64.
pub const FUNCTIONS: [(&str, &str); 45] = [
    ("args_get", "ii"),
    ("args_sizes_get", "ii"),
    ("environ_get", "ii"),
    ("environ_sizes_get", "ii"),
    ("clock_res_get", "ii"),
    ("clock_time_get", "iIi"),
    ("fd_advise", "iIIi"),
    ("fd_allocate", "iII"),
    ("fd_close", "i"),
    ("fd_datasync", "i"),
    ("fd_fdstat_get", "ii"),
    ("fd_fdstat_set_flags", "ii"),
    ("fd_fdstat_set_rights", "iII"),
    ("fd_filestat_get", "ii"),
    ("fd_filestat_set_size", "iI"),
    ("fd_filestat_set_times", "iIIi"),
    ("fd_pread", "iiiIi"),
    ("fd_prestat_get", "ii"),
    ("fd_prestat_dir_name", "iii"),
    ("fd_pwrite", "iiiIi"),
    ("fd_read", "iiii"),
    ("fd_readdir", "iiiIi"),
    ("fd_renumber", "ii"),
    ("fd_seek", "iIii"),
    ("fd_sync", "i"),
    ("fd_tell", "ii"),
    ("fd_write", "iiii"),
    ("path_create_directory", "iii"),
    ("path_filestat_get", "iiiii"),
    ("path_filestat_set_times", "iiiiIIi"),
    ("path_link", "iiiiiii"),
    ("path_open", "iiiiiIIii"),
    ("path_readlink", "iiiiii"),
    ("path_remove_directory", "iii"),
    ("path_rename", "iiiiii"),
    ("path_symlink", "iiiii"),
    ("path_unlink_file", "iii"),
    ("poll_oneoff", "iiii"),
    ("proc_raise", "i"),
    ("random_get", "ii"),
    ("sched_yield", ""),
    ("sock_accept", "iii"),
    ("sock_recv", "iiiiii"),
    ("sock_send", "iiiii"),
    ("sock_shutdown", "ii"),
];

/// One argument of a call. Text stands for two parameters, its address and its length.
pub trait Argument {
    fn pass(&self, guest: &mut Guest) -> Vec<u64>;
}

impl Argument for u64 {
    fn pass(&self, _: &mut Guest) -> Vec<u64> {
        vec![*self]
    }
}

impl Argument for &str {
    fn pass(&self, guest: &mut Guest) -> Vec<u64> {
        vec![guest.place(self.as_bytes()), self.len() as u64]
    }
}

/// Calls a WASI function and gives its error number.
macro_rules! call {
    ($guest:ident.$name:ident($($argument:expr),*)) => {{
        let arguments: &[Vec<u64>] = &[$($crate::guest::Argument::pass(&$argument, &mut $guest)),*];
        $guest.call(stringify!($name), &arguments.concat()).unwrap()
    }};
}
pub(crate) use call;

pub struct Guest {
    pub store: Store<WasiP1Ctx>,
    instance: Instance,
    next_free: u64,
}

impl Guest {
    pub fn new(grants: &mut WasiCtxBuilder) -> Self {
        Self::importing("wasi_snapshot_preview1", grants)
    }

    pub fn importing(module: &str, grants: &mut WasiCtxBuilder) -> Self {
        let (mut imports, mut exports) = (String::new(), String::new());
        for (name, parameters) in
            FUNCTIONS.into_iter().filter(|&(name, _)| (module, name) != ("wasi_unstable", "sock_accept"))
        {
            let ty = format!("(param{}) (result i32)", parameters.replace('i', " i32").replace('I', " i64"));
            let arguments: String = (0..parameters.len()).map(|index| format!("local.get {index} ")).collect();
            imports += &format!(r#"(import "{module}" "{name}" (func ${name} {ty}))"#);
            exports += &format!(r#"(func (export "{name}") {ty} {arguments} call ${name})"#);
        }
        let engine = Engine::default();
        let text = format!(r#"(module {imports} {exports} (memory (export "memory") {}))"#, MEMORY_SIZE >> 16);
        let mut linker = Linker::new(&engine);
        p0::add_to_linker_sync(&mut linker, |wasi| wasi).unwrap();
        p1::add_to_linker_sync(&mut linker, |wasi| wasi).unwrap();
        let mut store = Store::new(&engine, grants.build_p1());
        let instance = linker.instantiate(&mut store, &Module::new(&engine, text).unwrap()).unwrap();
        Self { store, instance, next_free: 1024 }
    }

    pub fn with_directory(path: &Path) -> Self {
        Self::new(WasiCtxBuilder::new().preopened_dir(path, ".", FsPerms::ReadWrite).unwrap())
    }

    pub fn call(&mut self, name: &str, arguments: &[u64]) -> Result<u32> {
        let func = self.instance.get_func(&mut self.store, name).unwrap();
        let typed = |(&value, ty)| if let ValType::I64 = ty { Val::I64(value as i64) } else { Val::I32(value as i32) };
        let arguments: Vec<_> = arguments.iter().zip(func.ty(&self.store).params()).map(typed).collect();
        let mut result = [Val::I32(0)];
        func.call(&mut self.store, &arguments, &mut result)?;
        Ok(result[0].unwrap_i32() as u32)
    }

    pub fn bytes(&mut self, address: u64, length: u64) -> &mut [u8] {
        let memory = self.instance.get_memory(&mut self.store, "memory").unwrap();
        &mut memory.data_mut(&mut self.store)[address as usize..][..length as usize]
    }

    pub fn u32_at(&mut self, address: u64) -> u64 {
        self.u64_at(address) & u64::from(u32::MAX)
    }

    pub fn u64_at(&mut self, address: u64) -> u64 {
        u64::from_le_bytes(self.bytes(address, 8).try_into().unwrap())
    }

    /// Copies bytes into the guest and gives their address.
    pub fn place(&mut self, bytes: &[u8]) -> u64 {
        let address = self.next_free;
        self.bytes(address, bytes.len() as u64).copy_from_slice(bytes);
        self.next_free += bytes.len().next_multiple_of(8) as u64;
        address
    }

    /// Lets the room of all that has been placed be used again.
    pub fn forget_placed(&mut self) {
        self.next_free = 1024;
    }

    pub fn place_words(&mut self, words: &[u64]) -> u64 {
        self.place(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
    }

    /// Places a list of buffers, each given as an address and a length.
    pub fn place_buffers(&mut self, buffers: &[(u64, u64)]) -> u64 {
        self.place_words(&buffers.iter().map(|(address, length)| address | length << 32).collect::<Vec<_>>())
    }

    /// The number that a successful call left at [`OUT`].
    fn result_of(&mut self, name: &str, arguments: &[u64]) -> Result<u64, u32> {
        match self.call(name, arguments).unwrap() {
            SUCCESS => Ok(self.u32_at(OUT)),
            errno => Err(errno),
        }
    }

    pub fn open(&mut self, directory: u64, path: &str, how: u64, rights: u64) -> Result<u64, u32> {
        let address = self.place(path.as_bytes());
        self.result_of("path_open", &[directory, FOLLOW, address, path.len() as u64, how, rights, 0, 0, OUT])
    }

    pub fn open_with_flags(&mut self, path: &str, rights: u64, flags: u64) -> Result<u64, u32> {
        let address = self.place(path.as_bytes());
        self.result_of("path_open", &[ROOT, FOLLOW, address, path.len() as u64, 0, rights, 0, flags, OUT])
    }

    pub fn flags(&mut self, fd: u64) -> u64 {
        self.result_of("fd_fdstat_get", &[fd, OUT]).unwrap() >> 16
    }

    pub fn write(&mut self, fd: u64, text: &str) -> Result<u64, u32> {
        let address = self.place(text.as_bytes());
        let list = self.place_buffers(&[(address, text.len() as u64)]);
        self.result_of("fd_write", &[fd, list, 1, OUT])
    }

    pub fn read(&mut self, fd: u64, length: u64) -> Result<String, u32> {
        let list = self.place_buffers(&[(SCRATCH, length)]);
        let count = self.result_of("fd_read", &[fd, list, 1, OUT])?;
        Ok(String::from_utf8(self.bytes(SCRATCH, count).to_vec()).unwrap())
    }

    /// The names in a directory, in the order given.
    pub fn list(&mut self, fd: u64) -> Vec<String> {
        self.entries(fd, 0, 1 << 16).unwrap().into_iter().map(|(name, _)| name).collect()
    }

    /// The whole entries that fit a buffer, each as its name and the next cookie.
    pub fn entries(&mut self, fd: u64, cookie: u64, room: u64) -> Result<Vec<(String, u64)>, u32> {
        let end = SCRATCH + self.result_of("fd_readdir", &[fd, SCRATCH, room, cookie, OUT])?;
        let (mut entry, mut entries) = (SCRATCH, Vec::new());
        while let length = self.u32_at(entry + 16)
            && entry + 24 + length <= end
        {
            entries.push((String::from_utf8(self.bytes(entry + 24, length).to_vec()).unwrap(), self.u64_at(entry)));
            entry += 24 + length;
        }
        Ok(entries)
    }

    pub fn sleep(&mut self, nanoseconds: u64) -> Result<u32> {
        let subscription = self.place_words(&[0, 0, 1, nanoseconds, 0, 0]);
        self.call("poll_oneoff", &[subscription, SCRATCH, 1, OUT])
    }
}
