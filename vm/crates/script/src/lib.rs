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
mod threads;
mod values;

use std::fmt;

use mimeo_core::{Result, Store};
use runner::{Runner, Verdict};
use threads::Threads;
use wast::lexer::{Lexer, TokenKind};
use wast::parser::{self, ParseBuffer};
use wast::token::Span;
use wast::{Wast, WastDirective};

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

impl Report {
    fn add(&mut self, other: Self) {
        self.passed += other.passed;
        self.failures.extend(other.failures);
        self.skipped.extend(other.skipped);
    }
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
///
/// A `thread` command counts as a failure, as it would escape the limits of `store`: see [`run_with_threads`].
pub fn run<T: 'static>(store: &mut Store<T>, script: &str) -> Report {
    Script::new(script, None).run_whole(store)
}

/// The same, but a `thread` command starts a thread, in a store of the same engine that `new_store` makes.
///
/// It returns when every thread has ended.
pub fn run_with_threads<T: 'static>(
    store: &mut Store<T>,
    script: &str,
    new_store: impl Fn() -> Result<Store<T>> + Sync,
) -> Report {
    Script::new(script, Some(&new_store)).run_whole(store)
}

/// Like [`run_with_threads`], but any trap satisfies an assertion that expects one.
pub fn run_ignoring_messages<T: 'static>(
    store: &mut Store<T>,
    script: &str,
    new_store: impl Fn() -> Result<Store<T>> + Sync,
) -> Report {
    Script { compares_messages: false, ..Script::new(script, Some(&new_store)) }.run_whole(store)
}

type NewStore<'a, T> = &'a (dyn Fn() -> Result<Store<T>> + Sync);

/// What the threads of a script have in common.
struct Script<'a, T: 'static> {
    text: &'a str,
    new_store: Option<NewStore<'a, T>>,
    compares_messages: bool,
}

impl<'a, T> Script<'a, T> {
    fn new(text: &'a str, new_store: Option<NewStore<'a, T>>) -> Self {
        Self { text: text.strip_prefix('\u{feff}').unwrap_or(text), new_store, compares_messages: true }
    }

    fn run_whole(&self, store: &mut Store<T>) -> Report {
        let mut report = self.parse_and_run(store).unwrap_or_else(|error| self.failure(error.span(), error.message()));
        for remarks in [&mut report.failures, &mut report.skipped] {
            remarks.sort_by_key(|remark| (remark.line, remark.column));
        }
        report
    }

    fn parse_and_run(&self, store: &mut Store<T>) -> Result<Report, wast::Error> {
        let at_start = |message| wast::Error::new(Span::from_offset(0), message);
        let mut lexer = Lexer::new(self.text);
        // Names may hold any character, and the suite tries those that change the direction of text.
        lexer.allow_confusing_unicode(true);
        let is_trivia = |kind| matches!(kind, TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment);
        if lexer.iter(0).all(|token| token.is_ok_and(|token| is_trivia(token.kind))) {
            return Err(at_start("the script is empty".to_owned()));
        }
        let tokens = ParseBuffer::new_with_lexer(lexer)?;
        let commands = parser::parse::<Wast<'_>>(&tokens)?.directives;
        let mut runner =
            Runner::new(store).map_err(|error| at_start(format!("cannot set up `spectest`: {error:#}")))?;
        Ok(self.run(&mut runner, commands))
    }

    /// Runs the commands of one thread, and waits for the threads that they start.
    fn run(&self, runner: &mut Runner<'_, T>, commands: Vec<WastDirective<'_>>) -> Report {
        let (mut report, mut cursor) = (Report::default(), Cursor::new(self.text));
        std::thread::scope(|scope| {
            let mut threads = Threads::new(scope);
            for mut command in commands {
                if let WastDirective::AssertTrap { message, .. } | WastDirective::AssertExhaustion { message, .. } =
                    &mut command
                    && !self.compares_messages
                {
                    *message = "";
                }
                let span = command.span();
                let outcome = match command {
                    WastDirective::Thread(thread) => threads.start(thread, runner, self).map(|()| Verdict::Done),
                    WastDirective::Wait { thread, .. } => threads.wait(thread).map(|other| {
                        report.add(other);
                        Verdict::Done
                    }),
                    command => runner.run(command),
                };
                match outcome {
                    Ok(Verdict::Done) => {}
                    Ok(Verdict::Passed) => report.passed += 1,
                    Ok(Verdict::Reversed(reason)) => report.skipped.push(cursor.remark(span, reason.to_owned())),
                    Err(error) => report.failures.push(cursor.remark(span, format!("{error:#}"))),
                }
            }
            threads.wait_for_all().for_each(|other| report.add(other));
        });
        report
    }

    fn failure(&self, span: Span, message: String) -> Report {
        Report { failures: vec![Cursor::new(self.text).remark(span, message)], ..Report::default() }
    }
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
