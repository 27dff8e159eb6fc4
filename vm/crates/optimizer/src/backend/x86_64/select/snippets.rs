//! What takes a sequence of instructions comes from the block of the opcode that means the same.

use cranelift_codegen::ir::types::{F32, F64, I8X16, I32, I64};
use cranelift_codegen::ir::{Opcode as Clif, Type, Value};
use mimeo_templates::{self as templates, Arch, Class, Op as Wasm, slot};
use smallvec::SmallVec;

use super::super::encoding::Size;
use super::super::ir::{Kind, Op, Role, SnippetOperand, VReg};
use super::Selector;

/// The opcode for an instruction with these types of result and first operand.
fn equivalent(opcode: Clif, result: Type, operand: Type) -> Option<Wasm> {
    use Wasm::*;
    let is_wide = |ty| usize::from(ty == I64 || ty == F64);
    let by_result = |choices: [Wasm; 2]| [I32, I64, F32, F64].contains(&result).then(|| choices[is_wide(result)]);
    let by_both = |choices: [[Wasm; 2]; 2]| by_result(choices.map(|choices| choices[is_wide(operand)]));
    match opcode {
        Clif::Sdiv => by_result([I32DivS, I64DivS]),
        Clif::Udiv => by_result([I32DivU, I64DivU]),
        Clif::Srem => by_result([I32RemS, I64RemS]),
        Clif::Urem => by_result([I32RemU, I64RemU]),
        Clif::Rotl => by_result([I32Rotl, I64Rotl]),
        Clif::Rotr => by_result([I32Rotr, I64Rotr]),
        Clif::Fmin => by_result([F32Min, F64Min]),
        Clif::Fmax => by_result([F32Max, F64Max]),
        Clif::Fcopysign => by_result([F32Copysign, F64Copysign]),
        Clif::FcvtToSint => by_both([[I32TruncF32S, I32TruncF64S], [I64TruncF32S, I64TruncF64S]]),
        Clif::FcvtToUint => by_both([[I32TruncF32U, I32TruncF64U], [I64TruncF32U, I64TruncF64U]]),
        Clif::FcvtToSintSat => by_both([[I32TruncSatF32S, I32TruncSatF64S], [I64TruncSatF32S, I64TruncSatF64S]]),
        Clif::FcvtToUintSat => by_both([[I32TruncSatF32U, I32TruncSatF64U], [I64TruncSatF32U, I64TruncSatF64U]]),
        Clif::FcvtFromSint => by_both([[F32ConvertI32S, F32ConvertI64S], [F64ConvertI32S, F64ConvertI64S]]),
        Clif::FcvtFromUint => by_both([[F32ConvertI32U, F32ConvertI64U], [F64ConvertI32U, F64ConvertI64U]]),
        Clif::Splat if result == I8X16 => Some(I8x16Splat),
        _ => None,
    }
}

fn takes_registers(operand: &templates::Operand) -> bool {
    use templates::Role::*;
    matches!(operand.role, Input | Clobber | Inout | Out | Fresh | Temporary | Constant(_))
}

impl Selector<'_> {
    /// Says whether the instruction has such an opcode.
    pub(super) fn snippet(&mut self, opcode: Clif, value: Value, args: &[Value]) -> bool {
        let is_simple =
            matches!((opcode, args), (Clif::Rotl | Clif::Rotr, &[_, count]) if self.constant(count).is_some());
        let op = args.first().and_then(|&first| equivalent(opcode, self.type_of(value), self.type_of(first)));
        let mut forms = op.filter(|_| !is_simple).into_iter().flat_map(|op| op.forms(Arch::X86_64));
        let suits = |form: &&templates::Form| {
            form.features.iter().all(|feature| self.isa.has(feature)) && form.operands().iter().all(takes_registers)
        };
        let Some(form) = forms.find(suits) else { return false };

        let inputs: SmallVec<[VReg; 2]> = args.iter().map(|&arg| self.input(opcode, arg)).collect();
        let result = self.vreg(value);
        self.emit(|this| {
            let operands = form.operands().iter().map(|operand| this.snippet_operand(operand, &inputs, result));
            Op::Snippet(form, operands.collect())
        });
        true
    }

    fn input(&mut self, opcode: Clif, value: Value) -> VReg {
        if opcode != Clif::FcvtFromSint || self.size_of(value) >= Size::Dword {
            return self.whole(value);
        }
        let extended = self.temporary(Kind::Int32);
        self.sign_extend(extended, value);
        extended
    }

    fn snippet_operand(&mut self, operand: &templates::Operand, inputs: &[VReg], result: VReg) -> SnippetOperand {
        let input = operand.input.map(|input| inputs[usize::from(input)]);
        let (register, first_value) = match (operand.role, input) {
            (templates::Role::Input, Some(input)) => {
                (self.arg(input, operand.fixed.map_or(Role::Use, Role::UseIn)), None)
            }
            (role, _) => {
                let first_value = match role {
                    templates::Role::Constant(bits) => Some(self.pooled(bits, Size::Vector)),
                    _ => input.map(|input| self.arg(input, operand.fixed.map_or(Role::Use, Role::UseIn)).into()),
                };
                let written = match operand.class {
                    _ if operand.slot == slot::RESULT => result,
                    Class::Int => self.temporary(Kind::Int64),
                    Class::Float => self.temporary(Kind::Vector),
                };
                let anywhere = if role == templates::Role::Out { Role::Def } else { Role::DefApart };
                (self.arg(written, operand.fixed.map_or(anywhere, Role::DefIn)), first_value)
            }
        };
        SnippetOperand { slot: operand.slot, register, first_value }
    }
}
