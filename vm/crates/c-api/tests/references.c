// Managed objects, exceptions and shared memories.

#define _GNU_SOURCE
#include <sys/mman.h>

#include "support.h"

TEST(the_hosts_object_lives_until_its_last_root_is_gone) {
  int finalized = 0;
  wasmtime_val_t value = {.kind = WASMTIME_EXTERNREF}, copy, result;
  CHECK(wasmtime_externref_new(context, &finalized, count, &value.of.externref));
  wasmtime_val_clone(&value, &copy);
  wasmtime_val_unroot(&value);
  wasmtime_func_t same =
      func_of(instantiate(NULL, "(func (export \"same\") (param externref) (result externref) (local.get 0))"), "same");
  OK(wasmtime_func_call(context, &same, &copy, 1, &result, 1, NULL));
  wasmtime_val_unroot(&copy);
  OK(wasmtime_context_gc(context));
  CHECK(finalized == 0 && wasmtime_externref_data(context, &result.of.externref) == &finalized);
  wasmtime_val_unroot(&result);
  OK(wasmtime_context_gc(context));
  CHECK(finalized == 1);

  // A root may outlive its store, and is then of no use in another.
  value.kind = WASMTIME_EXTERNREF;
  CHECK(wasmtime_externref_new(context, &finalized, count, &value.of.externref));
  restart(new_config());
  FAILS(wasmtime_func_call(context, &same, &value, 1, &result, 1, NULL), "does not belong");
  wasmtime_val_unroot(&value);
  CHECK(finalized == 2);
}

TEST(a_struct_holds_an_array_across_a_collection) {
  wasmtime_valtype_t any = {WASMTIME_VALTYPE_KIND_REF, {true, {WASMTIME_HEAPTYPE_KIND_ANY}}};
  wasmtime_field_type_t byte = {true, {WASMTIME_STORAGE_TYPE_KIND_I8}};
  wasmtime_field_type_t field = {false, {WASMTIME_STORAGE_TYPE_KIND_VALTYPE, wasmtime_valtype_to_wasm(NULL, &any)}};
  wasmtime_array_type_t *array_type = wasmtime_array_type_new(engine, &byte);
  wasmtime_struct_type_t *struct_type = wasmtime_struct_type_new(engine, &field, 1);
  wasmtime_array_ref_pre_t *arrays = wasmtime_array_ref_pre_new(context, array_type);
  wasmtime_struct_ref_pre_t *structs = wasmtime_struct_ref_pre_new(context, struct_type);

  wasmtime_arrayref_t array;
  wasmtime_structref_t object;
  wasmtime_val_t value = {.kind = WASMTIME_ANYREF}, element;
  OK(wasmtime_arrayref_new(context, arrays, &I32(7), 3, &array));
  wasmtime_arrayref_to_anyref(&array, &value.of.anyref);
  OK(wasmtime_structref_new(context, structs, &value, 1, &object));
  FAILS(wasmtime_structref_set_field(context, &object, 0, &value), "mutable");
  wasmtime_arrayref_unroot(&array);
  wasmtime_val_unroot(&value);
  OK(wasmtime_context_gc(context));

  wasmtime_heaptype_t heap;
  OK(wasmtime_structref_field(context, &object, 0, &value));
  CHECK(!wasmtime_anyref_is_struct(context, &value.of.anyref) &&
        wasmtime_anyref_as_array(context, &value.of.anyref, &array));
  CHECK(wasmtime_anyref_type(context, &value.of.anyref, &heap) && heap.kind == WASMTIME_HEAPTYPE_KIND_CONCRETE_ARRAY);
  OK(wasmtime_arrayref_get(context, &array, 2, &element));
  CHECK(element.of.i32 == 7);
  FAILS(wasmtime_arrayref_get(context, &array, 3, &element), "out of bounds");

  wasmtime_heaptype_delete(&heap);
  wasmtime_val_unroot(&value);
  wasmtime_arrayref_unroot(&array);
  wasmtime_structref_unroot(&object);
  wasmtime_array_ref_pre_delete(arrays);
  wasmtime_struct_ref_pre_delete(structs);
  wasmtime_array_type_delete(array_type);
  wasmtime_struct_type_delete(struct_type);
  wasmtime_field_type_delete(&field);
}

static wasm_trap_t *throw_argument(void *tag, wasmtime_caller_t *caller, const wasmtime_val_t *args, size_t args_len,
                                   wasmtime_val_t *results, size_t results_len) {
  wasmtime_exnref_t exception;
  OK(wasmtime_exnref_new(wasmtime_caller_context(caller), tag, args, 1, &exception));
  wasm_trap_t *trap = wasmtime_context_set_exception(wasmtime_caller_context(caller), &exception);
  wasmtime_exnref_unroot(&exception);
  return trap;
}

TEST(exceptions_cross_in_both_directions) {
  wasmtime_tag_t tag, thrown;
  wasmtime_linker_t *linker = wasmtime_linker_new(engine);
  wasm_functype_t *type = wasm_functype_new_1_0(wasm_valtype_new_i32());
  OK(wasmtime_linker_define_func(linker, TEXT("host"), TEXT("throw"), type, throw_argument, &tag, NULL));
  wasmtime_instance_t instance = instantiate(
      linker,
      "(import \"host\" \"throw\" (func (param i32))) (tag (export \"tag\") (param i32))"
      "(func (export \"run\") (block (result i32) (try_table (catch 0 0) (call 0 (i32.const 41))) (unreachable))"
      "  (throw 0 (i32.add (i32.const 1))))");
  tag = export_of(instance, "tag").of.tag;
  wasmtime_func_t run = func_of(instance, "run");
  wasm_trap_t *trap;
  wasmtime_exnref_t exception;
  wasmtime_val_t field;
  OK(wasmtime_func_call(context, &run, NULL, 0, NULL, 0, &trap));
  CHECK(trap_says(trap, "uncaught exception") && wasmtime_context_take_exception(context, &exception));
  OK(wasmtime_exnref_tag(context, &exception, &thrown));
  OK(wasmtime_exnref_field(context, &exception, 0, &field));
  CHECK(wasmtime_tag_eq(context, &tag, &thrown) && field.of.i32 == 42 && !wasmtime_context_has_exception(context));
  wasmtime_exnref_unroot(&exception);
  wasm_functype_delete(type);
  wasmtime_linker_delete(linker);
}

TEST(a_shared_memory_is_imported_and_exported_as_one) {
  wasm_memorytype_t *type;
  wasmtime_extern_t import = {.kind = WASMTIME_EXTERN_SHAREDMEMORY};
  OK(wasmtime_memorytype_new(1, true, 2, false, true, 16, &type));
  OK(wasmtime_sharedmemory_new(engine, type, &import.of.sharedmemory));
  wasmtime_linker_t *linker = wasmtime_linker_new(engine);
  OK(wasmtime_linker_define(linker, context, TEXT("host"), TEXT("memory"), &import));
  wasmtime_sharedmemory_data(import.of.sharedmemory)[5] = 9;
  wasmtime_extern_delete(&import);
  wasmtime_extern_t memory =
      export_of(instantiate(linker, "(memory (export \"m\") (import \"host\" \"memory\") 1 2 shared)"), "m");
  CHECK(memory.kind == WASMTIME_EXTERN_SHAREDMEMORY && wasmtime_sharedmemory_data(memory.of.sharedmemory)[5] == 9);
  wasmtime_extern_delete(&memory);
  wasmtime_linker_delete(linker);
  wasm_memorytype_delete(type);
}

TEST(a_shared_memory_whose_type_was_asked_for_is_freed) {
  wasm_memorytype_t *type;
  wasmtime_extern_t item = {.kind = WASMTIME_EXTERN_SHAREDMEMORY};
  OK(wasmtime_memorytype_new(1, true, 2, false, true, 16, &type));
  OK(wasmtime_sharedmemory_new(engine, type, &item.of.sharedmemory));
  wasm_memorytype_delete(type);
  wasm_externtype_t *found = wasmtime_extern_type(context, &item);
  CHECK(wasmtime_memorytype_isshared(wasm_externtype_as_memorytype(found)));
  wasm_externtype_delete(found);
  unsigned char *data = wasmtime_sharedmemory_data(item.of.sharedmemory), resident;
  CHECK(mincore(data, 1, &resident) == 0);
  wasmtime_extern_delete(&item);
  CHECK(mincore(data, 1, &resident) == -1);
}

TEST(a_modules_own_shared_memory_is_exported_as_one_and_outlives_its_store) {
  wasmtime_extern_t memory =
      export_of(instantiate(NULL, "(memory (export \"m\") 1 2 shared) (data (i32.const 5) \"x\")"), "m");
  CHECK(memory.kind == WASMTIME_EXTERN_SHAREDMEMORY);
  restart(new_config());
  CHECK(wasmtime_sharedmemory_data(memory.of.sharedmemory)[5] == 'x');
  wasmtime_extern_delete(&memory);
}
