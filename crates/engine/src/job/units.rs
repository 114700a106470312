//! Sizes as people write them.

use frazil_schema::quantity;

const MIN_MEMORY_LIMIT: u64 = 64 << 20;
const MAX_MESSAGE_BYTES: u64 = 1 << 30;

fn parse_size(text: &str) -> Result<u64, String> {
    let size = quantity(text, |unit| {
        let power =
            |prefix| ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix).map(|power| power as u32);
        match (unit.strip_suffix("ib").or(unit.strip_suffix('i')), unit.strip_suffix('b')) {
            (None, Some(prefix)) => Some(1000_u64.pow(power(prefix)?)),
            (prefix, _) => Some(1024_u64.pow(power(prefix.unwrap_or(unit))?)),
        }
    });
    size.ok_or_else(|| format!("{text:?} is not a size; write 512MiB or 2GiB"))
}

pub fn parse_memory_limit(text: &str) -> Result<usize, String> {
    match parse_size(text)? {
        bytes @ MIN_MEMORY_LIMIT.. => Ok(usize::try_from(bytes).unwrap_or(usize::MAX)),
        bytes => Err(format!("{text:?} is {bytes} bytes, and the least is 64MiB")),
    }
}

pub(super) fn parse_message_size(text: &str) -> Result<usize, String> {
    match parse_size(text)? {
        bytes @ 1024..=MAX_MESSAGE_BYTES => Ok(bytes as usize),
        _ => Err(format!("{text:?} is not between 1KiB and 1GiB")),
    }
}
