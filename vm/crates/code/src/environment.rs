//! All that a compiler may know about a module, apart from its profile.

use std::sync::Arc;

use mimeo_module::settings::{OptLevel, Settings};
use mimeo_module::{DefinedType, Module, TypeIndex};
use mimeo_runtime::BoundsMode;
use mimeo_runtime::context::{ContextLayout, ContextOffset};
use mimeo_templates::{Arch, Features};

use crate::DataLayout;

/// The choices that change generated code. Compilers see no others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CodegenOptions {
    pub arch: Arch,
    pub cpu_features: Features,
    pub templates: bool,
    pub opt_level: OptLevel,
    /// Whether indirect calls are profiled, and made direct where they can be.
    pub devirtualize: bool,
    pub fuel: bool,
    pub epoch_polls: bool,
    pub suspendable: bool,
    pub deterministic: bool,
    pub canonical_nans: bool,
    pub bounds: BoundsMode,
    /// Whether baseline code counts its [blocks](crate::coverage).
    pub coverage: bool,
    /// Whether baseline code keeps every local in the frame, and says where, for a debugger.
    pub debuggable: bool,
}

impl CodegenOptions {
    /// Those for code that is to run in this process.
    pub fn new(settings: &Settings, bounds: BoundsMode) -> Self {
        let Settings { cpu_features, templates, opt_level, devirtualize, fuel, epoch_polls, deterministic, .. } =
            *settings;
        let devirtualize = devirtualize && opt_level == OptLevel::Full;
        Self {
            arch: Arch::HOST,
            cpu_features,
            templates,
            opt_level,
            devirtualize,
            fuel,
            epoch_polls,
            suspendable: settings.suspendable,
            deterministic,
            canonical_nans: settings.has_canonical_nans(),
            bounds,
            coverage: settings.coverage,
            debuggable: false,
        }
    }
}

/// A function type as generated code compares it: one more than the first index that the module has for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeTag(pub u32);

impl TypeTag {
    /// Where a type is expected this admits any, and it is the tag of a function that has no code yet.
    pub const NONE: Self = Self(0);

    #[inline]
    pub fn index(self) -> Option<TypeIndex> {
        self.0.checked_sub(1).map(TypeIndex)
    }
}

pub struct ModuleEnv {
    pub module: Arc<Module>,
    pub options: CodegenOptions,
    pub layout: ContextLayout,
    pub data: DataLayout,
}

impl ModuleEnv {
    #[inline]
    pub fn new(module: Arc<Module>, options: CodegenOptions) -> Self {
        Self {
            layout: ContextLayout::new(&module, options.bounds),
            data: DataLayout::new(&module, options.coverage),
            module,
            options,
        }
    }

    /// The tag of a type that the module mentions.
    #[inline]
    pub fn type_tag(&self, ty: &DefinedType) -> TypeTag {
        TypeTag(self.module.index_of(ty.id).0 + 1)
    }

    /// Where the context keeps the header of the objects of a type that the module mentions.
    #[inline]
    pub fn object_header(&self, ty: &DefinedType) -> ContextOffset {
        debug_assert!(self.module.allocates);
        self.layout.object_header(self.module.index_of(ty.id))
    }
}
