//! The backend for AArch64. Saved registers lie below the frame pointer, and slots above the stack pointer.
//!
//! An access reaches only upwards from its base, and the size of the frame is not known until the end: with the two
//! counted from opposite ends, neither depends on it.

use mimeo_code::abi::PROBE_INTERVAL;
use mimeo_code::tables::FrameOffset;
use mimeo_code::{CallProfile, Mark, RegSet, RelocationKind, Symbol};
use mimeo_templates::aarch64::{data, flow, frame, wide};
use mimeo_templates::{Arch, Class, Code, Condition, Reg, Snippet};

use super::assembler::{Assembler, Label, Link, Reach};
use super::backend::{Backend, Saved, Transfer};
use super::value::{Slot, Ty};

const fn x(number: u8) -> Reg {
    Reg::int(number)
}

const fn v(number: u8) -> Reg {
    Reg::float(number)
}

/// Register 31 is the stack pointer as a base, and zero as a value.
const SP: Reg = x(31);
const ZERO: Reg = x(31);
/// Where the backend builds an address, or a constant, that an instruction cannot encode.
const ADDRESS: Reg = x(17);
const CONSTANT: Reg = x(15);
/// The convention preserves the low halves of these. The baseline leaves them alone, but unwinding does not.
const PRESERVED_FLOATS: RegSet = RegSet::of(&[v(8), v(9), v(10), v(11), v(12), v(13), v(14), v(15)]);

/// The unit of `adrp` and of a shifted immediate, whatever the size of the system's pages.
const PAGE: u32 = 1 << 12;
const INSTRUCTION: u32 = 4;

/// By [`Ty`].
static LOADS: [Snippet; 6] =
    [data::LOAD32, data::LOAD64, data::LOAD_F32, data::LOAD_F64, data::LOAD_V128, data::LOAD32];
static STORES: [Snippet; 6] =
    [data::STORE32, data::STORE64, data::STORE_F32, data::STORE_F64, data::STORE_V128, data::STORE32];
static COPIES: [Snippet; 6] =
    [data::COPY32, data::COPY64, data::COPY_VECTOR, data::COPY_VECTOR, data::COPY_VECTOR, data::COPY32];

/// The kind of field that a [`Link`] fills, kept in the low bits of its detail. The rest is the offset that the distance
/// counts from.
#[derive(Clone, Copy)]
enum Field {
    /// That of a conditional branch or a literal load, which all have it in the same place.
    Conditional,
    Direct,
    Anywhere,
    TableEntry,
}

impl Field {
    const ALL: [Self; 4] = [Self::Conditional, Self::Direct, Self::Anywhere, Self::TableEntry];

    /// A snippet with the field as its first number, and the width in bits of the distances that fit.
    fn model(self) -> (&'static Snippet, u32) {
        match self {
            Self::Conditional => (&flow::JUMP_IF_ZERO, 21),
            Self::Direct => (&flow::JUMP, 28),
            Self::Anywhere => (&flow::JUMP_ANYWHERE, 32),
            Self::TableEntry => (&flow::DISTANCE, 32),
        }
    }

    fn holds(self, distance: i64) -> bool {
        matches!(distance >> (self.model().1 - 1), 0 | -1)
    }

    /// Whether this field, in the next snippet, is expected to reach `target`.
    fn reaches(self, asm: &Assembler, target: Label) -> bool {
        match (asm.position(target), self) {
            (Some(position), _) => self.holds(i64::from(position) - i64::from(asm.offset())),
            (None, Self::Conditional) => asm.reach == Reach::Near,
            (None, _) => asm.reach != Reach::Anywhere,
        }
    }

    /// Links this field of the next snippet to `target`.
    fn link(self, asm: &mut Assembler, target: Label) {
        self.link_from(asm, asm.offset(), target);
    }

    fn link_from(self, asm: &mut Assembler, origin: u32, target: Label) {
        asm.link(Link { at: asm.offset(), detail: origin | self as u32 }, target);
    }
}

/// Emits a conditional branch. `test` emits one that is taken if its first argument says whether the condition holds.
#[inline(always)]
fn branch(asm: &mut Assembler, target: Label, test: impl Fn(&mut Code, bool)) {
    if Field::Conditional.reaches(asm, target) {
        Field::Conditional.link(asm, target);
        return test(&mut asm.code, true);
    }
    let past = asm.label();
    Field::Conditional.link(asm, past);
    test(&mut asm.code, false);
    Aarch64::jump(asm, target);
    asm.bind(past);
}

/// Sets `to` to `from + amount`. Either may be the stack pointer.
fn add(asm: &mut Assembler, to: Reg, mut from: Reg, amount: i32) {
    let (pages, rest) = (amount.unsigned_abs() / PAGE, amount.unsigned_abs() % PAGE);
    if pages >= PAGE {
        Aarch64::constant(asm, ADDRESS, amount.cast_unsigned().into());
        return data::add_signed(&mut asm.code, to, from, ADDRESS);
    }
    if pages != 0 {
        (if amount < 0 { data::subtract_pages } else { data::add_pages })(&mut asm.code, to, from, pages);
        from = to;
    }
    if rest != 0 || from != to {
        (if amount < 0 { data::subtract } else { data::add })(&mut asm.code, to, from, rest);
    }
}

#[inline(always)]
fn access(asm: &mut Assembler, snippet: &Snippet, ty: Ty, value: Reg, mut base: Reg, mut offset: i32) {
    let encodable = ((PAGE - 1) * ty.size()).cast_signed();
    if offset & !encodable != 0 {
        let kept = offset & encodable & (PAGE - 1).cast_signed();
        add(asm, ADDRESS, base, offset - kept);
        (base, offset) = (ADDRESS, kept);
    }
    snippet.emit(&mut asm.code, &[value, base], &[offset.into()]);
}

/// Sets `to` to the start of the 4 KiB that hold `symbol`. The next instruction is to add the rest, in units of
/// `1 << scale` bytes.
fn page_of(asm: &mut Assembler, to: Reg, symbol: Symbol, scale: u8) {
    asm.relocate(asm.offset(), RelocationKind::Page21, symbol);
    data::near_page(&mut asm.code, to);
    asm.relocate(asm.offset(), RelocationKind::PageOffset12 { scale }, symbol);
}

/// The saved registers in pairs of one class, the higher address first, each with the place of its lower one.
fn saved_pairs(saved: Saved) -> impl Iterator<Item = ([Reg; 2], i32)> {
    let mut registers =
        if saved.everything { RegSet::of(Aarch64::PRESERVED).union(PRESERVED_FLOATS) } else { saved.registers }
            .peekable();
    let next_pair = move || {
        let high = registers.next()?;
        Some([high, registers.next_if(|low| low.class() == high.class()).unwrap_or(ZERO)])
    };
    std::iter::from_fn(next_pair).zip((1..).map(|pair| -16 * pair))
}

pub struct Aarch64;

impl Backend for Aarch64 {
    const ARCH: Arch = Arch::Aarch64;

    const CONTEXT: Reg = x(21);
    const FRAME: Reg = SP;
    const SCRATCH: Reg = x(16);
    const FLOAT_SCRATCH: Reg = v(31);
    const SPARE: Reg = CONSTANT;
    const NO_INDEX: Option<Reg> = None;

    const TEMPORARIES: RegSet =
        RegSet::of(&[x(0), x(1), x(2), x(3), x(8), x(9), x(10), v(0), v(1), v(2), v(3), v(4), v(5), v(6)]);
    const PRESERVED: &[Reg] = &[x(19), x(20), x(22), x(23), x(24), x(25), x(26), x(27), x(28)];
    const VOLATILE: &[Reg] = &[x(11), x(12), x(13), x(4), x(5), x(6), x(7), x(14)];
    const FLOAT_LOCALS: &[Reg] =
        &[v(16), v(17), v(18), v(19), v(20), v(21), v(22), v(23), v(24), v(25), v(26), v(27), v(28), v(29), v(30)];

    const INT_PARAMS: [Reg; 6] = [x(2), x(3), x(4), x(5), x(6), x(7)];
    const INT_RESULTS: [Reg; 2] = [x(2), x(3)];
    const EXCEPTION: Reg = x(0);
    const CALL_TEMPORARIES: [Reg; 2] = [x(8), x(9)];
    const WIDE_PRODUCT: [Reg; 2] = [x(9), x(10)];

    fn first_slot(_saved: Saved) -> u32 {
        0
    }

    #[inline(always)]
    fn slot(used: u32, _size: u32) -> Slot {
        Slot(used as i32)
    }

    fn frame_offset(slot: Slot, frame_size: u32) -> FrameOffset {
        FrameOffset(slot.0 - frame_size as i32)
    }

    fn save_area(saved: Saved) -> impl Iterator<Item = (Reg, FrameOffset)> {
        let places = |([high, low], at): ([Reg; 2], i32)| [(high, FrameOffset(at + 8)), (low, FrameOffset(at))];
        saved_pairs(saved).flat_map(places).filter(|&(register, _)| register != ZERO)
    }

    fn enter_frame(asm: &mut Assembler, saved: Saved, used: u32) -> u32 {
        let slots = used.next_multiple_of(16);
        let mut frame_size = slots;
        frame::enter(&mut asm.code);
        for ([high, low], _) in saved_pairs(saved) {
            (if high.class() == Class::Int { frame::push } else { frame::push_floats })(&mut asm.code, low, high);
            frame_size += 16;
        }
        if slots >= PROBE_INTERVAL {
            Self::constant(asm, Self::SCRATCH, (slots / PROBE_INTERVAL).into());
            frame::reserve_probing(&mut asm.code, Self::SCRATCH, PROBE_INTERVAL / PAGE);
        }
        add(asm, SP, SP, -(slots % PROBE_INTERVAL).cast_signed());
        frame_size
    }

    fn leave_frame(asm: &mut Assembler, saved: Saved) {
        for ([high, low], at) in saved_pairs(saved) {
            let restore = if high.class() == Class::Int { frame::restore } else { frame::restore_floats };
            restore(&mut asm.code, low, high, at);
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

    fn constant(asm: &mut Assembler, to: Reg, bits: u64) {
        let code = &mut asm.code;
        if bits >> 16 == 0xffff {
            return data::small_negative32(code, to, !bits as u32 & 0xffff);
        }
        let quarters = [0, 16, 32, 48].map(|shift| (u32::from((bits >> shift) as u16), shift));
        let count = |filler| quarters.iter().filter(|&&(quarter, _)| quarter == filler).count();
        let filler = if count(0xffff) > count(0) { 0xffff } else { 0 };
        let mut others = quarters.into_iter().filter(|&(quarter, _)| quarter != filler);
        let (first, shift) = others.next().unwrap_or((filler, 0));
        (if filler == 0 { data::among_zeros } else { data::among_ones })(code, to, first ^ filler, shift);
        others.for_each(|(quarter, shift)| data::insert(code, to, quarter, shift));
    }

    #[inline(always)]
    fn zero(asm: &mut Assembler, to: Reg) {
        data::among_zeros(&mut asm.code, to, 0, 0);
    }

    fn float_constant(asm: &mut Assembler, ty: Ty, to: Reg, bits: u128) {
        if bits == 0 {
            return data::zero_vector(&mut asm.code, to);
        }
        if asm.reach == Reach::Near {
            let literal = asm.literal(bits);
            Field::Conditional.link(asm, literal);
            return data::near_vector(&mut asm.code, to, 0);
        }
        Self::constant(asm, CONSTANT, bits as u64);
        data::set_low_half(&mut asm.code, to, CONSTANT);
        if ty == Ty::V128 {
            Self::constant(asm, CONSTANT, (bits >> 64) as u64);
            data::set_high_half(&mut asm.code, to, CONSTANT);
        }
    }

    fn add_constant(asm: &mut Assembler, to: Reg, amount: i32) {
        add(asm, to, to, amount);
    }

    #[inline(always)]
    fn load(asm: &mut Assembler, ty: Ty, to: Reg, base: Reg, offset: i32) {
        access(asm, &LOADS[ty as usize], ty, to, base, offset);
    }

    #[inline(always)]
    fn store(asm: &mut Assembler, ty: Ty, from: Reg, base: Reg, offset: i32) {
        access(asm, &STORES[ty as usize], ty, from, base, offset);
    }

    fn store_constant(asm: &mut Assembler, ty: Ty, bits: i32, base: Reg, offset: i32) {
        if bits != 0 {
            Self::constant(asm, CONSTANT, i64::from(bits).cast_unsigned());
        }
        let ty = if ty.size() == 8 { Ty::I64 } else { Ty::I32 };
        Self::store(asm, ty, if bits == 0 { ZERO } else { CONSTANT }, base, offset);
    }

    fn load_element(asm: &mut Assembler, ty: Ty, to: Reg, base: Reg, index: Reg) {
        match ty {
            Ty::I64 => data::element64(&mut asm.code, to, base, index),
            _ => data::element32(&mut asm.code, to, base, index),
        }
    }

    fn data_address(asm: &mut Assembler, to: Reg, address: Symbol) {
        page_of(asm, to, address, 0);
        data::add(&mut asm.code, to, to, 0);
    }

    fn load_pointer(asm: &mut Assembler, to: Reg, cell: Symbol) {
        page_of(asm, to, cell, 3);
        data::load64(&mut asm.code, to, to, 0);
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
        if flow::TEST_PATTERN_MASK.fit(mask.into()).is_some() {
            return flow::test_pattern(&mut asm.code, value, mask);
        }
        Self::constant(asm, Self::SPARE, mask.into());
        flow::test_bits(&mut asm.code, value, Self::SPARE);
    }

    fn set_if(asm: &mut Assembler, condition: Condition, to: Reg) {
        flow::set_if(&mut asm.code, condition, to);
    }

    fn copy_if(asm: &mut Assembler, condition: Condition, to: Reg, from: Reg) {
        flow::move_if(&mut asm.code, condition, to, from);
    }

    fn jump(asm: &mut Assembler, target: Label) {
        if Field::Direct.reaches(asm, target) {
            Field::Direct.link(asm, target);
            flow::jump(&mut asm.code, 0);
        } else {
            Field::Anywhere.link(asm, target);
            flow::jump_anywhere(&mut asm.code, ADDRESS, CONSTANT, 0);
        }
    }

    fn jump_if(asm: &mut Assembler, condition: Condition, target: Label) {
        branch(asm, target, |code, holds| flow::jump_if(code, if holds { condition } else { condition.negated() }, 0));
    }

    fn jump_if_zero(asm: &mut Assembler, value: Reg, is_zero: bool, target: Label) {
        branch(asm, target, |code, holds| {
            (if holds == is_zero { flow::jump_if_zero } else { flow::jump_unless_zero })(code, value, 0);
        });
    }

    fn jump_table(asm: &mut Assembler, index: Reg, temporary: Reg, targets: &[Label]) {
        flow::jump_by_table(&mut asm.code, index, temporary, Self::SCRATCH);
        asm.mark(Mark::Data);
        let table = asm.offset();
        for &target in targets {
            Field::TableEntry.link_from(asm, table, target);
            flow::distance(&mut asm.code, 0);
        }
    }

    fn resolve(code: &mut Code, link: Link, target: u32) -> bool {
        let kind = link.detail % INSTRUCTION;
        let (field, distance) = (Field::ALL[kind as usize], i64::from(target) - i64::from(link.detail - kind));
        field.model().0.fill(code, link.at, 0, distance);
        field.holds(distance)
    }

    fn trap(asm: &mut Assembler) {
        flow::trap(&mut asm.code);
    }

    fn call_through(asm: &mut Assembler, transfer: Transfer, cell: Symbol) {
        Self::load_pointer(asm, Self::SCRATCH, cell);
        Self::call(asm, transfer, Self::SCRATCH);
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
        add(asm, x(0), SP, arguments.0);
        Self::call_through(asm, Transfer::Call, cell);
    }

    fn count_down(asm: &mut Assembler, counter: Symbol, weight: u8, expired: Label) {
        page_of(asm, Self::SCRATCH, counter, 2);
        data::count_down(&mut asm.code, Self::SCRATCH, CONSTANT, 0, weight.into());
        // The last instruction stores the count where the first has loaded it.
        asm.relocate(asm.offset() - INSTRUCTION, RelocationKind::PageOffset12 { scale: 2 }, counter);
        Self::jump_if(asm, Condition::Less, expired);
    }

    fn count_up(asm: &mut Assembler, count: Symbol) {
        page_of(asm, Self::SCRATCH, count, 2);
        data::count_up(&mut asm.code, Self::SCRATCH, CONSTANT, 0);
        asm.relocate(asm.offset() - INSTRUCTION, RelocationKind::PageOffset12 { scale: 2 }, count);
    }

    fn record_target(asm: &mut Assembler, profile: Symbol, target: Reg, temporary: Reg) {
        const { assert!(CallProfile::TARGETS_OFFSET == 0 && CallProfile::BUCKETS.is_power_of_two()) };
        Self::data_address(asm, Self::SCRATCH, profile);
        let (bucket_bits, counts) = (CallProfile::BUCKETS.ilog2(), CallProfile::COUNTS_OFFSET.cast_unsigned());
        data::record_target(&mut asm.code, Self::SCRATCH, temporary, target, bucket_bits, counts);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u32 = 1 << 20;

    /// Assembles a jump over `gap` bytes, and gives its instructions if the distance fits.
    fn jump_over(gap: u32, reach: Reach, jump: impl Fn(&mut Assembler, Label)) -> Option<Vec<u32>> {
        let mut asm = Assembler::default();
        asm.reset(reach, false);
        let target = asm.label();
        jump(&mut asm, target);
        let len = asm.offset() as usize;
        asm.code.extend(&vec![0; gap as usize]);
        asm.bind(target);
        let words =
            |asm: &Assembler| asm.code.bytes()[..len].as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        asm.finish::<Aarch64>().then(|| words(&asm))
    }

    fn if_equal(asm: &mut Assembler, target: Label) {
        Aarch64::jump_if(asm, Condition::Equal, target);
    }

    #[test]
    fn conditional_branch_beyond_1_mib_skips_a_direct_one() {
        let (b_eq, b_ne, b) = (0x5400_0000, 0x5400_0001, 0x1400_0000);
        assert_eq!(jump_over(MIB - 8, Reach::Near, if_equal), Some(vec![b_eq | (MIB / 4 - 1) << 5]));
        assert_eq!(jump_over(MIB - 4, Reach::Near, if_equal), None);
        assert_eq!(jump_over(MIB - 4, Reach::Far, if_equal), Some(vec![b_ne | 2 << 5, b | (MIB / 4)]));
    }

    #[test]
    fn branch_beyond_128_mib_goes_through_a_register() {
        assert_eq!(jump_over(128 * MIB - 4, Reach::Far, Aarch64::jump), None);
        let words = jump_over(128 * MIB - 4, Reach::Anywhere, Aarch64::jump).expect("any distance fits");
        let [low, high] = [words[1], words[2]].map(|move_wide| move_wide >> 5 & 0xffff);
        assert_eq!(high << 16 | low, 128 * MIB - 4 + flow::JUMP_ANYWHERE.size());
    }
}
