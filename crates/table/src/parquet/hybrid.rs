//! Parquet's mix of runs and bit-packing, for levels and dictionary indexes.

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
        pack_run(&values[packed_from..index], width, out);
        push_varint(run << 1, out);
        out.extend_from_slice(&first.into().to_le_bytes()[..width.div_ceil(8) as usize]);
        index += run;
        packed_from = index;
    }
    pack_run(&values[packed_from..], width, out);
}

fn pack_run<T: Copy + Into<u32>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    if values.is_empty() {
        return;
    }
    let groups = values.len().div_ceil(8);
    push_varint(groups << 1 | 1, out);
    let end = out.len() + groups * width as usize;
    pack(values, width, out);
    out.resize(end, 0);
}

/// Least significant bit first, with the last byte padded.
pub(super) fn pack<T: Copy + Into<u32>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    out.reserve(values.len() * width as usize / 8 + 8);
    let (mut pending, mut bits) = (0_u64, 0);
    for value in values {
        pending |= u64::from((*value).into()) << bits;
        bits += width;
        if bits >= 32 {
            out.extend_from_slice(&(pending as u32).to_le_bytes());
            (pending, bits) = (pending >> 32, bits - 32);
        }
    }
    out.extend_from_slice(&pending.to_le_bytes()[..bits.div_ceil(8) as usize]);
}

fn push_varint(mut value: usize, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
