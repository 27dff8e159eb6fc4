//! Handlers and throws, in both encodings.

use mimeo_module::{HeapType, RefType, TagIndex, ValType};
use smallvec::SmallVec;
use wasmparser::{BlockType, Catch, TryTable};

use super::Translator;
use super::control::Construct;
use crate::function::{Handler, Scope, ScopeId};
use crate::instr::{Action, Instr};
use crate::operation::Operation;
use crate::slots::{Kind, Slot, words_of};

const EXNREF: ValType = ValType::Ref(RefType { nullable: false, heap: HeapType::Exn });

impl<'a> Translator<'a> {
    pub(super) fn begin_try_table(&mut self, table: &TryTable) {
        let handlers = table.catches.iter().map(|&catch| self.handler(catch)).collect();
        let scope = self.new_scope(handlers);
        self.begin_block(Construct::Block, table.ty);
        self.innermost().scope = Some(scope);
    }

    pub(super) fn begin_try(&mut self, ty: BlockType) {
        let scope = self.new_scope(SmallVec::new());
        self.begin_block(Construct::Try(scope), ty);
        self.innermost().scope = Some(scope);
    }

    /// The exception stays on the stack below its payload, out of the code's reach, for `rethrow` to find.
    pub(super) fn begin_catch(&mut self, tag: Option<TagIndex>) {
        self.leave_arm();
        let (scope, target, exception) = (self.own_scope(), self.new_label(), self.home_at(self.block(0).height));
        let handler = Handler { tag, payload: exception.plus(1), exception: Some(exception), target };
        self.function.scopes[scope].handlers.push(handler);
        self.innermost().scope = self.block(1).scope;
        self.resume_at(target, &[EXNREF]);
        self.payload(tag).iter().for_each(|&ty| _ = self.push_home(ty.into()));
    }

    pub(super) fn delegate(&mut self, depth: u32) {
        let scope = self.own_scope();
        self.function.scopes[scope].outer = self.block(depth + 1).scope;
        self.end();
    }

    pub(super) fn throw(&mut self, tag: TagIndex) {
        self.operation(Operation::NewException(tag), self.payload(Some(tag)).len(), Some(Kind::Managed));
        self.throw_ref();
    }

    pub(super) fn throw_ref(&mut self) {
        let exception = self.pop_slot();
        self.throw_from(exception);
    }

    pub(super) fn rethrow(&mut self, depth: u32) {
        self.throw_from(self.home_at(self.block(depth).height));
    }

    fn throw_from(&mut self, exception: Slot) {
        self.store_fuel();
        self.emit_site(Instr::new(Action::Throw, exception.0, 0, 0));
        self.end_of_path();
    }

    /// A clause of a `try_table` that is about to begin. It writes its values straight to their homes at the label.
    fn handler(&self, catch: Catch) -> Handler {
        let (tag, depth, wants_exception) = match catch {
            Catch::One { tag, label } => (Some(TagIndex(tag)), label, false),
            Catch::OneRef { tag, label } => (Some(TagIndex(tag)), label, true),
            Catch::All { label } => (None, label, false),
            Catch::AllRef { label } => (None, label, true),
        };
        let block = self.block(depth);
        let payload = self.home_at(block.height);
        let exception = wants_exception.then(|| payload.plus(words_of(self.payload(tag))));
        Handler { tag, payload, exception, target: block.label }
    }

    fn payload(&self, tag: Option<TagIndex>) -> &'a [ValType] {
        tag.map_or(&[], |tag| &self.module.tag_type(tag).signature().params)
    }

    fn new_scope(&mut self, handlers: SmallVec<[Handler; 1]>) -> ScopeId {
        let outer = self.block(0).scope;
        self.function.scopes.push(Scope { handlers, outer })
    }

    /// The handlers of the innermost block, which is a `try`.
    fn own_scope(&self) -> ScopeId {
        let Construct::Try(scope) = self.block(0).construct else { unreachable!("validation has checked the nesting") };
        scope
    }
}
