//! Fails the build when an operator of WebAssembly 3.0 that computes or accesses a value has no block.

use crate::opcodes::*;

/// The operators of those proposals that are ordinary Rust in each tier.
macro_rules! structural {
    ($($name:ident)*) => { $(struct $name;)* };
}

structural! {
    Unreachable Nop Block Loop If Else End Br BrIf BrTable Return Call CallIndirect Drop Select
    LocalGet LocalSet LocalTee GlobalGet GlobalSet MemorySize MemoryGrow I32Const I64Const F32Const F64Const
    V128Const MemoryAtomicNotify MemoryAtomicWait32 MemoryAtomicWait64 AtomicFence
}

/// Names the type of each operator, so that a missing one is reported by name.
macro_rules! require {
    (mvp $name:ident) => { require!($name) };
    (sign_extension $name:ident) => { require!($name) };
    (saturating_float_to_int $name:ident) => { require!($name) };
    (simd $name:ident) => { require!($name) };
    (relaxed_simd $name:ident) => { require!($name) };
    (threads $name:ident) => { require!($name) };
    ($other_proposal:ident $name:ident) => {};
    ($name:ident) => { let _ = $name; };
    ($(@$proposal:ident $name:ident $({ $($field:tt)* })? => $visit:ident $arity:tt)*) => {
        const _: () = { $(require!($proposal $name);)* };
    };
}

wasmparser::for_each_operator!(require);
