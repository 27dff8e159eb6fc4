// The standard `wasm.h`.

#include "support.h"

static wasm_instance_t *start(wasm_store_t *in, const char *text, wasm_extern_vec_t imports,
                              wasm_extern_vec_t *exports) {
  wasm_byte_vec_t binary = assemble(text);
  wasm_module_t *module = wasm_module_new(in, &binary);
  wasm_instance_t *instance = wasm_instance_new(in, module, &imports, NULL);
  CHECK(instance);
  wasm_instance_exports(instance, exports);
  wasm_module_delete(module);
  wasm_byte_vec_delete(&binary);
  return instance;
}

static wasm_trap_t *echo(void *env, const wasm_val_vec_t *args, wasm_val_vec_t *results) {
  wasm_val_copy(&results->data[0], &args->data[0]);
  return NULL;
}

TEST(an_object_passes_through_a_guest_as_itself_and_is_finalized_once) {
  int functions = 0, objects = 0;
  wasm_store_t *own = wasm_store_new(engine);
  wasm_functype_t *type = wasm_functype_new_1_1(wasm_valtype_new_externref(), wasm_valtype_new_externref());
  wasm_func_t *host = wasm_func_new_with_env(own, type, echo, &functions, count);
  wasm_extern_t *imports[] = {wasm_func_as_extern(host)};
  wasm_extern_vec_t exports;
  wasm_instance_delete(start(own,
                             "(import \"\" \"\" (func (param externref) (result externref))) (export \"host\" (func 0))"
                             "(func (export \"f\") (param externref) (result externref) (call 0 (local.get 0)))",
                             (wasm_extern_vec_t)WASM_ARRAY_VEC(imports), &exports));
  CHECK(wasm_extern_same(exports.data[0], imports[0]) && !wasm_extern_same(exports.data[1], imports[0]));
  CHECK(wasm_extern_as_memory(exports.data[1]) == NULL);

  wasm_foreign_t *object = wasm_foreign_new(own);
  wasm_foreign_set_host_info_with_finalizer(object, &objects, count);
  // A function of the store itself must not keep that alive from inside it.
  wasm_ref_t *references[] = {wasm_foreign_as_ref(object), wasm_func_as_ref(host), NULL};
  for (int i = 0; i < 3; i++) {
    wasm_val_t args[] = {WASM_REF_VAL(references[i])}, results[1];
    wasm_val_vec_t arg_list = WASM_ARRAY_VEC(args), result_list = WASM_ARRAY_VEC(results);
    CHECK(wasm_func_call(wasm_extern_as_func(exports.data[1]), &arg_list, &result_list) == NULL);
    CHECK(wasm_ref_same(results[0].of.ref, references[i]));
    CHECK(wasm_ref_get_host_info(results[0].of.ref) == (i == 0 ? &objects : NULL));
    wasm_val_delete(&results[0]);
  }

  wasm_store_delete(own);
  CHECK(wasm_func_param_arity(host) == 1 && functions == 0);
  wasm_foreign_delete(object);
  wasm_extern_vec_delete(&exports);
  wasm_func_delete(host);
  wasm_functype_delete(type);
  CHECK(functions == 1 && objects == 1);
}

TEST(globals_tables_and_memories_are_shared_with_the_guest) {
  wasm_store_t *own = wasm_store_new(engine);
  wasm_extern_vec_t exports;
  wasm_instance_delete(
      start(own,
            "(global (export \"g\") (mut i32) (i32.const 1)) (table (export \"t\") 1 2 funcref)"
            "(memory (export \"m\") 1 2) (func (export \"f\") (result i32) (i32.load8_u (global.get 0)))",
            (wasm_extern_vec_t)WASM_EMPTY_VEC, &exports));
  wasm_table_t *table = wasm_extern_as_table(exports.data[1]);
  wasm_memory_t *memory = wasm_extern_as_memory(exports.data[2]);
  wasm_val_t address = WASM_I32_VAL(70000), results[1];
  wasm_val_vec_t none = WASM_EMPTY_VEC, result_list = WASM_ARRAY_VEC(results);
  wasm_global_set(wasm_extern_as_global(exports.data[0]), &address);
  CHECK(wasm_memory_grow(memory, 1) && !wasm_memory_grow(memory, 1));
  wasm_memory_data(memory)[70000] = 9;

  CHECK(wasm_table_grow(table, 1, wasm_extern_as_ref(exports.data[3])) && wasm_table_size(table) == 2);
  CHECK(wasm_table_get(table, 0) == NULL && !wasm_table_set(table, 2, NULL));
  wasm_ref_t *element = wasm_table_get(table, 1);
  CHECK(wasm_func_call(wasm_ref_as_func(element), &none, &result_list) == NULL && results[0].of.i32 == 9);
  CHECK(trap_says(wasm_func_call(wasm_ref_as_func(element), &result_list, &result_list), "expected 0 arguments"));
  wasm_ref_delete(element);
  wasm_extern_vec_delete(&exports);
  wasm_store_delete(own);
}

TEST(types_outlive_the_module_that_they_describe) {
  wasmtime_module_t *module = load("(import \"a\" \"b\" (table 1 5 externref)) (tag (export \"t\") (param i64))");
  wasm_importtype_vec_t imports, copy;
  wasm_exporttype_vec_t exports;
  wasmtime_module_imports(module, &imports);
  wasmtime_module_exports(module, &exports);
  wasmtime_module_delete(module);
  wasm_importtype_vec_copy(&copy, &imports);
  wasm_importtype_vec_delete(&imports);

  const wasm_tabletype_t *table = wasm_externtype_as_tabletype_const(wasm_importtype_type(copy.data[0]));
  CHECK(contains(wasm_importtype_name(copy.data[0]), "b") && wasm_tabletype_limits(table)->max == 5);
  CHECK(wasm_valtype_kind(wasm_tabletype_element(table)) == WASM_EXTERNREF);
  const wasm_tagtype_t *tag = wasm_externtype_as_tagtype_const(wasm_exporttype_type(exports.data[0]));
  CHECK(wasm_valtype_kind(wasm_functype_params(wasm_tagtype_functype(tag))->data[0]) == WASM_I64);
  wasm_importtype_vec_delete(&copy);
  wasm_exporttype_vec_delete(&exports);
}
