//! Turns the names that a module supplies into text for people.

use crate::{FuncIndex, Module};

/// A longer name is cut, so that a hostile module cannot flood a log through one.
const MAX_NAME_CHARS: usize = 400;
/// A longer name is not demangled, which could take time and memory out of all proportion.
const MAX_MANGLED_BYTES: usize = 4096;

/// The demangled name of a function, or `func[INDEX]` if it has none.
pub fn function_name(module: &Module, func: FuncIndex) -> String {
    module.func_name(func).filter(|name| !name.is_empty()).map_or_else(|| format!("func[{}]", func.0), readable)
}

/// Demangles a Rust or C++ name, and makes any name safe to print.
pub fn readable(name: &str) -> String {
    printable(demangle(name).as_deref().unwrap_or(name))
}

/// Escapes what could start a new line or command a terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::new();
    for (count, letter) in text.chars().enumerate() {
        match letter {
            _ if count == MAX_NAME_CHARS => return safe + "...",
            _ if letter.is_control() => safe.extend(letter.escape_default()),
            _ => safe.push(letter),
        }
    }
    safe
}

fn demangle(name: &str) -> Option<String> {
    if name.len() > MAX_MANGLED_BYTES {
        return None;
    }
    // This is how clang names a `main` that takes arguments.
    if name == "__main_argc_argv" {
        return Some("main".to_owned());
    }
    if let Ok(rust) = rustc_demangle::try_demangle(name) {
        return Some(format!("{rust:#}"));
    }
    // Without this test a name such as `f` would be read as a mangled type.
    let symbol = cpp_demangle::Symbol::new(name.starts_with("_Z").then_some(name)?).ok()?;
    let mut text = Bounded(String::new());
    let outcome = symbol.structured_demangle(&mut text, &Default::default());
    (outcome.is_ok() || text.is_full()).then_some(text.0)
}

/// Stops a demangler, whose back references can double its output at each step.
struct Bounded(String);

impl Bounded {
    fn is_full(&self) -> bool {
        self.0.len() > MAX_MANGLED_BYTES
    }
}

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.is_full() { Err(std::fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rust_and_cpp_names_are_demangled_and_others_kept() {
        assert_eq!(readable("_ZN4core9panicking5panic17h0123456789abcdefE"), "core::panicking::panic");
        assert_eq!(readable("_RNvCs1234_7mycrate3foo"), "mycrate::foo");
        assert_eq!(readable("_ZN5Shape4areaEi"), "Shape::area(int)");
        assert_eq!(readable("__main_argc_argv"), "main");
        assert_eq!(["f", "_Zebra"].map(readable), ["f", "_Zebra"]);
    }

    #[test]
    fn a_name_cannot_command_a_terminal_or_flood_it() {
        assert_eq!(readable("a\n\u{1b}[2J"), "a\\n\\u{1b}[2J");
        assert_eq!(readable(&"x".repeat(1 << 20)).len(), MAX_NAME_CHARS + 3);
    }
}
