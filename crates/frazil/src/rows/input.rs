//! Getting at the text: from a file, which is read whole, or from a pipe, whose JSON Lines are taken as they come.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::os::fd::AsFd;
use std::path::Path;

use clap::ValueEnum;
use encoding_rs::Encoding;
use frazil_codec::parse_json;
use frazil_engine::job::{decode_text, describe_read_error};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum FileFormat {
    #[value(alias = "json", alias = "ndjson")]
    Jsonl,
    #[value(alias = "tsv")]
    Csv,
}

pub enum Input {
    Whole(String, FileFormat),
    Lines(Box<dyn BufRead>),
}

pub fn parse_encoding(name: &str) -> Result<&'static Encoding, String> {
    Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| "write a name such as windows-1252".to_owned())
}

impl Input {
    pub fn file(path: &Path, format: Option<FileFormat>, encoding: Option<&'static Encoding>) -> Result<Self, String> {
        let bytes = std::fs::read(path).map_err(describe_read_error)?;
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        Self::whole(&bytes, format.or(FileFormat::from_str(&extension, true).ok()), encoding)
    }

    pub fn standard(
        format: Option<FileFormat>,
        encoding: Option<&'static Encoding>,
        takes_arrays: bool,
    ) -> Result<Self, String> {
        let handle = io::stdin().as_fd().try_clone_to_owned().map(File::from);
        let is_file = handle.and_then(|file| file.metadata()).is_ok_and(|metadata| metadata.is_file());
        let mut input = io::stdin().lock();
        let mut bytes = through_first_line(&mut input).map_err(describe_read_error)?;
        let is_one_message = parse_json(&bytes).is_ok() && (takes_arrays || !bytes.trim_ascii().starts_with(b"["));
        if is_one_message && !is_file && format != Some(FileFormat::Csv) && encoding.is_none() {
            return Ok(Self::Lines(Box::new(io::Cursor::new(bytes).chain(input))));
        }
        input.read_to_end(&mut bytes).map_err(describe_read_error)?;
        Self::whole(&bytes, format, encoding)
    }

    fn whole(bytes: &[u8], format: Option<FileFormat>, encoding: Option<&'static Encoding>) -> Result<Self, String> {
        if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
            return Err("it is a workbook or an archive; save the sheet as CSV".to_owned());
        }
        let text = match encoding.filter(|_| Encoding::for_bom(bytes).is_none()) {
            Some(encoding) => (encoding.decode_without_bom_handling_and_without_replacement(bytes))
                .ok_or_else(|| format!("it is not text in {}", encoding.name()))?
                .into_owned(),
            None => decode_text(bytes).map_err(|why| format!("{why}, or name its character set with --encoding"))?,
        };
        // Line ends inside a quoted cell were changed along with the others when the file was saved.
        let text = match text.find(['\r', '\n']).map(|end| &text[end..]) {
            Some(rest) if rest.starts_with("\r\n") => text.replace("\r\n", "\n"),
            Some(rest) if rest.starts_with('\r') => text.replace('\r', "\n"),
            _ => text,
        };
        let first_line = text.trim_start().lines().next().unwrap_or_default();
        let looks_like_json = first_line.starts_with(['{', '[']) || parse_json(first_line.as_bytes()).is_ok();
        let format = format.unwrap_or(if looks_like_json { FileFormat::Jsonl } else { FileFormat::Csv });
        Ok(Self::Whole(text, format))
    }
}

/// With the blank lines before it.
fn through_first_line(input: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        let start = bytes.len();
        if input.read_until(b'\n', &mut bytes)? == 0 || !bytes[start..].trim_ascii().is_empty() {
            return Ok(bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blank_lines_are_looked_at_once() {
        let text = "\n".repeat(200_000) + "1\n2\n";
        let mut rest = text.as_bytes();
        assert_eq!((through_first_line(&mut rest).unwrap().len(), rest), (200_002, &b"2\n"[..]));
        assert_eq!(through_first_line(&mut &b" \n"[..]).unwrap(), b" \n");
    }
}
