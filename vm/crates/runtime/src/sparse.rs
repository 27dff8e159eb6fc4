//! Writes that leave untouched pages untouched, so that something large and mostly zero stays cheap.
//!
//! Reading such a page costs no memory, so each piece is compared before it is written.

/// No page is smaller.
const PIECE: usize = 4 << 10;

/// Fewer bytes than this are simply written, as they touch few pages.
pub(super) const LARGE: usize = 256 << 10;

pub(super) fn clear(target: &mut [u8]) {
    target.chunks_mut(PIECE).filter(|piece| !is_zero(piece)).for_each(|piece| piece.fill(0));
}

pub(super) fn copy(target: &mut [u8], source: &[u8]) {
    for (target, source) in target.chunks_mut(PIECE).zip(source.chunks(PIECE)) {
        // Only zeros can be left as they are, and reading a page before writing it would take a second fault.
        if !is_zero(source) || !is_zero(target) {
            target.copy_from_slice(source);
        }
    }
}

/// The pieces that are not all zeros, each with its offset.
pub(super) fn pieces(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    (0..).step_by(PIECE).zip(bytes.chunks(PIECE)).filter(|(_, piece)| !is_zero(piece))
}

fn is_zero(piece: &[u8]) -> bool {
    piece == &[0; PIECE][..piece.len()]
}
