//! One file, read from `.proto` text or from its descriptor in base64, before its names are resolved.

use std::collections::{HashMap, HashSet};
use std::fmt;

use base64::Engine;
use prost::Message;
use protox::file::File;
use protox::prost_reflect::prost_types::FileDescriptorProto;
use protox::prost_reflect::prost_types::source_code_info::Location;

use super::built_in::{META, built_in};
use super::vet;

pub(super) const IMPORT: i32 = 3;
const MAX_REASON: usize = 400;
const EDITIONS: &str = "Protobuf editions are not supported; write the file with syntax = \"proto3\" or \"proto2\"";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileError {
    pub file: String,
    /// The line, and the column in characters, both from 1.
    pub position: Option<(usize, usize)>,
    pub reason: String,
    /// An import that was not found.
    pub missing: Option<String>,
}

impl FileError {
    pub(super) fn new(file: &str, reason: impl ToString) -> Self {
        // It may quote anything in the file, at any length.
        let whole = reason.to_string();
        let mut reason: String = whole.chars().take(MAX_REASON).map(|c| if c.is_control() { '?' } else { c }).collect();
        reason.extend(whole.chars().nth(MAX_REASON).map(|_| "..."));
        Self { file: file.to_owned(), position: None, reason, missing: None }
    }

    /// Both count from 0, and the column counts bytes.
    fn at(self, text: &str, line: usize, column: usize) -> Self {
        let letters = text.split('\n').nth(line).unwrap_or_default().char_indices();
        Self { position: Some((line + 1, letters.take_while(|(at, _)| *at < column).count() + 1)), ..self }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some((line, column)) => write!(out, "{}:{line}:{column}: {}", self.file, self.reason),
            None => write!(out, "{}: {}", self.file, self.reason),
        }
    }
}

/// The names of the files that one imports.
pub fn imports_of(name: &str, text: &str) -> Result<Vec<String>, FileError> {
    Ok(Unlinked::read(name, text)?.proto.dependency)
}

#[derive(Default)]
pub(super) struct Unlinked {
    pub proto: FileDescriptorProto,
    /// A descriptor as it came, since `proto` drops custom options.
    pub encoded: Option<Vec<u8>>,
    /// How many it declares.
    pub extensions: usize,
    text: String,
    /// Kept from the linker, which would search them once for every option and every error.
    locations: Vec<Location>,
}

impl Unlinked {
    pub fn built_in(name: &str) -> Option<Self> {
        built_in(name).map(|proto| Self { proto, ..Self::default() })
    }

    pub fn read(name: &str, text: &str) -> Result<Self, FileError> {
        let text = text.trim_start_matches('\u{feff}');
        let bytes = base64::engine::general_purpose::STANDARD.decode(text.trim().replace(['\r', '\n'], ""));
        let mut file = match (Self::parse(name, text), bytes) {
            (Err(_), Ok(bytes)) => Self::decode(name, &bytes)?,
            (parsed, _) => parsed?,
        };
        let tally = vet::file(&file.proto).map_err(|(path, reason)| file.error(&path, reason))?;
        if file.encoded.is_none() {
            // Confluent's Java tools write its options without the import, and in packages that would hide its own.
            if tally.uses_meta && file.proto.package().split('.').skip(1).any(|part| part == "confluent") {
                file = Self::parse(name, &with_absolute_meta(text))?;
            }
            file.drop_repeated_imports();
            let has_meta = file.proto.dependency.iter().any(|import| import.ends_with("meta.proto"));
            if tally.uses_meta && !has_meta && file.proto.package() != "confluent" {
                file.proto.dependency.push(META.to_owned());
            }
        }
        file.extensions = tally.extensions;
        Ok(file)
    }

    fn parse(name: &str, text: &str) -> Result<Self, FileError> {
        vet::text(text).map_err(|(offset, reason)| {
            let line_start = text[..offset].rfind('\n').map_or(0, |end| end + 1);
            FileError::new(name, reason).at(text, text[..offset].matches('\n').count(), offset - line_start)
        })?;
        let file = File::from_source(name, text).map_err(|error| syntax_error(name, text, &error))?;
        let mut proto = FileDescriptorProto::from(file);
        let locations = proto.source_code_info.take().unwrap_or_default().location;
        Ok(Self { proto, text: text.to_owned(), locations, ..Self::default() })
    }

    fn decode(name: &str, bytes: &[u8]) -> Result<Self, FileError> {
        let malformed =
            |why| FileError::new(name, format!("this is neither .proto text nor a file's descriptor in base64: {why}"));
        let mut message = super::encoded::decode_file(bytes).map_err(malformed)?;
        message.set_field_by_name("name", protox::prost_reflect::Value::String(name.to_owned()));
        message.clear_field_by_name("source_code_info");
        let proto: FileDescriptorProto = message.transcode_to().map_err(malformed)?;
        match proto.syntax() {
            "" => message.clear_field_by_name("syntax"),
            "proto2" | "proto3" => {}
            "editions" => return Err(FileError::new(name, EDITIONS)),
            other => return Err(FileError::new(name, format!("the syntax {other:?} is unknown"))),
        }
        Ok(Self { proto, encoded: Some(message.encode_to_vec()), ..Self::default() })
    }

    fn drop_repeated_imports(&mut self) {
        let proto = &mut self.proto;
        let (all, mut places) = (std::mem::take(&mut proto.dependency), HashMap::new());
        for name in &all {
            places.entry(name).or_insert_with(|| {
                proto.dependency.push(name.clone());
                proto.dependency.len() as i32 - 1
            });
        }
        for marked in [&mut proto.public_dependency, &mut proto.weak_dependency] {
            let mut seen = HashSet::new();
            *marked = marked.iter().map(|at| places[&all[*at as usize]]).filter(|at| seen.insert(*at)).collect();
        }
    }

    /// Placed at the part that a path through the descriptor leads to, or else the nearest part around it.
    pub fn error(&self, path: &[i32], reason: impl ToString) -> FileError {
        let error = FileError::new(self.proto.name(), reason);
        let around = self.locations.iter().filter(|place| !place.path.is_empty() && path.starts_with(&place.path));
        match around.max_by_key(|place| place.path.len()).map(|place| &place.span[..]) {
            Some(&[line, column, ..]) => error.at(&self.text, line as usize, column as usize),
            _ => error,
        }
    }

    pub fn into_comments(self) -> HashMap<Vec<i32>, String> {
        let comment = |place: Location| {
            let text = place.leading_comments.or(place.trailing_comments)?;
            let lines: Vec<_> = text.trim_start_matches('*').lines().map(str::trim).collect();
            Some((place.path, lines.join("\n").trim().to_owned())).filter(|(_, text)| !text.is_empty())
        };
        self.locations.into_iter().filter_map(comment).collect()
    }
}

/// Only the debug form has the position: `name:line:column: reason`.
fn syntax_error(name: &str, text: &str, error: &protox::Error) -> FileError {
    let full = format!("{error:?}");
    let mut numbers = full.strip_prefix(name).unwrap_or_default().split(':').skip(1).map(str::parse::<usize>);
    let (Some(Ok(line @ 1..)), Some(Ok(column @ 1..))) = (numbers.next(), numbers.next()) else {
        // Only the end of the file has no position.
        return FileError::new(name, error).at(text, text.trim_end().matches('\n').count(), usize::MAX);
    };
    let found = text.split('\n').nth(line - 1).and_then(|line| line.get(column - 1..)).unwrap_or_default();
    let is_edition = found.strip_prefix("edition").is_some_and(|rest| rest.trim_start().starts_with('='));
    FileError::new(name, if is_edition { EDITIONS.to_owned() } else { error.to_string() }).at(
        text,
        line - 1,
        column - 1,
    )
}

/// With `(.confluent.field_meta)` for `(confluent.field_meta)`, and likewise its kin.
fn with_absolute_meta(text: &str) -> String {
    let (mut out, mut copied) = (String::new(), 0);
    for (at, _) in vet::code(text).filter(|(_, byte)| *byte == b'(') {
        let name = text[at + 1..].split(['(', ')']).next().unwrap_or_default();
        if vet::is_meta(name) {
            out.extend([&text[copied..=at], "."]);
            copied = at + 1;
        }
    }
    out + &text[copied..]
}
