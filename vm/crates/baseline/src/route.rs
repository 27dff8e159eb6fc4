//! Which part of the compiler takes each first byte, so that an instruction costs one jump that is hard to predict.

use mimeo_module::opcode::*;
use mimeo_templates::Class;

use super::plan::{Lowering, Plan, PlanKey};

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
    pub fn of<'a>(byte: u8, key: PlanKey, plan: impl FnOnce() -> &'a Plan) -> Self {
        match byte {
            LOCAL_GET => Self::LocalGet,
            LOCAL_SET => Self::LocalSet,
            LOCAL_TEE => Self::LocalTee,
            I32_CONST => Self::I32Const,
            I64_CONST => Self::I64Const,
            I32_EQZ..=LAST_VALUE => Self::of_value(plan(), key),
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

    fn of_value(plan: &Plan, key: PlanKey) -> Self {
        match plan.lowering {
            _ if !key.templates || key.canonical_nans && plan.result.class() == Class::Float => Self::General,
            Lowering::Binary(_) => Self::Binary,
            Lowering::Compare(..) => Self::Compare,
            Lowering::Test(..) => Self::Test,
            Lowering::Unary(_) => Self::Unary,
            Lowering::General | Lowering::Access(_) => Self::General,
        }
    }
}
