//! The kinds of value that a key can take.

use std::time::Duration;

use crate::options::quantity;

pub trait Value {
    const SYNTAX: &'static str;
    type Parsed;

    /// Takes what follows the `=`, if there is one.
    fn parse(text: Option<&str>) -> Result<Self::Parsed, String>;

    /// Whether it asks for nothing, so that even a key which is refused may have it.
    fn is_off(_: &Self::Parsed) -> bool {
        false
    }
}

pub struct Switch;

impl Value for Switch {
    const SYNTAX: &'static str = "[=y|n]";
    type Parsed = bool;

    fn parse(text: Option<&str>) -> Result<bool, String> {
        match text {
            None | Some("y" | "yes" | "true") => Ok(true),
            Some("n" | "no" | "false") => Ok(false),
            Some(_) => Err("expected y or n".to_owned()),
        }
    }

    fn is_off(&is_on: &bool) -> bool {
        !is_on
    }
}

/// Defines kinds whose value must be given.
macro_rules! required {
    ($($name:ident $syntax:literal: $parsed:ty = $parse:expr;)*) => {$(
        pub struct $name;

        impl Value for $name {
            const SYNTAX: &'static str = $syntax;
            type Parsed = $parsed;

            fn parse(text: Option<&str>) -> Result<$parsed, String> {
                let parse: fn(&str) -> Result<$parsed, String> = $parse;
                parse(text.ok_or(concat!("it needs a value, as in KEY", $syntax))?)
            }
        }
    )*};
}

required! {
    Count "=N": u64 = quantity::count;
    Limit "=N": usize = |text| quantity::count(text).map(|count| count.try_into().unwrap_or(usize::MAX));
    SmallLimit "=N": u32 = |text| quantity::count(text).map(|count| count.try_into().unwrap_or(u32::MAX));
    Size "=SIZE": usize = quantity::size;
    Time "=TIME": Duration = quantity::duration;
    Text "=TEXT": String = |text| Ok(text.to_owned());
    Path "=PATH": std::path::PathBuf = |text| Ok(text.into());
}

/// Defines kinds that are one of some words. No value is the same as `y`.
macro_rules! choices {
    ($($name:ident $syntax:literal: $($word:literal)*;)*) => {$(
        pub struct $name;

        impl Value for $name {
            const SYNTAX: &'static str = $syntax;
            type Parsed = &'static str;

            fn parse(text: Option<&str>) -> Result<&'static str, String> {
                let text = Switch::parse(text).map_or(text.unwrap_or_default(), |is_on| if is_on { "y" } else { "n" });
                let words = [$($word),*];
                words.into_iter().find(|&word| word == text).ok_or_else(|| format!("expected one of {}", words.join(", ")))
            }
        }
    )*};
}

choices! {
    Level "=0|1|2|s": "0" "1" "2" "s";
    Allocator "=backtracking|single-pass": "backtracking" "single-pass";
    Compiler "=cranelift|winch": "cranelift" "winch";
    Collector "=drc|null|copying": "drc" "null" "copying";
    Automatic "[=y|n|auto]": "y" "n" "auto";
    Inlining "[=y|n]": "y" "n" "gc" "inter-module" "intrinsics";
}

/// Any value, or none.
pub struct Anything;

impl Value for Anything {
    const SYNTAX: &'static str = "[=TEXT]";
    type Parsed = ();

    fn parse(_: Option<&str>) -> Result<(), String> {
        Ok(())
    }
}
