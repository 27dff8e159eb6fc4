//! Values whose types are known only at run time.

use anyhow::{Context, Result, bail, ensure};

use super::{Cx, Lift, Lower, Place};
use crate::ty::{Kind, Member, Primitive, Ty};
use crate::{FutureAny, ResourceAny, ResourceType, StreamAny, Val};

/// Calls a macro with each primitive that has a Rust type, as its variants of [`Primitive`] and of [`Val`].
macro_rules! for_primitives {
    ($callback:ident) => {
        $callback! { Bool Bool S8 S8 U8 U8 S16 S16 U16 U16 S32 S32 U32 U32 S64 S64 U64 U64 F32 Float32 F64 Float64 Char Char String String }
    };
}

/// Lifts the members of a tuple.
pub fn lift_all(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Vec<Val>> {
    cx.charge(ty.members.len(), size_of::<Val>())?;
    ty.members.iter().map(|member| Val::lift_any(cx, &member.ty, place.member(member))).collect()
}

/// The values must have passed [`check_all`].
pub fn lower_all(cx: &mut Cx<'_>, values: &[Val], ty: &Ty, place: Place) -> Result<()> {
    values.iter().zip(&ty.members).try_for_each(|(value, member)| value.lower_any(cx, &member.ty, place.member(member)))
}

/// A value that does not fit is found before the guest has seen a part of it.
pub fn check_all(values: &[Val], ty: &Ty, resources: &[ResourceType]) -> Result<()> {
    ensure!(values.len() == ty.members.len(), "expected {} values, found {}", ty.members.len(), values.len());
    values.iter().zip(&ty.members).try_for_each(|(value, Member { name, ty, .. })| match value.check(ty, resources) {
        Err(error) if !name.is_empty() => Err(error.context(format!("type mismatch for `{name}`"))),
        outcome => outcome,
    })
}

fn name_of(cx: &mut Cx<'_>, member: &Member) -> Result<String> {
    cx.charge(1, size_of::<String>() + member.name.len()).map(|()| member.name.to_string())
}

fn position(ty: &Ty, name: &str) -> Result<usize> {
    ty.members.iter().position(|member| &*member.name == name).with_context(|| format!("the {ty} has no `{name}`"))
}

impl Val {
    fn lift_any(cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<Self> {
        let items = |cx: &mut Cx<'_>, first: Place, len: usize| {
            cx.charge(len, size_of::<Self>())?;
            (0..len)
                .map(|index| Self::lift_any(cx, ty.item(), first.item(ty.item(), index)))
                .collect::<Result<Vec<_>>>()
        };
        Ok(match &ty.kind {
            Kind::Primitive(primitive) => {
                macro_rules! lift {
                    ($($primitive:ident $val:ident)*) => {
                        match primitive {
                            $(Primitive::$primitive => Self::$val(Lift::lift(cx, ty, place)?),)*
                            Primitive::ErrorContext => unreachable!("validation refuses it"),
                        }
                    };
                }
                for_primitives!(lift)
            }
            Kind::List(_) => cx.list(ty, place).and_then(|(first, len)| items(cx, first, len)).map(Self::List)?,
            Kind::FixedList(_, len) => Self::FixedLengthList(items(cx, place, *len as usize)?),
            Kind::Map(entry) => {
                let (first, len) = cx.list(ty, place)?;
                cx.charge(len, size_of::<(Self, Self)>())?;
                let mut part = |index, at: usize| {
                    Self::lift_any(cx, &entry.members[at].ty, first.item(entry, index).member(&entry.members[at]))
                };
                Self::Map((0..len).map(|index| Ok((part(index, 0)?, part(index, 1)?))).collect::<Result<_>>()?)
            }
            Kind::Tuple => Self::Tuple(lift_all(cx, ty, place)?),
            Kind::Record => {
                let fields = ty.members.iter().zip(lift_all(cx, ty, place)?);
                Self::Record(fields.map(|(field, value)| Ok((name_of(cx, field)?, value))).collect::<Result<_>>()?)
            }
            Kind::Variant | Kind::Enum | Kind::Option | Kind::Result => {
                let index = cx.lift_case(ty, place)?;
                let case = &ty.members[index];
                let payload = case.ty.present().map(|payload| {
                    cx.charge(1, size_of::<Self>())?;
                    Self::lift_any(cx, payload, place.member(case)).map(Box::new)
                });
                match (&ty.kind, payload.transpose()?) {
                    (Kind::Variant, payload) => Self::Variant(name_of(cx, case)?, payload),
                    (Kind::Enum, _) => Self::Enum(name_of(cx, case)?),
                    (Kind::Option, payload) => Self::Option(payload),
                    (_, payload) => Self::Result(if index == 0 { Ok(payload) } else { Err(payload) }),
                }
            }
            Kind::Flags => {
                let bits = cx.lift_flags(ty, place);
                let set = (0..).zip(&ty.members).filter(|(index, _)| bits >> index & 1 != 0);
                Self::Flags(set.map(|(_, flag)| name_of(cx, flag)).collect::<Result<_>>()?)
            }
            Kind::Own(_) | Kind::Borrow(_) => Self::Resource(ResourceAny::lift(cx, ty, place)?),
            Kind::Future(_) => Self::Future(Lift::lift(cx, ty, place)?),
            Kind::Stream(_) => Self::Stream(Lift::lift(cx, ty, place)?),
        })
    }

    /// The case and the payload of any kind of variant, if it is of that kind.
    fn case(&self, ty: &Ty) -> Option<(Result<usize>, Option<&Self>)> {
        Some(match (self, &ty.kind) {
            (Self::Variant(name, payload), Kind::Variant) => (position(ty, name), payload.as_deref()),
            (Self::Enum(name), Kind::Enum) => (position(ty, name), None),
            (Self::Option(payload), Kind::Option) => (Ok(payload.is_some().into()), payload.as_deref()),
            (Self::Result(Ok(payload)), Kind::Result) => (Ok(0), payload.as_deref()),
            (Self::Result(Err(payload)), Kind::Result) => (Ok(1), payload.as_deref()),
            _ => return None,
        })
    }

    fn check(&self, ty: &Ty, resources: &[ResourceType]) -> Result<()> {
        if let Some((index, payload)) = self.case(ty) {
            let Member { name, ty, .. } = &ty.members[index?];
            return match (payload, ty.present()) {
                (Some(payload), Some(ty)) => {
                    payload.check(ty, resources).with_context(|| format!("type mismatch for `{name}`"))
                }
                (None, None) => Ok(()),
                (Some(_), None) => bail!("the case `{name}` has no payload"),
                (None, Some(_)) => bail!("the case `{name}` needs a payload"),
            };
        }
        let all = |items: &[Self]| items.iter().try_for_each(|item| item.check(ty.item(), resources));
        match (self, &ty.kind) {
            (Self::List(items), Kind::List(_)) => all(items),
            (Self::FixedLengthList(items) | Self::List(items), Kind::FixedList(_, len)) => {
                ensure!(items.len() == *len as usize, "expected {len} items, found {}", items.len());
                all(items)
            }
            (Self::Map(entries), Kind::Map(entry)) => entries.iter().try_for_each(|(key, value)| {
                key.check(&entry.members[0].ty, resources).and_then(|()| value.check(&entry.members[1].ty, resources))
            }),
            (Self::Tuple(values), Kind::Tuple) => check_all(values, ty, resources),
            (Self::Record(fields), Kind::Record) => {
                ensure!(
                    fields.len() == ty.members.len(),
                    "expected {} fields, found {}",
                    ty.members.len(),
                    fields.len()
                );
                fields.iter().zip(&ty.members).try_for_each(|((name, value), field)| {
                    ensure!(*name == *field.name, "expected the field `{}`, found `{name}`", field.name);
                    value.check(&field.ty, resources).with_context(|| format!("type mismatch for `{name}`"))
                })
            }
            (Self::Flags(names), Kind::Flags) => names.iter().try_for_each(|name| position(ty, name).map(drop)),
            (Self::Resource(resource), Kind::Own(index)) => resource.check(index.of(resources), true),
            (Self::Resource(resource), Kind::Borrow(index)) => resource.check(index.of(resources), false),
            (Self::Future(FutureAny(any)), Kind::Future(item)) | (Self::Stream(StreamAny(any)), Kind::Stream(item)) => {
                any.payload.check(item, resources)
            }
            (_, Kind::Primitive(_)) if self.kind() == ty.kind.name() => Ok(()),
            _ => bail!("type mismatch: expected {ty}, found `{}`", self.kind()),
        }
    }

    fn lower_any(&self, cx: &mut Cx<'_>, ty: &Ty, place: Place) -> Result<()> {
        if let Some((index, payload)) = self.case(ty) {
            let index = index?;
            cx.lower_case(ty, place, index);
            let case = &ty.members[index];
            return payload.map_or(Ok(()), |payload| payload.lower_any(cx, &case.ty, place.member(case)));
        }
        macro_rules! lower {
            ($($primitive:ident $val:ident)*) => {
                match self {
                    $(Self::$val(value) => return value.lower(cx, ty, place),)*
                    _ => {}
                }
            };
        }
        for_primitives!(lower);
        match self {
            Self::List(items) | Self::FixedLengthList(items) => {
                let first = if let Kind::List(_) = ty.kind { cx.new_list(ty, place, items.len())? } else { place };
                (0..)
                    .zip(items)
                    .try_for_each(|(index, item)| item.lower_any(cx, ty.item(), first.item(ty.item(), index)))
            }
            Self::Map(entries) => {
                let (first, entry) = (cx.new_list(ty, place, entries.len())?, ty.item());
                (0..).zip(entries).try_for_each(|(index, (key, value))| {
                    let mut parts = [key, value].into_iter().zip(&entry.members);
                    parts.try_for_each(|(part, member)| {
                        part.lower_any(cx, &member.ty, first.item(entry, index).member(member))
                    })
                })
            }
            Self::Tuple(values) => lower_all(cx, values, ty, place),
            Self::Record(fields) => {
                let mut fields = fields.iter().zip(&ty.members);
                fields.try_for_each(|((_, value), field)| value.lower_any(cx, &field.ty, place.member(field)))
            }
            Self::Flags(names) => {
                let bits = names.iter().try_fold(0, |bits, name| position(ty, name).map(|index| bits | 1 << index))?;
                cx.lower_flags(ty, place, bits);
                Ok(())
            }
            Self::Resource(resource) => resource.lower(cx, ty, place),
            Self::Future(future) => future.lower(cx, ty, place),
            Self::Stream(stream) => stream.lower(cx, ty, place),
            _ => unreachable!("types are checked before values pass"),
        }
    }
}
