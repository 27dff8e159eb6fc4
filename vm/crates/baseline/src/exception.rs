//! Throwing and catching, in both encodings. A `try` costs its body nothing but the stores to cached locals.

use mimeo_code::RuntimeCall;
use mimeo_code::tables::{CodeOffset, Handler};
use mimeo_module::TagIndex;
use mimeo_module::object_layout::EXCEPTION_TAG_OFFSET;
use mimeo_templates::Op;
use wasmparser::{Catch, TryTable};

use super::access::Address;
use super::backend::Backend;
use super::control::{BlockKind, BlockType};
use super::function::Function;
use super::sites::PLACEHOLDER;
use super::value::{Ty, Value};

impl<B: Backend> Function<'_, B> {
    /// The handlers come before the body, where the stack that they start from is at hand.
    pub fn try_table(&mut self, table: &TryTable) {
        self.open(BlockKind::Plain, BlockType::of(table.ty, self.module));
        self.pay_fuel();
        let (body, height, may) = (self.asm.label(), self.stack.height() as u32, self.locals.may);
        B::jump(&mut self.asm, body);
        for catch in table.catches.iter().rev() {
            if self.is_too_large() {
                break;
            }
            let (tag, label, keeps_exception) = match *catch {
                Catch::One { tag, label } => (Some(TagIndex(tag)), label, false),
                Catch::OneRef { tag, label } => (Some(TagIndex(tag)), label, true),
                Catch::All { label } => (None, label, false),
                Catch::AllRef { label } => (None, label, true),
            };
            let handler =
                Handler { tag: tag.into(), target: CodeOffset(self.asm.offset()), next: self.sites.current_handlers };
            self.sites.current_handlers = self.sites.handlers.push(handler).into();
            let exception = self.land();
            self.push_payload(tag, exception);
            if keeps_exception {
                self.push(exception);
            }
            // A label counts from outside the `try_table`.
            self.branch(label + 1);
            self.cut_stack(height);
            self.locals.may = may;
        }
        self.asm.bind(body);
    }

    /// Starts the code of a handler, and returns the exception.
    fn land(&mut self) -> Value {
        self.locals.may.stale = self.locals.cached;
        self.meter_landing();
        B::copy(&mut self.asm, Ty::Managed, B::EXCEPTION, B::EXCEPTION);
        self.stack.free.remove(B::EXCEPTION);
        Value::temporary(Ty::Managed, B::EXCEPTION)
    }

    fn push_payload(&mut self, tag: Option<TagIndex>, exception: Value) {
        let Some(tag) = tag else { return };
        for field in &self.module.tag_type(tag).layout().fields {
            let value = self.allocate(field.storage.unpacked().into());
            let address = self.heap_address(exception, field.offset).borrowed();
            self.load_field(field.storage, false, value, address, None);
        }
    }

    pub fn r#try(&mut self) {
        // Its clauses are not known until its body has been compiled.
        let placeholder = Handler { tag: None.into(), target: PLACEHOLDER, next: self.sites.current_handlers };
        let (first, ty) = (self.sites.handlers.push(placeholder), self.read_block_type());
        self.open(BlockKind::Try(first), ty);
        self.sites.current_handlers = first.into();
    }

    pub fn catch(&mut self, tag: Option<TagIndex>) {
        self.next_arm();
        let block = self.control.at(0);
        let (BlockKind::Try(last) | BlockKind::Catch(last)) = block.kind else {
            unreachable!("a valid `catch` is in a `try`")
        };
        let is_first = matches!(block.kind, BlockKind::Try(_));
        let handler = Handler { tag: tag.into(), target: CodeOffset(self.asm.offset()), next: block.outer_handlers };
        let id = self.sites.handlers.push(handler);
        self.sites.handlers[last].next = id.into();
        self.sites.current_handlers = block.outer_handlers;
        block.kind = BlockKind::Catch(id);
        self.control.catch_depth += u32::from(is_first);

        let exception = self.land();
        let slot = self.frame.operand_slot::<B>(self.stack.height(), Ty::Managed);
        self.write(exception, B::FRAME, slot.0);
        self.push(Value::spilled(Ty::Managed, slot));
        self.push_payload(tag, exception);
        self.release(exception);
    }

    pub fn delegate(&mut self) {
        let depth = self.reader.index();
        let BlockKind::Try(placeholder) = self.control.at(0).kind else {
            unreachable!("a valid `delegate` ends a `try`")
        };
        // What is in force inside the target is what is in force around the next block in.
        self.sites.handlers[placeholder].next = self.control.at(depth).outer_handlers;
        self.end();
    }

    pub fn throw(&mut self, tag: TagIndex) {
        let ty = self.module.tag_type(tag);
        let (exception, pointer) = self.new_object(ty);
        let id = self.allocate(Ty::I32);
        B::load(&mut self.asm, Ty::I32, id.reg(), B::CONTEXT, self.env.layout.tag(tag).0);
        self.emit_store(self.plans.of(Op::I32Store), id, Address::at(pointer.reg(), EXCEPTION_TAG_OFFSET as i32), None);
        self.fill_fields(&ty.layout().fields, pointer);
        self.push(exception);
        self.throw_ref();
    }

    pub fn rethrow(&mut self, depth: u32) {
        let position = self.control.at(depth).height as usize;
        let exception = self.copy_to_temporary(self.stack.values[position]);
        self.push(exception);
        self.throw_ref();
    }

    pub fn throw_ref(&mut self) {
        self.call_runtime(RuntimeCall::Throw, &[], None);
        // The return address of the call has to lie in this function.
        B::trap(&mut self.asm);
        self.skip_dead_code();
    }
}
