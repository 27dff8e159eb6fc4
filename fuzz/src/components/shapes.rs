//! Arbitrary types of the component model, with their text, their flat forms and their values.

use arbitrary::{Result, Unstructured};
use mimeo::component::Val;

const PRIMITIVES: [&str; 13] =
    ["bool", "s8", "u8", "s16", "u16", "s32", "u32", "s64", "u64", "f32", "f64", "char", "string"];

pub enum Shape {
    Primitive(&'static str),
    List(Box<Shape>),
    FixedList(Box<Shape>, usize),
    Map(Box<[Shape; 2]>),
    Record(Vec<Shape>),
    Tuple(Vec<Shape>),
    Variant(Vec<Option<Shape>>),
    Enum(usize),
    Option(Box<Shape>),
    Result(Box<[Option<Shape>; 2]>),
    Flags(usize),
}

fn several<T>(
    input: &mut Unstructured<'_>,
    least: usize,
    mut item: impl FnMut(&mut Unstructured<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    (0..input.int_in_range(least..=4)?).map(|_| item(input)).collect()
}

impl Shape {
    pub fn new(input: &mut Unstructured<'_>, depth: usize) -> Result<Self> {
        let inner = |input: &mut Unstructured<'_>| Self::new(input, depth - 1);
        let optional = |input: &mut Unstructured<'_>| input.ratio(3, 4)?.then(|| inner(input)).transpose();
        Ok(match input.int_in_range(0..=if depth == 0 { 4 } else { 13 })? {
            0 | 1 => Self::Primitive(input.choose(&PRIMITIVES)?),
            2 => Self::Primitive("string"),
            3 => Self::Enum(*input.choose(&[1, 2, 256, 257])?),
            4 => Self::Flags(*input.choose(&[1, 8, 9, 16, 17, 32])?),
            5 | 6 => Self::List(inner(input)?.into()),
            7 => Self::FixedList(inner(input)?.into(), input.int_in_range(1..=3)?),
            8 => Self::Map([Self::Primitive(input.choose(&["u8", "s64", "char", "string"])?), inner(input)?].into()),
            9 => Self::Record(several(input, 1, inner)?),
            10 => Self::Tuple(several(input, 1, inner)?),
            11 => Self::Variant(several(input, 1, optional)?),
            12 => Self::Option(inner(input)?.into()),
            _ => Self::Result([optional(input)?, optional(input)?].into()),
        })
    }

    /// The core types that it is passed as, by the canonical ABI's own rules.
    pub fn flatten(&self) -> Vec<&'static str> {
        let join = |cases: &mut dyn Iterator<Item = &Self>| {
            cases.map(Self::flatten).fold(vec!["i32"], |mut all, case| {
                for (index, ty) in (1..).zip(case) {
                    match all.get_mut(index) {
                        None => all.push(ty),
                        Some(joined) if *joined == ty => {}
                        Some(joined) => {
                            *joined = if joined.ends_with("32") && ty.ends_with("32") { "i32" } else { "i64" }
                        }
                    }
                }
                all
            })
        };
        match self {
            Self::Primitive("s64" | "u64") => vec!["i64"],
            Self::Primitive(float @ ("f32" | "f64")) => vec![float],
            Self::Primitive("string") | Self::List(_) | Self::Map(_) => vec!["i32"; 2],
            Self::Primitive(_) | Self::Enum(_) | Self::Flags(_) => vec!["i32"],
            Self::FixedList(item, len) => item.flatten().repeat(*len),
            Self::Record(fields) | Self::Tuple(fields) => fields.iter().flat_map(Self::flatten).collect(),
            Self::Variant(cases) => join(&mut cases.iter().flatten()),
            Self::Option(item) => join(&mut [&**item].into_iter()),
            Self::Result(cases) => join(&mut cases.iter().flatten()),
        }
    }

    pub fn value(&self, input: &mut Unstructured<'_>) -> Result<Val> {
        let payload = |input: &mut Unstructured<'_>, shape: Option<&Self>| {
            shape.map(|it| it.value(input).map(Box::new)).transpose()
        };
        Ok(match self {
            Self::Primitive("bool") => Val::Bool(input.arbitrary()?),
            Self::Primitive("s8") => Val::S8(input.arbitrary()?),
            Self::Primitive("u8") => Val::U8(input.arbitrary()?),
            Self::Primitive("s16") => Val::S16(input.arbitrary()?),
            Self::Primitive("u16") => Val::U16(input.arbitrary()?),
            Self::Primitive("s32") => Val::S32(input.arbitrary()?),
            Self::Primitive("u32") => Val::U32(input.arbitrary()?),
            Self::Primitive("s64") => Val::S64(input.arbitrary()?),
            Self::Primitive("u64") => Val::U64(input.arbitrary()?),
            Self::Primitive("f32") => Val::Float32(input.arbitrary()?),
            Self::Primitive("f64") => Val::Float64(input.arbitrary()?),
            Self::Primitive("char") => Val::Char(input.arbitrary()?),
            Self::Primitive(_) => {
                let letters =
                    several(input, 0, |input| input.choose(&['a', '\0', '\x7f', 'ß', 'ÿ', 'Ā', '€', '🦀']).copied())?;
                Val::String(letters.into_iter().collect())
            }
            Self::List(item) => Val::List(several(input, 0, |input| item.value(input))?),
            Self::FixedList(item, len) => {
                Val::FixedLengthList((0..*len).map(|_| item.value(input)).collect::<Result<_>>()?)
            }
            Self::Map(entry) => {
                Val::Map(several(input, 0, |input| Ok((entry[0].value(input)?, entry[1].value(input)?)))?)
            }
            Self::Record(fields) => Val::Record(
                fields.iter().enumerate().map(|(at, it)| Ok((label(at), it.value(input)?))).collect::<Result<_>>()?,
            ),
            Self::Tuple(fields) => Val::Tuple(fields.iter().map(|it| it.value(input)).collect::<Result<_>>()?),
            Self::Variant(cases) => {
                let index = input.choose_index(cases.len())?;
                Val::Variant(label(index), payload(input, cases[index].as_ref())?)
            }
            Self::Enum(count) => {
                Val::Enum(label(if input.arbitrary()? { count - 1 } else { input.choose_index(*count)? }))
            }
            Self::Option(item) => {
                let is_some = input.ratio(3, 4)?;
                Val::Option(payload(input, is_some.then_some(item))?)
            }
            Self::Result(cases) if input.arbitrary()? => Val::Result(Ok(payload(input, cases[0].as_ref())?)),
            Self::Result(cases) => Val::Result(Err(payload(input, cases[1].as_ref())?)),
            Self::Flags(count) => {
                let bits: u32 = input.arbitrary()?;
                Val::Flags((0..*count).filter(|index| bits >> index & 1 != 0).map(label).collect())
            }
        })
    }
}

fn label(index: usize) -> String {
    format!("n{index}")
}

/// The definitions of some types. A component must import each, so that its functions may mention it.
#[derive(Default)]
pub struct Types {
    pub definitions: String,
    /// For instantiating a component that has the same definitions.
    pub arguments: String,
    count: usize,
}

impl Types {
    /// Defines a type, and gives its name.
    pub fn name(&mut self, shape: &Shape) -> String {
        let labels = |count: usize| (0..count).map(|index| format!(r#" "{}""#, label(index))).collect::<String>();
        let mut members = |keyword: &str, members: &mut dyn Iterator<Item = Option<&Shape>>| -> String {
            let member = |(index, it): (_, Option<_>)| {
                format!(r#"({keyword} "{}" {})"#, label(index), it.map(|it| self.name(it)).unwrap_or_default())
            };
            members.enumerate().map(member).collect()
        };
        let text = match shape {
            Shape::Primitive(name) => return name.to_string(),
            Shape::Record(fields) => format!("record {}", members("field", &mut fields.iter().map(Some))),
            Shape::Variant(cases) => format!("variant {}", members("case", &mut cases.iter().map(Option::as_ref))),
            Shape::List(item) => format!("list {}", self.name(item)),
            Shape::FixedList(item, len) => format!("list {} {len}", self.name(item)),
            Shape::Map(entry) => format!("map {} {}", self.name(&entry[0]), self.name(&entry[1])),
            Shape::Tuple(fields) => {
                format!("tuple {}", fields.iter().map(|it| self.name(it) + " ").collect::<String>())
            }
            Shape::Enum(count) => format!("enum{}", labels(*count)),
            Shape::Flags(count) => format!("flags{}", labels(*count)),
            Shape::Option(item) => format!("option {}", self.name(item)),
            Shape::Result(cases) => {
                let [ok, error] = [0, 1].map(|index| cases[index].as_ref().map(|it| self.name(it)));
                format!(
                    "result {} {}",
                    ok.unwrap_or_default(),
                    error.map(|it| format!("(error {it})")).unwrap_or_default()
                )
            }
        };
        self.count += 1;
        let n = self.count;
        self.definitions += &format!("\n  (type $d{n} ({text})) (import \"t{n}\" (type $t{n} (eq $d{n})))");
        self.arguments += &format!(r#"(with "t{n}" (type $t{n}))"#);
        format!("$t{n}")
    }
}
