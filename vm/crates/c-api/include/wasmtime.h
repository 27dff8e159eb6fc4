// Generated from Mimeo's source by `tools/check-c-api headers`. Do not edit.
//
// `own` marks a pointer whose target changes hands. All others are borrowed, and what is written to an `out`
// belongs to the caller.

#ifndef WASMTIME_H
#define WASMTIME_H

#include <wasi.h>

// The version of Wasmtime whose ABI this is.
#define WASMTIME_VERSION "48.0.0"
#define WASMTIME_VERSION_MAJOR 48
#define WASMTIME_VERSION_MINOR 0
#define WASMTIME_VERSION_PATCH 0

#define WASMTIME_FEATURE_ASYNC
#define WASMTIME_FEATURE_CACHE
#define WASMTIME_FEATURE_COMPILER
#define WASMTIME_FEATURE_COMPONENT_MODEL
#define WASMTIME_FEATURE_COMPONENT_MODEL_ASYNC
#define WASMTIME_FEATURE_CRANELIFT
#define WASMTIME_FEATURE_GC
#define WASMTIME_FEATURE_PARALLEL_COMPILATION
#define WASMTIME_FEATURE_POOLING_ALLOCATOR
#define WASMTIME_FEATURE_PROFILING
#define WASMTIME_FEATURE_THREADS
#define WASMTIME_FEATURE_WASI
#define WASMTIME_FEATURE_WASI_HTTP
#define WASMTIME_FEATURE_WAT

#ifdef __cplusplus
extern "C" {
#endif

typedef struct wasmtime_anyref_t wasmtime_anyref_t;
typedef struct wasmtime_array_ref_pre_t wasmtime_array_ref_pre_t;
typedef struct wasmtime_array_type_t wasmtime_array_type_t;
typedef struct wasmtime_arrayref_t wasmtime_arrayref_t;
typedef struct wasmtime_async_continuation_t wasmtime_async_continuation_t;
typedef struct wasmtime_call_future_t wasmtime_call_future_t;
typedef struct wasmtime_caller_t wasmtime_caller_t;
typedef struct wasmtime_component_enum_type_t wasmtime_component_enum_type_t;
typedef struct wasmtime_component_export_index_t wasmtime_component_export_index_t;
typedef struct wasmtime_component_fixed_length_list_type_t wasmtime_component_fixed_length_list_type_t;
typedef struct wasmtime_component_flags_type_t wasmtime_component_flags_type_t;
typedef struct wasmtime_component_func_t wasmtime_component_func_t;
typedef struct wasmtime_component_func_type_t wasmtime_component_func_type_t;
typedef struct wasmtime_component_future_type_t wasmtime_component_future_type_t;
typedef struct wasmtime_component_instance_t wasmtime_component_instance_t;
typedef struct wasmtime_component_instance_type_t wasmtime_component_instance_type_t;
typedef struct wasmtime_component_item_t wasmtime_component_item_t;
typedef struct wasmtime_component_linker_instance_t wasmtime_component_linker_instance_t;
typedef struct wasmtime_component_linker_t wasmtime_component_linker_t;
typedef struct wasmtime_component_list_type_t wasmtime_component_list_type_t;
typedef struct wasmtime_component_map_type_t wasmtime_component_map_type_t;
typedef struct wasmtime_component_option_type_t wasmtime_component_option_type_t;
typedef struct wasmtime_component_record_type_t wasmtime_component_record_type_t;
typedef struct wasmtime_component_resource_any_t wasmtime_component_resource_any_t;
typedef struct wasmtime_component_resource_host_t wasmtime_component_resource_host_t;
typedef struct wasmtime_component_resource_type_t wasmtime_component_resource_type_t;
typedef struct wasmtime_component_result_type_t wasmtime_component_result_type_t;
typedef struct wasmtime_component_stream_type_t wasmtime_component_stream_type_t;
typedef struct wasmtime_component_t wasmtime_component_t;
typedef struct wasmtime_component_tuple_type_t wasmtime_component_tuple_type_t;
typedef struct wasmtime_component_type_t wasmtime_component_type_t;
typedef struct wasmtime_component_val_t wasmtime_component_val_t;
typedef struct wasmtime_component_valflags_t wasmtime_component_valflags_t;
typedef struct wasmtime_component_vallist_t wasmtime_component_vallist_t;
typedef struct wasmtime_component_valmap_entry_t wasmtime_component_valmap_entry_t;
typedef struct wasmtime_component_valmap_t wasmtime_component_valmap_t;
typedef struct wasmtime_component_valrecord_entry_t wasmtime_component_valrecord_entry_t;
typedef struct wasmtime_component_valrecord_t wasmtime_component_valrecord_t;
typedef struct wasmtime_component_valresult_t wasmtime_component_valresult_t;
typedef struct wasmtime_component_valtuple_t wasmtime_component_valtuple_t;
typedef struct wasmtime_component_valtype_t wasmtime_component_valtype_t;
typedef struct wasmtime_component_valvariant_t wasmtime_component_valvariant_t;
typedef struct wasmtime_component_variant_type_t wasmtime_component_variant_type_t;
typedef struct wasmtime_context_t wasmtime_context_t;
typedef struct wasmtime_eqref_t wasmtime_eqref_t;
typedef struct wasmtime_error_t wasmtime_error_t;
typedef struct wasmtime_exn_type_t wasmtime_exn_type_t;
typedef struct wasmtime_exnref_t wasmtime_exnref_t;
typedef struct wasmtime_extern_t wasmtime_extern_t;
typedef struct wasmtime_externref_t wasmtime_externref_t;
typedef struct wasmtime_field_type_t wasmtime_field_type_t;
typedef struct wasmtime_func_t wasmtime_func_t;
typedef struct wasmtime_global_t wasmtime_global_t;
typedef struct wasmtime_guestprofiler_modules_t wasmtime_guestprofiler_modules_t;
typedef struct wasmtime_guestprofiler_t wasmtime_guestprofiler_t;
typedef struct wasmtime_heaptype_t wasmtime_heaptype_t;
typedef struct wasmtime_instance_pre_t wasmtime_instance_pre_t;
typedef struct wasmtime_instance_t wasmtime_instance_t;
typedef struct wasmtime_linker_t wasmtime_linker_t;
typedef struct wasmtime_memory_creator_t wasmtime_memory_creator_t;
typedef struct wasmtime_memory_t wasmtime_memory_t;
typedef struct wasmtime_module_t wasmtime_module_t;
typedef struct wasmtime_module_type_t wasmtime_module_type_t;
typedef struct wasmtime_pooling_allocation_config_t wasmtime_pooling_allocation_config_t;
typedef struct wasmtime_reftype_t wasmtime_reftype_t;
typedef struct wasmtime_sharedmemory_t wasmtime_sharedmemory_t;
typedef struct wasmtime_stack_creator_t wasmtime_stack_creator_t;
typedef struct wasmtime_storage_type_t wasmtime_storage_type_t;
typedef struct wasmtime_store_t wasmtime_store_t;
typedef struct wasmtime_struct_ref_pre_t wasmtime_struct_ref_pre_t;
typedef struct wasmtime_struct_type_t wasmtime_struct_type_t;
typedef struct wasmtime_structref_t wasmtime_structref_t;
typedef struct wasmtime_table_t wasmtime_table_t;
typedef struct wasmtime_tag_t wasmtime_tag_t;
typedef union wasmtime_val_raw_t wasmtime_val_raw_t;
typedef struct wasmtime_val_t wasmtime_val_t;
typedef struct wasmtime_valtype_t wasmtime_valtype_t;

// Begins a host function. All that it is given stays valid until its continuation has finished.
typedef void (*wasmtime_func_async_callback_t)(
    void *env,
    wasmtime_caller_t *caller,
    const wasmtime_val_t *args,
    size_t args_len,
    wasmtime_val_t *results,
    size_t results_len,
    /* own */ wasm_trap_t **trap,
    wasmtime_async_continuation_t *continuation);

// Says whether the host function has finished. It is called at each poll until then.
typedef bool (*wasmtime_func_async_continuation_callback_t)(void *env);

// The rest of a host function. Without a callback it has finished at once.
struct wasmtime_async_continuation_t {
  wasmtime_func_async_continuation_callback_t callback;
  void *env;
  wasm_finalizer_t finalizer;
};

typedef uint8_t wasmtime_component_item_kind_t;
enum wasmtime_component_item_kind_enum {
  WASMTIME_COMPONENT_ITEM_COMPONENT = 0,
  WASMTIME_COMPONENT_ITEM_COMPONENT_INSTANCE = 1,
  WASMTIME_COMPONENT_ITEM_MODULE = 2,
  WASMTIME_COMPONENT_ITEM_COMPONENT_FUNC = 3,
  WASMTIME_COMPONENT_ITEM_RESOURCE = 4,
  WASMTIME_COMPONENT_ITEM_CORE_FUNC = 5,
  WASMTIME_COMPONENT_ITEM_TYPE = 6,
};

typedef uint8_t wasmtime_component_valtype_kind_t;
enum wasmtime_component_valtype_kind_enum {
  WASMTIME_COMPONENT_VALTYPE_BOOL = 0,
  WASMTIME_COMPONENT_VALTYPE_S8 = 1,
  WASMTIME_COMPONENT_VALTYPE_S16 = 2,
  WASMTIME_COMPONENT_VALTYPE_S32 = 3,
  WASMTIME_COMPONENT_VALTYPE_S64 = 4,
  WASMTIME_COMPONENT_VALTYPE_U8 = 5,
  WASMTIME_COMPONENT_VALTYPE_U16 = 6,
  WASMTIME_COMPONENT_VALTYPE_U32 = 7,
  WASMTIME_COMPONENT_VALTYPE_U64 = 8,
  WASMTIME_COMPONENT_VALTYPE_F32 = 9,
  WASMTIME_COMPONENT_VALTYPE_F64 = 10,
  WASMTIME_COMPONENT_VALTYPE_CHAR = 11,
  WASMTIME_COMPONENT_VALTYPE_STRING = 12,
  WASMTIME_COMPONENT_VALTYPE_ERROR_CONTEXT = 25,
  WASMTIME_COMPONENT_VALTYPE_LIST = 13,
  WASMTIME_COMPONENT_VALTYPE_RECORD = 14,
  WASMTIME_COMPONENT_VALTYPE_TUPLE = 15,
  WASMTIME_COMPONENT_VALTYPE_VARIANT = 16,
  WASMTIME_COMPONENT_VALTYPE_ENUM = 17,
  WASMTIME_COMPONENT_VALTYPE_OPTION = 18,
  WASMTIME_COMPONENT_VALTYPE_RESULT = 19,
  WASMTIME_COMPONENT_VALTYPE_FLAGS = 20,
  WASMTIME_COMPONENT_VALTYPE_FUTURE = 23,
  WASMTIME_COMPONENT_VALTYPE_STREAM = 24,
  WASMTIME_COMPONENT_VALTYPE_MAP = 26,
  WASMTIME_COMPONENT_VALTYPE_FIXED_LENGTH_LIST = 27,
  WASMTIME_COMPONENT_VALTYPE_OWN = 21,
  WASMTIME_COMPONENT_VALTYPE_BORROW = 22,
};

typedef union wasmtime_component_valtype_union_t wasmtime_component_valtype_union_t;
union wasmtime_component_valtype_union_t {
  /* own */ wasmtime_component_list_type_t *list;
  /* own */ wasmtime_component_record_type_t *record;
  /* own */ wasmtime_component_tuple_type_t *tuple;
  /* own */ wasmtime_component_variant_type_t *variant;
  /* own */ wasmtime_component_enum_type_t *enum_;
  /* own */ wasmtime_component_option_type_t *option;
  /* own */ wasmtime_component_result_type_t *result;
  /* own */ wasmtime_component_flags_type_t *flags;
  /* own */ wasmtime_component_future_type_t *future;
  /* own */ wasmtime_component_stream_type_t *stream;
  /* own */ wasmtime_component_map_type_t *map;
  /* own */ wasmtime_component_fixed_length_list_type_t *fixed_length_list;
  /* own */ wasmtime_component_resource_type_t *own;
  /* own */ wasmtime_component_resource_type_t *borrow;
};
struct wasmtime_component_valtype_t {
  wasmtime_component_valtype_kind_t kind;
  wasmtime_component_valtype_union_t of;
};

typedef union wasmtime_component_item_union_t wasmtime_component_item_union_t;
union wasmtime_component_item_union_t {
  /* own */ wasmtime_component_type_t *component;
  /* own */ wasmtime_component_instance_type_t *component_instance;
  /* own */ wasmtime_module_type_t *module;
  /* own */ wasmtime_component_func_type_t *component_func;
  /* own */ wasmtime_component_resource_type_t *resource;
  /* own */ wasm_functype_t *core_func;
  wasmtime_component_valtype_t type;
};
struct wasmtime_component_item_t {
  wasmtime_component_item_kind_t kind;
  wasmtime_component_item_union_t of;
};

// Begins a host function. All that it is given stays valid until its continuation has finished.
typedef void (*wasmtime_component_func_async_callback_t)(
    void *env,
    wasmtime_context_t *context,
    const wasmtime_component_func_type_t *ty,
    wasmtime_component_val_t *args,
    size_t args_len,
    wasmtime_component_val_t *results,
    size_t results_len,
    /* own */ wasmtime_error_t **error,
    wasmtime_async_continuation_t *continuation);

// Borrows the arguments, though it may move values out of them, and gives away the results.
typedef /* own */ wasmtime_error_t *(*wasmtime_component_func_callback_t)(
    void *env,
    wasmtime_context_t *context,
    const wasmtime_component_func_type_t *ty,
    wasmtime_component_val_t *args,
    size_t args_len,
    wasmtime_component_val_t *results,
    size_t results_len);

typedef /* own */ wasmtime_error_t *(*wasmtime_component_resource_destructor_t)(
    void *env,
    wasmtime_context_t *context,
    uint32_t rep);

struct wasmtime_component_vallist_t {
  size_t size;
  wasmtime_component_val_t *data;
};

struct wasmtime_component_valrecord_t {
  size_t size;
  wasmtime_component_valrecord_entry_t *data;
};

struct wasmtime_component_valtuple_t {
  size_t size;
  wasmtime_component_val_t *data;
};

struct wasmtime_component_valvariant_t {
  wasm_name_t discriminant;
  /* own */ wasmtime_component_val_t *val;
};

struct wasmtime_component_valresult_t {
  bool is_ok;
  /* own */ wasmtime_component_val_t *val;
};

struct wasmtime_component_valflags_t {
  size_t size;
  wasm_name_t *data;
};

struct wasmtime_component_valmap_t {
  size_t size;
  wasmtime_component_valmap_entry_t *data;
};

typedef uint8_t wasmtime_component_valkind_t;
enum wasmtime_component_valkind_enum {
  WASMTIME_COMPONENT_BOOL = 0,
  WASMTIME_COMPONENT_S8 = 1,
  WASMTIME_COMPONENT_U8 = 2,
  WASMTIME_COMPONENT_S16 = 3,
  WASMTIME_COMPONENT_U16 = 4,
  WASMTIME_COMPONENT_S32 = 5,
  WASMTIME_COMPONENT_U32 = 6,
  WASMTIME_COMPONENT_S64 = 7,
  WASMTIME_COMPONENT_U64 = 8,
  WASMTIME_COMPONENT_F32 = 9,
  WASMTIME_COMPONENT_F64 = 10,
  WASMTIME_COMPONENT_CHAR = 11,
  WASMTIME_COMPONENT_STRING = 12,
  WASMTIME_COMPONENT_LIST = 13,
  WASMTIME_COMPONENT_RECORD = 14,
  WASMTIME_COMPONENT_TUPLE = 15,
  WASMTIME_COMPONENT_VARIANT = 16,
  WASMTIME_COMPONENT_ENUM = 17,
  WASMTIME_COMPONENT_OPTION = 18,
  WASMTIME_COMPONENT_RESULT = 19,
  WASMTIME_COMPONENT_FLAGS = 20,
  WASMTIME_COMPONENT_RESOURCE = 21,
  WASMTIME_COMPONENT_MAP = 22,
  WASMTIME_COMPONENT_FIXED_LENGTH_LIST = 23,
};

typedef union wasmtime_component_valunion_t wasmtime_component_valunion_t;
union wasmtime_component_valunion_t {
  bool boolean;
  int8_t s8;
  uint8_t u8;
  int16_t s16;
  uint16_t u16;
  int32_t s32;
  uint32_t u32;
  int64_t s64;
  uint64_t u64;
  float32_t f32;
  float64_t f64;
  uint32_t character;
  wasm_name_t string;
  wasmtime_component_vallist_t list;
  wasmtime_component_valrecord_t record;
  wasmtime_component_valtuple_t tuple;
  wasmtime_component_valvariant_t variant;
  wasm_name_t enumeration;
  /* own */ wasmtime_component_val_t *option;
  wasmtime_component_valresult_t result;
  wasmtime_component_valflags_t flags;
  /* own */ wasmtime_component_resource_any_t *resource;
  wasmtime_component_valmap_t map;
  wasmtime_component_vallist_t fixed_length_list;
};
// It owns all that it points to.
struct wasmtime_component_val_t {
  wasmtime_component_valkind_t kind;
  wasmtime_component_valunion_t of;
};

struct wasmtime_component_valmap_entry_t {
  wasmtime_component_val_t key;
  wasmtime_component_val_t value;
};

struct wasmtime_component_valrecord_entry_t {
  wasm_name_t name;
  wasmtime_component_val_t val;
};

typedef uint8_t wasmtime_opt_level_t;
enum wasmtime_opt_level_enum {
  WASMTIME_OPT_LEVEL_NONE = 0,
  WASMTIME_OPT_LEVEL_SPEED = 1,
  WASMTIME_OPT_LEVEL_SPEED_AND_SIZE = 2,
};

typedef uint8_t wasmtime_profiling_strategy_t;
enum wasmtime_profiling_strategy_enum {
  WASMTIME_PROFILING_STRATEGY_NONE = 0,
  WASMTIME_PROFILING_STRATEGY_JITDUMP = 1,
  WASMTIME_PROFILING_STRATEGY_VTUNE = 2,
  WASMTIME_PROFILING_STRATEGY_PERFMAP = 3,
};

typedef uint8_t wasmtime_regalloc_algorithm_t;
enum wasmtime_regalloc_algorithm_enum {
  WASMTIME_REGALLOC_BACKTRACKING = 0,
  WASMTIME_REGALLOC_SINGLE_PASS = 1,
};

// Auto and Cranelift both start on the baseline and optimize what is hot. Winch is the baseline alone.
typedef uint8_t wasmtime_strategy_t;
enum wasmtime_strategy_enum {
  WASMTIME_STRATEGY_AUTO = 0,
  WASMTIME_STRATEGY_CRANELIFT = 1,
  WASMTIME_STRATEGY_WINCH = 2,
};

// Mimeo makes its own memories, and refuses this.
struct wasmtime_memory_creator_t {
  void *env;
  void *new_memory;
  wasm_finalizer_t finalizer;
};

// Mimeo makes its own stacks, and refuses this.
struct wasmtime_stack_creator_t {
  void *env;
  void *new_stack;
  wasm_finalizer_t finalizer;
};

typedef uint8_t wasmtime_trap_code_t;
enum wasmtime_trap_code_enum {
  WASMTIME_TRAP_CODE_STACK_OVERFLOW = 0,
  WASMTIME_TRAP_CODE_MEMORY_OUT_OF_BOUNDS = 1,
  WASMTIME_TRAP_CODE_HEAP_MISALIGNED = 2,
  WASMTIME_TRAP_CODE_TABLE_OUT_OF_BOUNDS = 3,
  WASMTIME_TRAP_CODE_INDIRECT_CALL_TO_NULL = 4,
  WASMTIME_TRAP_CODE_BAD_SIGNATURE = 5,
  WASMTIME_TRAP_CODE_INTEGER_OVERFLOW = 6,
  WASMTIME_TRAP_CODE_INTEGER_DIVISION_BY_ZERO = 7,
  WASMTIME_TRAP_CODE_BAD_CONVERSION_TO_INTEGER = 8,
  WASMTIME_TRAP_CODE_UNREACHABLE_CODE_REACHED = 9,
  WASMTIME_TRAP_CODE_INTERRUPT = 10,
  WASMTIME_TRAP_CODE_OUT_OF_FUEL = 11,
  WASMTIME_TRAP_CODE_ATOMIC_WAIT_NON_SHARED_MEMORY = 12,
  WASMTIME_TRAP_CODE_NULL_REFERENCE = 13,
  WASMTIME_TRAP_CODE_ARRAY_OUT_OF_BOUNDS = 14,
  WASMTIME_TRAP_CODE_ALLOCATION_TOO_LARGE = 15,
  WASMTIME_TRAP_CODE_CAST_FAILURE = 16,
  WASMTIME_TRAP_CODE_CANNOT_ENTER_COMPONENT = 17,
  WASMTIME_TRAP_CODE_NO_ASYNC_RESULT = 18,
  WASMTIME_TRAP_CODE_UNHANDLED_TAG = 19,
  WASMTIME_TRAP_CODE_CONTINUATION_ALREADY_CONSUMED = 20,
  WASMTIME_TRAP_CODE_DISABLED_OPCODE = 21,
  WASMTIME_TRAP_CODE_ASYNC_DEADLOCK = 22,
  WASMTIME_TRAP_CODE_CANNOT_LEAVE_COMPONENT = 23,
  WASMTIME_TRAP_CODE_CANNOT_BLOCK_SYNC_TASK = 24,
  WASMTIME_TRAP_CODE_INVALID_CHAR = 25,
  WASMTIME_TRAP_CODE_DEBUG_ASSERT_STRING_ENCODING_FINISHED = 26,
  WASMTIME_TRAP_CODE_DEBUG_ASSERT_EQUAL_CODE_UNITS = 27,
  WASMTIME_TRAP_CODE_DEBUG_ASSERT_POINTER_ALIGNED = 28,
  WASMTIME_TRAP_CODE_DEBUG_ASSERT_UPPER_BITS_UNSET = 29,
  WASMTIME_TRAP_CODE_STRING_OUT_OF_BOUNDS = 30,
  WASMTIME_TRAP_CODE_LIST_OUT_OF_BOUNDS = 31,
  WASMTIME_TRAP_CODE_INVALID_DISCRIMINANT = 32,
  WASMTIME_TRAP_CODE_UNALIGNED_POINTER = 33,
  WASMTIME_TRAP_CODE_TASK_CANCEL_NOT_CANCELLED = 34,
  WASMTIME_TRAP_CODE_TASK_CANCEL_OR_RETURN_TWICE = 35,
  WASMTIME_TRAP_CODE_SUBTASK_CANCEL_AFTER_TERMINAL = 36,
  WASMTIME_TRAP_CODE_TASK_RETURN_INVALID = 37,
  WASMTIME_TRAP_CODE_WAITABLE_SET_DROP_HAS_WAITERS = 38,
  WASMTIME_TRAP_CODE_SUBTASK_DROP_NOT_RESOLVED = 39,
  WASMTIME_TRAP_CODE_THREAD_NEW_INDIRECT_INVALID_TYPE = 40,
  WASMTIME_TRAP_CODE_THREAD_NEW_INDIRECT_UNINITIALIZED = 41,
  WASMTIME_TRAP_CODE_BACKPRESSURE_OVERFLOW = 42,
  WASMTIME_TRAP_CODE_UNSUPPORTED_CALLBACK_CODE = 43,
  WASMTIME_TRAP_CODE_CANNOT_RESUME_THREAD = 44,
  WASMTIME_TRAP_CODE_CONCURRENT_FUTURE_STREAM_OP = 45,
  WASMTIME_TRAP_CODE_REFERENCE_COUNT_OVERFLOW = 46,
  WASMTIME_TRAP_CODE_STREAM_OP_TOO_BIG = 47,
  WASMTIME_TRAP_CODE_WAITABLE_SYNC_AND_ASYNC = 48,
  WASMTIME_TRAP_CODE_UNCAUGHT_EXCEPTION = 49,
};

typedef uint8_t wasmtime_extern_kind_t;
enum wasmtime_extern_kind_enum {
  WASMTIME_EXTERN_FUNC = 0,
  WASMTIME_EXTERN_GLOBAL = 1,
  WASMTIME_EXTERN_TABLE = 2,
  WASMTIME_EXTERN_MEMORY = 3,
  WASMTIME_EXTERN_SHAREDMEMORY = 4,
  WASMTIME_EXTERN_TAG = 5,
};

// Belongs to a store, and needs no deleting.
struct wasmtime_func_t {
  uint64_t store_id;
  uint32_t private_id;
  uint32_t private_padding[1];
};

// Belongs to a store, and needs no deleting.
struct wasmtime_global_t {
  uint64_t store_id;
  uint32_t private_id;
  uint32_t private_padding[3];
};

// Belongs to a store, and needs no deleting.
struct wasmtime_table_t {
  uint64_t store_id;
  uint32_t private_id;
  uint32_t private_padding[3];
};

// Belongs to a store, and needs no deleting.
struct wasmtime_memory_t {
  uint64_t store_id;
  uint32_t private_id;
  uint32_t private_padding[3];
};

// Belongs to a store, and needs no deleting.
struct wasmtime_tag_t {
  uint64_t store_id;
  uint32_t private_id;
  uint32_t private_padding[3];
};

typedef union wasmtime_extern_union_t wasmtime_extern_union_t;
union wasmtime_extern_union_t {
  wasmtime_func_t func;
  wasmtime_global_t global;
  wasmtime_table_t table;
  wasmtime_memory_t memory;
  /* own */ wasmtime_sharedmemory_t *sharedmemory;
  wasmtime_tag_t tag;
};
// Only one that is a shared memory owns anything.
struct wasmtime_extern_t {
  wasmtime_extern_kind_t kind;
  wasmtime_extern_union_t of;
};

// Borrows the arguments, and gives away the results. It returns null, or a trap that ends the guest's call.
typedef /* own */ wasm_trap_t *(*wasmtime_func_callback_t)(
    void *env,
    wasmtime_caller_t *caller,
    const wasmtime_val_t *args,
    size_t args_len,
    wasmtime_val_t *results,
    size_t results_len);

// Null if `store_id` is 0. Otherwise it keeps its object alive until it is unrooted.
struct wasmtime_anyref_t {
  uint64_t store_id;
  uint32_t private_padding[2];
  void *private_target;
};

// Null if `store_id` is 0. Otherwise it keeps its object alive until it is unrooted.
struct wasmtime_arrayref_t {
  uint64_t store_id;
  uint32_t private_padding[2];
  void *private_target;
};

// Null if `store_id` is 0. Otherwise it keeps its object alive until it is unrooted.
struct wasmtime_eqref_t {
  uint64_t store_id;
  uint32_t private_padding[2];
  void *private_target;
};

// Null if `store_id` is 0. Otherwise it keeps its object alive until it is unrooted.
struct wasmtime_exnref_t {
  uint64_t store_id;
  uint32_t private_padding[2];
  void *private_target;
};

// Null if `store_id` is 0. Otherwise it keeps its object alive until it is unrooted.
struct wasmtime_externref_t {
  uint64_t store_id;
  uint32_t private_padding[2];
  void *private_target;
};

// Null if `store_id` is 0. Otherwise it keeps its object alive until it is unrooted.
struct wasmtime_structref_t {
  uint64_t store_id;
  uint32_t private_padding[2];
  void *private_target;
};

// Belongs to a store, and needs no deleting.
struct wasmtime_component_func_t {
  uint64_t store_id;
  uint32_t private_id;
  uint32_t private_padding[3];
};

// Belongs to a store, and needs no deleting.
struct wasmtime_component_instance_t {
  uint64_t store_id;
  uint32_t private_id;
  uint32_t private_padding[1];
};

// Belongs to a store, and needs no deleting.
struct wasmtime_instance_t {
  uint64_t store_id;
  uint32_t private_id;
  uint32_t private_padding[1];
};

struct wasmtime_guestprofiler_modules_t {
  const wasm_name_t *name;
  const wasmtime_module_t *mod;
};

typedef uint8_t wasmtime_update_deadline_kind_t;
enum wasmtime_update_deadline_kind_enum {
  WASMTIME_UPDATE_DEADLINE_CONTINUE = 0,
  WASMTIME_UPDATE_DEADLINE_YIELD = 1,
};

// Gives the ticks until the next deadline, or an error that ends the call.
typedef /* own */ wasmtime_error_t *(*wasmtime_epoch_callback_t)(
    wasmtime_context_t *context,
    void *data,
    uint64_t *ticks,
    wasmtime_update_deadline_kind_t *kind);

typedef uint8_t wasmtime_storage_type_kind_t;
enum wasmtime_storage_type_kind_enum {
  WASMTIME_STORAGE_TYPE_KIND_I8 = 0,
  WASMTIME_STORAGE_TYPE_KIND_I16 = 1,
  WASMTIME_STORAGE_TYPE_KIND_VALTYPE = 2,
};

struct wasmtime_storage_type_t {
  wasmtime_storage_type_kind_t kind;
  /* own */ wasm_valtype_t *valtype;
};

struct wasmtime_field_type_t {
  bool mutable_;
  wasmtime_storage_type_t storage;
};

typedef uint8_t wasmtime_heaptype_kind_t;
enum wasmtime_heaptype_kind_enum {
  WASMTIME_HEAPTYPE_KIND_EXTERN = 0,
  WASMTIME_HEAPTYPE_KIND_NOEXTERN = 1,
  WASMTIME_HEAPTYPE_KIND_FUNC = 2,
  WASMTIME_HEAPTYPE_KIND_CONCRETE_FUNC = 3,
  WASMTIME_HEAPTYPE_KIND_NOFUNC = 4,
  WASMTIME_HEAPTYPE_KIND_ANY = 5,
  WASMTIME_HEAPTYPE_KIND_NONE = 6,
  WASMTIME_HEAPTYPE_KIND_EQ = 7,
  WASMTIME_HEAPTYPE_KIND_I31 = 8,
  WASMTIME_HEAPTYPE_KIND_ARRAY = 9,
  WASMTIME_HEAPTYPE_KIND_CONCRETE_ARRAY = 10,
  WASMTIME_HEAPTYPE_KIND_STRUCT = 11,
  WASMTIME_HEAPTYPE_KIND_CONCRETE_STRUCT = 12,
  WASMTIME_HEAPTYPE_KIND_EXN = 13,
  WASMTIME_HEAPTYPE_KIND_CONCRETE_EXN = 14,
  WASMTIME_HEAPTYPE_KIND_NOEXN = 15,
};

typedef union wasmtime_heaptype_union_t wasmtime_heaptype_union_t;
union wasmtime_heaptype_union_t {
  /* own */ wasm_functype_t *concrete_func;
  /* own */ wasmtime_array_type_t *concrete_array;
  /* own */ wasmtime_struct_type_t *concrete_struct;
  /* own */ wasmtime_exn_type_t *concrete_exn;
};
struct wasmtime_heaptype_t {
  wasmtime_heaptype_kind_t kind;
  wasmtime_heaptype_union_t of;
};

struct wasmtime_reftype_t {
  bool nullable;
  wasmtime_heaptype_t heaptype;
};

typedef uint8_t wasmtime_valtype_kind_t;
enum wasmtime_valtype_kind_enum {
  WASMTIME_VALTYPE_KIND_I32 = 0,
  WASMTIME_VALTYPE_KIND_I64 = 1,
  WASMTIME_VALTYPE_KIND_F32 = 2,
  WASMTIME_VALTYPE_KIND_F64 = 3,
  WASMTIME_VALTYPE_KIND_V128 = 4,
  WASMTIME_VALTYPE_KIND_REF = 5,
};

struct wasmtime_valtype_t {
  wasmtime_valtype_kind_t kind;
  wasmtime_reftype_t reftype;
};

// Its bytes in little-endian order.
typedef uint8_t wasmtime_v128[16];

// A value without its type. A collection invalidates a reference in it.
union wasmtime_val_raw_t {
  int32_t i32;
  int64_t i64;
  float32_t f32;
  float64_t f64;
  wasmtime_v128 v128;
  uint32_t anyref;
  uint32_t externref;
  uint32_t exnref;
  void *funcref;
};

// Reads its arguments from `values` and writes its results there, each of which must have the right type.
typedef /* own */ wasm_trap_t *(*wasmtime_func_unchecked_callback_t)(
    void *env,
    wasmtime_caller_t *caller,
    wasmtime_val_raw_t *values,
    size_t values_len);

typedef uint8_t wasmtime_valkind_t;
enum wasmtime_valkind_enum {
  WASMTIME_I32 = 0,
  WASMTIME_I64 = 1,
  WASMTIME_F32 = 2,
  WASMTIME_F64 = 3,
  WASMTIME_V128 = 4,
  WASMTIME_FUNCREF = 5,
  WASMTIME_EXTERNREF = 6,
  WASMTIME_ANYREF = 7,
  WASMTIME_EXNREF = 8,
};

typedef union wasmtime_valunion_t wasmtime_valunion_t;
union wasmtime_valunion_t {
  int32_t i32;
  int64_t i64;
  float32_t f32;
  float64_t f64;
  wasmtime_v128 v128;
  wasmtime_func_t funcref;
  wasmtime_externref_t externref;
  wasmtime_anyref_t anyref;
  wasmtime_exnref_t exnref;
};
// One that holds a reference to an object keeps that alive until it is unrooted.
struct wasmtime_val_t {
  wasmtime_valkind_t kind;
  wasmtime_valunion_t of;
};

void wasmtime_call_future_delete(/* own */ wasmtime_call_future_t *object);

// Runs the call until it ends or has to wait, and says whether it has ended. Deleting it sooner cancels it.
bool wasmtime_call_future_poll(wasmtime_call_future_t *future);
/* own */ wasmtime_error_t *wasmtime_context_epoch_deadline_async_yield_and_update(
    wasmtime_context_t *context,
    uint64_t ticks);
// Makes a call yield each time that it has used this much fuel. 0 turns that off.
/* own */ wasmtime_error_t *wasmtime_context_fuel_async_yield_interval(wasmtime_context_t *context, uint64_t interval);
// The store and all places must stay valid, and the store unused, until the future has ended or is deleted.
/* own */ wasmtime_call_future_t *wasmtime_func_call_async(
    wasmtime_context_t *context,
    const wasmtime_func_t *func,
    const wasmtime_val_t *args,
    size_t args_len,
    wasmtime_val_t *results,
    size_t results_len,
    wasm_trap_t **trap,
    /* own */ wasmtime_error_t **error);
/* own */ wasmtime_call_future_t *wasmtime_instance_pre_instantiate_async(
    const wasmtime_instance_pre_t *prepared,
    wasmtime_context_t *context,
    wasmtime_instance_t *out,
    wasm_trap_t **trap,
    /* own */ wasmtime_error_t **error);
/* own */ wasmtime_error_t *wasmtime_linker_define_async_func(
    wasmtime_linker_t *linker,
    const char *module,
    size_t module_len,
    const char *name,
    size_t name_len,
    const wasm_functype_t *ty,
    wasmtime_func_async_callback_t callback,
    void *env,
    wasm_finalizer_t finalizer);
/* own */ wasmtime_call_future_t *wasmtime_linker_instantiate_async(
    const wasmtime_linker_t *linker,
    wasmtime_context_t *context,
    const wasmtime_module_t *module,
    wasmtime_instance_t *out,
    wasm_trap_t **trap,
    /* own */ wasmtime_error_t **error);

/* own */ wasmtime_component_func_type_t *wasmtime_component_func_type_clone(
    const wasmtime_component_func_type_t *object);
void wasmtime_component_func_type_delete(/* own */ wasmtime_component_func_type_t *object);
/* own */ wasmtime_component_instance_type_t *wasmtime_component_instance_type_clone(
    const wasmtime_component_instance_type_t *object);
void wasmtime_component_instance_type_delete(/* own */ wasmtime_component_instance_type_t *object);
/* own */ wasmtime_component_type_t *wasmtime_component_type_clone(const wasmtime_component_type_t *object);
void wasmtime_component_type_delete(/* own */ wasmtime_component_type_t *object);
/* own */ wasmtime_module_type_t *wasmtime_module_type_clone(const wasmtime_module_type_t *object);
void wasmtime_module_type_delete(/* own */ wasmtime_module_type_t *object);

void wasmtime_component_item_clone(const wasmtime_component_item_t *value, wasmtime_component_item_t *out);
void wasmtime_component_item_delete(wasmtime_component_item_t *value);

size_t wasmtime_component_instance_type_export_count(
    const wasmtime_component_instance_type_t *ty,
    const wasm_engine_t *engine);
bool wasmtime_component_instance_type_export_get(
    const wasmtime_component_instance_type_t *ty,
    const wasm_engine_t *engine,
    const char *name,
    size_t name_len,
    wasmtime_component_item_t *out);
bool wasmtime_component_instance_type_export_nth(
    const wasmtime_component_instance_type_t *ty,
    const wasm_engine_t *engine,
    size_t index,
    const char **name,
    size_t *name_len,
    wasmtime_component_item_t *out);
size_t wasmtime_component_type_export_count(const wasmtime_component_type_t *ty, const wasm_engine_t *engine);
bool wasmtime_component_type_export_get(
    const wasmtime_component_type_t *ty,
    const wasm_engine_t *engine,
    const char *name,
    size_t name_len,
    wasmtime_component_item_t *out);
bool wasmtime_component_type_export_nth(
    const wasmtime_component_type_t *ty,
    const wasm_engine_t *engine,
    size_t index,
    const char **name,
    size_t *name_len,
    wasmtime_component_item_t *out);
size_t wasmtime_component_type_import_count(const wasmtime_component_type_t *ty, const wasm_engine_t *engine);
bool wasmtime_component_type_import_get(
    const wasmtime_component_type_t *ty,
    const wasm_engine_t *engine,
    const char *name,
    size_t name_len,
    wasmtime_component_item_t *out);
bool wasmtime_component_type_import_nth(
    const wasmtime_component_type_t *ty,
    const wasm_engine_t *engine,
    size_t index,
    const char **name,
    size_t *name_len,
    wasmtime_component_item_t *out);

bool wasmtime_component_func_type_async(const wasmtime_component_func_type_t *ty);
size_t wasmtime_component_func_type_param_count(const wasmtime_component_func_type_t *ty);
bool wasmtime_component_func_type_param_nth(
    const wasmtime_component_func_type_t *ty,
    size_t index,
    const char **name,
    size_t *name_len,
    wasmtime_component_valtype_t *out);
bool wasmtime_component_func_type_result(const wasmtime_component_func_type_t *ty, wasmtime_component_valtype_t *out);
size_t wasmtime_module_type_export_count(const wasmtime_module_type_t *ty, const wasm_engine_t *engine);
/* own */ wasm_exporttype_t *wasmtime_module_type_export_nth(
    const wasmtime_module_type_t *ty,
    const wasm_engine_t *engine,
    size_t index);
size_t wasmtime_module_type_import_count(const wasmtime_module_type_t *ty, const wasm_engine_t *engine);
/* own */ wasm_importtype_t *wasmtime_module_type_import_nth(
    const wasmtime_module_type_t *ty,
    const wasm_engine_t *engine,
    size_t index);

void wasmtime_component_linker_delete(/* own */ wasmtime_component_linker_t *object);
void wasmtime_component_linker_instance_delete(/* own */ wasmtime_component_linker_instance_t *object);

void wasmtime_component_linker_allow_shadowing(wasmtime_component_linker_t *linker, bool allow);
/* own */ wasmtime_error_t *wasmtime_component_linker_define_unknown_imports_as_traps(
    wasmtime_component_linker_t *linker,
    const wasmtime_component_t *component);
/* own */ wasmtime_error_t *wasmtime_component_linker_instance_add_func(
    wasmtime_component_linker_instance_t *instance,
    const char *name,
    size_t name_len,
    wasmtime_component_func_callback_t callback,
    void *env,
    wasm_finalizer_t finalizer);
/* own */ wasmtime_error_t *wasmtime_component_linker_instance_add_func_async(
    wasmtime_component_linker_instance_t *instance,
    const char *name,
    size_t name_len,
    wasmtime_component_func_async_callback_t callback,
    void *env,
    wasm_finalizer_t finalizer);
// `parent` must not be used until the result is deleted.
/* own */ wasmtime_error_t *wasmtime_component_linker_instance_add_instance(
    wasmtime_component_linker_instance_t *parent,
    const char *name,
    size_t name_len,
    /* own */ wasmtime_component_linker_instance_t **out);
/* own */ wasmtime_error_t *wasmtime_component_linker_instance_add_module(
    wasmtime_component_linker_instance_t *instance,
    const char *name,
    size_t name_len,
    const wasmtime_module_t *module);
/* own */ wasmtime_error_t *wasmtime_component_linker_instance_add_resource(
    wasmtime_component_linker_instance_t *instance,
    const char *name,
    size_t name_len,
    const wasmtime_component_resource_type_t *ty,
    wasmtime_component_resource_destructor_t destructor,
    void *env,
    wasm_finalizer_t finalizer);
/* own */ wasmtime_error_t *wasmtime_component_linker_instantiate(
    const wasmtime_component_linker_t *linker,
    wasmtime_context_t *context,
    const wasmtime_component_t *component,
    wasmtime_component_instance_t *out);
/* own */ wasmtime_call_future_t *wasmtime_component_linker_instantiate_async(
    const wasmtime_component_linker_t *linker,
    wasmtime_context_t *context,
    const wasmtime_component_t *component,
    wasmtime_component_instance_t *out,
    /* own */ wasmtime_error_t **error);
/* own */ wasmtime_component_linker_t *wasmtime_component_linker_new(const wasm_engine_t *engine);
// The linker must not be used until the result is deleted.
/* own */ wasmtime_component_linker_instance_t *wasmtime_component_linker_root(wasmtime_component_linker_t *linker);

/* own */ wasmtime_component_t *wasmtime_component_clone(const wasmtime_component_t *object);
void wasmtime_component_delete(/* own */ wasmtime_component_t *object);
/* own */ wasmtime_component_export_index_t *wasmtime_component_export_index_clone(
    const wasmtime_component_export_index_t *object);
void wasmtime_component_export_index_delete(/* own */ wasmtime_component_export_index_t *object);

// The bytes are trusted, as they may hold machine code.
/* own */ wasmtime_error_t *wasmtime_component_deserialize(
    const wasm_engine_t *engine,
    const uint8_t *bytes,
    size_t bytes_len,
    /* own */ wasmtime_component_t **out);
// The file is trusted, and must not change while the component exists.
/* own */ wasmtime_error_t *wasmtime_component_deserialize_file(
    const wasm_engine_t *engine,
    const char *file,
    /* own */ wasmtime_component_t **out);
// Only success sets the results, which the caller then owns.
/* own */ wasmtime_error_t *wasmtime_component_func_call(
    const wasmtime_component_func_t *func,
    wasmtime_context_t *context,
    const wasmtime_component_val_t *args,
    size_t args_len,
    wasmtime_component_val_t *results,
    size_t results_len);
// As `wasmtime_func_call_async`.
/* own */ wasmtime_call_future_t *wasmtime_component_func_call_async(
    const wasmtime_component_func_t *func,
    wasmtime_context_t *context,
    const wasmtime_component_val_t *args,
    size_t args_len,
    wasmtime_component_val_t *results,
    size_t results_len,
    /* own */ wasmtime_error_t **error);
// Does nothing, as each call has done it already.
/* own */ wasmtime_error_t *wasmtime_component_func_post_return(
    const wasmtime_component_func_t *func,
    wasmtime_context_t *context);
/* own */ wasmtime_component_func_type_t *wasmtime_component_func_type(
    const wasmtime_component_func_t *func,
    wasmtime_context_t *context);
// Looks inside the exported instance `parent`, or at the top if that is null. Null if there is no such export.
/* own */ wasmtime_component_export_index_t *wasmtime_component_get_export_index(
    const wasmtime_component_t *component,
    const wasmtime_component_export_index_t *parent,
    const char *name,
    size_t name_len);
// As `wasmtime_component_get_export_index`.
/* own */ wasmtime_component_export_index_t *wasmtime_component_instance_get_export_index(
    const wasmtime_component_instance_t *instance,
    wasmtime_context_t *context,
    const wasmtime_component_export_index_t *parent,
    const char *name,
    size_t name_len);
bool wasmtime_component_instance_get_func(
    const wasmtime_component_instance_t *instance,
    wasmtime_context_t *context,
    const wasmtime_component_export_index_t *index,
    wasmtime_component_func_t *out);
/* own */ wasmtime_error_t *wasmtime_component_new(
    const wasm_engine_t *engine,
    const uint8_t *bytes,
    size_t bytes_len,
    /* own */ wasmtime_component_t **out);
// As `wasmtime_module_serialize`.
/* own */ wasmtime_error_t *wasmtime_component_serialize(const wasmtime_component_t *component, wasm_byte_vec_t *out);
/* own */ wasmtime_component_type_t *wasmtime_component_type(const wasmtime_component_t *component);

/* own */ wasmtime_component_resource_any_t *wasmtime_component_resource_any_clone(
    const wasmtime_component_resource_any_t *object);
void wasmtime_component_resource_any_delete(/* own */ wasmtime_component_resource_any_t *object);
/* own */ wasmtime_component_resource_host_t *wasmtime_component_resource_host_clone(
    const wasmtime_component_resource_host_t *object);
void wasmtime_component_resource_host_delete(/* own */ wasmtime_component_resource_host_t *object);
/* own */ wasmtime_component_resource_type_t *wasmtime_component_resource_type_clone(
    const wasmtime_component_resource_type_t *object);
void wasmtime_component_resource_type_delete(/* own */ wasmtime_component_resource_type_t *object);
bool wasmtime_component_resource_type_equal(
    const wasmtime_component_resource_type_t *a,
    const wasmtime_component_resource_type_t *b);

// Takes the resource out of its store, and runs its destructor if it is owned. Deleting it does neither.
/* own */ wasmtime_error_t *wasmtime_component_resource_any_drop(
    wasmtime_context_t *context,
    const wasmtime_component_resource_any_t *resource);
bool wasmtime_component_resource_any_owned(const wasmtime_component_resource_any_t *resource);
/* own */ wasmtime_error_t *wasmtime_component_resource_any_to_host(
    wasmtime_context_t *context,
    const wasmtime_component_resource_any_t *resource,
    /* own */ wasmtime_component_resource_host_t **out);
/* own */ wasmtime_component_resource_type_t *wasmtime_component_resource_any_type(
    const wasmtime_component_resource_any_t *resource);
/* own */ wasmtime_component_resource_host_t *wasmtime_component_resource_host_new(
    bool is_owned,
    uint32_t rep,
    uint32_t ty);
bool wasmtime_component_resource_host_owned(const wasmtime_component_resource_host_t *resource);
uint32_t wasmtime_component_resource_host_rep(const wasmtime_component_resource_host_t *resource);
/* own */ wasmtime_error_t *wasmtime_component_resource_host_to_any(
    wasmtime_context_t *context,
    const wasmtime_component_resource_host_t *resource,
    /* own */ wasmtime_component_resource_any_t **out);
uint32_t wasmtime_component_resource_host_type(const wasmtime_component_resource_host_t *resource);
// The host tells its types apart by their numbers.
/* own */ wasmtime_component_resource_type_t *wasmtime_component_resource_type_new_host(uint32_t ty);

/* own */ wasmtime_component_enum_type_t *wasmtime_component_enum_type_clone(
    const wasmtime_component_enum_type_t *object);
void wasmtime_component_enum_type_delete(/* own */ wasmtime_component_enum_type_t *object);
bool wasmtime_component_enum_type_equal(
    const wasmtime_component_enum_type_t *a,
    const wasmtime_component_enum_type_t *b);
/* own */ wasmtime_component_fixed_length_list_type_t *wasmtime_component_fixed_length_list_type_clone(
    const wasmtime_component_fixed_length_list_type_t *object);
void wasmtime_component_fixed_length_list_type_delete(/* own */ wasmtime_component_fixed_length_list_type_t *object);
bool wasmtime_component_fixed_length_list_type_equal(
    const wasmtime_component_fixed_length_list_type_t *a,
    const wasmtime_component_fixed_length_list_type_t *b);
/* own */ wasmtime_component_flags_type_t *wasmtime_component_flags_type_clone(
    const wasmtime_component_flags_type_t *object);
void wasmtime_component_flags_type_delete(/* own */ wasmtime_component_flags_type_t *object);
bool wasmtime_component_flags_type_equal(
    const wasmtime_component_flags_type_t *a,
    const wasmtime_component_flags_type_t *b);
/* own */ wasmtime_component_future_type_t *wasmtime_component_future_type_clone(
    const wasmtime_component_future_type_t *object);
void wasmtime_component_future_type_delete(/* own */ wasmtime_component_future_type_t *object);
bool wasmtime_component_future_type_equal(
    const wasmtime_component_future_type_t *a,
    const wasmtime_component_future_type_t *b);
/* own */ wasmtime_component_list_type_t *wasmtime_component_list_type_clone(
    const wasmtime_component_list_type_t *object);
void wasmtime_component_list_type_delete(/* own */ wasmtime_component_list_type_t *object);
bool wasmtime_component_list_type_equal(
    const wasmtime_component_list_type_t *a,
    const wasmtime_component_list_type_t *b);
/* own */ wasmtime_component_map_type_t *wasmtime_component_map_type_clone(const wasmtime_component_map_type_t *object);
void wasmtime_component_map_type_delete(/* own */ wasmtime_component_map_type_t *object);
bool wasmtime_component_map_type_equal(const wasmtime_component_map_type_t *a, const wasmtime_component_map_type_t *b);
/* own */ wasmtime_component_option_type_t *wasmtime_component_option_type_clone(
    const wasmtime_component_option_type_t *object);
void wasmtime_component_option_type_delete(/* own */ wasmtime_component_option_type_t *object);
bool wasmtime_component_option_type_equal(
    const wasmtime_component_option_type_t *a,
    const wasmtime_component_option_type_t *b);
/* own */ wasmtime_component_record_type_t *wasmtime_component_record_type_clone(
    const wasmtime_component_record_type_t *object);
void wasmtime_component_record_type_delete(/* own */ wasmtime_component_record_type_t *object);
bool wasmtime_component_record_type_equal(
    const wasmtime_component_record_type_t *a,
    const wasmtime_component_record_type_t *b);
/* own */ wasmtime_component_result_type_t *wasmtime_component_result_type_clone(
    const wasmtime_component_result_type_t *object);
void wasmtime_component_result_type_delete(/* own */ wasmtime_component_result_type_t *object);
bool wasmtime_component_result_type_equal(
    const wasmtime_component_result_type_t *a,
    const wasmtime_component_result_type_t *b);
/* own */ wasmtime_component_stream_type_t *wasmtime_component_stream_type_clone(
    const wasmtime_component_stream_type_t *object);
void wasmtime_component_stream_type_delete(/* own */ wasmtime_component_stream_type_t *object);
bool wasmtime_component_stream_type_equal(
    const wasmtime_component_stream_type_t *a,
    const wasmtime_component_stream_type_t *b);
/* own */ wasmtime_component_tuple_type_t *wasmtime_component_tuple_type_clone(
    const wasmtime_component_tuple_type_t *object);
void wasmtime_component_tuple_type_delete(/* own */ wasmtime_component_tuple_type_t *object);
bool wasmtime_component_tuple_type_equal(
    const wasmtime_component_tuple_type_t *a,
    const wasmtime_component_tuple_type_t *b);
/* own */ wasmtime_component_variant_type_t *wasmtime_component_variant_type_clone(
    const wasmtime_component_variant_type_t *object);
void wasmtime_component_variant_type_delete(/* own */ wasmtime_component_variant_type_t *object);
bool wasmtime_component_variant_type_equal(
    const wasmtime_component_variant_type_t *a,
    const wasmtime_component_variant_type_t *b);

void wasmtime_component_valtype_clone(const wasmtime_component_valtype_t *value, wasmtime_component_valtype_t *out);
void wasmtime_component_valtype_delete(wasmtime_component_valtype_t *value);

bool wasmtime_component_valtype_equal(const wasmtime_component_valtype_t *a, const wasmtime_component_valtype_t *b);

size_t wasmtime_component_enum_type_names_count(const wasmtime_component_enum_type_t *ty);
bool wasmtime_component_enum_type_names_nth(
    const wasmtime_component_enum_type_t *ty,
    size_t index,
    const char **name,
    size_t *name_len);
void wasmtime_component_fixed_length_list_type_element(
    const wasmtime_component_fixed_length_list_type_t *ty,
    wasmtime_component_valtype_t *out);
size_t wasmtime_component_flags_type_names_count(const wasmtime_component_flags_type_t *ty);
bool wasmtime_component_flags_type_names_nth(
    const wasmtime_component_flags_type_t *ty,
    size_t index,
    const char **name,
    size_t *name_len);
bool wasmtime_component_future_type_ty(const wasmtime_component_future_type_t *ty, wasmtime_component_valtype_t *out);
void wasmtime_component_list_type_element(const wasmtime_component_list_type_t *ty, wasmtime_component_valtype_t *out);
void wasmtime_component_map_type_key(const wasmtime_component_map_type_t *ty, wasmtime_component_valtype_t *out);
void wasmtime_component_map_type_value(const wasmtime_component_map_type_t *ty, wasmtime_component_valtype_t *out);
void wasmtime_component_option_type_ty(const wasmtime_component_option_type_t *ty, wasmtime_component_valtype_t *out);
size_t wasmtime_component_record_type_field_count(const wasmtime_component_record_type_t *ty);
bool wasmtime_component_result_type_err(const wasmtime_component_result_type_t *ty, wasmtime_component_valtype_t *out);
bool wasmtime_component_result_type_ok(const wasmtime_component_result_type_t *ty, wasmtime_component_valtype_t *out);
bool wasmtime_component_stream_type_ty(const wasmtime_component_stream_type_t *ty, wasmtime_component_valtype_t *out);
size_t wasmtime_component_tuple_type_types_count(const wasmtime_component_tuple_type_t *ty);
size_t wasmtime_component_variant_type_case_count(const wasmtime_component_variant_type_t *ty);

bool wasmtime_component_record_type_field_nth(
    const wasmtime_component_record_type_t *ty,
    size_t index,
    const char **name,
    size_t *name_len,
    wasmtime_component_valtype_t *out);
bool wasmtime_component_tuple_type_types_nth(
    const wasmtime_component_tuple_type_t *ty,
    size_t index,
    wasmtime_component_valtype_t *out);
bool wasmtime_component_variant_type_case_nth(
    const wasmtime_component_variant_type_t *ty,
    size_t index,
    const char **name,
    size_t *name_len,
    bool *has_payload,
    wasmtime_component_valtype_t *payload);

void wasmtime_component_valflags_copy(wasmtime_component_valflags_t *out, const wasmtime_component_valflags_t *vector);
void wasmtime_component_valflags_delete(wasmtime_component_valflags_t *vector);
void wasmtime_component_valflags_new(wasmtime_component_valflags_t *out, size_t size, const wasm_name_t *items);
void wasmtime_component_valflags_new_empty(wasmtime_component_valflags_t *out);
void wasmtime_component_valflags_new_uninit(wasmtime_component_valflags_t *out, size_t size);
void wasmtime_component_vallist_copy(wasmtime_component_vallist_t *out, const wasmtime_component_vallist_t *vector);
void wasmtime_component_vallist_delete(wasmtime_component_vallist_t *vector);
void wasmtime_component_vallist_new(
    wasmtime_component_vallist_t *out,
    size_t size,
    const wasmtime_component_val_t *items);
void wasmtime_component_vallist_new_empty(wasmtime_component_vallist_t *out);
void wasmtime_component_vallist_new_uninit(wasmtime_component_vallist_t *out, size_t size);
void wasmtime_component_valmap_copy(wasmtime_component_valmap_t *out, const wasmtime_component_valmap_t *vector);
void wasmtime_component_valmap_delete(wasmtime_component_valmap_t *vector);
void wasmtime_component_valmap_new(
    wasmtime_component_valmap_t *out,
    size_t size,
    const wasmtime_component_valmap_entry_t *items);
void wasmtime_component_valmap_new_empty(wasmtime_component_valmap_t *out);
void wasmtime_component_valmap_new_uninit(wasmtime_component_valmap_t *out, size_t size);
void wasmtime_component_valrecord_copy(
    wasmtime_component_valrecord_t *out,
    const wasmtime_component_valrecord_t *vector);
void wasmtime_component_valrecord_delete(wasmtime_component_valrecord_t *vector);
void wasmtime_component_valrecord_new(
    wasmtime_component_valrecord_t *out,
    size_t size,
    const wasmtime_component_valrecord_entry_t *items);
void wasmtime_component_valrecord_new_empty(wasmtime_component_valrecord_t *out);
void wasmtime_component_valrecord_new_uninit(wasmtime_component_valrecord_t *out, size_t size);
void wasmtime_component_valtuple_copy(wasmtime_component_valtuple_t *out, const wasmtime_component_valtuple_t *vector);
void wasmtime_component_valtuple_delete(wasmtime_component_valtuple_t *vector);
void wasmtime_component_valtuple_new(
    wasmtime_component_valtuple_t *out,
    size_t size,
    const wasmtime_component_val_t *items);
void wasmtime_component_valtuple_new_empty(wasmtime_component_valtuple_t *out);
void wasmtime_component_valtuple_new_uninit(wasmtime_component_valtuple_t *out, size_t size);

void wasmtime_component_val_clone(const wasmtime_component_val_t *value, wasmtime_component_val_t *out);
void wasmtime_component_val_delete(wasmtime_component_val_t *value);

// Frees a value that lies on the heap.
void wasmtime_component_val_free(/* own */ wasmtime_component_val_t *value);
// Moves a value to the heap, where the payload of an option, a result or a variant has to lie.
/* own */ wasmtime_component_val_t *wasmtime_component_val_new(wasmtime_component_val_t *value);

/* own */ wasm_engine_t *wasmtime_engine_clone(const wasm_engine_t *object);
void wasmtime_pooling_allocation_config_delete(/* own */ wasmtime_pooling_allocation_config_t *object);

void wasmtime_config_async_stack_size_set(wasm_config_t *config, size_t value);
void wasmtime_config_concurrency_support_set(wasm_config_t *config, bool value);
void wasmtime_config_consume_fuel_set(wasm_config_t *config, bool value);
void wasmtime_config_cranelift_debug_verifier_set(wasm_config_t *config, bool value);
void wasmtime_config_cranelift_nan_canonicalization_set(wasm_config_t *config, bool value);
void wasmtime_config_debug_info_set(wasm_config_t *config, bool value);
void wasmtime_config_epoch_interruption_set(wasm_config_t *config, bool value);
void wasmtime_config_gc_support_set(wasm_config_t *config, bool value);
void wasmtime_config_macos_use_mach_ports_set(wasm_config_t *config, bool value);
void wasmtime_config_max_wasm_stack_set(wasm_config_t *config, size_t value);
void wasmtime_config_memory_guard_size_set(wasm_config_t *config, uint64_t value);
void wasmtime_config_memory_init_cow_set(wasm_config_t *config, bool value);
void wasmtime_config_memory_may_move_set(wasm_config_t *config, bool value);
void wasmtime_config_memory_reservation_for_growth_set(wasm_config_t *config, uint64_t value);
void wasmtime_config_memory_reservation_set(wasm_config_t *config, uint64_t value);
void wasmtime_config_native_unwind_info_set(wasm_config_t *config, bool value);
void wasmtime_config_parallel_compilation_set(wasm_config_t *config, bool value);
void wasmtime_config_shared_memory_set(wasm_config_t *config, bool value);
void wasmtime_config_signals_based_traps_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_branch_hinting_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_bulk_memory_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_component_model_async_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_component_model_async_stackful_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_component_model_map_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_component_model_more_async_builtins_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_component_model_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_custom_page_sizes_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_exceptions_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_function_references_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_gc_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_memory64_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_multi_memory_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_multi_value_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_reference_types_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_relaxed_simd_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_simd_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_stack_switching_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_tail_call_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_threads_set(wasm_config_t *config, bool value);
void wasmtime_config_wasm_wide_arithmetic_set(wasm_config_t *config, bool value);

void wasmtime_pooling_allocation_config_async_stack_keep_resident_set(
    wasmtime_pooling_allocation_config_t *config,
    size_t value);
void wasmtime_pooling_allocation_config_decommit_batch_size_set(
    wasmtime_pooling_allocation_config_t *config,
    size_t value);
void wasmtime_pooling_allocation_config_linear_memory_keep_resident_set(
    wasmtime_pooling_allocation_config_t *config,
    size_t value);
void wasmtime_pooling_allocation_config_max_component_instance_size_set(
    wasmtime_pooling_allocation_config_t *config,
    size_t value);
void wasmtime_pooling_allocation_config_max_core_instance_size_set(
    wasmtime_pooling_allocation_config_t *config,
    size_t value);
void wasmtime_pooling_allocation_config_max_core_instances_per_component_set(
    wasmtime_pooling_allocation_config_t *config,
    uint32_t value);
void wasmtime_pooling_allocation_config_max_memories_per_component_set(
    wasmtime_pooling_allocation_config_t *config,
    uint32_t value);
void wasmtime_pooling_allocation_config_max_memories_per_module_set(
    wasmtime_pooling_allocation_config_t *config,
    uint32_t value);
void wasmtime_pooling_allocation_config_max_memory_size_set(wasmtime_pooling_allocation_config_t *config, size_t value);
void wasmtime_pooling_allocation_config_max_tables_per_component_set(
    wasmtime_pooling_allocation_config_t *config,
    uint32_t value);
void wasmtime_pooling_allocation_config_max_tables_per_module_set(
    wasmtime_pooling_allocation_config_t *config,
    uint32_t value);
void wasmtime_pooling_allocation_config_max_unused_warm_slots_set(
    wasmtime_pooling_allocation_config_t *config,
    uint32_t value);
void wasmtime_pooling_allocation_config_table_elements_set(wasmtime_pooling_allocation_config_t *config, size_t value);
void wasmtime_pooling_allocation_config_table_keep_resident_set(
    wasmtime_pooling_allocation_config_t *config,
    size_t value);
void wasmtime_pooling_allocation_config_total_component_instances_set(
    wasmtime_pooling_allocation_config_t *config,
    uint32_t value);
void wasmtime_pooling_allocation_config_total_core_instances_set(
    wasmtime_pooling_allocation_config_t *config,
    uint32_t value);
void wasmtime_pooling_allocation_config_total_gc_heaps_set(
    wasmtime_pooling_allocation_config_t *config,
    uint32_t value);
void wasmtime_pooling_allocation_config_total_memories_set(
    wasmtime_pooling_allocation_config_t *config,
    uint32_t value);
void wasmtime_pooling_allocation_config_total_stacks_set(wasmtime_pooling_allocation_config_t *config, uint32_t value);
void wasmtime_pooling_allocation_config_total_tables_set(wasmtime_pooling_allocation_config_t *config, uint32_t value);

// Turns on Mimeo's cache, as a file describes it, or with its defaults if `file` is null.
/* own */ wasmtime_error_t *wasmtime_config_cache_config_load(wasm_config_t *config, const char *file);
void wasmtime_config_cranelift_flag_enable(wasm_config_t *config, const char *flag);
// Only `enable_nan_canonicalization` has an effect.
void wasmtime_config_cranelift_flag_set(wasm_config_t *config, const char *flag, const char *value);
void wasmtime_config_cranelift_opt_level_set(wasm_config_t *config, wasmtime_opt_level_t level);
// Has no effect.
void wasmtime_config_cranelift_regalloc_algorithm_set(wasm_config_t *config, wasmtime_regalloc_algorithm_t algorithm);
void wasmtime_config_host_memory_creator_set(wasm_config_t *config, const wasmtime_memory_creator_t *creator);
void wasmtime_config_host_stack_creator_set(wasm_config_t *config, const wasmtime_stack_creator_t *creator);
// An engine is refused unless this is none or perfmap.
void wasmtime_config_profiler_set(wasm_config_t *config, wasmtime_profiling_strategy_t strategy);
void wasmtime_config_strategy_set(wasm_config_t *config, wasmtime_strategy_t strategy);
// Takes this machine's triple, or `pulley64` for the interpreter.
/* own */ wasmtime_error_t *wasmtime_config_target_set(wasm_config_t *config, const char *target);
void wasmtime_config_wasm_relaxed_simd_deterministic_set(wasm_config_t *config, bool enable);
// Any thread may call this.
void wasmtime_engine_increment_epoch(const wasm_engine_t *engine);
// Whether the engine interprets.
bool wasmtime_engine_is_pulley(const wasm_engine_t *engine);
/* own */ wasmtime_pooling_allocation_config_t *wasmtime_pooling_allocation_config_new(void);
// Applies the pool's limits on instances, memories and tables. Memories are reused with or without one.
void wasmtime_pooling_allocation_strategy_set(wasm_config_t *config, const wasmtime_pooling_allocation_config_t *pool);

void wasmtime_error_delete(/* own */ wasmtime_error_t *object);

// Whether the error is a WASI program's exit.
bool wasmtime_error_exit_status(const wasmtime_error_t *error, int *status);
// The message has no null byte at its end.
void wasmtime_error_message(const wasmtime_error_t *error, wasm_name_t *message);
/* own */ wasmtime_error_t *wasmtime_error_new(const char *message);
void wasmtime_error_wasm_trace(const wasmtime_error_t *error, wasm_frame_vec_t *out);
// Null unless the name section has one.
const wasm_name_t *wasmtime_frame_func_name(const wasm_frame_t *frame);
const wasm_name_t *wasmtime_frame_module_name(const wasm_frame_t *frame);
// False for a trap that has only a message.
bool wasmtime_trap_code(const wasm_trap_t *trap, wasmtime_trap_code_t *out);
/* own */ wasm_trap_t *wasmtime_trap_new(const char *message, size_t len);
/* own */ wasm_trap_t *wasmtime_trap_new_code(wasmtime_trap_code_t code);

/* own */ wasmtime_sharedmemory_t *wasmtime_sharedmemory_clone(const wasmtime_sharedmemory_t *object);
void wasmtime_sharedmemory_delete(/* own */ wasmtime_sharedmemory_t *object);

void wasmtime_extern_delete(wasmtime_extern_t *item);
/* own */ wasm_externtype_t *wasmtime_extern_type(wasmtime_context_t *context, const wasmtime_extern_t *item);

void wasmtime_global_get(wasmtime_context_t *context, const wasmtime_global_t *global, wasmtime_val_t *out);
/* own */ wasmtime_error_t *wasmtime_global_new(
    wasmtime_context_t *context,
    const wasm_globaltype_t *ty,
    const wasmtime_val_t *value,
    wasmtime_global_t *out);
/* own */ wasmtime_error_t *wasmtime_global_set(
    wasmtime_context_t *context,
    const wasmtime_global_t *global,
    const wasmtime_val_t *value);
/* own */ wasm_globaltype_t *wasmtime_global_type(const wasmtime_context_t *context, const wasmtime_global_t *global);

// False if the index is out of bounds.
bool wasmtime_table_get(
    wasmtime_context_t *context,
    const wasmtime_table_t *table,
    uint64_t index,
    wasmtime_val_t *out);
/* own */ wasmtime_error_t *wasmtime_table_grow(
    wasmtime_context_t *context,
    const wasmtime_table_t *table,
    uint64_t delta,
    const wasmtime_val_t *init,
    uint64_t *previous_size);
/* own */ wasmtime_error_t *wasmtime_table_new(
    wasmtime_context_t *context,
    const wasm_tabletype_t *ty,
    const wasmtime_val_t *init,
    wasmtime_table_t *out);
/* own */ wasmtime_error_t *wasmtime_table_set(
    wasmtime_context_t *context,
    const wasmtime_table_t *table,
    uint64_t index,
    const wasmtime_val_t *value);
uint64_t wasmtime_table_size(const wasmtime_context_t *context, const wasmtime_table_t *table);
/* own */ wasm_tabletype_t *wasmtime_table_type(const wasmtime_context_t *context, const wasmtime_table_t *table);

// Valid until the memory grows.
uint8_t *wasmtime_memory_data(const wasmtime_context_t *context, const wasmtime_memory_t *memory);
// In bytes.
size_t wasmtime_memory_data_size(const wasmtime_context_t *context, const wasmtime_memory_t *memory);
/* own */ wasmtime_error_t *wasmtime_memory_grow(
    wasmtime_context_t *context,
    const wasmtime_memory_t *memory,
    uint64_t delta,
    uint64_t *previous_size);
/* own */ wasmtime_error_t *wasmtime_memory_new(
    wasmtime_context_t *context,
    const wasm_memorytype_t *ty,
    wasmtime_memory_t *out);
uint64_t wasmtime_memory_page_size(const wasmtime_context_t *context, const wasmtime_memory_t *memory);
uint8_t wasmtime_memory_page_size_log2(const wasmtime_context_t *context, const wasmtime_memory_t *memory);
// In pages.
uint64_t wasmtime_memory_size(const wasmtime_context_t *context, const wasmtime_memory_t *memory);
/* own */ wasm_memorytype_t *wasmtime_memory_type(const wasmtime_context_t *context, const wasmtime_memory_t *memory);

// It never moves.
uint8_t *wasmtime_sharedmemory_data(const wasmtime_sharedmemory_t *memory);
size_t wasmtime_sharedmemory_data_size(const wasmtime_sharedmemory_t *memory);
/* own */ wasmtime_error_t *wasmtime_sharedmemory_grow(
    const wasmtime_sharedmemory_t *memory,
    uint64_t delta,
    uint64_t *previous_size);
/* own */ wasmtime_error_t *wasmtime_sharedmemory_new(
    const wasm_engine_t *engine,
    const wasm_memorytype_t *ty,
    /* own */ wasmtime_sharedmemory_t **out);
uint64_t wasmtime_sharedmemory_size(const wasmtime_sharedmemory_t *memory);
/* own */ wasm_memorytype_t *wasmtime_sharedmemory_type(const wasmtime_sharedmemory_t *memory);

bool wasmtime_tag_eq(const wasmtime_context_t *context, const wasmtime_tag_t *a, const wasmtime_tag_t *b);
/* own */ wasmtime_error_t *wasmtime_tag_new(
    wasmtime_context_t *context,
    const wasm_tagtype_t *ty,
    wasmtime_tag_t *out);
/* own */ wasm_tagtype_t *wasmtime_tag_type(const wasmtime_context_t *context, const wasmtime_tag_t *tag);

wasmtime_context_t *wasmtime_caller_context(wasmtime_caller_t *caller);
bool wasmtime_caller_export_get(wasmtime_caller_t *caller, const char *name, size_t name_len, wasmtime_extern_t *out);
// A trap or an uncaught exception goes to `trap`, and any other failure is returned. Only success sets the
// results, which the caller then owns.
/* own */ wasmtime_error_t *wasmtime_func_call(
    wasmtime_context_t *context,
    const wasmtime_func_t *func,
    const wasmtime_val_t *args,
    size_t args_len,
    wasmtime_val_t *results,
    size_t results_len,
    wasm_trap_t **trap);
void wasmtime_func_new(
    wasmtime_context_t *context,
    const wasm_functype_t *ty,
    wasmtime_func_callback_t callback,
    void *env,
    wasm_finalizer_t finalizer,
    wasmtime_func_t *out);
/* own */ wasm_functype_t *wasmtime_func_type(const wasmtime_context_t *context, const wasmtime_func_t *func);

void wasmtime_arrayref_to_anyref(const wasmtime_arrayref_t *reference, wasmtime_anyref_t *out);
void wasmtime_arrayref_to_eqref(const wasmtime_arrayref_t *reference, wasmtime_eqref_t *out);
void wasmtime_eqref_to_anyref(const wasmtime_eqref_t *reference, wasmtime_anyref_t *out);
void wasmtime_structref_to_anyref(const wasmtime_structref_t *reference, wasmtime_anyref_t *out);
void wasmtime_structref_to_eqref(const wasmtime_structref_t *reference, wasmtime_eqref_t *out);

bool wasmtime_anyref_as_array(
    wasmtime_context_t *context,
    const wasmtime_anyref_t *reference,
    wasmtime_arrayref_t *out);
bool wasmtime_anyref_as_eqref(wasmtime_context_t *context, const wasmtime_anyref_t *reference, wasmtime_eqref_t *out);
bool wasmtime_anyref_as_struct(
    wasmtime_context_t *context,
    const wasmtime_anyref_t *reference,
    wasmtime_structref_t *out);
bool wasmtime_anyref_is_array(wasmtime_context_t *context, const wasmtime_anyref_t *reference);
bool wasmtime_anyref_is_eqref(wasmtime_context_t *context, const wasmtime_anyref_t *reference);
bool wasmtime_anyref_is_struct(wasmtime_context_t *context, const wasmtime_anyref_t *reference);
bool wasmtime_eqref_as_array(wasmtime_context_t *context, const wasmtime_eqref_t *reference, wasmtime_arrayref_t *out);
bool wasmtime_eqref_as_struct(
    wasmtime_context_t *context,
    const wasmtime_eqref_t *reference,
    wasmtime_structref_t *out);
bool wasmtime_eqref_is_array(wasmtime_context_t *context, const wasmtime_eqref_t *reference);
bool wasmtime_eqref_is_struct(wasmtime_context_t *context, const wasmtime_eqref_t *reference);

bool wasmtime_anyref_i31_get_s(wasmtime_context_t *context, const wasmtime_anyref_t *reference, int32_t *out);
bool wasmtime_anyref_i31_get_u(wasmtime_context_t *context, const wasmtime_anyref_t *reference, uint32_t *out);
bool wasmtime_anyref_is_i31(wasmtime_context_t *context, const wasmtime_anyref_t *reference);
bool wasmtime_anyref_type(wasmtime_context_t *context, const wasmtime_anyref_t *reference, wasmtime_heaptype_t *out);
bool wasmtime_eqref_i31_get_s(wasmtime_context_t *context, const wasmtime_eqref_t *reference, int32_t *out);
bool wasmtime_eqref_i31_get_u(wasmtime_context_t *context, const wasmtime_eqref_t *reference, uint32_t *out);
bool wasmtime_eqref_is_i31(wasmtime_context_t *context, const wasmtime_eqref_t *reference);
bool wasmtime_eqref_type(wasmtime_context_t *context, const wasmtime_eqref_t *reference, wasmtime_heaptype_t *out);

// Keeps the low 31 bits.
void wasmtime_anyref_from_i31(wasmtime_context_t *context, uint32_t value, wasmtime_anyref_t *out);
// Keeps the low 31 bits.
void wasmtime_eqref_from_i31(wasmtime_context_t *context, uint32_t value, wasmtime_eqref_t *out);

void wasmtime_anyref_clone(const wasmtime_anyref_t *reference, wasmtime_anyref_t *out);
void wasmtime_anyref_unroot(wasmtime_anyref_t *reference);
void wasmtime_arrayref_clone(const wasmtime_arrayref_t *reference, wasmtime_arrayref_t *out);
void wasmtime_arrayref_unroot(wasmtime_arrayref_t *reference);
void wasmtime_eqref_clone(const wasmtime_eqref_t *reference, wasmtime_eqref_t *out);
void wasmtime_eqref_unroot(wasmtime_eqref_t *reference);
void wasmtime_exnref_clone(const wasmtime_exnref_t *reference, wasmtime_exnref_t *out);
void wasmtime_exnref_unroot(wasmtime_exnref_t *reference);
void wasmtime_externref_clone(const wasmtime_externref_t *reference, wasmtime_externref_t *out);
void wasmtime_externref_unroot(wasmtime_externref_t *reference);
void wasmtime_structref_clone(const wasmtime_structref_t *reference, wasmtime_structref_t *out);
void wasmtime_structref_unroot(wasmtime_structref_t *reference);

void wasmtime_array_ref_pre_delete(/* own */ wasmtime_array_ref_pre_t *object);
void wasmtime_struct_ref_pre_delete(/* own */ wasmtime_struct_ref_pre_t *object);

// Null unless the host has made the object.
void *wasmtime_externref_data(wasmtime_context_t *context, const wasmtime_externref_t *reference);
// The finalizer runs when the object is collected, or with its store. False if the heap is full.
bool wasmtime_externref_new(
    wasmtime_context_t *context,
    void *data,
    wasm_finalizer_t finalizer,
    wasmtime_externref_t *out);

/* own */ wasmtime_struct_ref_pre_t *wasmtime_struct_ref_pre_new(
    wasmtime_context_t *context,
    const wasmtime_struct_type_t *ty);
/* own */ wasmtime_error_t *wasmtime_structref_field(
    wasmtime_context_t *context,
    const wasmtime_structref_t *reference,
    size_t index,
    wasmtime_val_t *out);
/* own */ wasmtime_error_t *wasmtime_structref_new(
    wasmtime_context_t *context,
    const wasmtime_struct_ref_pre_t *allocator,
    const wasmtime_val_t *fields,
    size_t fields_len,
    wasmtime_structref_t *out);
/* own */ wasmtime_error_t *wasmtime_structref_set_field(
    wasmtime_context_t *context,
    const wasmtime_structref_t *reference,
    size_t index,
    const wasmtime_val_t *value);
/* own */ wasmtime_struct_type_t *wasmtime_structref_type(
    wasmtime_context_t *context,
    const wasmtime_structref_t *reference);

/* own */ wasmtime_array_ref_pre_t *wasmtime_array_ref_pre_new(
    wasmtime_context_t *context,
    const wasmtime_array_type_t *ty);
/* own */ wasmtime_error_t *wasmtime_arrayref_get(
    wasmtime_context_t *context,
    const wasmtime_arrayref_t *reference,
    uint32_t index,
    wasmtime_val_t *out);
/* own */ wasmtime_error_t *wasmtime_arrayref_len(
    wasmtime_context_t *context,
    const wasmtime_arrayref_t *reference,
    uint32_t *out);
/* own */ wasmtime_error_t *wasmtime_arrayref_new(
    wasmtime_context_t *context,
    const wasmtime_array_ref_pre_t *allocator,
    const wasmtime_val_t *element,
    uint32_t len,
    wasmtime_arrayref_t *out);
/* own */ wasmtime_error_t *wasmtime_arrayref_set(
    wasmtime_context_t *context,
    const wasmtime_arrayref_t *reference,
    uint32_t index,
    const wasmtime_val_t *value);
/* own */ wasmtime_array_type_t *wasmtime_arrayref_type(
    wasmtime_context_t *context,
    const wasmtime_arrayref_t *reference);

bool wasmtime_context_has_exception(wasmtime_context_t *context);
// Gives the trap that a host function returns in order to throw the exception.
/* own */ wasm_trap_t *wasmtime_context_set_exception(wasmtime_context_t *context, const wasmtime_exnref_t *exception);
// Takes the exception that the last call has ended with, if any.
bool wasmtime_context_take_exception(wasmtime_context_t *context, wasmtime_exnref_t *out);
/* own */ wasmtime_error_t *wasmtime_exnref_field(
    wasmtime_context_t *context,
    const wasmtime_exnref_t *reference,
    size_t index,
    wasmtime_val_t *out);
size_t wasmtime_exnref_field_count(wasmtime_context_t *context, const wasmtime_exnref_t *reference);
/* own */ wasmtime_error_t *wasmtime_exnref_new(
    wasmtime_context_t *context,
    const wasmtime_tag_t *tag,
    const wasmtime_val_t *fields,
    size_t fields_len,
    wasmtime_exnref_t *out);
/* own */ wasmtime_error_t *wasmtime_exnref_tag(
    wasmtime_context_t *context,
    const wasmtime_exnref_t *reference,
    wasmtime_tag_t *out);
/* own */ wasmtime_exn_type_t *wasmtime_exnref_type(wasmtime_context_t *context, const wasmtime_exnref_t *reference);

void wasmtime_instance_pre_delete(/* own */ wasmtime_instance_pre_t *object);

bool wasmtime_instance_export_get(
    wasmtime_context_t *context,
    const wasmtime_instance_t *instance,
    const char *name,
    size_t name_len,
    wasmtime_extern_t *out);
// False past the last export. The store owns the name, which must not be changed.
bool wasmtime_instance_export_nth(
    wasmtime_context_t *context,
    const wasmtime_instance_t *instance,
    size_t index,
    char **name,
    size_t *name_len,
    wasmtime_extern_t *out);
// The imports are in the module's order. Failures are reported as by `wasmtime_func_call`.
/* own */ wasmtime_error_t *wasmtime_instance_new(
    wasmtime_context_t *context,
    const wasmtime_module_t *module,
    const wasmtime_extern_t *imports,
    size_t imports_len,
    wasmtime_instance_t *out,
    wasm_trap_t **trap);
/* own */ wasmtime_error_t *wasmtime_instance_pre_instantiate(
    const wasmtime_instance_pre_t *prepared,
    wasmtime_context_t *context,
    wasmtime_instance_t *out,
    wasm_trap_t **trap);
/* own */ wasmtime_module_t *wasmtime_instance_pre_module(const wasmtime_instance_pre_t *prepared);

/* own */ wasmtime_linker_t *wasmtime_linker_clone(const wasmtime_linker_t *object);
void wasmtime_linker_delete(/* own */ wasmtime_linker_t *object);

void wasmtime_linker_allow_shadowing(wasmtime_linker_t *linker, bool allow);
/* own */ wasmtime_error_t *wasmtime_linker_define(
    wasmtime_linker_t *linker,
    wasmtime_context_t *context,
    const char *module,
    size_t module_len,
    const char *name,
    size_t name_len,
    const wasmtime_extern_t *item);
// The function belongs to no store, so the linker can serve many.
/* own */ wasmtime_error_t *wasmtime_linker_define_func(
    wasmtime_linker_t *linker,
    const char *module,
    size_t module_len,
    const char *name,
    size_t name_len,
    const wasm_functype_t *ty,
    wasmtime_func_callback_t callback,
    void *env,
    wasm_finalizer_t finalizer);
/* own */ wasmtime_error_t *wasmtime_linker_define_instance(
    wasmtime_linker_t *linker,
    wasmtime_context_t *context,
    const char *name,
    size_t name_len,
    const wasmtime_instance_t *instance);
/* own */ wasmtime_error_t *wasmtime_linker_define_unknown_imports_as_default_values(
    wasmtime_linker_t *linker,
    wasmtime_context_t *context,
    const wasmtime_module_t *module);
/* own */ wasmtime_error_t *wasmtime_linker_define_unknown_imports_as_traps(
    wasmtime_linker_t *linker,
    const wasmtime_module_t *module);
bool wasmtime_linker_get(
    const wasmtime_linker_t *linker,
    wasmtime_context_t *context,
    const char *module,
    size_t module_len,
    const char *name,
    size_t name_len,
    wasmtime_extern_t *out);
/* own */ wasmtime_error_t *wasmtime_linker_get_default(
    const wasmtime_linker_t *linker,
    wasmtime_context_t *context,
    const char *module,
    size_t module_len,
    wasmtime_func_t *out);
/* own */ wasmtime_error_t *wasmtime_linker_instantiate(
    const wasmtime_linker_t *linker,
    wasmtime_context_t *context,
    const wasmtime_module_t *module,
    wasmtime_instance_t *out,
    wasm_trap_t **trap);
/* own */ wasmtime_error_t *wasmtime_linker_instantiate_pre(
    const wasmtime_linker_t *linker,
    const wasmtime_module_t *module,
    /* own */ wasmtime_instance_pre_t **out);
// Defines a module's exports. A command gets a new instance for each call, and a reactor is initialized now.
/* own */ wasmtime_error_t *wasmtime_linker_module(
    wasmtime_linker_t *linker,
    wasmtime_context_t *context,
    const char *name,
    size_t name_len,
    const wasmtime_module_t *module);
/* own */ wasmtime_linker_t *wasmtime_linker_new(const wasm_engine_t *engine);

/* own */ wasmtime_module_t *wasmtime_module_clone(const wasmtime_module_t *object);
void wasmtime_module_delete(/* own */ wasmtime_module_t *object);

// The bytes are trusted, as they may hold machine code.
/* own */ wasmtime_error_t *wasmtime_module_deserialize(
    const wasm_engine_t *engine,
    const uint8_t *bytes,
    size_t bytes_len,
    /* own */ wasmtime_module_t **out);
// The file is trusted, and must not change while the module exists.
/* own */ wasmtime_error_t *wasmtime_module_deserialize_file(
    const wasm_engine_t *engine,
    const char *file,
    /* own */ wasmtime_module_t **out);
void wasmtime_module_exports(const wasmtime_module_t *module, wasm_exporttype_vec_t *out);
// Always an empty range: a module's code grows as it runs, and lies in no one place.
void wasmtime_module_image_range(const wasmtime_module_t *module, void **start, void **end);
void wasmtime_module_imports(const wasmtime_module_t *module, wasm_importtype_vec_t *out);
// Validates a module in the binary format. Each function is compiled at its first call.
/* own */ wasmtime_error_t *wasmtime_module_new(
    const wasm_engine_t *engine,
    const uint8_t *binary,
    size_t binary_len,
    /* own */ wasmtime_module_t **out);
// Gives the module, validated and indexed but not compiled. `vm compile -o` writes one with its machine code.
/* own */ wasmtime_error_t *wasmtime_module_serialize(const wasmtime_module_t *module, wasm_byte_vec_t *out);
/* own */ wasmtime_error_t *wasmtime_module_validate(
    const wasm_engine_t *engine,
    const uint8_t *binary,
    size_t binary_len);

void wasmtime_guestprofiler_delete(/* own */ wasmtime_guestprofiler_t *object);

// Gives the profile as JSON.
/* own */ wasmtime_error_t *wasmtime_guestprofiler_finish(
    /* own */ wasmtime_guestprofiler_t *profiler,
    wasm_byte_vec_t *out);
/* own */ wasmtime_guestprofiler_t *wasmtime_guestprofiler_new(
    const wasm_engine_t *engine,
    const wasm_name_t *title,
    uint64_t interval_nanos,
    const wasmtime_guestprofiler_modules_t *modules,
    size_t modules_len);
// Call it from an epoch callback or a host function, with the processor time since the last sample.
void wasmtime_guestprofiler_sample(wasmtime_guestprofiler_t *profiler, const wasmtime_store_t *store, uint64_t nanos);

void wasmtime_store_delete(/* own */ wasmtime_store_t *object);

/* own */ wasmtime_error_t *wasmtime_context_gc(wasmtime_context_t *context);
void *wasmtime_context_get_data(const wasmtime_context_t *context);
/* own */ wasmtime_error_t *wasmtime_context_get_fuel(const wasmtime_context_t *context, uint64_t *fuel);
// The store's finalizer gets the new data, and is not run for the old.
void wasmtime_context_set_data(wasmtime_context_t *context, void *data);
void wasmtime_context_set_epoch_deadline(wasmtime_context_t *context, uint64_t ticks_beyond_current);
/* own */ wasmtime_error_t *wasmtime_context_set_fuel(wasmtime_context_t *context, uint64_t fuel);
wasmtime_context_t *wasmtime_store_context(wasmtime_store_t *store);
void wasmtime_store_epoch_deadline_callback(
    wasmtime_store_t *store,
    wasmtime_epoch_callback_t callback,
    void *data,
    wasm_finalizer_t finalizer);
// A negative limit leaves the default.
void wasmtime_store_limiter(
    wasmtime_store_t *store,
    int64_t memory_size,
    int64_t table_elements,
    int64_t instances,
    int64_t tables,
    int64_t memories);
/* own */ wasmtime_store_t *wasmtime_store_new(const wasm_engine_t *engine, void *data, wasm_finalizer_t finalizer);

// Turns the text of a module or a component into its binary form.
/* own */ wasmtime_error_t *wasmtime_wat2wasm(const char *text, size_t text_len, wasm_byte_vec_t *out);

/* own */ wasmtime_array_type_t *wasmtime_array_type_copy(const wasmtime_array_type_t *object);
void wasmtime_array_type_delete(/* own */ wasmtime_array_type_t *object);
/* own */ wasmtime_exn_type_t *wasmtime_exn_type_copy(const wasmtime_exn_type_t *object);
void wasmtime_exn_type_delete(/* own */ wasmtime_exn_type_t *object);
/* own */ wasmtime_struct_type_t *wasmtime_struct_type_copy(const wasmtime_struct_type_t *object);
void wasmtime_struct_type_delete(/* own */ wasmtime_struct_type_t *object);

void wasmtime_field_type_clone(const wasmtime_field_type_t *value, wasmtime_field_type_t *out);
void wasmtime_field_type_delete(wasmtime_field_type_t *value);
void wasmtime_storage_type_clone(const wasmtime_storage_type_t *value, wasmtime_storage_type_t *out);
void wasmtime_storage_type_delete(wasmtime_storage_type_t *value);

void wasmtime_array_type_element(const wasmtime_array_type_t *ty, wasmtime_field_type_t *out);
/* own */ wasmtime_array_type_t *wasmtime_array_type_new(
    const wasm_engine_t *engine,
    const wasmtime_field_type_t *field);
/* own */ wasmtime_error_t *wasmtime_exn_type_new(
    const wasm_engine_t *engine,
    const wasm_valtype_vec_t *params,
    /* own */ wasmtime_exn_type_t **out);
/* own */ wasm_tagtype_t *wasmtime_exn_type_tag_type(const wasmtime_exn_type_t *ty);
bool wasmtime_struct_type_field(const wasmtime_struct_type_t *ty, size_t index, wasmtime_field_type_t *out);
/* own */ wasmtime_struct_type_t *wasmtime_struct_type_new(
    const wasm_engine_t *engine,
    const wasmtime_field_type_t *fields,
    size_t fields_len);
size_t wasmtime_struct_type_num_fields(const wasmtime_struct_type_t *ty);

bool wasmtime_memorytype_is64(const wasm_memorytype_t *ty);
bool wasmtime_memorytype_isshared(const wasm_memorytype_t *ty);
bool wasmtime_memorytype_maximum(const wasm_memorytype_t *ty, uint64_t *out);
uint64_t wasmtime_memorytype_minimum(const wasm_memorytype_t *ty);
/* own */ wasmtime_error_t *wasmtime_memorytype_new(
    uint64_t min,
    bool has_max,
    uint64_t max,
    bool is_64,
    bool is_shared,
    uint8_t page_size_log2,
    /* own */ wasm_memorytype_t **out);
uint64_t wasmtime_memorytype_page_size(const wasm_memorytype_t *ty);
uint8_t wasmtime_memorytype_page_size_log2(const wasm_memorytype_t *ty);

void wasmtime_heaptype_clone(const wasmtime_heaptype_t *value, wasmtime_heaptype_t *out);
void wasmtime_heaptype_delete(wasmtime_heaptype_t *value);
void wasmtime_reftype_clone(const wasmtime_reftype_t *value, wasmtime_reftype_t *out);
void wasmtime_reftype_delete(wasmtime_reftype_t *value);
void wasmtime_valtype_clone(const wasmtime_valtype_t *value, wasmtime_valtype_t *out);
void wasmtime_valtype_delete(wasmtime_valtype_t *value);

void wasmtime_valtype_new(const wasm_valtype_t *ty, wasmtime_valtype_t *out);
// Only a reference to a concrete type of function needs the engine.
/* own */ wasm_valtype_t *wasmtime_valtype_to_wasm(const wasm_engine_t *engine, const wasmtime_valtype_t *ty);
bool wasmtime_wasm_valtype_equal(const wasm_valtype_t *a, const wasm_valtype_t *b);
/* own */ wasm_valtype_t *wasmtime_wasm_valtype_v128(void);

// `values` holds arguments of the right types, and has room for the results.
/* own */ wasmtime_error_t *wasmtime_func_call_unchecked(
    wasmtime_context_t *context,
    const wasmtime_func_t *func,
    wasmtime_val_raw_t *values,
    size_t values_len,
    wasm_trap_t **trap);
void wasmtime_func_from_raw(wasmtime_context_t *context, void *raw, wasmtime_func_t *out);
void wasmtime_func_new_unchecked(
    wasmtime_context_t *context,
    const wasm_functype_t *ty,
    wasmtime_func_unchecked_callback_t callback,
    void *env,
    wasm_finalizer_t finalizer,
    wasmtime_func_t *out);
void *wasmtime_func_to_raw(wasmtime_context_t *context, const wasmtime_func_t *func);
/* own */ wasmtime_error_t *wasmtime_linker_define_func_unchecked(
    wasmtime_linker_t *linker,
    const char *module,
    size_t module_len,
    const char *name,
    size_t name_len,
    const wasm_functype_t *ty,
    wasmtime_func_unchecked_callback_t callback,
    void *env,
    wasm_finalizer_t finalizer);

void wasmtime_anyref_from_raw(wasmtime_context_t *context, uint32_t raw, wasmtime_anyref_t *out);
uint32_t wasmtime_anyref_to_raw(wasmtime_context_t *context, const wasmtime_anyref_t *reference);
void wasmtime_exnref_from_raw(wasmtime_context_t *context, uint32_t raw, wasmtime_exnref_t *out);
uint32_t wasmtime_exnref_to_raw(wasmtime_context_t *context, const wasmtime_exnref_t *reference);
void wasmtime_externref_from_raw(wasmtime_context_t *context, uint32_t raw, wasmtime_externref_t *out);
uint32_t wasmtime_externref_to_raw(wasmtime_context_t *context, const wasmtime_externref_t *reference);

void wasmtime_val_clone(const wasmtime_val_t *value, wasmtime_val_t *out);
// A number or a function stays usable.
void wasmtime_val_unroot(wasmtime_val_t *value);

// Defines `wasi:http` alone, without the rest of WASI 0.2.
/* own */ wasmtime_error_t *wasmtime_component_linker_add_wasi_http(wasmtime_component_linker_t *linker);
/* own */ wasmtime_error_t *wasmtime_component_linker_add_wasi_http_async(wasmtime_component_linker_t *linker);
/* own */ wasmtime_error_t *wasmtime_component_linker_add_wasip2(wasmtime_component_linker_t *linker);
/* own */ wasmtime_error_t *wasmtime_component_linker_add_wasip2_async(wasmtime_component_linker_t *linker);
/* own */ wasmtime_error_t *wasmtime_context_set_wasi(wasmtime_context_t *context, /* own */ wasi_config_t *config);
// Grants HTTP requests to any host.
void wasmtime_context_set_wasi_http(wasmtime_context_t *context);
// Defines WASI preview 1.
/* own */ wasmtime_error_t *wasmtime_linker_define_wasi(wasmtime_linker_t *linker);

#define WASMTIME_NULLABLE(name, type)                                                           \
  static inline void wasmtime_##name##_set_null(type *reference) { reference->store_id = 0; }   \
  static inline bool wasmtime_##name##_is_null(const type *reference) { return !reference->store_id; }
WASMTIME_NULLABLE(funcref, wasmtime_func_t)
WASMTIME_NULLABLE(anyref, wasmtime_anyref_t)
WASMTIME_NULLABLE(arrayref, wasmtime_arrayref_t)
WASMTIME_NULLABLE(eqref, wasmtime_eqref_t)
WASMTIME_NULLABLE(exnref, wasmtime_exnref_t)
WASMTIME_NULLABLE(externref, wasmtime_externref_t)
WASMTIME_NULLABLE(structref, wasmtime_structref_t)
#undef WASMTIME_NULLABLE

#ifdef __cplusplus
}
#endif

#endif
