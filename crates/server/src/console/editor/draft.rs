//! The form that a schema is offered in, as its user filled it in.

use std::collections::{HashMap, HashSet};

use axum::extract::Multipart;
use axum::extract::multipart::MultipartError;
use frazil_compat::{Format, Import, Source};
use frazil_engine::job::decode_text;
use frazil_registry::{MAX_IMPORTS, Reference, Upload, Version};

use crate::console::head::Head;
use crate::console::meanwhile::Meanwhile;
use crate::console::policy::PolicyForm;
use crate::failure::Failure;

/// Which button was pressed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::console) enum Intent {
    #[default]
    Check,
    Test,
    Upload,
    SavePolicy,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(in crate::console) struct TypedReference {
    pub name: String,
    pub subject: String,
    pub version: String,
}

#[derive(Debug, Default)]
pub(in crate::console) struct Draft {
    pub intent: Intent,
    pub policy: PolicyForm,
    /// None where the form has no editor, and no file was read.
    pub text: Option<String>,
    pub file_name: String,
    pub format: Option<Format>,
    pub imports: Vec<Import>,
    pub references: Vec<TypedReference>,
    /// Which message of a .proto file a topic holds.
    pub message: String,
    pub file_error: Option<String>,
    pub text_error: Option<String>,
    pub imports_error: Option<String>,
    /// What went wrong that is no field's fault.
    pub problem: Option<String>,
    pub meanwhile: Meanwhile,
}

fn malformed(error: MultipartError) -> Failure {
    Failure::new(error.status(), format!("The form is malformed: {}.", error.body_text()))
}

impl Draft {
    /// Without a text, and with what the active version imports.
    pub fn after(head: &Head, active: Option<&Version>) -> Self {
        let mut draft = Self::default();
        draft.policy.show(head.overview.policy, head.overview.revision);
        if let Some(content) = active.map(|active| &active.schema.content) {
            (draft.format, draft.imports) = (content.format, content.imports.clone());
            let typed =
                |Reference { name, subject, version }| TypedReference { name, subject, version: version.to_string() };
            draft.references = content.references.iter().cloned().map(typed).collect();
        }
        draft
    }

    pub async fn read(mut form: Multipart) -> Result<Self, Failure> {
        let (mut draft, mut file, mut import_files) = (Self::default(), None, Vec::new());
        while let Some(field) = form.next_field().await.map_err(malformed)? {
            let (name, file_name) = (field.name().unwrap_or_default().to_owned(), field.file_name().map(str::to_owned));
            let bytes = field.bytes().await.map_err(malformed)?;
            match file_name {
                // A browser sends a file without a name where none was chosen.
                Some(file_name) if file_name.is_empty() => {}
                Some(file_name) if name == "file" => file = Some((file_name, bytes)),
                Some(file_name) => import_files.push((file_name, bytes)),
                None => draft.take(&name, with_plain_line_ends(&String::from_utf8_lossy(&bytes))),
            }
        }
        draft.imports.retain(|import| !import.text.trim().is_empty());
        draft.references.retain(|reference| !(reference.name.is_empty() && reference.subject.is_empty()));
        // Each is counted by itself, since a file may take the place of an import that is there.
        if [draft.imports.len(), draft.references.len(), import_files.len()].iter().any(|count| *count > MAX_IMPORTS) {
            draft.imports_error =
                Some(format!("The imports are over the limit of {MAX_IMPORTS}, so some were left out."));
            draft.imports.truncate(MAX_IMPORTS);
            draft.references.truncate(MAX_IMPORTS);
            import_files.clear();
        }
        if let Some((name, bytes)) = file {
            match Format::of_file(&name)
                .map_err(|invalid| invalid.to_string())
                .and_then(|format| Ok((format, text_of(&name, &bytes)?)))
            {
                Ok((format, text)) => (draft.format, draft.text, draft.file_name) = (Some(format), Some(text), name),
                Err(why) => draft.file_error = Some(why),
            }
        }
        let mut files = Vec::new();
        for (name, bytes) in import_files {
            match text_of(&name, &bytes) {
                Ok(text) => files.push(Import { name, text }),
                Err(why) => draft.imports_error = Some(why),
            }
        }
        // Until `name_imports`, a file goes by its own name.
        draft.imports.extend(files);
        Ok(draft)
    }

    fn take(&mut self, name: &str, value: String) {
        let word = || value.trim().to_owned();
        match (name, self.imports.last_mut(), self.references.last_mut()) {
            ("intent", ..) => {
                let known = [("test", Intent::Test), ("upload", Intent::Upload), ("policy", Intent::SavePolicy)];
                self.intent =
                    known.into_iter().find(|(known, _)| *known == value).map_or(Intent::Check, |found| found.1);
            }
            ("text", ..) => self.text = Some(value),
            ("file_name", ..) => self.file_name = value,
            ("format", ..) => self.format = Format::ALL.into_iter().find(|format| format.extension() == value),
            ("message", ..) => self.message = word(),
            ("import_name", ..) => self.imports.push(Import { name: word(), text: String::new() }),
            ("import_text", Some(import), _) => import.text = value,
            ("reference_name", ..) => self.references.push(TypedReference { name: word(), ..Default::default() }),
            ("reference_subject", _, Some(reference)) => reference.subject = value,
            ("reference_version", _, Some(reference)) => reference.version = word(),
            _ => self.policy.take(name, value),
        }
    }

    /// Whether it holds anything, the policy aside, that a new page would not.
    pub fn has_more_than(&self, fresh: &Self) -> bool {
        [&self.text, &self.file_error, &self.imports_error].into_iter().any(Option::is_some)
            || !self.message.is_empty()
            || (&self.imports, &self.references) != (&fresh.imports, &fresh.references)
    }

    /// What was offered again is of no use to a schema in another format.
    pub fn drop_imports_of(&mut self, active: &Version) {
        let content = &active.schema.content;
        if self.text.is_some() && self.format != content.format {
            self.imports.retain(|import| !content.imports.contains(import));
            self.references.retain(|typed| content.references.iter().all(|known| known.name != typed.name));
        }
    }

    /// A browser tells only a file's own name, and not the one that it is imported by. Of two alike, the later stays.
    pub fn name_imports(&mut self) {
        let Some(format) = self.format.filter(|_| !self.imports.is_empty()) else { return };
        let texts = self.text.iter().chain(self.imports.iter().map(|import| &import.text));
        let needed: Vec<_> = texts.flat_map(|text| Source::needs(format, text).unwrap_or_default()).collect();
        let paths: HashSet<_> = needed.iter().collect();
        // Of several paths that end alike, the first stays.
        let by_file_name: HashMap<_, _> =
            needed.iter().rev().map(|path| (path.rsplit('/').next().unwrap_or_default(), path)).collect();
        let mut named: Vec<Import> = Vec::new();
        for Import { name, text } in std::mem::take(&mut self.imports) {
            let better = match format {
                _ if paths.contains(&name) => None,
                Format::Avro if name.is_empty() || Format::of_file(&name).is_ok() => {
                    Source::avro_types(&text).unwrap_or_default().into_iter().next()
                }
                _ => by_file_name.get(name.as_str()).copied().cloned(),
            };
            let name = better.unwrap_or(name);
            named.retain(|earlier| earlier.name != name);
            named.push(Import { name, text });
        }
        self.imports = named;
    }

    /// None if a field is wrong, which then says why. It has no revision.
    pub fn upload(&mut self) -> Option<Upload> {
        match &self.text {
            _ if self.file_error.is_some() => {}
            None => self.file_error = Some("Choose a .avsc, .proto or .json file.".to_owned()),
            Some(text) if text.trim().is_empty() => {
                self.text_error = Some("Write a schema, or choose a file.".to_owned())
            }
            Some(_) => {}
        }
        if self.imports.iter().any(|import| import.name.is_empty()) {
            self.imports_error = Some("Give each import the name that the schema uses for it.".to_owned());
        }
        let mut references = Vec::new();
        for TypedReference { name, subject, version } in self.references.iter().cloned() {
            match if ["", "latest"].contains(&version.as_str()) { Ok(-1) } else { version.parse() } {
                Ok(version) if !name.is_empty() && !subject.is_empty() => {
                    references.push(Reference { name, subject, version })
                }
                _ => {
                    self.imports_error =
                        Some("A reference needs a name, a subject, and a version's number or \"latest\".".to_owned())
                }
            }
        }
        let upload = Upload {
            file_name: Some(self.file_name.clone())
                .filter(|name| Format::of_file(name).is_ok_and(|format| Some(format) == self.format)),
            format: self.format,
            text: self.text.clone()?,
            imports: self.imports.clone(),
            references,
            message: Some(self.message.clone()).filter(|message| !message.is_empty()),
            ..Upload::default()
        };
        [&self.file_error, &self.text_error, &self.imports_error].into_iter().all(Option::is_none).then_some(upload)
    }
}

fn text_of(name: &str, bytes: &[u8]) -> Result<String, String> {
    match decode_text(bytes) {
        Ok(text) if text.trim().is_empty() => Err(format!("{name}: the file is empty")),
        Ok(text) => Ok(with_plain_line_ends(&text)),
        Err(why) => Err(format!("{name}: {why}")),
    }
}

fn with_plain_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_takes_the_first_path_that_ends_in_its_name() {
        let text = r#"syntax = "proto3"; import "a/x.proto"; import "b/x.proto"; import "y.proto";"#;
        let file = |name: &str| Import { name: name.to_owned(), text: r#"syntax = "proto3";"#.to_owned() };
        let imports = ["x.proto", "y.proto", "z.proto"].map(file).into();
        let mut draft = Draft { text: Some(text.into()), format: Some(Format::Protobuf), imports, ..Draft::default() };
        draft.name_imports();
        assert_eq!(draft.imports, ["a/x.proto", "y.proto", "z.proto"].map(file));
    }
}
