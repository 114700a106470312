//! Protobuf schemas: one file, with its imports.

mod example;
mod literal;
mod names;
mod options;
mod print;
mod pulsar;
mod rules;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use frazil_schema::protobuf::{Compiled, FileError, compile, imports_of, is_built_in, without_panic};
use frazil_schema::pulsar::SchemaInfo;
pub(crate) use pulsar::from_pulsar;

use self::print::{Layout, print};
use crate::reading::{Findings, Reading};
use crate::{FieldNode, Import, Invalid, Scrutiny, Source};

/// A schema has no file name of its own. This is the one that Confluent's clients see.
const PLACEHOLDER: &str = "default";

#[derive(Debug)]
pub(crate) struct Schema(Compiled);

pub(crate) fn needs(text: &str) -> Result<Vec<String>, Invalid> {
    let imports = imports_of(PLACEHOLDER, text).map_err(invalid)?;
    Ok(imports.into_iter().filter(|name| !is_built_in(name)).collect())
}

impl Schema {
    /// What protoc would refuse has no descriptor to give a client, so a stored schema is read like a new one.
    pub fn parse(source: &Source, _scrutiny: Scrutiny) -> Result<Self, Invalid> {
        let compiled = compile_as(PLACEHOLDER, &source.text, &source.imports).map_err(invalid)?;
        if compiled.is_text {
            return Ok(Self(compiled));
        }
        // A descriptor can say things that no text can. Going through text leaves one meaning for both forms.
        let text = without_panic(PLACEHOLDER, || print(&compiled.file, Layout::AsWritten)).map_err(invalid)?;
        let unprintable =
            |error: FileError| Invalid::new(format!("no .proto file has this descriptor: {}", error.reason));
        compile_as(PLACEHOLDER, &text, &source.imports).map(Self).map_err(unprintable)
    }

    pub fn printed(&self) -> String {
        print(&self.0.file, Layout::AsWritten)
    }

    pub fn normalized(&self) -> String {
        print(&self.0.file, Layout::Sorted)
    }

    pub fn without_extensions(&self) -> String {
        print(&self.0.file, Layout::WithoutExtensions)
    }

    pub fn serialized(&self) -> String {
        STANDARD.encode(self.0.encoded())
    }

    pub fn fields(&self) -> Vec<FieldNode> {
        tree::Tree::of(&self.0.file).nodes(&self.0.comments)
    }

    pub fn reads(&self, writer: &Self, reading: Reading) -> Findings {
        rules::compare(&self.0.file, &writer.0.file, reading)
    }

    pub fn to_pulsar(&self, message: Option<&str>) -> Result<SchemaInfo, Invalid> {
        pulsar::to_pulsar(&self.0, message)
    }
}

fn compile_as(name: &str, text: &str, imports: &[Import]) -> Result<Compiled, FileError> {
    let imports = imports.iter().map(|import| (import.name.as_str(), import.text.as_str()));
    let files: HashMap<_, _> = imports.chain([(name, text)]).collect();
    compile(name, &|file| Ok(files.get(file).map(|text| (*text).to_owned())))
}

fn invalid(error: FileError) -> Invalid {
    Invalid {
        file: Some(error.file).filter(|file| file != PLACEHOLDER),
        line: error.position.map(|(line, _)| line),
        column: error.position.map(|(_, column)| column),
        missing: error.missing,
        ..Invalid::new(error.reason)
    }
}
