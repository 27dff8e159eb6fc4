//! Checks Rust types against a component's.

use std::fmt;

use anyhow::{Context, Result, ensure};

use crate::ResourceType;
use crate::ty::Ty;

/// A [`ComponentType::typecheck`](crate::ComponentType::typecheck).
pub type Check = fn(&Ty, &[ResourceType]) -> Result<()>;

/// `expected` is a keyword of WIT.
pub fn check_kind(ty: &Ty, expected: &str) -> Result<()> {
    ensure!(ty.kind.name() == expected, "expected `{expected}`, found {ty}");
    Ok(())
}

fn check_names<'a>(ty: &Ty, kind: &str, names: impl ExactSizeIterator<Item = &'a str>) -> Result<()> {
    check_kind(ty, kind)?;
    ensure!(names.len() == ty.members.len(), "expected a {kind} of {} names, found {}", names.len(), ty.members.len());
    names.zip(&ty.members).try_for_each(|(name, member)| {
        ensure!(name == &*member.name, "expected `{name}` in a {kind}, found `{}`", member.name);
        Ok(())
    })
}

fn check_members(ty: &Ty, resources: &[ResourceType], kind: &str, members: &[(&str, Check)]) -> Result<()> {
    check_names(ty, kind, members.iter().map(|&(name, _)| name))?;
    let mut pairs = members.iter().zip(&ty.members);
    pairs.try_for_each(|((name, check), member)| {
        check(&member.ty, resources).with_context(|| format!("type mismatch for `{name}`"))
    })
}

pub fn check_record(ty: &Ty, resources: &[ResourceType], fields: &[(&str, Check)]) -> Result<()> {
    check_members(ty, resources, "record", fields)
}

/// A case without a payload has the check of `()`.
pub fn check_variant(ty: &Ty, resources: &[ResourceType], cases: &[(&str, Check)]) -> Result<()> {
    check_members(ty, resources, "variant", cases)
}

pub fn check_enum(ty: &Ty, names: &[&str]) -> Result<()> {
    check_names(ty, "enum", names.iter().copied())
}

pub fn check_flags(ty: &Ty, names: &[&str]) -> Result<()> {
    check_names(ty, "flags", names.iter().copied())
}

/// For a tuple, an option or a result, whose members' names do not matter.
pub fn check_unnamed(ty: &Ty, resources: &[ResourceType], kind: &str, members: &[Check]) -> Result<()> {
    ensure!(!members.is_empty() || ty.kind.name() == kind, "expected nothing, found {ty}");
    check_kind(ty, kind)?;
    ensure!(members.len() == ty.members.len(), "expected {}-tuple, found {}-tuple", members.len(), ty.members.len());
    members.iter().zip(&ty.members).try_for_each(|(check, member)| check(&member.ty, resources))
}

pub fn format_flags(bits: u32, names: &[&str], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let set: Vec<_> = (0..).zip(names).filter(|(index, _)| bits >> index & 1 != 0).map(|(_, name)| *name).collect();
    write!(f, "({})", set.join("|"))
}
