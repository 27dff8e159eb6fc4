//! The types of a component's imports, exports and values, for reflection.

use std::sync::Arc;

use indexmap::IndexMap;
use mimeo_core::{Engine, ExternType, FuncType};

pub use crate::ResourceType;
use crate::names;
use crate::plan::{ExternTy, ItemTy, ModuleTy, WorldTy};
use crate::ty::{FuncTy, Kind, Primitive, Ty};

type Resources = Arc<[ResourceType]>;

#[derive(Clone, Debug)]
struct Handle<T> {
    ty: T,
    resources: Resources,
}

impl Handle<Ty> {
    fn of(&self, ty: &Ty) -> Type {
        Type::new(ty, &self.resources)
    }

    fn optional(&self, ty: &Ty) -> Option<Type> {
        ty.present().map(|ty| self.of(ty))
    }

    fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.ty.members.iter().map(|member| &*member.name)
    }
}

impl PartialEq for Handle<Ty> {
    fn eq(&self, other: &Self) -> bool {
        self.ty.same(&self.resources, &other.ty, &other.resources)
    }
}

impl Eq for Handle<Ty> {}

/// Defines [`Type`], given its primitives and the kinds that have a struct.
macro_rules! types {
    ([$($primitive:ident $plain:ident)*] $($kind:ident $variant:ident $name:ident $unwrap:ident $wit:literal;)*) => {
        /// The type of a value.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[allow(missing_docs, reason = "the names are those of WIT")]
        pub enum Type {
            $($plain,)*
            $($variant($name),)*
            Own(ResourceType),
            Borrow(ResourceType),
        }

        impl Type {
            pub(crate) fn new(ty: &Ty, resources: &Resources) -> Self {
                match ty.kind {
                    $(Kind::Primitive(Primitive::$primitive) => Self::$plain,)*
                    $(Kind::$kind { .. } => Self::$variant($name(Handle { ty: ty.clone(), resources: resources.clone() })),)*
                    Kind::Own(index) => Self::Own(index.of(resources)),
                    Kind::Borrow(index) => Self::Borrow(index.of(resources)),
                }
            }

            $(
                #[doc = concat!("The [`", stringify!($name), "`]. Panics for any other type.")]
                pub fn $unwrap(&self) -> &$name {
                    if let Self::$variant(ty) = self { ty } else { panic!(concat!("the type is no `", $wit, "`")) }
                }
            )*
        }

        $(
            #[doc = concat!("The type `", $wit, "`.")]
            #[derive(Clone, Debug, PartialEq, Eq)]
            pub struct $name(Handle<Ty>);
        )*
    };
}
types! {
    [
        Bool Bool S8 S8 U8 U8 S16 S16 U16 U16 S32 S32 U32 U32 S64 S64 U64 U64 F32 Float32 F64 Float64 Char Char
        String String ErrorContext ErrorContext
    ]
    List List List unwrap_list "list<T>";
    Map Map Map unwrap_map "map<K, V>";
    FixedList FixedLengthList FixedLengthList unwrap_fixed_length_list "list<T, N>";
    Record Record Record unwrap_record "record";
    Tuple Tuple Tuple unwrap_tuple "tuple";
    Variant Variant Variant unwrap_variant "variant";
    Enum Enum Enum unwrap_enum "enum";
    Option Option OptionType unwrap_option "option<T>";
    Result Result ResultType unwrap_result "result<T, E>";
    Flags Flags Flags unwrap_flags "flags";
    Future Future FutureType unwrap_future "future<T>";
    Stream Stream StreamType unwrap_stream "stream<T>";
}

impl Type {
    /// The resource type of an `own`. Panics for any other type.
    pub fn unwrap_own(&self) -> &ResourceType {
        if let Self::Own(ty) = self { ty } else { panic!("the type is no `own`") }
    }

    /// The resource type of a `borrow`. Panics for any other type.
    pub fn unwrap_borrow(&self) -> &ResourceType {
        if let Self::Borrow(ty) = self { ty } else { panic!("the type is no `borrow`") }
    }
}

/// Defines the methods that give a part of a type.
macro_rules! parts {
    ($($owner:ident $method:ident -> $result:ty, $doc:literal, |$handle:ident| $body:expr;)*) => {$(
        impl $owner {
            #[doc = $doc]
            pub fn $method(&self) -> $result {
                let $handle = &self.0;
                $body
            }
        }
    )*};
}
parts! {
    List ty -> Type, "The type of its items.", |it| it.of(it.ty.item());
    FixedLengthList ty -> Type, "The type of its items.", |it| it.of(it.ty.item());
    Map key -> Type, "The type of its keys.", |it| it.of(&it.ty.item().members[0].ty);
    Map value -> Type, "The type of its values.", |it| it.of(&it.ty.item().members[1].ty);
    OptionType ty -> Type, "The type in `some`.", |it| it.of(&it.ty.members[1].ty);
    ResultType ok -> Option<Type>, "The type in `ok`.", |it| it.optional(&it.ty.members[0].ty);
    ResultType err -> Option<Type>, "The type in `err`.", |it| it.optional(&it.ty.members[1].ty);
    FutureType ty -> Option<Type>, "The type of its value.", |it| it.optional(it.ty.item());
    StreamType ty -> Option<Type>, "The type of its items.", |it| it.optional(it.ty.item());
    Enum names -> impl ExactSizeIterator<Item = &str>, "The names of its cases.", |it| it.names();
    Flags names -> impl ExactSizeIterator<Item = &str>, "The names of its flags.", |it| it.names();
    Tuple types -> impl ExactSizeIterator<Item = Type> + '_, "The types in it.",
        |it| it.ty.members.iter().map(|member| it.of(&member.ty));
    Record fields -> impl ExactSizeIterator<Item = Field<'_>>, "Its fields.",
        |it| it.ty.members.iter().map(|field| Field { name: &field.name, ty: it.of(&field.ty) });
    Variant cases -> impl ExactSizeIterator<Item = Case<'_>>, "Its cases.",
        |it| it.ty.members.iter().map(|case| Case { name: &case.name, ty: it.optional(&case.ty) });
}

impl FixedLengthList {
    /// How many items it has.
    #[allow(clippy::len_without_is_empty, reason = "it never is")]
    pub fn len(&self) -> u32 {
        (self.0.ty.size / self.0.ty.item().size) as u32
    }
}

/// One field of a [`Record`].
#[derive(Clone, Debug)]
pub struct Field<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its type.
    pub ty: Type,
}

/// One case of a [`Variant`].
#[derive(Clone, Debug)]
pub struct Case<'a> {
    /// Its name.
    pub name: &'a str,
    /// The type of its payload.
    pub ty: Option<Type>,
}

/// The type of a component's function.
#[derive(Clone, Debug)]
pub struct ComponentFunc(Handle<Arc<FuncTy>>);

impl ComponentFunc {
    pub(crate) fn new(ty: Arc<FuncTy>, resources: Resources) -> Self {
        Self(Handle { ty, resources })
    }

    /// Whether it is declared `async`, and so may wait.
    pub fn async_(&self) -> bool {
        self.0.ty.is_async
    }

    /// The name and the type of each parameter.
    pub fn params(&self) -> impl ExactSizeIterator<Item = (&str, Type)> + '_ {
        self.0.ty.params.members.iter().map(|param| (&*param.name, Type::new(&param.ty, &self.0.resources)))
    }

    /// The type of its result, if it has one.
    pub fn results(&self) -> impl ExactSizeIterator<Item = Type> + '_ {
        self.0.ty.results.members.iter().map(|result| Type::new(&result.ty, &self.0.resources))
    }
}

/// The type of a core module. An import or an export whose type refers to a defined type is left out.
#[derive(Clone, Debug)]
pub struct Module(Arc<ModuleTy>);

impl Module {
    /// Its imports.
    pub fn imports<'a>(
        &'a self,
        _engine: &'a Engine,
    ) -> impl ExactSizeIterator<Item = ((&'a str, &'a str), ExternType)> + 'a {
        let imports =
            self.0.imports.iter().filter_map(|((first, second), ty)| Some(((&**first, &**second), ty.clone()?)));
        imports.collect::<Vec<_>>().into_iter()
    }

    /// Its exports.
    pub fn exports<'a>(&'a self, _engine: &'a Engine) -> impl ExactSizeIterator<Item = (&'a str, ExternType)> + 'a {
        self.0.exports.iter().filter_map(|(name, ty)| Some((&**name, ty.clone()?))).collect::<Vec<_>>().into_iter()
    }
}

/// The type of a component.
#[derive(Clone, Debug)]
pub struct Component(Handle<Arc<WorldTy>>);

/// The type of an instance of a component.
#[derive(Clone, Debug)]
pub struct ComponentInstance(Handle<Arc<WorldTy>>);

impl Component {
    pub(crate) fn new(ty: Arc<WorldTy>, resources: Resources) -> Self {
        Self(Handle { ty, resources })
    }
}

macro_rules! externs {
    ($($owner:ident $field:ident $get:ident;)*) => {$(
        impl $owner {
            #[doc = concat!("Its ", stringify!($field), ".")]
            pub fn $field<'a>(&'a self, _engine: &'a Engine) -> impl ExactSizeIterator<Item = (&'a str, ComponentExtern<'a>)> + 'a {
                self.0.ty.$field.iter().map(|(name, item)| (&**name, ComponentExtern::new(item, &self.0.resources)))
            }

            #[doc = concat!("The one of its ", stringify!($field), " that has this name.")]
            pub fn $get<'a>(&'a self, _engine: &'a Engine, name: &str) -> Option<ComponentExtern<'a>> {
                self.0.ty.$field.get(name).map(|item| ComponentExtern::new(item, &self.0.resources))
            }
        }
    )*};
}
externs! {
    Component imports get_import;
    Component exports get_export;
    ComponentInstance exports get_export;
}

/// An import or an export.
#[derive(Clone, Debug)]
pub struct ComponentExtern<'a> {
    /// Its type.
    pub ty: ComponentItem,
    /// The interface that it says it implements.
    pub implements: Option<&'a str>,
    /// The name that it is known by outside the component model.
    pub external_id: Option<&'a str>,
}

impl<'a> ComponentExtern<'a> {
    fn new(ExternTy { ty, implements, external_id }: &'a ExternTy, resources: &Resources) -> Self {
        Self {
            ty: ComponentItem::new(ty, resources),
            implements: implements.as_deref(),
            external_id: external_id.as_deref(),
        }
    }

    /// Whether it implements this interface, in this or a compatible version.
    pub fn is_implements(&self, name: &str) -> bool {
        names::find(&IndexMap::from_iter(self.implements.map(|own| (own.into(), ()))), name).is_some()
    }
}

/// The type of an import or an export.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each is named for what it holds")]
pub enum ComponentItem {
    ComponentFunc(ComponentFunc),
    CoreFunc(FuncType),
    Module(Module),
    Component(Component),
    ComponentInstance(ComponentInstance),
    Type(Type),
    Resource(ResourceType),
}

impl ComponentItem {
    pub(crate) fn new(ty: &ItemTy, resources: &Resources) -> Self {
        let world = |ty: &Arc<WorldTy>| Handle { ty: ty.clone(), resources: resources.clone() };
        match ty {
            ItemTy::Func(ty) => Self::ComponentFunc(ComponentFunc::new(ty.clone(), resources.clone())),
            ItemTy::Module(ty) => Self::Module(Module(ty.clone())),
            ItemTy::Component(ty) => Self::Component(Component(world(ty))),
            ItemTy::Instance(ty) => Self::ComponentInstance(ComponentInstance(world(ty))),
            ItemTy::Type(ty) => Self::Type(Type::new(ty, resources)),
            ItemTy::Resource(index) => Self::Resource(index.of(resources)),
        }
    }
}
