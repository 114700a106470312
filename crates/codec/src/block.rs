//! Short runs of bytes in vector registers: SSE2 or NEON, which every such processor has, and plain code elsewhere.
//!
//! Most text in a message is short, and its length varies. A loop or a copy of that length ends in a branch that cannot
//! be predicted, and that costs more than always handling a whole block.

use wide::{CmpEq, CmpLt, i8x16, u8x16};

use crate::long_way::takes_short_cuts;

pub(crate) const BLOCK_BYTES: usize = 32;

pub(crate) type Block = [u8; BLOCK_BYTES];

/// The high bit of each byte that `mark` gives, first byte lowest.
#[cfg_attr(not(debug_assertions), inline(always))]
fn marks(block: &Block, mark: impl Fn(usize, u8x16) -> u8x16) -> u32 {
    let half = |index: usize| mark(index, u8x16::new(block.as_chunks().0[index])).move_mask() as u32;
    half(0) | half(1) << 16
}

/// How many bytes come before the first that is not ASCII.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn ascii_prefix(block: &Block) -> usize {
    marks(block, |_, bytes| bytes).trailing_zeros() as usize
}

/// How many bytes come before the first quote, backslash, control character or byte that is not ASCII.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn plain_ascii_prefix(block: &Block) -> usize {
    let stops = |half: &[u8; 16]| {
        let signed = i8x16::new(half.map(u8::cast_signed));
        let is = |byte: u8| signed.cmp_eq(i8x16::splat(byte.cast_signed()));
        (is(b'"') | is(b'\\') | signed.cmp_lt(i8x16::splat(0x20))).move_mask() as u32
    };
    let halves = block.as_chunks().0;
    (stops(&halves[0]) | stops(&halves[1]) << 16).trailing_zeros() as usize
}

/// How many bytes come before the first difference.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn common_prefix(a: &Block, b: &Block) -> usize {
    marks(a, |index, bytes| bytes.cmp_eq(u8x16::new(b.as_chunks().0[index]))).trailing_ones() as usize
}

/// How many bytes come before the first quote, backslash or control character, and whether all of them are ASCII.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn plain_run(bytes: &[u8]) -> (usize, bool) {
    let (vectors, tail) = bytes.as_chunks::<16>();
    let mut high_bits = 0;
    for (index, vector) in vectors.iter().enumerate() {
        let vector = u8x16::new(*vector);
        let is = |byte| vector.cmp_eq(u8x16::splat(byte));
        let stops = (is(b'"') | is(b'\\') | vector.min(u8x16::splat(0x1f)).cmp_eq(vector)).move_mask();
        if stops != 0 {
            high_bits |= vector.move_mask() & (stops ^ (stops - 1));
            return (index * 16 + stops.trailing_zeros() as usize, high_bits == 0);
        }
        high_bits |= vector.move_mask();
    }
    let (length, is_ascii) = plain_run_bytewise(tail);
    (vectors.len() * 16 + length, high_bits == 0 && is_ascii)
}

#[inline(never)]
fn plain_run_bytewise(bytes: &[u8]) -> (usize, bool) {
    let run = bytes.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20));
    run.fold((0, true), |(length, is_ascii), byte| (length + 1, is_ascii & byte.is_ascii()))
}

/// The block that begins with `part`, if that is short and lies in `whole`, far enough from the end.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn block_at<'a>(whole: &'a [u8], part: &[u8]) -> Option<&'a Block> {
    let offset = part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
    whole.get(offset..)?.first_chunk().filter(|_| part.len() <= BLOCK_BYTES && takes_short_cuts())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vectors_agree_with_loops_over_the_bytes() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut bytes = vec![b'a'; random.usize(..70)];
            for _ in 0..random.usize(..4).min(bytes.len()) {
                let at = random.usize(..bytes.len());
                bytes[at] = random.choice([0, 0x1f, b' ', b'"', b'\\', 0x7f, 0x80, 0x9f, 0xa2, 0xdc, 0xff]).unwrap();
            }
            assert_eq!(plain_run(&bytes), plain_run_bytewise(&bytes), "{bytes:?}");
            if let Some(block) = bytes.first_chunk() {
                assert_eq!(ascii_prefix(block), block.iter().take_while(|byte| byte.is_ascii()).count());
                let plain = block.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20 | 0x80..)).count();
                assert_eq!(plain_ascii_prefix(block), plain);
                let same = block.iter().take_while(|byte| **byte == b'a').count();
                assert_eq!(common_prefix(block, &[b'a'; BLOCK_BYTES]), same);
            }
        }
    }

    #[test]
    fn only_a_short_part_well_inside_has_a_block() {
        let bytes: Vec<u8> = (0..200).collect();
        let whole = &bytes[50..150];
        for (start, length) in (0..160).flat_map(|start| (0..40).map(move |length| (start, length))) {
            let expected = ((50..=118).contains(&start) && length <= 32).then(|| &bytes[start..start + 32]);
            assert_eq!(block_at(whole, &bytes[start..start + length]).map(|block| &block[..]), expected);
        }
    }
}
