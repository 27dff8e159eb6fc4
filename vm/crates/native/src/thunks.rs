//! Puts together the pieces that follow an installed function. `code/install.rs` says what they are for.

use mimeo_code::tables::CodeOffset;
use mimeo_code::{Relocation, RelocationKind, Stub, Symbol};
use mimeo_module::DefinedFuncIndex;
use mimeo_runtime::context::ContextOffset;
use mimeo_templates::Code;

pub(crate) use self::host::{ALIGNMENT, REACH_OF_A_CALL};

/// Writes the piece for one callee, and notes its relocations.
pub(crate) type Piece = fn(&mut Code, &mut Vec<Relocation>, DefinedFuncIndex);

pub(crate) fn thunk(code: &mut Code, relocations: &mut Vec<Relocation>, callee: DefinedFuncIndex) {
    host::name_callee(code, callee);
    host::jump_through(code, relocations, Symbol::StubCell(Stub::Compile));
}

pub(crate) fn veneer(code: &mut Code, relocations: &mut Vec<Relocation>, callee: DefinedFuncIndex) {
    host::jump_through(code, relocations, Symbol::Slot(callee));
}

#[cfg(target_arch = "x86_64")]
mod host {
    use mimeo_templates::x86_64::{flow, stubs};

    use super::*;

    pub const ALIGNMENT: usize = 1;
    pub const REACH_OF_A_CALL: usize = 1 << 31;

    pub fn name_callee(code: &mut Code, callee: DefinedFuncIndex) {
        stubs::name_callee(code, ContextOffset::CALLEE.0, callee.0.cast_signed());
    }

    pub fn jump_through(code: &mut Code, relocations: &mut Vec<Relocation>, symbol: Symbol) {
        flow::jump_through(code, 0);
        let (at, kind) = (CodeOffset(code.offset() - 4), RelocationKind::Relative32 { trailing: 0 });
        relocations.push(Relocation { at, kind, symbol });
    }
}

#[cfg(target_arch = "aarch64")]
mod host {
    use mimeo_templates::Reg;
    use mimeo_templates::aarch64::{data, flow, stubs};

    use super::*;

    pub const ALIGNMENT: usize = 4;
    pub const REACH_OF_A_CALL: usize = 1 << 27;
    const SCRATCH: Reg = Reg::int(16);

    pub fn name_callee(code: &mut Code, DefinedFuncIndex(callee): DefinedFuncIndex) {
        let offset = ContextOffset::CALLEE.0;
        stubs::name_callee(code, offset.unsigned_abs() / 4096, offset % 4096, callee & 0xffff, callee >> 16);
    }

    pub fn jump_through(code: &mut Code, relocations: &mut Vec<Relocation>, symbol: Symbol) {
        relocations.push(Relocation { at: CodeOffset(code.offset()), kind: RelocationKind::Page21, symbol });
        data::near_page(code, SCRATCH);
        let kind = RelocationKind::PageOffset12 { scale: 3 };
        relocations.push(Relocation { at: CodeOffset(code.offset()), kind, symbol });
        data::load64(code, SCRATCH, SCRATCH, 0);
        flow::jump_to(code, SCRATCH);
    }
}
