// Components are declared with all the rest.
#include <wasmtime.h>
