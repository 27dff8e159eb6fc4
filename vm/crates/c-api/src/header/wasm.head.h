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
