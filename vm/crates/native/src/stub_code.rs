//! Puts the stubs together from their snippets.

use std::mem::offset_of;
use std::ops::Range;

use mimeo_code::{RuntimeCall, Stub, abi};
use mimeo_module::MemoryIndex;
use mimeo_runtime::RawVal;
use mimeo_runtime::context::{ContextLayout, ContextOffset, HostImport, Landing, StoreOffset};
#[cfg(target_arch = "aarch64")]
use mimeo_templates::aarch64::{bulk, flow, stubs as snippets};
#[cfg(target_arch = "x86_64")]
use mimeo_templates::x86_64::{bulk, flow, stubs as snippets};
use mimeo_templates::{Code, Condition, Reg};

use super::dispatch::{self, Arguments, Dispatcher};
use super::entry::Entry;
use super::hot::{self, Registers};
use super::runtime_calls;
use super::walk::FrameRecord;

/// The integer registers that a call into Rust may change or that on-stack replacement restores, scratch aside.
#[cfg(target_arch = "x86_64")]
const LIVE_INTS: &[u8] = &[0, 1, 2, 3, 6, 7, 8, 9, 10, 12, 13, 14];
#[cfg(target_arch = "aarch64")]
const LIVE_INTS: &[u8] =
    &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 18, 19, 20, 22, 23, 24, 25, 26, 27, 28];
const FLOAT_REGISTERS: u8 = if cfg!(target_arch = "x86_64") { 16 } else { 32 };

// The snippets spell out these positions.
const _: () = assert!(offset_of!(Entry, arguments) == 0 && offset_of!(Arguments, floats) == 96);
const _: () = assert!(offset_of!(HostImport, shortcut) == 0 && size_of::<HostImport>() == 16);
const _: () = assert!(offset_of!(Landing, pc) == 0 && offset_of!(Landing, sp) == 8);
const _: () = assert!(offset_of!(Landing, fp) == 16 && offset_of!(Landing, context) == 24);
const _: () = assert!(offset_of!(FrameRecord, fp) == 0 && offset_of!(FrameRecord, pc) == 8);

/// The code of every stub, with the addresses in it that the runtime needs.
pub(super) struct StubCode {
    pub code: Code,
    /// By [`Stub::index`].
    pub stubs: Vec<usize>,
    pub entry: usize,
    pub entry_landing: usize,
    pub switch_return: usize,
    pub leaves: Vec<Range<usize>>,
}

/// Assembles the stubs to run at `base`.
pub(super) fn assemble(base: usize) -> StubCode {
    let mut writer = Writer { code: Code::new(), base, leaves: Vec::new() };
    let switch = writer.here();
    snippets::switch_context(&mut writer.code);
    let entry = writer.here();
    let entry_landing = writer.entry();
    let mut stubs = Vec::with_capacity(Stub::COUNT);
    for stub in Stub::all() {
        writer.align();
        stubs.push(writer.here());
        match stub {
            Stub::Compile => writer.dispatch(dispatch::compile, switch),
            Stub::Import => writer.dispatch(dispatch::import, switch),
            Stub::PlainImport => writer.plain_import(stubs[Stub::Import.index()]),
            Stub::Resolve => writer.dispatch(dispatch::resolve, switch),
            Stub::Hot => writer.hot(),
            Stub::ShortCopy => writer.short_bulk(bulk::copy, RuntimeCall::MemoryCopy),
            Stub::ShortFill => writer.short_bulk(bulk::fill, RuntimeCall::MemoryFill),
            Stub::Runtime(call) => writer.runtime_call(call),
        }
    }
    let switch_return = switch + snippets::SWITCH_CONTEXT_BACK as usize;
    StubCode { code: writer.code, stubs, entry, entry_landing, switch_return, leaves: writer.leaves }
}

/// A register with its place in the room that a stub sets aside.
type Saved = (u8, usize);

/// A snippet that takes the places of a memory's base and length in the context.
#[cfg(target_arch = "x86_64")]
type BulkSnippet = fn(&mut Code, i32, i32);
#[cfg(target_arch = "aarch64")]
type BulkSnippet = fn(&mut Code, u32, i32, i32);

struct Writer {
    code: Code,
    base: usize,
    leaves: Vec<Range<usize>>,
}

impl Writer {
    fn here(&self) -> usize {
        self.base + self.code.offset() as usize
    }

    /// Moves on to the next cache line.
    fn align(&mut self) {
        while !self.here().is_multiple_of(64) {
            self.code.extend(&[0]);
        }
    }

    /// Writes the entry trampoline and gives its landing.
    fn entry(&mut self) -> usize {
        snippets::begin_entry(&mut self.code, offset_of!(Entry, context) as _);
        self.find_store();
        let (entry_frame, host_stack) = (StoreOffset::ENTRY_FRAME.0, StoreOffset::HOST_STACK.0);
        let (host_sp, guest_sp) = (offset_of!(Entry, host_sp), offset_of!(Entry, guest_sp));
        snippets::enter_guest(&mut self.code, entry_frame as _, host_stack as _, host_sp as _, guest_sp as _);
        let landing = self.here() + snippets::CALL_ENTRY_LANDING as usize;
        snippets::call_entry(&mut self.code, offset_of!(Entry, code) as _);
        landing
    }

    /// Calls a host function's shortcut, and leaves an import that has none to the stub at `general`.
    fn plain_import(&mut self, general: usize) {
        let (callee, records) = (ContextOffset::CALLEE.0, ContextOffset::HOST_IMPORTS.0);
        #[cfg(target_arch = "x86_64")]
        let origin = {
            snippets::load_shortcut(&mut self.code, callee, records);
            // The distance of a jump counts from its end.
            self.here() + flow::JUMP_IF.size() as usize
        };
        #[cfg(target_arch = "aarch64")]
        let origin = {
            let pages = callee.unsigned_abs() / 4096;
            snippets::load_shortcut(&mut self.code, pages as _, (callee % 4096) as _, (records % 4096) as _);
            self.here()
        };
        flow::jump_if(&mut self.code, Condition::Equal, general.wrapping_sub(origin) as _);
        self.call_handler();
    }

    /// Leaves to `call` what `snippet` refuses.
    fn short_bulk(&mut self, snippet: BulkSnippet, call: RuntimeCall) {
        let view = ContextLayout::memory(MemoryIndex(0));
        let (start, base, len) = (self.here(), view.base.0, view.len.0);
        #[cfg(target_arch = "x86_64")]
        snippet(&mut self.code, base, len);
        #[cfg(target_arch = "aarch64")]
        snippet(&mut self.code, base.unsigned_abs() / 4096, base % 4096, len % 4096);
        self.leaves.push(start..self.here());
        self.runtime_call(call);
    }

    fn runtime_call(&mut self, call: RuntimeCall) {
        snippets::load_target(&mut self.code, runtime_calls::handler(call) as usize as i64);
        self.call_handler();
    }

    /// Calls the [`Handler`](super::exit::Handler) that has been loaded as the target.
    fn call_handler(&mut self) {
        self.leave_guest(0);
        snippets::call_runtime(&mut self.code);
        self.land_if_asked();
    }

    fn dispatch(&mut self, dispatcher: Dispatcher, switch: usize) {
        let ints = cells(abi::INT_PARAM_REGISTERS, offset_of!(Arguments, ints));
        let floats = cells(0..abi::FLOAT_PARAMS, offset_of!(Arguments, floats));
        self.call_with_registers(dispatcher as usize, size_of::<Arguments>(), &ints, &floats);
        snippets::return_if_done(&mut self.code);
        self.land_if_asked();
        self.restore(&ints, &floats);
        snippets::load_target(&mut self.code, switch as i64);
        snippets::proceed(&mut self.code);
    }

    fn hot(&mut self) {
        let place = |&number: &u8| (number, offset_of!(Registers, ints) + usize::from(number) * size_of::<u64>());
        let ints: Vec<Saved> = LIVE_INTS.iter().map(place).collect();
        let floats = cells(0..FLOAT_REGISTERS, offset_of!(Registers, floats));
        self.call_with_registers(hot::on_hot as *const () as usize, size_of::<Registers>(), &ints, &floats);
        self.land_if_asked();
        self.restore(&ints, &floats);
        snippets::resume_or_replace(&mut self.code);
    }

    fn call_with_registers(&mut self, function: usize, room: usize, ints: &[Saved], floats: &[Saved]) {
        self.leave_guest(room);
        ints.iter().for_each(|&(number, at)| snippets::save_int(&mut self.code, Reg::int(number), at as _));
        floats.iter().for_each(|&(number, at)| snippets::save_float(&mut self.code, Reg::float(number), at as _));
        snippets::load_target(&mut self.code, function as i64);
        snippets::call_with_registers(&mut self.code);
    }

    fn restore(&mut self, ints: &[Saved], floats: &[Saved]) {
        ints.iter().for_each(|&(number, at)| snippets::restore_int(&mut self.code, Reg::int(number), at as _));
        floats.iter().for_each(|&(number, at)| snippets::restore_float(&mut self.code, Reg::float(number), at as _));
    }

    fn leave_guest(&mut self, room: usize) {
        snippets::begin_frame(&mut self.code);
        self.find_store();
        snippets::leave_guest(
            &mut self.code,
            StoreOffset::EXIT_FRAME.0 as _,
            StoreOffset::HOST_STACK.0 as _,
            room as _,
        );
    }

    fn land_if_asked(&mut self) {
        self.find_store();
        snippets::land_if_asked(&mut self.code, StoreOffset::LANDING.0 as _);
    }

    fn find_store(&mut self) {
        let offset = ContextOffset::STORE.0;
        #[cfg(target_arch = "x86_64")]
        snippets::find_store(&mut self.code, offset);
        #[cfg(target_arch = "aarch64")]
        snippets::find_store(&mut self.code, (offset.unsigned_abs() / 4096) as _, (offset % 4096) as _);
    }
}

/// Places registers in successive cells from `start`.
fn cells(registers: impl IntoIterator<Item = u8>, start: usize) -> Vec<Saved> {
    registers.into_iter().zip((start..).step_by(size_of::<RawVal>())).collect()
}
