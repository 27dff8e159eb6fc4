//! The instructions that pass control between continuations, in the one form that the runtime carries out.

use wasmparser::{BinaryReader, Handle, Operator};

use crate::{
    Composite, HeapType, Module, ModuleOffset, RefType, Signature, Span, TagIndex, TypeId, TypeIndex, ValType,
};

/// Stands for any reference to a continuation.
pub const CONTREF: ValType = ValType::Ref(RefType { nullable: true, heap: HeapType::Cont });
const EXNREF: ValType = ValType::Ref(RefType { nullable: true, heap: HeapType::Exn });

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransferKind {
    Resume,
    ResumeThrow,
    ResumeThrowRef,
    Suspend,
    Switch,
}

impl TransferKind {
    const ALL: [Self; 5] = [Self::Resume, Self::ResumeThrow, Self::ResumeThrowRef, Self::Suspend, Self::Switch];

    /// Whether it runs a continuation under handlers, so that its results are what a function has returned.
    #[inline]
    pub fn resumes(self) -> bool {
        !matches!(self, Self::Suspend | Self::Switch)
    }
}

/// One such instruction. A field that it has no use for is 0.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub kind: TransferKind,
    pub operands: u16,
    pub results: u16,
    pub tag: TagIndex,
    /// The function type of the continuation that it takes.
    pub signature: TypeIndex,
    /// The entries of its table of handlers.
    pub handlers: Span,
}

impl Transfer {
    /// As generated code passes it.
    pub fn pack(self) -> [u64; 3] {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        [
            pair(self.kind as u32, u32::from(self.operands) | u32::from(self.results) << 16),
            pair(self.tag.0, self.signature.0),
            pair(self.handlers.start.0, self.handlers.len),
        ]
    }

    #[inline]
    pub fn unpack([shape, types, handlers]: [u64; 3]) -> Self {
        Self {
            kind: TransferKind::ALL[shape as u8 as usize],
            operands: (shape >> 32) as u16,
            results: (shape >> 48) as u16,
            tag: TagIndex(types as u32),
            signature: TypeIndex((types >> 32) as u32),
            handlers: Span { start: ModuleOffset(handlers as u32), len: (handlers >> 32) as u32 },
        }
    }
}

/// What a tier needs to translate one.
pub struct Translation<'m> {
    pub transfer: Transfer,
    pub operands: Vec<ValType>,
    pub results: &'m [ValType],
    pub branches: Vec<HandlerBranch>,
}

/// A handler that leads to a label.
pub struct HandlerBranch {
    /// Its position in the table, counted from 1.
    pub number: u32,
    pub depth: u32,
    /// The tag's values, then the continuation.
    pub values: Vec<ValType>,
}

/// The handlers of a `resume` or one of its kin.
fn handlers_of<'o>(operator: &'o Operator<'_>) -> Option<&'o [Handle]> {
    match operator {
        Operator::Resume { resume_table, .. }
        | Operator::ResumeThrow { resume_table, .. }
        | Operator::ResumeThrowRef { resume_table, .. } => Some(&resume_table.handlers),
        _ => None,
    }
}

impl Module {
    /// The index of the function type of a continuation type.
    pub fn continued_type(&self, ty: TypeIndex) -> TypeIndex {
        let Composite::Cont(func) = self.types[ty].composite else { unreachable!("not a continuation type") };
        self.index_of(func)
    }

    /// What a continuation of this type takes and gives.
    pub fn cont_signature(&self, ty: TypeIndex) -> &Signature {
        self.types[self.continued_type(ty)].signature()
    }

    /// The types of the values that a `cont.bind` between these two types binds.
    pub fn bound_types(&self, from: TypeIndex, to: TypeIndex) -> &[ValType] {
        let params = &self.cont_signature(from).params;
        &params[..params.len() - self.cont_signature(to).params.len()]
    }

    /// Describes the valid instruction at `offset`, if it is a transfer.
    pub fn transfer(&self, operator: &Operator<'_>, offset: ModuleOffset) -> Option<Translation<'_>> {
        let (kind, ty, tag) = match *operator {
            Operator::Resume { cont_type_index, .. } => (TransferKind::Resume, Some(cont_type_index), None),
            Operator::ResumeThrow { cont_type_index, tag_index, .. } => {
                (TransferKind::ResumeThrow, Some(cont_type_index), Some(tag_index))
            }
            Operator::ResumeThrowRef { cont_type_index, .. } => {
                (TransferKind::ResumeThrowRef, Some(cont_type_index), None)
            }
            Operator::Suspend { tag_index } => (TransferKind::Suspend, None, Some(tag_index)),
            Operator::Switch { cont_type_index, tag_index } => {
                (TransferKind::Switch, Some(cont_type_index), Some(tag_index))
            }
            _ => return None,
        };
        let immediates = usize::from(ty.is_some()) + usize::from(tag.is_some());
        let (signature, tag) =
            (ty.map_or(TypeIndex(0), |ty| self.continued_type(TypeIndex(ty))), TagIndex(tag.unwrap_or(0)));
        let (target, payload) = (|| self.types[signature].signature(), || self.tag_type(tag).signature());
        let (values, results): (&[_], &[_]) = match kind {
            TransferKind::Resume => (&target().params, &target().results),
            TransferKind::ResumeThrow => (&payload().params, &target().results),
            TransferKind::ResumeThrowRef => (&[EXNREF], &target().results),
            TransferKind::Suspend => (&payload().params, &payload().results),
            TransferKind::Switch => {
                let (current, values) = target().params.split_last().expect("a switch passes the current continuation");
                let current: TypeId = current.type_id().expect("that has a defined type");
                (values, &self.cont_signature(self.index_of(current)).params)
            }
        };
        let operands: Vec<_> = values.iter().copied().chain(ty.map(|_| CONTREF)).collect();
        let table = handlers_of(operator).unwrap_or_default();
        let branches = (1..).zip(table).filter_map(|(number, handler)| {
            let &Handle::OnLabel { tag, label } = handler else { return None };
            let values = self.tag_type(TagIndex(tag)).signature().params.iter().copied().chain([CONTREF]).collect();
            Some(HandlerBranch { number, depth: label, values })
        });
        let handlers = self.locate_handlers(offset, immediates, table.len()).expect("the instruction has been read");
        let transfer =
            Transfer { kind, operands: operands.len() as u16, results: results.len() as u16, tag, signature, handlers };
        Some(Translation { transfer, operands, results, branches: branches.collect() })
    }

    fn locate_handlers(&self, instruction: ModuleOffset, immediates: usize, count: usize) -> Option<Span> {
        if count == 0 {
            return Some(Span::new(0..0));
        }
        let body = self.bodies[self.function_at(instruction)];
        let mut reader = self.reader(Span { start: instruction, len: body.start.0 + body.len - instruction.0 }).ok()?;
        reader.read_u8().ok()?;
        // The last number is the count.
        (0..=immediates).try_for_each(|_| reader.read_var_u32().map(drop)).ok()?;
        let start = reader.original_position();
        (0..count).try_for_each(|_| reader.read::<Handle>().map(drop)).ok()?;
        Some(Span::new(start..reader.original_position()))
    }

    /// The entries of a [table](Transfer::handlers).
    #[inline(always)]
    pub fn handlers(&self, table: Span) -> impl Iterator<Item = Handle> {
        let mut reader = BinaryReader::new(self.slice(table).unwrap_or_default(), 0);
        // Each suspension does this, and wasmparser's own reading of a handler is not inlined.
        std::iter::from_fn(move || {
            let has_label = (!reader.eof()).then(|| reader.read_u8())?.ok()? == 0;
            let tag = reader.read_var_u32().ok()?;
            Some(if has_label {
                Handle::OnLabel { tag, label: reader.read_var_u32().ok()? }
            } else {
                Handle::OnSwitch { tag }
            })
        })
    }
}
