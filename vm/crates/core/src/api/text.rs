//! Reads the text format, and says where in the text a fault or an instruction lies.

use std::path::Path;

use mimeo_module::source_map::{LazySourceMap, SourceMap, SourcePlace};
use mimeo_module::{InvalidModule, MAX_MODULE_SIZE, ModuleOffset};
use wasmparser::{FunctionBody, Parser, Payload, SectionLimited};
use wast::Wat;
use wast::core::{Func, FuncKind, ModuleField, ModuleKind};
use wast::lexer::{Lexer, TokenKind};
use wast::parser::{self, ParseBuffer};
use wast::token::Span;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A module's source, without its byte order mark.
pub(super) struct Text<'a>(&'a str);

impl<'a> Text<'a> {
    /// Gives nothing for bytes that the binary decoder should take, if only to explain what is wrong with them.
    pub fn recognize(bytes: &'a [u8]) -> Result<Option<Self>, InvalidModule> {
        if matches!(bytes.first(), None | Some(0)) || bytes.len() > MAX_MODULE_SIZE {
            return Ok(None);
        }
        let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
        match str::from_utf8(bytes) {
            Ok(text) => Ok(Some(Self(text))),
            Err(_) if matches!(bytes.trim_ascii_start(), [b'(' | b';', ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => {
                let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
                Err(Self(valid).fault(Span::from_offset(valid.len()), "the text is not UTF-8"))
            }
            Err(_) => Ok(None),
        }
    }

    /// Whether it begins as a component does.
    pub fn is_component(&self) -> bool {
        let is_trivia = |kind| matches!(kind, TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment);
        let mut lexer = Lexer::new(self.0);
        let tokens = lexer.allow_confusing_unicode(true).iter(0).map_while(Result::ok);
        tokens.filter(|token| !is_trivia(token.kind)).take(2).map(|token| token.src(self.0)).eq(["(", "component"])
    }

    /// The binary form.
    pub fn assemble(&self) -> Result<Vec<u8>, InvalidModule> {
        let assemble = || parser::parse::<Wat<'_>>(&self.tokens()?)?.encode();
        assemble().map_err(|error| self.fault(error.span(), error.message()))
    }

    /// Adds a line and a column to a fault that was found in the binary form, if it can be traced to one.
    pub fn locate(&self, error: InvalidModule) -> InvalidModule {
        match self.origin(error.offset()) {
            Some(span) => self.place(error, span),
            None => error,
        }
    }

    /// The line of each instruction, for a text that has come from `path`.
    pub fn source_map(&self, path: &Path) -> LazySourceMap {
        let (text, files) = (self.0.to_owned(), vec![path.display().to_string()]);
        LazySourceMap::new(Box::new(move || SourceMap { files, rows: Text(&text).rows().unwrap_or_default() }))
    }

    fn rows(&self) -> Option<Vec<(ModuleOffset, Option<SourcePlace>)>> {
        let mut tokens = self.tokens().ok()?;
        tokens.track_instr_spans(true);
        let Wat::Module(mut module) = parser::parse(&tokens).ok()? else { return None };
        let binary = module.encode().ok()?;
        let ModuleKind::Text(fields) = &module.kind else { return None };
        let line_starts: Vec<_> = [0].into_iter().chain(self.0.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let row = |offset: u64, span: Span| {
            let line = line_starts.partition_point(|&start| start <= span.offset());
            let column = (span.offset() - line_starts[line - 1] + 1) as u32;
            (ModuleOffset(offset as u32), Some(SourcePlace { file: 0, line: line as u32, column }))
        };
        let bodies = Parser::new(0).parse_all(&binary).map_while(Result::ok);
        let bodies =
            bodies.filter_map(|payload| if let Payload::CodeSectionEntry(body) = payload { Some(body) } else { None });
        let mut rows = Vec::new();
        for (body, func) in bodies.zip(functions(fields)) {
            let FuncKind::Inline { expression, .. } = &func.kind else { return None };
            rows.push(row(body.range().start, func.span));
            let operators = body.get_operators_reader().ok()?.into_iter_with_offsets().map_while(Result::ok);
            rows.extend(operators.zip(expression.instr_spans.as_ref()?).map(|((_, offset), &span)| row(offset, span)));
        }
        Some(rows)
    }

    fn tokens(&self) -> Result<ParseBuffer<'a>, wast::Error> {
        let mut lexer = Lexer::new(self.0);
        // The standard allows any character in a name or a comment.
        lexer.allow_confusing_unicode(true);
        ParseBuffer::new_with_lexer(lexer)
    }

    fn fault(&self, span: Span, cause: impl Into<String>) -> InvalidModule {
        self.place(InvalidModule::new(span.offset() as u64, cause), span)
    }

    fn place(&self, error: InvalidModule, span: Span) -> InvalidModule {
        let before = &self.0[..self.0.floor_char_boundary(span.offset())];
        let column = before.chars().rev().take_while(|&letter| letter != '\n').count();
        error.in_text(before.matches('\n').count() + 1, column + 1)
    }

    /// The instruction or field that was encoded at `offset`. Parsing again spares valid modules the bookkeeping.
    fn origin(&self, offset: u64) -> Option<Span> {
        let mut tokens = self.tokens().ok()?;
        tokens.track_instr_spans(true);
        let Wat::Module(mut module) = parser::parse(&tokens).ok()? else { return None };
        let binary = module.encode().ok()?;
        let ModuleKind::Text(fields) = &module.kind else { return None };

        macro_rules! field_at {
            ($section:expr, $kind:ident) => {{
                let spans = fields.iter().filter_map(|field| match field {
                    ModuleField::$kind(field) => Some(field.span),
                    _ => None,
                });
                item_at($section, offset, spans)
            }};
        }
        let mut functions = functions(fields);
        Parser::new(0).parse_all(&binary).map_while(Result::ok).find_map(|payload| match payload {
            Payload::CodeSectionEntry(body) => instruction_at(&body, offset, functions.next()?),
            Payload::FunctionSection(section) => field_at!(section, Func),
            Payload::ImportSection(section) => field_at!(section, Import),
            Payload::TableSection(section) => field_at!(section, Table),
            Payload::MemorySection(section) => field_at!(section, Memory),
            Payload::TagSection(section) => field_at!(section, Tag),
            Payload::GlobalSection(section) => field_at!(section, Global),
            Payload::ExportSection(section) => field_at!(section, Export),
            Payload::ElementSection(section) => field_at!(section, Elem),
            Payload::DataSection(section) => field_at!(section, Data),
            _ => None,
        })
    }
}

fn functions<'a, 'b>(fields: &'a [ModuleField<'b>]) -> impl Iterator<Item = &'a Func<'b>> {
    fields.iter().filter_map(|field| if let ModuleField::Func(func) = field { Some(func) } else { None })
}

/// The span of the section's item that holds `offset`, given the spans of all its items.
fn item_at<'a, T: wasmparser::FromReader<'a>>(
    section: SectionLimited<'a, T>,
    offset: u64,
    spans: impl Iterator<Item = Span>,
) -> Option<Span> {
    if !section.range().contains(&offset) {
        return None;
    }
    let starts = section.into_iter_with_offsets().map_while(Result::ok).map(|(start, _)| start);
    starts.take_while(|&start| start <= offset).zip(spans).last().map(|(_, span)| span)
}

/// A function's locals and its final `end` have no span of their own, so they get the function's.
fn instruction_at(body: &FunctionBody<'_>, offset: u64, func: &Func<'_>) -> Option<Span> {
    let FuncKind::Inline { expression, .. } = &func.kind else { return None };
    if !body.range().contains(&offset) {
        return None;
    }
    let operators = body.get_operators_reader().ok()?.into_iter_with_offsets().map_while(Result::ok);
    let index = operators.take_while(|&(_, start)| start <= offset).count().checked_sub(1);
    Some(index.and_then(|index| expression.instr_spans.as_ref()?.get(index).copied()).unwrap_or(func.span))
}
