//! `wasi:cli`: arguments, variables, exiting and the standard streams.

use mimeo_component::Resource;
use mimeo_core::Result;

use super::bindings::cli::{
    environment, exit, stderr, stdin, stdout, terminal_input, terminal_output, terminal_stderr, terminal_stdin,
    terminal_stdout,
};
use super::io::{FileStream, Position};
use super::{DynInputStream, DynOutputStream};
use crate::host::{Direction, Object};
use crate::{I32Exit, WasiCtxView};

/// The resource `terminal-input`.
pub struct TerminalInput;
/// The resource `terminal-output`.
pub struct TerminalOutput;

/// A component's strings are Unicode.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl environment::Host for WasiCtxView<'_> {
    fn get_arguments(&mut self) -> Result<Vec<String>> {
        Ok(self.ctx.arguments.iter().map(|argument| text(argument)).collect())
    }

    fn get_environment(&mut self) -> Result<Vec<(String, String)>> {
        Ok(self.ctx.environment.iter().map(|(name, value)| (text(name), text(value))).collect())
    }

    fn initial_cwd(&mut self) -> Result<Option<String>> {
        Ok(self.ctx.working_directory.clone())
    }
}

impl exit::Host for WasiCtxView<'_> {
    fn exit(&mut self, status: std::result::Result<(), ()>) -> Result<()> {
        self.exit_with_code(status.is_err().into())
    }

    fn exit_with_code(&mut self, status: u8) -> Result<()> {
        Err(I32Exit(status.into()).into())
    }
}

impl WasiCtxView<'_> {
    pub(crate) fn standard_stream(&self, object: &Object, direction: Direction) -> Box<FileStream> {
        Box::new(FileStream::new(object.clone(), (direction, Position::Shared), self.ctx.deterministic, None))
    }

    fn terminal<T: Send + 'static>(&mut self, is_terminal: bool, terminal: T) -> Result<Option<Resource<T>>> {
        Ok(is_terminal.then(|| self.table.push(terminal)).transpose()?)
    }
}

impl stdin::Host for WasiCtxView<'_> {
    fn get_stdin(&mut self) -> Result<Resource<DynInputStream>> {
        let stream: DynInputStream = self.standard_stream(&self.ctx.preopens.stdin, Direction::Read);
        Ok(self.table.push(stream)?)
    }
}

impl stdout::Host for WasiCtxView<'_> {
    fn get_stdout(&mut self) -> Result<Resource<DynOutputStream>> {
        let stream: DynOutputStream = self.standard_stream(&self.ctx.preopens.stdout, Direction::Write);
        Ok(self.table.push(stream)?)
    }
}

impl stderr::Host for WasiCtxView<'_> {
    fn get_stderr(&mut self) -> Result<Resource<DynOutputStream>> {
        let mut stream = self.standard_stream(&self.ctx.preopens.stderr, Direction::Write);
        stream.is_stderr = true;
        Ok(self.table.push(stream as DynOutputStream)?)
    }
}

impl terminal_stdin::Host for WasiCtxView<'_> {
    fn get_terminal_stdin(&mut self) -> Result<Option<Resource<TerminalInput>>> {
        self.terminal(self.ctx.preopens.stdin.is_terminal(), TerminalInput)
    }
}

impl terminal_stdout::Host for WasiCtxView<'_> {
    fn get_terminal_stdout(&mut self) -> Result<Option<Resource<TerminalOutput>>> {
        self.terminal(self.ctx.preopens.stdout.is_terminal(), TerminalOutput)
    }
}

impl terminal_stderr::Host for WasiCtxView<'_> {
    fn get_terminal_stderr(&mut self) -> Result<Option<Resource<TerminalOutput>>> {
        self.terminal(self.ctx.preopens.stderr.is_terminal(), TerminalOutput)
    }
}

impl terminal_input::Host for WasiCtxView<'_> {}

impl terminal_input::HostTerminalInput for WasiCtxView<'_> {
    fn drop(&mut self, terminal: Resource<TerminalInput>) -> Result<()> {
        self.discard(terminal)
    }
}

impl terminal_output::Host for WasiCtxView<'_> {}

impl terminal_output::HostTerminalOutput for WasiCtxView<'_> {
    fn drop(&mut self, terminal: Resource<TerminalOutput>) -> Result<()> {
        self.discard(terminal)
    }
}
