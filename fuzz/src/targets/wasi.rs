//! Sequences of WASI calls with wild pointers and paths, against a scratch directory.
//!
//! No call may fail other than with an error number, write outside the writable grant, or see what lies outside both.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use arbitrary::{Result, Unstructured};
use mimeo::wasi::p1::{self, WasiP1Ctx};
use mimeo::wasi::{FsPerms, MemoryInputPipe, MemoryOutputPipe, WasiCtxBuilder};
use mimeo::{Config, Engine, Instance, Linker, Memory, Module, Store, Tier, Val};

/// Each function with its parameters: `f` is a descriptor, `s` a path and its length, `v` a list of buffers and its
/// length, `p` a pointer, `r` the pointer to [`RESULT`], `n` a number, `N` a 64-bit number and `R` rights.
const FUNCTIONS: &str = "path_open:fnsnRRnr path_open:fnsnRRnr path_open:fnsnRRnp path_filestat_get:fnsr \
    path_filestat_set_times:fnsNNn path_create_directory:fs path_remove_directory:fs path_unlink_file:fs \
    path_link:fnsfs path_rename:fsfs path_symlink:sfs path_readlink:fspnp fd_read:fvp fd_write:fvp fd_pread:fvNp \
    fd_pwrite:fvNp fd_readdir:fpnNp fd_seek:fNnp fd_tell:fp fd_close:f fd_renumber:ff fd_advise:fNNn fd_allocate:fNN \
    fd_sync:f fd_datasync:f fd_fdstat_get:fp fd_fdstat_set_flags:fn fd_fdstat_set_rights:fRR fd_filestat_get:fr \
    fd_filestat_set_size:fN fd_filestat_set_times:fNNn fd_prestat_get:fp fd_prestat_dir_name:fpn args_get:pp \
    args_sizes_get:pp environ_get:pp environ_sizes_get:pp clock_res_get:np clock_time_get:nNp random_get:pn \
    poll_oneoff:ppnp sched_yield: proc_raise:n sock_accept:fnp sock_recv:fvnpp sock_send:fvnp sock_shutdown:fn";

const COMPONENTS: [&str; 14] = [
    "file", "folder", "new", "..", ".", "", "inward", "outward", "absolute", "cycle", "secret", "outside", "frozen",
    "a\0b",
];
const MEMORY_SIZE: u32 = 1 << 16;
/// Where results go that the target inspects.
const RESULT: u32 = 0x8000;
/// The grants lie this deep, and a sequence makes so few links that no path can leave the scratch directory.
const NESTING: &str = "1/2/3/4/5/6/7/8/9/10/11/12/13/14/15/16";
const MOST_LINKS: usize = 3;
const MOST_STEPS_UP: usize = 2;

/// A module that passes each call on, since WASI works on the memory of its caller.
static GUEST: LazyLock<Module> = LazyLock::new(|| {
    let (mut imports, mut wrappers) = (String::new(), String::new());
    for (name, parameters) in functions().collect::<BTreeMap<_, _>>() {
        let types = parameters
            .replace(['s', 'v'], "nn")
            .chars()
            .map(|kind| if kind.is_uppercase() { " i64" } else { " i32" })
            .collect::<String>();
        let arguments: String = (0..types.len() / 4).map(|index| format!(" (local.get {index})")).collect();
        imports += &format!("(func ${name} (import \"wasi_snapshot_preview1\" {name:?}) (param{types}) (result i32))");
        wrappers += &format!("(func (export {name:?}) (param{types}) (result i32) (call ${name}{arguments}))");
    }
    let engine = Engine::new(Config::new().tier(Tier::Interpreter)).expect("the interpreter runs anywhere");
    Module::new(&engine, format!("(module {imports} {wrappers} (memory (export \"memory\") 1))")).expect("it is valid")
});

fn functions() -> impl Iterator<Item = (&'static str, &'static str)> {
    FUNCTIONS.split_whitespace().filter_map(|function| function.split_once(':'))
}

/// Runs a sequence of calls.
pub fn wasi(input: &[u8]) {
    // A file system in memory is a hundred times as fast at this.
    let scratch =
        tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).expect("there is a temporary directory");
    // The fuzzer would learn a fixed secret from the comparison, and write it to the guest's memory itself.
    let secret = RandomState::new().hash_one(scratch.path()).to_le_bytes();
    let mut session = Session::new(scratch.path().join(NESTING), &secret).expect("the scratch directory can be filled");
    let (before, mut input) = (session.protected(), Unstructured::new(input));
    while !input.is_empty() && session.log.len() < 60 {
        session.call(&mut input).expect("choices never run out");
    }
    assert_eq!(session.protected(), before, "a protected file has changed after {:#?}", session.log);
    let leaked = session.memory.data(&session.store).windows(secret.len()).any(|bytes| bytes == secret);
    assert!(!leaked, "the guest has read a file outside its grants: {:#?}", session.log);
}

struct Session {
    /// Holds the grants, `writable` and `frozen`, and `outside`.
    home: PathBuf,
    store: Store<WasiP1Ctx>,
    instance: Instance,
    memory: Memory,
    /// The inodes that no result may name.
    hidden: [u64; 3],
    links: usize,
    log: Vec<String>,
}

impl Session {
    fn new(home: PathBuf, secret: &[u8]) -> mimeo::Result<Self> {
        fs::create_dir_all(home.join("outside"))?;
        fs::write(home.join("outside/secret"), secret)?;
        for grant in ["writable", "frozen"].map(|name| home.join(name)) {
            fs::create_dir_all(grant.join("folder"))?;
            fs::write(grant.join("file"), "some bytes")?;
            for (link, target) in [
                ("inward", "folder".into()),
                ("outward", "../outside".into()),
                ("cycle", "cycle".into()),
                ("absolute", home.join("outside")),
            ] {
                symlink::<PathBuf, _>(target, grant.join(link))?;
            }
        }
        let mut wasi = WasiCtxBuilder::new();
        // Virtual clocks make every sleep end at once.
        wasi.deterministic(true).max_open_files(8).arg("guest").env("NAME", "value");
        wasi.stdin(MemoryInputPipe::new("input")).stdout(MemoryOutputPipe::new(100));
        wasi.preopened_dir(home.join("writable"), "writable", FsPerms::ReadWrite)?;
        wasi.preopened_dir(home.join("frozen"), "frozen", FsPerms::ReadOnly)?;
        let (mut store, mut linker) = (Store::new(GUEST.engine(), wasi.build_p1()), Linker::new(GUEST.engine()));
        p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
        let instance = linker.instantiate(&mut store, &GUEST)?;
        let memory = instance.get_memory(&mut store, "memory").expect("it is exported");
        let hidden =
            ["", "outside", "outside/secret"].map(|path| fs::metadata(home.join(path)).map_or(0, |it| it.ino()));
        Ok(Self { home, store, instance, memory, hidden, links: 0, log: Vec::new() })
    }

    fn call(&mut self, input: &mut Unstructured<'_>) -> Result<()> {
        let (name, parameters) = input.choose_iter(functions().collect::<Vec<_>>())?;
        let (mut arguments, mut paths) = (Vec::new(), Vec::new());
        for (position, kind) in (0..).zip(parameters.chars()) {
            let narrow = |number: u32| Val::I32(number.cast_signed());
            match kind {
                'f' => arguments.push(narrow(*input.choose(&[3, 4, 5, 3, 4, 5, 6, 7, 0, 1, 2, 99, u32::MAX])?)),
                's' => arguments.extend(self.path(input, 0x9000 + position * 0x400, &mut paths)?.map(narrow)),
                'v' => arguments.extend(self.buffers(input)?.map(narrow)),
                'p' => arguments.push(narrow(self.pointer(input)?)),
                'r' => arguments.push(narrow(RESULT)),
                'n' => arguments.push(narrow(number(input)?)),
                'R' => arguments.push(Val::I64(*input.choose(&[(1 << 29) - 1, 0x26, 0x40, 0x200_4002, 0, -1])?)),
                // A size between these extremes would really fill the disk.
                _ => arguments.push(Val::I64(*input.choose(&[0, 1, 7, 5000, -1, -9, i64::MAX, i64::MIN])?)),
            }
        }
        if name != "path_symlink" || self.links < MOST_LINKS {
            self.log.push(format!("{name} {arguments:?} {paths:?}"));
            if self.invoke(name, &arguments) && (parameters.ends_with('r') || name == "path_symlink") {
                self.inspect(name);
            }
        }
        Ok(())
    }

    /// Whether the call succeeded.
    fn invoke(&mut self, name: &str, arguments: &[Val]) -> bool {
        let (func, mut errno) = (self.instance.get_func(&mut self.store, name).expect("it is exported"), [Val::I32(0)]);
        func.call(&mut self.store, arguments, &mut errno)
            .unwrap_or_else(|error| panic!("{error:#} in {:#?}", self.log));
        errno[0].unwrap_i32() == 0
    }

    /// Checks that a call which succeeded has not reached a hidden file.
    fn inspect(&mut self, name: &str) {
        let result = |session: &Self, at: usize| {
            u64::from_le_bytes(
                *session.memory.data(&session.store)[RESULT as usize + at..].first_chunk().expect("it is in bounds"),
            )
        };
        match name {
            "path_symlink" => return self.links += 1,
            "path_open"
                if !self.invoke("fd_filestat_get", &[Val::I32(result(self, 0) as i32), Val::I32(RESULT as i32)]) =>
            {
                return;
            }
            _ => {}
        }
        assert!(!self.hidden.contains(&result(self, 8)), "the guest has reached outside its grants: {:#?}", self.log);
    }

    /// Writes a path at `place`. Its pointer and length are either exact or out of bounds.
    fn path(&mut self, input: &mut Unstructured<'_>, place: u32, paths: &mut Vec<String>) -> Result<[u32; 2]> {
        let mut components =
            (0..input.int_in_range(1..=4)?).map(|_| input.choose(&COMPONENTS).copied()).collect::<Result<Vec<_>>>()?;
        let mut steps_up = 0..MOST_STEPS_UP;
        components.retain(|&component| component != ".." || steps_up.next().is_some());
        let mut path = components.join("/").into_bytes();
        if path.starts_with(b"/") {
            path.splice(..0, self.home.as_os_str().as_encoded_bytes().iter().copied());
        }
        match input.int_in_range(0..=19)? {
            16 => return Ok([MEMORY_SIZE - 1, 2]),
            17 => return Ok([place, u32::MAX - number(input)? % 4]),
            18 => path.push(0xff),
            19 => path.extend([b'x'; 300]),
            _ => {}
        }
        paths.push(path.escape_ascii().to_string());
        self.write(place, &path);
        Ok([place, path.len() as u32])
    }

    fn buffers(&mut self, input: &mut Unstructured<'_>) -> Result<[u32; 2]> {
        let (list, count) = (self.pointer(input)?, number(input)?);
        for entry in 0..count.min(3) {
            let buffer = [self.pointer(input)?, number(input)?];
            self.write(list.wrapping_add(entry * 8), buffer.map(u32::to_le_bytes).as_flattened());
        }
        Ok([list, count])
    }

    /// A pointer, at times to bytes that the fuzzer has chosen.
    fn pointer(&mut self, input: &mut Unstructured<'_>) -> Result<u32> {
        let small = u32::from(input.arbitrary::<u8>()?);
        let pointer =
            *input.choose(&[small * 8, small * 64, small * 8, small, MEMORY_SIZE - small, u32::MAX - small])?;
        if input.ratio(1, 4)? && !input.is_empty() {
            self.write(pointer, &input.arbitrary::<[u8; 48]>()?);
        }
        Ok(pointer)
    }

    /// Writes to the guest's memory, if the place is within it.
    fn write(&mut self, place: u32, bytes: &[u8]) {
        _ = self.memory.write(&mut self.store, place as usize, bytes);
    }

    /// A description of everything outside the writable grant. Any change to an inode changes its `ctime`.
    fn protected(&self) -> BTreeMap<PathBuf, String> {
        fn visit(path: &Path, found: &mut BTreeMap<PathBuf, String>) {
            let status = fs::symlink_metadata(path).expect("the scratch directory can be read");
            let contents = status.is_file().then(|| fs::read(path).ok());
            let facts = (status.ino(), status.nlink(), status.modified().ok(), status.ctime_nsec(), contents);
            found.insert(path.to_owned(), format!("{facts:?}"));
            let entries = status.is_dir().then(|| fs::read_dir(path).ok()).into_iter().flatten().flatten().flatten();
            entries.filter(|entry| entry.file_name() != "writable").for_each(|entry| visit(&entry.path(), found));
        }
        let mut found = BTreeMap::new();
        visit(&self.home, &mut found);
        found
    }
}

fn number(input: &mut Unstructured<'_>) -> Result<u32> {
    let small = u32::from(input.arbitrary::<u8>()?);
    input.choose(&[small % 2, small % 4, small % 16, small, small * 257, u32::MAX - small]).copied()
}
