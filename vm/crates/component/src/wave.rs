//! Values as text, in the WebAssembly Value Encoding.

use std::borrow::Cow;

use anyhow::{Result, bail};
use wasm_wave::wasm::{WasmFunc, WasmType, WasmTypeKind as Kind, WasmValue, WasmValueError};

use crate::types::ComponentFunc;
use crate::{Type, Val};

impl Val {
    /// Reads a value of this type, such as `{name: "a", sizes: [1, 2]}`.
    pub fn from_wave(ty: &Type, text: &str) -> Result<Self> {
        Ok(wasm_wave::from_str(ty, text)?)
    }

    /// Writes it so.
    ///
    /// # Errors
    /// If it holds a resource, a stream or a future, which have no text.
    pub fn to_wave(&self) -> Result<String> {
        if let Some(handle) = self.find_handle() {
            bail!("a {} cannot be written as text", Val::kind(handle));
        }
        Ok(wasm_wave::to_string(self)?)
    }

    fn find_handle(&self) -> Option<&Self> {
        match self {
            Self::List(items) | Self::FixedLengthList(items) | Self::Tuple(items) => {
                items.iter().find_map(Self::find_handle)
            }
            Self::Map(entries) => entries.iter().find_map(|(_, value)| value.find_handle()),
            Self::Record(fields) => fields.iter().find_map(|(_, value)| value.find_handle()),
            Self::Variant(_, payload) | Self::Option(payload) | Self::Result(Ok(payload) | Err(payload)) => {
                payload.as_ref()?.find_handle()
            }
            _ => Some(self).filter(|_| WasmValue::kind(self) == Kind::Unsupported),
        }
    }
}

/// The kind of a [`Type`] or of a [`Val`], whose variants have the same names.
macro_rules! kind {
    ($value:expr) => {
        kind!($value, Bool S8 U8 S16 U16 S32 U32 S64 U64 Char String List Map Record Tuple Variant Enum Option Result Flags)
    };
    ($value:expr, $($same:ident)*) => {
        match $value {
            $(Self::$same { .. } => Kind::$same,)*
            Self::Float32 { .. } => Kind::F32,
            Self::Float64 { .. } => Kind::F64,
            Self::FixedLengthList(_) => Kind::List,
            _ => Kind::Unsupported,
        }
    };
}

type Items<'a, T> = Box<dyn Iterator<Item = T> + 'a>;

impl WasmType for Type {
    fn kind(&self) -> Kind {
        kind!(self)
    }

    fn list_element_type(&self) -> Option<Self> {
        Some(if let Self::FixedLengthList(list) = self { list.ty() } else { self.unwrap_list().ty() })
    }

    fn map_key_value_types(&self) -> Option<(Self, Self)> {
        Some((self.unwrap_map().key(), self.unwrap_map().value()))
    }

    fn record_fields(&self) -> Items<'_, (Cow<'_, str>, Self)> {
        Box::new(self.unwrap_record().fields().map(|field| (field.name.into(), field.ty)))
    }

    fn tuple_element_types(&self) -> Items<'_, Self> {
        Box::new(self.unwrap_tuple().types())
    }

    fn variant_cases(&self) -> Items<'_, (Cow<'_, str>, Option<Self>)> {
        Box::new(self.unwrap_variant().cases().map(|case| (case.name.into(), case.ty)))
    }

    fn enum_cases(&self) -> Items<'_, Cow<'_, str>> {
        Box::new(self.unwrap_enum().names().map(Into::into))
    }

    fn option_some_type(&self) -> Option<Self> {
        Some(self.unwrap_option().ty())
    }

    fn result_types(&self) -> Option<(Option<Self>, Option<Self>)> {
        Some((self.unwrap_result().ok(), self.unwrap_result().err()))
    }

    fn flags_names(&self) -> Items<'_, Cow<'_, str>> {
        Box::new(self.unwrap_flags().names().map(Into::into))
    }
}

impl WasmFunc for ComponentFunc {
    type Type = Type;

    fn params(&self) -> Items<'_, Type> {
        Box::new(self.params().map(|(_, ty)| ty))
    }

    fn param_names(&self) -> Items<'_, Cow<'_, str>> {
        Box::new(self.params().map(|(name, _)| name.into()))
    }

    fn results(&self) -> Items<'_, Type> {
        Box::new(self.results())
    }
}

/// The value inside a variant that the library has asked for by its kind.
macro_rules! inside {
    ($value:expr, $pattern:pat => $result:expr) => {
        if let $pattern = $value { $result } else { panic!("the value is of another kind") }
    };
}

macro_rules! scalars {
    ($($variant:ident $type:ident $make:ident $unwrap:ident;)*) => {$(
        fn $make(value: $type) -> Self {
            Self::$variant(value)
        }

        fn $unwrap(&self) -> $type {
            inside!(self, Self::$variant(value) => *value)
        }
    )*};
}

type Made = Result<Val, WasmValueError>;

fn borrowed(payload: &Option<Box<Val>>) -> Option<Cow<'_, Val>> {
    payload.as_deref().map(Cow::Borrowed)
}

fn known<'a>(mut names: impl Iterator<Item = &'a str>, name: &str) -> Result<String, WasmValueError> {
    if names.any(|known| known == name) {
        Ok(name.to_owned())
    } else {
        Err(WasmValueError::UnknownCase(name.to_owned()))
    }
}

impl WasmValue for Val {
    type Type = Type;

    fn kind(&self) -> Kind {
        kind!(self)
    }

    scalars! {
        Bool bool make_bool unwrap_bool;
        S8 i8 make_s8 unwrap_s8;
        U8 u8 make_u8 unwrap_u8;
        S16 i16 make_s16 unwrap_s16;
        U16 u16 make_u16 unwrap_u16;
        S32 i32 make_s32 unwrap_s32;
        U32 u32 make_u32 unwrap_u32;
        S64 i64 make_s64 unwrap_s64;
        U64 u64 make_u64 unwrap_u64;
        Float32 f32 make_f32 unwrap_f32;
        Float64 f64 make_f64 unwrap_f64;
        Char char make_char unwrap_char;
    }

    fn make_string(text: Cow<'_, str>) -> Self {
        Self::String(text.into_owned())
    }

    fn make_list(ty: &Type, items: impl IntoIterator<Item = Self>) -> Made {
        let items = items.into_iter().collect();
        Ok(if let Type::FixedLengthList(_) = ty { Self::FixedLengthList(items) } else { Self::List(items) })
    }

    fn make_map(_: &Type, entries: impl IntoIterator<Item = (Self, Self)>) -> Made {
        Ok(Self::Map(entries.into_iter().collect()))
    }

    fn make_record<'a>(_: &Type, fields: impl IntoIterator<Item = (&'a str, Self)>) -> Made {
        Ok(Self::Record(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()))
    }

    fn make_tuple(_: &Type, items: impl IntoIterator<Item = Self>) -> Made {
        Ok(Self::Tuple(items.into_iter().collect()))
    }

    fn make_variant(ty: &Type, case: &str, payload: Option<Self>) -> Made {
        Ok(Self::Variant(known(ty.unwrap_variant().cases().map(|case| case.name), case)?, payload.map(Box::new)))
    }

    fn make_enum(ty: &Type, case: &str) -> Made {
        known(ty.unwrap_enum().names(), case).map(Self::Enum)
    }

    fn make_option(_: &Type, payload: Option<Self>) -> Made {
        Ok(Self::Option(payload.map(Box::new)))
    }

    fn make_result(_: &Type, payload: Result<Option<Self>, Option<Self>>) -> Made {
        Ok(Self::Result(payload.map(|ok| ok.map(Box::new)).map_err(|error| error.map(Box::new))))
    }

    fn make_flags<'a>(ty: &Type, names: impl IntoIterator<Item = &'a str>) -> Made {
        names.into_iter().map(|name| known(ty.unwrap_flags().names(), name)).collect::<Result<_, _>>().map(Self::Flags)
    }

    fn unwrap_string(&self) -> Cow<'_, str> {
        inside!(self, Self::String(text) => text.into())
    }

    fn unwrap_list(&self) -> Items<'_, Cow<'_, Self>> {
        inside!(self, Self::List(items) | Self::FixedLengthList(items) => Box::new(items.iter().map(Cow::Borrowed)))
    }

    fn unwrap_map(&self) -> Items<'_, (Cow<'_, Self>, Cow<'_, Self>)> {
        inside!(self, Self::Map(entries) => Box::new(entries.iter().map(|(key, value)| (Cow::Borrowed(key), Cow::Borrowed(value)))))
    }

    fn unwrap_record(&self) -> Items<'_, (Cow<'_, str>, Cow<'_, Self>)> {
        inside!(self, Self::Record(fields) => Box::new(fields.iter().map(|(name, value)| (name.into(), Cow::Borrowed(value)))))
    }

    fn unwrap_tuple(&self) -> Items<'_, Cow<'_, Self>> {
        inside!(self, Self::Tuple(items) => Box::new(items.iter().map(Cow::Borrowed)))
    }

    fn unwrap_variant(&self) -> (Cow<'_, str>, Option<Cow<'_, Self>>) {
        inside!(self, Self::Variant(name, payload) => (name.into(), borrowed(payload)))
    }

    fn unwrap_enum(&self) -> Cow<'_, str> {
        inside!(self, Self::Enum(name) => name.into())
    }

    fn unwrap_option(&self) -> Option<Cow<'_, Self>> {
        inside!(self, Self::Option(payload) => borrowed(payload))
    }

    fn unwrap_result(&self) -> Result<Option<Cow<'_, Self>>, Option<Cow<'_, Self>>> {
        inside!(self, Self::Result(payload) => payload.as_ref().map(borrowed).map_err(borrowed))
    }

    fn unwrap_flags(&self) -> Items<'_, Cow<'_, str>> {
        inside!(self, Self::Flags(names) => Box::new(names.iter().map(Into::into)))
    }
}
