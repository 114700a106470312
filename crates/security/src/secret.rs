//! A value that is given in place, or by an environment variable or a file.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{env, fmt};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;

const MAX_FILE_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub struct Secret {
    /// Such as "the token". Errors have this in place of a name or path: `env:$TOKEN` in a shell puts the secret there.
    pub what: &'static str,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Fixed(String),
    File(PathBuf),
}

impl Secret {
    pub fn fixed(what: &'static str, text: impl Into<String>) -> Self {
        Self { what, source: Source::Fixed(text.into()) }
    }

    pub fn in_file(what: &'static str, path: PathBuf) -> Result<Self, String> {
        if !path.is_file() {
            // A pipe can be read only once.
            return read_file(what, &path).map(|text| Self::fixed(what, text));
        }
        // The program may change its working directory before the next reading.
        Ok(Self { what, source: Source::File(std::path::absolute(&path).unwrap_or(path)) })
    }

    /// `env:NAME`, `file:PATH`, or else the value itself.
    pub fn value(what: &'static str, text: &str, folder: &Path) -> Result<Self, String> {
        if let Some(name) = text.strip_prefix("env:") {
            let problem = match env::var(name.trim()) {
                Ok(value) => return Ok(Self::fixed(what, value)),
                Err(env::VarError::NotPresent) => "is not set",
                Err(env::VarError::NotUnicode(_)) => "is not UTF-8",
            };
            return Err(format!("the environment variable that is named for {what} {problem}"));
        }
        let Some(path) = text.strip_prefix("file:") else { return Ok(Self::fixed(what, text)) };
        let path = path
            .strip_prefix("//localhost")
            .filter(|rest| rest.starts_with('/'))
            .or(path.strip_prefix("//"))
            .unwrap_or(path);
        Self::in_file(what, folder.join(&*percent_decode_str(path.trim()).decode_utf8_lossy()))
    }

    /// For PEM or JSON: as [`Self::value`], but also a `data:` URL, and anything else is a path.
    pub fn document(what: &'static str, text: &str, folder: &Path) -> Result<Self, String> {
        let text = text.trim();
        if let Some(url) = text.strip_prefix("data:") {
            let content = decode_data_url(url).ok_or_else(|| format!("the data: URL for {what} is malformed"))?;
            Ok(Self::fixed(what, content))
        } else if ["env:", "file:", "{", "-----BEGIN"].iter().any(|start| text.starts_with(start)) {
            Self::value(what, text, folder)
        } else {
            Self::in_file(what, folder.join(text))
        }
    }

    /// As it is now, without the line end that editors and `echo` add.
    pub fn read(&self) -> Result<String, String> {
        let text = match &self.source {
            Source::Fixed(text) => text.clone(),
            Source::File(path) => read_file(self.what, path)?,
        };
        match text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
            "" => Err(format!("{} is empty", self.what)),
            text => Ok(text.to_owned()),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<hidden>")
    }
}

fn read_file(what: &str, path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    let problem = match read.map_err(|error| error.kind()) {
        Err(io::ErrorKind::NotFound) => "there is no such file".to_owned(),
        Err(kind) => kind.to_string(),
        Ok(size) if size > MAX_FILE_BYTES => "it is larger than the limit of 4 MiB".to_owned(),
        Ok(_) => match String::from_utf8(bytes) {
            Ok(text) => return Ok(text),
            Err(_) => "it is not UTF-8 text".to_owned(),
        },
    };
    Err(format!("cannot read the file with {what}: {problem}"))
}

fn decode_data_url(url: &str) -> Option<String> {
    let (media_type, content) = url.split_once(',')?;
    let content: Vec<u8> = percent_decode_str(content).collect();
    let bytes = if media_type.ends_with(";base64") { STANDARD.decode(content).ok()? } else { content };
    String::from_utf8(bytes).ok()
}
