//! Writing the catalog as Rust. The `Debug` form of its data is also the expression for it.

use std::collections::BTreeMap;
use std::fmt::{Debug, Error, Write};

use crate::catalog::{Catalog, NamedSnippet};
use crate::encoding::{AccessKind, Arch, Immediate, OpInfo, Role};
use crate::probe::Declared;

/// The pools, the forms and the facts about each opcode.
pub fn tables(catalog: &Catalog) -> Result<String, Error> {
    let pools = &catalog.pools;
    let mut out = String::new();
    writeln!(out, "pub static TEXT: &str = {:?};", String::from_utf8_lossy(&pools.text.entries))?;
    writeln!(
        out,
        "pub static BYTES: [u8; {}] = *b\"{}\";",
        pools.bytes.entries.len(),
        pools.bytes.entries.escape_ascii()
    )?;
    array(&mut out, "PATCHES", "Patch", &pools.patches.entries)?;
    array(&mut out, "LOOKUPS", "u32", &pools.lookups.entries)?;
    array(&mut out, "OPERANDS", "Operand", &pools.operands.entries)?;
    array(&mut out, "FAULTS", "FaultSite", &pools.faults.entries)?;
    array(&mut out, "FORMS", "Form", &catalog.forms)?;
    array(&mut out, "INFO", "OpInfo", &catalog.ops.iter().map(|(_, info)| info).collect::<Vec<_>>())?;
    writeln!(out, "pub static MASKS: MaskTables = [")?;
    for table in &pools.masks[..pools.mask_count] {
        writeln!(out, "{table:?},")?;
    }
    writeln!(out, "{}];", "[0; 32],".repeat(pools.masks.len() - pools.mask_count))?;
    Ok(out)
}

fn array(out: &mut String, name: &str, entry_type: &str, entries: &[impl Debug]) -> Result<(), Error> {
    writeln!(out, "pub static {name}: [{entry_type}; {}] = [", entries.len())?;
    entries.iter().try_for_each(|entry| writeln!(out, "{entry:?},"))?;
    writeln!(out, "];")
}

/// The `Op` enum, a type for each opcode, and the macro that lists them.
pub fn opcodes(catalog: &Catalog) -> Result<String, Error> {
    let each = |line: &dyn Fn(&str, &str, &OpInfo) -> String| -> String {
        catalog.ops.iter().map(|(source, info)| line(source.name, &source.text_name(), info)).collect()
    };
    let variants = each(&|name, text, _| format!("/// `{text}`\n{name},\n"));
    let all = each(&|name, _, _| format!("Self::{name},"));
    let types = each(&|name, text, _| format!("/// `{text}`\n#[derive(Debug)] pub struct {name};\n"));
    let arms = each(&|name, _, info| operator_arm(name, info));
    let group = |kind: Option<AccessKind>| {
        each(&|name, _, info| {
            if info.access.map(|access| access.kind) == kind { format!("{name} ") } else { String::new() }
        })
    };
    let [value, load, store, update] =
        [None, Some(AccessKind::Load), Some(AccessKind::Store), Some(AccessKind::Update)].map(group);
    let count = catalog.ops.len();
    let mut out = String::new();
    write!(
        out,
        "/// An opcode that has a block, under wasmparser's name for it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u16)]
        pub enum Op {{ {variants} }}

        impl Op {{
            /// Every opcode, in the order of the enum.
            pub const ALL: [Self; {count}] = [{all}];
        }}

        /// One type for each opcode, which implements [`Opcode`](crate::Opcode).
        pub mod opcodes {{ {types} }}

        impl Instruction {{
            /// The opcode and immediates of `operator`, if it has a block.
            #[inline]
            pub fn from_operator(operator: &Operator<'_>) -> Option<Self> {{
                let (op, memarg, immediate) = match *operator {{ {arms} _ => return None }};
                Some(Self {{ op, memarg, immediate }})
            }}
        }}

        /// Calls a macro with the name of every opcode, grouped by its use of memory:
        /// `value {{ I32Add ... }} load {{ I32Load ... }} store {{ I32Store ... }} update {{ I32AtomicRmwAdd ... }}`.
        /// Each name is a variant of [`Op`] and a type in [`opcodes`]. Any further arguments come first.
        #[macro_export]
        macro_rules! for_each_op {{
            ($callback:ident $(, $($argument:tt)*)?) => {{
                $callback! {{ $($($argument)*)? value {{ {value} }} load {{ {load} }} store {{ {store} }} update {{ {update} }} }}
            }};
        }}"
    )?;
    Ok(out)
}

fn operator_arm(name: &str, info: &OpInfo) -> String {
    let (memarg_field, memarg) = if info.access.is_some() { ("memarg,", "Some(memarg)") } else { ("", "None") };
    let (immediate_field, immediate) = match info.immediate {
        Some(Immediate::Lane(_)) => ("lane", "u128::from(lane)"),
        Some(Immediate::Mask) => ("lanes", "u128::from_le_bytes(lanes)"),
        None => ("", "0"),
    };
    format!("Operator::{name} {{ {memarg_field} {immediate_field} }} => (Op::{name}, {memarg}, {immediate}),\n")
}

/// A module for each architecture and group, with a function for each named snippet.
pub fn named_snippets(catalog: &Catalog) -> Result<String, Error> {
    let mut out = String::new();
    for arch in Arch::ALL {
        let mut groups: BTreeMap<&str, String> = BTreeMap::new();
        for named in catalog.snippets.iter().filter(|named| named.source.arch == arch) {
            named_snippet(groups.entry(named.source.group).or_default(), named)?;
        }
        writeln!(out, "/// The named snippets for {0}.\npub mod {0} {{", arch.name())?;
        for (group, items) in groups {
            writeln!(out, "/// The `{group}` snippets.\npub mod {group} {{ use crate::tables::names::*;\n{items}}}")?;
        }
        writeln!(out, "}}")?;
    }
    Ok(out)
}

fn named_snippet(out: &mut String, NamedSnippet { source, model, snippet }: &NamedSnippet) -> Result<(), Error> {
    let (name, constant) = (source.name, source.name.to_uppercase());
    writeln!(out, "/// The snippet of [`{name}`].\npub const {constant}: Snippet = {snippet:?};")?;
    for (label, offset) in &model.marks {
        let upper = label.to_uppercase();
        writeln!(out, "/// The offset of `{label}` in [`{name}`].\npub const {constant}_{upper}: u32 = {offset};")?;
    }

    let (mut parameters, mut registers, mut numbers) = (String::new(), String::new(), String::new());
    for Declared { name: hole, operand, rust_type } in &model.operands {
        write!(parameters, ", {hole}: {rust_type}")?;
        let Role::Literal(domain) = operand.role else {
            write!(registers, "{hole},")?;
            continue;
        };
        let domain_name = format!("{constant}_{}", hole.to_uppercase());
        writeln!(out, "/// What `{hole}` can be in [`{name}`].\npub const {domain_name}: Number = {domain:?};")?;
        write!(numbers, "{domain_name}.fit({hole} as i64).expect(\"`{hole}` does not fit `{name}`\"),")?;
    }
    source.doc.iter().try_for_each(|line| writeln!(out, "#[doc = {line:?}]"))?;
    writeln!(out, "#[doc = {:?}]", format!("\n```text\n{}\n```", source.text))?;
    writeln!(out, "#[inline(always)]\npub fn {name}(code: &mut Code{parameters}) {{")?;
    writeln!(out, "{constant}.emit(code, &[{registers}], &[{numbers}]);\n}}")
}
