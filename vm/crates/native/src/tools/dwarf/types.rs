//! Types, which are copied as variables come to need them.
//!
//! A guest's pointer is an offset into its memory. A variable that is one is shown as a pointer of the host's. A
//! pointer inside an object has to keep its size, so the type that it points to says where its data really is.
//! gdb takes that only from a struct or a union that has members, so a number or a pointer is wrapped in one.
#![allow(non_upper_case_globals, reason = "DWARF's constants are matched by their own names")]

use std::collections::HashMap;

use gimli::UnitOffset;
use gimli::constants::*;
use gimli::write::{AttributeValue, Expression, UnitEntryId};

use super::locations::add_memory_base;
use super::{Entry, MOST_DEPTH, Translator};

/// Those that hold nothing about addresses or files.
const PLAIN_ATTRIBUTES: &[DwAt] = &[
    DW_AT_name,
    DW_AT_byte_size,
    DW_AT_bit_size,
    DW_AT_bit_offset,
    DW_AT_data_bit_offset,
    DW_AT_data_member_location,
    DW_AT_encoding,
    DW_AT_const_value,
    DW_AT_count,
    DW_AT_lower_bound,
    DW_AT_upper_bound,
    DW_AT_discr_value,
    DW_AT_declaration,
    DW_AT_external,
    DW_AT_artificial,
    DW_AT_prototyped,
    DW_AT_enum_class,
    DW_AT_accessibility,
];

/// Ends a ring of aliases.
const MOST_STEPS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    /// As the guest lays it out.
    Stored,
    /// A pointer that has been made the host's.
    HostPointer,
    /// What a stored pointer points to.
    Target,
}

#[derive(Default)]
pub(super) struct Types {
    copies: HashMap<(UnitOffset, Role), UnitEntryId>,
    /// Those that are still empty. Types refer to each other too deeply for recursion.
    pending: Vec<(UnitOffset, Role, UnitEntryId)>,
}

fn is_alias(tag: DwTag) -> bool {
    matches!(tag, DW_TAG_typedef | DW_TAG_const_type | DW_TAG_volatile_type | DW_TAG_restrict_type | DW_TAG_atomic_type)
}

fn points(tag: DwTag) -> bool {
    matches!(tag, DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type)
}

fn needs_wrapper(ty: &Entry<'_>, role: Role) -> bool {
    role == Role::Target && is_scalar(ty.tag())
}

fn is_scalar(tag: DwTag) -> bool {
    matches!(tag, DW_TAG_base_type | DW_TAG_enumeration_type) || points(tag)
}

impl<'a> Translator<'a> {
    /// The kind of a type, behind its other names and its qualifiers.
    fn kind(&self, ty: &Entry<'a>) -> Option<DwTag> {
        let chain = std::iter::successors(Some(ty.clone()), |ty| self.referent(ty, DW_AT_type));
        chain.take(MOST_STEPS).map(|ty| ty.tag()).find(|&tag| !is_alias(tag))
    }

    /// Whether it points into memory. A pointer to a function is an index into a table.
    pub(super) fn is_pointer(&self, ty: &Entry<'a>) -> bool {
        let chain = std::iter::successors(Some(ty.clone()), |ty| self.referent(ty, DW_AT_type));
        let mut kinds = chain.take(MOST_STEPS).map(|ty| ty.tag()).filter(|&tag| !is_alias(tag));
        kinds.next().is_some_and(points) && kinds.next() != Some(DW_TAG_subroutine_type)
    }

    pub(super) fn is_scalar(&self, ty: &Entry<'a>) -> bool {
        self.kind(ty).is_some_and(is_scalar)
    }

    /// Gives an entry the copy of a type, unless that is `void`.
    pub(super) fn set_type(&mut self, entry: UnitEntryId, ty: Option<Entry<'a>>, role: Role) {
        let Some(ty) = ty else { return };
        let (Types { copies, pending }, output) = (&mut self.types, &mut self.output);
        let id = *copies.entry((ty.offset(), role)).or_insert_with(|| {
            let id = output.add(output.root(), if needs_wrapper(&ty, role) { DW_TAG_structure_type } else { ty.tag() });
            pending.push((ty.offset(), role, id));
            id
        });
        output.get_mut(entry).set(DW_AT_type, AttributeValue::UnitRef(id));
    }

    pub(super) fn complete_types(&mut self) {
        while let Some((offset, role, id)) = self.types.pending.pop() {
            match self.input.entry(offset).ok().filter(|ty| needs_wrapper(ty, role)) {
                Some(ty) => self.wrap(ty, id),
                None => _ = self.fill(offset, role, id),
            }
            let ty = self.output.get_mut(id);
            let is_record = matches!(ty.tag(), DW_TAG_structure_type | DW_TAG_class_type | DW_TAG_union_type);
            if role == Role::Target && is_record && ty.children().len() > 0 {
                let mut location = Expression::new();
                location.op(DW_OP_push_object_address);
                add_memory_base(&mut location);
                ty.set(DW_AT_data_location, AttributeValue::Exprloc(location));
            }
        }
    }

    fn wrap(&mut self, ty: Entry<'a>, wrapper: UnitEntryId) {
        let size = ty.attr(DW_AT_byte_size).and_then(|size| size.u8_value());
        let size = size.unwrap_or(self.input.encoding().address_size);
        self.output.get_mut(wrapper).set(DW_AT_byte_size, AttributeValue::Data1(size));
        let member = self.output.add(wrapper, DW_TAG_member);
        self.output.get_mut(member).set(DW_AT_name, AttributeValue::String(b"value".into()));
        self.output.get_mut(member).set(DW_AT_data_member_location, AttributeValue::Data1(0));
        self.set_type(member, Some(ty), Role::Stored);
    }

    fn fill(&mut self, offset: UnitOffset, role: Role, id: UnitEntryId) -> Option<()> {
        let mut cursor = self.input.unit.entries_at_offset(offset).ok()?;
        let ty = cursor.next_dfs().ok()??.clone();
        self.copy_attributes(&ty, id, PLAIN_ATTRIBUTES);
        let inner = match (ty.tag(), role) {
            (tag, _) if is_alias(tag) => role,
            (tag, Role::Stored) if points(tag) && self.is_pointer(&ty) => Role::Target,
            _ => Role::Stored,
        };
        self.set_type(id, self.referent(&ty, DW_AT_type), inner);
        if points(ty.tag()) {
            let size = if role == Role::HostPointer { 8 } else { self.input.encoding().address_size };
            self.output.get_mut(id).set(DW_AT_byte_size, AttributeValue::Data1(size));
        }

        // By depth. Methods and inner types are left out, with all that is in them.
        let mut parents = vec![Some(id)];
        while let Some(part) =
            cursor.next_dfs().ok()?.filter(|part| (1..MOST_DEPTH).contains(&(part.depth() - ty.depth())))
        {
            parents.truncate((part.depth() - ty.depth()) as usize);
            let is_part = matches!(
                part.tag(),
                DW_TAG_member
                    | DW_TAG_inheritance
                    | DW_TAG_enumerator
                    | DW_TAG_subrange_type
                    | DW_TAG_formal_parameter
                    | DW_TAG_variant_part
                    | DW_TAG_variant
            );
            let parent = parents.last()?.filter(|_| is_part);
            parents.push(parent.map(|parent| self.add_part(part, parent)));
        }
        Some(())
    }

    fn add_part(&mut self, part: &Entry<'a>, parent: UnitEntryId) -> UnitEntryId {
        let id = self.output.add(parent, part.tag());
        self.copy_attributes(part, id, PLAIN_ATTRIBUTES);
        self.set_type(id, self.referent(part, DW_AT_type), Role::Stored);
        // The one member of a Rust enum's variant part is its discriminant.
        if part.tag() == DW_TAG_member && self.output.get(parent).tag() == DW_TAG_variant_part {
            self.output.get_mut(parent).set(DW_AT_discr, AttributeValue::UnitRef(id));
        }
        id
    }
}
