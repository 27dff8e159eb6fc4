//! Prints types as the text format writes them.

use std::fmt::{Display, Formatter, Result};

use super::{ExternType, HeapType, Limits, RefType, Signature, ValType};

impl Display for ValType {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(match self {
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::V128 => "v128",
            Self::Ref(ty) => return ty.fmt(f),
        })
    }
}

impl Display for RefType {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self.nullable {
            true if self.heap.is_bottom() || self.heap.type_id().is_some() => write!(f, "(ref null {})", self.heap),
            true => write!(f, "{}ref", self.heap),
            false => write!(f, "(ref {})", self.heap),
        }
    }
}

impl Display for HeapType {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(match self {
            Self::ConcreteFunc(id) => return write!(f, "$func{}", id.0),
            Self::ConcreteStruct(id) => return write!(f, "$struct{}", id.0),
            Self::ConcreteArray(id) => return write!(f, "$array{}", id.0),
            Self::ConcreteCont(id) => return write!(f, "$cont{}", id.0),
            Self::Cont => "cont",
            Self::NoCont => "nocont",
            Self::Func => "func",
            Self::NoFunc => "nofunc",
            Self::Extern => "extern",
            Self::NoExtern => "noextern",
            Self::Exn => "exn",
            Self::NoExn => "noexn",
            Self::Any => "any",
            Self::Eq => "eq",
            Self::I31 => "i31",
            Self::Struct => "struct",
            Self::Array => "array",
            Self::None => "none",
        })
    }
}

/// Prints ` (param i32) (result i64)`, with the leading space and without empty lists.
impl Display for Signature {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        for (keyword, types) in [("param", &self.params), ("result", &self.results)] {
            if !types.is_empty() {
                write!(f, " ({keyword}")?;
                types.iter().try_for_each(|ty| write!(f, " {ty}"))?;
                f.write_str(")")?;
            }
        }
        Ok(())
    }
}

impl Display for Limits {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{}", self.minimum)?;
        self.maximum.map_or(Ok(()), |maximum| write!(f, " {maximum}"))
    }
}

impl Display for ExternType {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let word = |present: bool, word: &'static str| if present { word } else { "" };
        match self {
            Self::Func(ty) => write!(f, "(func{})", ty.signature()),
            Self::Tag(ty) => write!(f, "(tag{})", ty.signature()),
            Self::Table(ty) => write!(f, "(table {}{} {})", word(ty.is_64, "i64 "), ty.limits, ty.element),
            Self::Memory(ty) => {
                let (shared, page_size) = (word(ty.shared, " shared"), word(ty.page_size() == 1, " (pagesize 1)"));
                write!(f, "(memory {}{}{shared}{page_size})", word(ty.is_64, "i64 "), ty.limits)
            }
            Self::Global(ty) if ty.mutable => write!(f, "(global (mut {}))", ty.content),
            Self::Global(ty) => write!(f, "(global {})", ty.content),
        }
    }
}
