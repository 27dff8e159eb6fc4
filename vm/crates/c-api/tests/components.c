// Components, whose values own other values.

#include "support.h"

// `run` hands its argument to the host's `pick`, and gives back that function's result.
static const char RELAY[] =
    "(component"
    "  (import \"pick\" (func $pick (param \"words\" (list string)) (result (option string))))"
    "  (core module $heap (memory (export \"memory\") 1) (global (mut i32) (i32.const 16))"
    "    (func (export \"realloc\") (param i32 i32 i32 i32) (result i32)"
    "      (global.get 0) (global.set 0 (i32.add (global.get 0) (i32.const 64)))))"
    "  (core instance $heap (instantiate $heap))"
    "  (alias core export $heap \"memory\" (core memory $memory))"
    "  (alias core export $heap \"realloc\" (core func $realloc))"
    "  (core func $pick (canon lower (func $pick) (memory $memory) (realloc $realloc)))"
    "  (core module $main (import \"\" \"pick\" (func (param i32 i32 i32)))"
    "    (func (export \"run\") (param i32 i32) (result i32) (call 0 (local.get 0) (local.get 1) (i32.const 0)) (i32.const 0)))"
    "  (core instance $main (instantiate $main (with \"\" (instance (export \"pick\" (func $pick))))))"
    "  (func (export \"run\") (param \"words\" (list string)) (result (option string))"
    "    (canon lift (core func $main \"run\") (memory $memory) (realloc $realloc))))";

static wasmtime_error_t *last(void *env, wasmtime_context_t *in, const wasmtime_component_func_type_t *type,
                              wasmtime_component_val_t *args, size_t args_len, wasmtime_component_val_t *results,
                              size_t results_len) {
  results[0].kind = WASMTIME_COMPONENT_OPTION;
  results[0].of.option = wasmtime_component_val_new(&args[0].of.list.data[args[0].of.list.size - 1]);
  return NULL;
}

static void last_at_once(void *env, wasmtime_context_t *in, const wasmtime_component_func_type_t *type,
                         wasmtime_component_val_t *args, size_t args_len, wasmtime_component_val_t *results,
                         size_t results_len, wasmtime_error_t **error, wasmtime_async_continuation_t *rest) {
  *error = last(env, in, type, args, args_len, results, results_len);
}

static wasmtime_error_t *finish(wasmtime_call_future_t *future, wasmtime_error_t **error) {
  while (!wasmtime_call_future_poll(future)) continue;
  wasmtime_call_future_delete(future);
  return *error;
}

static void relay(bool is_async) {
  int finalized = 0;
  wasmtime_component_t *component;
  wasm_byte_vec_t bytes = assemble(RELAY);
  OK(wasmtime_component_new(engine, (uint8_t *)bytes.data, bytes.size, &component));
  wasm_byte_vec_delete(&bytes);
  OK(wasmtime_component_serialize(component, &bytes));
  wasmtime_component_delete(component);
  OK(wasmtime_component_deserialize(engine, (uint8_t *)bytes.data, bytes.size, &component));
  wasm_byte_vec_delete(&bytes);

  wasmtime_component_linker_t *linker = wasmtime_component_linker_new(engine);
  wasmtime_component_linker_instance_t *root = wasmtime_component_linker_root(linker);
  OK(is_async ? wasmtime_component_linker_instance_add_func_async(root, TEXT("pick"), last_at_once, &finalized, count)
              : wasmtime_component_linker_instance_add_func(root, TEXT("pick"), last, &finalized, count));
  wasmtime_component_linker_instance_delete(root);
  wasmtime_component_instance_t instance;
  wasmtime_error_t *error;
  OK(is_async
         ? finish(wasmtime_component_linker_instantiate_async(linker, context, component, &instance, &error), &error)
         : wasmtime_component_linker_instantiate(linker, context, component, &instance));
  wasmtime_component_export_index_t *index = wasmtime_component_get_export_index(component, NULL, TEXT("run"));
  wasmtime_component_func_t run;
  CHECK(wasmtime_component_instance_get_func(&instance, context, index, &run));

  wasmtime_component_val_t words = {.kind = WASMTIME_COMPONENT_LIST}, result;
  wasmtime_component_vallist_new_uninit(&words.of.list, 2);
  for (int i = 0; i < 2; i++) {
    words.of.list.data[i].kind = WASMTIME_COMPONENT_STRING;
    wasm_name_new_from_string(&words.of.list.data[i].of.string, i ? "zwölf" : "");
  }
  OK(is_async ? finish(wasmtime_component_func_call_async(&run, context, &words, 1, &result, 1, &error), &error)
              : wasmtime_component_func_call(&run, context, &words, 1, &result, 1));
  CHECK(result.kind == WASMTIME_COMPONENT_OPTION && contains(&result.of.option->of.string, "zwölf"));
  wasmtime_component_val_delete(&result);
  words.of.list.data[1].of.string.data[2] = 'x';
  FAILS(wasmtime_component_func_call(&run, context, &words, 1, &result, 1), "not UTF-8");

  wasmtime_component_val_delete(&words);
  wasmtime_component_export_index_delete(index);
  wasmtime_component_linker_delete(linker);
  wasmtime_component_delete(component);
  restart(NULL);
  CHECK(finalized == 1);
}

TEST(values_pass_through_a_component_and_its_host) { relay(false); }

TEST(values_pass_through_a_component_asynchronously) { relay(true); }
