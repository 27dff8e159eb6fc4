//! Counts fuel and call depth exactly as the other tiers do, whatever is inlined.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Signature, Value};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, Variable};
use mimeo_code::{Stub, Symbol};
use mimeo_runtime::Trap;
use mimeo_runtime::context::{ContextOffset, StoreOffset};

use super::Translator;
use super::calls::Callee;
use super::context::Region;

pub struct Fuel {
    left: Variable,
    /// Opcodes since the last branch that have not been taken from `left`.
    pending: u64,
}

impl Fuel {
    pub fn declare(builder: &mut FunctionBuilder<'_>) -> Self {
        Self { left: builder.declare_var(I64), pending: 0 }
    }
}

impl Translator<'_, '_> {
    pub(super) fn count_opcode(&mut self) {
        if self.reachable {
            self.charge_fuel(1);
        }
    }

    pub(super) fn charge_fuel(&mut self, units: u64) {
        if let Some(fuel) = &mut self.fuel {
            fuel.pending += units;
        }
    }

    /// Brings the variable up to date, as it must be on every edge that leaves straight-line code.
    pub(super) fn settle_fuel(&mut self) {
        if let Some(fuel) = self.fuel.as_mut().filter(|fuel| fuel.pending > 0) {
            let before = self.builder.use_var(fuel.left);
            let after = self.builder.ins().iadd_imm_s(before, -std::mem::take(&mut fuel.pending).cast_signed());
            self.builder.def_var(fuel.left, after);
        }
    }

    /// Drops the count of opcodes that led to a trap, which reports the count that was last stored.
    pub(super) fn discard_fuel(&mut self) {
        if let Some(fuel) = &mut self.fuel {
            fuel.pending = 0;
        }
    }

    pub(super) fn store_fuel(&mut self) {
        self.settle_fuel();
        if let Some(fuel) = &self.fuel {
            let left = self.builder.use_var(fuel.left);
            self.set_store_field(Region::Limits, StoreOffset::FUEL, left);
        }
    }

    pub(super) fn load_fuel(&mut self) {
        if let Some(Fuel { left: variable, .. }) = self.fuel {
            let left = self.store_field(I64, Region::Limits, StoreOffset::FUEL);
            self.builder.def_var(variable, left);
            self.fuel = Some(Fuel { left: variable, pending: 0 });
        }
    }

    /// Traps if all the fuel has run out, as the runtime does in a bulk operation. The count has just been stored.
    pub(super) fn test_fuel(&mut self) {
        if let Some(fuel) = &self.fuel {
            let counted = self.builder.use_var(fuel.left);
            let reserve = self.store_field(I64, Region::Runtime, StoreOffset::FUEL_RESERVE);
            let left = self.ins().iadd(counted, reserve);
            let is_spent = self.ins().icmp_imm_s(IntCC::SignedLessThan, left, 0);
            self.trap_if(is_spent, Trap::OutOfFuel);
        }
    }

    /// Lets the host act if it has asked to, or if the count of fuel, which has just been stored or loaded, is negative.
    pub(super) fn poll(&mut self) {
        let options = self.env.options;
        if self.fuel.is_none() && !options.epoch_polls && !options.suspendable {
            return;
        }
        let state = self.frame_state();
        let (is_due, done, cold) = (self.new_block(), self.new_block(), self.cold);
        if let Some(fuel) = &self.fuel {
            let left = self.builder.use_var(fuel.left);
            let has_fuel = self.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, left, 0);
            self.continue_if(has_fuel, is_due);
        }
        if options.epoch_polls || options.suspendable {
            // No earlier load can stand in for this one, as the call below lies on a path from each.
            let request = match options.suspendable {
                true => self.attention(),
                false => self.store_field(I32, Region::Limits, StoreOffset::POLL_REQUESTED),
            };
            let is_unwanted = self.ins().icmp_imm_u(IntCC::Equal, request, 0);
            self.continue_if(is_unwanted, is_due);
        }
        self.ins().jump(done, &[]);

        self.continue_in(is_due, true);
        let signature = self.signature_ref(Signature::new(CallConv::PreserveAll));
        self.emit_call(Callee::Symbol(Symbol::StubCell(Stub::Poll)), signature, &[], None);
        self.unwind_if_asked(state);
        self.load_fuel();
        self.ins().jump(done, &[]);
        self.continue_in(done, cold);
    }

    /// What is not zero while the host wants a poll, if it can. It is read anew even in a cycle that has no call.
    pub(super) fn poll_request_in_a_cycle(&mut self) -> Option<Value> {
        let (base, offset) = match self.env.options {
            options if options.suspendable => (self.pinned, ContextOffset::ATTENTION.0),
            options if options.epoch_polls => (self.store_context(), StoreOffset::POLL_REQUESTED.0),
            _ => return None,
        };
        let (address, flags) = (self.ins().iadd_imm_s(base, i64::from(offset)), self.regions.flags(Region::Limits));
        Some(self.ins().atomic_load(I32, flags, address))
    }

    /// Counts the entry of the current frame against the limit on call depth.
    pub(super) fn count_call(&mut self) {
        self.adopt_call();
        if let Some(outside) = self.frame.depth_left {
            let inside = self.ins().iadd_imm_s(outside, -1);
            let is_too_deep = self.ins().icmp_imm_s(IntCC::SignedLessThan, inside, 0);
            self.trap_if(is_too_deep, Trap::StackOverflow);
            self.frame.depth_left = Some(inside);
            self.restore_depth();
        }
    }

    /// Takes over a call that has been counted already.
    pub(super) fn adopt_call(&mut self) {
        if self.env.options.deterministic {
            self.frame.depth_left = Some(self.store_field(I32, Region::Limits, StoreOffset::DEPTH_LEFT));
        }
    }

    /// Makes the current frame the innermost that is counted.
    pub(super) fn restore_depth(&mut self) {
        if let Some(inside) = self.frame.depth_left {
            self.set_store_field(Region::Limits, StoreOffset::DEPTH_LEFT, inside);
        }
    }

    pub(super) fn uncount_call(&mut self) {
        if let Some(inside) = self.frame.depth_left {
            let outside = self.ins().iadd_imm_s(inside, 1);
            self.set_store_field(Region::Limits, StoreOffset::DEPTH_LEFT, outside);
        }
    }
}
