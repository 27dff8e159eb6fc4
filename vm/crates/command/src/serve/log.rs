//! Passes on a guest's output, in whole lines that name its instance.

use std::io::{self, Write};

/// A longer line is broken.
const MAX_LINE: usize = 8 << 10;

#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Error,
}

pub struct Log {
    stream: Stream,
    /// Without one, the output is passed on as it is.
    instance: Option<u64>,
    line: Vec<u8>,
}

impl Log {
    pub fn new(stream: Stream, instance: Option<u64>) -> Self {
        Self { stream, instance, line: Vec::new() }
    }

    fn emit(&self, bytes: &[u8]) -> io::Result<()> {
        match self.stream {
            Stream::Out => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            Stream::Error => io::stderr().write_all(bytes),
        }
    }

    /// Control characters are escaped, so that a guest can neither hide the prefix nor drive a terminal.
    fn end_line(&mut self, instance: u64) -> io::Result<()> {
        let name = if let Stream::Out = self.stream { "stdout" } else { "stderr" };
        let mut text = format!("{name} [{instance}] :: ");
        for letter in String::from_utf8_lossy(self.line.strip_suffix(b"\n").unwrap_or(&self.line)).chars() {
            if letter.is_control() && letter != '\t' { text.extend(letter.escape_debug()) } else { text.push(letter) }
        }
        self.line.clear();
        self.emit((text + "\n").as_bytes())
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(instance) = self.instance else { return self.emit(bytes).map(|()| bytes.len()) };
        let fitting = &bytes[..bytes.len().min(MAX_LINE - self.line.len())];
        let part = fitting.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        self.line.extend_from_slice(part);
        if part.ends_with(b"\n") || self.line.len() == MAX_LINE {
            self.end_line(instance)?;
        }
        Ok(part.len())
    }

    /// A line that is not whole stays, or other instances could write into its middle.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        if let Some(instance) = self.instance.filter(|_| !self.line.is_empty()) {
            _ = self.end_line(instance);
        }
    }
}
