//! Writes the headers from the declarations that the macros have noted, and checks those in `include/` against them.

mod spelling;

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use self::spelling::{declarator, identifiers, prototype};

type Fields = &'static [(&'static str, &'static str)];

/// Types are spelled as in Rust.
pub struct Declaration {
    pub place: (&'static str, u32),
    pub docs: &'static [&'static str],
    pub name: &'static str,
    pub shape: Shape,
}

pub enum Shape {
    Function { params: Fields, result: &'static str },
    Callback { params: Fields, result: &'static str },
    Struct(Fields),
    Union(Fields),
    Tagged { kind: &'static str, union: &'static str, payloads: Fields },
    Kind(&'static [(&'static str, u8)]),
    Alias(&'static str),
}

inventory::collect!(Declaration);

/// Each header includes the one before it, and has the names that begin with its own.
const HEADERS: [(&str, &str, &str); 3] = [
    ("wasm", include_str!("wasm.head.h"), include_str!("wasm.tail.h")),
    ("wasi", "#include <wasm.h>\n", ""),
    ("wasmtime", include_str!("wasmtime.head.h"), include_str!("wasmtime.tail.h")),
];

impl Declaration {
    /// The types that its text names.
    fn mentions(&self) -> Vec<&'static str> {
        let types = |fields: Fields| fields.iter().map(|field| field.1);
        match self.shape {
            Shape::Function { params, result } | Shape::Callback { params, result } => {
                types(params).chain([result]).collect()
            }
            Shape::Struct(fields) | Shape::Union(fields) => types(fields).collect(),
            Shape::Tagged { kind, payloads, .. } => types(payloads).chain([kind]).collect(),
            Shape::Kind(_) => Vec::new(),
            Shape::Alias(target) => vec![target],
        }
    }

    fn is_record(&self) -> bool {
        matches!(self.shape, Shape::Struct(_) | Shape::Union(_) | Shape::Tagged { .. })
    }

    fn text(&self) -> String {
        let Self { name, .. } = self;
        let docs: String = self.docs.iter().map(|line| format!("//{line}\n")).collect();
        match self.shape {
            Shape::Function { params, result } => format!("{docs}{};\n", prototype("", name, params, result)),
            Shape::Callback { params, result } => {
                format!("{docs}{};\n", prototype("typedef ", &format!("(*{name})"), params, result))
            }
            Shape::Struct(fields) => docs + &record("struct", name, fields),
            Shape::Union(fields) => docs + &record("union", name, fields),
            Shape::Tagged { kind, union: "", payloads } => {
                docs + &record("struct", name, &[&[("kind", kind)], payloads].concat())
            }
            Shape::Tagged { kind, union, payloads } => {
                let mut payloads = payloads.to_vec();
                payloads.dedup();
                let tagged = record("struct", name, &[("kind", kind), ("of", union)]);
                format!("typedef union {union} {union};\n{}{docs}{tagged}", record("union", union, &payloads))
            }
            Shape::Kind(constants) => {
                let constants: String =
                    constants.iter().map(|(name, value)| format!("  {name} = {value},\n")).collect();
                format!("{docs}typedef uint8_t {name};\nenum {}_enum {{\n{constants}}};\n", name.trim_end_matches("_t"))
            }
            Shape::Alias(target) => format!("{docs}typedef {};\n", declarator(target, name)),
        }
    }
}

fn record(keyword: &str, name: &str, fields: &[(&str, &str)]) -> String {
    let fields: String = fields.iter().map(|(name, ty)| format!("  {};\n", declarator(ty, name))).collect();
    format!("{keyword} {name} {{\n{fields}}};\n")
}

struct Header<'a> {
    declarations: &'a [&'a Declaration],
    written: HashSet<&'static str>,
    text: String,
}

impl Header<'_> {
    fn find(&self, name: &str) -> Option<&Declaration> {
        self.declarations.iter().copied().find(|declaration| declaration.name == name)
    }

    /// Names every struct and union, so that a pointer to one may come before its fields.
    fn name_records(&mut self, mentioned: &BTreeSet<&str>) {
        for &name in mentioned {
            let keyword = match self.find(name) {
                Some(Declaration { shape: Shape::Union(_), .. }) => "union",
                Some(declaration) if !declaration.is_record() => continue,
                _ => "struct",
            };
            _ = writeln!(self.text, "typedef {keyword} {name} {name};");
        }
    }

    /// Writes a type after those that it needs whole.
    fn define(&mut self, declaration: &Declaration) {
        if !self.written.insert(declaration.name) {
            return;
        }
        for ty in declaration.mentions() {
            let (is_pointer, all) = (declarator(ty, "").ends_with('*'), self.declarations);
            for needed in all.iter().filter(|other| identifiers(ty).any(|name| name == other.name)) {
                if !(is_pointer && needed.is_record()) {
                    self.define(needed);
                }
            }
        }
        _ = write!(self.text, "\n{}", declaration.text());
    }
}

fn generate(stem: &str, head: &str, tail: &str) -> String {
    let belongs = |name: &str| name.split('_').next() == Some(stem);
    let mut all: Vec<_> = inventory::iter::<Declaration>.into_iter().collect();
    all.sort_by_key(|declaration| (declaration.place, declaration.name));
    let mentions = all.iter().flat_map(|declaration| declaration.mentions()).flat_map(identifiers);
    // A context is spelled by its Rust name, and `wasm.head.h` has the byte.
    let mentioned =
        mentions.chain(["wasmtime_context_t"]).filter(|&name| belongs(name) && name != "wasm_byte_t").collect();
    all.retain(|declaration| belongs(declaration.name));
    let (functions, types): (Vec<_>, Vec<_>) = all.iter().partition(|it| matches!(it.shape, Shape::Function { .. }));

    let mut header = Header { declarations: &types, written: HashSet::new(), text: String::new() };
    header.name_records(&mentioned);
    types.iter().for_each(|declaration| header.define(declaration));
    let groups = functions.chunk_by(|a, b| a.place == b.place);
    let functions: String =
        groups.flat_map(|group| ["\n".into()].into_iter().chain(group.iter().map(|it| it.text()))).collect();
    let (guard, types) = (format!("{}_H", stem.to_uppercase()), header.text);
    format!(
        "// Generated from Mimeo's source by `tools/check-c-api headers`. Do not edit.\n\
        //\n\
        // `own` marks a pointer whose target changes hands. All others are borrowed, and what is written to an `out`\n\
        // belongs to the caller.\n\n\
        #ifndef {guard}\n#define {guard}\n\n{head}\n\
        #ifdef __cplusplus\nextern \"C\" {{\n#endif\n\n\
        {types}{functions}{tail}\n\
        #ifdef __cplusplus\n}}\n#endif\n\n#endif\n"
    )
}

#[test]
fn the_headers_declare_what_the_source_defines() {
    for (stem, head, tail) in HEADERS {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("include/{stem}.h"));
        let text = generate(stem, head, tail);
        if env::var_os("MIMEO_WRITE_HEADERS").is_some() {
            fs::write(&path, &text).unwrap();
        }
        assert!(fs::read_to_string(&path).unwrap() == text, "{stem}.h is out of date; run `tools/check-c-api headers`");
    }
}
