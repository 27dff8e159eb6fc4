//! What the translator knows about values at the current place.
//!
//! Cranelift must not merge loads from the managed heap across calls, as the merged load would be stale after a
//! collection. Here they are merged before stack maps exist, so the one result is kept up to date like any reference.

use cranelift_codegen::ir::{Inst, Value};
use mimeo_module::{HeapType, RefType, ValType};
use rustc_hash::FxHashMap;
use wasmparser::Operator;

use super::Translator;
use super::frame::Local;
use crate::body::written_local;
use crate::constants::Constant;

/// Longer loops are not searched for locals that they leave alone.
const LONGEST_SEARCHED_LOOP: usize = 2000;

/// Forwarding more would cost more in spills and stack maps than it saves in loads.
const MOST_FIELDS: usize = 200;

/// A moment to which [`Facts`] can go back.
#[derive(Clone, Copy)]
pub struct FactMark(usize);

/// An immutable field: its object, offset and type.
///
/// Behind a cast that will fail, code reads an object as a type that it has not. Without the type in the key, a number
/// could be forwarded to such code, be taken for a reference, and so get into stack maps where it is really used.
pub type FieldKey = (Value, u32, ValType);

enum Undo {
    Type(Value, Option<RefType>),
    Field(FieldKey),
}

pub struct Loop {
    /// The jump that enters the loop.
    pub preheader: Inst,
    /// References that exist before the loop, each with the type that it has there.
    pub invariants: FxHashMap<Value, RefType>,
    /// The immutable fields that are loaded before the loop.
    pub hoisted: FxHashMap<FieldKey, Value>,
}

#[derive(Default)]
pub struct Facts {
    /// True wherever the value is available.
    constants: FxHashMap<Value, Constant>,
    /// True at places that the current one dominates, like `fields`.
    types: FxHashMap<Value, RefType>,
    fields: FxHashMap<FieldKey, Value>,
    log: Vec<Undo>,
    /// The loops around the current place, outermost first.
    pub loops: Vec<Loop>,
}

impl Facts {
    pub fn mark(&self) -> FactMark {
        FactMark(self.log.len())
    }

    /// Forgets what has been learned since the mark, as control can now have come by another way.
    pub fn forget_since(&mut self, mark: FactMark) {
        for undo in self.log.drain(mark.0..).rev() {
            match undo {
                Undo::Type(value, Some(ty)) => _ = self.types.insert(value, ty),
                Undo::Type(value, None) => _ = self.types.remove(&value),
                Undo::Field(key) => _ = self.fields.remove(&key),
            }
        }
    }

    pub fn constant(&self, value: Value) -> Option<Constant> {
        self.constants.get(&value).copied()
    }

    pub fn set_constant(&mut self, value: Value, constant: Constant) {
        self.constants.insert(value, constant);
    }

    pub fn type_of(&self, value: Value) -> Option<RefType> {
        self.types.get(&value).copied()
    }

    pub fn set_type(&mut self, value: Value, ty: RefType) {
        let before = self.types.insert(value, ty);
        if before != Some(ty) {
            self.log.push(Undo::Type(value, before));
        }
    }

    pub fn is_non_null(&self, value: Value) -> bool {
        self.type_of(value).is_some_and(|ty| !ty.nullable)
    }

    pub fn set_non_null(&mut self, value: Value) {
        if let Some(ty) = self.type_of(value) {
            self.set_type(value, RefType { nullable: false, ..ty });
        }
    }

    pub fn field(&self, key: FieldKey) -> Option<Value> {
        self.fields.get(&key).copied()
    }

    pub fn set_field(&mut self, key: FieldKey, value: Value) {
        if self.fields.len() < MOST_FIELDS {
            self.fields.insert(key, value);
            self.log.push(Undo::Field(key));
        }
    }

    /// How many fields are known. A later use of one keeps it live across the calls in between.
    pub fn field_count(&self) -> usize {
        self.fields.len()
    }

    pub fn loop_depth(&self) -> usize {
        self.loops.len()
    }

    pub fn leave_loop(&mut self) {
        self.loops.pop();
    }
}

impl Translator<'_, '_> {
    pub(super) fn is_subtype(&self, ty: HeapType, other: HeapType) -> bool {
        ty.is_subtype_given(other, |id| Some(self.module.defined_type(id)))
    }

    /// Adds to what is known about a reference's type.
    pub(super) fn refine(&mut self, value: Value, ty: RefType) {
        let refined = match self.facts.type_of(value) {
            Some(known) => RefType {
                nullable: known.nullable && ty.nullable,
                heap: if self.is_subtype(known.heap, ty.heap) { known.heap } else { ty.heap },
            },
            None => ty,
        };
        self.facts.set_type(value, refined);
    }

    /// Reads the references in those locals that the loop about to open reads but never writes.
    pub(super) fn read_invariant_locals(&mut self) -> Vec<(u32, Value)> {
        let body = self.frame.body.clone();
        let searched = (self.module.allocates && self.env.options.devirtualize).then_some(LONGEST_SEARCHED_LOOP);
        let Some(operators) = searched.and_then(|limit| body.inside(self.frame.next - 1, limit)) else {
            return Vec::new();
        };
        let read = operators.clone().filter_map(|operator| match *operator {
            Operator::LocalGet { local_index } => Some(local_index),
            _ => None,
        });
        let mut locals: Vec<u32> =
            read.filter(|&local| matches!(body.locals[local as usize].ty, ValType::Ref(_))).collect();
        locals.sort_unstable();
        locals.dedup();
        for written in operators.filter_map(written_local) {
            if let Ok(index) = locals.binary_search(&written) {
                locals.remove(index);
            }
        }
        locals.into_iter().map(|local| (local, self.local_get(local))).collect()
    }

    /// Starts a loop's header, where a variable would otherwise stand for a value that is not known yet.
    pub(super) fn enter_loop(&mut self, preheader: Inst, invariant_locals: Vec<(u32, Value)>) {
        let mut invariants = FxHashMap::default();
        for (local, value) in invariant_locals {
            if let Local::Variable(variable) = self.frame.locals[local as usize] {
                self.builder.def_var(variable, value);
            }
            invariants.extend(self.facts.type_of(value).map(|ty| (value, ty)));
        }
        self.facts.loops.push(Loop { preheader, invariants, hoisted: FxHashMap::default() });
    }
}
