//! Describes a call in one line, for a person who follows what a guest does.

use std::fmt::Write;

use super::abi::Pointer;
use super::calls::Call;
use super::errno::number_and_name;
use super::memory::GuestMemory;
use crate::host::{Error, MAX_PATH, Result};

/// How much of what is written is shown.
const SHOWN_BYTES: usize = 64;

pub(super) struct Signature {
    pub name: &'static str,
    pub parameters: &'static [(&'static str, Meaning)],
}

/// What a parameter stands for.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Number,
    /// Flags or an address.
    Bits,
    /// Its length is the next parameter.
    Path,
    /// A list of buffers that the guest has filled. Their count is the next parameter.
    Data,
    /// The same for buffers that the call fills.
    Room,
    /// The address of the result, which has this many bytes.
    Result(u64),
}

impl Call<'_> {
    #[cold]
    pub(super) fn traced(
        &mut self,
        signature: &Signature,
        arguments: &[u64],
        function: &dyn Fn(&mut Call<'_>) -> Result,
    ) -> Result {
        // The call may overwrite its arguments.
        let (mut line, result) = describe(&self.memory, signature, arguments);
        let outcome = function(self);
        let result = result.and_then(|(address, size)| self.memory.bytes(address, size).ok());
        _ = match (outcome, result) {
            (Err(Error::Suspended), _) => return outcome,
            (Err(error), _) => write!(line, " = {}", number_and_name(error).1),
            (Ok(()), Some(bytes)) => {
                write!(line, " = {}", bytes.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)))
            }
            (Ok(()), None) => write!(line, " = ok"),
        };
        self.wasi.granted.trace(|| line);
        outcome
    }
}

/// Gives the place and the size of the result too.
fn describe(memory: &GuestMemory<'_>, signature: &Signature, arguments: &[u64]) -> (String, Option<(Pointer, u64)>) {
    let (mut shown, mut result) = (Vec::new(), None);
    let mut rest = signature.parameters.iter().zip(arguments.iter().copied());
    while let Some((&(name, meaning), value)) = rest.next() {
        let (address, mut length) = (Pointer(value as u32), || rest.next().map_or(0, |(_, length)| length));
        let text = match meaning {
            Meaning::Number => Ok(value.cast_signed().to_string()),
            Meaning::Bits => Ok(format!("{value:#x}")),
            Meaning::Path => memory.bytes(address, length().min(MAX_PATH as u64)).map(|bytes| quote(&bytes)),
            Meaning::Data => memory.buffers(address, length() as u32).map(|buffers| {
                let (start, size) = (quote(&memory.excerpt(&buffers, 0..SHOWN_BYTES)), buffers.size());
                if size > SHOWN_BYTES { format!("{start}... ({size} bytes)") } else { start }
            }),
            Meaning::Room => memory.buffers(address, length() as u32).map(|buffers| buffers.size().to_string()),
            Meaning::Result(size) => {
                result = Some((address, size));
                continue;
            }
        };
        shown.push(format!("{name}={}", text.unwrap_or_else(|_| format!("{value:#x} (out of bounds)"))));
    }
    (format!("{}({})", signature.name, shown.join(", ")), result)
}

/// No control character of the guest's reaches the terminal.
fn quote(bytes: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(bytes))
}
