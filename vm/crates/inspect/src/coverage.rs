//! How often each line of a guest's source has run.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use anyhow::{Result, ensure};
use mimeo_core::{AsContext, internals};

/// The counts of the modules in a store, over all their instances so far. It prints in the format of lcov.
///
/// Lines come from a module's DWARF, its source map, or the `.wat` file that it was loaded from.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    files: BTreeMap<String, File>,
}

#[derive(Clone, Debug, Default)]
struct File {
    lines: BTreeMap<u32, u64>,
    /// By name, the line of each function and its calls.
    functions: BTreeMap<String, (u32, u64)>,
}

impl Coverage {
    /// Reads the counts.
    ///
    /// # Errors
    /// Unless the engine has `Config::coverage` on.
    pub fn of(store: impl AsContext) -> Result<Self> {
        let store = store.as_context();
        ensure!(internals::settings(store.engine()).coverage, "coverage is off; turn on Config::coverage");
        #[cfg(native)]
        return Ok(counts::read(internals::store(store)));
        #[cfg(not(native))]
        Ok(Self::default())
    }

    /// Whether no module says what its source is.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }
}

impl Display for Coverage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (path, File { lines, functions }) in &self.files {
            writeln!(f, "SF:{path}")?;
            functions.iter().try_for_each(|(name, (line, _))| writeln!(f, "FN:{line},{name}"))?;
            functions.iter().try_for_each(|(name, (_, calls))| writeln!(f, "FNDA:{calls},{name}"))?;
            let called = functions.values().filter(|&&(_, calls)| calls > 0).count();
            writeln!(f, "FNF:{}\nFNH:{called}", functions.len())?;
            lines.iter().try_for_each(|(line, count)| writeln!(f, "DA:{line},{count}"))?;
            let reached = lines.values().filter(|&&count| count > 0).count();
            writeln!(f, "LF:{}\nLH:{reached}\nend_of_record", lines.len())?;
        }
        Ok(())
    }
}

#[cfg(native)]
mod counts {
    use std::collections::{HashMap, HashSet};

    use mimeo_code::coverage::{ends_block, is_separator};
    use mimeo_module::demangle::printable;
    use mimeo_module::{DefinedFuncIndex, ModuleOffset};
    use mimeo_native::ModuleCode;
    use mimeo_runtime::Store;
    use mimeo_runtime::backtrace::Sources;

    use super::{Coverage, File};

    pub fn read(store: &Store) -> Coverage {
        let (mut coverage, mut seen) = (Coverage::default(), HashSet::new());
        for code in store.instances.values().filter_map(ModuleCode::of).filter(|code| seen.insert(code.code_range())) {
            let sources = Sources::of(code.module());
            code.module().bodies.keys().for_each(|func| _ = coverage.add_function(code, &sources, func));
        }
        coverage
    }

    impl Coverage {
        /// In one function a line counts as its most frequent instruction does. Copies of it in others are added.
        fn add_function(&mut self, code: &ModuleCode, sources: &Sources<'_>, func: DefinedFuncIndex) -> Option<()> {
            let (module, mut lines) = (code.module(), HashMap::<_, u64>::new());
            let (start, body) = (module.bodies[func].start, module.body(func).ok()?);
            let (mut count, mut calls, mut first_line) = (None, None, sources.line(start));
            for (_, offset) in body.get_operators_reader().ok()?.into_iter_with_offsets().map_while(Result::ok) {
                let offset = ModuleOffset(offset as u32);
                let bytes = &body.as_bytes()[(offset.0 - start.0) as usize..];
                if is_separator(bytes[0]) {
                    count = None;
                    continue;
                }
                let times = count.or_else(|| code.block_count(offset))?;
                calls.get_or_insert(times);
                if let Some(place) = sources.line(offset).filter(|&(_, line)| line > 0) {
                    first_line.get_or_insert(place);
                    lines.entry(place).and_modify(|most| *most = times.max(*most)).or_insert(times);
                }
                count = (!ends_block(bytes[0], bytes[1])).then_some(times);
            }
            let (calls, first_line) = (calls?, first_line?);
            lines.entry(first_line).or_insert(calls);
            for ((path, line), times) in lines {
                *self.file(path).lines.entry(line).or_default() += times;
            }
            let index = module.func_index(func);
            let name = module.func_name(index).map_or_else(|| format!("func{}", index.0), printable);
            self.file(first_line.0).functions.entry(name).or_insert((first_line.1, 0)).1 += calls;
            Some(())
        }

        fn file(&mut self, path: &str) -> &mut File {
            self.files.entry(printable(&path.replace("/./", "/"))).or_default()
        }
    }
}
