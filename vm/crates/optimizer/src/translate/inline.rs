//! Chooses the calls to inline, and translates their callees in place.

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
const DEEPEST: usize = 6;
/// Locals of a callee, after renaming. Declaring them takes next to no bytes.
const MOST_LOCALS: usize = 64;

/// How many bytes of callees a function may take in.
pub fn allowance(request: &Request<'_>) -> u32 {
    let own = request.env.module.bodies[request.func].len;
    if request.env.options.opt_level == OptLevel::Full { (600 + own / 2).min(16_000) } else { 0 }
}

impl<'a> Translator<'a, '_> {
    /// The callee's body, if a call to it from here should be inlined.
    pub(super) fn body_to_inline(&mut self, func: DefinedFuncIndex) -> Option<Rc<Body<'a>>> {
        let size = self.module.bodies[func].len;
        let is_recursive = func == self.frame.func || self.frame.ancestors.contains(&func);
        if size > self.inlining_allowance.min(MEDIUM)
            || self.cold
            || is_recursive
            || self.frame.ancestors.len() >= DEEPEST
        {
            return None;
        }
        let largest = match (self.request.profile.warmth(func), self.facts.loop_depth() > 0) {
            (Warmth::Hot, true) => MEDIUM,
            (Warmth::Hot, false) | (Warmth::Ran | Warmth::Unknown, true) => SMALL,
            (Warmth::Ran | Warmth::Unknown, false) | (Warmth::NeverRan, true) => TINY,
            (Warmth::NeverRan, false) => 0,
        };
        if size > largest {
            return None;
        }
        if !self.bodies.contains_key(&func) {
            // Under lazy validation the callee may be invalid, which its own first call will report.
            self.bodies.insert(func, Rc::new(Body::decode(self.env, func).ok()?));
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
