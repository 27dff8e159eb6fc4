//! Turns the runtime's failures into errors for the host, and the host's errors back.

use std::fmt::Write;

use anyhow::Error;
use mimeo_module::{Entity, ValType};
use mimeo_runtime::{Cause, Failure, RawVal, Ref, TagId};

use super::store::Core;
use super::{Config, ExnRef, OwnedRooted, WasmBacktrace, WasmCoreDump};

/// The error for an exception that no guest has caught. It prints the exception's tag and values.
///
/// A host function that returns this error throws the exception on to its caller.
#[derive(Clone, Debug, thiserror::Error)]
#[error("uncaught exception: {description}")]
pub struct ThrownException {
    exception: OwnedRooted<ExnRef>,
    description: String,
}

impl ThrownException {
    /// The exception, which this error keeps alive.
    pub fn exception(&self) -> &OwnedRooted<ExnRef> {
        &self.exception
    }
}

/// An error that has come through a host function has the frames of the whole store already.
pub(super) fn is_traced(error: &Error) -> bool {
    error.is::<WasmBacktrace>() || error.is::<WasmCoreDump>()
}

impl Core {
    /// The error for a call that has failed.
    #[cold]
    #[allow(clippy::boxed_local, reason = "unboxing is kept out of the callers' fast paths")]
    pub(super) fn failed(&mut self, failure: Box<Failure>) -> Error {
        let mut error = self.error(failure.cause);
        let Config { backtraces, core_dumps, .. } = *self.engine().config();
        if failure.backtrace.frames.is_empty() || !(backtraces || core_dumps) || is_traced(&error) {
            return error;
        }
        let backtrace = WasmBacktrace::new(self, failure.backtrace);
        if core_dumps {
            error = error.context(WasmCoreDump::new(self, backtrace.share()));
        }
        if backtraces { error.context(backtrace) } else { error }
    }

    #[cold]
    pub(super) fn error(&mut self, cause: Cause) -> Error {
        match cause {
            Cause::Trap(trap) => match self.fault.take() {
                Some(fault) => Error::new(trap).context(fault),
                None => trap.into(),
            },
            Cause::Exception(exception) => self.thrown(exception).into(),
            Cause::Error(error) => error,
        }
    }

    /// What the error of a host function does to its caller.
    #[cold]
    pub(super) fn cause(&mut self, error: Error) -> Box<Cause> {
        Box::new(match error.downcast_ref::<ThrownException>().and_then(|thrown| thrown.exception.get(self).ok()) {
            Some(exception) => {
                self.heap.roots.pending_exception = Ref::NULL;
                Cause::Exception(exception)
            }
            None => Cause::Error(error),
        })
    }

    /// Hands an exception to the host.
    pub(super) fn thrown(&mut self, exception: Ref) -> ThrownException {
        self.heap.roots.pending_exception = exception;
        let tag = self.heap.exception_tag(exception);
        let mut description = self.tag_name(tag);
        for (index, field) in self.tags[tag].layout().fields.iter().enumerate() {
            let value = value_text(self.heap.get(exception, field.offset, field.storage), field.storage.unpacked());
            _ = write!(description, "{} {value}", if index == 0 { " with" } else { "," });
        }
        ThrownException { exception: self.own(exception), description }
    }

    /// Names a tag as the first instance that knows it does.
    fn tag_name(&self, tag: TagId) -> String {
        let name = self.instances.values().find_map(|instance| {
            let (index, _) = instance.tags.iter().find(|&(_, &id)| id == tag)?;
            let (module, entity) = (&instance.module, Entity::Tag(index));
            let exported = module.exports.iter().find(|export| export.entity == entity).map(|export| &export.name);
            let imported = module.imports.iter().find(|import| import.entity == entity).map(|import| &import.name);
            Some(match exported.or(imported) {
                Some(name) => format!("tag `{}`", name.escape_debug()),
                None => format!("tag {}", index.0),
            })
        });
        name.unwrap_or_else(|| "a tag of the host".to_owned())
    }
}

fn value_text(value: RawVal, ty: ValType) -> String {
    match ty {
        ValType::I32 => format!("i32 {}", value.u32() as i32),
        ValType::I64 => format!("i64 {}", value.u64() as i64),
        ValType::F32 => format!("f32 {:?}", f32::from_bits(value.u32())),
        ValType::F64 => format!("f64 {:?}", f64::from_bits(value.u64())),
        ValType::V128 => format!("v128 {:#034x}", value.u128()),
        ValType::Ref(_) if value.reference().is_null() => "null".to_owned(),
        ValType::Ref(ty) => format!("{}ref", ty.heap.top()),
    }
}
