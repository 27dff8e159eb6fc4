// Calls between host and guest, and the ways in which they fail.

#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "support.h"

#define CALLS_HOST                                          \
  "(import \"host\" \"f\" (func (param i32) (result i32)))" \
  "(func $run (export \"run\") (param i32) (result i32) (call 0 (local.get 0)))"

static wasm_functype_t *unary(void) { return wasm_functype_new_1_1(wasm_valtype_new_i32(), wasm_valtype_new_i32()); }

// Counts down through the guest, and fails at 0 or gives a wrong type at -1.
static wasm_trap_t *descend(void *env, wasmtime_caller_t *caller, const wasmtime_val_t *args, size_t args_len,
                            wasmtime_val_t *results, size_t results_len) {
  if (args[0].of.i32 == 0) return wasmtime_trap_new(TEXT("the bottom"));
  results[0].kind = WASMTIME_F32;
  if (args[0].of.i32 < 0) return NULL;
  wasmtime_extern_t run;
  CHECK(wasmtime_caller_export_get(caller, TEXT("run"), &run));
  wasmtime_val_t next = I32(args[0].of.i32 - 1);
  wasmtime_error_t *error =
      wasmtime_func_call(wasmtime_caller_context(caller), &run.of.func, &next, 1, results, 1, NULL);
  if (next.of.i32 == 0) results[0] = I32(0);
  expect_error(__FILE__, __LINE__, error, next.of.i32 == 0 ? "the bottom" : NULL);
  results[0].of.i32++;
  return NULL;
}

TEST(a_host_function_calls_back_and_its_finalizer_runs_once) {
  int finalized = 0, refused = 0;
  wasmtime_linker_t *linker = wasmtime_linker_new(engine);
  wasm_functype_t *type = unary();
  OK(wasmtime_linker_define_func(linker, TEXT("host"), TEXT("f"), type, descend, &finalized, count));
  FAILS(wasmtime_linker_define_func(linker, TEXT("host"), TEXT("f"), type, descend, &refused, count), "host");
  FAILS(wasmtime_linker_define_func(linker, TEXT("\xff"), TEXT("f"), type, descend, &refused, count), "not UTF-8");
  FAILS(wasmtime_linker_define_func(NULL, TEXT("host"), TEXT("g"), type, descend, &refused, count), "`linker`");
  FAILS(wasmtime_linker_define_func(linker, TEXT("host"), TEXT("g"), type, NULL, &refused, count), "`callback`");
  wasmtime_func_t run = func_of(instantiate(linker, CALLS_HOST), "run");
  wasmtime_linker_delete(linker);
  wasm_functype_delete(type);

  wasmtime_val_t result;
  OK(wasmtime_func_call(context, &run, &I32(5), 1, &result, 1, NULL));
  CHECK(result.of.i32 == 5 && finalized == 0 && refused == 4);
  FAILS(wasmtime_func_call(context, &run, &I32(-1), 1, &result, 1, NULL), "f32");
  FAILS(wasmtime_func_call(context, &run, NULL, 0, &result, 1, NULL), "expected 1 arguments");
  restart(new_config());
  CHECK(finalized == 1);
  FAILS(wasmtime_func_call(context, &run, &I32(5), 1, &result, 1, NULL), "does not belong");
}

static wasm_trap_t *twice(void *env, wasmtime_caller_t *caller, wasmtime_val_raw_t *values, size_t len) {
  values[0].i32 *= 2;
  return NULL;
}

TEST(unchecked_calls_carry_values_and_functions) {
  wasm_functype_t *type = unary();
  wasmtime_func_t host, again;
  wasmtime_func_new_unchecked(context, type, twice, NULL, NULL, &host);
  wasm_functype_delete(type);
  wasmtime_func_t apply = func_of(
      instantiate(
          NULL,
          "(type (func (param i32) (result i32)))"
          "(func (export \"apply\") (param i32 (ref 0)) (result i32) (call_ref 0 (local.get 0) (local.get 1)))"),
      "apply");
  wasmtime_val_raw_t values[2] = {{.i32 = 21}, {.funcref = wasmtime_func_to_raw(context, &host)}};
  wasmtime_func_from_raw(context, values[1].funcref, &again);
  OK(wasmtime_func_call_unchecked(context, &apply, values, 2, NULL));
  CHECK(values[0].i32 == 42 && memcmp(&host, &again, sizeof host) == 0);
}

TEST(a_trap_has_its_code_and_frames) {
  wasmtime_func_t run = func_of(
      instantiate(
          NULL,
          "(module $m (func $inner (drop (i32.div_s (i32.const 1) (i32.const 0)))) (func (export \"run\") (call $inner)))"),
      "run");
  wasm_trap_t *trap;
  wasmtime_trap_code_t code;
  wasm_frame_vec_t frames;
  OK(wasmtime_func_call(context, &run, NULL, 0, NULL, 0, &trap));
  CHECK(wasmtime_trap_code(trap, &code) && code == WASMTIME_TRAP_CODE_INTEGER_DIVISION_BY_ZERO);
  wasm_trap_trace(trap, &frames);
  CHECK(trap_says(trap, "divide by zero") && frames.size == 2 && wasm_frame_func_index(frames.data[1]) == 1);
  CHECK(contains(wasmtime_frame_func_name(frames.data[0]), "inner"));
  wasm_frame_vec_delete(&frames);

  for (int given = 0; given <= WASMTIME_TRAP_CODE_UNCAUGHT_EXCEPTION; given++) {
    trap = wasmtime_trap_new_code(given);
    CHECK(wasmtime_trap_code(trap, &code) && code == given);
    wasm_trap_delete(trap);
  }
}

static atomic_bool ticking;

static void *tick(void *unused) {
  for (; ticking; usleep(1000)) wasmtime_engine_increment_epoch(engine);
  return NULL;
}

static wasmtime_error_t *sample(wasmtime_context_t *in, void *profiler, uint64_t *ticks, uint8_t *kind) {
  static int samples;
  wasmtime_guestprofiler_sample(profiler, store, 1000);
  *ticks = 1;
  return ++samples % 3 ? NULL : wasmtime_error_new("enough");
}

TEST(an_epoch_callback_samples_and_stops_an_endless_loop) {
  wasm_config_t *config = new_config();
  wasmtime_config_epoch_interruption_set(config, true);
  restart(config);
  wasmtime_module_t *module = load("(func $spin (export \"spin\") (loop (br 0)))");
  wasm_name_t name = {5, "guest"}, json;
  wasmtime_guestprofiler_t *profiler =
      wasmtime_guestprofiler_new(engine, &name, 1000, &(wasmtime_guestprofiler_modules_t){&name, module}, 1);
  wasmtime_store_epoch_deadline_callback(store, sample, profiler, NULL);
  wasmtime_context_set_epoch_deadline(context, 1);
  wasmtime_instance_t instance;
  OK(wasmtime_instance_new(context, module, NULL, 0, &instance, NULL));
  wasmtime_func_t spin = func_of(instance, "spin");

  pthread_t thread;
  ticking = true;
  pthread_create(&thread, NULL, tick, NULL);
  FAILS(wasmtime_func_call(context, &spin, NULL, 0, NULL, 0, NULL), "enough");
  ticking = false;
  pthread_join(thread, NULL);
  OK(wasmtime_guestprofiler_finish(profiler, &json));
  CHECK(contains(&json, "guest!spin"));
  wasm_byte_vec_delete(&json);
  wasmtime_module_delete(module);
}

static struct {
  int polls, finalized;
  wasmtime_val_t *results;
} waiting;

static bool third_poll(void *env) {
  *waiting.results = I32(++waiting.polls);
  return waiting.polls == 3;
}

static void begin(void *env, wasmtime_caller_t *caller, const wasmtime_val_t *args, size_t args_len,
                  wasmtime_val_t *results, size_t results_len, wasm_trap_t **trap,
                  wasmtime_async_continuation_t *rest) {
  waiting.polls = 0;
  waiting.results = results;
  *rest = (wasmtime_async_continuation_t){third_poll, &waiting.finalized, count};
}

TEST(an_async_call_waits_for_its_host_function_and_can_be_cancelled) {
  wasmtime_linker_t *linker = wasmtime_linker_new(engine);
  wasm_functype_t *type = unary();
  OK(wasmtime_linker_define_async_func(linker, TEXT("host"), TEXT("f"), type, begin, NULL, NULL));
  wasmtime_module_t *module = load(CALLS_HOST);
  wasmtime_instance_t instance;
  wasm_trap_t *trap;
  wasmtime_error_t *error;
  wasmtime_call_future_t *future = wasmtime_linker_instantiate_async(linker, context, module, &instance, &trap, &error);
  CHECK(wasmtime_call_future_poll(future) && wasmtime_call_future_poll(future) && !trap);
  OK(error);
  wasmtime_call_future_delete(future);

  wasmtime_func_t run = func_of(instance, "run");
  wasmtime_val_t result;
  waiting.finalized = 0;
  future = wasmtime_func_call_async(context, &run, &I32(0), 1, &result, 1, &trap, &error);
  CHECK(!wasmtime_call_future_poll(future));
  wasmtime_call_future_delete(future);
  CHECK(waiting.finalized == 1);

  future = wasmtime_func_call_async(context, &run, &I32(0), 1, &result, 1, &trap, &error);
  CHECK(!wasmtime_call_future_poll(future) && !wasmtime_call_future_poll(future) && wasmtime_call_future_poll(future));
  CHECK(!trap && !error && result.of.i32 == 3 && waiting.finalized == 2);
  wasmtime_call_future_delete(future);
  wasmtime_module_delete(module);
  wasm_functype_delete(type);
  wasmtime_linker_delete(linker);
}

static ptrdiff_t take_one(void *written, const unsigned char *bytes, size_t len) {
  strncat(written, (const char *)bytes, 1);
  return 1;
}

TEST(wasi_writes_to_the_host_and_exits_with_a_status) {
  char written[8] = "";
  wasi_config_t *wasi = wasi_config_new();
  wasi_config_set_stdout_custom(wasi, take_one, written, NULL);
  CHECK(!wasi_config_preopen_dir(wasi, "/no/such/folder", "/", false));
  OK(wasmtime_context_set_wasi(context, wasi));
  wasmtime_linker_t *linker = wasmtime_linker_new(engine);
  OK(wasmtime_linker_define_wasi(linker));
  wasmtime_func_t start = func_of(
      instantiate(
          linker,
          "(import \"wasi_snapshot_preview1\" \"fd_write\" (func $write (param i32 i32 i32 i32) (result i32)))"
          "(import \"wasi_snapshot_preview1\" \"proc_exit\" (func $exit (param i32)))"
          "(memory (export \"memory\") 1) (data (i32.const 0) \"\\08\\00\\00\\00\\01\\00\\00\\00x\")"
          "(func (export \"_start\") (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 16)))"
          "  (call $exit (i32.const 3)))"),
      "_start");
  wasm_trap_t *trap;
  int status;
  wasmtime_error_t *error = wasmtime_func_call(context, &start, NULL, 0, NULL, 0, &trap);
  CHECK(!trap && wasmtime_error_exit_status(error, &status) && status == 3 && strcmp(written, "x") == 0);
  wasmtime_error_delete(error);
  wasmtime_linker_delete(linker);
}

TEST(a_serialized_module_runs_and_other_bytes_are_refused) {
  wasmtime_module_t *module = load("(func (export \"run\") (result i32) (i32.const 42))");
  wasm_byte_vec_t bytes;
  OK(wasmtime_module_serialize(module, &bytes));
  wasmtime_module_delete(module);
  FAILS(wasmtime_module_deserialize(engine, (const uint8_t *)TEXT("not one"), &module), "not a precompiled");
  OK(wasmtime_module_deserialize(engine, (uint8_t *)bytes.data, bytes.size, &module));
  wasm_byte_vec_delete(&bytes);
  wasmtime_instance_t instance;
  wasmtime_val_t result;
  OK(wasmtime_instance_new(context, module, NULL, 0, &instance, NULL));
  wasmtime_func_t run = func_of(instance, "run");
  OK(wasmtime_func_call(context, &run, NULL, 0, &result, 1, NULL));
  CHECK(result.of.i32 == 42);
  wasmtime_module_delete(module);
  FAILS(wasmtime_wat2wasm(TEXT("\xef\xbb\xbf(module\r\n  (funk))"), &bytes), ":2:4");
}
