//! What a store's guests are granted through WASI.

use std::ffi::{OsStr, c_char, c_uchar, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use hyper::{Request, Response};
use mimeo::http::{self, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView};
use mimeo::wasi::p1::{self, WasiP1Ctx};
use mimeo::wasi::{FsPerms, MemoryInputPipe, WasiCtxBuilder, WasiCtxView, WasiView, p2};

use crate::boundary::{Env, Own, Status};
use crate::component::wasmtime_component_linker_t;
use crate::linker::wasmtime_linker_t;
use crate::module::path;
use crate::store::Data;
use crate::vector::wasm_byte_vec_t;

type wasi_config_t = WasiCtxBuilder;

boxed! { wasi_config_t: wasi_config [_delete]; }

/// A store that was given no configuration grants nothing.
#[derive(Default)]
pub struct Wasi {
    context: Option<WasiP1Ctx>,
    http: Option<WasiHttpCtx>,
    requests: Requests,
}

fn context_of(context: &mut Option<WasiP1Ctx>) -> &mut WasiP1Ctx {
    context.get_or_insert_with(|| WasiCtxBuilder::new().build_p1())
}

impl WasiView for Data {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        context_of(&mut self.wasi.context).ctx()
    }
}

impl WasiHttpView for Data {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let Wasi { context, http, requests } = &mut self.wasi;
        WasiHttpCtxView { ctx: http.get_or_insert_default(), table: context_of(context).ctx().table, hooks: requests }
    }
}

#[derive(Default)]
enum Requests {
    #[default]
    Denied,
    Granted,
}

type Boxed<T> = Box<dyn Future<Output = http::Result<T>> + Send>;

impl WasiHttpHooks for Requests {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        consumed: Boxed<()>,
    ) -> Boxed<(Response<WasiBody>, Boxed<()>)> {
        match self {
            Self::Denied => Box::new(async { Err(http::Error::HttpRequestDenied) }),
            Self::Granted => http::default_hooks().send_request(request, options, consumed),
        }
    }
}

callbacks! {
    /// Gives the number of bytes that it has taken, or an `errno` negated.
    wasi_write_callback_t(data: *mut c_void, bytes: *const c_uchar, len: usize) -> isize;
}

struct HostOutput {
    write: wasi_write_callback_t,
    env: Env,
}

impl Write for HostOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let answer = (self.write)(self.env.data(), bytes.as_ptr(), bytes.len());
        match usize::try_from(answer) {
            Ok(taken) => Ok(taken.min(bytes.len())),
            Err(_) => Err(io::Error::from_raw_os_error(answer.unsigned_abs().try_into().unwrap_or(i32::MAX))),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// # Safety
/// `list` must lead to `len` pointers, each null or leading to text that ends in a null byte.
unsafe fn strings<'a>(list: *mut *const c_char, len: usize) -> Result<Vec<&'a OsStr>> {
    c_array!(list, len, list).iter().map(|&text| Ok(OsStr::from_bytes(c_string!(text).to_bytes()))).collect()
}

export!(
    /// It grants nothing at first: no argument, variable, stream, directory or address.
    fn wasi_config_new() -> Own<wasi_config_t> {
        WasiCtxBuilder::new()
    }

    fn wasi_config_set_argv(config: &mut wasi_config_t, len: usize, arguments: *mut *const c_char) -> bool {
        // SAFETY: C lends them.
        config.args(&unsafe { strings(arguments, len) }?);
        true
    }

    fn wasi_config_set_env(
        config: &mut wasi_config_t,
        len: usize,
        names: *mut *const c_char,
        values: *mut *const c_char,
    ) -> bool {
        // SAFETY: C lends them.
        let (names, values) = unsafe { (strings(names, len)?, strings(values, len)?) };
        config.envs(&names.into_iter().zip(values).collect::<Vec<_>>());
        true
    }

    fn wasi_config_allow_ip_name_lookup(config: &mut wasi_config_t, enable: bool) {
        config.allow_ip_name_lookup(enable);
    }

    /// False if the file cannot be opened.
    fn wasi_config_set_stdin_file(config: &mut wasi_config_t, file: &CStr) -> bool {
        File::open(path(file)).map(|file| config.stdin(file)).is_ok()
    }

    /// Takes the contents of the vector.
    fn wasi_config_set_stdin_bytes(config: &mut wasi_config_t, bytes: &mut wasm_byte_vec_t) {
        config.stdin(MemoryInputPipe::new(std::mem::take(bytes).into_vec()));
    }

    /// False if the directory cannot be opened.
    fn wasi_config_preopen_dir(
        config: &mut wasi_config_t,
        host_path: &CStr,
        guest_path: &CStr,
        is_writable: bool,
    ) -> bool {
        let permissions = if is_writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
        guest_path.to_str().is_ok_and(|name| config.preopened_dir(path(host_path), name, permissions).is_ok())
    }

    fn wasmtime_context_set_wasi(context: Context, config: Own<wasi_config_t>) -> Status {
        context.data_mut().wasi.context = Some(config.take()?.build_p1())
    }

    /// Grants HTTP requests to any host.
    fn wasmtime_context_set_wasi_http(context: Context) {
        context.data_mut().wasi.requests = Requests::Granted
    }

    /// Defines WASI preview 1.
    fn wasmtime_linker_define_wasi(linker: &mut wasmtime_linker_t) -> Status {
        p1::add_to_linker_sync(linker, |data| context_of(&mut data.wasi.context))?
    }

    fn wasmtime_component_linker_add_wasip2(linker: &mut wasmtime_component_linker_t) -> Status {
        p2::add_to_linker_sync(linker)?
    }

    fn wasmtime_component_linker_add_wasip2_async(linker: &mut wasmtime_component_linker_t) -> Status {
        p2::add_to_linker_async(linker)?
    }

    /// Defines `wasi:http` alone, without the rest of WASI 0.2.
    fn wasmtime_component_linker_add_wasi_http(linker: &mut wasmtime_component_linker_t) -> Status {
        http::p2::add_only_http_to_linker_sync(linker)?
    }

    fn wasmtime_component_linker_add_wasi_http_async(linker: &mut wasmtime_component_linker_t) -> Status {
        http::p2::add_only_http_to_linker_async(linker)?
    }
);

macro_rules! inherited {
    ($($name:ident => $method:ident,)*) => {
        export! { $(fn [wasi_config_inherit_ $name](config: &mut wasi_config_t) { config.$method(); })* }
    };
}
inherited! {
    argv => inherit_args,
    env => inherit_env,
    stdin => inherit_stdin,
    stdout => inherit_stdout,
    stderr => inherit_stderr,
    network => inherit_network,
}

macro_rules! outputs {
    ($($stream:ident)*) => {$(
        export! {
            /// Makes or empties the file. False if it cannot.
            fn [wasi_config_set_ $stream _file](config: &mut wasi_config_t, file: &CStr) -> bool {
                File::create(path(file)).map(|file| config.$stream(file)).is_ok()
            }

            fn [wasi_config_set_ $stream _custom](
                config: &mut wasi_config_t,
                write: Required<wasi_write_callback_t>,
                data: Env,
            ) {
                config.$stream(HostOutput { write, env: data });
            }
        }
    )*};
}
outputs!(stdout stderr);
