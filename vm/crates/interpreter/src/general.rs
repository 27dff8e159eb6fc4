//! Runs any opcode of `mimeo-templates` through its `eval`.

use mimeo_module::MemoryIndex;
use mimeo_runtime::{Memory, Trap};
use mimeo_templates::{Access, AccessKind, Arguments, Op, Opcode, Shape, for_each_op, opcodes};

use super::slots::{Slot, Slots};

/// Takes the slot for the result, the frame, and the bytes of the instruction's memory.
pub type Run = fn(&General, Slot, Slots<'_>, &mut [u8]) -> Result<(), Trap>;
/// The same for an access to a memory that is declared `shared`.
pub type RunShared = fn(&General<Shared>, Slot, Slots<'_>, &mut Memory) -> Result<(), Trap>;

pub struct Private(pub Run);
pub struct Shared(pub RunShared);

/// An instruction with room for every operand and immediate that an opcode can have.
pub struct General<R = Private> {
    pub run: R,
    pub operands: [Slot; 3],
    pub immediate: u128,
    pub memory: MemoryIndex,
    pub address: Slot,
    pub offset: u64,
}

impl General {
    /// What runs `op`. If `canonical`, it gives the canonical NaN wherever the opcode may choose a NaN.
    pub fn runner(op: Op, canonical: bool) -> Private {
        fn select<O: Opcode>(canonical: bool) -> Run {
            if O::INFO.arithmetic_nan && canonical { run_canonical::<O> } else { run::<O> }
        }
        macro_rules! select {
            ($($group:ident { $($name:ident)* })*) => {
                match op { $($(Op::$name => select::<opcodes::$name>(canonical),)*)* }
            };
        }
        Private(for_each_op!(select))
    }

    /// What runs a memory opcode where other threads may be using the memory.
    pub fn shared_runner(op: Op) -> Shared {
        macro_rules! select {
            (value $values:tt $($group:ident { $($name:ident)* })*) => {
                match op {
                    $($(Op::$name => run_shared::<opcodes::$name>,)*)*
                    _ => unreachable!("{op:?} uses no memory"),
                }
            };
        }
        Shared(for_each_op!(select))
    }
}

impl<R> General<R> {
    #[inline(always)]
    fn operand<O: Opcode>(&self, slots: &Slots<'_>, index: usize) -> u128 {
        O::INFO.params().get(index).map_or(self.immediate, |&shape| slots.bits(self.operands[index], shape.into()))
    }
}

fn run_shared<O: Opcode>(
    general: &General<Shared>,
    result: Slot,
    mut slots: Slots<'_>,
    memory: &mut Memory,
) -> Result<(), Trap> {
    let Some(Access { kind, width, atomic }) = O::INFO.access else { unreachable!("the opcode uses no memory") };
    let (address, operands) = (slots.word(general.address), [0, 1].map(|index| general.operand::<O>(&slots, index)));
    // The opcode works on a copy of its bytes, where it cannot fail.
    let on_copy = |bytes: &mut [u8]| access_memory::<O>(bytes, 0, operands).expect("the copy has the opcode's width");
    let value = if atomic {
        let cell = memory.window().aligned(address, general.offset, width.into())?;
        let change = |old: u64| {
            let mut bytes = old.to_le_bytes();
            on_copy(&mut bytes);
            u64::from_le_bytes(bytes)
        };
        let old = if kind == AccessKind::Load { cell.load_atomic() } else { cell.update_atomic(change) };
        on_copy(&mut old.to_le_bytes())
    } else {
        let start = address.checked_add(general.offset).ok_or(Trap::MemoryOutOfBounds)?;
        let (place, bytes) = (memory.window().range(start, width.into())?, &mut [0; 16][..width.into()]);
        place.read(bytes);
        let value = on_copy(bytes);
        if kind != AccessKind::Load {
            place.write(bytes);
        }
        value
    };
    if let Some(shape) = O::INFO.result {
        slots.set_bits(result, shape.into(), value);
    }
    Ok(())
}

fn run<O: Opcode>(general: &General, result: Slot, mut slots: Slots<'_>, memory: &mut [u8]) -> Result<(), Trap> {
    let operand = |index| general.operand::<O>(&slots, index);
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
