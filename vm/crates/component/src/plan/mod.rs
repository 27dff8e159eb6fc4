//! A component as a flat list of steps: nested components are expanded, and every alias is resolved, when it is loaded.

mod convert;
mod core_types;
mod flatten;
mod parse;

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};
use indexmap::IndexMap;
use mimeo_core::{ExternType, FuncType, Module, ModuleExport};

pub use self::core_types::check_module;
pub use self::flatten::flatten;
pub use self::parse::parse;
use crate::ty::{FuncTy, ResourceIndex, Ty};

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(u32);
        entity_impl!($name);
    )*};
}
indices! {
    /// An instance of the component or of one inside it. The first is the component's own.
    LocalInstance
    CoreInstanceIndex
    BuiltinIndex
    LiftIndex
    ImportIndex
    ExportIndex
}

#[derive(Default)]
pub struct Plan {
    /// In the order of their bytes.
    pub modules: Vec<Module>,
    /// Each instance's parent.
    pub instances: PrimaryMap<LocalInstance, Option<LocalInstance>>,
    pub resources: PrimaryMap<ResourceIndex, ResourceOrigin>,
    pub imports: PrimaryMap<ImportIndex, Import>,
    pub steps: Vec<Step>,
    pub lifts: PrimaryMap<LiftIndex, Lift>,
    pub exports: PrimaryMap<ExportIndex, (Export, ItemTy)>,
    pub export_names: ExportNames,
    pub ty: Arc<WorldTy>,
}

pub type ExportNames = IndexMap<Box<str>, ExportIndex>;

pub enum ResourceOrigin {
    Imported(ImportIndex),
    Defined {
        instance: LocalInstance,
        destructor: Option<CoreItem>,
    },
    /// It occurs only in the type of a component or an instance.
    Abstract,
}

/// One thing that the linker must supply.
pub struct Import {
    /// The names of the instances that lead to it, and then its own.
    pub path: Box<[Arc<str>]>,
    pub ty: ItemTy,
}

/// Each makes the next core instance, or the next built-in function.
pub enum Step {
    Instantiate { instance: LocalInstance, module: ModuleRef, imports: CoreImports },
    Builtin { builtin: Builtin, options: Options, ty: FuncType },
}

#[derive(Clone)]
pub enum ModuleRef {
    Own(usize),
    Imported(ImportIndex, Arc<ModuleTy>),
}

pub enum CoreImports {
    InOrder(Box<[CoreItem]>),
    /// In the order of the imported module's type, of whose imports the module itself may have fewer.
    ByType(Box<[CoreItem]>),
}

#[derive(Clone)]
pub enum CoreItem {
    Export(CoreInstanceIndex, ModuleExport),
    /// Of an imported module.
    NamedExport(CoreInstanceIndex, Arc<str>),
    Builtin(BuiltinIndex),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf16,
    Latin1OrUtf16,
}

#[derive(Clone)]
pub struct Options {
    pub instance: LocalInstance,
    pub encoding: Encoding,
    pub is_async: bool,
    pub memory: Option<CoreItem>,
    pub realloc: Option<CoreItem>,
    pub post_return: Option<CoreItem>,
    pub callback: Option<CoreItem>,
}

pub struct Lift {
    pub callee: CoreItem,
    pub ty: Arc<FuncTy>,
    pub options: Options,
}

#[derive(Clone, Copy)]
pub enum FuncRef {
    Host(ImportIndex),
    Lifted(LiftIndex),
}

/// A core function that a `canon` definition makes.
#[derive(Clone)]
pub enum Builtin {
    Lower(FuncRef, Arc<FuncTy>),
    ResourceNew(ResourceIndex),
    ResourceRep(ResourceIndex),
    ResourceDrop(ResourceIndex),
    ContextGet(usize),
    ContextSet(usize),
    /// By one, up or down.
    Backpressure(i16),
    /// With the table of start functions.
    ThreadNew(CoreItem),
    Task(TaskBuiltin),
}

/// The other built-ins of the async part.
#[derive(Clone)]
pub enum TaskBuiltin {
    /// With the tuple of the results.
    TaskReturn(Ty),
    TaskCancel,
    SubtaskCancel,
    SubtaskDrop,
    SetNew,
    SetWait {
        is_cancellable: bool,
    },
    SetPoll {
        is_cancellable: bool,
    },
    SetDrop,
    Join,
    /// Each of these has the type of the stream or the future.
    ChannelNew(Ty),
    ChannelCopy(Ty, End),
    ChannelCancel(Ty, End),
    ChannelDrop(Ty, End),
    ThreadIndex,
    ThreadResumeLater,
    ThreadSwitch(Switch),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Readable,
    Writable,
}

/// How a thread gives way.
#[derive(Clone, Copy)]
pub struct Switch {
    /// Whether it stays ready to run.
    pub yields: bool,
    pub to: Successor,
    pub is_cancellable: bool,
}

#[derive(Clone, Copy)]
pub enum Successor {
    Any,
    /// The given thread, which must be suspended.
    Suspended,
    /// The given thread, if it is ready.
    IfReady,
}

pub enum Export {
    Func(LiftIndex),
    Module(ModuleRef),
    Instance(ExportNames),
    /// Only its type can be had.
    Other,
}

/// The type of an import or an export.
#[derive(Clone, Debug)]
pub enum ItemTy {
    Func(Arc<FuncTy>),
    Module(Arc<ModuleTy>),
    Component(Arc<WorldTy>),
    Instance(Arc<WorldTy>),
    Type(Ty),
    Resource(ResourceIndex),
}

#[derive(Debug)]
pub struct ExternTy {
    pub ty: ItemTy,
    pub implements: Option<String>,
    pub external_id: Option<String>,
}

/// The type of a component, or with no imports that of an instance.
#[derive(Debug, Default)]
pub struct WorldTy {
    pub imports: IndexMap<Box<str>, ExternTy>,
    pub exports: IndexMap<Box<str>, ExternTy>,
}

/// A type is absent if it refers to a defined core type, which the host cannot describe.
#[derive(Debug)]
pub struct ModuleTy {
    pub imports: IndexMap<(String, String), Option<ExternType>>,
    pub exports: IndexMap<String, Option<ExternType>>,
}

impl ItemTy {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Func(_) => "function",
            Self::Module(_) => "module",
            Self::Component(_) => "component",
            Self::Instance(_) => "instance",
            Self::Type(_) => "type",
            Self::Resource(_) => "resource",
        }
    }
}
