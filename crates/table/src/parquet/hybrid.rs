//! Parquet's mix of runs and bit-packing, for levels and dictionary indexes.

/// DuckDB unpacks 32 values at a time, but once one of its vectors has ended inside those, it takes the rest of the run
/// one by one.
const MOST_PACKED: usize = 256;

/// The bits needed for values up to `highest`.
pub(super) fn bit_width(highest: u32) -> u32 {
    u32::BITS - highest.leading_zeros()
}

/// `width` is from 1 to 32.
pub(super) fn encode<T: Copy + Eq + Into<u32>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    // Packed values come in eights, and a shorter run saves nothing. So runs are looked for only at every eighth.
    let (mut packed_from, mut index) = (0, 0);
    while let Some(group) = values[index..].first_chunk::<8>() {
        let first = group[0];
        if *group != [first; 8] {
            index += 8;
            continue;
        }
        let rest = &values[index..];
        let whole = 8 * rest.as_chunks::<8>().0.iter().take_while(|group| **group == [first; 8]).count();
        let run = whole + rest[whole..].iter().take_while(|value| **value == first).count();
        pack_runs(&values[packed_from..index], width, out);
        push_varint(run << 1, out);
        out.extend_from_slice(&first.into().to_le_bytes()[..width.div_ceil(8) as usize]);
        index += run;
        packed_from = index;
    }
    pack_runs(&values[packed_from..], width, out);
}

fn pack_runs<T: Copy + Into<u32>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    for run in values.chunks(MOST_PACKED) {
        let groups = run.len().div_ceil(8);
        push_varint(groups << 1 | 1, out);
        let end = out.len() + groups * width as usize;
        pack(run, width, out);
        out.resize(end, 0);
    }
}

/// Least significant bit first, with the last byte padded.
pub(super) fn pack<T: Copy + Into<u32>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    match width {
        1 => pack_by::<T, 8>(values, 1, out),
        2 => pack_by::<T, 8>(values, 2, out),
        ..=7 => pack_by::<T, 8>(values, width, out),
        8..=14 => pack_by::<T, 4>(values, width, out),
        15..=28 => pack_by::<T, 2>(values, width, out),
        _ => pack_by::<T, 1>(values, width, out),
    }
}

/// `COUNT` values, and the up to seven bits that wait from before them, must fit in a word.
#[inline(always)]
fn pack_by<T: Copy + Into<u32>, const COUNT: usize>(values: &[T], width: u32, out: &mut Vec<u8>) {
    let (start, size) = (out.len(), (values.len() * width as usize).div_ceil(8));
    // A whole word is written each time, and the next one overwrites its end.
    out.resize(start + size + 8, 0);
    let (mut at, mut pending, mut bits) = (start, 0_u64, 0);
    let mut write = |group: &[T]| {
        let word = group.iter().rev().fold(0, |word, value| word << width | u64::from((*value).into()));
        (pending, bits) = (pending | word << bits, bits + group.len() as u32 * width);
        out[at..at + 8].copy_from_slice(&pending.to_le_bytes());
        (at, pending, bits) = (at + bits as usize / 8, pending >> (bits & !7), bits & 7);
    };
    let (groups, rest) = values.as_chunks::<COUNT>();
    groups.iter().for_each(|group| write(group));
    write(rest);
    out.truncate(start + size);
}

fn push_varint(mut value: usize, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_agrees_with_setting_one_bit_at_a_time() {
        let mut random = fastrand::Rng::with_seed(1);
        for (width, count) in (1..=32).flat_map(|width| (0..40).map(move |count| (width, count))) {
            let values: Vec<_> = (0..count).map(|_| random.u32(..) >> (32 - width)).collect();
            let bits: Vec<_> =
                values.iter().flat_map(|value| (0..width).map(move |bit| (value >> bit & 1) as u8)).collect();
            let bytes = bits.chunks(8).map(|bits| bits.iter().rev().fold(0, |byte, bit| byte << 1 | bit));
            let mut packed = vec![0xff];
            pack(&values, width, &mut packed);
            assert!(packed.into_iter().eq([0xff].into_iter().chain(bytes)), "{count} values of {width} bits");
        }
    }
}
