//! The backend for x86_64. Saved registers, then slots, lie below the frame pointer.

use mimeo_code::abi::PROBE_INTERVAL;
use mimeo_code::tables::FrameOffset;
use mimeo_code::{CallProfile, Mark, RegSet, RelocationKind, Symbol};
use mimeo_templates::x86_64::{data, flow, frame, wide};
use mimeo_templates::{Arch, Code, Condition, Reg, Snippet};

use super::assembler::{Assembler, Label, Link};
use super::backend::{Backend, Saved, Transfer};
use super::value::{Slot, Ty};

const RAX: Reg = Reg::int(0);
const RCX: Reg = Reg::int(1);
const RDX: Reg = Reg::int(2);
const RBX: Reg = Reg::int(3);
const RSP: Reg = Reg::int(4);
const RBP: Reg = Reg::int(5);
const RSI: Reg = Reg::int(6);
const RDI: Reg = Reg::int(7);

const fn r(number: u8) -> Reg {
    Reg::int(number)
}

const fn xmm(number: u8) -> Reg {
    Reg::float(number)
}

/// The snippets for one kind of access: to a near slot, to a far slot, and at any other base.
type Access = [Snippet; 3];

const LOAD32: Access = [data::LOAD32_NEAR, data::LOAD32_FAR, data::LOAD32];
const STORE32: Access = [data::STORE32_NEAR, data::STORE32_FAR, data::STORE32];

/// By [`Ty`].
static LOADS: [Access; 6] = [
    LOAD32,
    [data::LOAD64_NEAR, data::LOAD64_FAR, data::LOAD64],
    [data::LOAD_F32_NEAR, data::LOAD_F32_FAR, data::LOAD_F32],
    [data::LOAD_F64_NEAR, data::LOAD_F64_FAR, data::LOAD_F64],
    [data::LOAD_V128_NEAR, data::LOAD_V128_FAR, data::LOAD_V128],
    LOAD32,
];
static STORES: [Access; 6] = [
    STORE32,
    [data::STORE64_NEAR, data::STORE64_FAR, data::STORE64],
    [data::STORE_F32_NEAR, data::STORE_F32_FAR, data::STORE_F32],
    [data::STORE_F64_NEAR, data::STORE_F64_FAR, data::STORE_F64],
    [data::STORE_V128_NEAR, data::STORE_V128_FAR, data::STORE_V128],
    STORE32,
];
static COPIES: [Snippet; 6] =
    [data::COPY32, data::COPY64, data::COPY_VECTOR, data::COPY_VECTOR, data::COPY_VECTOR, data::COPY32];
static SETS: [Access; 2] =
    [[data::SET32_NEAR, data::SET32_FAR, data::SET32], [data::SET64_NEAR, data::SET64_FAR, data::SET64]];

/// Picks by arithmetic, as a branch on the size of an offset is hard to predict.
#[inline(always)]
fn variant(access: &Access, base: Reg, offset: i32) -> &Snippet {
    &access[if base == RBP { usize::from(i8::try_from(offset).is_err()) } else { 2 }]
}

/// Links the last four bytes of the code to `target`.
#[inline(always)]
fn link_last(asm: &mut Assembler, target: Label) {
    let end = asm.offset();
    asm.link(Link { at: end - 4, detail: end }, target);
}

/// Makes the four bytes before the last `trailing` refer to `target`.
#[inline(always)]
fn relocate_last(asm: &mut Assembler, trailing: u8, target: Symbol) {
    asm.relocate(asm.offset() - 4 - u32::from(trailing), RelocationKind::Relative32 { trailing }, target);
}

/// The distance back to `target` from the end of a short jump, if it fits.
#[inline(always)]
fn short_distance(asm: &Assembler, target: Label) -> Option<i8> {
    let end = asm.offset() + flow::JUMP_SHORT.size();
    i8::try_from(i64::from(asm.position(target)?) - i64::from(end)).ok()
}

pub struct X86_64;

impl Backend for X86_64 {
    const ARCH: Arch = Arch::X86_64;

    const CONTEXT: Reg = r(15);
    const FRAME: Reg = RBP;
    const SCRATCH: Reg = r(11);
    const FLOAT_SCRATCH: Reg = xmm(15);
    // Every arithmetic form that the compiler asks for takes 32 bits.
    const SPARE: Reg = Self::SCRATCH;
    const NO_INDEX: Option<Reg> = Some(RSP);

    const TEMPORARIES: RegSet =
        RegSet::of(&[RAX, RCX, RDX, r(10), xmm(0), xmm(1), xmm(2), xmm(3), xmm(4), xmm(5), xmm(6)]);
    const PRESERVED: &[Reg] = &[RBX, r(14), r(12), r(13)];
    const VOLATILE: &[Reg] = &[RDI, RSI, r(8), r(9)];
    const FLOAT_LOCALS: &[Reg] = &[xmm(7), xmm(8), xmm(9), xmm(10), xmm(11), xmm(12), xmm(13), xmm(14)];

    const INT_PARAMS: [Reg; 6] = [RDI, RSI, RDX, RCX, r(8), r(9)];
    const INT_RESULTS: [Reg; 2] = [RAX, RCX];
    const EXCEPTION: Reg = RAX;
    const CALL_TEMPORARIES: [Reg; 2] = [RAX, r(10)];
    const WIDE_PRODUCT: [Reg; 2] = [RAX, RDX];

    fn first_slot(saved: Saved) -> u32 {
        8 * Self::save_area(saved).count() as u32
    }

    #[inline(always)]
    fn slot(used: u32, size: u32) -> Slot {
        Slot(-((used + size) as i32))
    }

    fn frame_offset(slot: Slot, _frame_size: u32) -> FrameOffset {
        FrameOffset(slot.0)
    }

    fn save_area(saved: Saved) -> impl Iterator<Item = (Reg, FrameOffset)> {
        let registers = if saved.everything { RegSet::of(Self::PRESERVED) } else { saved.registers };
        registers.zip((1..).map(|index| FrameOffset(-8 * index)))
    }

    fn enter_frame(asm: &mut Assembler, saved: Saved, used: u32) -> u32 {
        let code = &mut asm.code;
        let frame_size = used.next_multiple_of(16);
        let mut bytes = frame_size;
        frame::enter(code);
        for (register, _) in Self::save_area(saved) {
            frame::push(code, register);
            bytes -= 8;
        }
        if bytes >= PROBE_INTERVAL {
            frame::reserve_probing(code, (bytes / PROBE_INTERVAL) as i32, PROBE_INTERVAL as i32);
            bytes %= PROBE_INTERVAL;
        }
        match i8::try_from(bytes) {
            Ok(0) => {}
            Ok(bytes) => frame::reserve_small(code, bytes),
            Err(_) => frame::reserve(code, bytes as i32),
        }
        frame_size
    }

    fn leave_frame(asm: &mut Assembler, saved: Saved) {
        for (register, FrameOffset(offset)) in Self::save_area(saved) {
            data::load64_near(&mut asm.code, register, offset as i8);
        }
        frame::leave(&mut asm.code);
    }

    fn ret(asm: &mut Assembler) {
        flow::ret(&mut asm.code);
    }

    #[inline(always)]
    fn copy(asm: &mut Assembler, ty: Ty, to: Reg, from: Reg) {
        COPIES[ty as usize].emit(&mut asm.code, &[to, from], &[]);
    }

    #[inline(always)]
    fn constant(asm: &mut Assembler, to: Reg, bits: u64) {
        if let Ok(bits) = u32::try_from(bits) {
            data::constant32(&mut asm.code, to, bits.cast_signed());
        } else if let Ok(bits) = i32::try_from(bits.cast_signed()) {
            data::constant_signed(&mut asm.code, to, bits);
        } else {
            data::constant64(&mut asm.code, to, bits.cast_signed());
        }
    }

    #[inline(always)]
    fn zero(asm: &mut Assembler, to: Reg) {
        data::zero(&mut asm.code, to);
    }

    fn float_constant(asm: &mut Assembler, _ty: Ty, to: Reg, bits: u128) {
        if bits == 0 {
            return data::zero_vector(&mut asm.code, to);
        }
        let literal = asm.literal(bits);
        data::near_vector(&mut asm.code, to, 0);
        link_last(asm, literal);
    }

    fn add_constant(asm: &mut Assembler, to: Reg, amount: i32) {
        data::offset(&mut asm.code, to, amount);
    }

    #[inline(always)]
    fn load(asm: &mut Assembler, ty: Ty, to: Reg, base: Reg, offset: i32) {
        variant(&LOADS[ty as usize], base, offset).emit(&mut asm.code, &[to, base], &[offset.into()]);
    }

    #[inline(always)]
    fn store(asm: &mut Assembler, ty: Ty, from: Reg, base: Reg, offset: i32) {
        variant(&STORES[ty as usize], base, offset).emit(&mut asm.code, &[from, base], &[offset.into()]);
    }

    #[inline(always)]
    fn store_constant(asm: &mut Assembler, ty: Ty, bits: i32, base: Reg, offset: i32) {
        let access = &SETS[usize::from(ty.size() == 8)];
        variant(access, base, offset).emit(&mut asm.code, &[base], &[bits.into(), offset.into()]);
    }

    fn load_element(asm: &mut Assembler, ty: Ty, to: Reg, base: Reg, index: Reg) {
        match ty {
            Ty::I64 => data::element64(&mut asm.code, to, base, index),
            _ => data::element32(&mut asm.code, to, base, index),
        }
    }

    fn data_address(asm: &mut Assembler, to: Reg, address: Symbol) {
        data::near_address(&mut asm.code, to, 0);
        relocate_last(asm, 0, address);
    }

    fn load_pointer(asm: &mut Assembler, to: Reg, cell: Symbol) {
        data::near_pointer(&mut asm.code, to, 0);
        relocate_last(asm, 0, cell);
    }

    fn add_wide(asm: &mut Assembler, [low, high]: [Reg; 2], [by_low, by_high]: [Reg; 2]) {
        wide::add(&mut asm.code, low, high, by_low, by_high);
    }

    fn subtract_wide(asm: &mut Assembler, [low, high]: [Reg; 2], [by_low, by_high]: [Reg; 2]) {
        wide::subtract(&mut asm.code, low, high, by_low, by_high);
    }

    fn multiply_wide(asm: &mut Assembler, is_signed: bool) {
        if is_signed { wide::multiply_signed(&mut asm.code) } else { wide::multiply_unsigned(&mut asm.code) }
    }

    fn fence(asm: &mut Assembler) {
        data::fence(&mut asm.code);
    }

    fn test_bits(asm: &mut Assembler, value: Reg, mask: u32) {
        match u8::try_from(mask) {
            Ok(mask) => flow::test_low_bits(&mut asm.code, value, mask.cast_signed()),
            Err(_) => flow::test_bits(&mut asm.code, value, mask.cast_signed()),
        }
    }

    fn set_if(asm: &mut Assembler, condition: Condition, to: Reg) {
        flow::set_if(&mut asm.code, condition, to);
    }

    fn copy_if(asm: &mut Assembler, condition: Condition, to: Reg, from: Reg) {
        flow::move_if(&mut asm.code, condition, to, from);
    }

    #[inline(always)]
    fn jump(asm: &mut Assembler, target: Label) {
        if let Some(distance) = short_distance(asm, target) {
            return flow::jump_short(&mut asm.code, distance);
        }
        flow::jump(&mut asm.code, 0);
        link_last(asm, target);
    }

    #[inline(always)]
    fn jump_if(asm: &mut Assembler, condition: Condition, target: Label) {
        if let Some(distance) = short_distance(asm, target) {
            return flow::jump_short_if(&mut asm.code, condition, distance);
        }
        flow::jump_if(&mut asm.code, condition, 0);
        link_last(asm, target);
    }

    #[inline(always)]
    fn jump_if_zero(asm: &mut Assembler, value: Reg, is_zero: bool, target: Label) {
        flow::test32(&mut asm.code, value);
        Self::jump_if(asm, if is_zero { Condition::Equal } else { Condition::NotEqual }, target);
    }

    fn jump_table(asm: &mut Assembler, index: Reg, temporary: Reg, targets: &[Label]) {
        flow::jump_by_table(&mut asm.code, index, temporary, Self::SCRATCH);
        asm.mark(Mark::Data);
        let table = asm.offset();
        for &target in targets {
            asm.link(Link { at: asm.offset(), detail: table }, target);
            flow::distance(&mut asm.code, 0);
        }
    }

    /// A link's detail is the offset that its distance counts from.
    #[inline(always)]
    fn resolve(code: &mut Code, link: Link, target: u32) -> bool {
        let distance = i64::from(target) - i64::from(link.detail);
        flow::DISTANCE.fill(code, link.at, 0, distance);
        i32::try_from(distance).is_ok()
    }

    fn trap(asm: &mut Assembler) {
        flow::trap(&mut asm.code);
    }

    #[inline(always)]
    fn call_through(asm: &mut Assembler, transfer: Transfer, cell: Symbol) {
        match transfer {
            Transfer::Call => flow::call_through(&mut asm.code, 0),
            Transfer::TailCall => flow::jump_through(&mut asm.code, 0),
        }
        relocate_last(asm, 0, cell);
    }

    fn call(asm: &mut Assembler, transfer: Transfer, target: Reg) {
        match transfer {
            Transfer::Call => flow::call(&mut asm.code, target),
            Transfer::TailCall => flow::jump_to(&mut asm.code, target),
        }
    }

    fn call_helper(asm: &mut Assembler, cell: Symbol, arguments: Slot, overflow: Label) {
        frame::compare_stack(&mut asm.code, Self::SCRATCH);
        Self::jump_if(asm, Condition::Below, overflow);
        flow::call_helper(&mut asm.code, arguments.0, 0);
        relocate_last(asm, 0, cell);
    }

    fn count_down(asm: &mut Assembler, counter: Symbol, weight: u8, expired: Label) {
        data::count_down(&mut asm.code, 0, weight.into());
        relocate_last(asm, 4, counter);
        Self::jump_if(asm, Condition::Less, expired);
    }

    fn count_up(asm: &mut Assembler, count: Symbol) {
        data::count_up(&mut asm.code, 0);
        relocate_last(asm, 0, count);
    }

    fn record_target(asm: &mut Assembler, profile: Symbol, target: Reg, temporary: Reg) {
        const { assert!(CallProfile::TARGETS_OFFSET == 0) };
        Self::data_address(asm, Self::SCRATCH, profile);
        let (last, counts) = (CallProfile::BUCKETS as i8 - 1, CallProfile::COUNTS_OFFSET as i8);
        data::record_target(&mut asm.code, Self::SCRATCH, temporary, target, last, counts);
    }
}
