// What the C tests share.

#include <wasmtime.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define OK(error) expect_error(__FILE__, __LINE__, (error), NULL)
#define FAILS(error, text) expect_error(__FILE__, __LINE__, (error), (text))
#define TEXT(literal) (literal), strlen(literal)
#define I32(value) ((wasmtime_val_t){.kind = WASMTIME_I32, .of.i32 = (value)})

// Defines a test, which is run once for each tier with a fresh engine and store.
#define TEST(name)                                                                     \
  static void name(void);                                                              \
  __attribute__((constructor)) static void add_##name(void) { add_test(#name, name); } \
  static void name(void)

extern wasm_engine_t *engine;
extern wasmtime_store_t *store;
extern wasmtime_context_t *context;

void add_test(const char *name, void (*run)(void));
_Noreturn void fail(const char *file, int line, const char *what);
void expect_error(const char *file, int line, wasmtime_error_t *error, const char *text);

// The options of the tier that is being tested.
wasm_config_t *new_config(void);
// Replaces the engine and the store.
void restart(wasm_config_t *config);
// A finalizer that adds 1 to the `int` that it is given.
void count(void *counter);
bool contains(const wasm_byte_vec_t *bytes, const char *text);
// Deletes the trap.
bool trap_says(wasm_trap_t *trap, const char *text);

wasm_byte_vec_t assemble(const char *text);
wasmtime_module_t *load(const char *text);
// `linker` may be null.
wasmtime_instance_t instantiate(wasmtime_linker_t *linker, const char *text);
wasmtime_extern_t export_of(wasmtime_instance_t instance, const char *name);
wasmtime_func_t func_of(wasmtime_instance_t instance, const char *name);
