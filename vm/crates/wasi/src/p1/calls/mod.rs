//! The meaning of each WASI function, apart from the VM.
//!
//! Each method of [`Call`] has the name and the parameters of the function that it implements.

mod effects;
mod fd;
mod path;
mod poll;
mod process;
mod transfer;

pub(super) use self::path::open_beneath;
use super::abi::Version;
use super::context::WasiP1Ctx;
use super::memory::GuestMemory;
use crate::host::Waiter;

/// All that one call may touch.
pub(super) struct Call<'a> {
    pub wasi: &'a mut WasiP1Ctx,
    pub memory: GuestMemory<'a>,
    pub waiter: Waiter<'a>,
    pub version: Version,
}
