//! The choice of a form for the common opcodes, made once for each case instead of at each instruction.
//!
//! A plan holds only forms whose operands are a result and plain inputs. Whatever it lacks goes through
//! [`form`](super::form), which can use any.

use mimeo_code::CodegenOptions;
use mimeo_module::{ModuleOffset, opcode};
use mimeo_templates::{AccessKind, Arch, Coding, Condition, Features, Form, Instruction, Number, Op, Role, Snippet};

use super::reader::Reader;
use super::route::Route;
use super::value::Ty;

/// The numbers that a step can encode.
#[derive(Clone, Copy)]
pub struct Range {
    min: i32,
    max: i32,
    /// The bits that count, which are not all for a shift.
    mask: i32,
    /// The bits that must be zero.
    misaligned: i32,
}

impl Range {
    const NONE: Self = Self { min: 1, max: 0, mask: -1, misaligned: 0 };

    fn of(number: Number) -> Option<Self> {
        let (min, max) = (number.min.try_into().ok()?, number.max.try_into().ok()?);
        let mask = match number.coding {
            Coding::Plain => -1,
            Coding::Modulo => max,
            _ => return None,
        };
        Some(Self { min, max, mask, misaligned: (1 << number.scale) - 1 })
    }

    #[inline(always)]
    pub fn holds(self, number: i32) -> bool {
        let value = number & self.mask;
        (self.min <= value) & (value <= self.max) & (value & self.misaligned == 0)
    }

    /// What the hole takes for a number that the range holds.
    #[inline(always)]
    pub fn encode(self, number: i32) -> i64 {
        (number & self.mask).into()
    }
}

/// A form, reduced to what emitting it takes.
#[derive(Clone, Copy)]
pub struct Step {
    pub snippet: &'static Snippet,
    /// Its constant operand, or the displacement of its slot or address.
    pub range: Range,
    /// Whether the first operand has to be in the result's register.
    pub overwrites: bool,
    /// Whether its address has an index register.
    pub indexed: bool,
}

/// The two best steps for an operand that has a number, the one with the smaller range first.
#[derive(Clone, Copy)]
pub struct Choice([Step; 2]);

impl Choice {
    #[inline(always)]
    pub fn pick(&self, number: i32) -> Option<&Step> {
        // By arithmetic, as the size of a number is hard to predict.
        let step = &self.0[usize::from(!self.0[0].range.holds(number))];
        step.range.holds(number).then_some(step)
    }

    pub fn widest(&self) -> &Step {
        &self.0[1]
    }
}

/// The steps for each place that an opcode's last operand can be in.
#[derive(Clone, Copy)]
pub struct Steps {
    pub register: Step,
    pub constant: Choice,
    pub slot: Choice,
}

/// The steps of a load or store, by displacement.
#[derive(Clone, Copy)]
pub struct AccessSteps {
    pub register: Choice,
    /// For a store of a constant in `constants`.
    pub constant: Choice,
    pub constants: Range,
    pub width: u8,
}

#[derive(Clone, Copy)]
#[allow(clippy::large_enum_variant, reason = "plans are read in place, and a box would cost a load")]
pub enum Lowering {
    /// No simple form suits the processor.
    General,
    /// The second entry is for a first operand that is already in the result's register.
    Unary([Step; 2]),
    Binary([Steps; 2]),
    Test(Step, Condition),
    Compare(Steps, Condition),
    Access(AccessSteps),
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub op: Op,
    pub result: Ty,
    pub commutative: bool,
    /// Whether a form that is not simple may be better, for a last operand that is not a constant and for one that is.
    pub has_other_forms: [bool; 2],
    pub lowering: Lowering,
}

/// Everything that plans depend on.
#[derive(Clone, Copy, PartialEq)]
pub struct PlanKey {
    arch: Arch,
    pub features: Features,
    /// Whether value opcodes may use their snippets.
    pub templates: bool,
    pub canonical_nans: bool,
}

impl PlanKey {
    pub fn new(&CodegenOptions { arch, cpu_features, templates, canonical_nans, .. }: &CodegenOptions) -> Self {
        Self { arch, features: cpu_features, templates, canonical_nans }
    }
}

pub struct Plans {
    pub key: PlanKey,
    /// By first byte.
    pub routes: [Route; 256],
    /// The loads, the stores and the value opcodes that take one byte, in its order; then the two vector accesses.
    plans: Box<[Plan]>,
    by_op: Box<[u8]>,
}

impl Plans {
    pub fn new(key: PlanKey) -> Self {
        let decode = |byte| {
            let planned = matches!(byte, opcode::FIRST_LOAD..=opcode::LAST_STORE | opcode::I32_EQZ..);
            let bytes = [if planned { byte } else { opcode::I32_EQZ }, 0, 0];
            let operator = Reader::new(&bytes, ModuleOffset(0)).operator();
            Instruction::from_operator(&operator).expect("every value and memory opcode has a block").op
        };
        let ops = (opcode::FIRST_LOAD..=opcode::LAST_VALUE).map(decode).chain([Op::V128Load, Op::V128Store]);
        let plans: Box<[Plan]> = ops.map(|op| Plan::new(op, key)).collect();
        let mut by_op = vec![u8::MAX; Op::ALL.len()].into_boxed_slice();
        for (index, plan) in plans.iter().enumerate() {
            by_op[plan.op as usize] = index as u8;
        }
        let route = |byte| Route::of(byte as u8, key, || &plans[byte - usize::from(opcode::FIRST_LOAD)]);
        Self { key, routes: std::array::from_fn(route), plans, by_op }
    }

    #[inline(always)]
    pub fn of_byte(&self, byte: u8) -> &Plan {
        &self.plans[usize::from(byte - opcode::FIRST_LOAD)]
    }

    /// The plan of a scalar opcode of the first standard, or of a plain vector access.
    #[inline(always)]
    pub fn of(&self, op: Op) -> &Plan {
        &self.plans[usize::from(self.by_op[op as usize])]
    }
}

/// Where a simple form takes its last operand from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Register,
    Constant,
    Slot,
}

/// A form that a plan can hold.
struct Simple {
    step: Step,
    source: Source,
    constants: Range,
    needs_reuse: bool,
    condition: Option<Condition>,
}

impl Simple {
    fn of(form: &'static Form) -> Option<Self> {
        let step = Step { snippet: &form.snippet, range: Range::NONE, overwrites: false, indexed: false };
        let mut simple = Self {
            step,
            source: Source::Register,
            constants: Range::NONE,
            needs_reuse: false,
            condition: form.condition,
        };
        let mut displacement = None;
        for operand in form.operands() {
            match (operand.role, operand.input) {
                _ if operand.fixed.is_some() => return None,
                (Role::Input | Role::Out, _) => {}
                (Role::Inout | Role::Reuse, Some(0)) => {
                    (simple.step.overwrites, simple.needs_reuse) = (true, operand.role == Role::Reuse);
                }
                (Role::Literal(number), Some(1)) => {
                    (simple.source, simple.constants) = (Source::Constant, Range::of(number)?)
                }
                (Role::FrameSlot(number), Some(1)) => (simple.source, displacement) = (Source::Slot, Range::of(number)),
                (Role::Address(mode), _) => {
                    (simple.step.indexed, displacement) = (mode.indexed, Range::of(mode.displacement))
                }
                _ => return None,
            }
        }
        simple.step.range = displacement.unwrap_or(simple.constants);
        let is_access = form.operands().iter().any(|operand| matches!(operand.role, Role::Address(_)));
        let faults = form.faults();
        (faults.len() == usize::from(is_access) && faults.iter().all(|fault| fault.at == 0)).then_some(simple)
    }
}

impl Plan {
    fn new(op: Op, PlanKey { arch, features, .. }: PlanKey) -> Self {
        let info = op.info();
        let forms = || op.forms(arch).iter().filter(|form| features.contains(form.features));
        let simple: smallvec::SmallVec<[Simple; 8]> = forms().filter_map(Simple::of).collect();
        let takes_constant =
            |form: &&Form| form.operands().iter().any(|operand| matches!(operand.role, Role::Literal(_)));
        let simple_constants = simple.iter().filter(|form| form.source == Source::Constant).count();
        Self {
            op,
            result: info.result.map_or(Ty::I32, Ty::from),
            commutative: info.commutative,
            has_other_forms: [
                !simple.iter().any(|form| form.source == Source::Register),
                forms().filter(takes_constant).count() > simple_constants,
            ],
            lowering: Lowering::new(op, &simple).unwrap_or(Lowering::General),
        }
    }
}

impl Lowering {
    fn new(op: Op, forms: &[Simple]) -> Option<Self> {
        let suiting = |source, reused: bool| {
            forms
                .iter()
                .filter(move |form| form.source == source && (reused || !form.needs_reuse))
                .map(|form| form.step)
        };
        let steps = |reused| {
            // A shift may have a simple form only for a constant count, and then that form takes every constant.
            let by_count = || suiting(Source::Constant, reused).find(|step| step.range.mask != -1);
            let register = suiting(Source::Register, reused).next().or_else(by_count)?;
            let choice = |source| {
                let mut steps = suiting(source, reused);
                Choice([(); 2].map(|()| steps.next().unwrap_or(Step { range: Range::NONE, ..register })))
            };
            Some((
                Steps { register, constant: choice(Source::Constant), slot: choice(Source::Slot) },
                choice(Source::Register),
            ))
        };
        let [(copying, by_displacement), (reusing, _)] = [steps(false)?, steps(true)?];
        let info = op.info();
        Some(match (info.access, info.params().len(), forms[0].condition) {
            (Some(access), ..) => {
                let constant = forms.iter().find(|form| form.source == Source::Constant);
                let constants =
                    constant.filter(|_| access.kind == AccessKind::Store).map_or(Range::NONE, |form| form.constants);
                Self::Access(AccessSteps {
                    register: by_displacement,
                    constant: copying.constant,
                    constants,
                    width: access.width,
                })
            }
            (None, 1, None) => Self::Unary([copying.register, reusing.register]),
            (None, 1, Some(condition)) => Self::Test(copying.register, condition),
            (None, _, None) => Self::Binary([copying, reusing]),
            (None, _, Some(condition)) => Self::Compare(copying, condition),
        })
    }
}
