//! `wasi:cli`: arguments, variables, exiting and the standard streams.

use mimeo_component::{Access, Resource, StreamReader};
use mimeo_core::Result;

use super::bindings::cli::types::{self, ErrorCode};
use super::bindings::cli::{
    environment, exit, stderr, stdin, stdout, terminal_input, terminal_output, terminal_stderr, terminal_stdin,
    terminal_stdout,
};
use super::pipes::{Ending, FilePipe, read_from, write_to};
use super::{as_in_p2, package};
use crate::context::Preopens;
use crate::host::{Direction, Error, Object};
use crate::p2::bindings::cli as p2;
pub use crate::p2::cli::{TerminalInput, TerminalOutput};
use crate::{HasWasi, WasiCtxView};

package! {
    cli: environment, exit, stderr, stdin, stdout, terminal_input, terminal_output, terminal_stderr, terminal_stdin,
    terminal_stdout, types
}

impl From<Error> for ErrorCode {
    fn from(error: Error) -> Self {
        match error {
            Error::IllegalSequence => Self::IllegalByteSequence,
            Error::Pipe => Self::Pipe,
            _ => Self::Io,
        }
    }
}

impl environment::Host for WasiCtxView<'_> {
    as_in_p2! { p2::environment::Host;
        get_arguments() -> Vec<String> = get_arguments;
        get_environment() -> Vec<(String, String)> = get_environment;
        get_initial_cwd() -> Option<String> = initial_cwd;
    }
}

impl exit::Host for WasiCtxView<'_> {
    as_in_p2! { p2::exit::Host;
        exit(status: Result<(), ()>) -> () = exit;
        exit_with_code(status: u8) -> () = exit_with_code;
    }
}

fn standard(view: &WasiCtxView<'_>, which: fn(&Preopens) -> &Object, direction: Direction) -> FilePipe {
    FilePipe::new(view.standard_stream(which(&view.ctx.preopens), direction), view.ctx)
}

impl<T> stdin::HostWithStore<T> for HasWasi {
    fn read_via_stream(mut host: Access<'_, T, Self>) -> Result<(StreamReader<u8>, Ending<ErrorCode>)> {
        let pipe = standard(&host.get(), |all| &all.stdin, Direction::Read);
        read_from(host, Ok(pipe))
    }
}

impl<T> stdout::HostWithStore<T> for HasWasi {
    fn write_via_stream(mut host: Access<'_, T, Self>, data: StreamReader<u8>) -> Result<Ending<ErrorCode>> {
        let pipe = standard(&host.get(), |all| &all.stdout, Direction::Write);
        write_to(host, data, Ok(pipe))
    }
}

impl<T> stderr::HostWithStore<T> for HasWasi {
    fn write_via_stream(mut host: Access<'_, T, Self>, data: StreamReader<u8>) -> Result<Ending<ErrorCode>> {
        let pipe = standard(&host.get(), |all| &all.stderr, Direction::Write);
        write_to(host, data, Ok(pipe))
    }
}

impl types::Host for WasiCtxView<'_> {}
impl stdin::Host for WasiCtxView<'_> {}
impl stdout::Host for WasiCtxView<'_> {}
impl stderr::Host for WasiCtxView<'_> {}
impl terminal_input::Host for WasiCtxView<'_> {}
impl terminal_output::Host for WasiCtxView<'_> {}

impl terminal_stdin::Host for WasiCtxView<'_> {
    as_in_p2!(p2::terminal_stdin::Host; get_terminal_stdin() -> Option<Resource<TerminalInput>> = get_terminal_stdin;);
}

impl terminal_stdout::Host for WasiCtxView<'_> {
    as_in_p2!(p2::terminal_stdout::Host; get_terminal_stdout() -> Option<Resource<TerminalOutput>> = get_terminal_stdout;);
}

impl terminal_stderr::Host for WasiCtxView<'_> {
    as_in_p2!(p2::terminal_stderr::Host; get_terminal_stderr() -> Option<Resource<TerminalOutput>> = get_terminal_stderr;);
}

impl terminal_input::HostTerminalInput for WasiCtxView<'_> {
    as_in_p2!(p2::terminal_input::HostTerminalInput; drop(terminal: Resource<TerminalInput>) -> () = drop;);
}

impl terminal_output::HostTerminalOutput for WasiCtxView<'_> {
    as_in_p2!(p2::terminal_output::HostTerminalOutput; drop(terminal: Resource<TerminalOutput>) -> () = drop;);
}
