//! Types that name schemas, and the folder that holds those.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use frazil_codec::Format;
use frazil_schema::SchemaError;
use frazil_schema::files::{self, SchemaFiles};
use frazil_schema::language::{self, Declared};

use super::text::read_text;

/// A type in the type language.
pub fn parse_type(text: &str, folder: &Path) -> Result<Declared, SchemaError> {
    language::parse(text, &Folder::at(folder)).and_then(usable)
}

pub fn load_schema_file(path: &Path) -> Result<Declared, SchemaError> {
    let (folder, file) = (path.parent().unwrap_or(Path::new("")), path.file_name().unwrap_or_default());
    files::load(&Folder::at(folder), &file.to_string_lossy()).and_then(usable)
}

/// Some mistakes show only when a reader is made, and must not wait for the first message.
fn usable(declared: Declared) -> Result<Declared, SchemaError> {
    Format::new(declared.message.clone()).map(|_| declared)
}

struct Folder(PathBuf);

impl Folder {
    fn at(path: &Path) -> Arc<dyn SchemaFiles> {
        Arc::new(Self(if path.as_os_str().is_empty() { ".".into() } else { path.into() }))
    }
}

impl SchemaFiles for Folder {
    fn read(&self, file: &str) -> Result<Option<String>, SchemaError> {
        let path = self.0.join(file);
        let read = path.exists().then(|| read_text(&path)).transpose();
        read.map_err(|why| SchemaError::new(format!("cannot read {}: {why}", path.display())))
    }

    fn list(&self) -> Vec<String> {
        let entries = self.0.read_dir().into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort_unstable();
        names
    }

    fn place(&self) -> String {
        std::path::absolute(&self.0).unwrap_or_else(|_| self.0.clone()).display().to_string()
    }
}
