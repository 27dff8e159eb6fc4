//! Samples of a guest's stack that the host takes itself, in the format of the Firefox Profiler.

use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use fxprof_processed_profile::{CategoryHandle, Frame, FrameFlags, FrameInfo, Profile, ThreadHandle, Timestamp};
use mimeo::{Module, WasmBacktrace};

use crate::boundary::{Own, Status, required};
use crate::config::wasm_engine_t;
use crate::module::wasmtime_module_t;
use crate::store::wasmtime_store_t;
use crate::vector::{wasm_byte_vec_t, wasm_name_t};

pub struct wasmtime_guestprofiler_t {
    profile: Profile,
    thread: ThreadHandle,
    start: Instant,
    /// Frames of any other module are left out.
    modules: Vec<(String, Module)>,
}

structs! {
    struct wasmtime_guestprofiler_modules_t {
        name: Option<&'static wasm_name_t>,
        r#mod: Option<&'static wasmtime_module_t>,
    }
}

boxed! { wasmtime_guestprofiler_t: wasmtime_guestprofiler [_delete]; }

impl wasmtime_guestprofiler_t {
    fn label(&self, frame: &mimeo::FrameInfo) -> Option<String> {
        let (module, _) = self.modules.iter().find(|(_, module)| Module::same(module, frame.module()))?;
        Some(match frame.func_name() {
            Some(name) => format!("{module}!{name}"),
            None => format!("{module}!function {}", frame.func_index()),
        })
    }

    fn add(&mut self, backtrace: &WasmBacktrace, processor_time: Duration) {
        let mut stack = None;
        for frame in backtrace.frames().iter().rev() {
            let Some(label) = self.label(frame) else { continue };
            let frame = Frame::Label(self.profile.intern_string(&label));
            let info = FrameInfo { frame, category_pair: CategoryHandle::OTHER.into(), flags: FrameFlags::empty() };
            let frame = self.profile.intern_frame(self.thread, info);
            stack = Some(self.profile.intern_stack(self.thread, stack, frame));
        }
        let time = Timestamp::from_nanos_since_reference(self.start.elapsed().as_nanos() as u64);
        self.profile.add_sample(self.thread, time, stack, processor_time.into(), 1);
    }
}

export!(
    fn wasmtime_guestprofiler_new(
        _engine: Option<&wasm_engine_t>,
        title: &wasm_name_t,
        interval_nanos: u64,
        modules: &[wasmtime_guestprofiler_modules_t],
    ) -> Own<wasmtime_guestprofiler_t> {
        let modules = modules
            .iter()
            .map(|it| Ok((required(it.name, "a name")?.text()?, required(it.r#mod, "a module")?.clone())));
        let (title, zero) = (title.text()?, Timestamp::from_nanos_since_reference(0));
        let mut profile = Profile::new(&title, SystemTime::now().into(), Duration::from_nanos(interval_nanos).into());
        profile.set_symbolicated(true);
        let process = profile.add_process(&title, std::process::id(), zero);
        let thread = profile.add_thread(process, std::process::id(), zero, true);
        wasmtime_guestprofiler_t { profile, thread, start: Instant::now(), modules: modules.collect::<Result<_>>()? }
    }

    /// Call it from an epoch callback or a host function, with the processor time since the last sample.
    fn wasmtime_guestprofiler_sample(profiler: &mut wasmtime_guestprofiler_t, store: &wasmtime_store_t, nanos: u64) {
        profiler.add(&WasmBacktrace::force_capture(store), Duration::from_nanos(nanos))
    }

    /// Gives the profile as JSON.
    fn wasmtime_guestprofiler_finish(profiler: Own<wasmtime_guestprofiler_t>, out: Out<wasm_byte_vec_t>) -> Status {
        out.set(serde_json::to_vec(&profiler.take()?.profile)?)
    }
);
