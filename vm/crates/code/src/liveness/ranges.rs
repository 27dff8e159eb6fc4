//! Finds the live ranges of locals, by searching backwards from each read for the writes that reach it.
//!
//! A search takes as long as its range has edges. All of them together could be quadratic, so they have a budget, and a
//! local whose search passes it is taken to be live wherever it could be.

use cranelift_entity::SecondaryMap;
use mimeo_module::ModuleOffset;

use super::graph::{Access, BlockId, Graph};

/// The edges that any search may follow, for each byte of the body.
const SHARED_STEPS_PER_BYTE: usize = 8;
/// The edges that a local has to itself, for each access, so that long ranges cannot starve the short ones.
const OWN_STEPS_PER_ACCESS: usize = 32;

/// A stretch of code, with both ends, that holds some accesses and every path on which a value passes between them.
#[derive(Clone, Copy)]
pub struct Extent {
    pub start: ModuleOffset,
    pub end: ModuleOffset,
    /// Whether the local's first value may be read. If so, every path into the stretch passes its start, once.
    pub starts_at_zero: bool,
}

/// Accesses to one local that exchange no value with its other accesses.
pub struct LiveRange<'a> {
    pub accesses: &'a [Access],
    /// Absent for a local that is never written.
    pub extent: Option<Extent>,
}

impl LiveRange<'_> {
    pub fn local(&self) -> u32 {
        self.accesses[0].local
    }
}

/// The ranges for the accesses of a body of `size` bytes, which are sorted by local and then by place.
pub fn find<'a>(graph: &Graph, accesses: &'a [Access], size: u32) -> Vec<LiveRange<'a>> {
    let mut locals: Vec<&[Access]> = accesses.chunk_by(|left, right| left.local == right.local).collect();
    locals.sort_unstable_by_key(|accesses| accesses[accesses.len() - 1].at);
    let mut search = Search { graph, marks: SecondaryMap::new(), pending: Vec::new(), found: Vec::new(), steps: 0 };
    let (mut dominators, mut shared_steps) = (Dominators::default(), SHARED_STEPS_PER_BYTE * size as usize);
    let mut ranges = Vec::with_capacity(locals.len());
    for accesses in locals {
        if !accesses.iter().any(|access| access.is_write) {
            ranges.push(LiveRange { accesses, extent: None });
            continue;
        }
        let (first, last) = (&accesses[0], &accesses[accesses.len() - 1]);
        let block = dominators.latest_of(graph, first.block, last.block);
        let birth = Birth { block, at: if block == first.block { first.at } else { graph.blocks[block].start } };

        search.steps = shared_steps + OWN_STEPS_PER_ACCESS * accesses.len();
        if search.local(accesses, birth).is_some() {
            let mut rest = accesses;
            for &extent in &search.found {
                let (accesses, later) = rest.split_at(rest.partition_point(|access| access.at <= extent.end));
                ranges.push(LiveRange { accesses, extent: Some(extent) });
                rest = later;
            }
        } else {
            let starts_at_zero = !(first.is_write && block == first.block);
            let extent = Extent { start: birth.at, end: graph.end_of_loops_around(last.at), starts_at_zero };
            ranges.push(LiveRange { accesses, extent: Some(extent) });
        }
        shared_steps = shared_steps.min(search.steps);
    }
    ranges
}

/// Where a local gets its first value, if it needs one: outside all loops, on every path to every access.
#[derive(Clone, Copy)]
struct Birth {
    block: BlockId,
    at: ModuleOffset,
}

/// A sweep over the blocks, which keeps those outside loops that no edge so far has jumped over.
#[derive(Default)]
struct Dominators {
    blocks: Vec<BlockId>,
    swept: u32,
}

impl Dominators {
    /// The latest block that dominates all from `first` to `last`. No later call may have an earlier `last`.
    fn latest_of(&mut self, graph: &Graph, first: BlockId, last: BlockId) -> BlockId {
        while self.swept <= last.0 {
            let block = BlockId(self.swept);
            if let Some(earliest) = graph.predecessors(block).min() {
                self.blocks.truncate(self.blocks.partition_point(|&passed| passed <= earliest));
            }
            self.blocks.extend(graph.blocks[block].runs_at_most_once.then_some(block));
            self.swept += 1;
        }
        self.blocks[self.blocks.partition_point(|&block| block <= first) - 1]
    }
}

/// What is known of a block. Each fact names its local, so nothing has to be reset between searches.
#[derive(Clone, Copy, Default)]
struct Marks {
    live_on_entry: Option<u32>,
    last_write: Option<(u32, ModuleOffset)>,
}

struct Search<'a> {
    graph: &'a Graph,
    marks: SecondaryMap<BlockId, Marks>,
    pending: Vec<BlockId>,
    /// The extents of the current local, in order and apart from each other.
    found: Vec<Extent>,
    /// How many more edges it may follow.
    steps: usize,
}

impl Search<'_> {
    /// Finds the extents of one local, unless the steps run out.
    fn local(&mut self, accesses: &[Access], birth: Birth) -> Option<()> {
        self.found.clear();
        for write in accesses.iter().filter(|access| access.is_write) {
            self.marks[write.block].last_write = Some((write.local, write.at));
        }
        for (index, access) in accesses.iter().enumerate() {
            let mut extent = Extent { start: access.at, end: access.at, starts_at_zero: false };
            match accesses[..index].last() {
                _ if access.is_write => {}
                Some(previous) if previous.block == access.block => extent.start = previous.at,
                _ => self.extend_to_writes(&mut extent, access, birth)?,
            }
            while let Some(earlier) = self.found.pop_if(|earlier| earlier.end >= extent.start) {
                extent.start = extent.start.min(earlier.start);
                extent.end = extent.end.max(earlier.end);
                extent.starts_at_zero |= earlier.starts_at_zero;
            }
            self.found.push(extent);
        }
        Some(())
    }

    /// Makes `extent` cover every path to a read whose value comes from outside its block.
    fn extend_to_writes(&mut self, extent: &mut Extent, read: &Access, birth: Birth) -> Option<()> {
        let graph = self.graph;
        self.pending.clear();
        self.pending.push(read.block);
        while let Some(block) = self.pending.pop() {
            if block == birth.block {
                (extent.start, extent.starts_at_zero) = (birth.at, true);
                continue;
            }
            // If an earlier search has been here, this makes the two extents overlap, and so become one.
            extent.start = extent.start.min(graph.blocks[block].start);
            if self.marks[block].live_on_entry.replace(read.local) == Some(read.local) {
                continue;
            }
            for from in graph.predecessors(block) {
                self.steps = self.steps.checked_sub(1)?;
                extent.end = extent.end.max(graph.end_of(from));
                match self.marks[from].last_write {
                    Some((local, at)) if local == read.local => extent.start = extent.start.min(at),
                    _ => self.pending.push(from),
                }
            }
        }
        Some(())
    }
}
