//! Finds the locals that a frame still needs at each place where it can be suspended.
//!
//! A local is live if some path reads it before writing it. Anything that may throw is taken to reach every handler
//! around it. Snapshots rely on the result, so a later version may find fewer locals live, but never more.

use std::collections::HashMap;

use wasmparser::{Catch, FunctionBody, Handle, Operator};

use crate::{InvalidModule, ModuleOffset};

/// The indices of the live locals, in order, by the offset of a body, a `loop` or a call.
pub type LiveLocals = HashMap<ModuleOffset, Vec<u32>>;

/// Analyses a valid body for the places that are `wanted`. Gives nothing if those have over `most` live locals in all.
pub fn live_locals(
    body: &FunctionBody<'_>,
    wanted: impl Fn(ModuleOffset) -> bool,
    mut most: usize,
) -> Result<Option<LiveLocals>, InvalidModule> {
    let Graph { blocks, mut edges, mut accesses, mut sites, .. } = Graph::read(body)?;
    sites.retain(|&(offset, _)| wanted(offset));
    edges.sort_unstable();
    let first_edges: Vec<_> = (0..=blocks).map(|block| edges.partition_point(|edge| edge.to < block)).collect();

    // Locals are taken a word at a time, which keeps the memory in proportion to the body.
    let word_of = |access: &Access| access.local / u64::BITS;
    accesses.sort_by_key(word_of);
    let mut found = vec![Vec::new(); sites.len()];
    for accesses in accesses.chunk_by(|left, right| word_of(left) == word_of(right)) {
        let (mut live, mut written, mut changed) = (vec![0_u64; blocks], vec![0_u64; blocks], Vec::new());
        for &Access { block, local, is_write } in accesses {
            let bit = 1 << (local % u64::BITS);
            if is_write {
                written[block] |= bit;
            } else if (written[block] | live[block]) & bit == 0 {
                changed.extend((live[block] == 0).then_some(block));
                live[block] |= bit;
            }
        }
        while let Some(block) = changed.pop() {
            for &Edge { from, .. } in &edges[first_edges[block]..first_edges[block + 1]] {
                let added = live[block] & !written[from] & !live[from];
                live[from] |= added;
                changed.extend((added != 0).then_some(from));
            }
        }
        for (locals, &(_, block)) in found.iter_mut().zip(&sites) {
            let mut bits = live[block];
            let Some(left) = most.checked_sub(bits.count_ones() as usize) else { return Ok(None) };
            most = left;
            while bits != 0 {
                locals.push(word_of(&accesses[0]) * u64::BITS + bits.trailing_zeros());
                bits &= bits - 1;
            }
        }
    }
    Ok(Some(sites.into_iter().map(|(offset, _)| offset).zip(found).collect()))
}

/// A stretch of code that is entered only at its start.
type Block = usize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    to: Block,
    from: Block,
}

struct Access {
    block: Block,
    local: u32,
    is_write: bool,
}

struct Construct {
    label: Block,
    end: Block,
    /// Where an `if` goes if its condition is false, until its `else`.
    otherwise: Option<Block>,
    /// Where a `try` chooses among its clauses.
    dispatch: Option<Block>,
    /// Where an exception goes that is thrown just outside it.
    outer_dispatch: Option<Block>,
}

#[derive(Default)]
struct Graph {
    blocks: usize,
    edges: Vec<Edge>,
    accesses: Vec<Access>,
    /// Each place, with the block that goes on from there.
    sites: Vec<(ModuleOffset, Block)>,
    current: Block,
    /// Where an exception goes that is thrown here.
    dispatch: Option<Block>,
    open: Vec<Construct>,
}

impl Graph {
    fn read(body: &FunctionBody<'_>) -> Result<Self, InvalidModule> {
        let mut graph =
            Self { blocks: 1, sites: vec![(ModuleOffset(body.range().start as u32), 0)], ..Self::default() };
        graph.open();
        let mut operators = body.get_operators_reader()?;
        while !operators.eof() {
            let (operator, offset) = operators.read_with_offset()?;
            graph.operator(operator, ModuleOffset(offset as u32))?;
        }
        Ok(graph)
    }

    fn operator(&mut self, operator: Operator<'_>, offset: ModuleOffset) -> Result<(), InvalidModule> {
        use Operator::*;
        match operator {
            LocalGet { local_index: local } => {
                self.accesses.push(Access { block: self.current, local, is_write: false });
            }
            LocalSet { local_index: local } | LocalTee { local_index: local } => {
                self.accesses.push(Access { block: self.current, local, is_write: true });
            }
            Block { .. } => _ = self.open(),
            Loop { .. } => {
                let header = self.fall_through();
                self.open().label = header;
                self.sites.push((offset, header));
            }
            If { .. } => {
                let condition = self.current;
                self.fall_through();
                self.open().otherwise = Some(condition);
            }
            Else => {
                let condition = self.innermost().otherwise.take();
                self.next_arm(condition);
            }
            Try { .. } => _ = self.open_try(),
            TryTable { try_table } => {
                let from = self.open_try();
                for catch in try_table.catches {
                    let (self::Catch::One { label, .. }
                    | self::Catch::OneRef { label, .. }
                    | self::Catch::All { label }
                    | self::Catch::AllRef { label }) = catch;
                    self.edges.push(Edge { from, to: self.label(label + 1) });
                }
            }
            Operator::Catch { .. } | CatchAll => {
                let &mut Construct { dispatch, outer_dispatch, .. } = self.innermost();
                self.dispatch = outer_dispatch;
                self.next_arm(dispatch);
            }
            End | Delegate { .. } => {
                let Construct { end, otherwise, outer_dispatch, .. } = self.open.pop().expect("the body is valid");
                self.edges.extend(otherwise.into_iter().chain([self.current]).map(|from| Edge { from, to: end }));
                (self.current, self.dispatch) = (end, outer_dispatch);
            }

            Br { relative_depth } => {
                self.branch(relative_depth);
                self.end_path();
            }
            BrTable { targets } => {
                targets.targets().try_for_each(|depth| depth.map(|depth| self.branch(depth)))?;
                self.branch(targets.default());
                self.end_path();
            }
            BrIf { relative_depth }
            | BrOnNull { relative_depth }
            | BrOnNonNull { relative_depth }
            | BrOnCast { relative_depth, .. }
            | BrOnCastFail { relative_depth, .. } => {
                self.branch(relative_depth);
                self.fall_through();
            }
            Unreachable | Return | ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. } => {
                self.end_path();
            }
            Throw { .. } | ThrowRef | Rethrow { .. } => {
                self.may_throw();
                self.end_path();
            }
            Call { .. } | CallIndirect { .. } | CallRef { .. } => {
                let during = self.fall_through();
                self.sites.push((offset, during));
                self.may_throw();
            }
            Resume { resume_table, .. } | ResumeThrow { resume_table, .. } | ResumeThrowRef { resume_table, .. } => {
                for handler in resume_table.handlers {
                    if let Handle::OnLabel { label, .. } = handler {
                        self.branch(label);
                    }
                }
                self.fall_through();
                self.may_throw();
            }
            Suspend { .. } | Switch { .. } => self.may_throw(),
            _ => {}
        }
        Ok(())
    }

    fn new_block(&mut self) -> Block {
        self.blocks += 1;
        self.blocks - 1
    }

    fn fall_through(&mut self) -> Block {
        let from = self.current;
        self.end_path();
        self.edges.push(Edge { from, to: self.current });
        self.current
    }

    /// Goes on in a block that nothing leads to yet.
    fn end_path(&mut self) {
        self.current = self.new_block();
    }

    fn open(&mut self) -> &mut Construct {
        let end = self.new_block();
        self.open.push_mut(Construct {
            label: end,
            end,
            otherwise: None,
            dispatch: None,
            outer_dispatch: self.dispatch,
        })
    }

    fn open_try(&mut self) -> Block {
        let dispatch = self.new_block();
        self.open().dispatch = Some(dispatch);
        self.edges.extend(self.dispatch.replace(dispatch).map(|to| Edge { from: dispatch, to }));
        dispatch
    }

    fn innermost(&mut self) -> &mut Construct {
        self.open.last_mut().expect("the body is valid")
    }

    fn next_arm(&mut self, entered_from: Option<Block>) {
        self.branch(0);
        self.end_path();
        self.edges.extend(entered_from.map(|from| Edge { from, to: self.current }));
    }

    fn label(&self, depth: u32) -> Block {
        self.open[self.open.len() - 1 - depth as usize].label
    }

    /// The current block must end here.
    fn branch(&mut self, depth: u32) {
        self.edges.push(Edge { from: self.current, to: self.label(depth) });
    }

    fn may_throw(&mut self) {
        if let Some(to) = self.dispatch {
            self.edges.push(Edge { from: self.current, to });
            self.fall_through();
        }
    }
}
