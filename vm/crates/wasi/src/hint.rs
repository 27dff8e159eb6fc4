//! Notices a guest that needed a directory and was granted none.
//!
//! Most guests resolve paths against their grants by themselves, so with no grant a failed `open` never reaches
//! the host. What shows is that the guest asks for its grants, and later complains on standard error.

/// How the C, Rust and Go libraries, and the programs on top of them, word a failure to open a file.
const COMPLAINTS: [&str; 9] = [
    "no such file",
    "capabilities insufficient",
    "pre-opened",
    "bad file number",
    "not open",
    "can't open",
    "unable to open",
    "failed to open",
    "not read",
];
/// A complaint is short, so more than this is not searched.
const SEARCHED_BYTES: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DirectoryNeed {
    Granted,
    Unknown,
    Sought,
    Unmet,
}

impl DirectoryNeed {
    pub fn note_search(&mut self) {
        if *self == Self::Unknown {
            *self = Self::Sought;
        }
    }

    pub fn note_failed_open(&mut self) {
        if *self != Self::Granted {
            *self = Self::Unmet;
        }
    }

    pub fn note_error_output(&mut self, text: &[u8]) {
        let text = &text[..text.len().min(SEARCHED_BYTES)];
        let occurs = |words: &&str| text.windows(words.len()).any(|part| part.eq_ignore_ascii_case(words.as_bytes()));
        if *self == Self::Sought && COMPLAINTS.iter().any(occurs) {
            *self = Self::Unmet;
        }
    }
}
