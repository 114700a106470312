//! Text files as editors save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub(super) const MAX_FILE_BYTES: usize = 4 << 20;

/// A job or schema file, with any kind of line end.
pub fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(describe_read_error)? > MAX_FILE_BYTES {
        return Err("it is larger than the limit of 4 MiB".to_owned());
    }
    decode_lines(&bytes)
}

pub fn describe_read_error(error: io::Error) -> String {
    error.kind().to_string().replace("entity not found", "there is no such file")
}

/// As [`decode_text`], with every kind of line end as a line feed.
pub fn decode_lines(bytes: &[u8]) -> Result<String, String> {
    decode_text(bytes).map(|text| text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// UTF-8, or UTF-16 with a byte-order mark as Windows tools write it.
pub fn decode_text(bytes: &[u8]) -> Result<String, String> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().map(|pair| unit(*pair)).collect();
        String::from_utf16(&units).map_err(|_| "it is not valid UTF-16".to_owned())
    };
    let text = match bytes {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes)?,
        _ if bytes.contains(&0) => return Err("it is not text; save it as UTF-8".to_owned()),
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let line = bytes[..error.utf8_error().valid_up_to()].split(|byte| *byte == b'\n').count();
            format!("line {line} is not UTF-8; save it as UTF-8")
        })?,
    };
    Ok(if let Some(unmarked) = text.strip_prefix('\u{feff}') { unmarked.to_owned() } else { text })
}
