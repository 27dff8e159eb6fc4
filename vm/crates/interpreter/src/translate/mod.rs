//! Translates a function's stack code into slot-addressed instructions, in one pass.

mod continuations;
mod control;
mod exceptions;
mod lifetimes;
mod locals;
mod operands;
mod operations;
mod ordinary;
mod wide;

use mimeo_module::settings::Settings;
use mimeo_module::*;
use mimeo_runtime::Trap;
use wasmparser::{MemArg, MemArgTarget, Operator};

use self::control::{Block, Construct};
pub use self::locals::Locals;
use self::operands::{Operand, Source};
use super::function::{Function, Label, Pc, Site};
use super::instr::{Action, Instr};
use super::operation::Operation;
use super::slots::{Kind, Slot, words_of};

pub fn translate(module: &Module, settings: &Settings, func: DefinedFuncIndex) -> Result<Function, InvalidModule> {
    let (body, signature) = (module.body(func)?, module.func_signature(module.func_index(func)));
    let locals = Locals::read(module, signature, &body, !settings.suspendable)?;
    let function = Function {
        param_words: words_of(&signature.params),
        zeroed_words: locals.zeroed_words,
        frame_words: locals.end.0,
        managed_locals: locals.managed.clone(),
        ..Function::default()
    };
    let mut translator = Translator {
        module,
        settings,
        function,
        locals,
        operands: Vec::new(),
        settled: 0,
        blocks: Vec::new(),
        dead_depth: None,
        fresh_result: None,
        last_label: Pc(0),
        uncounted_fuel: 0,
        offset: module.bodies[func].start,
    };
    translator.begin_function(signature);
    let mut reader = body.get_operators_reader()?;
    while !reader.eof() {
        translator.offset = ModuleOffset(reader.original_position() as u32);
        translator.operator(&reader.read()?)?;
    }
    Ok(translator.finish())
}

fn memory_of(memarg: MemArg) -> MemoryIndex {
    let MemArgTarget::Memory(index) = memarg.target else { unreachable!("validation refuses accesses to arrays") };
    MemoryIndex(index)
}

struct Translator<'a> {
    module: &'a Module,
    settings: &'a Settings,
    function: Function,
    locals: Locals,
    operands: Vec<Operand>,
    /// Every operand below this height is in its home.
    settled: usize,
    blocks: Vec<Block<'a>>,
    /// In code that cannot be reached, how many blocks have been opened there.
    dead_depth: Option<u32>,
    /// The last instruction, if it did nothing but compute an operand and no label follows it.
    fresh_result: Option<Pc>,
    /// Where the latest label is. Nothing before it may be merged with anything after.
    last_label: Pc,
    /// Opcodes since the last instruction that counted fuel.
    uncounted_fuel: u32,
    /// The opcode that is being translated.
    offset: ModuleOffset,
}

impl<'a> Translator<'a> {
    fn operator(&mut self, operator: &Operator<'_>) -> Result<(), InvalidModule> {
        if self.skips(operator) {
            return Ok(());
        }
        self.clear_locals();
        self.uncounted_fuel += u32::from(self.dead_depth.is_none());
        let module = self.module;
        match *operator {
            Operator::Nop | Operator::AnyConvertExtern | Operator::ExternConvertAny => {}
            Operator::AtomicFence { .. } => self.operation(Operation::AtomicFence, 0, None),
            Operator::Unreachable => {
                self.trap_if_zero(self.locals.zero, Trap::UnreachableCodeReached);
                self.end_of_path();
            }
            Operator::Block { blockty } => self.begin_block(Construct::Block, blockty),
            Operator::Loop { blockty } => self.begin_loop(blockty),
            Operator::If { blockty } => self.begin_if(blockty),
            Operator::Else => self.begin_else(),
            Operator::End => self.end(),
            Operator::Br { relative_depth } => self.br(relative_depth),
            Operator::BrIf { relative_depth } => self.br_if(relative_depth),
            Operator::BrTable { ref targets } => self.br_table(targets)?,
            Operator::BrOnNull { relative_depth } => self.br_on_null(relative_depth),
            Operator::BrOnNonNull { relative_depth } => self.br_on_non_null(relative_depth),
            Operator::BrOnCast { relative_depth, to_ref_type, .. } => {
                self.br_on_cast(relative_depth, to_ref_type, true)
            }
            Operator::BrOnCastFail { relative_depth, to_ref_type, .. } => {
                self.br_on_cast(relative_depth, to_ref_type, false)
            }
            Operator::Return => self.return_results(),

            Operator::TryTable { ref try_table } => self.begin_try_table(try_table),
            Operator::Try { blockty } => self.begin_try(blockty),
            Operator::Catch { tag_index } => self.begin_catch(Some(TagIndex(tag_index))),
            Operator::CatchAll => self.begin_catch(None),
            Operator::Delegate { relative_depth } => self.delegate(relative_depth),
            Operator::Throw { tag_index } => self.throw(TagIndex(tag_index)),
            Operator::ThrowRef => self.throw_ref(),
            Operator::Rethrow { relative_depth } => self.rethrow(relative_depth),

            Operator::Call { function_index } => {
                let func = FuncIndex(function_index);
                let (action, index) =
                    module.defined(func).map_or((Action::CallImport, func.0), |own| (Action::Call, own.0));
                self.call(Instr::new(action, 0, index, 0), module.func_signature(func));
            }
            Operator::ReturnCall { function_index } => {
                self.call(
                    Instr::new(Action::TailCall, 0, function_index, 0),
                    module.func_signature(FuncIndex(function_index)),
                );
            }
            Operator::CallRef { type_index } => self.call_operand(Action::CallRef, type_index, 0),
            Operator::ReturnCallRef { type_index } => self.call_operand(Action::TailCallRef, type_index, 0),
            Operator::CallIndirect { type_index, table_index } => {
                self.call_operand(Action::CallIndirect, type_index, table_index)
            }
            Operator::ReturnCallIndirect { type_index, table_index } => {
                self.call_operand(Action::TailCallIndirect, type_index, table_index);
            }

            Operator::Drop => _ = self.pop(),
            Operator::Select | Operator::TypedSelect { .. } => self.select(),
            Operator::LocalGet { local_index } => self.local_get(local_index),
            Operator::LocalSet { local_index } => self.local_set(local_index),
            Operator::LocalTee { local_index } => {
                self.local_set(local_index);
                self.local_get(local_index);
            }
            Operator::GlobalGet { global_index } => self.global_get(GlobalIndex(global_index)),
            Operator::GlobalSet { global_index } => self.global_set(GlobalIndex(global_index)),

            Operator::I32Const { value } => self.push(Kind::Scalar, Source::Constant(value.cast_unsigned().into())),
            Operator::I64Const { value } => self.push(Kind::Scalar, Source::Constant(value.cast_unsigned())),
            Operator::F32Const { value } => self.push(Kind::Scalar, Source::Constant(value.bits().into())),
            Operator::F64Const { value } => self.push(Kind::Scalar, Source::Constant(value.bits())),
            Operator::V128Const { value } => {
                let (home, bits) = (self.push_home(Kind::Vector), value.i128());
                self.set_constant(home, bits as u64);
                self.set_constant(home.plus(1), (bits >> 64) as u64);
            }
            Operator::RefNull { hty } => {
                let ty = ValType::Ref(RefType { nullable: true, heap: module.heap_type(hty) });
                self.push(ty.into(), Source::Constant(0));
            }
            Operator::ContNew { cont_type_index } => {
                let params = module.cont_signature(TypeIndex(cont_type_index)).params.len() as u32;
                self.operation(Operation::ContNew { params }, 1, Some(Kind::Managed));
            }
            Operator::ContBind { argument_index, result_index } => {
                let (from, to) = (TypeIndex(argument_index), TypeIndex(result_index));
                self.operation(
                    Operation::ContBind { from, to },
                    module.bound_types(from, to).len() + 1,
                    Some(Kind::Managed),
                );
            }
            Operator::Resume { .. }
            | Operator::ResumeThrow { .. }
            | Operator::ResumeThrowRef { .. }
            | Operator::Suspend { .. }
            | Operator::Switch { .. } => {
                self.transfer(module.transfer(operator, self.offset).expect("it is a transfer"));
            }
            Operator::I64Add128 => self.wide(Action::AddWide, 4),
            Operator::I64Sub128 => self.wide(Action::SubtractWide, 4),
            Operator::I64MulWideS => self.wide(Action::MultiplyWideSigned, 2),
            Operator::I64MulWideU => self.wide(Action::MultiplyWideUnsigned, 2),
            Operator::RefAsNonNull => {
                let reference = self.peek_slot();
                self.trap_if_zero(reference, Trap::NullReference);
            }
            _ => self.ordinary(operator),
        }
        Ok(())
    }

    /// Whether `operator` cannot be reached, and does not end the block in which that began.
    fn skips(&mut self, operator: &Operator<'_>) -> bool {
        let Some(depth) = &mut self.dead_depth else { return false };
        match operator {
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => *depth += 1,
            Operator::Try { .. } | Operator::TryTable { .. } => *depth += 1,
            Operator::End | Operator::Delegate { .. } if *depth > 0 => *depth -= 1,
            Operator::End | Operator::Delegate { .. } => return false,
            Operator::Else | Operator::Catch { .. } | Operator::CatchAll => return *depth > 0,
            _ => {}
        }
        true
    }

    fn call_operand(&mut self, action: Action, type_index: u32, table: u32) {
        let (ty, callee) = (&self.module.types[TypeIndex(type_index)], self.pop_slot());
        let table = u16::try_from(table).expect("validation limits the number of tables");
        self.call(Instr { action, table, a: 0, b: callee.0, c: ty.id.0 }, ty.signature());
    }

    fn call(&mut self, instr: Instr, signature: &Signature) {
        let arguments = self.pop_settled(signature.params.len());
        if self.settings.suspendable {
            self.settle_all();
        }
        self.store_fuel();
        // The callee's frame takes over the arguments, so they are not among this site's roots.
        self.emit_site(Instr { a: arguments.0, ..instr });
        if matches!(instr.action, Action::TailCall | Action::TailCallRef | Action::TailCallIndirect) {
            self.end_of_path();
        } else {
            signature.results.iter().for_each(|&ty| _ = self.push_home(ty.into()));
        }
    }

    fn global_get(&mut self, global: GlobalIndex) {
        let ty = self.module.globals[global].ty.content;
        match ty.size() {
            4 => self.emit_result(ty.into(), Action::GlobalGet32, global.0, 0),
            8 => self.emit_result(ty.into(), Action::GlobalGet64, global.0, 0),
            _ => self.operation(Operation::VectorGlobalGet(global), 0, Some(Kind::Vector)),
        }
    }

    fn global_set(&mut self, global: GlobalIndex) {
        if self.module.globals[global].ty.content == ValType::V128 {
            return self.operation(Operation::VectorGlobalSet(global), 1, None);
        }
        let value = self.pop_slot();
        self.emit(Instr::new(Action::GlobalSet, value.0, global.0, 0));
    }

    fn trap_if_zero(&mut self, slot: Slot, trap: Trap) {
        self.emit(Instr::new(Action::TrapIfZero, slot.0, trap as u32, 0));
    }

    fn here(&self) -> Pc {
        Pc(self.function.instrs.len() as u32)
    }

    fn emit(&mut self, instr: Instr) {
        self.fresh_result = None;
        self.function.instrs.push(instr);
        self.function.offsets.push(self.offset);
    }

    /// Emits an instruction whose result is pushed.
    fn emit_result(&mut self, kind: Kind, action: Action, b: u32, c: u32) {
        let (home, pc) = (self.push_home(kind), self.here());
        self.emit(Instr::new(action, home.0, b, c));
        self.fresh_result = Some(pc);
    }

    /// Emits an instruction during which objects may move or an exception may arrive.
    fn emit_site(&mut self, instr: Instr) {
        let (roots, scope) = (self.settle_roots(), self.block(0).scope);
        self.emit(instr);
        if roots.is_some() || scope.is_some() {
            self.function.sites.push(Site { resume: self.here(), roots, scope });
        }
    }

    fn new_label(&mut self) -> Label {
        self.function.labels.push(Pc(u32::MAX))
    }

    fn bind(&mut self, label: Label) {
        self.count_fuel();
        (self.fresh_result, self.last_label) = (None, self.here());
        self.function.labels[label] = self.here();
    }

    /// Counts the opcodes so far, as is needed wherever paths part or meet.
    fn count_fuel(&mut self) {
        let units = std::mem::take(&mut self.uncounted_fuel);
        if self.settings.fuel && units > 0 {
            self.emit(Instr::new(Action::CountFuel, units, 0, 0));
        }
    }

    fn store_fuel(&mut self) {
        let units = std::mem::take(&mut self.uncounted_fuel);
        if self.settings.fuel {
            self.emit(Instr::new(Action::StoreFuel, units, 0, 0));
        }
    }

    fn poll(&mut self) {
        if self.settings.fuel || self.settings.epoch_polls || self.settings.suspendable {
            self.store_fuel();
            self.emit_site(Instr::new(Action::Poll, 0, 0, 0));
        }
    }

    /// Replaces the label in each jump by its position.
    fn finish(mut self) -> Function {
        for instr in &mut self.function.instrs {
            if instr.action == Action::Jump || instr.action.opposite().is_some() {
                instr.a = self.function.labels[Label(instr.a)].0;
            }
        }
        self.function.instrs.shrink_to_fit();
        self.function.offsets.shrink_to_fit();
        self.function.locals = self.settings.suspendable.then(|| Box::new(self.locals));
        self.function
    }
}
