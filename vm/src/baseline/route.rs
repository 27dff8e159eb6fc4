//! Which part of the compiler takes each first byte, so that an instruction costs one jump that is hard to predict.

use mimeo_templates::Class;

use super::plan::{Plan, Target, Way};
use crate::module::opcode::*;

#[derive(Clone, Copy)]
pub enum Route {
    LocalGet,
    LocalSet,
    LocalTee,
    I32Const,
    I64Const,
    Binary,
    Compare,
    Test,
    Unary,
    /// A value opcode that does not follow its plan.
    General,
    Load,
    Store,
    Block,
    Loop,
    End,
    Br,
    /// `br_if`, `if` or `select`.
    Conditional,
    Call,
    GlobalGet,
    GlobalSet,
    Drop,
    Return,
    Uncommon,
}

impl Route {
    pub fn of<'a>(byte: u8, target: Target, plan: impl FnOnce() -> &'a Plan) -> Self {
        match byte {
            LOCAL_GET => Self::LocalGet,
            LOCAL_SET => Self::LocalSet,
            LOCAL_TEE => Self::LocalTee,
            I32_CONST => Self::I32Const,
            I64_CONST => Self::I64Const,
            I32_EQZ..=LAST_VALUE => Self::of_value(plan(), target),
            FIRST_LOAD..=LAST_LOAD => Self::Load,
            FIRST_STORE..=LAST_STORE => Self::Store,
            BLOCK => Self::Block,
            LOOP => Self::Loop,
            END => Self::End,
            BR => Self::Br,
            BR_IF | IF | SELECT => Self::Conditional,
            CALL => Self::Call,
            GLOBAL_GET => Self::GlobalGet,
            GLOBAL_SET => Self::GlobalSet,
            DROP => Self::Drop,
            RETURN => Self::Return,
            _ => Self::Uncommon,
        }
    }

    fn of_value(plan: &Plan, target: Target) -> Self {
        match plan.way {
            _ if !target.templates || target.deterministic && plan.result.class() == Class::Float => Self::General,
            Way::Binary(_) => Self::Binary,
            Way::Compare(..) => Self::Compare,
            Way::Test(..) => Self::Test,
            Way::Unary(_) => Self::Unary,
            Way::General | Way::Access(_) => Self::General,
        }
    }
}
