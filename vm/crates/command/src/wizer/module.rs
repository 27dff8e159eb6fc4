//! Rewrites a module so that its instances start in a saved state.
//!
//! Sections are spliced, so all that does not change keeps its bytes, and every index keeps its meaning. A reference
//! that no constant can name, such as one to an object, is left to the module's own initializers.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use mimeo_core::internals::saved::{Contents, InstanceId, InstanceState, MemoryState, Reference, Value};
use wasm_encoder::{Encode, Instruction, RawSection, SectionId};
use wasmparser::{
    BinaryReader, DataKind, ElementItems, ElementKind, ExternalKind, Operator, OperatorsReader, Parser, Payload,
    RefType, TypeRef,
};

use crate::options::Rewriting;

/// Far below the 100,000 data segments that engines accept.
const MOST_SEGMENTS: usize = 10_000;
/// A shorter run of zeros costs less than another segment does.
const SHORTEST_GAP: usize = 64;
/// In the order in which they must appear.
const SECTIONS: [u8; 13] = [1, 2, 3, 4, 5, 13, 6, 7, 8, 9, 12, 10, 11];
const CUSTOM: u8 = SectionId::Custom as u8;

/// The items of a section, or of another list.
#[derive(Default)]
struct List {
    count: u32,
    bytes: Vec<u8>,
}

impl List {
    fn next(&mut self) -> &mut Vec<u8> {
        self.count += 1;
        &mut self.bytes
    }

    fn encoded(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.count.encode(&mut bytes);
        [&bytes[..], &self.bytes].concat()
    }
}

struct Rewriter<'a> {
    binary: &'a [u8],
    contents: &'a Contents,
    id: InstanceId,
    state: &'a InstanceState,
    /// The index that the next table, memory or global gets.
    tables: usize,
    memories: usize,
    globals: usize,
    /// The tables whose contents come from new segments.
    replaced_tables: Vec<u32>,
    /// The functions that an export or a global's initializer may have stopped declaring for `ref.func`.
    undeclared: BTreeSet<u32>,
    /// Those of them that the code needs declared.
    declarations: List,
    new_elements: List,
    /// They take the places of the segments that have been dropped, as those may be all that a module can have.
    new_data: VecDeque<Vec<u8>>,
    elements: List,
    data: List,
}

/// `exports` says how those change, unless they stay as they are.
pub fn rewrite(binary: &[u8], contents: &Contents, id: InstanceId, exports: Option<&Rewriting>) -> Result<Vec<u8>> {
    let (replaced_tables, new_elements, new_data, elements, data) = Default::default();
    let state = &contents.state.instances[id.0 as usize];
    let (tables, memories, globals) = (0, 0, 0);
    let mut rewriter = Rewriter {
        binary,
        contents,
        id,
        state,
        tables,
        memories,
        globals,
        replaced_tables,
        undeclared: BTreeSet::new(),
        declarations: List::default(),
        new_elements,
        new_data,
        elements,
        data,
    };
    let mut sections = Vec::new();
    for payload in Parser::new(0).parse_all(binary) {
        let payload = payload?;
        let place = payload.as_section().filter(|&(id, _)| id != SectionId::Start as u8);
        let changed = rewriter.section(payload, exports)?;
        if let Some((id, range)) = place {
            sections.push((id, changed.map_or_else(|| rewriter.slice(range).to_vec(), |list| list.encoded())));
        }
    }

    let Rewriter { declarations, mut new_elements, new_data, elements, mut data, .. } = rewriter;
    if declarations.count > 0 {
        new_elements.next().extend([&[3, 0][..], &declarations.encoded()].concat());
    }
    let elements =
        List { count: elements.count + new_elements.count, bytes: [elements.bytes, new_elements.bytes].concat() };
    new_data.into_iter().for_each(|segment| data.next().extend(segment));
    if let Some((_, count)) = sections.iter_mut().find(|(id, _)| *id == SectionId::DataCount as u8) {
        *count = List { count: data.count, bytes: Vec::new() }.encoded();
    }
    set_section(&mut sections, SectionId::Element as u8, &elements);
    set_section(&mut sections, SectionId::Data as u8, &data);
    let mut module = wasm_encoder::Module::new();
    sections.iter().for_each(|&(id, ref data)| _ = module.section(&RawSection { id, data }));
    Ok(module.finish())
}

fn set_section(sections: &mut Vec<(u8, Vec<u8>)>, id: u8, list: &List) {
    let rank = |id| SECTIONS.iter().position(|&known| known == id);
    let place = sections.iter().rposition(|&(other, _)| other != CUSTOM && rank(other) <= rank(id));
    match place {
        Some(place) if sections[place].0 == id => sections[place].1 = list.encoded(),
        _ if list.count == 0 => {}
        _ => sections.insert(place.map_or(0, |place| place + 1), (id, list.encoded())),
    }
}

impl<'a> Rewriter<'a> {
    fn slice(&self, Range { start, end }: Range<u64>) -> &'a [u8] {
        &self.binary[start as usize..end as usize]
    }

    /// Each item of a section, with its bytes.
    fn items<T: wasmparser::FromReader<'a>>(
        &self,
        section: wasmparser::SectionLimited<'a, T>,
    ) -> Result<Vec<(T, &'a [u8])>> {
        let (mut end, items) = (section.range().end, section.into_iter_with_offsets().collect::<Result<Vec<_>, _>>()?);
        let with_bytes = |(start, item)| (item, self.slice(start..std::mem::replace(&mut end, start)));
        let mut items: Vec<_> = items.into_iter().rev().map(with_bytes).collect();
        items.reverse();
        Ok(items)
    }

    /// The section's new items, unless it stays as it is for now.
    fn section(&mut self, payload: Payload<'a>, exports: Option<&Rewriting>) -> Result<Option<List>> {
        let mut list = List::default();
        match payload {
            Payload::TableSection(section) => {
                self.items(section)?
                    .into_iter()
                    .try_for_each(|(table, bytes)| self.table(table.ty.table64, bytes, list.next()))?;
            }
            Payload::MemorySection(section) => {
                self.items(section)?
                    .into_iter()
                    .try_for_each(|(ty, bytes)| self.memory(ty.memory64, bytes, list.next()))?;
            }
            Payload::GlobalSection(section) => {
                self.items(section)?
                    .into_iter()
                    .try_for_each(|(global, bytes)| self.global(&global, bytes, list.next()))?;
            }
            Payload::ExportSection(section) => {
                return exports.map(|it| rename(self.items(section)?, it, &mut self.undeclared)).transpose();
            }
            other => return self.note(other).map(|()| None),
        }
        Ok(Some(list))
    }

    fn note(&mut self, payload: Payload<'a>) -> Result<()> {
        match payload {
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    match import?.ty {
                        TypeRef::Table(_) => self.tables += 1,
                        TypeRef::Memory(_) => self.memories += 1,
                        TypeRef::Global(_) => self.globals += 1,
                        _ => {}
                    }
                }
            }
            Payload::ElementSection(section) => {
                self.items(section)?.into_iter().for_each(|(it, bytes)| self.element(&it, bytes))
            }
            Payload::CodeSectionEntry(body) if !self.undeclared.is_empty() => {
                for function in referenced_functions(body.get_operators_reader()?)? {
                    if self.undeclared.remove(&function) {
                        function.encode(self.declarations.next());
                    }
                }
            }
            Payload::DataSection(section) => {
                for (segment, bytes) in self.items(section)? {
                    let is_dropped = self.state.dropped_data.binary_search_by_key(&self.data.count, |it| it.0).is_ok();
                    let is_kept = matches!(segment.kind, DataKind::Passive) && !is_dropped;
                    if is_kept {
                        self.data.next().extend(bytes);
                    } else {
                        // An active segment, or an empty passive one, is as good as one that has been dropped.
                        self.data.next().extend(self.new_data.pop_front().unwrap_or_else(|| vec![1, 0]));
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn table(&mut self, is_64: bool, bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let index = self.tables as u32;
        self.tables += 1;
        let Some(saved) = &self.state.tables[index as usize] else {
            out.extend(bytes);
            return Ok(());
        };
        // Two bytes announce an initializer.
        let (prefix, rest) = bytes.split_at(if bytes[0] == 0x40 { 2 } else { 0 });
        let (ty, limits) = rest.split_at(reference_type(rest)?.len());
        out.extend([prefix, ty].concat());
        resize(limits, saved.len() as u64, out)?;

        let mut items = List::default();
        if saved.iter().all(|&item| self.reference(item, ty, items.next())) {
            let segment = self.new_elements.next();
            segment.push(6);
            index.encode(segment);
            address(0, is_64, segment);
            segment.extend([ty, &items.encoded()].concat());
            self.replaced_tables.push(index);
        }
        Ok(())
    }

    fn memory(&mut self, is_64: bool, bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let index = self.memories as u32;
        self.memories += 1;
        let saved = self.state.memories[index as usize].as_ref().expect("a memory is saved with its owner");
        for (start, bytes) in segments(saved, self.contents, MOST_SEGMENTS / self.state.memories.len()) {
            let segment = self.new_data.push_back_mut(Vec::new());
            if index == 0 {
                segment.push(0)
            } else {
                [2, index].iter().for_each(|number| number.encode(segment))
            }
            address(start, is_64, segment);
            bytes[..].encode(segment);
        }
        resize(bytes, saved.pages, out)
    }

    fn global(&mut self, global: &wasmparser::Global<'_>, bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let saved = self.state.globals[self.globals].filter(|_| global.ty.mutable);
        self.globals += 1;
        let ty = &bytes[..bytes.len() - global.init_expr.get_binary_reader().bytes_remaining()];
        let mut value = Vec::new();
        match saved {
            Some(Value::I32(bits)) => constant(&[Instruction::I32Const(bits.cast_signed())], &mut value),
            Some(Value::I64(bits)) => constant(&[Instruction::I64Const(bits.cast_signed())], &mut value),
            Some(Value::F32(bits)) => constant(&[Instruction::F32Const(wasm_encoder::Ieee32::new(bits))], &mut value),
            Some(Value::F64(bits)) => constant(&[Instruction::F64Const(wasm_encoder::Ieee64::new(bits))], &mut value),
            Some(Value::V128(bytes)) => constant(&[Instruction::V128Const(i128::from_le_bytes(bytes))], &mut value),
            Some(Value::Ref(reference)) if self.reference(reference, reference_type(ty)?, &mut value) => {}
            _ => {
                out.extend(bytes);
                return Ok(());
            }
        }
        self.undeclared.extend(referenced_functions(global.init_expr.get_operators_reader())?);
        out.extend([ty, &value].concat());
        Ok(())
    }

    /// A segment that is no longer to be used becomes a declaration, as its functions may need one.
    fn element(&mut self, segment: &wasmparser::Element<'_>, bytes: &[u8]) {
        let (items, is_functions) = match &segment.items {
            ElementItems::Functions(items) => (items.range(), true),
            ElementItems::Expressions(_, items) => (items.range(), false),
        };
        let ty = match &segment.kind {
            ElementKind::Passive if self.state.elements[self.elements.count as usize].is_empty() => {
                let flags = bytes.iter().take_while(|&&byte| byte >= 0x80).count() as u64 + 1;
                self.slice(segment.range.start + flags..items.start)
            }
            ElementKind::Active { table_index, offset_expr }
                if self.replaced_tables.contains(&table_index.unwrap_or(0)) =>
            {
                self.slice(offset_expr.get_binary_reader().range().end..items.start)
            }
            _ => return self.elements.next().extend(bytes),
        };
        let (flags, usual): (u8, &[u8]) = if is_functions { (3, &[0]) } else { (7, &[0x70]) };
        let declaration = [&[flags][..], if ty.is_empty() { usual } else { ty }, self.slice(items)].concat();
        self.elements.next().extend(declaration);
    }

    /// Writes the constant for a reference of the type with these bytes, and says whether there is one.
    fn reference(&self, reference: Reference, ty: &[u8], out: &mut Vec<u8>) -> bool {
        const REF_NULL: u8 = 0xd0;
        const EXTERNAL: [u8; 2] = [0x6f, 0x72];
        // A short form is its heap type, and a long one has a byte before that.
        let heap = &ty[usize::from(ty.len() > 1)..];
        match reference {
            Reference::Null => {
                out.extend([&[REF_NULL][..], heap].concat());
                constant(&[], out);
            }
            Reference::Func(instance, index) if instance == self.id => constant(&[Instruction::RefFunc(index.0)], out),
            Reference::I31(value) if !EXTERNAL.contains(&heap[0]) => {
                constant(&[Instruction::I32Const(value.cast_signed()), Instruction::RefI31], out);
            }
            _ => return false,
        }
        true
    }
}

fn referenced_functions(mut code: OperatorsReader<'_>) -> Result<Vec<u32>> {
    let mut functions = Vec::new();
    while !code.eof() {
        if let Operator::RefFunc { function_index } = code.read()? {
            functions.push(function_index);
        }
    }
    Ok(functions)
}

/// The bytes of the type with which `bytes` begin.
fn reference_type(bytes: &[u8]) -> Result<&[u8]> {
    let mut reader = BinaryReader::new(bytes, 0);
    reader.read::<RefType>()?;
    Ok(&bytes[..reader.current_position()])
}

/// Copies limits, and all that follows them, with another minimum.
fn resize(bytes: &[u8], minimum: u64, out: &mut Vec<u8>) -> Result<()> {
    let mut reader = BinaryReader::new(bytes, 0);
    out.push(reader.read_u8()?);
    reader.read_var_u64()?;
    minimum.encode(out);
    out.extend(&bytes[reader.current_position()..]);
    Ok(())
}

fn constant(instructions: &[Instruction<'_>], out: &mut Vec<u8>) {
    instructions.iter().chain([&Instruction::End]).for_each(|instruction| instruction.encode(out));
}

fn address(value: u64, is_64: bool, out: &mut Vec<u8>) {
    constant(&[if is_64 { Instruction::I64Const(value as i64) } else { Instruction::I32Const(value as i32) }], out);
}

/// At most `most` stretches that cover all but the zeros of a memory, each with its address.
fn segments(memory: &MemoryState, contents: &Contents, most: usize) -> Vec<(u64, Vec<u8>)> {
    let mut runs = Vec::<(u64, &[u8])>::new();
    for (address, extent) in &memory.pieces {
        let bytes = &contents.data[extent.start as usize..][..extent.len as usize];
        let chunks = (*address..).step_by(SHORTEST_GAP).zip(bytes.chunks(SHORTEST_GAP));
        runs.extend(chunks.filter(|(_, chunk)| chunk.iter().any(|&byte| byte != 0)));
    }
    let gap = |pair: &[(u64, &[u8])]| pair[1].0 - pair[0].0 - pair[0].1.len() as u64;
    let mut gaps: Vec<_> = runs.windows(2).map(gap).collect();
    gaps.sort_unstable();
    let longest_filled = gaps.iter().rev().nth(most.max(1) - 1).copied().unwrap_or(0);

    let mut segments = Vec::<(u64, Vec<u8>)>::new();
    for (address, chunk) in runs {
        match segments.last_mut() {
            Some((start, bytes)) if address - *start - bytes.len() as u64 <= longest_filled => {
                bytes.resize((address - *start) as usize, 0);
                bytes.extend(chunk);
            }
            _ => segments.push((address, chunk.to_vec())),
        }
    }
    segments
}

/// Adds the functions that lose an export to `removed`.
fn rename(
    exports: Vec<(wasmparser::Export<'_>, &[u8])>,
    options: &Rewriting,
    removed: &mut BTreeSet<u32>,
) -> Result<List> {
    let renamings = &options.rename_func;
    for (position, renaming) in renamings.iter().enumerate() {
        let is_function =
            |(it, _): &(wasmparser::Export<'_>, _)| it.name == renaming.from && it.kind == ExternalKind::Func;
        ensure!(exports.iter().any(is_function), "there is no exported function `{}` to rename", renaming.from);
        if let Some(other) = renamings[..position].iter().find(|it| it.from == renaming.from || it.to == renaming.to) {
            bail!("the renamings {}={} and {}={} share a name", other.to, other.from, renaming.to, renaming.from);
        }
    }
    let mut list = List::default();
    for (export, bytes) in exports {
        // `_initialize` has run, and must not run again.
        let has_run = if export.name == options.init_func {
            options.keep_init_func != Some(true)
        } else {
            export.name == "_initialize"
        };
        if let Some(renaming) = renamings.iter().find(|it| it.from == export.name) {
            let out = list.next();
            renaming.to.encode(out);
            wasm_encoder::ExportKind::Func.encode(out);
            export.index.encode(out);
        } else if !has_run && renamings.iter().all(|it| it.to != export.name) {
            list.next().extend(bytes);
        } else if export.kind == ExternalKind::Func {
            removed.insert(export.index);
        }
    }
    Ok(list)
}
