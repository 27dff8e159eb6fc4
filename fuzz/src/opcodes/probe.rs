//! One use of an opcode: a function that runs it once, and what that function must give.

use mimeo::Trap;
use mimeo_templates::{AccessKind, Op, Shape};
use proptest::prelude::*;
use proptest::sample::select;

use super::access::Site;
use super::{immediate_from, instruction_text};
use crate::numbers::{Number, lane_type, type_name, value_of};
use crate::{Call, Outcome, Value};

/// Where a compiler has an operand when it reaches the opcode.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    /// A local that is hot enough for a register.
    Pinned,
    Constant,
    /// A temporary register.
    Computed,
    /// A local in the frame.
    Cold,
    /// A temporary that a call has sent to the frame.
    Spilled,
    /// The same local as the operand before it, where their types agree.
    Repeated,
}

/// What takes the result.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Use {
    Stack,
    /// The local of the first or the last operand of that type, so that the result may be computed in place.
    FirstLocal,
    LastLocal,
    /// The rest take an `i32`, and fuse with a comparison.
    If,
    BrIf,
    Select,
    /// Widening shows any stray bits above the result.
    Extend,
}

/// The values and the surroundings of one use of any opcode.
#[derive(Clone, Debug)]
pub struct Probe {
    operands: [(Number, Place); 3],
    usage: Use,
    /// How many integers and floats are live across the opcode.
    pressure: usize,
    immediate: u128,
    site: [u8; 4],
    contents: Number,
}

/// A probe of one opcode.
pub struct Written {
    pub function: String,
    pub call: Call,
    pub outcome: Outcome,
}

/// An operand with its type known.
#[derive(Clone, Copy)]
struct Operand {
    shape: Shape,
    bits: u128,
    place: Place,
    local: usize,
}

/// Hot locals of each class that take every register, so that a [`Place::Cold`] operand gets none.
const RIVALS: usize = 14;

impl Probe {
    pub(super) fn strategy() -> impl Strategy<Value = Self> {
        use Place::*;
        use Use::*;
        let number = || any::<(u8, u128)>().prop_map(|(family, bits)| Number { family, bits });
        let operand = (number(), select(&[Pinned, Constant, Computed, Pinned, Constant, Cold, Spilled, Repeated]));
        let usage = select(&[Stack, FirstLocal, LastLocal, If, BrIf, Select, Extend]);
        (proptest::array::uniform3(operand), usage, select(&[0, 0, 0, 2, 5, 9, 17]), any::<(u128, [u8; 4])>(), number())
            .prop_map(|(operands, usage, pressure, (immediate, site), contents)| Self {
                operands,
                usage,
                pressure,
                immediate,
                site,
                contents,
            })
    }

    pub(super) fn write(&self, op: Op, name: &str, deterministic: bool) -> Written {
        let info = op.info();
        let mut site = info.access.map(|access| Site::new(access, self.site, self.contents.bits(Shape::I32x4)));
        let mut operands = self.operands(op, site.as_ref());
        let mut body = Body::default();
        body.heat(&operands);
        for (address, bytes) in site.iter().flat_map(Site::window) {
            body.line(format!("(v128.store {} {address} {bytes})", site.as_ref().map_or(0, Site::memory)));
        }
        let call =
            Call { name: name.to_owned(), arguments: operands.iter().map(|it| value_of(it.shape, it.bits)).collect() };

        body.push_live_values(self.pressure);
        body.operands_start = body.code.len();
        operands.iter().for_each(|operand| body.push_operand(operand));
        let immediate = immediate_from(op, self.immediate);
        let memarg = site.as_ref().map(Site::memarg).unwrap_or_default();
        body.line(instruction_text(op, &memarg, immediate));
        let result = evaluate(op, &operands, immediate, site.as_mut());
        if let Some(shape) = info.result {
            let bits = result.unwrap_or_default();
            match open_nan_bits(op, &operands, bits).filter(|_| info.arithmetic_nan) {
                Some(nans) => body.take_nans(shape, bits, nans, deterministic),
                None => body.take_result(self.usage, shape, bits, &mut operands),
            }
        }
        // The opcode must leave its operands' locals alone.
        operands
            .iter()
            .enumerate()
            .for_each(|(index, it)| body.give(format!("local.get {index}"), value_of(it.shape, it.bits)));
        for (address, bytes) in site.iter().flat_map(Site::window) {
            body.give(format!("(v128.load {} {address})", site.as_ref().map_or(0, Site::memory)), bytes);
        }

        let params: String = operands.iter().map(|operand| format!(" {}", type_name(operand.shape))).collect();
        let results: String = body.results.iter().map(|&value| format!(" {}", type_of(value))).collect();
        let Body { locals, code, results: values, .. } = body;
        let function = format!("\n  (func (export {name:?}) (param{params}) (result{results}){locals}{code})");
        Written { function, call, outcome: result.map_or_else(Outcome::Trapped, |_| Outcome::Returned(values)) }
    }

    /// The address, if the opcode has one, and its other operands.
    fn operands(&self, op: Op, site: Option<&Site>) -> Vec<Operand> {
        let mut operands: Vec<Operand> = Vec::new();
        let shapes = site.map(Site::address_shape).into_iter().chain(op.info().params().iter().copied());
        for (local, (shape, (number, place))) in shapes.zip(self.operands).enumerate() {
            let bits = site.filter(|_| local == 0).map_or(number.bits(shape), |site| site.address.into());
            operands.push(match operands.last() {
                Some(&last) if place == Place::Repeated && type_name(last.shape) == type_name(shape) => {
                    Operand { shape, ..last }
                }
                _ => Operand { shape, bits, place, local },
            });
        }
        operands
    }
}

/// What the opcode pushes. Its effect on memory goes to `site`.
fn evaluate(op: Op, operands: &[Operand], immediate: u128, site: Option<&mut Site>) -> Result<u128, Trap> {
    let eval = |first: Option<u128>, operands: &[Operand]| {
        let mut arguments = first.into_iter().chain(operands.iter().map(|operand| operand.bits)).chain([immediate]);
        op.eval(std::array::from_fn(|_| arguments.next().unwrap_or(0))).map_err(|trap| match trap {
            mimeo_templates::Trap::DivideByZero => Trap::IntegerDivisionByZero,
            mimeo_templates::Trap::IntegerOverflow => Trap::IntegerOverflow,
            _ => Trap::BadConversionToInteger,
        })
    };
    let (Some(access), Some(site)) = (op.info().access, site) else { return eval(None, operands) };
    let bytes = site.accessed(access)?;
    let old = bytes.iter().rev().fold(0, |number, &byte| number << 8 | u128::from(byte));
    let value = eval((access.kind != AccessKind::Store).then_some(old), &operands[1..])?;
    if access.kind == AccessKind::Load {
        return Ok(value);
    }
    bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
    Ok(old)
}

/// The NaN lanes of a result.
#[derive(Clone, Copy, Default)]
struct Nans {
    /// All their bits.
    lanes: u128,
    /// The canonical NaN in each.
    canonical: u128,
    /// The bits that the specification leaves open.
    open: u128,
}

fn nans_in(shape: Shape, bits: u128) -> Nans {
    let (width, is_float) = lane_type(shape);
    let (lane, canonical): (u128, u128) =
        if width == 32 { (u32::MAX.into(), 0x7fc0_0000) } else { (u64::MAX.into(), 0x7ff8 << 48) };
    let (sign, infinity): (u128, u128) = (1 << (width - 1), canonical & canonical << 1 & lane >> 1);
    let shifts = (0..128).step_by(width as usize).filter(|shift| is_float && bits >> shift & lane & !sign > infinity);
    shifts.fold(Nans::default(), |nans, shift| Nans {
        lanes: nans.lanes | lane << shift,
        canonical: nans.canonical | canonical << shift,
        open: nans.open | sign << shift,
    })
}

/// A NaN result has any sign. It is canonical if every NaN operand is, and otherwise has any quiet payload.
fn open_nan_bits(op: Op, operands: &[Operand], result: u128) -> Option<Nans> {
    let is_canonical = |operand: &Operand| {
        let nans = nans_in(operand.shape, operand.bits);
        operand.bits & nans.lanes & !nans.open == nans.canonical
    };
    let nans = Some(nans_in(op.info().result?, result)).filter(|nans| nans.lanes != 0)?;
    Some(if operands.iter().all(is_canonical) { nans } else { Nans { open: nans.lanes & !nans.canonical, ..nans } })
}

fn type_of(value: Value) -> &'static str {
    match value {
        Value::I32(_) => "i32",
        Value::I64(_) => "i64",
        Value::F32(_) => "f32",
        Value::F64(_) => "f64",
        _ => "v128",
    }
}

/// A function's text, with the values that its code has left on the stack.
#[derive(Default)]
struct Body {
    locals: String,
    code: String,
    results: Vec<Value>,
    /// Where in the code the opcode's first operand is pushed.
    operands_start: usize,
}

impl Body {
    fn line(&mut self, line: impl AsRef<str>) {
        self.code.extend(["\n    ", line.as_ref()]);
    }

    fn give(&mut self, line: impl AsRef<str>, value: Value) {
        self.line(line);
        self.results.push(value);
    }

    /// Uses in a loop the locals that are to have registers.
    fn heat(&mut self, operands: &[Operand]) {
        let pinned = operands.iter().filter(|operand| operand.place == Place::Pinned);
        let mut uses: String =
            pinned.map(|operand| format!(" (drop (local.get {}))", operand.local).repeat(3)).collect();
        if operands.iter().any(|operand| operand.place == Place::Cold) {
            self.locals += &format!(" (local{})", " i64 f64".repeat(RIVALS));
            uses.extend((0..2 * RIVALS).map(|rival| format!(" (drop (local.get {}))", operands.len() + rival)));
        }
        if !uses.is_empty() {
            self.line(format!("(loop{uses})"));
        }
    }

    fn push_live_values(&mut self, count: usize) {
        for index in 1..=count as u32 {
            self.give(format!("(i64.extend_i32_u (i32.const {index}))"), Value::I64(index.into()));
            self.give(format!("(f64.convert_i32_s (i32.const {index}))"), Value::F64(f64::from(index).to_bits()));
        }
    }

    fn push_operand(&mut self, operand: &Operand) {
        let get = format!("(local.get {})", operand.local);
        let computed = match type_name(operand.shape) {
            ty @ ("i32" | "i64") => format!("({ty}.rotl ({ty}.rotr {get} ({ty}.const 3)) ({ty}.const 3))"),
            ty @ ("f32" | "f64") => format!("({ty}.neg ({ty}.neg {get}))"),
            _ => format!("(v128.not (v128.not {get}))"),
        };
        self.line(match operand.place {
            Place::Constant => value_of(operand.shape, operand.bits).to_string(),
            Place::Computed => computed,
            Place::Spilled => computed + " (call $nothing)",
            Place::Pinned | Place::Cold | Place::Repeated => get,
        });
    }

    fn take_result(&mut self, usage: Use, shape: Shape, bits: u128, operands: &mut [Operand]) {
        let mut same_type = operands.iter_mut().enumerate().filter(|(_, it)| type_name(it.shape) == type_name(shape));
        let target = match usage {
            Use::FirstLocal => same_type.next(),
            Use::LastLocal => same_type.next_back(),
            _ => None,
        };
        if let Some((local, operand)) = target {
            operand.bits = bits;
            return self.line(format!("local.set {local}"));
        }
        let choice = Value::I32(if bits == 0 { 20 } else { 10 });
        match (usage, shape) {
            (Use::If, Shape::I32) => self.give("(if (result i32) (then (i32.const 10)) (else (i32.const 20)))", choice),
            (Use::BrIf | Use::Select, Shape::I32) => self.decide(usage, choice),
            (Use::Extend, Shape::I32) => self.give("i64.extend_i32_u", Value::I64(bits as u64)),
            _ => self.results.push(value_of(shape, bits)),
        }
    }

    /// Wraps the operands and the opcode, which are the last lines, so that its result picks 10 or 20.
    fn decide(&mut self, usage: Use, choice: Value) {
        let (before, after) = match usage {
            Use::Select => ("i32.const 10 i32.const 20", "select"),
            _ => ("block (result i32) i32.const 10", "br_if 0 drop i32.const 20 end"),
        };
        self.code.insert_str(self.operands_start, &format!("\n    {before}"));
        self.give(after, choice);
    }

    /// Takes a result with NaNs, and clears the bits that may be anything.
    fn take_nans(&mut self, shape: Shape, bits: u128, nans: Nans, deterministic: bool) {
        let (bits, kept) = (bits & !nans.lanes | nans.canonical, if deterministic { u128::MAX } else { !nans.open });
        let (integer, conversion) = match shape {
            Shape::F32 => (Shape::I32, "i32.reinterpret_f32 "),
            Shape::F64 => (Shape::I64, "i64.reinterpret_f64 "),
            _ => (shape, ""),
        };
        self.give(
            format!("{conversion}{} {}.and", value_of(integer, kept), type_name(integer)),
            value_of(integer, bits),
        );
    }
}
