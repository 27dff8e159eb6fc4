//! Functions, their scopes and their variables.
#![allow(non_upper_case_globals, reason = "DWARF's constants are matched by their own names")]

use std::rc::Rc;

use gimli::constants::*;
use gimli::write::{Address, AttributeValue, Range, RangeList, UnitEntryId};
use mimeo_code::tables::CodeOffset;
use mimeo_module::ModuleOffset;

use super::locations::Frame;
use super::types::Role;
use super::{Entry, Listing, MOST_DEPTH, Translator};

/// Where the children of an entry go.
#[derive(Clone)]
struct Scope<'a> {
    id: UnitEntryId,
    function: Option<Rc<Function<'a>>>,
}

struct Function<'a> {
    listing: &'a Listing<'a>,
    instructions: Vec<(CodeOffset, ModuleOffset)>,
    frame: Frame<'a>,
}

impl<'a> Translator<'a> {
    pub(super) fn translate_entries(&mut self) -> Option<()> {
        let (input, root) = (self.input, self.output.root());
        let mut cursor = input.unit.entries();
        let unit = cursor.next_dfs().ok()??.clone();
        self.copy_attributes(&unit, root, &[DW_AT_name, DW_AT_comp_dir, DW_AT_producer, DW_AT_language]);
        // By depth. An entry that is left out has none, and takes its variables with it.
        let mut scopes = vec![Some(Scope { id: root, function: None })];
        while let Ok(Some(entry)) = cursor.next_dfs() {
            scopes.truncate(usize::try_from(entry.depth()).ok().filter(|_| (1..MOST_DEPTH).contains(&entry.depth()))?);
            let scope = match (entry.tag(), scopes.last()?.clone()) {
                (DW_TAG_subprogram, parent) => {
                    let namespace = parent.filter(|parent| parent.function.is_none());
                    self.add_function(entry, namespace.map_or(root, |namespace| namespace.id))
                }
                (DW_TAG_namespace, Some(parent)) => {
                    let id = self.output.add(parent.id, DW_TAG_namespace);
                    self.copy_attributes(entry, id, &[DW_AT_name]);
                    Some(Scope { id, function: None })
                }
                (DW_TAG_lexical_block, Some(parent)) => self.add_block(entry, parent),
                (DW_TAG_variable | DW_TAG_formal_parameter, Some(parent)) => {
                    self.add_variable(entry, &parent).and(None)
                }
                _ => None,
            };
            scopes.push(scope);
        }
        self.complete_types();
        Some(())
    }

    /// The entry that has the name and the type of this one: itself, or the declaration that it refers to.
    fn declaration(&self, entry: &Entry<'a>) -> Entry<'a> {
        let next = |entry: &Entry<'a>| {
            self.referent(entry, DW_AT_abstract_origin).or_else(|| self.referent(entry, DW_AT_specification))
        };
        let named = std::iter::successors(Some(entry.clone()), next).take(4).find(|entry| entry.has_attr(DW_AT_name));
        named.unwrap_or_else(|| entry.clone())
    }

    fn add_function(&mut self, entry: &Entry<'a>, parent: UnitEntryId) -> Option<Scope<'a>> {
        let (listing, _) = self.find(self.input.attr_address(entry.attr_value(DW_AT_low_pc)?).ok()??)?;
        let (declaration, id) = (self.declaration(entry), self.output.add(parent, DW_TAG_subprogram));
        self.copy_attributes(&declaration, id, &[DW_AT_name, DW_AT_external, DW_AT_prototyped]);
        // A mangled name has the class in it. Any other would only hide the name in the source.
        if self
            .string(&declaration, DW_AT_linkage_name)
            .is_some_and(|name| name.starts_with(b"_Z") || name.starts_with(b"_R"))
        {
            self.copy_attributes(&declaration, id, &[DW_AT_linkage_name]);
        }
        // A debugger looks for a result where C would leave it.
        let result =
            self.referent(&declaration, DW_AT_type).filter(|ty| cfg!(target_arch = "x86_64") && self.is_scalar(ty));
        self.set_type(id, result, Role::Stored);
        let new = self.output.get_mut(id);
        new.set(DW_AT_low_pc, AttributeValue::Address(Address::Constant(listing.code().start as u64)));
        new.set(DW_AT_high_pc, AttributeValue::Udata(listing.code().len() as u64));
        let function =
            Function { listing, instructions: listing.instructions().collect(), frame: Frame::new(listing, entry) };
        Some(Scope { id, function: Some(Rc::new(function)) })
    }

    fn add_block(&mut self, entry: &Entry<'a>, parent: Scope<'a>) -> Option<Scope<'a>> {
        let Function { listing, instructions, .. } = &**parent.function.as_ref()?;
        let place = |address: u64| {
            let is_before = |&(_, offset): &(_, ModuleOffset)| u64::from(offset.0 - self.code_start.0) < address;
            let next = instructions.get(instructions.partition_point(is_before));
            next.map_or(listing.code().end, |(at, _)| listing.code().start + at.0 as usize) as u64
        };
        let mut ranges = self.input.die_ranges(entry).ok()?;
        let ranges = std::iter::from_fn(|| ranges.next().ok()?).map(|range| (place(range.begin), place(range.end)));
        let range = |(begin, end)| Range::StartEnd { begin: Address::Constant(begin), end: Address::Constant(end) };
        let ranges: Vec<_> = ranges.filter(|(begin, end)| begin < end).map(range).collect();
        let ranges = (!ranges.is_empty()).then(|| self.output.ranges.add(RangeList(ranges)))?;
        let id = self.output.add(parent.id, DW_TAG_lexical_block);
        self.output.get_mut(id).set(DW_AT_ranges, AttributeValue::RangeListRef(ranges));
        Some(Scope { id, ..parent })
    }

    fn add_variable(&mut self, entry: &Entry<'a>, scope: &Scope<'a>) -> Option<()> {
        let declaration = self.declaration(entry);
        let ty = self.referent(&declaration, DW_AT_type)?;
        let (frame, is_pointer) = (scope.function.as_ref().map(|function| &function.frame), self.is_pointer(&ty));
        let location = self.location(entry, frame, is_pointer);
        if frame.is_none() && location.is_none() || !declaration.has_attr(DW_AT_name) {
            return None;
        }
        let id = self.output.add(scope.id, entry.tag());
        self.copy_attributes(&declaration, id, &[DW_AT_name, DW_AT_external, DW_AT_artificial, DW_AT_const_value]);
        self.set_type(id, Some(ty), if is_pointer { Role::HostPointer } else { Role::Stored });
        self.output.get_mut(id).set(DW_AT_location, AttributeValue::Exprloc(location?));
        Some(())
    }

    /// Copies those of the attributes that are present, and are text or numbers.
    pub(super) fn copy_attributes(&mut self, from: &Entry<'a>, to: UnitEntryId, names: &[DwAt]) {
        use gimli::AttributeValue as Read;
        for &name in names {
            let value = match from.attr_value_raw(name) {
                Some(Read::Data1(value)) => AttributeValue::Data1(value),
                Some(Read::Data2(value)) => AttributeValue::Data2(value),
                Some(Read::Data4(value)) => AttributeValue::Data4(value),
                Some(Read::Data8(value)) => AttributeValue::Data8(value),
                Some(Read::Sdata(value)) => AttributeValue::Sdata(value),
                Some(Read::Udata(value)) => AttributeValue::Udata(value),
                Some(Read::Flag(value)) => AttributeValue::Flag(value),
                _ if let Some(text) = self.string(from, name) => AttributeValue::String(text),
                _ => continue,
            };
            self.output.get_mut(to).set(name, value);
        }
    }
}
