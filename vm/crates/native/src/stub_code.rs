//! Puts the stubs together from their snippets.

use std::mem::offset_of;
use std::ops::Range;

use mimeo_code::{DataLayout, RuntimeCall, Stub, abi};
use mimeo_module::MemoryIndex;
use mimeo_runtime::context::{ContextLayout, ContextOffset, GROUP_BITS, ImportRoute, Landing, StoreOffset};
use mimeo_runtime::{HostFunc, RawVal};
#[cfg(target_arch = "aarch64")]
use mimeo_templates::aarch64::{bulk, flow, stubs as snippets};
#[cfg(target_arch = "x86_64")]
use mimeo_templates::x86_64::{bulk, flow, stubs as snippets};
use mimeo_templates::{Code, Condition, Reg};

use super::dispatch::{self, Arguments, Dispatcher};
use super::entry::Entry;
use super::hot::{self, Registers};
use super::switching::{self, TransferRoom};
use super::walk::FrameRecord;
use super::{runtime_calls, shortcut};

/// The integer registers that a call into Rust may change or that on-stack replacement restores, scratch aside.
#[cfg(target_arch = "x86_64")]
const LIVE_INTS: &[u8] = &[0, 1, 2, 3, 6, 7, 8, 9, 10, 12, 13, 14];
#[cfg(target_arch = "aarch64")]
const LIVE_INTS: &[u8] =
    &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 18, 19, 20, 22, 23, 24, 25, 26, 27, 28];
const FLOAT_REGISTERS: u8 = if cfg!(target_arch = "x86_64") { 16 } else { 32 };

// The snippets spell out these positions.
const _: () = assert!(offset_of!(Entry, arguments) == 0 && offset_of!(Arguments, floats) == 96);
const _: () = assert!(offset_of!(ImportRoute, context) == 8 && size_of::<ImportRoute>() == 16);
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
    pub transfer_return: usize,
    pub leaves: Vec<Range<usize>>,
}

/// Assembles the stubs to run at `base`.
pub(super) fn assemble(base: usize) -> StubCode {
    let mut writer = Writer { code: Code::new(), base, leaves: Vec::new() };
    let entry = writer.here();
    let entry_landing = writer.entry();
    let mut stubs = Vec::with_capacity(Stub::COUNT);
    // The others jump into this one, so it comes first.
    writer.align();
    let (import, switch) = (writer.here(), writer.import());
    for stub in Stub::all() {
        writer.align();
        stubs.push(if stub == Stub::Import { import } else { writer.here() });
        match stub {
            Stub::Compile => writer.dispatch(dispatch::compile, switch),
            Stub::Import => {}
            Stub::Resolve => writer.resolve(switch),
            Stub::Hot => writer.hot(),
            Stub::Poll => writer.poll(),
            Stub::Transfer => writer.transfer(switch),
            Stub::ShortCopy => writer.short_bulk(bulk::copy, RuntimeCall::MemoryCopy),
            Stub::ShortFill => writer.short_bulk(bulk::fill, RuntimeCall::MemoryFill),
            Stub::Resume => writer.dispatch(crate::suspension::resume_callee, switch),
            Stub::Runtime(call) => writer.runtime_call(call),
        }
    }
    let switch_return = switch + snippets::SWITCH_CONTEXT_BACK as usize;
    let transfer_return = stubs[Stub::Transfer.index()] + snippets::TRANSFER_BACK as usize;
    StubCode { code: writer.code, stubs, entry, entry_landing, switch_return, transfer_return, leaves: writer.leaves }
}

/// A register with its place in the room that a stub sets aside.
type Saved = (u8, usize);

/// A snippet that takes the places of a memory's base and length in the context.
#[cfg(target_arch = "x86_64")]
type BulkSnippet = fn(&mut Code, i32, i32);
#[cfg(target_arch = "aarch64")]
type BulkSnippet = fn(&mut Code, u32, i32, i32);

/// A jump forwards that has no target yet.
#[must_use]
struct Skip {
    from: usize,
    condition: Condition,
}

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

    /// Goes to a host function's shortcut, or to the code of a guest function. Rust does the rest.
    ///
    /// Gives the code that switches to another instance.
    fn import(&mut self) -> usize {
        self.find_header();
        snippets::find_import(&mut self.code, field(ContextOffset::CALLEE), field(ContextOffset::IMPORTS));
        let guest = self.skip_if(Condition::NotEqual);
        let no_shortcut = self.call_shortcut();

        self.align();
        self.bind(guest);
        snippets::load_imported_code(&mut self.code);
        let no_code = self.skip_if(Condition::Equal);
        let switch = self.here();
        snippets::switch_context(&mut self.code);

        self.bind(no_shortcut);
        self.bind(no_code);
        self.dispatch(dispatch::import, switch);
        switch
    }

    /// The same for a reference, where the callee has exactly the expected type.
    fn resolve(&mut self, switch: usize) {
        let (callee, func_base) = (field(ContextOffset::CALLEE), field(ContextOffset::FUNC_BASE));
        self.find_header();
        self.find_store();
        snippets::load_reference(&mut self.code, callee);
        let host = self.skip_if(Condition::Less);

        snippets::test_group(&mut self.code, GROUP_BITS as _, StoreOffset::OWNERS_LEN.0 as _);
        let mut refusals = vec![self.skip_if(Condition::AboveEqual)];
        snippets::find_entry(&mut self.code, StoreOffset::OWNERS.0 as _);
        refusals.push(self.skip_if(Condition::Equal));
        #[cfg(target_arch = "aarch64")]
        snippets::find_foreign_header(&mut self.code, HEADER_PAGES as _);
        snippets::load_type_tag(&mut self.code, callee, func_base, field(ContextOffset::TYPE_TAGS));
        refusals.push(self.skip_if(Condition::Equal));
        snippets::load_type_id(&mut self.code, field(ContextOffset::TYPE_IDS));
        refusals.push(self.skip_if_type_differs());
        let data = field(ContextOffset::CODE_DATA);
        snippets::load_foreign_code(&mut self.code, callee, func_base, data, DataLayout::SLOTS as _);
        let distance = distance(self.here(), flow::JUMP.size() as usize, switch);
        flow::jump(&mut self.code, distance);

        self.bind(host);
        snippets::test_host_index(&mut self.code, StoreOffset::HOST_FUNCS_LEN.0 as _);
        refusals.push(self.skip_if(Condition::AboveEqual));
        snippets::find_entry(&mut self.code, StoreOffset::HOST_FUNCS.0 as _);
        snippets::load_host_type_id(&mut self.code, offset_of!(HostFunc<()>, type_id) as _);
        refusals.push(self.skip_if_type_differs());
        refusals.push(self.call_shortcut());

        refusals.into_iter().for_each(|skip| self.bind(skip));
        self.dispatch(dispatch::resolve, switch);
    }

    fn skip_if_type_differs(&mut self) -> Skip {
        snippets::compare_type(&mut self.code, field(ContextOffset::EXPECTED_TYPE), field(ContextOffset::TYPE_IDS));
        self.skip_if(Condition::NotEqual)
    }

    /// Calls the host function that has been found, and gives the jump that is taken if it has no shortcut.
    fn call_shortcut(&mut self) -> Skip {
        let shortcut = offset_of!(HostFunc<()>, shortcut);
        snippets::load_shortcut(&mut self.code, field(ContextOffset::HOST_CALLEE), shortcut as _);
        let no_shortcut = self.skip_if(Condition::Equal);
        self.call_handler();
        self.bind(no_shortcut);

        let wide_shortcut = offset_of!(HostFunc<()>, wide_shortcut);
        snippets::load_shortcut(&mut self.code, field(ContextOffset::HOST_CALLEE), wide_shortcut as _);
        let no_shortcut = self.skip_if(Condition::Equal);
        snippets::begin_frame(&mut self.code);
        self.leave_guest(size_of::<Arguments>());
        for &(number, at) in &argument_cells().0[..shortcut::DISPLACED] {
            snippets::save_int(&mut self.code, Reg::int(number), at as _);
        }
        snippets::call_with_registers(&mut self.code);
        snippets::return_if_done(&mut self.code);
        self.land_if_asked();
        no_shortcut
    }

    fn skip_if(&mut self, condition: Condition) -> Skip {
        let from = self.here();
        flow::jump_if(&mut self.code, condition, 0);
        Skip { from, condition }
    }

    /// Makes a jump lead here.
    fn bind(&mut self, Skip { from, condition }: Skip) {
        let mut jump = Code::new();
        flow::jump_if(&mut jump, condition, distance(from, flow::JUMP_IF.size() as usize, self.here()));
        self.code.bytes_mut()[from - self.base..][..jump.bytes().len()].copy_from_slice(jump.bytes());
    }

    fn find_header(&mut self) {
        #[cfg(target_arch = "aarch64")]
        snippets::find_header(&mut self.code, HEADER_PAGES as _);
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
        snippets::begin_frame(&mut self.code);
        self.leave_guest(0);
        snippets::call_runtime(&mut self.code);
        self.land_if_asked();
    }

    fn dispatch(&mut self, dispatcher: Dispatcher, switch: usize) {
        let (ints, floats) = argument_cells();
        snippets::begin_frame(&mut self.code);
        self.call_with_registers(dispatcher as usize, size_of::<Arguments>(), &ints, &floats);
        self.return_or_proceed(switch);
    }

    fn transfer(&mut self, switch: usize) {
        let (store, handler, depth_left) =
            (field(ContextOffset::STORE), StoreOffset::HANDLER.0, StoreOffset::DEPTH_LEFT.0);
        #[cfg(target_arch = "x86_64")]
        snippets::transfer(&mut self.code, store, handler, depth_left);
        #[cfg(target_arch = "aarch64")]
        snippets::transfer(&mut self.code, HEADER_PAGES as _, store, handler as _, depth_left as _);
        snippets::begin_frame(&mut self.code);
        let handler = switching::transfer as *const () as usize;
        self.call_with_registers(handler, size_of::<TransferRoom>(), &argument_cells().0[..3], &[]);
        snippets::take_frame(&mut self.code, offset_of!(TransferRoom, exit_frame) as _);
        self.return_or_proceed(switch);
    }

    /// Does what a [`Dispatcher`] has asked for.
    fn return_or_proceed(&mut self, switch: usize) {
        let (ints, floats) = argument_cells();
        snippets::return_if_done(&mut self.code);
        self.land_if_asked();
        self.restore(&ints, &floats);
        snippets::load_target(&mut self.code, switch as i64);
        snippets::proceed(&mut self.code);
    }

    fn hot(&mut self) {
        snippets::begin_frame(&mut self.code);
        self.call_preserving_registers(hot::on_hot as *const () as usize);
        snippets::resume_or_replace(&mut self.code);
    }

    fn poll(&mut self) {
        snippets::begin_frame(&mut self.code);
        #[cfg(target_arch = "x86_64")]
        snippets::save_scratch(&mut self.code);
        self.call_preserving_registers(runtime_calls::poll as *const () as usize);
        snippets::resume(&mut self.code);
    }

    fn call_preserving_registers(&mut self, function: usize) {
        let place = |&number: &u8| (number, offset_of!(Registers, ints) + usize::from(number) * size_of::<u64>());
        let ints: Vec<Saved> = LIVE_INTS.iter().map(place).collect();
        let floats = cells(0..FLOAT_REGISTERS, offset_of!(Registers, floats));
        self.call_with_registers(function, size_of::<Registers>(), &ints, &floats);
        self.land_if_asked();
        self.restore(&ints, &floats);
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

    /// Moves to the host's area from a frame that has been begun.
    fn leave_guest(&mut self, room: usize) {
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

/// How many pages below the pinned register the header lies, which is too far for one instruction.
#[cfg(target_arch = "aarch64")]
const HEADER_PAGES: u32 = ContextOffset::CALLEE.0.unsigned_abs() / 4096;

/// How a snippet names a field of the context's header.
fn field(offset: ContextOffset) -> i32 {
    if cfg!(target_arch = "aarch64") { offset.0 % 4096 } else { offset.0 }
}

/// The field of a jump of `size` bytes at `from`. On x86_64 it counts from the end of the instruction.
fn distance(from: usize, size: usize, target: usize) -> i32 {
    target.wrapping_sub(if cfg!(target_arch = "x86_64") { from + size } else { from }) as i32
}

/// The integer and the float argument registers.
fn argument_cells() -> (Vec<Saved>, Vec<Saved>) {
    let ints = cells(abi::INT_PARAM_REGISTERS, offset_of!(Arguments, ints));
    (ints, cells(0..abi::FLOAT_PARAMS, offset_of!(Arguments, floats)))
}

/// Places registers in successive cells from `start`.
fn cells(registers: impl IntoIterator<Item = u8>, start: usize) -> Vec<Saved> {
    registers.into_iter().zip((start..).step_by(size_of::<RawVal>())).collect()
}
