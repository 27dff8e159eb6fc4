//! Loads and stores at an address that has been worked out, in whichever mode the architecture has for it.

use mimeo_code::RegSet;
use mimeo_runtime::Trap;
use mimeo_templates::{AddressMode, Op, Reg};

use super::backend::Backend;
use super::function::Function;
use super::plan::{AccessSteps, Choice, Lowering, Plan, Step};
use super::value::{Place, Ty, Value};

/// The sum of a base, an index if there is one, and a displacement.
#[derive(Clone, Copy)]
pub struct Address {
    /// If it is the scratch register, nothing may be pushed before the access.
    pub base: Reg,
    pub index: Option<Reg>,
    pub displacement: i32,
    /// The registers to free after the access.
    pub owned: RegSet,
}

impl Address {
    pub fn at(base: Reg, displacement: i32) -> Self {
        Self { base, index: None, displacement, owned: RegSet::EMPTY }
    }

    /// An address that takes over the register of `index`.
    #[inline(always)]
    pub fn indexed(base: Reg, index: Value, displacement: i32) -> Self {
        Self { base, index: Some(index.reg()), displacement, owned: index.owned() }
    }

    /// The same address, for an access after which it is used again.
    pub fn borrowed(self) -> Self {
        Self { owned: RegSet::EMPTY, ..self }
    }

    /// Whether `mode` takes it with no more than adding the index to the base.
    pub fn fits<B: Backend>(&self, mode: AddressMode) -> bool {
        mode.displacement.fit(self.displacement.into()).is_some()
            && (!mode.indexed || self.index.or(B::NO_INDEX).is_some())
    }
}

impl Plan {
    #[inline(always)]
    pub fn access(&self) -> &AccessSteps {
        let Lowering::Access(steps) = &self.lowering else {
            unreachable!("a plain access has a simple form on every processor")
        };
        steps
    }
}

impl<B: Backend> Function<'_, B> {
    /// Loads into `to`, which may be a register of the address. A fault is `trap`.
    #[inline(always)]
    pub fn emit_load(&mut self, plan: &Plan, to: Reg, address: Address, trap: Option<Trap>) {
        self.emit_access(&plan.access().register, address, trap, to, 0);
    }

    /// `value` in a place that a store can take it from.
    #[inline(always)]
    pub fn storable(&mut self, plan: &Plan, value: Value) -> Value {
        if value.is(Place::Constant) && plan.access().constants.holds(value.bits()) {
            value
        } else {
            self.in_register(value)
        }
    }

    /// Stores a [storable](Self::storable) value, and frees its register.
    #[inline(always)]
    pub fn emit_store(&mut self, plan: &Plan, value: Value, address: Address, trap: Option<Trap>) {
        let steps = plan.access();
        let choice = std::hint::select_unpredictable(value.is(Place::Constant), &steps.constant, &steps.register);
        self.emit_access(choice, address, trap, value.reg(), value.bits());
        self.release(value);
    }

    #[inline(always)]
    fn emit_access(&mut self, choice: &Choice, address: Address, trap: Option<Trap>, reg: Reg, constant: i32) {
        let (step, base, index, displacement) = match (choice.pick(address.displacement), address.index.or(B::NO_INDEX))
        {
            (Some(step), Some(index)) if step.indexed => (step, address.base, index, address.displacement),
            _ => self.pick_slowly(choice, address),
        };
        if let Some(trap) = trap {
            self.note_trap(trap);
        }
        step.snippet.emit(&mut self.asm.code, &[reg, base, reg, index], &[constant.into(), displacement.into()]);
        self.stack.free = self.stack.free.union(address.owned);
    }

    #[inline(never)]
    fn pick_slowly<'c>(&mut self, choice: &'c Choice, address: Address) -> (&'c Step, Reg, Reg, i32) {
        let step = choice.widest();
        let fits = step.range.holds(address.displacement);
        let (base, index, displacement) = self.reshape(address, step.indexed, fits);
        (step, base, index, displacement)
    }

    /// The base, index and displacement that `mode` takes for `address`.
    pub fn legalize(&mut self, address: Address, mode: AddressMode) -> (Reg, Reg, i32) {
        self.reshape(address, mode.indexed, mode.displacement.fit(address.displacement.into()).is_some())
    }

    /// Adds to the base, in the scratch register, whichever parts of the address an instruction cannot take.
    fn reshape(&mut self, address: Address, indexed: bool, displacement_fits: bool) -> (Reg, Reg, i32) {
        let Address { mut base, mut index, mut displacement, .. } = address;
        if !displacement_fits {
            self.compute(Op::I64Add, B::SCRATCH, base, displacement);
            (base, displacement) = (B::SCRATCH, 0);
        }
        if let Some(index) = index.take_if(|_| !indexed) {
            self.compute(Op::I64Add, B::SCRATCH, base, index);
            base = B::SCRATCH;
        }
        let index = index.or(B::NO_INDEX).unwrap_or_else(|| {
            if indexed {
                B::constant(&mut self.asm, B::SPARE, 0);
            }
            B::SPARE
        });
        (base, index, displacement)
    }

    /// The same address in no register but the scratch one.
    pub fn fold_address(&mut self, address: Address) -> Address {
        let (base, _, displacement) = self.reshape(address, false, true);
        self.stack.free = self.stack.free.union(address.owned);
        Address::at(base, displacement)
    }
}

/// The opcodes that load and store a whole value.
pub fn plain_access(ty: Ty) -> (Op, Op) {
    match ty {
        Ty::I32 | Ty::Managed => (Op::I32Load, Op::I32Store),
        Ty::I64 => (Op::I64Load, Op::I64Store),
        Ty::F32 => (Op::F32Load, Op::F32Store),
        Ty::F64 => (Op::F64Load, Op::F64Store),
        Ty::V128 => (Op::V128Load, Op::V128Store),
    }
}
