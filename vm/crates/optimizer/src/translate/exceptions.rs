//! Exceptions, in both encodings.
//!
//! A call inside a `try` has one exceptional edge, to the dispatch block of the innermost `try`. That block tests its
//! own clauses and passes any other exception to the next one out, so the IR stays linear in the depth of nesting. The
//! stack walker takes the edge only for tags that some enclosing clause names.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value};
use mimeo_code::RuntimeCall;
use mimeo_module::TagIndex;
use mimeo_module::object_layout::EXCEPTION_TAG_OFFSET;
use mimeo_runtime::Trap;
use wasmparser::{BlockType, Catch, Operator, TryTable};

use super::context::Region;
use super::control::Kind;
use super::{ScopeId, Translator};
use crate::Refusal;

/// The clauses of one `try`.
pub struct Scope {
    /// The tag of each clause; absent in one that catches everything.
    pub tags: Vec<Option<TagIndex>>,
    /// The `try` that gets what these clauses do not take.
    pub outer: Option<ScopeId>,
    /// Whether the fields above are final. A legacy `try` shows them only after its body.
    is_complete: bool,
    /// Its one parameter is the exception, in the low half of a payload register.
    dispatch: Option<Block>,
}

/// A clause of a `try_table`: its tag, its label's depth, and whether the label takes the exception itself.
fn clause(catch: Catch) -> (Option<TagIndex>, u32, bool) {
    match catch {
        Catch::One { tag, label } => (Some(TagIndex(tag)), label, false),
        Catch::OneRef { tag, label } => (Some(TagIndex(tag)), label, true),
        Catch::All { label } => (None, label, false),
        Catch::AllRef { label } => (None, label, true),
    }
}

impl Translator<'_, '_> {
    /// Makes a `try_table`, or else a legacy `try`, the one that sees exceptions.
    pub(super) fn enter_scope(&mut self, table: Option<&TryTable>) -> ScopeId {
        let tags = table.iter().flat_map(|table| &table.catches).map(|&catch| clause(catch).0).collect();
        let scope = Scope { tags, outer: self.scope, is_complete: table.is_some(), dispatch: None };
        *self.scope.insert(self.metadata.scopes.push(scope))
    }

    pub(super) fn open_try_table(&mut self, table: &TryTable) {
        let scope = self.enter_scope(Some(table));
        self.open_block(Kind::TryTable(scope), table.ty);
    }

    pub(super) fn open_try(&mut self, ty: BlockType) {
        let scope = self.enter_scope(None);
        self.open_block(Kind::Try(scope), ty);
    }

    /// The block that takes the exceptions of a scope, for an edge from here.
    pub(super) fn dispatch_block(&mut self, scope: ScopeId) -> Block {
        if let Some(block) = self.metadata.scopes[scope].dispatch {
            return block;
        }
        let block = self.new_block();
        self.builder.append_block_param(block, I64);
        *self.metadata.scopes[scope].dispatch.insert(block)
    }

    /// Ends the body of a `try`, and starts its dispatch block if anything in the body can throw. Gives the exception.
    fn start_dispatch(&mut self, scope: ScopeId) -> Option<Value> {
        self.scope = self.metadata.scopes[scope].outer;
        self.innermost().scope = self.scope;
        let block = self.metadata.scopes[scope].dispatch?;
        self.end_arm();
        self.continue_in(block, true);
        let payload = self.builder.block_params(block)[0];
        let exception = self.ins().ireduce(I32, payload);
        self.manage(exception);
        Some(exception)
    }

    /// Goes on with the payload pushed if the exception has the tag. Gives the block in which it has not.
    fn enter_clause(&mut self, exception: Value, tag: Option<TagIndex>) -> Option<Block> {
        let mismatch = tag.map(|tag| {
            let address = self.object_address(exception);
            let thrown = self.load(I32, Region::FrozenObject, address, EXCEPTION_TAG_OFFSET as i32);
            let wanted = self.context_field(I32, self.env.layout.tag(tag));
            let (matches, mismatch) = (self.ins().icmp(IntCC::Equal, thrown, wanted), self.new_block());
            self.continue_if(matches, mismatch);
            for &field in &self.module.tag_type(tag).layout().fields {
                let value = self.read_field(exception, field, None);
                self.push(value);
            }
            mismatch
        });
        self.load_fuel();
        self.restore_depth();
        mismatch
    }

    /// Passes on an exception that no clause of the scope has taken.
    fn pass_outward(&mut self, scope: ScopeId, exception: Value) {
        match self.metadata.scopes[scope].outer {
            Some(outer) => self.jump_to_dispatch(outer, exception),
            // The stack walker would have passed this frame by.
            None => self.trap(Trap::UnreachableCodeReached),
        }
    }

    fn jump_to_dispatch(&mut self, scope: ScopeId, exception: Value) {
        let (dispatch, payload) = (self.dispatch_block(scope), self.widen(exception));
        self.ins().jump(dispatch, &[BlockArg::Value(payload)]);
        self.reachable = false;
    }

    pub(super) fn end_try_table(&mut self, scope: ScopeId) -> Result<(), Refusal> {
        if let Some(exception) = self.start_dispatch(scope) {
            let (body, start, height) = (self.frame.body.clone(), self.innermost().start, self.innermost().height);
            let Operator::TryTable { try_table } = &body.operators[start].0 else {
                unreachable!("it opened the scope")
            };
            let mut catches = try_table.catches.iter();
            while self.reachable {
                let Some((tag, depth, takes_exception)) = catches.next().map(|&catch| clause(catch)) else {
                    self.pass_outward(scope, exception);
                    break;
                };
                let mismatch = self.enter_clause(exception, tag);
                self.stack.extend(takes_exception.then_some(exception));
                self.jump_to(self.construct_at(depth + 1));
                self.stack.truncate(height);
                mismatch.inspect(|&block| self.continue_in(block, true));
                self.check_budget()?;
            }
        }
        self.close();
        Ok(())
    }

    /// `catch`, or with no tag, `catch_all`.
    pub(super) fn catch(&mut self, tag: Option<TagIndex>) {
        let (scope, exception) = self.resume_dispatch();
        self.metadata.scopes[scope].tags.push(tag);
        let rest = exception.map(|exception| (exception, self.enter_clause(exception, tag)));
        self.innermost().kind = Kind::Catch { scope, rest };
    }

    /// Ends the body or a clause of a legacy `try`, and goes on where the exception is tested next, if it ever is.
    fn resume_dispatch(&mut self) -> (ScopeId, Option<Value>) {
        self.end_arm();
        match self.innermost().kind {
            Kind::Try(scope) => (scope, self.start_dispatch(scope)),
            Kind::Catch { scope, rest: Some((exception, Some(block))) } => {
                self.continue_in(block, true);
                (scope, Some(exception))
            }
            Kind::Catch { scope, .. } => (scope, None),
            _ => unreachable!("a legacy try is open"),
        }
    }

    /// The `end` of a legacy `try`, or its `delegate` to the label at this depth.
    pub(super) fn end_try(&mut self, delegate: Option<u32>) {
        let (scope, exception) = self.resume_dispatch();
        if let Some(depth) = delegate {
            self.metadata.scopes[scope].outer = self.control[self.construct_at(depth + 1)].scope;
        }
        if let Some(exception) = exception {
            self.pass_outward(scope, exception);
        }
        self.close();
    }

    pub(super) fn throw(&mut self, tag: TagIndex) {
        let ty = self.module.tag_type(tag);
        let payload = self.pop_many(ty.layout().fields.len());
        let exception = self.new_object(ty, &payload);
        let (address, id) = (self.object_address(exception), self.context_field(I32, self.env.layout.tag(tag)));
        self.store(Region::FrozenObject, id, address, EXCEPTION_TAG_OFFSET as i32);
        match self.scope.filter(|&scope| self.is_sure_to_catch(scope, tag)) {
            Some(scope) => {
                self.store_fuel();
                self.jump_to_dispatch(scope, exception);
            }
            None => self.throw_ref(exception),
        }
    }

    /// Whether an exception with this tag cannot leave the function, so that it needs no stack walk.
    fn is_sure_to_catch(&self, scope: ScopeId, tag: TagIndex) -> bool {
        const FURTHEST: usize = 16;
        let scopes = std::iter::successors(Some(scope), |&id| self.metadata.scopes[id].outer);
        let mut known = scopes.map(|id| &self.metadata.scopes[id]).take_while(|scope| scope.is_complete).take(FURTHEST);
        known.any(|scope| scope.tags.iter().any(|caught| caught.is_none_or(|caught| caught == tag)))
    }

    pub(super) fn rethrow(&mut self, depth: u32) {
        let Kind::Catch { rest: Some((exception, _)), .. } = self.control[self.construct_at(depth)].kind else {
            unreachable!("the label is of a clause that control has entered")
        };
        self.throw_ref(exception);
    }

    pub(super) fn throw_ref(&mut self, exception: Value) {
        self.store_fuel();
        self.call_runtime(RuntimeCall::Throw, &[exception], &[]);
        self.trap(Trap::UnreachableCodeReached);
    }
}
