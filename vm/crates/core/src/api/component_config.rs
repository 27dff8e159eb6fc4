//! The switches for the component model and its parts.

use wasmparser::WasmFeatures;

use super::Config;

macro_rules! switches {
    ($($name:ident $title:literal => $flag:ident;)*) => {
        impl Config {
            pub(super) const COMPONENT_PARTS: WasmFeatures = WasmFeatures::empty()$(.union(WasmFeatures::$flag))*;

            $(
                #[doc = concat!("Whether ", $title, " may be used. By default they may.")]
                pub fn $name(&mut self, enable: bool) -> &mut Self {
                    self.refused_in_components.set(WasmFeatures::$flag, !enable);
                    self
                }
            )*

            /// All that a component, and the modules in it, may use.
            pub(crate) fn component_proposals(&self) -> WasmFeatures {
                (self.proposals | Self::COMPONENT_PARTS) - self.refused_in_components
            }
        }
    };
}
switches! {
    wasm_component_model "components" => COMPONENT_MODEL;
    wasm_component_model_async "`async` functions, streams and futures" => CM_ASYNC;
    wasm_component_model_async_stackful "`async` functions without a callback" => CM_ASYNC_STACKFUL;
    wasm_component_model_more_async_builtins "the further forms of the built-ins for tasks" => CM_MORE_ASYNC_BUILTINS;
    wasm_component_model_threading "a component's cooperative threads" => CM_THREADING;
    wasm_component_model_fixed_length_lists "lists of a fixed length" => CM_FIXED_LENGTH_LISTS;
    wasm_component_model_map "maps" => CM_MAP;
    wasm_component_model_implements "`implements` annotations" => CM_IMPLEMENTS;
}

impl Config {
    /// Changes nothing: tasks cost nothing where none is used.
    pub fn concurrency_support(&mut self, _enable: bool) -> &mut Self {
        self
    }
}
