//! What `vm run` adds to the report of a guest that has failed.

use std::fs;
use std::sync::Once;

use anyhow::Error;
use mimeo_core::{Store, WasmCoreDump};
use mimeo_wasi::I32Exit;

use crate::guest::Guest;
use crate::options::Run;
use crate::outcome::Status;
use crate::output::note;
use crate::{input, suggestion};

/// Reports an error with `report`, and then explains it or leaves a core dump, unless the guest has chosen to exit.
pub fn conclude<S: 'static>(
    store: &mut Store<Guest<S>>,
    options: &Run,
    error: &Error,
    report: fn(&Error) -> Status,
) -> Status {
    let status = report(error);
    if error.is::<I32Exit>() {
        return status;
    }
    if let Some(refusal) = store.data().limiter.last_refusal().filter(|_| status == Status::TRAP) {
        note(format_args!("note: before that, {refusal}"));
    }
    note_misplaced_option(options);
    if let (Some(path), Some(dump)) = (&options.engine.keys.core_dump, error.downcast_ref::<WasmCoreDump>()) {
        match fs::write(path, dump.serialize(store, &input::name(options.module()))) {
            Ok(()) => note(format_args!("core dumped at {}", path.display())),
            Err(error) => note(format_args!("error: cannot write {}: {error}", path.display())),
        }
    }
    status
}

pub fn note_misplaced_option(options: &Run) {
    static HINT: Once = Once::new();
    HINT.call_once(|| suggestion::misplaced_option(options.arguments()).into_iter().for_each(note));
}
