//! Runs `.wast` scripts, the format of the official test suite.
//!
//! ```
//! let mut store = mimeo::Store::new(&mimeo::Engine::default(), ());
//! let report = mimeo::script::run(&mut store, r#"
//!     (module (func (export "half") (param i32) (result i32) (i32.shr_s (local.get 0) (i32.const 1))))
//!     (assert_return (invoke "half" (i32.const 84)) (i32.const 42))
//!     (assert_return (invoke "half" (i32.const -1)) (i32.const 0))"#);
//! assert_eq!(report.passed, 1);
//! assert_eq!(report.failures[0].to_string(), "4:6: expected (i32.const 0), got (i32.const -1)");
//! ```

#[cfg(feature = "component")]
mod components;
mod names;
mod reversed;
mod runner;
mod spectest;
mod values;

use std::fmt;

use mimeo_core::Store;
use runner::{Runner, Verdict};
use wast::Wast;
use wast::lexer::{Lexer, TokenKind};
use wast::parser::{self, ParseBuffer};
use wast::token::Span;

/// How a script went.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// How many assertions held.
    pub passed: usize,
    /// The assertions that did not hold and the other commands that failed, or else the script's syntax error.
    pub failures: Vec<Remark>,
    /// The assertions that an older standard made and WebAssembly 3.0 reversed, each with that reason.
    pub skipped: Vec<Remark>,
}

/// What there is to say about one command of a script. It displays as `LINE:COLUMN: MESSAGE`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Remark {
    /// The command's line, counted from 1.
    pub line: usize,
    /// Its column in bytes, counted from 1.
    pub column: usize,
    /// For a failure, what was expected and what happened.
    pub message: String,
}

impl fmt::Display for Remark {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}: {}", self.line, self.column, self.message)
    }
}

/// Runs every command of `script` in `store`, going on after a failure.
pub fn run<T: 'static>(store: &mut Store<T>, script: &str) -> Report {
    let script = script.strip_prefix('\u{feff}').unwrap_or(script);
    let mut report = Report::default();
    if let Err(error) = run_commands(store, script, &mut report) {
        report.failures.push(Cursor::new(script).remark(error.span(), error.message()));
    }
    report
}

fn run_commands<T: 'static>(store: &mut Store<T>, script: &str, report: &mut Report) -> Result<(), wast::Error> {
    let at_start = |message| wast::Error::new(Span::from_offset(0), message);
    let mut lexer = Lexer::new(script);
    // Names may hold any character, and the suite tries those that change the direction of text.
    lexer.allow_confusing_unicode(true);
    let is_trivia = |kind| matches!(kind, TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment);
    if lexer.iter(0).all(|token| token.is_ok_and(|token| is_trivia(token.kind))) {
        return Err(at_start("the script is empty".to_owned()));
    }
    let tokens = ParseBuffer::new_with_lexer(lexer)?;
    let commands = parser::parse::<Wast<'_>>(&tokens)?.directives;
    let mut runner = Runner::new(store).map_err(|error| at_start(format!("cannot set up `spectest`: {error:#}")))?;
    let mut cursor = Cursor::new(script);
    for command in commands {
        let span = command.span();
        match runner.run(command) {
            Ok(Verdict::Done) => {}
            Ok(Verdict::Passed) => report.passed += 1,
            Ok(Verdict::Reversed(reason)) => report.skipped.push(cursor.remark(span, reason.to_owned())),
            Err(error) => report.failures.push(cursor.remark(span, format!("{error:#}"))),
        }
    }
    Ok(())
}

/// Finds the lines of rising offsets in one pass over the script.
struct Cursor<'a> {
    rest: &'a [u8],
    line: usize,
    line_start: usize,
}

impl<'a> Cursor<'a> {
    fn new(script: &'a str) -> Self {
        Self { rest: script.as_bytes(), line: 1, line_start: 0 }
    }

    fn remark(&mut self, span: Span, message: String) -> Remark {
        while let Some(end) = self.rest.iter().position(|&byte| byte == b'\n')
            && self.line_start + end < span.offset()
        {
            self.rest = &self.rest[end + 1..];
            self.line += 1;
            self.line_start += end + 1;
        }
        Remark { line: self.line, column: span.offset().saturating_sub(self.line_start) + 1, message }
    }
}
