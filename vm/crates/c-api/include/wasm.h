// Generated from Mimeo's source by `tools/check-c-api headers`. Do not edit.
//
// `own` marks a pointer whose target changes hands. All others are borrowed, and what is written to an `out`
// belongs to the caller.

#ifndef WASM_H
#define WASM_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef char byte_t;
typedef byte_t wasm_byte_t;
typedef float float32_t;
typedef double float64_t;

static const uint32_t wasm_limits_max_default = UINT32_MAX;
static const size_t MEMORY_PAGE_SIZE = 65536;

#ifdef __cplusplus
extern "C" {
#endif

typedef struct wasm_byte_vec_t wasm_byte_vec_t;
typedef struct wasm_config_t wasm_config_t;
typedef struct wasm_engine_t wasm_engine_t;
typedef struct wasm_exporttype_t wasm_exporttype_t;
typedef struct wasm_exporttype_vec_t wasm_exporttype_vec_t;
typedef struct wasm_extern_t wasm_extern_t;
typedef struct wasm_extern_vec_t wasm_extern_vec_t;
typedef struct wasm_externtype_t wasm_externtype_t;
typedef struct wasm_externtype_vec_t wasm_externtype_vec_t;
typedef struct wasm_foreign_t wasm_foreign_t;
typedef struct wasm_frame_t wasm_frame_t;
typedef struct wasm_frame_vec_t wasm_frame_vec_t;
typedef struct wasm_func_t wasm_func_t;
typedef struct wasm_functype_t wasm_functype_t;
typedef struct wasm_functype_vec_t wasm_functype_vec_t;
typedef struct wasm_global_t wasm_global_t;
typedef struct wasm_globaltype_t wasm_globaltype_t;
typedef struct wasm_globaltype_vec_t wasm_globaltype_vec_t;
typedef struct wasm_importtype_t wasm_importtype_t;
typedef struct wasm_importtype_vec_t wasm_importtype_vec_t;
typedef struct wasm_instance_t wasm_instance_t;
typedef struct wasm_limits_t wasm_limits_t;
typedef struct wasm_memory_t wasm_memory_t;
typedef struct wasm_memorytype_t wasm_memorytype_t;
typedef struct wasm_memorytype_vec_t wasm_memorytype_vec_t;
typedef struct wasm_module_t wasm_module_t;
typedef struct wasm_ref_t wasm_ref_t;
typedef struct wasm_shared_module_t wasm_shared_module_t;
typedef struct wasm_store_t wasm_store_t;
typedef struct wasm_table_t wasm_table_t;
typedef struct wasm_tabletype_t wasm_tabletype_t;
typedef struct wasm_tabletype_vec_t wasm_tabletype_vec_t;
typedef struct wasm_tagtype_t wasm_tagtype_t;
typedef struct wasm_tagtype_vec_t wasm_tagtype_vec_t;
typedef struct wasm_trap_t wasm_trap_t;
typedef struct wasm_val_t wasm_val_t;
typedef struct wasm_val_vec_t wasm_val_vec_t;
typedef struct wasm_valtype_t wasm_valtype_t;
typedef struct wasm_valtype_vec_t wasm_valtype_vec_t;

// Frees data of the host. It is called once, on the thread that lets go of the data's last user.
typedef void (*wasm_finalizer_t)(void *data);

struct wasm_frame_vec_t {
  size_t size;
  /* own */ wasm_frame_t **data;
};

typedef uint32_t wasm_table_size_t;

typedef uint32_t wasm_memory_pages_t;

// Borrows the arguments, and gives away the results. It returns null, or a trap that ends the guest's call.
typedef /* own */ wasm_trap_t *(*wasm_func_callback_t)(const wasm_val_vec_t *args, wasm_val_vec_t *results);

typedef /* own */ wasm_trap_t *(*wasm_func_callback_with_env_t)(
    void *env,
    const wasm_val_vec_t *args,
    wasm_val_vec_t *results);

struct wasm_extern_vec_t {
  size_t size;
  /* own */ wasm_extern_t **data;
};

typedef uint8_t wasm_valkind_t;
enum wasm_valkind_enum {
  WASM_I32 = 0,
  WASM_I64 = 1,
  WASM_F32 = 2,
  WASM_F64 = 3,
  WASM_EXTERNREF = 128,
  WASM_FUNCREF = 129,
};

typedef union wasm_val_union_t wasm_val_union_t;
union wasm_val_union_t {
  int32_t i32;
  int64_t i64;
  float32_t f32;
  float64_t f64;
  /* own */ wasm_ref_t *ref;
};
// It owns its reference. Any object can be passed as an `externref`, and comes back as itself.
struct wasm_val_t {
  wasm_valkind_t kind;
  wasm_val_union_t of;
};

struct wasm_val_vec_t {
  size_t size;
  wasm_val_t *data;
};

typedef uint8_t wasm_externkind_t;
enum wasm_externkind_enum {
  WASM_EXTERN_FUNC = 0,
  WASM_EXTERN_GLOBAL = 1,
  WASM_EXTERN_TABLE = 2,
  WASM_EXTERN_MEMORY = 3,
  WASM_EXTERN_TAG = 4,
};

typedef uint8_t wasm_mutability_t;
enum wasm_mutability_enum {
  WASM_CONST = 0,
  WASM_VAR = 1,
};

// A `max` of `wasm_limits_max_default` is none. A limit of more than 32 bits reads as that too.
struct wasm_limits_t {
  uint32_t min;
  uint32_t max;
};

struct wasm_functype_vec_t {
  size_t size;
  /* own */ wasm_functype_t **data;
};

struct wasm_globaltype_vec_t {
  size_t size;
  /* own */ wasm_globaltype_t **data;
};

struct wasm_memorytype_vec_t {
  size_t size;
  /* own */ wasm_memorytype_t **data;
};

struct wasm_tabletype_vec_t {
  size_t size;
  /* own */ wasm_tabletype_t **data;
};

struct wasm_tagtype_vec_t {
  size_t size;
  /* own */ wasm_tagtype_t **data;
};

struct wasm_exporttype_vec_t {
  size_t size;
  /* own */ wasm_exporttype_t **data;
};

struct wasm_externtype_vec_t {
  size_t size;
  /* own */ wasm_externtype_t **data;
};

struct wasm_importtype_vec_t {
  size_t size;
  /* own */ wasm_importtype_t **data;
};

struct wasm_valtype_vec_t {
  size_t size;
  /* own */ wasm_valtype_t **data;
};

struct wasm_byte_vec_t {
  size_t size;
  wasm_byte_t *data;
};

typedef wasm_byte_vec_t wasm_name_t;

// Text whose size includes the null byte that ends it.
typedef wasm_name_t wasm_message_t;

void wasm_config_delete(/* own */ wasm_config_t *object);
void wasm_engine_delete(/* own */ wasm_engine_t *object);

/* own */ wasm_config_t *wasm_config_new(void);
/* own */ wasm_engine_t *wasm_engine_new(void);
// Null if the options cannot be honoured. Standard error then says why.
/* own */ wasm_engine_t *wasm_engine_new_with_config(/* own */ wasm_config_t *config);

/* own */ wasm_frame_t *wasm_frame_copy(const wasm_frame_t *object);
void wasm_frame_delete(/* own */ wasm_frame_t *object);

void wasm_frame_vec_copy(wasm_frame_vec_t *out, const wasm_frame_vec_t *vector);
void wasm_frame_vec_delete(wasm_frame_vec_t *vector);
void wasm_frame_vec_new(wasm_frame_vec_t *out, size_t size, /* own */ wasm_frame_t *const *items);
void wasm_frame_vec_new_empty(wasm_frame_vec_t *out);
void wasm_frame_vec_new_uninitialized(wasm_frame_vec_t *out, size_t size);

uint32_t wasm_frame_func_index(const wasm_frame_t *frame);
// `SIZE_MAX` if it is not known.
size_t wasm_frame_func_offset(const wasm_frame_t *frame);
// Always null: a frame does not keep its instance.
wasm_instance_t *wasm_frame_instance(const wasm_frame_t *frame);
// `SIZE_MAX` if it is not known.
size_t wasm_frame_module_offset(const wasm_frame_t *frame);
void wasm_trap_message(const wasm_trap_t *trap, wasm_message_t *out);
/* own */ wasm_trap_t *wasm_trap_new(const wasm_store_t *store, const wasm_message_t *message);
// The innermost frame, or null.
/* own */ wasm_frame_t *wasm_trap_origin(const wasm_trap_t *trap);
void wasm_trap_trace(const wasm_trap_t *trap, wasm_frame_vec_t *out);

wasm_externkind_t wasm_extern_kind(const wasm_extern_t *item);
/* own */ wasm_externtype_t *wasm_extern_type(const wasm_extern_t *item);
// Gives null, or a trap for any failure. Only success sets the results, which the caller then owns.
/* own */ wasm_trap_t *wasm_func_call(const wasm_func_t *func, const wasm_val_vec_t *args, wasm_val_vec_t *results);
/* own */ wasm_func_t *wasm_func_new(
    const wasm_store_t *store,
    const wasm_functype_t *ty,
    wasm_func_callback_t callback);
/* own */ wasm_func_t *wasm_func_new_with_env(
    const wasm_store_t *store,
    const wasm_functype_t *ty,
    wasm_func_callback_with_env_t callback,
    void *env,
    wasm_finalizer_t finalizer);
size_t wasm_func_param_arity(const wasm_func_t *func);
size_t wasm_func_result_arity(const wasm_func_t *func);
/* own */ wasm_functype_t *wasm_func_type(const wasm_func_t *func);

void wasm_global_get(const wasm_global_t *global, wasm_val_t *out);
/* own */ wasm_global_t *wasm_global_new(
    const wasm_store_t *store,
    const wasm_globaltype_t *ty,
    const wasm_val_t *value);
void wasm_global_set(const wasm_global_t *global, const wasm_val_t *value);
/* own */ wasm_globaltype_t *wasm_global_type(const wasm_global_t *global);

// Null if the element is, or the index is out of bounds.
/* own */ wasm_ref_t *wasm_table_get(const wasm_table_t *table, wasm_table_size_t index);
bool wasm_table_grow(const wasm_table_t *table, wasm_table_size_t delta, const wasm_ref_t *init);
/* own */ wasm_table_t *wasm_table_new(const wasm_store_t *store, const wasm_tabletype_t *ty, const wasm_ref_t *init);
bool wasm_table_set(const wasm_table_t *table, wasm_table_size_t index, const wasm_ref_t *value);
wasm_table_size_t wasm_table_size(const wasm_table_t *table);
/* own */ wasm_tabletype_t *wasm_table_type(const wasm_table_t *table);

// Valid until the memory grows.
wasm_byte_t *wasm_memory_data(const wasm_memory_t *memory);
size_t wasm_memory_data_size(const wasm_memory_t *memory);
bool wasm_memory_grow(const wasm_memory_t *memory, wasm_memory_pages_t delta);
/* own */ wasm_memory_t *wasm_memory_new(const wasm_store_t *store, const wasm_memorytype_t *ty);
wasm_memory_pages_t wasm_memory_size(const wasm_memory_t *memory);
/* own */ wasm_memorytype_t *wasm_memory_type(const wasm_memory_t *memory);

void wasm_shared_module_delete(/* own */ wasm_shared_module_t *object);

void wasm_instance_exports(const wasm_instance_t *instance, wasm_extern_vec_t *out);
// Null on any failure, whose cause then goes to `trap` unless that is null.
/* own */ wasm_instance_t *wasm_instance_new(
    const wasm_store_t *store,
    const wasm_module_t *module,
    const wasm_extern_vec_t *imports,
    wasm_trap_t **trap);
// The bytes are trusted, as they may hold machine code.
/* own */ wasm_module_t *wasm_module_deserialize(const wasm_store_t *store, const wasm_byte_vec_t *bytes);
void wasm_module_exports(const wasm_module_t *module, wasm_exporttype_vec_t *out);
void wasm_module_imports(const wasm_module_t *module, wasm_importtype_vec_t *out);
// Null if the module is invalid. `wasmtime_module_validate` says why.
/* own */ wasm_module_t *wasm_module_new(const wasm_store_t *store, const wasm_byte_vec_t *binary);
// Null if the store is of another engine.
/* own */ wasm_module_t *wasm_module_obtain(const wasm_store_t *store, const wasm_shared_module_t *module);
void wasm_module_serialize(const wasm_module_t *module, wasm_byte_vec_t *out);
/* own */ wasm_shared_module_t *wasm_module_share(const wasm_module_t *module);
bool wasm_module_validate(const wasm_store_t *store, const wasm_byte_vec_t *binary);

/* own */ wasm_ref_t *wasm_ref_copy(const wasm_ref_t *object);
void wasm_ref_delete(/* own */ wasm_ref_t *object);
void *wasm_ref_get_host_info(const wasm_ref_t *reference);
bool wasm_ref_same(const wasm_ref_t *a, const wasm_ref_t *b);
void wasm_ref_set_host_info(const wasm_ref_t *reference, void *info);
void wasm_ref_set_host_info_with_finalizer(const wasm_ref_t *reference, void *info, wasm_finalizer_t finalizer);

wasm_ref_t *wasm_extern_as_ref(wasm_extern_t *object);
const wasm_ref_t *wasm_extern_as_ref_const(const wasm_extern_t *object);
/* own */ wasm_extern_t *wasm_extern_copy(const wasm_extern_t *object);
void wasm_extern_delete(/* own */ wasm_extern_t *object);
void *wasm_extern_get_host_info(const wasm_extern_t *reference);
bool wasm_extern_same(const wasm_extern_t *a, const wasm_extern_t *b);
void wasm_extern_set_host_info(const wasm_extern_t *reference, void *info);
void wasm_extern_set_host_info_with_finalizer(const wasm_extern_t *reference, void *info, wasm_finalizer_t finalizer);
wasm_ref_t *wasm_foreign_as_ref(wasm_foreign_t *object);
const wasm_ref_t *wasm_foreign_as_ref_const(const wasm_foreign_t *object);
/* own */ wasm_foreign_t *wasm_foreign_copy(const wasm_foreign_t *object);
void wasm_foreign_delete(/* own */ wasm_foreign_t *object);
void *wasm_foreign_get_host_info(const wasm_foreign_t *reference);
bool wasm_foreign_same(const wasm_foreign_t *a, const wasm_foreign_t *b);
void wasm_foreign_set_host_info(const wasm_foreign_t *reference, void *info);
void wasm_foreign_set_host_info_with_finalizer(const wasm_foreign_t *reference, void *info, wasm_finalizer_t finalizer);
wasm_ref_t *wasm_func_as_ref(wasm_func_t *object);
const wasm_ref_t *wasm_func_as_ref_const(const wasm_func_t *object);
/* own */ wasm_func_t *wasm_func_copy(const wasm_func_t *object);
void wasm_func_delete(/* own */ wasm_func_t *object);
void *wasm_func_get_host_info(const wasm_func_t *reference);
bool wasm_func_same(const wasm_func_t *a, const wasm_func_t *b);
void wasm_func_set_host_info(const wasm_func_t *reference, void *info);
void wasm_func_set_host_info_with_finalizer(const wasm_func_t *reference, void *info, wasm_finalizer_t finalizer);
wasm_ref_t *wasm_global_as_ref(wasm_global_t *object);
const wasm_ref_t *wasm_global_as_ref_const(const wasm_global_t *object);
/* own */ wasm_global_t *wasm_global_copy(const wasm_global_t *object);
void wasm_global_delete(/* own */ wasm_global_t *object);
void *wasm_global_get_host_info(const wasm_global_t *reference);
bool wasm_global_same(const wasm_global_t *a, const wasm_global_t *b);
void wasm_global_set_host_info(const wasm_global_t *reference, void *info);
void wasm_global_set_host_info_with_finalizer(const wasm_global_t *reference, void *info, wasm_finalizer_t finalizer);
wasm_ref_t *wasm_instance_as_ref(wasm_instance_t *object);
const wasm_ref_t *wasm_instance_as_ref_const(const wasm_instance_t *object);
/* own */ wasm_instance_t *wasm_instance_copy(const wasm_instance_t *object);
void wasm_instance_delete(/* own */ wasm_instance_t *object);
void *wasm_instance_get_host_info(const wasm_instance_t *reference);
bool wasm_instance_same(const wasm_instance_t *a, const wasm_instance_t *b);
void wasm_instance_set_host_info(const wasm_instance_t *reference, void *info);
void wasm_instance_set_host_info_with_finalizer(
    const wasm_instance_t *reference,
    void *info,
    wasm_finalizer_t finalizer);
wasm_ref_t *wasm_memory_as_ref(wasm_memory_t *object);
const wasm_ref_t *wasm_memory_as_ref_const(const wasm_memory_t *object);
/* own */ wasm_memory_t *wasm_memory_copy(const wasm_memory_t *object);
void wasm_memory_delete(/* own */ wasm_memory_t *object);
void *wasm_memory_get_host_info(const wasm_memory_t *reference);
bool wasm_memory_same(const wasm_memory_t *a, const wasm_memory_t *b);
void wasm_memory_set_host_info(const wasm_memory_t *reference, void *info);
void wasm_memory_set_host_info_with_finalizer(const wasm_memory_t *reference, void *info, wasm_finalizer_t finalizer);
wasm_ref_t *wasm_module_as_ref(wasm_module_t *object);
const wasm_ref_t *wasm_module_as_ref_const(const wasm_module_t *object);
/* own */ wasm_module_t *wasm_module_copy(const wasm_module_t *object);
void wasm_module_delete(/* own */ wasm_module_t *object);
void *wasm_module_get_host_info(const wasm_module_t *reference);
bool wasm_module_same(const wasm_module_t *a, const wasm_module_t *b);
void wasm_module_set_host_info(const wasm_module_t *reference, void *info);
void wasm_module_set_host_info_with_finalizer(const wasm_module_t *reference, void *info, wasm_finalizer_t finalizer);
wasm_extern_t *wasm_ref_as_extern(wasm_ref_t *object);
const wasm_extern_t *wasm_ref_as_extern_const(const wasm_ref_t *object);
wasm_foreign_t *wasm_ref_as_foreign(wasm_ref_t *object);
const wasm_foreign_t *wasm_ref_as_foreign_const(const wasm_ref_t *object);
wasm_func_t *wasm_ref_as_func(wasm_ref_t *object);
const wasm_func_t *wasm_ref_as_func_const(const wasm_ref_t *object);
wasm_global_t *wasm_ref_as_global(wasm_ref_t *object);
const wasm_global_t *wasm_ref_as_global_const(const wasm_ref_t *object);
wasm_instance_t *wasm_ref_as_instance(wasm_ref_t *object);
const wasm_instance_t *wasm_ref_as_instance_const(const wasm_ref_t *object);
wasm_memory_t *wasm_ref_as_memory(wasm_ref_t *object);
const wasm_memory_t *wasm_ref_as_memory_const(const wasm_ref_t *object);
wasm_module_t *wasm_ref_as_module(wasm_ref_t *object);
const wasm_module_t *wasm_ref_as_module_const(const wasm_ref_t *object);
wasm_table_t *wasm_ref_as_table(wasm_ref_t *object);
const wasm_table_t *wasm_ref_as_table_const(const wasm_ref_t *object);
wasm_trap_t *wasm_ref_as_trap(wasm_ref_t *object);
const wasm_trap_t *wasm_ref_as_trap_const(const wasm_ref_t *object);
wasm_ref_t *wasm_table_as_ref(wasm_table_t *object);
const wasm_ref_t *wasm_table_as_ref_const(const wasm_table_t *object);
/* own */ wasm_table_t *wasm_table_copy(const wasm_table_t *object);
void wasm_table_delete(/* own */ wasm_table_t *object);
void *wasm_table_get_host_info(const wasm_table_t *reference);
bool wasm_table_same(const wasm_table_t *a, const wasm_table_t *b);
void wasm_table_set_host_info(const wasm_table_t *reference, void *info);
void wasm_table_set_host_info_with_finalizer(const wasm_table_t *reference, void *info, wasm_finalizer_t finalizer);
wasm_ref_t *wasm_trap_as_ref(wasm_trap_t *object);
const wasm_ref_t *wasm_trap_as_ref_const(const wasm_trap_t *object);
/* own */ wasm_trap_t *wasm_trap_copy(const wasm_trap_t *object);
void wasm_trap_delete(/* own */ wasm_trap_t *object);
void *wasm_trap_get_host_info(const wasm_trap_t *reference);
bool wasm_trap_same(const wasm_trap_t *a, const wasm_trap_t *b);
void wasm_trap_set_host_info(const wasm_trap_t *reference, void *info);
void wasm_trap_set_host_info_with_finalizer(const wasm_trap_t *reference, void *info, wasm_finalizer_t finalizer);

wasm_func_t *wasm_extern_as_func(wasm_extern_t *object);
const wasm_func_t *wasm_extern_as_func_const(const wasm_extern_t *object);
wasm_global_t *wasm_extern_as_global(wasm_extern_t *object);
const wasm_global_t *wasm_extern_as_global_const(const wasm_extern_t *object);
wasm_memory_t *wasm_extern_as_memory(wasm_extern_t *object);
const wasm_memory_t *wasm_extern_as_memory_const(const wasm_extern_t *object);
wasm_table_t *wasm_extern_as_table(wasm_extern_t *object);
const wasm_table_t *wasm_extern_as_table_const(const wasm_extern_t *object);
wasm_extern_t *wasm_func_as_extern(wasm_func_t *object);
const wasm_extern_t *wasm_func_as_extern_const(const wasm_func_t *object);
wasm_extern_t *wasm_global_as_extern(wasm_global_t *object);
const wasm_extern_t *wasm_global_as_extern_const(const wasm_global_t *object);
wasm_extern_t *wasm_memory_as_extern(wasm_memory_t *object);
const wasm_extern_t *wasm_memory_as_extern_const(const wasm_memory_t *object);
wasm_extern_t *wasm_table_as_extern(wasm_table_t *object);
const wasm_extern_t *wasm_table_as_extern_const(const wasm_table_t *object);

void wasm_extern_vec_copy(wasm_extern_vec_t *out, const wasm_extern_vec_t *vector);
void wasm_extern_vec_delete(wasm_extern_vec_t *vector);
void wasm_extern_vec_new(wasm_extern_vec_t *out, size_t size, /* own */ wasm_extern_t *const *items);
void wasm_extern_vec_new_empty(wasm_extern_vec_t *out);
void wasm_extern_vec_new_uninitialized(wasm_extern_vec_t *out, size_t size);

// An object that is nothing but its identity and its host info.
/* own */ wasm_foreign_t *wasm_foreign_new(const wasm_store_t *store);

void wasm_store_delete(/* own */ wasm_store_t *object);

/* own */ wasm_store_t *wasm_store_new(const wasm_engine_t *engine);

void wasm_val_vec_copy(wasm_val_vec_t *out, const wasm_val_vec_t *vector);
void wasm_val_vec_delete(wasm_val_vec_t *vector);
void wasm_val_vec_new(wasm_val_vec_t *out, size_t size, const wasm_val_t *items);
void wasm_val_vec_new_empty(wasm_val_vec_t *out);
void wasm_val_vec_new_uninitialized(wasm_val_vec_t *out, size_t size);

void wasm_val_copy(wasm_val_t *out, const wasm_val_t *value);
void wasm_val_delete(wasm_val_t *value);

wasm_functype_t *wasm_externtype_as_functype(wasm_externtype_t *ty);
const wasm_functype_t *wasm_externtype_as_functype_const(const wasm_externtype_t *ty);
wasm_globaltype_t *wasm_externtype_as_globaltype(wasm_externtype_t *ty);
const wasm_globaltype_t *wasm_externtype_as_globaltype_const(const wasm_externtype_t *ty);
wasm_memorytype_t *wasm_externtype_as_memorytype(wasm_externtype_t *ty);
const wasm_memorytype_t *wasm_externtype_as_memorytype_const(const wasm_externtype_t *ty);
wasm_tabletype_t *wasm_externtype_as_tabletype(wasm_externtype_t *ty);
const wasm_tabletype_t *wasm_externtype_as_tabletype_const(const wasm_externtype_t *ty);
wasm_tagtype_t *wasm_externtype_as_tagtype(wasm_externtype_t *ty);
const wasm_tagtype_t *wasm_externtype_as_tagtype_const(const wasm_externtype_t *ty);
wasm_externtype_t *wasm_functype_as_externtype(wasm_functype_t *ty);
const wasm_externtype_t *wasm_functype_as_externtype_const(const wasm_functype_t *ty);
/* own */ wasm_functype_t *wasm_functype_copy(const wasm_functype_t *object);
void wasm_functype_delete(/* own */ wasm_functype_t *object);
void wasm_functype_vec_copy(wasm_functype_vec_t *out, const wasm_functype_vec_t *vector);
void wasm_functype_vec_delete(wasm_functype_vec_t *vector);
void wasm_functype_vec_new(wasm_functype_vec_t *out, size_t size, /* own */ wasm_functype_t *const *items);
void wasm_functype_vec_new_empty(wasm_functype_vec_t *out);
void wasm_functype_vec_new_uninitialized(wasm_functype_vec_t *out, size_t size);
wasm_externtype_t *wasm_globaltype_as_externtype(wasm_globaltype_t *ty);
const wasm_externtype_t *wasm_globaltype_as_externtype_const(const wasm_globaltype_t *ty);
/* own */ wasm_globaltype_t *wasm_globaltype_copy(const wasm_globaltype_t *object);
void wasm_globaltype_delete(/* own */ wasm_globaltype_t *object);
void wasm_globaltype_vec_copy(wasm_globaltype_vec_t *out, const wasm_globaltype_vec_t *vector);
void wasm_globaltype_vec_delete(wasm_globaltype_vec_t *vector);
void wasm_globaltype_vec_new(wasm_globaltype_vec_t *out, size_t size, /* own */ wasm_globaltype_t *const *items);
void wasm_globaltype_vec_new_empty(wasm_globaltype_vec_t *out);
void wasm_globaltype_vec_new_uninitialized(wasm_globaltype_vec_t *out, size_t size);
wasm_externtype_t *wasm_memorytype_as_externtype(wasm_memorytype_t *ty);
const wasm_externtype_t *wasm_memorytype_as_externtype_const(const wasm_memorytype_t *ty);
/* own */ wasm_memorytype_t *wasm_memorytype_copy(const wasm_memorytype_t *object);
void wasm_memorytype_delete(/* own */ wasm_memorytype_t *object);
void wasm_memorytype_vec_copy(wasm_memorytype_vec_t *out, const wasm_memorytype_vec_t *vector);
void wasm_memorytype_vec_delete(wasm_memorytype_vec_t *vector);
void wasm_memorytype_vec_new(wasm_memorytype_vec_t *out, size_t size, /* own */ wasm_memorytype_t *const *items);
void wasm_memorytype_vec_new_empty(wasm_memorytype_vec_t *out);
void wasm_memorytype_vec_new_uninitialized(wasm_memorytype_vec_t *out, size_t size);
wasm_externtype_t *wasm_tabletype_as_externtype(wasm_tabletype_t *ty);
const wasm_externtype_t *wasm_tabletype_as_externtype_const(const wasm_tabletype_t *ty);
/* own */ wasm_tabletype_t *wasm_tabletype_copy(const wasm_tabletype_t *object);
void wasm_tabletype_delete(/* own */ wasm_tabletype_t *object);
void wasm_tabletype_vec_copy(wasm_tabletype_vec_t *out, const wasm_tabletype_vec_t *vector);
void wasm_tabletype_vec_delete(wasm_tabletype_vec_t *vector);
void wasm_tabletype_vec_new(wasm_tabletype_vec_t *out, size_t size, /* own */ wasm_tabletype_t *const *items);
void wasm_tabletype_vec_new_empty(wasm_tabletype_vec_t *out);
void wasm_tabletype_vec_new_uninitialized(wasm_tabletype_vec_t *out, size_t size);
wasm_externtype_t *wasm_tagtype_as_externtype(wasm_tagtype_t *ty);
const wasm_externtype_t *wasm_tagtype_as_externtype_const(const wasm_tagtype_t *ty);
/* own */ wasm_tagtype_t *wasm_tagtype_copy(const wasm_tagtype_t *object);
void wasm_tagtype_delete(/* own */ wasm_tagtype_t *object);
void wasm_tagtype_vec_copy(wasm_tagtype_vec_t *out, const wasm_tagtype_vec_t *vector);
void wasm_tagtype_vec_delete(wasm_tagtype_vec_t *vector);
void wasm_tagtype_vec_new(wasm_tagtype_vec_t *out, size_t size, /* own */ wasm_tagtype_t *const *items);
void wasm_tagtype_vec_new_empty(wasm_tagtype_vec_t *out);
void wasm_tagtype_vec_new_uninitialized(wasm_tagtype_vec_t *out, size_t size);

/* own */ wasm_exporttype_t *wasm_exporttype_copy(const wasm_exporttype_t *object);
void wasm_exporttype_delete(/* own */ wasm_exporttype_t *object);
/* own */ wasm_externtype_t *wasm_externtype_copy(const wasm_externtype_t *object);
void wasm_externtype_delete(/* own */ wasm_externtype_t *object);
/* own */ wasm_importtype_t *wasm_importtype_copy(const wasm_importtype_t *object);
void wasm_importtype_delete(/* own */ wasm_importtype_t *object);

void wasm_exporttype_vec_copy(wasm_exporttype_vec_t *out, const wasm_exporttype_vec_t *vector);
void wasm_exporttype_vec_delete(wasm_exporttype_vec_t *vector);
void wasm_exporttype_vec_new(wasm_exporttype_vec_t *out, size_t size, /* own */ wasm_exporttype_t *const *items);
void wasm_exporttype_vec_new_empty(wasm_exporttype_vec_t *out);
void wasm_exporttype_vec_new_uninitialized(wasm_exporttype_vec_t *out, size_t size);
void wasm_externtype_vec_copy(wasm_externtype_vec_t *out, const wasm_externtype_vec_t *vector);
void wasm_externtype_vec_delete(wasm_externtype_vec_t *vector);
void wasm_externtype_vec_new(wasm_externtype_vec_t *out, size_t size, /* own */ wasm_externtype_t *const *items);
void wasm_externtype_vec_new_empty(wasm_externtype_vec_t *out);
void wasm_externtype_vec_new_uninitialized(wasm_externtype_vec_t *out, size_t size);
void wasm_importtype_vec_copy(wasm_importtype_vec_t *out, const wasm_importtype_vec_t *vector);
void wasm_importtype_vec_delete(wasm_importtype_vec_t *vector);
void wasm_importtype_vec_new(wasm_importtype_vec_t *out, size_t size, /* own */ wasm_importtype_t *const *items);
void wasm_importtype_vec_new_empty(wasm_importtype_vec_t *out);
void wasm_importtype_vec_new_uninitialized(wasm_importtype_vec_t *out, size_t size);

const wasm_name_t *wasm_exporttype_name(const wasm_exporttype_t *item);
// Takes the contents of the name.
/* own */ wasm_exporttype_t *wasm_exporttype_new(wasm_name_t *name, /* own */ wasm_externtype_t *ty);
const wasm_externtype_t *wasm_exporttype_type(const wasm_exporttype_t *item);
wasm_externkind_t wasm_externtype_kind(const wasm_externtype_t *ty);
// Takes the contents of both vectors.
/* own */ wasm_functype_t *wasm_functype_new(wasm_valtype_vec_t *params, wasm_valtype_vec_t *results);
const wasm_valtype_vec_t *wasm_functype_params(const wasm_functype_t *ty);
const wasm_valtype_vec_t *wasm_functype_results(const wasm_functype_t *ty);
const wasm_valtype_t *wasm_globaltype_content(const wasm_globaltype_t *ty);
wasm_mutability_t wasm_globaltype_mutability(const wasm_globaltype_t *ty);
/* own */ wasm_globaltype_t *wasm_globaltype_new(/* own */ wasm_valtype_t *content, wasm_mutability_t mutability);
const wasm_name_t *wasm_importtype_module(const wasm_importtype_t *import);
const wasm_name_t *wasm_importtype_name(const wasm_importtype_t *import);
// Takes the contents of both names.
/* own */ wasm_importtype_t *wasm_importtype_new(
    wasm_name_t *module,
    wasm_name_t *name,
    /* own */ wasm_externtype_t *ty);
const wasm_externtype_t *wasm_importtype_type(const wasm_importtype_t *import);
const wasm_limits_t *wasm_memorytype_limits(const wasm_memorytype_t *ty);
/* own */ wasm_memorytype_t *wasm_memorytype_new(const wasm_limits_t *limits);
const wasm_valtype_t *wasm_tabletype_element(const wasm_tabletype_t *ty);
const wasm_limits_t *wasm_tabletype_limits(const wasm_tabletype_t *ty);
// Null unless the elements are references.
/* own */ wasm_tabletype_t *wasm_tabletype_new(/* own */ wasm_valtype_t *element, const wasm_limits_t *limits);
const wasm_functype_t *wasm_tagtype_functype(const wasm_tagtype_t *ty);
/* own */ wasm_tagtype_t *wasm_tagtype_new(/* own */ wasm_functype_t *ty);

/* own */ wasm_valtype_t *wasm_valtype_copy(const wasm_valtype_t *object);
void wasm_valtype_delete(/* own */ wasm_valtype_t *object);

void wasm_valtype_vec_copy(wasm_valtype_vec_t *out, const wasm_valtype_vec_t *vector);
void wasm_valtype_vec_delete(wasm_valtype_vec_t *vector);
void wasm_valtype_vec_new(wasm_valtype_vec_t *out, size_t size, /* own */ wasm_valtype_t *const *items);
void wasm_valtype_vec_new_empty(wasm_valtype_vec_t *out);
void wasm_valtype_vec_new_uninitialized(wasm_valtype_vec_t *out, size_t size);

// Every reference to a function is a `WASM_FUNCREF`, every other a `WASM_EXTERNREF`, and a vector is 4.
wasm_valkind_t wasm_valtype_kind(const wasm_valtype_t *ty);
/* own */ wasm_valtype_t *wasm_valtype_new(wasm_valkind_t kind);

void wasm_byte_vec_copy(wasm_byte_vec_t *out, const wasm_byte_vec_t *vector);
void wasm_byte_vec_delete(wasm_byte_vec_t *vector);
void wasm_byte_vec_new(wasm_byte_vec_t *out, size_t size, const wasm_byte_t *items);
void wasm_byte_vec_new_empty(wasm_byte_vec_t *out);
void wasm_byte_vec_new_uninitialized(wasm_byte_vec_t *out, size_t size);

// The standard's shorthands.

#define wasm_name wasm_byte_vec
#define wasm_name_new wasm_byte_vec_new
#define wasm_name_new_empty wasm_byte_vec_new_empty
#define wasm_name_new_uninitialized wasm_byte_vec_new_uninitialized
#define wasm_name_copy wasm_byte_vec_copy
#define wasm_name_delete wasm_byte_vec_delete

#define WASM_EMPTY_VEC {0, NULL}
#define WASM_ARRAY_VEC(items) {sizeof(items) / sizeof((items)[0]), (items)}
#define WASM_I32_VAL(value) {.kind = WASM_I32, .of = {.i32 = (value)}}
#define WASM_I64_VAL(value) {.kind = WASM_I64, .of = {.i64 = (value)}}
#define WASM_F32_VAL(value) {.kind = WASM_F32, .of = {.f32 = (value)}}
#define WASM_F64_VAL(value) {.kind = WASM_F64, .of = {.f64 = (value)}}
#define WASM_REF_VAL(value) {.kind = WASM_EXTERNREF, .of = {.ref = (value)}}
#define WASM_INIT_VAL WASM_REF_VAL(NULL)

static inline void wasm_name_new_from_string(wasm_name_t *out, const char *text) {
  wasm_name_new(out, strlen(text), text);
}
static inline void wasm_name_new_from_string_nt(wasm_name_t *out, const char *text) {
  wasm_name_new(out, strlen(text) + 1, text);
}

static inline bool wasm_valkind_is_ref(wasm_valkind_t kind) { return kind >= WASM_EXTERNREF; }
static inline bool wasm_valkind_is_num(wasm_valkind_t kind) { return !wasm_valkind_is_ref(kind); }
static inline bool wasm_valtype_is_ref(const wasm_valtype_t *ty) { return wasm_valkind_is_ref(wasm_valtype_kind(ty)); }
static inline bool wasm_valtype_is_num(const wasm_valtype_t *ty) { return !wasm_valtype_is_ref(ty); }

static inline wasm_valtype_t *wasm_valtype_new_i32(void) { return wasm_valtype_new(WASM_I32); }
static inline wasm_valtype_t *wasm_valtype_new_i64(void) { return wasm_valtype_new(WASM_I64); }
static inline wasm_valtype_t *wasm_valtype_new_f32(void) { return wasm_valtype_new(WASM_F32); }
static inline wasm_valtype_t *wasm_valtype_new_f64(void) { return wasm_valtype_new(WASM_F64); }
static inline wasm_valtype_t *wasm_valtype_new_externref(void) { return wasm_valtype_new(WASM_EXTERNREF); }
static inline wasm_valtype_t *wasm_valtype_new_funcref(void) { return wasm_valtype_new(WASM_FUNCREF); }

// `wasm_functype_new_P_R` takes P types of parameters, and then R types of results.
#define WASM_OWNED wasm_valtype_t *
#define WASM_SHORTHAND(P, R, signature, ...)                             \
  static inline wasm_functype_t *wasm_functype_new_##P##_##R signature { \
    wasm_valtype_t *types[] = {__VA_ARGS__};                             \
    wasm_valtype_vec_t params, results;                                  \
    wasm_valtype_vec_new(&params, P, types);                             \
    wasm_valtype_vec_new(&results, R, types + P);                        \
    return wasm_functype_new(&params, &results);                         \
  }
WASM_SHORTHAND(0, 0, (void), NULL)
WASM_SHORTHAND(1, 0, (WASM_OWNED a), a)
WASM_SHORTHAND(2, 0, (WASM_OWNED a, WASM_OWNED b), a, b)
WASM_SHORTHAND(3, 0, (WASM_OWNED a, WASM_OWNED b, WASM_OWNED c), a, b, c)
WASM_SHORTHAND(0, 1, (WASM_OWNED a), a)
WASM_SHORTHAND(1, 1, (WASM_OWNED a, WASM_OWNED b), a, b)
WASM_SHORTHAND(2, 1, (WASM_OWNED a, WASM_OWNED b, WASM_OWNED c), a, b, c)
WASM_SHORTHAND(3, 1, (WASM_OWNED a, WASM_OWNED b, WASM_OWNED c, WASM_OWNED d), a, b, c, d)
WASM_SHORTHAND(0, 2, (WASM_OWNED a, WASM_OWNED b), a, b)
WASM_SHORTHAND(1, 2, (WASM_OWNED a, WASM_OWNED b, WASM_OWNED c), a, b, c)
WASM_SHORTHAND(2, 2, (WASM_OWNED a, WASM_OWNED b, WASM_OWNED c, WASM_OWNED d), a, b, c, d)
WASM_SHORTHAND(3, 2, (WASM_OWNED a, WASM_OWNED b, WASM_OWNED c, WASM_OWNED d, WASM_OWNED e), a, b, c, d, e)
#undef WASM_SHORTHAND
#undef WASM_OWNED

static inline void wasm_val_init_ptr(wasm_val_t *out, void *pointer) {
  out->kind = WASM_I64;
  out->of.i64 = (int64_t)(intptr_t)pointer;
}
static inline void *wasm_val_ptr(const wasm_val_t *value) { return (void *)(intptr_t)value->of.i64; }

#ifdef __cplusplus
}
#endif

#endif
