//! The control-flow graph of a body, with its blocks in the order of their code.

use std::ops::RangeInclusive;

use cranelift_entity::PrimaryMap;
use mimeo_module::effects::{Flow, effects};
use mimeo_module::{InvalidModule, ModuleOffset, indices};
use wasmparser::{Catch, FunctionBody, Handle, Operator};

indices! {
    /// A basic block.
    BlockId;
    /// A link in a chain of predecessors.
    EdgeId;
}

/// An instruction that reads or writes a declared local.
pub struct Access {
    pub local: u32,
    pub at: ModuleOffset,
    /// How many accesses come before it in the body.
    pub number: u32,
    pub block: BlockId,
    pub is_write: bool,
}

pub struct Block {
    pub start: ModuleOffset,
    predecessors: Option<EdgeId>,
    /// Whether it has code, and lies in no loop.
    pub runs_at_most_once: bool,
}

struct Edge {
    from: BlockId,
    next: Option<EdgeId>,
}

#[derive(Default)]
pub struct Graph {
    pub blocks: PrimaryMap<BlockId, Block>,
    edges: PrimaryMap<EdgeId, Edge>,
    /// The loops that lie in no other, in order.
    outermost_loops: Vec<RangeInclusive<ModuleOffset>>,
}

impl Graph {
    /// The graph of a valid body, and the accesses to the locals after its parameters, in order.
    pub fn read(body: &FunctionBody<'_>, params: u32) -> Result<(Self, Vec<Access>), InvalidModule> {
        let mut reader = body.get_operators_reader()?;
        let mut builder = Builder {
            graph: Self::default(),
            constructs: vec![Construct::default()],
            handlers: Vec::new(),
            loop_depth: 0,
            next: ModuleOffset(reader.original_position() as u32),
        };
        builder.start_block(None);
        let mut accesses = Vec::new();
        while !reader.eof() {
            let (at, operator) = (builder.next, reader.read()?);
            builder.next = ModuleOffset(reader.original_position() as u32);
            let (local, is_write) = match operator {
                Operator::LocalGet { local_index } => (local_index, false),
                Operator::LocalSet { local_index } | Operator::LocalTee { local_index } => (local_index, true),
                _ => {
                    builder.follow(&operator)?;
                    continue;
                }
            };
            if local >= params {
                accesses.push(Access { local, at, number: accesses.len() as u32, block: builder.current(), is_write });
            }
        }
        Ok((builder.graph, accesses))
    }

    /// The first instruction.
    pub fn entry(&self) -> ModuleOffset {
        self.blocks[BlockId(0)].start
    }

    pub fn predecessors(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.blocks[block].predecessors, |&edge| self.edges[edge].next)
            .map(|edge| self.edges[edge].from)
    }

    /// Where a block that has a successor ends.
    pub fn end_of(&self, block: BlockId) -> ModuleOffset {
        self.blocks[BlockId(block.0 + 1)].start
    }

    /// The last place from which control may come back to `at`.
    pub fn end_of_loops_around(&self, at: ModuleOffset) -> ModuleOffset {
        let next = self.outermost_loops.get(self.outermost_loops.partition_point(|range| *range.end() < at));
        next.filter(|range| range.contains(&at)).map_or(at, |range| *range.end())
    }
}

#[derive(Clone, Copy, Default)]
enum Kind {
    #[default]
    Block,
    /// With its header.
    Loop(BlockId),
    /// The first arm of an `if`, with the block of the test.
    Then(BlockId),
    /// The body of a `try` or a `try_table`.
    Try,
    /// A legacy clause, with the block that gets the exceptions of the body.
    Catch(BlockId),
}

#[derive(Default)]
struct Construct {
    kind: Kind,
    /// The blocks that lead to its end.
    exits: Option<EdgeId>,
}

/// What happens to the exceptions in the body of a `try` or a `try_table`.
#[derive(Default)]
struct Handlers {
    /// The blocks that may throw.
    throwers: Option<EdgeId>,
    /// The depths of the labels of a `try_table`, counted from outside it.
    labels: Vec<u32>,
}

struct Builder {
    graph: Graph,
    constructs: Vec<Construct>,
    handlers: Vec<Handlers>,
    loop_depth: u32,
    /// The instruction after the current one.
    next: ModuleOffset,
}

impl Builder {
    fn follow(&mut self, operator: &Operator<'_>) -> Result<(), InvalidModule> {
        use Operator::*;
        match *operator {
            Block { .. } => self.open(Kind::Block),
            Loop { .. } => {
                if self.loop_depth == 0 {
                    self.graph.outermost_loops.push(self.next..=self.next);
                }
                self.loop_depth += 1;
                self.fall_through();
                self.open(Kind::Loop(self.current()));
            }
            If { .. } => {
                self.open(Kind::Then(self.current()));
                self.fall_through();
            }
            Else => {
                self.branch(0);
                if let Kind::Then(test) = std::mem::take(&mut self.innermost().kind) {
                    self.start_block_after(test);
                }
            }
            Try { .. } => self.open_try(Vec::new()),
            TryTable { ref try_table } => self.open_try(try_table.catches.iter().map(label_of).collect()),
            Catch { .. } | CatchAll => {
                self.branch(0);
                let dispatch = match self.innermost().kind {
                    Kind::Catch(dispatch) => dispatch,
                    _ => self.dispatch(),
                };
                self.innermost().kind = Kind::Catch(dispatch);
                self.start_block_after(dispatch);
            }
            // An exception goes on to every enclosing `try`, so also to the one that a `delegate` names.
            End | Delegate { .. } => self.close(),

            Br { relative_depth } => {
                self.branch(relative_depth);
                self.start_block(None);
            }
            BrIf { relative_depth }
            | BrOnNull { relative_depth }
            | BrOnNonNull { relative_depth }
            | BrOnCast { relative_depth, .. }
            | BrOnCastFail { relative_depth, .. } => {
                self.branch(relative_depth);
                self.fall_through();
            }
            BrTable { ref targets } => {
                for depth in targets.targets() {
                    self.branch(depth?);
                }
                self.branch(targets.default());
                self.start_block(None);
            }
            Resume { ref resume_table, .. }
            | ResumeThrow { ref resume_table, .. }
            | ResumeThrowRef { ref resume_table, .. } => {
                for handler in &resume_table.handlers {
                    if let Handle::OnLabel { label, .. } = *handler {
                        self.branch(label);
                    }
                }
                self.throw();
                self.fall_through();
            }
            _ => match effects(operator).flow {
                Flow::Leaves => self.start_block(None),
                Flow::Throws => {
                    self.throw();
                    self.start_block(None);
                }
                Flow::Calls if !self.handlers.is_empty() => {
                    self.throw();
                    self.fall_through();
                }
                Flow::Calls | Flow::Next => {}
                Flow::Opens | Flow::NextArm | Flow::Closes | Flow::Branches => unreachable!("{operator:?} has an arm"),
            },
        }
        Ok(())
    }

    fn current(&self) -> BlockId {
        BlockId(self.graph.blocks.len() as u32 - 1)
    }

    fn innermost(&mut self) -> &mut Construct {
        self.constructs.last_mut().expect("the code is valid")
    }

    fn open(&mut self, kind: Kind) {
        self.constructs.push(Construct { kind, exits: None });
    }

    fn open_try(&mut self, labels: Vec<u32>) {
        self.handlers.push(Handlers { throwers: None, labels });
        self.open(Kind::Try);
    }

    fn close(&mut self) {
        match self.innermost().kind {
            Kind::Loop(_) => {
                self.loop_depth -= 1;
                let outermost = self.graph.outermost_loops.last_mut().expect("a loop is open");
                *outermost = *outermost.start()..=self.next;
                self.constructs.pop();
                return self.fall_through();
            }
            Kind::Then(test) => {
                self.branch(0);
                self.branch_from(test, 0);
            }
            Kind::Try => {
                self.branch(0);
                self.dispatch();
            }
            Kind::Block | Kind::Catch(_) => self.branch(0),
        }
        let exits = self.constructs.pop().and_then(|construct| construct.exits);
        self.start_block(exits);
    }

    /// Ends the body of a `try` with an empty block, through which all of its exceptions pass.
    fn dispatch(&mut self) -> BlockId {
        let Handlers { throwers, labels } = self.handlers.pop().expect("a try is open");
        let block =
            self.graph.blocks.push(Block { start: self.next, predecessors: throwers, runs_at_most_once: false });
        labels.into_iter().for_each(|depth| self.branch(depth + 1));
        self.throw();
        block
    }

    fn throw(&mut self) {
        let from = self.current();
        if let Some(handlers) = self.handlers.last_mut() {
            link(&mut self.graph.edges, from, &mut handlers.throwers);
        }
    }

    fn branch(&mut self, depth: u32) {
        self.branch_from(self.current(), depth);
    }

    fn branch_from(&mut self, from: BlockId, depth: u32) {
        let index = self.constructs.len() - 1 - depth as usize;
        let chain = match &mut self.constructs[index] {
            Construct { kind: Kind::Loop(header), .. } => &mut self.graph.blocks[*header].predecessors,
            Construct { exits, .. } => exits,
        };
        link(&mut self.graph.edges, from, chain);
    }

    fn fall_through(&mut self) {
        self.start_block_after(self.current());
    }

    fn start_block_after(&mut self, from: BlockId) {
        let edge = self.graph.edges.push(Edge { from, next: None });
        self.start_block(Some(edge));
    }

    fn start_block(&mut self, predecessors: Option<EdgeId>) {
        self.graph.blocks.push(Block { start: self.next, predecessors, runs_at_most_once: self.loop_depth == 0 });
    }
}

/// Adds a block to a chain, once however many entries of its `br_table` lead there.
fn link(edges: &mut PrimaryMap<EdgeId, Edge>, from: BlockId, chain: &mut Option<EdgeId>) {
    if chain.is_none_or(|latest| edges[latest].from != from) {
        *chain = Some(edges.push(Edge { from, next: *chain }));
    }
}

fn label_of(catch: &Catch) -> u32 {
    let (Catch::One { label, .. } | Catch::OneRef { label, .. } | Catch::All { label } | Catch::AllRef { label }) =
        *catch;
    label
}
