//! The state of the compiler for one function, and its walk over the instructions.

use std::marker::PhantomData;
use std::mem::take;

use mimeo_code::liveness::{LocalAt, Renaming};
use mimeo_code::tables::{Position, SideTables};
use mimeo_code::{CodeKind, Mark, ModuleEnv};
use mimeo_module::effects::{FLOW_BY_BYTE, Flow};
use mimeo_module::opcode::*;
use mimeo_module::{DefinedFuncIndex, FuncIndex, GlobalIndex, Module, ModuleOffset, TableIndex, TagIndex, TypeIndex};
use mimeo_runtime::Trap;
use mimeo_templates::{Code, Instruction, Op};
use wasmparser::{FunctionBody, Operator};

use super::assembler::{Assembler, Reach};
use super::backend::{Backend, Transfer};
use super::control::Control;
use super::frame::FrameLayout;
use super::locals::Locals;
use super::metering::Metering;
use super::plan::Plans;
use super::reader::Reader;
use super::route::Route;
use super::scan::Survey;
use super::sites::Sites;
use super::stack::Stack;
use super::suspension::Suspension;
use super::value::{Ty, Value};

/// What the code counts for tiering.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counting {
    Nothing,
    /// An entry costs the function's counter in proportion to the body's size, and an iteration to the loop's.
    Work,
    /// Its work, its branches and the targets of its indirect calls. The frame is the same at each loop's header.
    Everything,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub counting: Counting,
    /// Whether the artifact gets marks.
    pub listing: bool,
}

/// Why a function has no code.
#[derive(Clone, Copy, PartialEq)]
pub enum Refusal {
    /// A branch does not fit, which a longer [`Reach`] cures.
    OutOfReach,
    /// It passes its [`code_limit`].
    TooLarge,
}

/// The most machine code that a body may become. Two bytes can ask for a thousand values to be moved.
pub fn code_limit(body_size: u32) -> u32 {
    (32 << 20) + 64 * body_size
}

#[derive(Clone, Copy, Default)]
pub struct OpcodeCounts {
    /// Value opcodes that came from a snippet. Plain loads and stores always do, and are not counted.
    pub template_ops: u32,
    pub helper_ops: u32,
}

/// What one function leaves for the next to reuse, its finished code among it.
#[derive(Default)]
pub struct Buffers {
    pub output: Code,
    pub asm: Assembler,
    pub counts: OpcodeCounts,
    stack: Stack,
    locals: Locals,
    control: Control,
    frame: FrameLayout,
    sites: Sites,
    /// For a function, and for a loop in it.
    surveys: [Survey; 2],
}

/// What it takes to compile a copy of a body whose locals have been renamed.
pub struct Renamed<'a> {
    /// Where the body lies in the module. The reader's offsets count from there.
    start: ModuleOffset,
    /// Those that are still to come.
    clearings: &'a [LocalAt],
}

impl Renamed<'_> {
    /// Whether a local is still to be cleared at or before an offset of the reader's.
    pub fn clears_up_to(&self, offset: ModuleOffset) -> bool {
        self.clearings.first().is_some_and(|clearing| clearing.at.0 <= self.start.0 + offset.0)
    }
}

pub struct Function<'a, B> {
    pub env: &'a ModuleEnv,
    pub module: &'a Module,
    pub func: DefinedFuncIndex,
    pub plans: &'a Plans,
    pub survey: &'a Survey,
    pub loop_survey: &'a mut Survey,
    pub reader: Reader<'a>,
    /// The instruction that is being compiled.
    pub position: Position,
    /// The bytes that the code may take, less those of the references on the stack that have been recorded.
    pub room: u32,
    /// Whether each instruction has to be counted or marked, or comes from a renamed copy of the body.
    observed: bool,
    /// Present if the reader is in such a copy.
    pub renamed: Option<Renamed<'a>>,
    pub asm: Assembler,
    pub stack: Stack,
    pub locals: Locals,
    pub control: Control,
    pub frame: FrameLayout,
    pub sites: Sites,
    pub metering: Metering,
    /// Present in suspendable code.
    pub suspension: Option<Suspension>,
    pub counts: OpcodeCounts,
    backend: PhantomData<B>,
}

impl<B: Backend> Function<'_, B> {
    /// Compiles a function into `buffers.output`.
    pub fn translate(
        env: &ModuleEnv,
        func: DefinedFuncIndex,
        body: &FunctionBody,
        plans: &Plans,
        buffers: &mut Buffers,
        (options, kind): (Options, CodeKind),
        reach: Reach,
    ) -> Result<SideTables, Refusal> {
        let (module, range) = (&*env.module, body.range());
        let start = ModuleOffset(range.start as u32);
        let mut reader = Reader::new(module.bytes_around(module.bodies[func]).expect("the body has been read"), start);
        let signature = module.func_signature(module.func_index(func));
        buffers.locals.declare(module, signature, &mut reader);
        let (renaming, copy);
        let (mut renamed, mut end) = (None, ModuleOffset(range.end as u32));
        let params = signature.params.len() as u32;
        // A suspended frame, and a debugger, have the locals by their own indices.
        let keeps_indices = env.options.suspendable || env.options.debuggable;
        if Renaming::is_worthwhile(buffers.locals.count() - params, end.0 - start.0) && !keeps_indices {
            renaming = Renaming::of(module, func, body).expect("the code is valid");
            copy = renaming.rewrite(body);
            buffers.locals.redeclare(params, &renaming.types);
            (reader, end) =
                (Reader::new(&copy, ModuleOffset(reader.offset().0 - start.0)), ModuleOffset(end.0 - start.0));
            renamed = Some(Renamed { start, clearings: &renaming.clearings });
        }
        let [survey, loop_survey] = &mut buffers.surveys;
        survey.scan(reader, end, buffers.locals.count() as usize);

        let mut function = Function::<B> {
            env,
            module,
            func,
            plans,
            survey,
            loop_survey,
            reader,
            position: Position::at(start),
            room: code_limit(module.bodies[func].len),
            observed: options.listing || env.options.fuel || env.options.coverage || renamed.is_some(),
            renamed,
            asm: take(&mut buffers.asm),
            stack: take(&mut buffers.stack),
            locals: take(&mut buffers.locals),
            control: take(&mut buffers.control),
            frame: take(&mut buffers.frame),
            sites: take(&mut buffers.sites),
            metering: Metering::new::<B>(&env.options, options.counting),
            suspension: None,
            counts: OpcodeCounts::default(),
            backend: PhantomData,
        };
        function.asm.reset(reach, options.listing);
        function.begin(kind);
        let tables = function.walk().and_then(|()| function.finish(&mut buffers.output));

        let Function { asm, stack, locals, control, frame, sites, counts, .. } = function;
        (buffers.asm, buffers.stack, buffers.locals, buffers.control) = (asm, stack, locals, control);
        (buffers.frame, buffers.sites, buffers.counts) = (frame, sites, counts);
        tables
    }

    /// Starts the next instruction.
    #[inline(always)]
    pub fn next_opcode(&mut self) -> u8 {
        self.position = Position::at(self.reader.offset());
        if self.observed {
            self.observe();
        }
        self.reader.byte()
    }

    #[cold]
    fn observe(&mut self) {
        if let Some(Renamed { start, clearings }) = &mut self.renamed {
            self.position.0 += start.0;
            // Those in dead code have been passed over.
            let due = clearings.iter().take_while(|clearing| clearing.at.0 <= self.position.0).count();
            for &LocalAt { at, local } in clearings.split_off(..due).unwrap_or_default() {
                if at.0 == self.position.0 && self.control.is_reachable {
                    self.set_to_zero(local);
                }
            }
        }
        self.metering.unpaid += 1;
        let position = self.position;
        let by_snippet = matches!(self.reader.peek(), FIRST_LOAD..=LAST_STORE | I32_EQZ..=LAST_VALUE);
        self.asm.mark(if by_snippet { Mark::Template(position) } else { Mark::Opcode(position) });
        if self.env.options.coverage {
            self.count_block();
        }
    }

    /// Corrects what a listing says about the current instruction.
    pub fn mark_again(&mut self, mark: fn(Position) -> Mark) {
        if let Some(last) = self.asm.marks.as_mut().and_then(|marks| marks.last_mut()) {
            last.1 = mark(self.position);
        }
    }

    /// Whether the function has outgrown its limit, so that the rest of it need not be compiled.
    #[inline(always)]
    pub fn is_too_large(&self) -> bool {
        self.asm.offset() >= self.room
    }

    fn walk(&mut self) -> Result<(), Refusal> {
        while !self.is_too_large() {
            let byte = self.next_opcode();
            match self.plans.routes[usize::from(byte)] {
                Route::LocalGet => self.local_get(),
                Route::LocalSet => _ = self.local_set(),
                Route::LocalTee => self.local_tee(),
                Route::I32Const => {
                    self.control.dispatch.last_constant = Some(self.reader.offset());
                    let value = self.reader.signed();
                    self.push(Value::constant(Ty::I32, value as i32));
                }
                Route::I64Const => {
                    let value = self.reader.signed();
                    self.push_constant(Ty::I64, value.cast_unsigned());
                }
                Route::Binary => self.binary(self.plans.of_byte(byte)),
                Route::Compare => self.compare(self.plans.of_byte(byte)),
                Route::Test => self.test(self.plans.of_byte(byte)),
                Route::Unary => self.unary(self.plans.of_byte(byte)),
                Route::General => self.any_value_opcode(self.plans.of_byte(byte).op, 0),
                Route::Load => self.load(self.plans.of_byte(byte)),
                Route::Store => self.store(self.plans.of_byte(byte)),
                Route::Block => self.block(),
                Route::Loop => self.r#loop(),
                Route::End => {
                    if self.end() {
                        return Ok(());
                    }
                }
                Route::Br => {
                    let (at, depth) = (ModuleOffset(self.reader.offset().0 - 1), self.reader.index());
                    self.br(self.depth_past_dispatch(depth, at));
                }
                Route::Conditional => {
                    let test = self.pop_test();
                    self.conditional(byte, test);
                }
                Route::Call => {
                    let callee = FuncIndex(self.reader.unsigned() as u32);
                    self.call(callee, Transfer::Call);
                }
                Route::GlobalGet => {
                    let global = GlobalIndex(self.reader.index());
                    self.global_get(global);
                }
                Route::GlobalSet => {
                    let global = GlobalIndex(self.reader.index());
                    self.global_set(global);
                }
                Route::Drop => self.drop_top(),
                Route::Return => self.br(self.control.outermost()),
                Route::Uncommon => self.uncommon(byte),
            }
        }
        Err(Refusal::TooLarge)
    }

    #[inline(never)]
    fn uncommon(&mut self, byte: u8) {
        match byte {
            NOP => {}
            UNREACHABLE => self.unreachable(),
            ELSE => {
                self.r#else();
                self.count_passage();
            }
            BR_TABLE => self.br_table(),
            CALL_INDIRECT => {
                let (ty, table) = (TypeIndex(self.reader.index()), TableIndex(self.reader.index()));
                self.call_indirect(ty, table, Transfer::Call);
            }
            F32_CONST => {
                let bits = i32::from_le_bytes(self.reader.array());
                self.push(Value::constant(Ty::F32, bits));
            }
            F64_CONST => {
                let bits = u64::from_le_bytes(self.reader.array());
                self.push_constant(Ty::F64, bits);
            }
            TRY => self.r#try(),
            CATCH => {
                let tag = TagIndex(self.reader.index());
                self.catch(Some(tag));
            }
            CATCH_ALL => self.catch(None),
            DELEGATE => self.delegate(),
            _ => {
                self.reader.step_back();
                let operator = self.reader.operator();
                match Instruction::from_operator(&operator) {
                    Some(instruction) => self.instruction(instruction),
                    None => self.operator(operator),
                }
            }
        }
    }

    /// An opcode with a block that takes more than one byte.
    fn instruction(&mut self, Instruction { op, memarg, immediate }: Instruction) {
        self.mark_again(Mark::Template);
        match memarg {
            Some(memarg) => self.any_access(op, memarg.into(), immediate),
            None => self.any_value_opcode(op, immediate),
        }
    }

    fn operator(&mut self, operator: Operator) {
        match operator {
            Operator::TypedSelect { .. } => {
                let test = self.pop_test();
                self.select(test);
            }
            Operator::V128Const { value } => self.push_vector(value.into()),

            Operator::ReturnCall { function_index } => self.call(FuncIndex(function_index), Transfer::TailCall),
            Operator::ReturnCallIndirect { type_index, table_index } => {
                self.call_indirect(TypeIndex(type_index), TableIndex(table_index), Transfer::TailCall);
            }
            Operator::CallRef { type_index } => self.call_ref(TypeIndex(type_index), Transfer::Call),
            Operator::ReturnCallRef { type_index } => self.call_ref(TypeIndex(type_index), Transfer::TailCall),

            Operator::TryTable { try_table } => self.try_table(&try_table),
            Operator::Throw { tag_index } => self.throw(TagIndex(tag_index)),
            Operator::ThrowRef => self.throw_ref(),
            Operator::Rethrow { relative_depth } => self.rethrow(relative_depth),

            Operator::RefNull { hty } => {
                self.push(Value::constant(
                    if self.module.heap_type(hty).is_managed() { Ty::Managed } else { Ty::I32 },
                    0,
                ));
            }
            Operator::RefFunc { function_index } => self.ref_func(FuncIndex(function_index)),
            Operator::RefIsNull => self.any_value_opcode(Op::I32Eqz, 0),
            Operator::RefEq => self.any_value_opcode(Op::I32Eq, 0),
            // Both hierarchies hold the same references.
            Operator::AnyConvertExtern | Operator::ExternConvertAny => {}
            other => {
                let known = self.memory_operator(&other)
                    || self.table_operator(&other)
                    || self.heap_operator(&other)
                    || self.cast_operator(&other)
                    || self.wide_operator(&other)
                    || self.continuation_operator(&other);
                assert!(known, "validation refuses {other:?}");
            }
        }
    }

    fn unreachable(&mut self) {
        self.note_trap(Trap::UnreachableCodeReached);
        B::trap(&mut self.asm);
        self.skip_dead_code();
    }

    /// Passes over instructions up to the one that continues or ends the current block.
    #[inline]
    pub fn skip_dead_code(&mut self) {
        self.abandon_block();
        let mut depth = 0;
        loop {
            match FLOW_BY_BYTE[usize::from(self.reader.peek())] {
                Flow::Closes | Flow::NextArm if depth == 0 => return,
                flow => depth += flow.nesting(),
            }
            self.reader.skip_operator();
        }
    }

    fn begin(&mut self, kind: CodeKind) {
        self.sites.reset();
        self.stack.reset(B::TEMPORARIES);
        self.assign_locals();
        if self.env.options.suspendable {
            self.make_suspendable(kind == CodeKind::Resumption);
        }
        self.open_outermost();
        self.asm.mark(Mark::Section("entry"));
        self.meter_entry();
    }
}
