// Runs each C test on each tier.

#define _GNU_SOURCE
#include "support.h"

#include <stdio.h>
#include <stdlib.h>

wasm_engine_t *engine;
wasmtime_store_t *store;
wasmtime_context_t *context;

static const char *const TIERS[] = {"auto", "baseline", "interpreter"};
static struct {
  const char *name;
  void (*run)(void);
} tests[64];
static size_t total, current, tier;

void add_test(const char *name, void (*run)(void)) {
  assert(total < sizeof tests / sizeof *tests);
  tests[total].name = name;
  tests[total++].run = run;
}

void fail(const char *file, int line, const char *what) {
  fprintf(stderr, "%s:%d: %s on %s: %s\n", file, line, tests[current].name, TIERS[tier], what);
  exit(1);
}

bool contains(const wasm_byte_vec_t *bytes, const char *text) {
  return memmem(bytes->data, bytes->size, TEXT(text)) != NULL;
}

void expect_error(const char *file, int line, wasmtime_error_t *error, const char *text) {
  if (error == NULL && text != NULL) fail(file, line, "there was no error");
  if (error == NULL) return;
  wasm_name_t message;
  wasmtime_error_message(error, &message);
  if (text == NULL || !contains(&message, text)) fail(file, line, strndup(message.data, message.size));
  wasm_name_delete(&message);
  wasmtime_error_delete(error);
}

bool trap_says(wasm_trap_t *trap, const char *text) {
  if (trap == NULL) return false;
  wasm_message_t message;
  wasm_trap_message(trap, &message);
  bool says = contains(&message, text) && message.data[message.size - 1] == 0;
  wasm_name_delete(&message);
  wasm_trap_delete(trap);
  return says;
}

void count(void *counter) { ++*(int *)counter; }

wasm_config_t *new_config(void) {
  wasm_config_t *config = wasm_config_new();
  if (tier == 1) wasmtime_config_strategy_set(config, WASMTIME_STRATEGY_WINCH);
  if (tier == 2) OK(wasmtime_config_target_set(config, "pulley64"));
  return config;
}

void restart(wasm_config_t *config) {
  wasmtime_store_delete(store);
  wasm_engine_delete(engine);
  engine = config ? wasm_engine_new_with_config(config) : NULL;
  store = engine ? wasmtime_store_new(engine, NULL, NULL) : NULL;
  context = store ? wasmtime_store_context(store) : NULL;
}

wasm_byte_vec_t assemble(const char *text) {
  wasm_byte_vec_t binary;
  OK(wasmtime_wat2wasm(TEXT(text), &binary));
  return binary;
}

wasmtime_module_t *load(const char *text) {
  wasm_byte_vec_t binary = assemble(text);
  wasmtime_module_t *module;
  OK(wasmtime_module_new(engine, (uint8_t *)binary.data, binary.size, &module));
  wasm_byte_vec_delete(&binary);
  return module;
}

wasmtime_instance_t instantiate(wasmtime_linker_t *linker, const char *text) {
  wasmtime_module_t *module = load(text);
  wasmtime_instance_t instance;
  OK(linker ? wasmtime_linker_instantiate(linker, context, module, &instance, NULL)
            : wasmtime_instance_new(context, module, NULL, 0, &instance, NULL));
  wasmtime_module_delete(module);
  return instance;
}

wasmtime_extern_t export_of(wasmtime_instance_t instance, const char *name) {
  wasmtime_extern_t item;
  CHECK(wasmtime_instance_export_get(context, &instance, TEXT(name), &item));
  return item;
}

wasmtime_func_t func_of(wasmtime_instance_t instance, const char *name) { return export_of(instance, name).of.func; }

// An argument names the only tier to test.
int main(int argc, char **argv) {
  for (tier = 0; tier < 3; tier++) {
    if (argc > 1 && strcmp(argv[1], TIERS[tier]) != 0) continue;
    for (current = 0; current < total; current++) {
      restart(new_config());
      tests[current].run();
    }
    printf("%zu tests pass on %s\n", total, TIERS[tier]);
  }
  restart(NULL);
}
