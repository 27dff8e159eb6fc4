//! The calling convention, and calls whose target is known.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{
    self, AbiParam, BlockArg, ExceptionTableData, ExceptionTableItem, ExceptionTag, ExtFuncData, ExternalName,
    InstBuilder, UserExternalName, Value,
};
use cranelift_codegen::isa::CallConv;
use mimeo_code::abi::{self, Place};
use mimeo_code::tables::Position;
use mimeo_code::{RuntimeCall, Stub, Symbol, Warmth};
use mimeo_module::{DefinedFuncIndex, FuncIndex, ModuleOffset, Signature, ValType};
use mimeo_runtime::context::{ContextOffset, StoreOffset};
use smallvec::SmallVec;

use super::context::Region;
use super::frame::FunctionState;
use super::suspension::StateId;
use super::values::{Values, ir_type};
use super::{ScopeId, Translator};
use crate::Refusal;

/// Where a callee's frame goes.
#[derive(Clone, Copy)]
pub struct Site {
    /// The call that a backtrace shows above the callee. With none, the callee replaces the machine's frame.
    pub caller: Option<Position>,
    /// The `try` that sees the callee's exceptions.
    pub scope: Option<ScopeId>,
    /// The instruction, if it is a tail call.
    pub tail_call: Option<ModuleOffset>,
    /// In suspendable code, the values of the frames that wait for the callee.
    pub state: Option<StateId>,
}

#[derive(Clone, Copy)]
pub enum Callee {
    Symbol(Symbol),
    Address(Value),
}

/// The signature of the values that travel in registers.
pub fn signature(params: &[ValType], results: &[ValType]) -> ir::Signature {
    fn in_registers(types: &[ValType], places: impl Iterator<Item = Place>) -> Vec<AbiParam> {
        let placed = types.iter().zip(places).filter(|(_, place)| !matches!(place, Place::Overflow(_)));
        placed.map(|(&ty, _)| AbiParam::new(ir_type(ty))).collect()
    }
    let (params, returns) = (in_registers(params, abi::params(params)), in_registers(results, abi::results(results)));
    ir::Signature { params, returns, call_conv: CallConv::Tail }
}

impl Translator<'_, '_> {
    /// Stores the values that travel in the overflow area, and gives the others.
    pub(super) fn send(&mut self, values: &[Value], places: impl Iterator<Item = Place>) -> Values {
        let mut in_registers = Values::new();
        for (&value, place) in values.iter().zip(places) {
            match place {
                Place::Overflow(cell) => self.set_store_field(Region::Call, StoreOffset::overflow(cell), value),
                Place::Int(_) | Place::Float(_) => in_registers.push(value),
            }
        }
        in_registers
    }

    /// Joins the values that came in registers with those in the overflow area.
    pub(super) fn receive(
        &mut self,
        types: &[ValType],
        places: impl Iterator<Item = Place>,
        in_registers: &[Value],
    ) -> Values {
        let mut in_registers = in_registers.iter();
        let receive = |(&ty, place)| {
            let value = match place {
                Place::Overflow(cell) => self.store_field(ir_type(ty), Region::Call, StoreOffset::overflow(cell)),
                Place::Int(_) | Place::Float(_) => *in_registers.next().expect("the signature has it"),
            };
            self.typed(value, ty)
        };
        types.iter().zip(places).map(receive).collect()
    }

    /// Translates a call instruction, of which `call` makes the transfer and leaves the results on the stack.
    pub(super) fn call_instruction(
        &mut self,
        is_tail: bool,
        call: impl FnOnce(&mut Self, Site) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        if !is_tail {
            self.store_fuel();
            let state = self.frame_state();
            return call(self, Site { caller: Some(self.position()), scope: self.scope, tail_call: None, state });
        }
        // In a frame that was inlined at an ordinary call, this is a call from that frame's caller.
        self.leave_frame();
        let FunctionState { caller, outer_scope: scope, outer_state: state, offset, .. } = self.frame;
        call(self, Site { caller, scope, tail_call: Some(offset), state })?;
        if self.reachable {
            self.return_();
        }
        Ok(())
    }

    pub(super) fn call(&mut self, func: FuncIndex, is_tail: bool) -> Result<(), Refusal> {
        let arguments = self.pop_many(self.module.func_signature(func).params.len());
        self.call_instruction(is_tail, |this, site| this.call_known(func, &arguments, site))
    }

    pub(super) fn call_known(&mut self, func: FuncIndex, arguments: &[Value], site: Site) -> Result<(), Refusal> {
        let signature = self.module.func_signature(func);
        let symbol = match self.module.defined(func) {
            Some(defined) => {
                if let Some(body) = self.body_to_inline(defined) {
                    return self.inline(defined, body, arguments, site);
                }
                if self.request.profile.warmth(defined) == Warmth::NeverRan {
                    self.mark_cold();
                }
                self.route_to(defined)
            }
            None => {
                let index = self.i32(func.0);
                self.store(Region::Call, index, self.pinned, ContextOffset::CALLEE.0);
                Symbol::StubCell(Stub::Import)
            }
        };
        self.call_guest(Callee::Symbol(symbol), signature, arguments, site);
        Ok(())
    }

    /// The quickest way to a function's best code.
    fn route_to(&self, func: DefinedFuncIndex) -> Symbol {
        let is_recursive = func == self.request.func && self.request.header.is_none();
        if is_recursive || self.request.profile.is_optimized(func) { Symbol::Code(func) } else { Symbol::Slot(func) }
    }

    /// Notes that the current block, and whatever only it leads to, has never run.
    fn mark_cold(&mut self) {
        let block = self.builder.current_block().expect("control can get here");
        if self.builder.func.layout.entry_block() != Some(block) {
            self.builder.set_cold_block(block);
            self.cold = true;
        }
    }

    /// Calls code with a guest's signature, and pushes its results unless it replaces the frame.
    pub(super) fn call_guest(&mut self, callee: Callee, ty: &Signature, arguments: &[Value], site: Site) {
        let signature = self.signature_ref(signature(&ty.params, &ty.results));
        let arguments = self.send(arguments, abi::params(&ty.params));
        let Some(position) = site.caller else {
            match callee {
                Callee::Symbol(symbol) => {
                    let func = self.func_ref_of(symbol, signature);
                    self.ins().return_call(func, &arguments)
                }
                Callee::Address(address) => self.ins().return_call_indirect(signature, address, &arguments),
            };
            self.reachable = false;
            return;
        };
        let own_position = self.position();
        self.set_position(position);
        let in_registers = self.emit_call(callee, signature, &arguments, site.scope);
        self.set_position(own_position);
        self.unwind_if_asked(site.state);
        let results = self.receive(&ty.results, abi::results(&ty.results), &in_registers);
        self.stack.extend(results);
        self.load_fuel();
    }

    /// Calls the runtime, and gives its 64-bit result.
    pub(super) fn call_runtime(&mut self, call: RuntimeCall, operands: &[Value], immediates: &[u64]) -> Value {
        let mut arguments: Values = operands.iter().map(|&operand| self.widen(operand)).collect();
        arguments.extend(immediates.iter().map(|&immediate| self.i64(immediate)));
        debug_assert_eq!(arguments.len(), call.param_count());
        if call.charges_fuel() {
            self.store_fuel();
        }
        let signature = self.signature_ref(signature(&[ValType::I64; 6][..arguments.len()], &[ValType::I64]));
        let stub = Stub::runtime(call, immediates, &self.env.options);
        let callee = Callee::Symbol(Symbol::StubCell(stub));
        let result =
            self.emit_call(callee, signature, &arguments, self.scope.filter(|_| call == RuntimeCall::Throw))[0];
        if call.charges_fuel() {
            self.load_fuel();
        }
        debug_assert_eq!(self.type_of(result), I64);
        result
    }

    pub(super) fn emit_call(
        &mut self,
        callee: Callee,
        signature: ir::SigRef,
        arguments: &[Value],
        scope: Option<ScopeId>,
    ) -> Values {
        self.budget.waiting_operands += self.stack.len();
        self.budget.stack_map_entries += self.budget.managed_locals + self.facts.field_count();
        self.budget.guarded_calls += usize::from(scope.is_some());
        let Some(scope) = scope else {
            let call = match callee {
                Callee::Symbol(symbol) => {
                    let func = self.func_ref_of(symbol, signature);
                    self.ins().call(func, arguments)
                }
                Callee::Address(address) => self.ins().call_indirect(signature, address, arguments),
            };
            return self.builder.inst_results(call).into();
        };

        let (next, dispatch) = (self.new_block(), self.dispatch_block(scope));
        let returns = self.builder.func.dfg.signatures[signature].returns.clone();
        let results = returns.iter().map(|result| self.builder.append_block_param(next, result.value_type)).collect();
        let dfg = &mut self.builder.func.dfg;
        let returned: SmallVec<[_; 4]> = (0..returns.len() as u32).map(BlockArg::TryCallRet).collect();
        let normal = dfg.block_call(next, &returned);
        let thrown = dfg.block_call(dispatch, &[BlockArg::TryCallExn(0)]);
        let edges = [ExceptionTableItem::Tag(ExceptionTag::from_u32(scope.0), thrown)];
        let table = dfg.exception_tables.push(ExceptionTableData::new(signature, normal, edges));
        match callee {
            Callee::Symbol(symbol) => {
                let func = self.func_ref_of(symbol, signature);
                self.ins().try_call(func, arguments, table)
            }
            Callee::Address(address) => self.ins().try_call_indirect(address, arguments, table),
        };
        self.continue_in(next, self.cold);
        results
    }

    pub(super) fn signature_ref(&mut self, signature: ir::Signature) -> ir::SigRef {
        *self
            .signatures
            .entry(signature)
            .or_insert_with_key(|signature| self.builder.import_signature(signature.clone()))
    }

    pub(super) fn func_ref_of(&mut self, symbol: Symbol, signature: ir::SigRef) -> ir::FuncRef {
        *self.callees.entry((symbol, signature)).or_insert_with(|| {
            let id = self.metadata.symbols.push(symbol);
            let name = self.builder.func.declare_imported_user_function(UserExternalName::new(0, id.0));
            debug_assert_eq!(name.as_u32(), id.0);
            let colocated = matches!(symbol, Symbol::Code(_));
            self.builder.import_function(ExtFuncData {
                name: ExternalName::User(name),
                signature,
                colocated,
                patchable: false,
            })
        })
    }
}
