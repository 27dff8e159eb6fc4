//! What `vm run` adds to the report of a guest that has failed.

use std::sync::Once;

use anyhow::{Error, Result};
use mimeo_core::{Store, WasmCoreDump};
use mimeo_wasi::I32Exit;

use crate::destination::Destination;
use crate::guest::Guest;
use crate::options::Run;
use crate::outcome::Status;
use crate::output::note;
use crate::{input, suggestion};

/// Reports an error with `report`, and then explains it or leaves a core dump, unless the guest has chosen to exit.
pub fn conclude<S: 'static>(
    store: &mut Store<Guest<S>>,
    options: &Run,
    core_dump: Option<Result<Destination<'_>>>,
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
    if let (Some(file), Some(dump)) = (core_dump, error.downcast_ref::<WasmCoreDump>()) {
        let bytes = dump.serialize(store, &input::name(options.module()));
        match file.and_then(|file| file.fill(&bytes).map(|()| file)) {
            Ok(file) => note(format_args!("core dumped at {}", file.path().display())),
            Err(error) => note(format_args!("error: {error:#}")),
        }
    }
    status
}

pub fn note_misplaced_option(options: &Run) {
    static HINT: Once = Once::new();
    HINT.call_once(|| suggestion::misplaced_option(options.arguments()).into_iter().for_each(note));
}
