//! Precompiled files: a [container](crate::stored::container) that also holds code for every function.
#![allow(unsafe_code)]

#[cfg(native)]
mod code;
pub mod component;

use std::fs::File;
use std::io::Cursor;

use anyhow::Result;
use bytes::Bytes;

use crate::executor::{Executor, Verdict};
use crate::program::Program;
use crate::stored::container::{self, Container};

/// Is told how many functions are done, and their total.
pub type Progress<'a> = &'a dyn Fn(usize, usize);

/// Compiles the functions only if it is given their `progress` to report.
pub fn write(executor: &Executor, program: &Program, progress: Option<Progress<'_>>) -> Result<Vec<u8>> {
    let module = &program.prepared.module;
    if !module.is_validated() {
        let mut checked = mimeo_module::Module::decode(module.bytes()?.to_vec().into())?;
        checked.validate(executor.settings.threads)?;
        return write(executor, &Program::new(mimeo_runtime::PreparedModule::new(checked.into())), progress);
    }
    #[cfg_attr(not(native), allow(unused_mut))]
    let mut writer = container::Writer::new(Cursor::new(Vec::new()), module, program.prepared.low_address())?;
    #[cfg(native)]
    let code =
        progress.map_or(Ok(Vec::new()), |progress| code::write(executor, program, &mut writer.output, progress))?;
    #[cfg(not(native))]
    let code = Vec::new();
    Ok(writer.finish(&blake3::hash(module.bytes()?), code)?.into_inner())
}

/// Uses as much of a file as suits this build and engine, and at least the module's bytes.
///
/// # Safety
/// The bytes must be what Mimeo has written, damage aside. `file` must be the one that they lie in, with their offset
/// there, and stay as it is.
pub unsafe fn read(executor: &Executor, bytes: Bytes, file: Option<(&File, u64)>) -> Result<Program> {
    let container = Container::open(bytes)?;
    let stored = executor.counters.load_time.measure(|| {
        let for_image = file.and_then(|(file, start)| Some((file.try_clone().ok()?, start)));
        // SAFETY: The caller's promise.
        let program =
            executor.adopt(unsafe { container.load(|| container.stored_bytes(Box::new(|| None)), for_image) }?);
        #[cfg(native)]
        // SAFETY: As above.
        program.code.lock().extend(unsafe { code::read(executor, &program, &container, file) });
        Some(program)
    });
    stored.map_or_else(|| Ok(executor.load(container.module_bytes()?.into(), Verdict::AtLoad)?), Ok)
}
