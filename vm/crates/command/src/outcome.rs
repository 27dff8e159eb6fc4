//! Turns the way in which a command ended into a message and an exit status.

use anyhow::Error;
use mimeo_core::{
    LimitExceeded, MemoryFault, PoolConcurrencyLimitError, ThrownException, Trap, UnknownImportError, WasmBacktrace,
    WasmCoreDump,
};
use mimeo_wasi::I32Exit;

use crate::control_c;
use crate::output::note;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u8);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const FAILURE: Self = Self(1);
    /// As clap has it.
    pub const USAGE: Self = Self(2);
    /// `EX_TEMPFAIL`, which asks for another attempt.
    pub const SUSPENDED: Self = Self(75);
    /// What a shell reports for a native program that aborts.
    pub const TRAP: Self = Self(134);

    /// The low byte, as for a native program, except that a failure never turns into success.
    fn of_guest(status: i32) -> Self {
        if status != 0 && status as u8 == 0 { Self::FAILURE } else { Self(status as u8) }
    }
}

pub fn report(error: &Error) -> Status {
    conclude(error, |error| describe(error, is_trap(error)))
}

pub fn report_for_component(error: &Error) -> Status {
    conclude(error, describe_for_component)
}

/// An exit is never described: printing a backtrace reads all of the module's names.
fn conclude(error: &Error, describe: impl FnOnce(&Error) -> (Status, String)) -> Status {
    if let Some(exit) = error.downcast_ref::<I32Exit>() {
        return Status::of_guest(exit.0);
    }
    let (status, message) = describe(error);
    note(message);
    status
}

/// An import fails only if the component has misused it, which the component model calls a trap.
pub fn describe_for_component(error: &Error) -> (Status, String) {
    describe(error, is_trap(error) || error.is::<WasmBacktrace>())
}

fn describe(error: &Error, is_trap: bool) -> (Status, String) {
    let backtrace = error.downcast_ref::<WasmBacktrace>().map(ToString::to_string);
    if !is_trap {
        let hidden = [backtrace, error.downcast_ref::<WasmCoreDump>().map(ToString::to_string)];
        let causes: Vec<_> = error
            .chain()
            .map(ToString::to_string)
            .filter(|text| !hidden.iter().flatten().any(|it| it == text))
            .collect();
        return (Status::FAILURE, format!("error: {}", causes.join(": ")));
    }
    let cause = error.root_cause();
    let reason = match error.downcast_ref::<Trap>() {
        Some(trap) if cause.is::<Trap>() => trap.reason().to_owned(),
        Some(trap) => format!("{}: {cause}", trap.reason()),
        None => cause.to_string(),
    };
    let is_cancelled = error.downcast_ref() == Some(&Trap::Interrupt) && control_c::was_pressed();
    let headline = if is_cancelled { "interrupted".to_owned() } else { format!("wasm trap: {reason}") };
    let fault = error.downcast_ref::<MemoryFault>().map(ToString::to_string);
    (Status::TRAP, [headline].into_iter().chain(backtrace).chain(fault).collect::<Vec<_>>().join("\n"))
}

fn is_trap(error: &Error) -> bool {
    // A backtrace tells the call of an import that was linked as a trap from a failure to link.
    let called_missing_import = error.is::<UnknownImportError>() && error.is::<WasmBacktrace>();
    let met_limit = error.is::<LimitExceeded>() || error.is::<PoolConcurrencyLimitError>();
    error.is::<Trap>() || error.is::<ThrownException>() || met_limit || called_missing_import
}
