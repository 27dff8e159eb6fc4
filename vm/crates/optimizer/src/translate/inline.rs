//! Chooses the calls to inline, and translates their callees in place.

use std::ops::RangeInclusive;
use std::rc::Rc;

use cranelift_codegen::ir::Value;
use mimeo_code::Warmth;
use mimeo_module::DefinedFuncIndex;
use mimeo_module::settings::OptLevel;

use super::Translator;
use super::calls::Site;
use super::frame::FunctionState;
use crate::body::Body;
use crate::{Refusal, Request};

/// Bytes of a callee whose code is hardly larger than a call to it.
const TINY: u32 = 40;
/// Bytes of a callee that is worth inlining if it is hot, or is called in a loop.
const SMALL: u32 = 120;
/// Bytes of a callee that is worth inlining if it is hot and is called in a loop.
const MEDIUM: u32 = 300;
/// Where a call has been counted, its callee may have this many bytes times the call's share of all counts, within
/// [`COUNTED`]: a call with a hundredth of them takes in 400 bytes.
const BYTES_PER_SHARE: f64 = 40_000.0;
const COUNTED: RangeInclusive<u32> = 24..=800;
const DEEPEST: usize = 6;
/// Locals of a callee, after renaming. Declaring them takes next to no bytes.
const MOST_LOCALS: usize = 64;

/// The bytes of callees that the smallest function may take in, and the largest, if their calls have been counted.
const COUNTED_ALLOWANCE: RangeInclusive<u32> = 1500..=24_000;
const UNCOUNTED_ALLOWANCE: RangeInclusive<u32> = 600..=16_000;

/// How many bytes of callees a function may take in.
pub fn allowance(request: &Request<'_>, body: &Body<'_>) -> u32 {
    let own = request.env.module.bodies[request.func].len;
    let range = if body.odds.total() > 0 { COUNTED_ALLOWANCE } else { UNCOUNTED_ALLOWANCE };
    if request.env.options.opt_level == OptLevel::Full { (range.start() + own / 2).min(*range.end()) } else { 0 }
}

impl<'a> Translator<'a, '_> {
    /// The count of the current instruction as a share of all the outermost function's, if it has been counted.
    fn share(&self) -> Option<f64> {
        let count = self.frame.body.odds.reached(self.frame.offset)?;
        Some(f64::from(count) * self.frame.share_of_a_count).filter(|&share| share > 0.0)
    }

    /// The bytes of the largest callee that is worth inlining here.
    fn largest_callee(&self, func: DefinedFuncIndex) -> u32 {
        if let Some(share) = self.share() {
            return ((share * BYTES_PER_SHARE) as u32).clamp(*COUNTED.start(), *COUNTED.end());
        }
        match (self.request.profile.warmth(func), self.facts.loop_depth() > 0) {
            _ if self.cold => 0,
            (Warmth::Hot, true) => MEDIUM,
            (Warmth::Hot, false) | (Warmth::Ran | Warmth::Unknown, true) => SMALL,
            (Warmth::Ran | Warmth::Unknown, false) | (Warmth::NeverRan, true) => TINY,
            (Warmth::NeverRan, false) => 0,
        }
    }

    /// The callee's body, if a call to it from here should be inlined.
    pub(super) fn body_to_inline(&mut self, func: DefinedFuncIndex) -> Option<Rc<Body<'a>>> {
        let size = self.module.bodies[func].len;
        let is_recursive = func == self.frame.func || self.frame.ancestors.contains(&func);
        if size > self.inlining_allowance || is_recursive || self.frame.ancestors.len() >= DEEPEST {
            return None;
        }
        let largest = self.largest_callee(func);
        if size > largest {
            return None;
        }
        if !self.bodies.contains_key(&func) {
            // Under lazy validation the callee may be invalid, which its own first call will report.
            self.bodies.insert(func, Rc::new(Body::decode(self.request, func).ok()?));
        }
        self.inlining_allowance -= size;
        Some(self.bodies[&func].clone()).filter(|body| body.locals.len() <= MOST_LOCALS)
    }

    /// Leaves the callee's results on the stack, if it can return.
    pub(super) fn inline(
        &mut self,
        func: DefinedFuncIndex,
        body: Rc<Body<'a>>,
        arguments: &[Value],
        site: Site,
    ) -> Result<(), Refusal> {
        self.metadata.statistics.inlined_calls += 1;
        let ancestors = [&self.frame.ancestors[..], &[self.frame.func]].concat();
        let callee = FunctionState {
            caller: site.caller,
            outer_scope: site.scope,
            outer_state: site.state,
            ancestors,
            share_of_a_count: self.share().unwrap_or(0.0) / f64::from(body.odds.entries().max(1)),
            ..FunctionState::outermost(func, body)
        };
        let position = self.position();
        let scope = std::mem::replace(&mut self.scope, site.scope);
        let caller = std::mem::replace(&mut self.frame, callee);

        self.enter_frame(arguments);
        self.translate_until(usize::MAX)?;

        let callee = std::mem::replace(&mut self.frame, caller);
        self.release_variables(&callee);
        self.scope = scope;
        self.set_position(position);
        Ok(())
    }
}
