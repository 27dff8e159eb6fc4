//! Where variables are: in a local, which is in the frame, or at an address of linear memory.

use gimli::constants::*;
use gimli::write::Expression;
use gimli::{AttributeValue, Operation};
use mimeo_code::tables::Location;
use mimeo_module::MemoryIndex;
use mimeo_runtime::backtrace::DwarfBytes;
use mimeo_runtime::context::ContextLayout;

use super::{Entry, Listing, Translator};
use crate::tools::unwind::registers::{FRAME_POINTER, PINNED};

/// What the locations in a function refer to.
pub(super) struct Frame<'a> {
    locals: &'a [Location],
    base: Option<gimli::Expression<DwarfBytes<'a>>>,
}

impl<'a> Frame<'a> {
    pub fn new(listing: &Listing<'a>, entry: &Entry<'a>) -> Self {
        let locals = listing.function.tables().replacement.as_ref().map_or(&[][..], |places| &places.locals);
        Self { locals, base: entry.attr(DW_AT_frame_base).and_then(|base| base.exprloc_value()) }
    }

    /// Pushes the host's address of a local.
    fn push_local(&self, index: u32, output: &mut Expression) -> Option<()> {
        let Location::Frame(offset) = self.locals.get(index as usize)? else { return None };
        output.op_breg(FRAME_POINTER, offset.0.into());
        Some(())
    }
}

/// Turns the guest's address on top of the stack into the host's.
pub(super) fn add_memory_base(output: &mut Expression) {
    output.op_breg(PINNED, ContextLayout::memory(MemoryIndex(0)).base.0.into());
    output.op_deref();
    output.op(DW_OP_plus);
}

impl<'a> Translator<'a> {
    /// The location of a variable that stays in one place. A pointer is given as a value: the host's address of its target.
    pub(super) fn location(
        &self,
        entry: &Entry<'a>,
        frame: Option<&Frame<'a>>,
        is_pointer: bool,
    ) -> Option<Expression> {
        let AttributeValue::Exprloc(input) = entry.attr_value(DW_AT_location)? else { return None };
        let mut output = Expression::new();
        match self.operations(input)?[..] {
            [Operation::WasmLocal { index }, Operation::StackValue] => frame?.push_local(index, &mut output)?,
            ref steps => {
                steps.iter().try_for_each(|step| self.translate_step(step, frame, &mut output))?;
                (!steps.is_empty()).then(|| add_memory_base(&mut output))?;
            }
        }
        if is_pointer {
            output.op_deref_size(self.input.encoding().address_size);
            // Null stays null.
            output.op_pick(0);
            output.op_constu(0);
            output.op(DW_OP_eq);
            let if_null = output.op_bra();
            add_memory_base(&mut output);
            output.set_target(if_null, output.next_index());
            output.op(DW_OP_stack_value);
        }
        Some(output)
    }

    fn operations(&self, input: gimli::Expression<DwarfBytes<'a>>) -> Option<Vec<Operation<DwarfBytes<'a>>>> {
        let mut operations = input.operations(self.input.encoding());
        std::iter::from_fn(|| operations.next().transpose()).collect::<Result<_, _>>().ok()
    }

    /// One step towards an address of the guest's.
    fn translate_step(
        &self,
        step: &Operation<DwarfBytes<'a>>,
        frame: Option<&Frame<'a>>,
        output: &mut Expression,
    ) -> Option<()> {
        let address_size = self.input.encoding().address_size;
        match *step {
            Operation::Address { address } => output.op_constu(address),
            Operation::AddressIndex { index } => output.op_constu(self.input.address(index).ok()?),
            Operation::PlusConstant { value } => output.op_plus_uconst(value),
            Operation::WasmLocal { index } => {
                frame?.push_local(index, output)?;
                output.op_deref_size(address_size);
            }
            Operation::FrameOffset { offset } => {
                let [base @ Operation::WasmLocal { .. }, ..] = &self.operations(frame?.base?)?[..] else { return None };
                self.translate_step(base, frame, output)?;
                output.op_consts(offset);
                output.op(DW_OP_plus);
            }
            Operation::Deref { size, .. } => {
                add_memory_base(output);
                output.op_deref_size(size);
            }
            _ => return None,
        }
        Some(())
    }
}
