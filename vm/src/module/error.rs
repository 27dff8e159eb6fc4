//! Why a module was refused.

use wasmparser::BinaryReaderError;

use super::FuncIndex;

/// A module that is malformed, invalid, too large, or needs a feature that Mimeo lacks.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause} (at offset {offset:#x}{})", .function.map(|index| format!(", in function {index}")).unwrap_or_default())]
pub struct InvalidModule {
    cause: String,
    offset: u64,
    function: Option<u32>,
}

impl InvalidModule {
    pub(super) fn new(offset: u64, cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), offset, function: None }
    }

    pub(super) fn in_function(self, func: FuncIndex) -> Self {
        Self { function: Some(func.0), ..self }
    }

    /// What is wrong, without the place.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// Where in the binary form it was found.
    pub fn offset(&self) -> u64 {
        self.offset
    }
}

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
