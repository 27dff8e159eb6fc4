//! Reads the name section, when a name is first wanted. Damage to it costs only names.

use std::collections::HashMap;

use wasmparser::{Name, NameSectionReader};

use super::{Entity, FuncIndex, Module};

#[derive(Default)]
pub(super) struct Names {
    module: Option<Box<str>>,
    functions: HashMap<FuncIndex, Box<str>>,
    exported: HashMap<FuncIndex, Box<str>>,
}

impl Module {
    /// The name that the module gives itself.
    pub fn name(&self) -> Option<&str> {
        self.names().module.as_deref()
    }

    /// A function's name from the name section, or else one that it is exported under.
    pub fn func_name(&self, func: FuncIndex) -> Option<&str> {
        self.declared_func_name(func).or_else(|| self.names().exported.get(&func).map(|name| &**name))
    }

    /// A function's name from the name section.
    pub fn declared_func_name(&self, func: FuncIndex) -> Option<&str> {
        self.names().functions.get(&func).map(|name| &**name)
    }

    fn names(&self) -> &Names {
        self.names.get_or_init(|| {
            let mut names = Names::default();
            let subsections =
                self.custom_section("name").and_then(|span| self.reader(span).ok()).map(NameSectionReader::new);
            for subsection in subsections.into_iter().flatten().map_while(Result::ok) {
                match subsection {
                    Name::Module { name, .. } => names.module = Some(name.into()),
                    Name::Function(map) => names.functions.extend(
                        map.into_iter().map_while(Result::ok).map(|entry| (FuncIndex(entry.index), entry.name.into())),
                    ),
                    _ => {}
                }
            }
            for export in &self.exports {
                if let Entity::Func(func) = export.entity {
                    names.exported.entry(func).or_insert_with(|| export.name.clone());
                }
            }
            names
        })
    }
}
