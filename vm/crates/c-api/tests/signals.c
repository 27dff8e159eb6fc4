// A host that handles faults itself, as the runtimes of Go and Java do.

#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "support.h"

static sigjmp_buf recovery;
static volatile char *forbidden;
static volatile sig_atomic_t is_expected;

static void recover(int signal, siginfo_t *info, void *machine) {
  if (!is_expected) abort();
  siglongjmp(recovery, 1);
}

// Before the first engine.
__attribute__((constructor)) static void handle_faults(void) {
  struct sigaction action = {.sa_sigaction = recover, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigaction(SIGSEGV, &action, NULL);
  forbidden = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static wasm_trap_t *fault(void *env, wasmtime_caller_t *caller, wasmtime_val_raw_t *values, size_t len) {
  is_expected = true;
  if (sigsetjmp(recovery, 1) == 0) *forbidden = 1;
  is_expected = false;
  ++*(int *)env;
  return NULL;
}

TEST(the_hosts_faults_reach_its_handler_and_the_guests_do_not) {
  int recovered = 0;
  wasmtime_linker_t *linker = wasmtime_linker_new(engine);
  wasm_functype_t *type = wasm_functype_new_0_0();
  OK(wasmtime_linker_define_func_unchecked(linker, TEXT("host"), TEXT("fault"), type, fault, &recovered, NULL));
  wasmtime_func_t run = func_of(
      instantiate(
          linker,
          "(import \"host\" \"fault\" (func)) (memory 1) (func (export \"run\") (call 0) (drop (i32.load (i32.const 65536))))"),
      "run");
  fault(&recovered, NULL, NULL, 0);
  FAILS(wasmtime_func_call(context, &run, NULL, 0, NULL, 0, NULL), "out of bounds memory access");
  CHECK(recovered == 2);
  wasm_functype_delete(type);
  wasmtime_linker_delete(linker);
}
