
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
