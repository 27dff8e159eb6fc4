//! The errors for imports that nothing defines.

use std::fmt::{self, Display, Formatter};

use crate::api::{ExternType, ImportType};

/// The error for a module with imports that the linker lacks. It lists them all.
#[derive(Clone, Debug)]
pub struct MissingImports(Vec<UnknownImportError>);

impl MissingImports {
    /// Takes at least one import.
    pub(super) fn error(imports: Vec<ImportType<'_>>) -> anyhow::Error {
        let all: Vec<_> = imports.iter().map(UnknownImportError::new).collect();
        // Code that was written for Wasmtime downcasts to the first of them.
        anyhow::Error::new(all[0].clone()).context(Self(all))
    }

    /// The imports, in the module's order.
    pub fn imports(&self) -> &[UnknownImportError] {
        &self.0
    }
}

impl Display for MissingImports {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0.len() {
            1 => f.write_str("1 import is missing")?,
            count => write!(f, "{count} imports are missing")?,
        }
        self.0.iter().enumerate().try_for_each(|(index, UnknownImportError { module, name, ty })| {
            write!(f, "{} {}.{} {ty}", if index == 0 { ':' } else { ',' }, module.escape_debug(), name.escape_debug())
        })
    }
}

impl std::error::Error for MissingImports {}

/// One import that nothing defines. A [`MissingImports`] error also downcasts to the first of these.
#[derive(Clone, Debug, thiserror::Error)]
#[error("unknown import: {}.{} has not been defined", .module.escape_debug(), .name.escape_debug())]
pub struct UnknownImportError {
    module: String,
    name: String,
    ty: ExternType,
}

impl UnknownImportError {
    pub(super) fn new(import: &ImportType<'_>) -> Self {
        Self { module: import.module().to_owned(), name: import.name().to_owned(), ty: import.ty() }
    }

    /// The first part of its name.
    pub fn module(&self) -> &str {
        &self.module
    }

    /// The second part of its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it must be.
    pub fn ty(&self) -> ExternType {
        self.ty.clone()
    }
}
