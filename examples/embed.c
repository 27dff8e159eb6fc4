// Loads a module, gives it a host function, and calls it with a bound on its work.
//
//   cc examples/embed.c $(pkg-config --cflags --libs mimeo) -o embed

#include <stdio.h>
#include <stdlib.h>
#include <wasmtime.h>

static const char GUEST[] =
    "(import \"host\" \"add\" (func $add (param i32)))"
    "(func (export \"run\") (param i32) (result i64) (call $add (local.get 0)) (i64.const 42))";

static void check(wasmtime_error_t *error) {
  if (error == NULL) return;
  wasm_name_t message;
  wasmtime_error_message(error, &message);
  fprintf(stderr, "error: %.*s\n", (int)message.size, message.data);
  exit(1);
}

static wasm_trap_t *add(void *env, wasmtime_caller_t *caller, const wasmtime_val_t *args, size_t args_len,
                        wasmtime_val_t *results, size_t results_len) {
  int *total = wasmtime_context_get_data(wasmtime_caller_context(caller));
  *total += args[0].of.i32;
  return NULL;
}

int main(void) {
  wasm_config_t *config = wasm_config_new();
  wasmtime_config_consume_fuel_set(config, true);
  wasm_engine_t *engine = wasm_engine_new_with_config(config);

  wasm_byte_vec_t binary;
  wasmtime_module_t *module;
  check(wasmtime_wat2wasm(GUEST, strlen(GUEST), &binary));
  check(wasmtime_module_new(engine, (const uint8_t *)binary.data, binary.size, &module));
  wasm_byte_vec_delete(&binary);

  wasmtime_linker_t *linker = wasmtime_linker_new(engine);
  wasm_functype_t *type = wasm_functype_new_1_0(wasm_valtype_new_i32());
  check(wasmtime_linker_define_func(linker, "host", 4, "add", 3, type, add, NULL, NULL));
  wasm_functype_delete(type);

  int total = 0;
  wasmtime_store_t *store = wasmtime_store_new(engine, &total, NULL);
  wasmtime_context_t *context = wasmtime_store_context(store);
  check(wasmtime_context_set_fuel(context, 10000));

  // With no place for a trap, one is reported as an error.
  wasmtime_instance_t instance;
  wasmtime_extern_t run;
  check(wasmtime_linker_instantiate(linker, context, module, &instance, NULL));
  if (!wasmtime_instance_export_get(context, &instance, "run", 3, &run)) return 1;
  wasmtime_val_t argument = {.kind = WASMTIME_I32, .of.i32 = 7}, result;
  check(wasmtime_func_call(context, &run.of.func, &argument, 1, &result, 1, NULL));
  printf("%lld %d\n", (long long)result.of.i64, total);

  wasmtime_store_delete(store);
  wasmtime_linker_delete(linker);
  wasmtime_module_delete(module);
  wasm_engine_delete(engine);
}
