//! Finds the stretches of a body in which each declared local needs a slot.
//!
//! The compilers search a graph backwards for the same purpose. This goes forwards and shares nothing with them, so a
//! mistake in either shows as a difference. It follows a local's *origin*: the earliest write whose value can have come
//! here without a jump backwards. A read needs the slot from its origin on, and throughout each loop that began since.

use mimeo_module::{InvalidModule, ModuleOffset};
use wasmparser::{Catch, FunctionBody, Operator};

/// The origin of a local that may still have its first value.
const UNWRITTEN: ModuleOffset = ModuleOffset(0);
/// The origin where control cannot be.
const UNREACHED: ModuleOffset = ModuleOffset(u32::MAX);

/// The jumps and loops that may be looked at for each byte of a body, beyond which lifetimes are only estimated.
const STEPS_PER_BYTE: usize = 32;
/// Those that are left to a local in any case, for each mention.
const STEPS_PER_MENTION: usize = 32;

/// An instruction that names a declared local.
pub struct Mention {
    pub local: u32,
    pub at: ModuleOffset,
    pub is_write: bool,
    innermost_loop: Option<usize>,
}

/// A stretch of code, with both ends, in which a local has one slot.
#[derive(Clone, Copy)]
pub struct Lifetime {
    pub start: ModuleOffset,
    pub end: ModuleOffset,
    /// Whether the slot has to be cleared before the instruction at `start`.
    pub needs_zero: bool,
}

/// A place that forward jumps lead to.
struct Landing {
    at: ModuleOffset,
    /// An exception counts as a jump from the start of its `try`, where no origin is later than inside.
    sources: Vec<ModuleOffset>,
    /// Whether the code before it leads to it too.
    is_fallen_into: bool,
}

#[derive(Clone, Copy)]
struct Loop {
    start: ModuleOffset,
    end: ModuleOffset,
    outer: Option<usize>,
}

/// A construct that has not ended yet.
#[derive(Default)]
struct Open {
    is_loop: bool,
    /// The jumps to its end.
    exits: Vec<ModuleOffset>,
    /// Its start, if control can get there and jump to a later arm.
    fork: Option<ModuleOffset>,
    /// Whether it is an `if` without an `else` so far.
    may_be_skipped: bool,
}

/// The control flow of a body.
pub struct Flow {
    entry: ModuleOffset,
    landings: Vec<Landing>,
    loops: Vec<Loop>,
    /// The positions in `loops` of those that lie in no other.
    outermost_loops: Vec<usize>,
    steps: usize,
}

impl Flow {
    /// Reads a valid body. Gives the mentions of the locals after the parameters too.
    pub fn read(body: &FunctionBody<'_>, params: u32) -> Result<(Self, Vec<Mention>), InvalidModule> {
        use Operator::*;
        let mut reader = body.get_operators_reader()?;
        let mut flow = Self {
            entry: ModuleOffset(reader.original_position() as u32),
            landings: Vec::new(),
            loops: Vec::new(),
            outermost_loops: Vec::new(),
            steps: STEPS_PER_BYTE * body.as_bytes().len(),
        };
        let (mut mentions, mut open) = (Vec::new(), vec![Open::default()]);
        let (mut innermost_loop, mut is_reached) = (None, true);
        while !reader.eof() {
            let (at, operator) = (ModuleOffset(reader.original_position() as u32), reader.read()?);
            let here = is_reached.then_some(at);
            let mut jump = |depth: u32| {
                let index = open.len() - 1 - depth as usize;
                let target = &mut open[index];
                if is_reached && !target.is_loop && target.exits.last() != Some(&at) {
                    target.exits.push(at);
                }
            };
            match operator {
                LocalGet { local_index: local } | LocalSet { local_index: local } | LocalTee { local_index: local }
                    if local >= params =>
                {
                    mentions.push(Mention {
                        local,
                        at,
                        is_write: !matches!(operator, LocalGet { .. }),
                        innermost_loop,
                    });
                }
                Block { .. } => open.push(Open::default()),
                Loop { .. } => {
                    flow.outermost_loops.extend(innermost_loop.is_none().then_some(flow.loops.len()));
                    let outer = innermost_loop.replace(flow.loops.len());
                    flow.loops.push(self::Loop { start: at, end: at, outer });
                    open.push(Open { is_loop: true, ..Open::default() });
                }
                If { .. } => open.push(Open { fork: here, may_be_skipped: true, ..Open::default() }),
                Try { .. } => open.push(Open { fork: here, ..Open::default() }),
                TryTable { try_table } => {
                    try_table.catches.iter().map(label_of).for_each(jump);
                    open.push(Open::default());
                }
                Resume { resume_table, .. }
                | ResumeThrow { resume_table, .. }
                | ResumeThrowRef { resume_table, .. } => {
                    for handler in resume_table.handlers {
                        if let wasmparser::Handle::OnLabel { label, .. } = handler {
                            jump(label);
                        }
                    }
                }
                Else | Catch { .. } | CatchAll => {
                    jump(0);
                    let construct = open.last_mut().expect("validation has checked the nesting");
                    construct.may_be_skipped = false;
                    is_reached = flow.land(at, construct.fork.into_iter().collect(), false);
                }
                End | Delegate { .. } => {
                    let mut construct = open.pop().expect("validation has checked the nesting");
                    if let Some(index) = innermost_loop.filter(|_| construct.is_loop) {
                        flow.loops[index].end = at;
                        innermost_loop = flow.loops[index].outer;
                    }
                    construct.exits.extend(construct.fork.filter(|_| construct.may_be_skipped));
                    is_reached = flow.land(at, construct.exits, is_reached);
                }
                BrIf { relative_depth }
                | BrOnNull { relative_depth }
                | BrOnNonNull { relative_depth }
                | BrOnCast { relative_depth, .. }
                | BrOnCastFail { relative_depth, .. } => jump(relative_depth),
                Br { relative_depth } => {
                    jump(relative_depth);
                    is_reached = false;
                }
                BrTable { targets } => {
                    for depth in targets.targets().chain([Ok(targets.default())]) {
                        jump(depth?);
                    }
                    is_reached = false;
                }
                Unreachable | Return | Throw { .. } | ThrowRef | Rethrow { .. } => is_reached = false,
                ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. } => is_reached = false,
                _ => {}
            }
        }
        Ok((flow, mentions))
    }

    /// Notes the ways to the code after the opcode at `after`, and tells whether there is any.
    fn land(&mut self, after: ModuleOffset, sources: Vec<ModuleOffset>, is_fallen_into: bool) -> bool {
        if sources.is_empty() {
            return is_fallen_into;
        }
        self.landings.push(Landing { at: ModuleOffset(after.0 + 1), sources, is_fallen_into });
        true
    }

    /// The lifetimes of the local that has these mentions, in order. Each mention lies in exactly one.
    pub fn lifetimes(&mut self, mentions: &[Mention]) -> Vec<Lifetime> {
        let own_steps = STEPS_PER_MENTION * mentions.len();
        let mut steps = self.steps + own_steps;
        let lifetimes = self.follow_origins(mentions, &mut steps).unwrap_or_else(|| {
            let (first, last) = (mentions[0].at, mentions[mentions.len() - 1].at);
            steps = steps.max(own_steps);
            let start = self.only_way_to(first, last, &mut steps).unwrap_or(self.entry);
            let end = self.outermost_loop_around(last).map_or(last, |found| found.end);
            vec![Lifetime { start, end, needs_zero: true }]
        });
        self.steps = self.steps.min(steps);
        lifetimes
    }

    /// Gives nothing if the first value may be read, or if the steps run out.
    fn follow_origins(&self, mentions: &[Mention], steps: &mut usize) -> Option<Vec<Lifetime>> {
        let mut lifetimes = Vec::<Lifetime>::new();
        // Each origin, with the place from which it holds.
        let mut history = vec![(ModuleOffset(0), UNWRITTEN)];
        let mut landings = self.landings[self.landings_up_to(mentions[0].at)..].iter().peekable();
        let mut origin = UNWRITTEN;
        for mention in mentions {
            while let Some(landing) = landings.next_if(|landing| landing.at <= mention.at) {
                spend(steps, landing.sources.len())?;
                let origin_at = |&source| history[history.partition_point(|&(from, _)| from <= source) - 1].1;
                let fallen = if landing.is_fallen_into { origin } else { UNREACHED };
                let merged = landing.sources.iter().map(origin_at).fold(fallen, Ord::min);
                if std::mem::replace(&mut origin, merged) != merged {
                    history.push((landing.at, origin));
                }
            }
            if mention.is_write {
                origin = mention.at;
                history.push((origin, origin));
            } else if origin == UNWRITTEN {
                return None;
            }

            let mut lifetime = Lifetime { start: origin, end: mention.at, needs_zero: false };
            let mut around = mention.innermost_loop;
            while let Some(entered) = around.map(|index| self.loops[index]).filter(|found| found.start > origin) {
                spend(steps, 1)?;
                (lifetime.end, around) = (entered.end, entered.outer);
            }
            while let Some(earlier) = lifetimes.pop_if(|earlier| earlier.end >= lifetime.start) {
                (lifetime.start, lifetime.end) = (lifetime.start.min(earlier.start), lifetime.end.max(earlier.end));
            }
            lifetimes.push(lifetime);
        }
        Some(lifetimes)
    }

    /// The latest instruction outside all loops that control passes on its way to anything from `first` to `last`.
    fn only_way_to(&self, first: ModuleOffset, last: ModuleOffset, steps: &mut usize) -> Option<ModuleOffset> {
        let outside_loops = |at| self.outermost_loop_around(at).map_or(at, |found| found.start);
        let mut start = outside_loops(first);
        for landing in self.landings[..self.landings_up_to(last)].iter().rev() {
            if landing.at <= start {
                break;
            }
            spend(steps, landing.sources.len())?;
            start = outside_loops(landing.sources.iter().copied().fold(start, Ord::min));
        }
        Some(start)
    }

    fn landings_up_to(&self, at: ModuleOffset) -> usize {
        self.landings.partition_point(|landing| landing.at <= at)
    }

    fn outermost_loop_around(&self, at: ModuleOffset) -> Option<Loop> {
        let next = self.outermost_loops.partition_point(|&index| self.loops[index].end < at);
        self.outermost_loops.get(next).map(|&index| self.loops[index]).filter(|found| found.start <= at)
    }
}

/// Takes from the steps. If there are too few, none is left.
fn spend(steps: &mut usize, count: usize) -> Option<()> {
    let left = steps.checked_sub(count);
    *steps = left.unwrap_or(0);
    left.map(drop)
}

fn label_of(catch: &Catch) -> u32 {
    let (Catch::One { label, .. } | Catch::OneRef { label, .. } | Catch::All { label } | Catch::AllRef { label }) =
        *catch;
    label
}
