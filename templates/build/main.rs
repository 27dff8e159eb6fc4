//! The generator: assembles every snippet with dynasm, and writes the tables and encoders of the library.

#![recursion_limit = "1024"]
#![allow(clippy::useless_conversion, reason = "dynasm converts every register operand")]

#[macro_use]
mod syntax;

mod catalog;
mod definition;
#[allow(dead_code, unused_imports, reason = "the library uses the rest")]
#[path = "../src/encoding/mod.rs"]
mod encoding;
mod holes;
#[path = "../ops/mod.rs"]
mod ops;
mod output;
mod pools;
mod probe;
mod sample;
#[path = "../snippets/mod.rs"]
mod snippets;

use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Every input is compiled into this program, and Cargo runs it again whenever it is rebuilt.
    println!("cargo::rerun-if-changed=build/main.rs");
    snippets::register();
    ops::register();
    match catalog::Catalog::build(definition::take_registered()) {
        Ok(catalog) => {
            let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
            fs::write(folder.join("tables.rs"), output::tables(&catalog)?)?;
            fs::write(folder.join("op.rs"), output::opcodes(&catalog)?)?;
            fs::write(folder.join("snippets.rs"), output::named_snippets(&catalog)?)?;
        }
        Err(errors) => errors.iter().for_each(|error| println!("cargo::error={error}")),
    }
    Ok(())
}
