//! What crosses between C and Rust: pointers with an owner, the host's data, and failures.

use std::any::Any;
use std::ffi::c_void;
use std::io::{Write, stderr};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{self, NonNull};

use anyhow::{Error, Result, anyhow};

use crate::error::wasmtime_error_t;
use crate::store::Context;

/// A pointer that owns its target, or is null.
#[derive(Clone)]
#[repr(transparent)]
pub struct Own<T>(pub Option<Box<T>>);

impl<T> Own<T> {
    pub fn get(&self) -> Result<&T> {
        required(self.0.as_deref(), "an object")
    }

    pub fn take(self) -> Result<T> {
        required(self.0.map(|target| *target), "an object")
    }
}

impl<T> Default for Own<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> From<T> for Own<T> {
    fn from(target: T) -> Self {
        Self(Some(Box::new(target)))
    }
}

/// A place that C has lent for a result. It may be uninitialized.
#[repr(transparent)]
pub struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    pub fn set(self, value: impl Into<T>) {
        // SAFETY: Only C makes one, and lends the place until the call or its future ends.
        unsafe { self.0.write(value.into()) }
    }

    /// Sets the place if there is a value, and says whether there was.
    pub fn set_some(self, value: Option<impl Into<T>>) -> bool {
        value.map(|value| self.set(value)).is_some()
    }

    /// Sets the place even if there is an error, for a function whose caller cannot tell.
    pub fn set_or_default(self, value: Result<T>) -> Result<()>
    where
        T: Default,
    {
        match value {
            Ok(value) => {
                self.set(value);
                Ok(())
            }
            Err(error) => {
                self.set(T::default());
                Err(error)
            }
        }
    }
}

/// The two places for a name that C borrows from the object that it came from.
pub struct OutName(pub Out<*const std::ffi::c_char>, pub Out<usize>);

impl OutName {
    pub fn set(self, name: &str) {
        self.0.set(name.as_ptr().cast());
        self.1.set(name.len());
    }
}

callbacks! {
    /// Frees data of the host. It is called once, on the thread that lets go of the data's last user.
    wasm_finalizer_t(data: *mut c_void);
}

/// Data of the host, with the finalizer that dropping it runs.
#[repr(C)]
pub struct Env {
    data: *mut c_void,
    finalizer: Option<wasm_finalizer_t>,
}

// SAFETY: The ABI makes the host answer for the use of its data on each thread that it uses the owner on.
unsafe impl Send for Env {}
// SAFETY: As above.
unsafe impl Sync for Env {}

impl Env {
    pub fn new(data: *mut c_void, finalizer: Option<wasm_finalizer_t>) -> Self {
        Self { data, finalizer }
    }

    /// A closure that calls this captures the whole, and so keeps the finalizer from running.
    pub fn data(&self) -> *mut c_void {
        self.data
    }

    pub fn set_data(&mut self, data: *mut c_void) {
        self.data = data;
    }
}

impl Default for Env {
    fn default() -> Self {
        Self::new(ptr::null_mut(), None)
    }
}

impl Drop for Env {
    fn drop(&mut self) {
        if let Some(finalizer) = self.finalizer {
            finalizer(self.data);
        }
    }
}

/// What a C function returns.
pub trait Return {
    /// What its body gives.
    type Value;

    fn success(value: Self::Value) -> Self;

    /// Unless the type has room for the error, that goes to standard error and the result is null, false or 0.
    fn failure(function: &str, error: Error) -> Self;
}

/// Null for success, or else an error that the caller owns.
#[derive(Default)]
#[repr(transparent)]
pub struct Status(Own<wasmtime_error_t>);

impl Status {
    pub fn into_result(self) -> Result<()> {
        self.0.0.map_or(Ok(()), |error| Err(*error))
    }
}

impl Return for Status {
    type Value = ();

    fn success((): ()) -> Self {
        Self::default()
    }

    fn failure(_: &str, error: Error) -> Self {
        Self(error.into())
    }
}

macro_rules! without_room_for_errors {
    ($([$($generics:tt)*] $type:ty: |$value:ident: $from:ty| $success:expr, $failure:expr;)*) => {$(
        impl<$($generics)*> Return for $type {
            type Value = $from;

            fn success($value: $from) -> Self {
                $success
            }

            fn failure(function: &str, error: Error) -> Self {
                _ = writeln!(stderr(), "mimeo: {function}: {error:#}");
                $failure
            }
        }
    )*};
    ($($plain:ty)*) => {
        without_room_for_errors! { $([] $plain: |value: Self| value, Self::default();)* }
    };
}
without_room_for_errors! { () bool u8 u32 u64 usize }
without_room_for_errors! {
    [T] Own<T>: |value: T| value.into(), Self(None);
    [T] Option<Box<T>>: |value: Option<T>| value.map(Box::new), None;
    [T] Option<&T>: |value: Self| value, None;
    [T] Option<&mut T>: |value: Self| value, None;
    [] Option<Context<'_>>: |value: Self| value, None;
    [T] *mut T: |value: Self| value, ptr::null_mut();
}

/// Runs the body of a C function.
#[inline]
pub fn guard<R: Return>(function: &str, body: impl FnOnce() -> Result<R::Value>) -> R {
    match catch(body) {
        Ok(value) => R::success(value),
        Err(error) => R::failure(function, error),
    }
}

/// Turns a panic into an error.
#[inline]
pub fn catch<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| Err(panicked(&*payload)))
}

#[cold]
fn panicked(payload: &(dyn Any + Send)) -> Error {
    let text = payload.downcast_ref::<String>().map(String::as_str).or_else(|| payload.downcast_ref().copied());
    anyhow!("{}", text.unwrap_or("Mimeo panicked"))
}

#[inline]
pub fn required<T>(pointer: Option<T>, name: &'static str) -> Result<T> {
    pointer.ok_or_else(|| null(name))
}

#[cold]
fn null(name: &str) -> Error {
    anyhow!("null was given for {name}")
}

/// An array of C, which may be null if it is empty.
#[inline]
pub fn array<T>(start: *mut T, len: usize, name: &'static str) -> Result<NonNull<[T]>> {
    let start = if len == 0 { NonNull::dangling() } else { required(NonNull::new(start), name)? };
    Ok(NonNull::slice_from_raw_parts(start, len))
}

pub fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| anyhow!("\"{}\" is not UTF-8", bytes[..bytes.len().min(80)].escape_ascii()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_the_error_of_its_function() {
        let status: Status = guard("f", || panic!("broken {}", 7));
        assert_eq!(status.into_result().unwrap_err().to_string(), "broken 7");
        assert!(guard::<Own<u8>>("f", || panic!("broken")).0.is_none());
    }
}
