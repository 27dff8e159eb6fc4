//! Takes a branch past a dispatch loop's `br_table` where it names a later state by a constant, as all of Go's do.
//!
//! ```wat
//! loop  block block block  local.get $state  br_table 0 1 2
//!   end ...  i32.const 2  local.set $state  br $loop
//! ```

use mimeo_module::ModuleOffset;
use mimeo_module::opcode::{BLOCK, BR_TABLE, EMPTY_BLOCK, LOCAL_GET, LOCAL_SET};

use super::backend::Backend;
use super::function::Function;

/// The latest loop of that shape. Its offsets are the reader's.
#[derive(Default)]
pub struct Dispatch {
    /// Its place among the open blocks, and where its table ends.
    found: Option<(usize, ModuleOffset)>,
    state: u32,
    /// For each entry of the table and then for its default, the place of the target if it is one of the loop's blocks.
    targets: Vec<Option<usize>>,
    /// The immediate of the last `i32.const`.
    pub last_constant: Option<ModuleOffset>,
}

impl Dispatch {
    pub fn reset(&mut self) {
        (self.found, self.last_constant) = (None, None);
    }
}

impl<B: Backend> Function<'_, B> {
    /// Looks at the start of the loop that has just been opened.
    pub fn find_dispatch(&mut self) {
        let (mut reader, header) = (self.reader, self.control.blocks.len() - 1);
        let mut innermost = header;
        while reader.peek() == BLOCK && reader.peek_second() == EMPTY_BLOCK {
            reader.advance(2);
            innermost += 1;
        }
        // The instructions that a shortcut skips must leave no trace.
        let options = &self.env.options;
        if innermost == header || options.fuel || options.coverage || options.debuggable || reader.byte() != LOCAL_GET {
            return;
        }
        let state = reader.index();
        let clears_a_local = self.renamed.as_ref().is_some_and(|renamed| renamed.clears_up_to(reader.offset()));
        if reader.byte() != BR_TABLE || clears_a_local || self.control.blocks[header].arity > 0 {
            return;
        }
        let dispatch = &mut self.control.dispatch;
        let target = |depth: u32| innermost.checked_sub(depth as usize).filter(|&place| place > header);
        dispatch.targets.clear();
        dispatch.targets.extend((0..=reader.index()).map(|_| target(reader.index())));
        (dispatch.found, dispatch.state) = (Some((header, reader.offset())), state);
    }

    /// The depth that stands for that of the `br` at `at`.
    #[inline(always)]
    pub fn depth_past_dispatch(&self, depth: u32, at: ModuleOffset) -> u32 {
        match self.control.dispatch.found {
            Some((header, table)) if header + depth as usize == self.control.blocks.len() - 1 => {
                self.shortcut(table, at).map_or(depth, |place| (self.control.blocks.len() - 1 - place) as u32)
            }
            _ => depth,
        }
    }

    fn shortcut(&self, table: ModuleOffset, branch: ModuleOffset) -> Option<usize> {
        let Dispatch { state, ref targets, last_constant, .. } = self.control.dispatch;
        let mut reader = self.reader.at(last_constant.filter(|&constant| constant > table)?);
        let value = reader.signed() as u32 as usize;
        (reader.byte() == LOCAL_SET && reader.index() == state && reader.offset() == branch).then_some(())?;
        // A block that was opened later has only taken the place of the target, or of the whole loop.
        targets[value.min(targets.len() - 1)]
            .filter(|&place| self.control.blocks.get(place).is_some_and(|it| it.start < table))
    }
}
