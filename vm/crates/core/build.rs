//! Sets `cfg(native)` wherever `mimeo-sys` does, and names this build, since stored code suits no other.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// What decides the machine code and the stored forms. Beside a published crate none of the others is found, and its
/// version stands for them.
const SOURCES: [&str; 11] = [
    "src",
    "../baseline/src",
    "../code/src",
    "../module/src",
    "../native/src",
    "../optimizer/src",
    "../runtime/src",
    "../sys/src",
    "../../../templates/ops",
    "../../../templates/snippets",
    "../../../templates/src",
];

fn main() -> io::Result<()> {
    println!("cargo::rustc-check-cfg=cfg(native)");
    if env::var_os("DEP_MIMEO_SYS_NATIVE").is_some() {
        println!("cargo::rustc-cfg=native");
    }

    let variable = |name| env::var(name).expect("cargo sets it");
    let mut hasher = blake3::Hasher::new();
    hasher.update(variable("CARGO_PKG_VERSION").as_bytes()).update(variable("TARGET").as_bytes());
    // The compiler lays out what generated code reads.
    hasher.update(&Command::new(variable("RUSTC")).arg("--version").output()?.stdout);
    for folder in SOURCES.map(Path::new).into_iter().filter(|folder| folder.is_dir()) {
        println!("cargo::rerun-if-changed={}", folder.display());
        hash_files(folder, &mut hasher)?;
    }
    fs::write(Path::new(&variable("OUT_DIR")).join("build-id"), hasher.finalize().as_bytes())
}

fn hash_files(folder: &Path, hasher: &mut blake3::Hasher) -> io::Result<()> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<PathBuf>>>()?;
    paths.sort();
    for path in paths {
        if path.is_dir() {
            hash_files(&path, hasher)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            hasher.update(&fs::read(path)?);
        }
    }
    Ok(())
}
