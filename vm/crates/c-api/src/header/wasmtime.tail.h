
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
