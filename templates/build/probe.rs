//! One assembly of a snippet: the probe gives each operand a value, and notes what kind it is.
//!
//! Each method that returns a value is a kind of operand, under the name that a form uses for it.

use std::ops::{Deref, DerefMut};

use dynasmrt::aarch64::Aarch64Relocation;
use dynasmrt::relocations::Relocation;
use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler};

use crate::encoding::{
    AddressMode, Arch, Class, Coding, Condition, Immediate, MaskPart, Number, OpInfo, Operand, Reg, Role, Span, slot,
};
use crate::sample::Sample;

/// A function that assembles a snippet.
#[derive(Clone, Copy)]
#[allow(non_camel_case_types, reason = "the macros name a variant by dynasm's name for the architecture")]
pub enum Assemble {
    x64(fn(&mut Probe<X64Relocation>)),
    aarch64(fn(&mut Probe<Aarch64Relocation>)),
}

/// The outcome of one assembly.
#[derive(Default)]
pub struct Assembly {
    pub bytes: Vec<u8>,
    pub operands: Vec<Declared>,
    /// The global labels, with their offsets.
    pub marks: Vec<(&'static str, usize)>,
    pub has_local_labels: bool,
}

/// An operand as its form declares it.
pub struct Declared {
    pub name: &'static str,
    pub operand: Operand,
    /// The type that a named snippet's function takes for it.
    pub rust_type: &'static str,
}

impl Assemble {
    pub fn arch(self) -> Arch {
        match self {
            Self::x64(_) => Arch::X86_64,
            Self::aarch64(_) => Arch::Aarch64,
        }
    }

    /// Assembles a form of `op`, or else a named snippet. With no `sample`, each operand takes some valid value.
    pub fn run(self, op: Option<&OpInfo>, sample: Option<&Sample>) -> Result<Assembly, String> {
        match self {
            Self::x64(assemble) => Probe::run(assemble, op, sample),
            Self::aarch64(assemble) => Probe::run(assemble, op, sample),
        }
    }
}

/// The target of `dynasm!`.
pub struct Probe<R: Relocation> {
    assembler: VecAssembler<R>,
    assembly: Assembly,
    op: Option<OpInfo>,
    sample: Option<Sample>,
    name: &'static str,
    fixed: Option<Reg>,
    inputs: u8,
    registers: u8,
    numbers: u8,
}

impl<R: Relocation> Deref for Probe<R> {
    type Target = VecAssembler<R>;

    fn deref(&self) -> &Self::Target {
        &self.assembler
    }
}

impl<R: Relocation> DerefMut for Probe<R> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.assembler
    }
}

impl<R: Relocation> Probe<R> {
    fn run(assemble: fn(&mut Self), op: Option<&OpInfo>, sample: Option<&Sample>) -> Result<Assembly, String> {
        let mut probe = Self {
            assembler: VecAssembler::new(0),
            assembly: Assembly::default(),
            op: op.copied(),
            sample: sample.copied(),
            name: "",
            fixed: None,
            inputs: 0,
            registers: if op.is_some() { slot::TEMPORARIES } else { 0 },
            numbers: 0,
        };
        assemble(&mut probe);
        probe.assembly.bytes = probe.assembler.finalize().map_err(|error| error.to_string())?;
        Ok(probe.assembly)
    }

    /// Notes a global label where dynasm would define one, so that a name can mark several places.
    pub fn global_label(&mut self, name: &'static str) {
        self.assembly.marks.push((name, self.assembler.offset().0));
    }

    pub fn local_label(&mut self, name: &'static str) {
        self.assembly.has_local_labels = true;
        self.assembler.local_label(name);
    }

    /// Starts the declaration of an operand.
    pub fn next(&mut self, name: &'static str, fixed: Option<&str>) -> &mut Self {
        self.name = name;
        self.fixed = fixed.map(|register| match register {
            "rax" => Reg::int(0),
            "rcx" => Reg::int(1),
            "rdx" => Reg::int(2),
            "xmm0" => Reg::float(0),
            _ => panic!("`{register}` may hold a local: only rax, rcx, rdx and xmm0 can be asked for"),
        });
        self
    }

    pub fn reg(&mut self) -> u8 {
        self.input_register(Role::Input)
    }

    pub fn clobber(&mut self) -> u8 {
        self.input_register(Role::Clobber)
    }

    pub fn inout(&mut self) -> u8 {
        self.input_register(Role::Inout)
    }

    pub fn reuse(&mut self) -> u8 {
        self.input_register(Role::Reuse)
    }

    pub fn out(&mut self) -> u8 {
        self.result_register(Role::Out)
    }

    pub fn fresh(&mut self) -> u8 {
        self.result_register(Role::Fresh)
    }

    pub fn temp(&mut self) -> u8 {
        self.further_register(Role::Temporary, Class::Int)
    }

    pub fn ftemp(&mut self) -> u8 {
        self.further_register(Role::Temporary, Class::Float)
    }

    pub fn constant(&mut self, bits: u128) -> u8 {
        self.further_register(Role::Constant(bits), Class::Float)
    }

    pub fn left_mask(&mut self) -> u8 {
        self.further_register(Role::ShuffleMask(MaskPart::Left), Class::Float)
    }

    pub fn right_mask(&mut self) -> u8 {
        self.further_register(Role::ShuffleMask(MaskPart::Right), Class::Float)
    }

    /// Any 64 bits, such as an address.
    pub fn imm64(&mut self) -> i64 {
        self.literal(Number::range(i64::MIN, i64::MAX), "i64")
    }

    /// A hole of a named snippet that selects among the cases of its `match`.
    pub fn condition(&mut self) -> Condition {
        let number = self.literal(Number { coding: Coding::Flags, ..Number::range(2, 15) }, "Condition");
        Condition::from_number(number).expect("samples stay in the domain")
    }

    fn input_register(&mut self, role: Role) -> u8 {
        let Some(op) = self.op else { return self.further_register(role, Class::Int) };
        let input = self.take_input();
        let param = usize::from(input).checked_sub(usize::from(op.access.is_some()));
        let shape = param.and_then(|param| op.params().get(param)).expect("the inputs do not match the signature");
        let slot = if matches!(role, Role::Inout | Role::Reuse) { slot::RESULT } else { slot::INPUTS[input as usize] };
        self.declare(role, shape.class(), Some(input), slot, "Reg");
        self.register_value(slot)
    }

    fn result_register(&mut self, role: Role) -> u8 {
        let Some(op) = self.op else { return self.further_register(role, Class::Int) };
        self.declare(role, op.result.expect("the opcode has no result").class(), None, slot::RESULT, "Reg");
        self.register_value(slot::RESULT)
    }

    fn further_register(&mut self, role: Role, class: Class) -> u8 {
        self.registers += 1;
        self.declare(role, class, None, self.registers - 1, "Reg");
        self.register_value(self.registers - 1)
    }

    fn literal(&mut self, number: Number, rust_type: &'static str) -> i64 {
        let (input, slot) = (self.op.is_some().then(|| self.take_input()), self.numbers);
        self.numbers += 1;
        self.declare(Role::Literal(number), Class::Int, input, slot, rust_type);
        self.number_value(slot, number)
    }

    /// A hole for the low bits of any constant.
    fn modulo(&mut self, bits: u8) -> i64 {
        self.literal(Number { coding: Coding::Modulo, ..Number::range(0, i64::from(bits) - 1) }, "u32")
    }

    fn lane_index(&mut self) -> i64 {
        let Some(Immediate::Lane(lanes)) = self.op.and_then(|op| op.immediate) else {
            panic!("the opcode has no lane")
        };
        let number = Number::range(0, i64::from(lanes) - 1);
        self.declare(Role::LaneIndex(number), Class::Int, None, slot::IMMEDIATE, "u8");
        self.number_value(slot::IMMEDIATE, number)
    }

    /// The base, index and displacement of an address.
    fn address(&mut self, indexed: bool, displacement: Number) -> (u8, u8, i64) {
        let input = self.take_input();
        assert!(input == 0 && self.op.is_some_and(|op| op.access.is_some()), "an address is an access's first input");
        self.declare(Role::Address(AddressMode { indexed, displacement }), Class::Int, Some(0), slot::INPUTS[0], "");
        let displacement = self.number_value(slot::DISPLACEMENT, displacement);
        (self.register_value(slot::INPUTS[0]), self.register_value(slot::INDEX), displacement)
    }

    fn take_input(&mut self) -> u8 {
        self.inputs += 1;
        self.inputs - 1
    }

    fn declare(&mut self, role: Role, class: Class, input: Option<u8>, slot: u8, rust_type: &'static str) {
        let operand = Operand { role, class, fixed: self.fixed, input, slot, name: Span::default() };
        self.assembly.operands.push(Declared { name: self.name, operand, rust_type });
    }

    fn register_value(&self, slot: u8) -> u8 {
        self.fixed.or(self.sample.map(|sample| sample.registers[usize::from(slot)])).unwrap_or_default().number()
    }

    fn number_value(&self, slot: u8, number: Number) -> i64 {
        match (&self.sample, number.coding) {
            (Some(sample), _) => sample.written[usize::from(slot)],
            (None, Coding::Logical32 | Coding::Logical64) => 1,
            (None, _) => number.max,
        }
    }
}

const BYTE: Number = Number::range(i8::MIN as i64, i8::MAX as i64);
const DWORD: Number = Number::range(i32::MIN as i64, i32::MAX as i64);

impl Probe<X64Relocation> {
    pub fn imm8(&mut self) -> i8 {
        self.literal(BYTE, "i8") as i8
    }

    pub fn imm32(&mut self) -> i32 {
        self.literal(DWORD, "i32") as i32
    }

    /// A constant from `min` to `max`.
    pub fn range(&mut self, min: i32, max: i32) -> i32 {
        self.literal(Number::range(min.into(), max.into()), "i32") as i32
    }

    /// A shift count for a value of this many bits.
    pub fn count(&mut self, bits: u8) -> i8 {
        self.modulo(bits) as i8
    }

    pub fn lane(&mut self) -> i8 {
        self.lane_index() as i8
    }

    pub fn indexed8(&mut self) -> (u8, u8, i8) {
        let (base, index, displacement) = self.address(true, BYTE);
        (base, index, displacement as i8)
    }

    pub fn indexed32(&mut self) -> (u8, u8, i32) {
        let (base, index, displacement) = self.address(true, DWORD);
        (base, index, displacement as i32)
    }

    pub fn frame8(&mut self) -> (i8,) {
        (self.frame_slot(BYTE) as i8,)
    }

    pub fn frame32(&mut self) -> (i32,) {
        (self.frame_slot(DWORD) as i32,)
    }

    fn frame_slot(&mut self, displacement: Number) -> i64 {
        let input = self.take_input();
        self.declare(Role::FrameSlot(displacement), Class::Int, Some(input), slot::DISPLACEMENT, "");
        self.number_value(slot::DISPLACEMENT, displacement)
    }
}

/// An unsigned field of `bits` bits that counts units of `1 << scale`.
fn unsigned(bits: u8, scale: u8) -> Number {
    Number { scale, ..Number::range(0, ((1 << bits) - 1) << scale) }
}

impl Probe<Aarch64Relocation> {
    pub fn uimm(&mut self, bits: u8) -> u32 {
        self.uscaled(bits, 0)
    }

    pub fn simm(&mut self, bits: u8) -> i32 {
        self.sscaled(bits, 0)
    }

    /// An unsigned field that counts units of `1 << scale`.
    pub fn uscaled(&mut self, bits: u8, scale: u8) -> u32 {
        self.literal(unsigned(bits, scale), "u32") as u32
    }

    /// A signed field that counts units of `1 << scale`, such as the distance of a branch.
    pub fn sscaled(&mut self, bits: u8, scale: u8) -> i32 {
        let half = 1 << (bits - 1);
        self.literal(Number { scale, ..Number::range(-half << scale, (half - 1) << scale) }, "i32") as i32
    }

    /// A negative constant, which the snippet sees as its magnitude.
    pub fn negated(&mut self, bits: u8) -> u32 {
        self.literal(Number { coding: Coding::Negated, min: 1, ..unsigned(bits, 0) }, "i32") as u32
    }

    pub fn logical32(&mut self) -> u32 {
        self.literal(Number { coding: Coding::Logical32, ..unsigned(13, 0) }, "u32") as u32
    }

    pub fn logical64(&mut self) -> u64 {
        self.literal(Number { coding: Coding::Logical64, ..unsigned(13, 0) }, "u64") as u64
    }

    /// A constant from `min` to `max`.
    pub fn range(&mut self, min: u32, max: u32) -> u32 {
        self.literal(Number::range(min.into(), max.into()), "u32") as u32
    }

    /// A shift count for a value of this many bits.
    pub fn count(&mut self, bits: u8) -> u32 {
        self.modulo(bits) as u32
    }

    pub fn lane(&mut self) -> u32 {
        self.lane_index() as u32
    }

    pub fn indexed(&mut self) -> (u8, u8) {
        let (base, index, _) = self.address(true, Number::range(0, 0));
        (base, index)
    }

    pub fn displaced(&mut self) -> (u8, u32) {
        let width = self.op.and_then(|op| op.access).map_or(1, |access| access.width);
        let (base, _, displacement) = self.address(false, unsigned(12, width.ilog2() as u8));
        (base, displacement as u32)
    }

    pub fn pointer(&mut self) -> (u8,) {
        (self.address(false, Number::range(0, 0)).0,)
    }
}
