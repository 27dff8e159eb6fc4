//! A function body, decoded once so that the translator can look ahead in it and go back.

use mimeo_code::ModuleEnv;
use mimeo_code::liveness::{LocalAt, Renaming};
use mimeo_module::effects::{Flow, effects};
use mimeo_module::live_locals::{LiveLocals, live_locals};
use mimeo_module::settings::OptLevel;
use mimeo_module::{DefinedFuncIndex, InvalidModule, ModuleOffset, ValType};
use wasmparser::Operator;

use super::budget::{MOST_LIVE_VALUES, MOST_SAVED_LOCALS};
use super::plan::{Dispatches, Odds};
use super::{Refusal, Request};

/// How a body uses one of its locals.
#[derive(Clone, Copy)]
pub struct LocalUse {
    pub ty: ValType,
    pub is_read: bool,
    pub is_written: bool,
}

pub struct Body<'a> {
    pub operators: Vec<(Operator<'a>, ModuleOffset)>,
    /// The parameters, then the declared locals or those that they have been renamed to.
    pub locals: Vec<LocalUse>,
    /// The renamed locals to set to zero before an operator, in order.
    clearings: Vec<LocalAt>,
    /// Present in suspendable code, whose locals are never renamed.
    pub live_locals: Option<LiveLocals>,
    /// These two are known only there.
    pub has_calls: bool,
    pub has_legacy_catch: bool,
    pub odds: Odds,
    pub dispatches: Dispatches,
}

impl<'a> Body<'a> {
    pub fn decode(request: &Request<'a>, func: DefinedFuncIndex) -> Result<Self, Refusal> {
        let ModuleEnv { module, options, .. } = request.env;
        let body = module.body(func)?;
        let unused = |ty| LocalUse { ty, is_read: false, is_written: false };
        let params = &module.func_signature(module.func_index(func)).params;
        let mut locals: Vec<_> = params.iter().copied().map(unused).collect();
        let groups = body.get_locals_reader().and_then(|groups| groups.into_iter().collect::<Result<Vec<_>, _>>());
        let groups = groups.map_err(InvalidModule::from)?;
        let mut renaming = Renaming::default();
        if Renaming::is_worthwhile(groups.iter().map(|&(count, _)| count).sum(), module.bodies[func].len)
            && !options.suspendable
        {
            renaming = Renaming::of(module, func, &body)?;
            locals.extend(renaming.types.iter().copied().map(unused));
        } else {
            for (count, ty) in groups {
                locals.extend(std::iter::repeat_n(unused(module.val_type(ty)), count as usize));
            }
        }
        let mut renamed = renaming.accesses.iter().peekable();

        let mut reader = body.get_operators_reader().map_err(InvalidModule::from)?;
        let mut operators = Vec::with_capacity(module.bodies[func].len as usize / 2);
        while !reader.eof() {
            let (mut operator, offset) = reader.read_with_offset().map_err(InvalidModule::from)?;
            if let Operator::LocalGet { local_index }
            | Operator::LocalSet { local_index }
            | Operator::LocalTee { local_index } = &mut operator
                && let Some(access) = renamed.next_if(|access| access.at.0 == offset as u32)
            {
                *local_index = access.local;
            }
            if let Operator::LocalGet { local_index } = operator {
                locals[local_index as usize].is_read = true;
            } else if let Some(local) = written_local(&operator) {
                locals[local as usize].is_written = true;
            }
            operators.push((operator, ModuleOffset(offset as u32)));
        }
        let clearings = renaming.clearings;
        let clears_nothing = |after, until| {
            clearings[clearings.partition_point(|it| it.at <= after)..].first().is_none_or(|next| next.at > until)
        };
        // A shortcut would skip opcodes that cost fuel.
        let has_shortcuts = options.opt_level == OptLevel::Full && !options.fuel;
        let dispatches = if has_shortcuts { Dispatches::of(&operators, clears_nothing) } else { Dispatches::default() };
        let odds = Odds::new(request.profile.counts(func));
        let mut decoded = Self {
            operators,
            locals,
            clearings,
            live_locals: None,
            has_calls: true,
            has_legacy_catch: true,
            odds,
            dispatches,
        };
        if options.suspendable {
            let is_affordable = decoded.locals.len() <= MOST_LIVE_VALUES;
            let live = if is_affordable { live_locals(&body, |_| true, MOST_SAVED_LOCALS)? } else { None };
            decoded.live_locals = Some(live.ok_or(Refusal::OverBudget)?);
            decoded.has_calls = decoded.has(|operator| {
                use Operator::*;
                let is_tail_call =
                    matches!(operator, ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. });
                is_tail_call || effects(operator).flow == Flow::Calls
            });
            decoded.has_legacy_catch = decoded.has(|operator| matches!(operator, Operator::Try { .. }));
        }
        Ok(decoded)
    }

    fn has(&self, is_wanted: impl Fn(&Operator<'a>) -> bool) -> bool {
        self.operators.iter().any(|(operator, _)| is_wanted(operator))
    }

    /// The locals to set to zero before the operator at `offset`.
    pub fn cleared_at(&self, offset: ModuleOffset) -> impl Iterator<Item = u32> {
        let rest = &self.clearings[self.clearings.partition_point(|clearing| clearing.at < offset)..];
        rest.iter().take_while(move |clearing| clearing.at == offset).map(|clearing| clearing.local)
    }

    /// The index of the operator at `offset`.
    pub fn index_of(&self, offset: ModuleOffset) -> usize {
        self.operators.partition_point(|&(_, start)| start < offset)
    }

    /// The operators inside the construct that opens at `start`, unless there are more than `limit`.
    pub fn inside(&self, start: usize, limit: usize) -> Option<impl Iterator<Item = &Operator<'a>> + Clone> {
        let following = self.operators[start + 1..].iter().map(|(operator, _)| operator);
        let mut depth = 1;
        let len = following.clone().take(limit).position(|operator| {
            depth += effects(operator).flow.nesting();
            depth == 0
        })?;
        Some(following.take(len))
    }
}

/// The local that an operator assigns.
pub fn written_local(operator: &Operator<'_>) -> Option<u32> {
    match *operator {
        Operator::LocalSet { local_index } | Operator::LocalTee { local_index } => Some(local_index),
        _ => None,
    }
}
