//! The buffer that snippets are copied into.

/// The bytes that a fixed-size copy may write, of which only some are kept.
const WINDOW: usize = 16;

/// Machine code under construction.
#[derive(Clone, Debug, Default)]
pub struct Code {
    /// Longer than the code, so that a copy need not have the snippet's exact length.
    storage: Vec<u8>,
    len: u32,
}

impl Code {
    /// An empty buffer.
    pub fn new() -> Self {
        Self::default()
    }

    /// The length of the code, which is the offset of the next snippet.
    #[inline(always)]
    pub fn offset(&self) -> u32 {
        self.len
    }

    /// The code so far.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.storage[..self.len as usize]
    }

    /// The code so far, for data that is filled in late.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.storage[..self.len as usize]
    }

    /// Drops the code from `offset` on, and keeps the storage.
    #[inline]
    pub fn truncate(&mut self, offset: u32) {
        self.len = self.len.min(offset);
    }

    /// Appends data.
    pub fn extend(&mut self, data: &[u8]) {
        self.reserve(data.len());
        self.storage[self.len as usize..][..data.len()].copy_from_slice(data);
        self.len += data.len() as u32;
    }

    /// Appends the first `len` bytes of two words, of which the first gives seven bytes if `overlap` and else eight.
    #[inline(always)]
    pub(super) fn push_words(&mut self, words: [u64; 2], overlap: bool, len: u8) {
        let start = self.len;
        loop {
            if let Some(window) = self.storage.get_mut(start as usize..start as usize + WINDOW) {
                window[..8].copy_from_slice(&words[0].to_le_bytes());
                window[8 - usize::from(overlap)..][..8].copy_from_slice(&words[1].to_le_bytes());
                break;
            }
            self.reserve(0);
        }
        self.len = start + u32::from(len);
    }

    /// Flips `bits` in the eight bytes at `offset`, which may reach past the end of the code.
    #[inline(always)]
    pub(super) fn flip(&mut self, offset: u32, bits: u64) {
        let word = self.storage[offset as usize..].first_chunk_mut().expect("the storage outlasts every snippet");
        *word = (u64::from_le_bytes(*word) ^ bits).to_le_bytes();
    }

    #[inline(never)]
    fn reserve(&mut self, additional: usize) {
        let needed = self.len as usize + additional + 2 * WINDOW;
        if needed > self.storage.len() {
            assert!(needed <= u32::MAX as usize, "a code buffer holds under 4 GiB");
            // Capacity doubles, but pages are touched only shortly before they are used.
            self.storage.resize(needed + 4096, 0);
        }
    }
}
