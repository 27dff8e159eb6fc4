//! The innermost loop: runs one frame until an instruction needs more than that frame.

use std::slice::Iter;
use std::sync::atomic::Ordering::Relaxed;

use cranelift_entity::PrimaryMap;
use mimeo_module::GlobalIndex;
use mimeo_runtime::context::VmStoreContext;
use mimeo_runtime::{Global, GlobalId, Instance, Memory, Trap};
use mimeo_templates::{Opcode, opcodes};

use super::function::{Function, Pc};
use super::general::{access_memory, eval};
use super::instr::{Action, Instr, with_frequent_ops};
use super::slots::{Kind, Slot, Slots};

/// What instructions use besides their frame and the first memory.
pub struct Surroundings<'a> {
    pub instance: &'a Instance,
    pub globals: &'a mut PrimaryMap<GlobalId, Global>,
    /// The first memory, if it is declared `shared`. Then instructions get none of its bytes.
    pub shared: Option<&'a mut Memory>,
    pub context: &'a VmStoreContext,
    /// Fuel that has been used since the count was stored.
    pub unstored_fuel: &'a mut u64,
}

impl Surroundings<'_> {
    #[inline(always)]
    fn global(&mut self, index: u32) -> &mut Global {
        &mut self.globals[self.instance.globals[GlobalIndex(index)]]
    }

    fn store_fuel(&mut self, units: u32) {
        let used = std::mem::take(self.unstored_fuel) + u64::from(units);
        self.context.fuel.store(self.context.fuel.load(Relaxed).saturating_sub_unsigned(used), Relaxed);
    }
}

/// Runs from `pc`, and gives the first instruction that it cannot run. `pc` is left just after that, or after a trap.
#[inline(always)]
pub fn run<'f>(
    function: &'f Function,
    pc: &mut Pc,
    slots: Slots<'_>,
    memory: &mut [u8],
    surroundings: &mut Surroundings<'_>,
) -> Result<&'f Instr, Trap> {
    let mut next = function.instrs[pc.0 as usize..].iter();
    let stop = run_from(function, &mut next, slots, memory, surroundings);
    *pc = Pc((function.instrs.len() - next.len()) as u32);
    stop
}

#[inline(always)]
fn run_from<'f>(
    function: &'f Function,
    next: &mut Iter<'f, Instr>,
    mut slots: Slots<'_>,
    memory: &mut [u8],
    surroundings: &mut Surroundings<'_>,
) -> Result<&'f Instr, Trap> {
    let (instrs, interrupted) = (&function.instrs[..], &surroundings.context.interrupted);
    loop {
        let instr = next.next().expect("a function ends with a return");
        // Every loop has a jump, so polling here spares each loop an instruction of its own.
        macro_rules! jump {
            ($target:expr) => {{
                if interrupted.load(Relaxed) {
                    return Err(Trap::Interrupt);
                }
                *next = instrs[$target as usize..].iter();
            }};
        }
        macro_rules! jump_if {
            ($condition:expr) => {
                if $condition {
                    jump!(instr.a)
                }
            };
        }
        macro_rules! dispatch {
            (
                { $($arms:tt)* }
                unary { $($unary:ident)* }
                binary { $($binary:ident $($binary_const:ident)?,)* }
                compare { $($test:ident $test_const:ident $jump:ident $jump_const:ident not $_a:ident $_b:ident,)* }
                load { $($load:ident)* }
                store { $($store:ident $store_const:ident,)* }
            ) => {
                match instr.action {
                    $(Action::$unary => compute::<opcodes::$unary>(instr, 0, &mut slots)?,)*
                    $(
                        Action::$binary => compute::<opcodes::$binary>(instr, last(instr, &slots), &mut slots)?,
                        $(Action::$binary_const => compute::<opcodes::$binary>(instr, constant(instr), &mut slots)?,)?
                    )*
                    $(
                        Action::$test => compute::<opcodes::$test>(instr, last(instr, &slots), &mut slots)?,
                        Action::$test_const => compute::<opcodes::$test>(instr, constant(instr), &mut slots)?,
                        Action::$jump => jump_if!(apply::<opcodes::$test>(instr, last(instr, &slots), &slots)? != 0),
                        Action::$jump_const => jump_if!(apply::<opcodes::$test>(instr, constant(instr), &slots)? != 0),
                    )*
                    $(Action::$load => load::<opcodes::$load>(instr, &mut slots, memory)?,)*
                    $(
                        Action::$store => store::<opcodes::$store>(instr, last(instr, &slots), &slots, memory)?,
                        Action::$store_const => store::<opcodes::$store>(instr, constant(instr), &slots, memory)?,
                    )*
                    $($arms)*
                }
            };
        }
        with_frequent_ops!(dispatch, {
            Action::Copy => slots.set_word(Slot(instr.a), slots.word(Slot(instr.b))),
            Action::CopyWords => slots.copy(Slot(instr.a), Slot(instr.b), instr.c),
            Action::Const => slots.set_word(Slot(instr.a), u64::from(instr.c) << 32 | u64::from(instr.b)),
            Action::Select => {
                let condition = slots.word(Slot(next.next().expect("a select has a condition").a));
                let (first, second) = (slots.word(Slot(instr.b)), slots.word(Slot(instr.c)));
                slots.set_word(Slot(instr.a), std::hint::select_unpredictable(condition != 0, first, second));
            }
            Action::GlobalGet32 => slots.set_word(Slot(instr.a), surroundings.global(instr.b).cell.get().u32().into()),
            Action::GlobalGet64 => slots.set_word(Slot(instr.a), surroundings.global(instr.b).cell.get().u64()),
            Action::GlobalSet => surroundings.global(instr.b).cell.set(slots.word(Slot(instr.a)).into()),
            Action::General => {
                let general = &function.generals[instr.b as usize];
                (general.run.0)(general, Slot(instr.a), Slots(slots.0), memory)?;
            }
            Action::Shared => {
                let (access, memory) = (&function.shared_accesses[instr.b as usize], surroundings.shared.as_mut());
                (access.run.0)(access, Slot(instr.a), Slots(slots.0), memory.expect("the first memory is shared"))?;
            }
            Action::Jump => jump!(instr.a),
            Action::JumpAnyBits => jump_if!(slots.word(Slot(instr.b)) as u32 & instr.c != 0),
            Action::JumpNoBits => jump_if!(slots.word(Slot(instr.b)) as u32 & instr.c == 0),
            Action::JumpTable => jump!(next.as_slice()[instr.b.min(slots.word(Slot(instr.a)) as u32) as usize].a),
            Action::TrapIfZero => {
                if slots.word(Slot(instr.a)) == 0 {
                    return Err(Trap::ALL[instr.b as usize]);
                }
            }
            Action::AddWide | Action::SubtractWide | Action::MultiplyWideSigned | Action::MultiplyWideUnsigned => {
                compute_wide(instr, Slots(slots.0));
            }
            Action::CountFuel => *surroundings.unstored_fuel += u64::from(instr.a),
            Action::StoreFuel => surroundings.store_fuel(instr.a),
            Action::Poll => {
                let context = surroundings.context;
                if context.fuel.load(Relaxed) < 0 || context.poll_requested.load(Relaxed) != 0 {
                    return Ok(instr);
                }
            }
            Action::Call
            | Action::CallRef
            | Action::CallImport
            | Action::CallIndirect
            | Action::TailCall
            | Action::TailCallRef
            | Action::TailCallIndirect
            | Action::Return
            | Action::Throw
            | Action::Transfer
            | Action::ClosePrompt
            | Action::Operation
            | Action::GeneralElsewhere
            | Action::SharedElsewhere
            | Action::Operand => return Ok(instr),
        });
    }
}

/// The last operand, where it is a slot.
#[inline(always)]
fn last(instr: &Instr, slots: &Slots<'_>) -> u64 {
    slots.word(Slot(instr.c))
}

/// The last operand, where it is a constant.
#[inline(always)]
fn constant(instr: &Instr) -> u64 {
    i64::from(instr.c.cast_signed()).cast_unsigned()
}

// Forcing these inline would give the loop a frame of over 100 KiB in a build without optimization.
#[inline]
fn apply<O: Opcode>(instr: &Instr, last: u64, slots: &Slots<'_>) -> Result<u64, Trap> {
    Ok(eval::<O>([slots.word(Slot(instr.b)).into(), last.into(), 0])? as u64)
}

#[inline]
fn compute<O: Opcode>(instr: &Instr, last: u64, slots: &mut Slots<'_>) -> Result<(), Trap> {
    slots.set_word(Slot(instr.a), apply::<O>(instr, last, slots)?);
    Ok(())
}

#[inline(never)]
fn compute_wide(instr: &Instr, mut slots: Slots<'_>) {
    let first = Slot(instr.a);
    let (pair, word) = (|at| slots.bits(first.plus(at), Kind::Vector), |at| slots.word(first.plus(at)));
    let result = match instr.action {
        Action::AddWide => pair(0).wrapping_add(pair(2)),
        Action::SubtractWide => pair(0).wrapping_sub(pair(2)),
        Action::MultiplyWideSigned => {
            (i128::from(word(0).cast_signed()) * i128::from(word(1).cast_signed())).cast_unsigned()
        }
        _ => u128::from(word(0)) * u128::from(word(1)),
    };
    slots.set_bits(first, Kind::Vector, result);
}

/// The address of an access to a 32-bit memory.
#[inline(always)]
fn address(instr: &Instr, offset: u32, slots: &Slots<'_>) -> u64 {
    u64::from(slots.word(Slot(instr.b)) as u32) + u64::from(offset)
}

#[inline]
fn load<O: Opcode>(instr: &Instr, slots: &mut Slots<'_>, memory: &mut [u8]) -> Result<(), Trap> {
    let value = access_memory::<O>(memory, address(instr, instr.c, slots), [0; 2])?;
    slots.set_word(Slot(instr.a), value as u64);
    Ok(())
}

#[inline]
fn store<O: Opcode>(instr: &Instr, value: u64, slots: &Slots<'_>, memory: &mut [u8]) -> Result<(), Trap> {
    access_memory::<O>(memory, address(instr, instr.a, slots), [value.into(), 0]).map(drop)
}
