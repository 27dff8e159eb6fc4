//! Arbitrary bytes through loading and through every tier's translation.

use mimeo::{Engine, Module, Tier, Validation};
use wasmparser::{Validator, WasmFeatures};

use super::smith;
use crate::{Mode, Rules};

/// What Mimeo claims to run.
const FEATURES: WasmFeatures = WasmFeatures::WASM3
    .union(WasmFeatures::LEGACY_EXCEPTIONS)
    .union(WasmFeatures::THREADS)
    .union(WasmFeatures::WIDE_ARITHMETIC)
    .union(WasmFeatures::CUSTOM_PAGE_SIZES)
    .union(WasmFeatures::STACK_SWITCHING);

/// Eager validation must agree with wasmparser alone. Every tier must take what it takes, and lazy validation must
/// refuse what it refuses.
pub fn bytes(input: &[u8]) {
    // A fuzzer is slow to find valid modules by itself, so input without the magic number describes a damaged one.
    let module = if input.starts_with(b"\0asm") { input.to_vec() } else { damaged_module(input) };
    let rules = Rules { deterministic: input.len() & 1 != 0, fuel: (input.len() & 2 != 0).then_some(0) };
    let is_valid = compile(&module, Mode::of(Tier::Interpreter), rules, Validation::Eager).is_ok();
    let is_valid_alone = Validator::new_with_features(FEATURES).validate_all(&module).is_ok();
    assert_eq!(is_valid, is_valid_alone, "wasmparser disagrees about {:?}", module.escape_ascii().to_string());
    let baseline = Mode::of(Tier::Baseline);
    for mode in [
        baseline,
        baseline.with_checked_bounds(),
        Mode::helpers_only(),
        Mode::tier_up_at(100),
        Mode::of(Tier::Optimized),
    ] {
        let outcome = compile(&module, mode, rules, if is_valid { Validation::Eager } else { Validation::Lazy });
        assert_eq!(outcome.is_ok(), is_valid, "{mode} gives {outcome:?} for {:?}", module.escape_ascii().to_string());
    }
    // The same bytes as text, which needs only to be refused politely.
    _ = Module::new(&Engine::default(), input);
}

fn compile(module: &[u8], mode: Mode, rules: Rules, validation: Validation) -> mimeo::Result<()> {
    let engine = Engine::new(mode.config(rules).validation(validation).background_threads(0))?;
    Module::from_binary(&engine, module)?.compile_all(|_, _| {})?;
    assert_eq!(engine.statistics().failed_functions, 0, "the optimizer failed");
    Ok(())
}

fn damaged_module(input: &[u8]) -> Vec<u8> {
    let (damage, description) = input.split_at(input.len().min(6));
    let mut module = smith::any_module(description);
    for &[high, low, byte] in damage.as_chunks::<3>().0.iter().filter(|[high, ..]| high & 1 != 0) {
        let at = usize::from(u16::from_be_bytes([high >> 1, low])) % module.len();
        module[at] = byte;
    }
    module
}
