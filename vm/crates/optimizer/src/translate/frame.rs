//! The entry, locals and exit of one function, whether it is the outermost or has been inlined.

use std::rc::Rc;

use cranelift_codegen::ir::{InstBuilder, SourceLoc, Value};
use cranelift_frontend::Variable;
use mimeo_code::abi;
use mimeo_code::tables::{InlinedPosition, Position};
use mimeo_module::{DefinedFuncIndex, ModuleOffset, Signature, ValType};

use super::control::Kind;
use super::suspension::StateId;
use super::values::{Values, ir_type};
use super::{ScopeId, Translator};
use crate::body::Body;

#[derive(Clone, Copy)]
pub enum Local {
    /// Nothing reads it.
    Unused,
    /// Nothing writes it, so what is known about its first value stays known.
    Fixed(Value),
    Variable(Variable),
}

pub struct FunctionState<'a> {
    pub func: DefinedFuncIndex,
    pub body: Rc<Body<'a>>,
    /// The index of the next operator.
    pub next: usize,
    /// The offset of the current operator.
    pub offset: ModuleOffset,
    pub locals: Vec<Local>,
    /// Where the body is in the stack of constructs.
    pub body_construct: usize,
    /// The call that a backtrace shows above this frame. With none, this frame is the machine's own.
    pub caller: Option<Position>,
    /// The `try` around that call.
    pub outer_scope: Option<ScopeId>,
    /// In suspendable code, the values that wait during that call.
    pub outer_state: Option<StateId>,
    /// The functions into which this one has been inlined.
    pub ancestors: Vec<DefinedFuncIndex>,
    /// In deterministic mode, how many calls may nest inside this one.
    pub depth_left: Option<Value>,
    /// What one count of the body is, as a share of all the counts of the outermost; 0 if that is not known.
    pub share_of_a_count: f64,
}

impl<'a> FunctionState<'a> {
    pub fn outermost(func: DefinedFuncIndex, body: Rc<Body<'a>>) -> Self {
        Self {
            share_of_a_count: Some(body.odds.total())
                .filter(|&total| total > 0)
                .map_or(0.0, |total| 1.0 / total as f64),
            func,
            body,
            next: 0,
            offset: ModuleOffset(0),
            locals: Vec::new(),
            body_construct: 0,
            caller: None,
            outer_scope: None,
            outer_state: None,
            ancestors: Vec::new(),
            depth_left: None,
        }
    }

    pub fn is_inlined(&self) -> bool {
        !self.ancestors.is_empty()
    }
}

impl<'a> Translator<'a, '_> {
    pub(super) fn own_signature(&self) -> &'a Signature {
        self.module.func_signature(self.module.func_index(self.frame.func))
    }

    /// Starts the current frame's operator at `offset`.
    pub(super) fn move_to(&mut self, offset: ModuleOffset) {
        self.attribute_to(offset);
        if self.reachable {
            let body = self.frame.body.clone();
            for local in body.cleared_at(offset) {
                let zero = self.zero(body.locals[local as usize].ty);
                self.local_set(local, zero);
            }
        }
    }

    /// Attributes the instructions that follow to the current frame's code at `offset`.
    pub(super) fn attribute_to(&mut self, offset: ModuleOffset) {
        self.frame.offset = offset;
        let mut position = Position::at(offset);
        if self.frame.is_inlined() {
            position = Position::inlined(self.metadata.inlined.len());
            self.metadata.inlined.push(InlinedPosition { offset, caller: self.frame.caller.into() });
        }
        self.set_position(position);
    }

    pub(super) fn position(&self) -> Position {
        Position(self.builder.srcloc().bits())
    }

    pub(super) fn set_position(&mut self, position: Position) {
        self.builder.set_srcloc(SourceLoc::new(position.0));
    }

    /// The parameters of the machine's function.
    pub(super) fn entry_params(&self) -> Values {
        let entry = self.builder.func.layout.entry_block().expect("the entry has an instruction");
        self.builder.block_params(entry).into()
    }

    pub(super) fn enter_at_start(&mut self) {
        let types = &self.own_signature().params;
        let arguments = self.receive(types, abi::params(types), &self.entry_params());
        self.load_fuel();
        self.enter_frame(&arguments);
    }

    pub(super) fn enter_frame(&mut self, arguments: &[Value]) {
        self.attribute_to(self.module.bodies[self.frame.func].start);
        self.count_call();
        let options = self.env.options;
        if !options.suspendable {
            self.poll();
        }
        self.define_locals(|this, index, ty| arguments.get(index).copied().unwrap_or_else(|| this.zero(ty)));
        self.open_body();
        // A request to suspend may wait for the next poll, which is never far from a leaf or an inlined call.
        let may_go_on_for_long = self.frame.body.has_calls && !self.frame.is_inlined();
        if options.suspendable && (options.fuel || options.epoch_polls || may_go_on_for_long) {
            self.poll();
        }
    }

    pub(super) fn open_body(&mut self) {
        self.frame.body_construct = self.control.len();
        self.open(Kind::Body, &[], &self.own_signature().results);
    }

    pub(super) fn define_locals(&mut self, mut first_value: impl FnMut(&mut Self, usize, ValType) -> Value) {
        let body = self.frame.body.clone();
        let locals = body.locals.iter().enumerate().map(|(index, local)| {
            if !local.is_read {
                return Local::Unused;
            }
            let value = first_value(self, index, local.ty);
            self.budget.managed_locals += usize::from(local.ty.is_managed());
            if !local.is_written {
                return Local::Fixed(value);
            }
            let variable = self.new_variable(local.ty);
            self.builder.def_var(variable, value);
            Local::Variable(variable)
        });
        self.frame.locals = locals.collect();
    }

    fn new_variable(&mut self, ty: ValType) -> Variable {
        if let Some(spare) = self.spare_variables.get_mut(&(ir_type(ty), ty.is_managed())).and_then(Vec::pop) {
            return spare;
        }
        self.budget.variables += 1;
        let variable = self.builder.declare_var(ir_type(ty));
        if ty.is_managed() {
            self.builder.declare_var_needs_stack_map(variable);
        }
        variable
    }

    /// Lets later frames reuse the variables of one that has ended, as each costs memory in every block.
    pub(super) fn release_variables(&mut self, frame: &FunctionState<'_>) {
        for (local, usage) in frame.locals.iter().zip(&frame.body.locals) {
            self.budget.managed_locals -= usize::from(usage.is_read && usage.ty.is_managed());
            if let Local::Variable(variable) = *local {
                self.spare_variables.entry((ir_type(usage.ty), usage.ty.is_managed())).or_default().push(variable);
            }
        }
    }

    pub(super) fn local_get(&mut self, index: u32) -> Value {
        let value = match self.frame.locals[index as usize] {
            Local::Fixed(value) => value,
            Local::Variable(variable) => self.builder.use_var(variable),
            Local::Unused => unreachable!("the local is read"),
        };
        self.typed(value, self.frame.body.locals[index as usize].ty)
    }

    pub(super) fn local_set(&mut self, index: u32, value: Value) {
        if let Local::Variable(variable) = self.frame.locals[index as usize] {
            self.builder.def_var(variable, value);
        }
    }

    /// The bookkeeping of a return or a tail call. Doing it twice does no harm.
    pub(super) fn leave_frame(&mut self) {
        self.store_fuel();
        self.uncount_call();
    }

    /// Ends the frame with the results that are on the stack.
    pub(super) fn return_(&mut self) {
        if self.frame.is_inlined() {
            return self.jump_to(self.frame.body_construct);
        }
        self.leave_frame();
        let types = &self.own_signature().results;
        let results = self.top(types.len());
        let in_registers = self.send(&results, abi::results(types));
        self.ins().return_(&in_registers);
        self.reachable = false;
    }
}
