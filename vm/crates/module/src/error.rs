//! Why a module was refused.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use wasmparser::BinaryReaderError;

use super::FuncIndex;

/// A module or a component that is malformed, invalid, too large, or needs a feature that Mimeo lacks.
#[derive(Clone, Debug)]
pub struct InvalidModule {
    cause: String,
    offset: u64,
    function: Option<u32>,
    file: Option<Box<Path>>,
    line_and_column: Option<(usize, usize)>,
}

impl InvalidModule {
    #[doc(hidden)]
    pub fn new(offset: u64, cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), offset, function: None, file: None, line_and_column: None }
    }

    pub(super) fn in_function(self, func: FuncIndex) -> Self {
        Self { function: Some(func.0), ..self }
    }

    /// The same, for a module that begins at `start` in a component.
    #[doc(hidden)]
    pub fn in_component(self, start: u64) -> Self {
        Self { offset: start + self.offset, ..self }
    }

    #[doc(hidden)]
    pub fn in_file(self, file: &Path) -> Self {
        Self { file: Some(file.into()), ..self }
    }

    #[doc(hidden)]
    pub fn in_text(self, line: usize, column: usize) -> Self {
        Self { line_and_column: Some((line, column)), ..self }
    }

    /// What is wrong, without the place.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// Where in the binary form it was found, or where in text that has no binary form.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Where in the text format it was found. Both count from 1, and a column is one character.
    pub fn line_and_column(&self) -> Option<(usize, usize)> {
        self.line_and_column
    }
}

impl Display for InvalidModule {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { cause, offset, .. } = self;
        match (&self.file, self.line_and_column) {
            (Some(file), Some((line, column))) => write!(f, "{}:{line}:{column}: {cause}", file.display()),
            (None, Some((line, column))) => write!(f, "line {line}, column {column}: {cause}"),
            (file, None) => {
                let file = file.as_ref().map(|file| format!("{}: ", file.display())).unwrap_or_default();
                let function = self.function.map(|index| format!(", in function {index}")).unwrap_or_default();
                write!(f, "{file}{cause} (at offset {offset:#x}{function})")
            }
        }
    }
}

impl std::error::Error for InvalidModule {}

impl From<BinaryReaderError> for InvalidModule {
    fn from(error: BinaryReaderError) -> Self {
        let missing = error.missing_wasm_feature().and_then(|features| features.iter_names().next());
        let cause = match missing {
            Some((name, _)) => {
                let name = name.to_lowercase().replace('_', "-");
                format!("the module needs the {name} proposal, which Mimeo does not support: {}", error.message())
            }
            None => error.message().to_owned(),
        };
        Self::new(error.offset(), cause)
    }
}
