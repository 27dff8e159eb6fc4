//! Picks from `prelude.wat` the definitions that a program uses.

use std::collections::HashSet;
use std::sync::LazyLock;

/// Each definition, with its name.
static DEFINITIONS: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
    let mut definitions: Vec<(&str, String)> = Vec::new();
    for line in include_str!("prelude.wat").lines().filter(|line| !line.is_empty() && !line.starts_with(";;")) {
        if line.starts_with('(') {
            definitions.push((names(line).next().expect("a definition has a name"), String::new()));
        }
        definitions.last_mut().expect("a definition comes first").1.extend(["\n  ", line]);
    }
    definitions
});

/// The definitions that `code` mentions, and those that they mention in turn.
pub fn used_by(code: &str) -> String {
    let mut used: HashSet<&str> = names(code).collect();
    let mut pending: Vec<&str> = used.iter().copied().collect();
    while let Some(name) = pending.pop() {
        if let Some((_, text)) = DEFINITIONS.iter().find(|(defined, _)| *defined == name) {
            pending.extend(names(text).filter(|name| used.insert(name)));
        }
    }
    DEFINITIONS.iter().filter(|(name, _)| used.contains(name)).map(|(_, text)| text.as_str()).collect()
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split('$').skip(1).filter_map(|rest| rest.split([' ', '\n', '(', ')']).next())
}
