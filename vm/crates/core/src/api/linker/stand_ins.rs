//! Definitions for imports that the host does not care about.

use anyhow::{Context, Result};

use super::{Definition, Linker, UnknownImportError};
use crate::api::func::dynamic;
use crate::api::hooks::Frames;
use crate::api::{AsContextMut, Extern, ExternType, Global, ImportType, Memory, Module, Table, Tag, Val, ValType};

impl<T: 'static> Linker<T> {
    /// Defines each function that `module` imports and the linker lacks as one that fails with an
    /// [`UnknownImportError`].
    pub fn define_unknown_imports_as_traps(&mut self, module: &Module) -> Result<()> {
        self.define_missing(module, |import| {
            let (ExternType::Func(ty), error) = (import.ty(), UnknownImportError::new(import)) else { return Ok(None) };
            Ok(Some(Definition::Host(dynamic(ty, Frames::Pinned, move |_, _, _| Err(error.clone().into())))))
        })
    }

    /// Defines each import that the linker lacks: a function as one that returns zeros and nulls, and anything else as
    /// a new one in `store` that holds those.
    ///
    /// # Errors
    /// If that needs a reference which cannot be null.
    pub fn define_unknown_imports_as_default_values(
        &mut self,
        mut store: impl AsContextMut<Data = T>,
        module: &Module,
    ) -> Result<()> {
        self.define_missing(module, |import| {
            let (from, name) = (import.module(), import.name());
            let default =
                |ty: ValType| ty.default_value().with_context(|| format!("{from}.{name}: {ty} has no default"));
            let item: Extern = match import.ty() {
                ExternType::Func(ty) => {
                    let defaults = ty.results().map(default).collect::<Result<Vec<Val>>>()?;
                    return Ok(Some(Definition::Host(dynamic(ty, Frames::Pinned, move |_, _, results| {
                        results.copy_from_slice(&defaults);
                        Ok(())
                    }))));
                }
                ExternType::Global(ty) => Global::new(&mut store, ty.clone(), default(ty.content().clone())?)?.into(),
                ExternType::Table(ty) => {
                    let null = default(ty.element().clone().into())?.ref_().expect("a table holds references");
                    Table::new(&mut store, ty, null)?.into()
                }
                ExternType::Memory(ty) => Memory::new(&mut store, ty)?.into(),
                ExternType::Tag(ty) => Tag::new(&mut store, &ty)?.into(),
            };
            Ok(Some(Definition::Stored(item)))
        })
    }

    fn define_missing(
        &mut self,
        module: &Module,
        mut stand_in: impl FnMut(&ImportType<'_>) -> Result<Option<Definition<T>>>,
    ) -> Result<()> {
        for import in module.imports() {
            if self.find(import.module(), import.name()).is_none()
                && let Some(definition) = stand_in(&import)?
            {
                self.insert(import.module(), import.name(), definition)?;
            }
        }
        Ok(())
    }
}
