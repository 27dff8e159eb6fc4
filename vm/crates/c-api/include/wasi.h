// Generated from Mimeo's source by `tools/check-c-api headers`. Do not edit.
//
// `own` marks a pointer whose target changes hands. All others are borrowed, and what is written to an `out`
// belongs to the caller.

#ifndef WASI_H
#define WASI_H

#include <wasm.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct wasi_config_t wasi_config_t;

// Gives the number of bytes that it has taken, or an `errno` negated.
typedef ptrdiff_t (*wasi_write_callback_t)(void *data, const unsigned char *bytes, size_t len);

void wasi_config_delete(/* own */ wasi_config_t *object);

void wasi_config_allow_ip_name_lookup(wasi_config_t *config, bool enable);
// It grants nothing at first: no argument, variable, stream, directory or address.
/* own */ wasi_config_t *wasi_config_new(void);
// False if the directory cannot be opened.
bool wasi_config_preopen_dir(wasi_config_t *config, const char *host_path, const char *guest_path, bool is_writable);
bool wasi_config_set_argv(wasi_config_t *config, size_t len, const char **arguments);
bool wasi_config_set_env(wasi_config_t *config, size_t len, const char **names, const char **values);
// Takes the contents of the vector.
void wasi_config_set_stdin_bytes(wasi_config_t *config, wasm_byte_vec_t *bytes);
// False if the file cannot be opened.
bool wasi_config_set_stdin_file(wasi_config_t *config, const char *file);

void wasi_config_inherit_argv(wasi_config_t *config);
void wasi_config_inherit_env(wasi_config_t *config);
void wasi_config_inherit_network(wasi_config_t *config);
void wasi_config_inherit_stderr(wasi_config_t *config);
void wasi_config_inherit_stdin(wasi_config_t *config);
void wasi_config_inherit_stdout(wasi_config_t *config);

void wasi_config_set_stderr_custom(
    wasi_config_t *config,
    wasi_write_callback_t write,
    void *data,
    wasm_finalizer_t finalizer);
// Makes or empties the file. False if it cannot.
bool wasi_config_set_stderr_file(wasi_config_t *config, const char *file);
void wasi_config_set_stdout_custom(
    wasi_config_t *config,
    wasi_write_callback_t write,
    void *data,
    wasm_finalizer_t finalizer);
// Makes or empties the file. False if it cannot.
bool wasi_config_set_stdout_file(wasi_config_t *config, const char *file);

#ifdef __cplusplus
}
#endif

#endif
