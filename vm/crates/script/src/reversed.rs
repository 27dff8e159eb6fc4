//! The rules of older standards that WebAssembly 3.0 dropped, on which those standards' scripts still insist.

use wasmparser::{Validator, WasmFeatures};

struct Reversal {
    /// The message of the assertion that the module is malformed or invalid.
    message: &'static str,
    /// The feature without which it still is.
    feature: WasmFeatures,
    reason: &'static str,
}

const REVERSALS: &[Reversal] = &[
    Reversal {
        message: "multiple memories",
        feature: WasmFeatures::MULTI_MEMORY,
        reason: "WebAssembly 3.0 allows several memories",
    },
    Reversal {
        message: "multiple tables",
        feature: WasmFeatures::REFERENCE_TYPES,
        reason: "WebAssembly 2.0 allows several tables",
    },
    Reversal {
        message: "zero byte expected",
        feature: WasmFeatures::MULTI_MEMORY,
        reason: "in WebAssembly 3.0 this byte is a memory index, which may be written long",
    },
    Reversal {
        message: "zero flag expected",
        feature: WasmFeatures::MULTI_MEMORY,
        reason: "in WebAssembly 3.0 this byte is a memory index, which may be written long",
    },
    Reversal {
        message: "integer representation too long",
        feature: WasmFeatures::MEMORY64,
        reason: "WebAssembly 3.0 encodes limits and offsets as 64-bit integers",
    },
    Reversal {
        message: "unknown global",
        feature: WasmFeatures::GC,
        reason: "in WebAssembly 3.0 a constant expression may read the module's own globals",
    },
];

/// Why a valid module need not be refused with `message`, if it is valid only because that very rule was dropped.
pub(super) fn reason(message: &str, binary: &[u8]) -> Option<&'static str> {
    let is_valid_with = |features| Validator::new_with_features(features).validate_all(binary).is_ok();
    let reversal = REVERSALS.iter().find(|reversal| reversal.message == message)?;
    (!is_valid_with(WasmFeatures::WASM3 - reversal.feature) && is_valid_with(WasmFeatures::WASM3))
        .then_some(reversal.reason)
}
