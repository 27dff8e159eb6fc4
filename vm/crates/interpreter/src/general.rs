//! Runs any opcode of `mimeo-templates` through its `eval`.

use mimeo_module::MemoryIndex;
use mimeo_runtime::Trap;
use mimeo_templates::{Access, AccessKind, Arguments, Op, Opcode, Shape, for_each_op, opcodes};

use super::slots::{Slot, Slots};

/// Takes the slot for the result, the frame, and the bytes of the instruction's memory.
type Run = fn(&General, Slot, Slots<'_>, &mut [u8]) -> Result<(), Trap>;

/// An instruction with room for every operand and immediate that an opcode can have.
pub struct General {
    pub run: Run,
    pub operands: [Slot; 3],
    pub immediate: u128,
    pub memory: MemoryIndex,
    pub address: Slot,
    pub offset: u64,
}

impl General {
    /// What runs `op`. If `canonical`, it gives the canonical NaN wherever the opcode may choose a NaN.
    pub fn runner(op: Op, canonical: bool) -> Run {
        fn select<O: Opcode>(canonical: bool) -> Run {
            if O::INFO.arithmetic_nan && canonical { run_canonical::<O> } else { run::<O> }
        }
        macro_rules! select {
            ($($group:ident { $($name:ident)* })*) => {
                match op { $($(Op::$name => select::<opcodes::$name>(canonical),)*)* }
            };
        }
        for_each_op!(select)
    }
}

fn run<O: Opcode>(general: &General, result: Slot, mut slots: Slots<'_>, memory: &mut [u8]) -> Result<(), Trap> {
    let operand = |index: usize| match O::INFO.params().get(index) {
        Some(&shape) => slots.bits(general.operands[index], shape.into()),
        None => general.immediate,
    };
    let value = match O::INFO.access {
        None => eval::<O>([operand(0), operand(1), operand(2)])?,
        Some(access) => {
            let address = slots.word(general.address);
            if access.atomic && !address.wrapping_add(general.offset).is_multiple_of(access.width.into()) {
                return Err(Trap::HeapMisaligned);
            }
            let start = address.checked_add(general.offset).ok_or(Trap::MemoryOutOfBounds)?;
            access_memory::<O>(memory, start, [operand(0), operand(1)])?
        }
    };
    if let Some(shape) = O::INFO.result {
        slots.set_bits(result, shape.into(), value);
    }
    Ok(())
}

fn run_canonical<O: Opcode>(
    general: &General,
    result: Slot,
    mut slots: Slots<'_>,
    memory: &mut [u8],
) -> Result<(), Trap> {
    run::<O>(general, result, Slots(slots.0), memory)?;
    if let Some(shape) = O::INFO.result {
        canonicalize(&mut slots, result, shape);
    }
    Ok(())
}

fn canonicalize(slots: &mut Slots<'_>, value: Slot, shape: Shape) {
    let single = |bits: u32| u64::from(if f32::from_bits(bits).is_nan() { 0x7fc0_0000 } else { bits });
    let double = |bits: u64| if f64::from_bits(bits).is_nan() { 0x7ff8_0000_0000_0000 } else { bits };
    for slot in [value, value.plus(1)].into_iter().take(if shape.is_vector() { 2 } else { 1 }) {
        let word = slots.word(slot);
        let word = match shape {
            Shape::F32 | Shape::F32x4 => single((word >> 32) as u32) << 32 | single(word as u32),
            _ => double(word),
        };
        slots.set_word(slot, word);
    }
}

/// The meaning of an opcode, with the runtime's traps.
#[inline(always)]
pub fn eval<O: Opcode>(arguments: Arguments) -> Result<u128, Trap> {
    O::eval(arguments).map_err(Trap::from)
}

/// Runs a memory opcode on the bytes at `start`, and gives what it pushes.
#[inline(always)]
pub fn access_memory<O: Opcode>(memory: &mut [u8], start: u64, [first, second]: [u128; 2]) -> Result<u128, Trap> {
    let Some(Access { kind, width, .. }) = O::INFO.access else { unreachable!("the opcode uses no memory") };
    let end =
        start.checked_add(width.into()).filter(|&end| end <= memory.len() as u64).ok_or(Trap::MemoryOutOfBounds)?;
    let (bytes, width) = (&mut memory[start as usize..end as usize], usize::from(width));
    let mut old = [0; 16];
    old[..width].copy_from_slice(bytes);
    let old = u128::from_le_bytes(old);
    let new = match kind {
        AccessKind::Load => return eval::<O>([old, first, second]),
        AccessKind::Store => eval::<O>([first, second, 0])?,
        AccessKind::Update => eval::<O>([old, first, second])?,
    };
    bytes.copy_from_slice(&new.to_le_bytes()[..width]);
    Ok(old)
}
