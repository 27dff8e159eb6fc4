//! Guesses what the user has meant.

use std::ffi::OsString;

/// The options that people put after the module, where they are the guest's.
const OFTEN_MISPLACED: [&str; 10] = [
    "--dir",
    "--dir-ro",
    "--env",
    "--fuel",
    "--invoke",
    "--max-memory",
    "--max-stack",
    "--preload",
    "--tier",
    "--timeout",
];

/// The name that is most like this one, if any is.
pub fn nearest<'a>(name: &str, names: &'a [impl AsRef<str>]) -> Option<&'a str> {
    let likeness = |other: &str| strsim::jaro(&name.to_lowercase(), &other.to_lowercase());
    let nearest = names.iter().map(AsRef::as_ref).max_by(|left, right| likeness(left).total_cmp(&likeness(right)));
    nearest.filter(|other| likeness(other) > 0.7)
}

/// Asks in parentheses whether the [`nearest`] name is meant.
pub fn guess(name: &str, names: &[impl AsRef<str>]) -> String {
    nearest(name, names).map(|other| format!(" (did you mean `{other}`?)")).unwrap_or_default()
}

/// A hint about the first of the guest's arguments that looks like an option of `vm`.
pub fn misplaced_option(arguments: &[OsString]) -> Option<String> {
    let words = arguments.iter().filter_map(|word| word.to_str()).take_while(|&word| word != "--");
    let option = words.filter_map(|word| word.split('=').next()).find(|name| OFTEN_MISPLACED.contains(name))?;
    Some(format!(
        "hint: `{option}` comes after the module, so it was the guest's; options of `vm` go before the module"
    ))
}

/// What takes the place of a command that only Wasmtime has.
pub fn counterpart(command: &str) -> Option<&'static str> {
    Some(match command {
        "explore" | "objdump" => "`vm disasm` shows machine code",
        "config" => "`vm cache` shows the cache, and `-C cache-config=FILE` sets it up",
        "hot-blocks" => "`vm run --stats` names the hottest functions",
        "settings" => "`vm help run` lists the options for generated code",
        _ => return None,
    })
}
