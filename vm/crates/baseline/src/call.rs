//! Calls to functions and to the runtime.

use mimeo_code::abi::{self, Place};
use mimeo_code::{RegSet, RuntimeCall, Stub, Symbol, TypeTag};
use mimeo_module::opcode::{BR_IF, DROP, I32_EQZ, IF, LOCAL_SET};
use mimeo_module::{FuncIndex, ModuleOffset, Signature, TableIndex, TypeIndex, ValType};
use mimeo_runtime::Trap;
use mimeo_runtime::context::{ContextOffset, StoreOffset};
use mimeo_templates::{Op, Reg};
use smallvec::SmallVec;

use super::assembler::Label;
use super::backend::{Backend, Transfer};
use super::function::Function;
use super::sites::SlowPath;
use super::value::{self, Ty, Value};

/// Values on their way to registers.
pub type Moves = SmallVec<[(Reg, Value); 16]>;

/// An indirect call that has to go through [`Stub::Resolve`].
pub struct Resolution {
    expected: TypeTag,
    tail_call: Option<ModuleOffset>,
    resume: Label,
}

#[inline(always)]
pub fn param_register<B: Backend>(place: Place) -> Option<Reg> {
    register(place, &B::INT_PARAMS)
}

#[inline(always)]
pub fn result_register<B: Backend>(place: Place) -> Option<Reg> {
    register(place, &B::INT_RESULTS)
}

#[inline(always)]
fn register(place: Place, ints: &[Reg]) -> Option<Reg> {
    match place {
        Place::Int(index) => Some(ints[usize::from(index)]),
        Place::Float(index) => Some(Reg::float(index)),
        Place::Overflow(_) => None,
    }
}

impl<B: Backend> Function<'_, B> {
    #[inline(never)]
    pub fn call(&mut self, callee: FuncIndex, transfer: Transfer) {
        let signature = self.module.func_signature(callee);
        self.pass_arguments(signature, transfer, None);
        let cell = self.module.defined(callee).map(Symbol::Slot).unwrap_or_else(|| {
            B::store_constant(&mut self.asm, Ty::I32, callee.0 as i32, B::CONTEXT, ContextOffset::CALLEE.0);
            Symbol::StubCell(Stub::Import)
        });
        self.before_transfer(transfer);
        B::call_through(&mut self.asm, transfer, cell);
        self.after_transfer(signature, transfer);
    }

    pub fn call_indirect(&mut self, ty: TypeIndex, table: TableIndex, transfer: Transfer) {
        let (ty, index, callee) = (&self.module.types[ty], self.pop(), B::CALL_TEMPORARIES[0]);
        self.pass_arguments(ty.signature(), transfer, Some(index));
        self.check_table_index(table, callee, Trap::UndefinedElement);
        B::load_element(&mut self.asm, Ty::I32, callee, B::SCRATCH, callee);
        self.call_reference(ty.signature(), self.env.type_tag(ty), transfer);
    }

    pub fn call_ref(&mut self, ty: TypeIndex, transfer: Transfer) {
        let (signature, reference) = (self.module.types[ty].signature(), self.pop());
        self.pass_arguments(signature, transfer, Some(reference));
        self.call_reference(signature, TypeTag::NONE, transfer);
    }

    /// Calls the function whose reference is in the first call temporary.
    fn call_reference(&mut self, signature: &Signature, expected: TypeTag, transfer: Transfer) {
        let [callee, ty] = B::CALL_TEMPORARIES;
        let (elsewhere, resume) = (self.asm.label(), self.asm.label());
        B::load(&mut self.asm, Ty::I32, B::SCRATCH, B::CONTEXT, ContextOffset::FUNC_BASE.0);
        self.compute(Op::I32Sub, callee, callee, B::SCRATCH);
        let is_foreign = self.compare_with(Op::I32GeU, callee, self.module.bodies.len() as i32);
        B::jump_if(&mut self.asm, is_foreign, elsewhere);
        B::data_address(&mut self.asm, B::SCRATCH, Symbol::TypeTags);
        B::load_element(&mut self.asm, Ty::I32, ty, B::SCRATCH, callee);
        let differs =
            self.compare_with(if expected == TypeTag::NONE { Op::I32Eq } else { Op::I32Ne }, ty, expected.0 as i32);
        B::jump_if(&mut self.asm, differs, elsewhere);
        if self.metering.profiles() && self.env.options.devirtualize {
            let profile = Symbol::CallProfile(self.sites.profiled_calls.len() as u32);
            self.sites.profiled_calls.push(ModuleOffset(self.position.0));
            B::record_target(&mut self.asm, profile, callee, ty);
        }
        B::data_address(&mut self.asm, B::SCRATCH, Symbol::Slots);
        B::load_element(&mut self.asm, Ty::I64, callee, B::SCRATCH, callee);
        self.asm.bind(resume);
        let tail_call = (transfer == Transfer::TailCall).then_some(ModuleOffset(self.position.0));
        self.defer(elsewhere, SlowPath::Resolve(Resolution { expected, tail_call, resume }));

        self.before_transfer(transfer);
        B::call(&mut self.asm, transfer, callee);
        self.after_transfer(signature, transfer);
    }

    /// The slow path of [`Self::call_reference`], which makes the stub the callee.
    pub fn emit_resolve(&mut self, Resolution { expected, tail_call, resume }: Resolution) {
        let callee = B::CALL_TEMPORARIES[0];
        B::load(&mut self.asm, Ty::I32, B::SCRATCH, B::CONTEXT, ContextOffset::FUNC_BASE.0);
        self.compute(Op::I32Add, callee, callee, B::SCRATCH);
        B::store(&mut self.asm, Ty::I32, callee, B::CONTEXT, ContextOffset::CALLEE.0);
        B::store_constant(&mut self.asm, Ty::I64, expected.0 as i32, B::CONTEXT, ContextOffset::EXPECTED_TYPE.0);
        if let Some(offset) = tail_call {
            B::store_constant(&mut self.asm, Ty::I32, offset.0 as i32, B::CONTEXT, ContextOffset::TAIL_CALL.0);
        }
        B::load_pointer(&mut self.asm, callee, Symbol::StubCell(Stub::Resolve));
        B::jump(&mut self.asm, resume);
    }

    /// Moves the arguments from the stack to their places, and `callee` to the first call temporary.
    #[inline(always)]
    fn pass_arguments(&mut self, signature: &Signature, transfer: Transfer, callee: Option<Value>) {
        self.store_fuel();
        let mut moves = Moves::new();
        if let Some(callee) = callee {
            moves.push((B::CALL_TEMPORARIES[0], callee));
        }
        self.pass(abi::params(&signature.params), param_register::<B>, &mut moves);
        if transfer == Transfer::Call {
            if self.env.options.suspendable {
                self.settle_all();
            }
            self.prepare_for_call();
        }
        self.shuffle(&mut moves);
    }

    /// Pops a value for each place. One for the overflow area is stored, and one for a register joins `moves`.
    #[inline(always)]
    pub fn pass(
        &mut self,
        places: impl ExactSizeIterator<Item = Place>,
        register: fn(Place) -> Option<Reg>,
        moves: &mut Moves,
    ) {
        let first = self.stack.height() - places.len();
        for (position, place) in (first..).zip(places) {
            let value = self.stack.values[position];
            match (register(place), place) {
                (Some(reg), _) => moves.push((reg, value)),
                (None, Place::Overflow(cell)) => self.write_overflow(value, cell),
                (None, _) => unreachable!("only the overflow area is no register"),
            }
        }
        self.stack.values.truncate(first);
    }

    /// Cells are written in order, from the first.
    #[cold]
    pub fn write_overflow(&mut self, value: Value, cell: u32) {
        if cell == 0 {
            self.load_store_context(B::SCRATCH);
        }
        self.write(value, B::SCRATCH, StoreOffset::overflow(cell).0);
    }

    /// Takes whatever has to outlive a call out of the registers that it destroys.
    #[inline(always)]
    pub fn prepare_for_call(&mut self) {
        self.vacate_registers();
        if !self.locals.saved_at_calls.is_empty() {
            self.save_registers();
        }
    }

    /// Leaves no operand in a register that a call destroys for good.
    #[inline(always)]
    pub fn vacate_registers(&mut self) {
        for position in self.stack.window() {
            let value = self.stack.values[position];
            if value.is(value::Place::Temporary) {
                self.spill(position);
            } else if self.locals.volatile.has(value.reg()) {
                self.stack.values[position] = Value::local_in_slot(value.ty(), value.slot());
            }
        }
    }

    #[inline(never)]
    pub fn save_registers(&mut self) {
        for reg in self.locals.saved_at_calls {
            let (_, local) = self.locals.owner(reg);
            B::store(&mut self.asm, local.ty(), reg, B::FRAME, local.slot().0);
        }
    }

    /// Notes what a call has destroyed. The result registers are left alone.
    #[inline(always)]
    pub fn recover_from_call(&mut self) {
        self.stack.free = B::TEMPORARIES;
        self.locals.may.stale = self.locals.may.stale.union(self.locals.volatile);
        if !self.locals.saved_at_calls.is_empty() {
            self.reload(self.locals.saved_at_calls);
        }
    }

    #[inline(always)]
    fn before_transfer(&mut self, transfer: Transfer) {
        if transfer == Transfer::TailCall {
            self.give_back_depth();
            self.leave_frame();
        }
    }

    #[inline(always)]
    fn after_transfer(&mut self, signature: &Signature, transfer: Transfer) {
        if transfer == Transfer::TailCall {
            return self.skip_dead_code();
        }
        self.note_call();
        self.land_in_call();
        self.recover_from_call();
        self.unwind_if_asked();
        self.load_fuel();
        match *signature.results {
            [] => {}
            [ty] => self.push_result(ty.into(), if ty.is_float() { Reg::float(0) } else { B::INT_RESULTS[0] }),
            _ => self.push_results(&signature.results),
        }
    }

    /// Pushes the one result of a call, which may be the last thing that the instruction does.
    #[inline(always)]
    fn push_result(&mut self, ty: Ty, reg: Reg) {
        let result = self.next_target().unwrap_or(Value::temporary(ty, reg));
        // The upper half of the register is undefined, which matters unless the next instruction just stores or drops.
        if result.reg() != reg || matches!(ty, Ty::I32 | Ty::Managed) && !self.ignores_upper_half() {
            B::copy(&mut self.asm, ty, result.reg(), reg);
        }
        self.stack.free = self.stack.free.without(result.owned());
        self.push(result);
    }

    #[inline(always)]
    fn ignores_upper_half(&self) -> bool {
        matches!(self.reader.peek(), DROP | LOCAL_SET | BR_IF | IF | I32_EQZ)
    }

    #[inline(never)]
    pub fn push_results(&mut self, types: &[ValType]) {
        let registers = abi::results(types).filter_map(result_register::<B>);
        registers.for_each(|reg| self.stack.free = self.stack.free.without(RegSet::of(&[reg])));
        for (ty, place) in types.iter().map(|&ty| Ty::from(ty)).zip(abi::results(types)) {
            let value = match result_register::<B>(place) {
                Some(reg) => Value::temporary(ty, reg),
                None => self.allocate(ty),
            };
            if let Place::Overflow(cell) = place {
                self.load_store_context(B::SCRATCH);
                B::load(&mut self.asm, ty, value.reg(), B::SCRATCH, StoreOffset::overflow(cell).0);
            } else if matches!(ty, Ty::I32 | Ty::Managed) {
                B::copy(&mut self.asm, ty, value.reg(), value.reg());
            }
            self.push(value);
        }
    }

    /// Calls the runtime with operands from the stack, then `immediates`.
    pub fn call_runtime(&mut self, call: RuntimeCall, immediates: &[u32], result: Option<Ty>) {
        for &immediate in immediates {
            self.push(Value::constant(Ty::I32, immediate as i32));
        }
        let uses_fuel = call.charges_fuel() || call == RuntimeCall::Throw;
        if uses_fuel {
            self.store_fuel();
        }
        let mut moves = Moves::new();
        self.pass((0..call.param_count() as u8).map(Place::Int), param_register::<B>, &mut moves);
        self.prepare_for_call();
        self.shuffle(&mut moves);
        let stub = Stub::runtime(call, immediates, &self.env.options);
        B::call_through(&mut self.asm, Transfer::Call, Symbol::StubCell(stub));
        self.note_call();
        self.recover_from_call();
        if uses_fuel {
            self.load_fuel();
        }
        if let Some(ty) = result {
            if ty != Ty::I64 {
                B::copy(&mut self.asm, ty, B::INT_RESULTS[0], B::INT_RESULTS[0]);
            }
            self.stack.free.remove(B::INT_RESULTS[0]);
            self.push(Value::temporary(ty, B::INT_RESULTS[0]));
        }
    }
}
