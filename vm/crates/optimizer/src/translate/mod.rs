//! Translates a function, with the callees that it inlines, to Cranelift IR in one pass.

mod array_ranges;
mod arrays;
mod branches;
mod bulk;
mod calls;
mod casts;
mod context;
mod continuations;
mod control;
mod exceptions;
mod facts;
mod frame;
mod indirect;
mod inline;
mod limits;
mod loop_entry;
mod memory;
mod operators;
mod ordinary;
mod structs;
mod suspension;
mod switch;
mod tables;
mod values;
mod wide;

use std::rc::Rc;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, Function, InstBuilder, UserFuncName, Value};
use cranelift_entity::{EntitySet, PrimaryMap};
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder, FunctionBuilderContext, Variable};
use mimeo_code::tables::InlinedPosition;
use mimeo_code::{ModuleEnv, Symbol};
use mimeo_module::statistics::Statistics;
use mimeo_module::{DefinedFuncIndex, Module, indices};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::context::Region;
use self::context::Regions;
use self::control::Construct;
pub use self::exceptions::Scope;
use self::facts::Facts;
use self::frame::FunctionState;
use self::limits::Fuel;
use self::suspension::States;
use super::backend::{IsaOptions, Weights};
use super::body::Body;
use super::budget::Budget;
use super::constants::Constants;
use super::{Refusal, Request};

indices! {
    /// Something that the function calls.
    SymbolId;
    /// A `try` or a `try_table`.
    ScopeId;
}

/// What the numbers in a function's IR stand for.
#[derive(Default)]
pub struct Metadata {
    pub symbols: PrimaryMap<SymbolId, Symbol>,
    pub scopes: PrimaryMap<ScopeId, Scope>,
    pub inlined: Vec<InlinedPosition>,
    pub statistics: Statistics,
}

pub fn translate(request: &Request<'_>, isa: IsaOptions) -> Result<(Function, Weights, Metadata), Refusal> {
    let module = &request.env.module;
    Budget::check_body(module.bodies[request.func].len)?;
    let body = Rc::new(Body::decode(request, request.func)?);
    let resumption = request.header.map(|header| loop_entry::survey(request, isa, &body, header)).transpose()?;

    let (mut function, mut context) = (empty_function(request), FunctionBuilderContext::new());
    let mut translator = Translator::new(request, isa, body, FunctionBuilder::new(&mut function, &mut context));
    match resumption {
        Some(resumption) => translator.enter_at_loop(&resumption),
        None => translator.enter_at_start(),
    }
    translator.translate_until(usize::MAX)?;
    translator.finish_unwinding()?;

    let Translator { builder, metadata, budget, weights, .. } = translator;
    let clauses = metadata.scopes.values().flat_map(|scope| &scope.tags);
    budget.check_handlers(clauses.clone().collect::<FxHashSet<_>>().len(), clauses.count() + metadata.scopes.len())?;
    builder.finalize(isa.get()?.frontend_config());
    Budget::check_function(&function)?;
    Ok((function, weights, metadata))
}

fn empty_function(request: &Request<'_>) -> Function {
    let module = &request.env.module;
    let declared = module.func_signature(module.func_index(request.func));
    let params = if request.header.is_some() { &[mimeo_module::ValType::I64] } else { &*declared.params };
    Function::with_name_signature(UserFuncName::user(0, request.func.0), calls::signature(params, &declared.results))
}

struct Translator<'a, 'f> {
    request: &'a Request<'a>,
    env: &'a ModuleEnv,
    module: &'a Module,
    constants: &'a Constants,
    isa: IsaOptions,

    builder: FunctionBuilder<'f>,
    /// The one read of the pinned register, which is the function's first instruction.
    pinned: Value,
    regions: Regions,
    metadata: Metadata,
    budget: Budget,

    /// The function whose operators are being read: the outermost, or one that is being inlined.
    frame: FunctionState<'a>,
    /// The operands of all frames.
    stack: Vec<Value>,
    /// The open constructs of all frames.
    control: Vec<Construct>,
    /// The `try` whose clauses see an exception thrown here.
    scope: Option<ScopeId>,
    /// Whether control can get here. If it can, the builder is in a block that has no terminator yet.
    reachable: bool,
    /// Whether this code is expected to run seldom or never.
    cold: bool,
    weights: Weights,
    fuel: Option<Fuel>,
    facts: Facts,
    /// The values that the collector must find.
    managed: EntitySet<Value>,
    states: States,
    /// Where [`Self::forget_shared_memory`] writes.
    decoy_slot: Option<ir::StackSlot>,

    /// Bytes of callees that may still be inlined.
    inlining_allowance: u32,
    array_loops_left: u32,
    bodies: FxHashMap<DefinedFuncIndex, Rc<Body<'a>>>,
    /// The variables of inlined calls that have ended, by type and by whether they are managed.
    spare_variables: FxHashMap<(ir::Type, bool), Vec<Variable>>,
    signatures: FxHashMap<ir::Signature, ir::SigRef>,
    callees: FxHashMap<(Symbol, ir::SigRef), ir::FuncRef>,
}

impl<'a, 'f> Translator<'a, 'f> {
    fn new(request: &'a Request<'a>, isa: IsaOptions, body: Rc<Body<'a>>, mut builder: FunctionBuilder<'f>) -> Self {
        let (env, module) = (request.env, &*request.env.module);
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        builder.seal_block(entry);
        builder.set_srcloc(ir::SourceLoc::new(module.bodies[request.func].start.0));
        let pinned = builder.ins().get_pinned_reg(I64);
        Self {
            request,
            env,
            module,
            constants: request.constants,
            isa,
            regions: Regions::declare(&mut builder),
            fuel: env.options.fuel.then(|| Fuel::declare(&mut builder)),
            builder,
            pinned,
            metadata: Metadata::default(),
            budget: Budget::default(),
            inlining_allowance: inline::allowance(request, &body),
            frame: FunctionState::outermost(request.func, body),
            stack: Vec::new(),
            control: Vec::new(),
            scope: None,
            reachable: true,
            cold: false,
            weights: Weights::default(),
            facts: Facts::default(),
            managed: EntitySet::new(),
            states: States::default(),
            decoy_slot: None,
            array_loops_left: array_ranges::MOST_LOOPS,
            bodies: FxHashMap::default(),
            spare_variables: FxHashMap::default(),
            signatures: FxHashMap::default(),
            callees: FxHashMap::default(),
        }
    }

    /// Translates the current frame's operators up to the one with index `stop`, or to the end of its body.
    fn translate_until(&mut self, stop: usize) -> Result<(), Refusal> {
        let body = self.frame.body.clone();
        while self.frame.next < stop.min(body.operators.len()) {
            if !self.reachable {
                self.skip_dead_code();
            }
            let (operator, offset) = &body.operators[self.frame.next];
            self.frame.next += 1;
            self.move_to(*offset);
            self.count_opcode();
            self.operator(operator)?;
            self.check_budget()?;
        }
        Ok(())
    }

    fn check_budget(&self) -> Result<(), Refusal> {
        self.budget.check_progress(self.builder.func, self.stack.len(), self.facts.loop_depth())
    }

    fn ins<'short>(&'short mut self) -> FuncInstBuilder<'short, 'f> {
        self.builder.ins()
    }
}
