//! The steps that the `clif`s of vector opcodes share. Each builds a pattern that Cranelift's back ends look for.

use super::prelude::*;

impl Lowering<'_, '_> {
    /// The opcode's result with the low part of `value` in every lane.
    pub fn splat(&mut self, value: Value) -> Value {
        let vector = self.result_type();
        let lane = self.as_lane_of(vector, value);
        self.ins().splat(vector, lane)
    }

    /// The opcode's lane of `vector`.
    pub fn extract(&mut self, vector: Value) -> Value {
        let lane = self.lane();
        self.ins().extractlane(vector, lane)
    }

    /// `vector` with the low part of `value` in the opcode's lane.
    pub fn replace(&mut self, vector: Value, value: Value) -> Value {
        let (lane, value) = (self.lane(), self.as_lane_of(self.type_of(vector), value));
        self.ins().insertlane(vector, value, lane)
    }

    /// The bytes of `a` and `b` that the opcode's mask names.
    pub fn shuffle(&mut self, a: Value, b: Value) -> Value {
        let mask = self.builder.func.dfg.immediates.push(self.immediate.to_le_bytes().as_slice().into());
        self.ins().shuffle(a, b, mask)
    }

    /// The lanes of `a` where `condition` holds between the two, and those of `b` elsewhere.
    pub fn first_where(&mut self, condition: FloatCC, a: Value, b: Value) -> Value {
        // Only `<` is recognized as a minimum or a maximum.
        let holds = match condition {
            FloatCC::GreaterThan => self.ins().fcmp(FloatCC::LessThan, b, a),
            _ => self.ins().fcmp(condition, a, b),
        };
        let mask = self.cast(self.type_of(a), holds);
        self.ins().bitselect(mask, a, b)
    }

    /// The product of `a` and `b`, each after the instruction `widen`.
    pub fn wide_product(&mut self, widen: Opcode, a: Value, b: Value) -> Value {
        let [a, b] = [a, b].map(|narrow| {
            let lanes = self.type_of(narrow);
            let (inst, dfg) = self.ins().Unary(widen, lanes, narrow);
            dfg.first_result(inst)
        });
        self.ins().imul(a, b)
    }

    /// The widened products of the low lanes, and of the high ones.
    pub fn signed_products(&mut self, a: Value, b: Value) -> [Value; 2] {
        [Opcode::SwidenLow, Opcode::SwidenHigh].map(|widen| self.wide_product(widen, a, b))
    }

    /// The saturated sums of neighbouring products.
    pub fn saturating_dot(&mut self, a: Value, b: Value) -> Value {
        let [low, high] = self.signed_products(a, b).map(|products| self.signed_pair_sums(products));
        self.ins().snarrow(low, high)
    }

    pub fn signed_pair_sums(&mut self, a: Value) -> Value {
        let (low, high) = (self.ins().swiden_low(a), self.ins().swiden_high(a));
        self.ins().iadd_pairwise(low, high)
    }

    pub fn unsigned_pair_sums(&mut self, a: Value) -> Value {
        let (low, high) = (self.ins().uwiden_low(a), self.ins().uwiden_high(a));
        self.ins().iadd_pairwise(low, high)
    }

    /// Two saturated `i32`s, then zeros.
    pub fn truncate_f64x2_signed(&mut self, a: Value) -> Value {
        let (wide, zeros) = (self.ins().fcvt_to_sint_sat(I64X2, a), self.zeros(I64X2));
        self.ins().snarrow(wide, zeros)
    }

    /// Two saturated `u32`s, then zeros.
    pub fn truncate_f64x2_unsigned(&mut self, a: Value) -> Value {
        let (wide, zeros) = (self.ins().fcvt_to_uint_sat(I64X2, a), self.zeros(I64X2));
        self.ins().uunarrow(wide, zeros)
    }

    fn zeros(&mut self, vector: Type) -> Value {
        let constant = self.builder.func.dfg.constants.insert([0; 16].as_slice().into());
        self.ins().vconst(vector, constant)
    }

    fn as_lane_of(&mut self, vector: Type, value: Value) -> Value {
        let lane = vector.lane_type();
        if self.type_of(value) == lane { value } else { self.ins().ireduce(lane, value) }
    }
}
