//! The opcodes that have a block in `mimeo-templates`.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32X4, F64X2, I8X16, I32, I64};
use cranelift_codegen::ir::{self, AbiParam, Endianness, InstBuilder, MemFlagsData, Value};
use cranelift_codegen::isa::CallConv;
use mimeo_code::{HelperId, Symbol};
use mimeo_module::ValType;
use mimeo_runtime::Trap;
use mimeo_runtime::context::StoreOffset;
use mimeo_templates::{Arch, Feature, Instruction, Op, Shape, lower};

use super::Translator;
use super::context::Region;

const CANONICAL_NAN_32: u64 = 0x7fc0_0000;
const CANONICAL_NAN_64: u64 = 0x7ff8_0000_0000_0000;

impl Translator<'_, '_> {
    pub(super) fn ordinary(&mut self, Instruction { op, memarg, immediate }: Instruction) {
        let info = op.info();
        let operands = self.pop_many(info.params().len());
        let address = memarg.zip(info.access).map(|(memarg, access)| {
            let index = self.pop();
            self.access(memarg, access, index)
        });
        let result = match self.needs_helper(op) {
            true => Some(self.call_helper(op, &operands, immediate)),
            false => lower(op, &mut self.builder, &operands, immediate, address),
        };
        if let Some((mut result, shape)) = result.zip(info.result) {
            if info.arithmetic_nan && self.env.options.canonical_nans {
                result = self.canonicalize_nan(result, shape);
            }
            self.push(result);
        }
    }

    /// Whether Cranelift would call a library for the opcode, which it does without looking at the stack.
    fn needs_helper(&self, op: Op) -> bool {
        if self.isa.arch() != Arch::X86_64 || self.isa.has(Feature::Sse41) {
            return false;
        }
        match op.name().split_once('.').map_or("", |(_, operation)| operation) {
            "ceil" | "floor" | "trunc" | "nearest" => true,
            // Their lowering rounds towards zero first.
            "trunc_sat_f64x2_u_zero" | "relaxed_trunc_f64x2_u_zero" => true,
            "shuffle" | "swizzle" | "relaxed_swizzle" => !self.isa.has(Feature::Ssse3),
            _ => false,
        }
    }

    /// Calls the `eval` of an opcode that cannot trap and gives a value of its first operand's type.
    fn call_helper(&mut self, op: Op, operands: &[Value], immediate: u128) -> Value {
        let (here, limit) =
            (self.ins().get_stack_pointer(I64), self.store_field(I64, Region::Runtime, StoreOffset::STACK_LIMIT));
        let is_full = self.ins().icmp(IntCC::UnsignedLessThan, here, limit);
        self.trap_if(is_full, Trap::StackOverflow);

        // The address of a stack slot could outlive a later call, in which a continuation moves the frame.
        let store = self.store_context();
        let cells = self.ins().iadd_imm_s(store, i64::from(StoreOffset::overflow(0).0));
        let immediate = op.info().immediate.map(|_| self.vector(immediate));
        for (index, &value) in operands.iter().chain(&immediate).enumerate() {
            self.store(Region::Call, value, cells, (index * size_of::<u128>()) as i32);
        }
        let (params, returns) = (vec![AbiParam::new(I64)], vec![AbiParam::new(I32)]);
        let signature = self.signature_ref(ir::Signature { params, returns, call_conv: CallConv::SystemV });
        let helper = self.func_ref_of(Symbol::HelperCell(HelperId::of(op)), signature);
        self.ins().call(helper, &[cells]);
        self.load(self.type_of(operands[0]), Region::Call, cells, 0)
    }

    fn canonicalize_nan(&mut self, value: Value, shape: Shape) -> Value {
        let (lane, bits, lanes) = match shape {
            Shape::F32 | Shape::F32x4 => (ValType::F32, CANONICAL_NAN_32, F32X4),
            _ => (ValType::F64, CANONICAL_NAN_64, F64X2),
        };
        let nan = self.bits(lane, bits);
        if !shape.is_vector() {
            let is_nan = self.ins().fcmp(FloatCC::Unordered, value, value);
            return self.ins().select(is_nan, nan, value);
        }
        let little = MemFlagsData::new().with_endianness(Endianness::Little);
        let floats = self.ins().bitcast(lanes, little, value);
        let (is_nan, nans) = (self.ins().fcmp(FloatCC::Unordered, floats, floats), self.ins().splat(lanes, nan));
        let [mask, nans] = [is_nan, nans].map(|vector| self.ins().bitcast(I8X16, little, vector));
        self.ins().bitselect(mask, nans, value)
    }
}
