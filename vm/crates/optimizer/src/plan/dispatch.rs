//! Finds the branches whose way through a dispatch loop is known.
//!
//! Go, and LLVM for a loop with several entries, express `goto` so:
//!
//! ```wat
//! loop  block block block  local.get $state  br_table 0 1 2
//!   end ...  i32.const 2  local.set $state  br $loop
//! ```
//!
//! That `br` can go straight to the end of the block that the table names for 2.

use mimeo_module::ModuleOffset;
use mimeo_module::effects::effects;
use rustc_hash::{FxHashMap, FxHashSet};
use wasmparser::{BlockType, Operator};

/// The operators of a body are named by their indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortcut {
    pub header: usize,
    /// The `block` to whose end the branch leads. It is one of those that directly follow the header.
    pub block: usize,
}

#[derive(Default)]
pub struct Dispatches {
    /// By branch.
    shortcuts: FxHashMap<usize, Shortcut>,
    /// The blocks to whose end a shortcut leads from a later place, with their loops.
    reentered: FxHashMap<usize, usize>,
    /// The tables that have shortcuts past them.
    bypassed: FxHashSet<usize>,
}

struct Dispatch {
    blocks: usize,
    state: u32,
    depths: Vec<u32>,
    default: u32,
}

impl Dispatch {
    /// `operators` follow a `loop`.
    fn at_start_of(operators: &[(Operator<'_>, ModuleOffset)]) -> Option<Self> {
        let blocks = operators.iter().take_while(|it| it.0 == Operator::Block { blockty: BlockType::Empty }).count();
        let [(Operator::LocalGet { local_index }, _), (Operator::BrTable { targets }, _), ..] = &operators[blocks..]
        else {
            return None;
        };
        let depths = targets.targets().collect::<Result<_, _>>().ok()?;
        Some(Self { blocks, state: *local_index, depths, default: targets.default() })
    }

    /// Which of the blocks, counted from the outermost, the table leaves after `before`.
    fn block_after(&self, before: &[(Operator<'_>, ModuleOffset)]) -> Option<usize> {
        let [.., (Operator::I32Const { value }, _), (Operator::LocalSet { local_index }, _)] = *before else {
            return None;
        };
        let depth = self.depths.get(value.cast_unsigned() as usize).copied().unwrap_or(self.default);
        self.blocks.checked_sub(1 + depth as usize).filter(|_| local_index == self.state)
    }
}

impl Dispatches {
    /// `is_plain` says whether nothing but the operators themselves happens between two offsets.
    pub fn of(
        operators: &[(Operator<'_>, ModuleOffset)],
        is_plain: impl Fn(ModuleOffset, ModuleOffset) -> bool,
    ) -> Self {
        let (mut found, mut open) = (Self::default(), Vec::<(usize, Option<Dispatch>)>::new());
        for (index, (operator, offset)) in operators.iter().enumerate() {
            match (operator, effects(operator).flow.nesting()) {
                (Operator::Loop { blockty: BlockType::Empty }, _) => {
                    let dispatch = Dispatch::at_start_of(&operators[index + 1..]);
                    open.push((index, dispatch.filter(|it| is_plain(*offset, operators[index + it.blocks + 2].1))));
                }
                (&Operator::Br { relative_depth }, _) => {
                    let Some(place) = open.len().checked_sub(1 + relative_depth as usize) else { continue };
                    let (header, Some(ref dispatch)) = open[place] else { continue };
                    let Some(number) = dispatch.block_after(&operators[..index]) else { continue };
                    if !is_plain(operators[index - 1].1, *offset) {
                        continue;
                    }
                    let block = header + 1 + number;
                    found.shortcuts.insert(index, Shortcut { header, block });
                    found.bypassed.insert(header + dispatch.blocks + 2);
                    if open.get(place + 1 + number).is_none_or(|&(start, _)| start != block) {
                        found.reentered.insert(block, header);
                    }
                }
                (_, 1) => open.push((index, None)),
                (_, -1) => _ = open.pop(),
                _ => {}
            }
        }
        found
    }

    pub fn shortcut(&self, branch: usize) -> Option<Shortcut> {
        self.shortcuts.get(&branch).copied()
    }

    /// The loop in which a branch leads back to the end of this block.
    pub fn reentered_from(&self, block: usize) -> Option<usize> {
        self.reentered.get(&block).copied()
    }

    pub fn is_bypassed(&self, table: usize) -> bool {
        self.bypassed.contains(&table)
    }
}
