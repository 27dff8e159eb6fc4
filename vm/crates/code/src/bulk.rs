//! How a copy or a fill of a short, constant length is done inline.

/// The width of the accesses that cover `len` bytes, and their offsets. They may overlap.
///
/// The last piece comes first, so that a range that ends out of bounds traps before anything is written.
#[inline]
pub fn pieces(len: u32) -> (u32, impl Iterator<Item = u32> + Clone) {
    let width = 1 << len.ilog2().min(4);
    (width, std::iter::once(len - width).chain((0..len - width).step_by(width as usize)))
}
