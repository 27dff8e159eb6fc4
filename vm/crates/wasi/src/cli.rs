//! Files as standard streams.

use std::fs::File;
use std::io::{self, Read, Write};
pub use std::io::{Stderr, Stdin, Stdout, stderr, stdin, stdout};
use std::sync::Arc;

/// Output that goes to a file. Clones share one position.
#[derive(Clone, Debug)]
pub struct OutputFile(Arc<File>);

impl OutputFile {
    /// Takes a file that is open for writing.
    pub fn new(file: File) -> Self {
        Self(file.into())
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Input that comes from a file. Clones share one position.
#[derive(Clone, Debug)]
pub struct InputFile(Arc<File>);

impl InputFile {
    /// Takes a file that is open for reading.
    pub fn new(file: File) -> Self {
        Self(file.into())
    }
}

impl Read for InputFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}
