//! The library's reading of `ops/`: each block implements [`Opcode`](crate::Opcode) and its lowering.

/// Declares the files of a folder.
macro_rules! families {
    ($($family:ident),* $(,)?) => {
        $(#[allow(unused_macros, reason = "only the generator expands forms")] mod $family;)*
    };
}

/// Wraps the blocks of one file.
macro_rules! family {
    ($($blocks:tt)*) => {
        #[allow(unused_imports)]
        use crate::{Trap::*, cell::types::*, semantics::*};
        #[cfg(feature = "cranelift")]
        #[allow(unused_imports)]
        use crate::lower::prelude::*;
        $($blocks)*
    };
}

/// Defines an opcode. Its attributes and forms reach the library through the generator's tables.
macro_rules! op {
    (
        $name:ident ($($param:ident),*) -> $result:ident $(, $_attribute:ident $(($($_argument:ident),*))?)*;
        eval |$($argument:pat_param),*| $eval:expr;
        x86_64 $_x86_64:tt $(! $_x86_64_arguments:tt)? $(;)?
        aarch64 $_aarch64:tt $(! $_aarch64_arguments:tt)? $(;)?
        clif |$lowering:ident $(, $operand:ident)*| $clif:expr;
    ) => {
        impl crate::Opcode for crate::opcodes::$name {
            const OP: crate::Op = crate::Op::$name;

            #[inline(always)]
            fn eval(arguments: crate::Arguments) -> Result<u128, crate::Trap> {
                let mut arguments = crate::cell::Unpacker(arguments);
                $(let $argument: $param = arguments.take();)*
                let result: $result = $eval;
                Ok(crate::cell::Cell::into_cell(result))
            }
        }

        #[cfg(feature = "cranelift")]
        impl crate::lower::Lower for crate::opcodes::$name {
            fn lower($lowering: &mut Lowering, operands: &[Value]) -> Option<Value> {
                let &[$($operand),*] = operands else { panic!("wrong number of operands for {}", stringify!($name)) };
                crate::lower::Outcome::value($clif)
            }
        }
    };
}
