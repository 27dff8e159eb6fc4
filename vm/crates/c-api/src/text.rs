//! The text format, as Wasmtime 48 reads it.

use wast::lexer::{Lexer, Token, TokenKind};
use wast::parser::{self, ParseBuffer};

use crate::boundary::Status;
use crate::vector::wasm_byte_vec_t;

fn lexer(text: &str) -> Lexer<'_> {
    let mut lexer = Lexer::new(text);
    // The standard allows any character in a name or a comment.
    lexer.allow_confusing_unicode(true);
    lexer
}

fn assemble(text: &str) -> Result<Vec<u8>, wast::Error> {
    let binary =
        ParseBuffer::new_with_lexer(lexer(text)).and_then(|tokens| parser::parse::<wast::Wat<'_>>(&tokens)?.encode());
    binary.map_err(|mut error| {
        error.set_text(text);
        error
    })
}

/// Adds `core` to the references in a component's canonical options, which older text has without.
///
/// `wast` takes that text only if a variable of the environment says so, and a library must not set one.
fn modernize(text: &str) -> String {
    let is_trivia = |kind| matches!(kind, TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment);
    let tokens: Vec<_> = lexer(text).iter(0).map_while(Result::ok).filter(|token| !is_trivia(token.kind)).collect();
    let (mut heads, mut insertions) = (Vec::new(), Vec::new());
    for (index, token) in tokens.iter().enumerate() {
        match (token.kind, &tokens[index + 1..]) {
            (TokenKind::RParen, _) => _ = heads.pop(),
            (TokenKind::LParen, [head, rest @ ..]) => {
                match (heads.last().copied(), head.src(text), rest) {
                    (Some("realloc" | "post-return" | "callback" | "dtor"), "func", _)
                    | (Some("canon"), "table", _) => {
                        insertions.push((head.offset, "core "));
                    }
                    (Some("canon"), "memory", [instance, name @ Token { kind: TokenKind::String, .. }, ..]) => {
                        insertions.extend([(instance.offset, "(core memory "), (name.offset + name.len as usize, ")")]);
                    }
                    _ => {}
                }
                heads.push(head.src(text));
            }
            _ => {}
        }
    }
    insertions.sort_by_key(|insertion| insertion.0);
    let (mut modern, mut copied) = (String::new(), 0);
    for (offset, inserted) in insertions {
        modern.extend([&text[copied..offset], inserted]);
        copied = offset;
    }
    modern + &text[copied..]
}

export!(
    /// Turns the text of a module or a component into its binary form.
    fn wasmtime_wat2wasm(text: &str, out: Out<wasm_byte_vec_t>) -> Status {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        out.set(assemble(text).or_else(|_| assemble(&modernize(text)))?)
    }
);

#[test]
fn older_references_get_their_core_and_others_stay() {
    let stays = r#"(export "m" (memory $i "m")) (canon lower (func $f) (memory 0) (realloc (core func 1)))"#;
    assert_eq!(modernize(stays), stays);
    assert_eq!(
        modernize(r#"(canon lower (func $f) (memory $i "m") (realloc (;c;) (func $i "r")))"#),
        r#"(canon lower (func $f) (memory (core memory $i "m")) (realloc (;c;) (core func $i "r")))"#
    );
}
