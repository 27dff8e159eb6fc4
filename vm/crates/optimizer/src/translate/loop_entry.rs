//! Starts a function at the header of one of its loops, for on-stack replacement.
//!
//! A jump into an inner loop would leave the loops around it with two entries, which Cranelift does not see as loops.
//! So the rest of each outer iteration is translated as straight code, and the whole outer loop again after it.

use std::rc::Rc;

use anyhow::anyhow;
use cranelift_codegen::ir::Type;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use mimeo_module::ModuleOffset;
use mimeo_runtime::RawVal;
use wasmparser::Operator;

use super::context::Region;
use super::control::{Construct, Kind, Label};
use super::values::ir_type;
use super::{Translator, empty_function};
use crate::backend::IsaOptions;
use crate::body::Body;
use crate::{Refusal, Request};

/// The state of translation just before a `loop` operator.
pub struct Resumption {
    /// The operator's index.
    start: usize,
    /// The type of each operand, and whether it is managed.
    operands: Vec<(Type, bool)>,
    /// The constructs inside the body that are open: the index of each one's operator, and its stack height.
    constructs: Vec<(usize, usize)>,
}

/// Learns the state at a loop by translating what comes before it into a function that is thrown away.
pub fn survey<'a>(
    request: &'a Request<'a>,
    isa: IsaOptions,
    body: &Rc<Body<'a>>,
    header: ModuleOffset,
) -> Result<Resumption, Refusal> {
    let from_start = Request { header: None, ..*request };
    let (mut function, mut context) = (empty_function(&from_start), FunctionBuilderContext::new());
    let mut translator = Translator::new(request, isa, body.clone(), FunctionBuilder::new(&mut function, &mut context));
    translator.inlining_allowance = 0;
    translator.enter_at_start();
    let start = body.index_of(header);
    translator.translate_until(start)?;

    let Translator { frame, stack, control, managed, .. } = &translator;
    if frame.next != start
        || !translator.reachable
        || control.iter().any(|open| matches!(open.kind, Kind::Catch { .. }))
    {
        return Err(anyhow!("the loop at {:#x} is no entry point", header.0).into());
    }
    Ok(Resumption {
        start,
        operands: stack.iter().map(|&value| (translator.type_of(value), managed.contains(value))).collect(),
        constructs: control[1..].iter().map(|open| (open.start, open.height)).collect(),
    })
}

impl Translator<'_, '_> {
    pub(super) fn enter_at_loop(&mut self, resumption: &Resumption) {
        let body = self.frame.body.clone();
        let buffer = self.entry_params()[0];
        let cell = |index: usize| (index * size_of::<RawVal>()) as i32;
        self.define_locals(|this, index, ty| {
            let value = this.load(ir_type(ty), Region::Call, buffer, cell(index));
            this.typed(value, ty)
        });
        self.load_fuel();
        self.adopt_call();

        self.open_body();
        for &(start, height) in &resumption.constructs {
            self.frame.next = start + 1;
            self.reopen(&body.operators[start].0);
            self.innermost().height = height;
        }
        for (index, &(ty, is_managed)) in resumption.operands.iter().enumerate() {
            let value = self.load(ty, Region::Call, buffer, cell(body.locals.len() + index));
            if is_managed {
                self.manage(value);
            }
            self.push(value);
        }
        self.restart_loop(resumption.start, None);
    }

    /// Opens a construct that control is already inside. Its parameters are gone, and its other arm cannot run.
    fn reopen(&mut self, operator: &Operator<'_>) {
        let (kind, ty) = match *operator {
            Operator::Block { blockty } => (Kind::Block, blockty),
            Operator::Loop { blockty } => (Kind::PartialLoop, blockty),
            Operator::If { blockty } => (Kind::Then { otherwise: None }, blockty),
            Operator::Try { blockty } => (Kind::Try(self.enter_scope(None)), blockty),
            Operator::TryTable { ref try_table } => (Kind::TryTable(self.enter_scope(Some(try_table))), try_table.ty),
            _ => unreachable!("{operator:?} opens no construct"),
        };
        let (params, results) = self.block_type(ty);
        let label = if matches!(kind, Kind::PartialLoop) { params } else { results };
        self.open(kind, &[], &label);
    }

    pub(super) fn end_partial_loop(&mut self) {
        let Construct { label, start, height, facts, .. } = self.control.pop().expect("a loop is open");
        if label.is_used() {
            let mut exit = Label::new(&self.block_type(self.loop_type(start)).1);
            self.fall_to(&mut exit);
            self.facts.forget_since(facts);
            self.arrive_at(label, height);
            self.restart_loop(start, Some(exit));
        }
    }

    /// Goes on inside the loop whose operator has index `start`, without paying fuel for that operator.
    fn restart_loop(&mut self, start: usize, exit: Option<Label>) {
        self.frame.next = start + 1;
        self.attribute_to(self.frame.body.operators[start].1);
        self.open_loop(self.loop_type(start), exit);
    }

    fn loop_type(&self, start: usize) -> wasmparser::BlockType {
        match self.frame.body.operators[start].0 {
            Operator::Loop { blockty } => blockty,
            _ => unreachable!("a loop starts here"),
        }
    }
}
