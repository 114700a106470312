//! Other projects' verdicts and schemas, which tests read from beside the repository.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{Format, Import, Source};

pub(crate) struct Verdict {
    pub id: String,
    pub old: Source,
    pub new: Source,
    /// Whether the upstream project holds that `new` reads what `old` wrote.
    pub is_backward_compatible: bool,
    /// The whole line, with any `note`, `counterexample` or `strict_parser_rejects`.
    pub case: Value,
}

/// None, and a word on standard error, if the corpora are not there.
pub(crate) fn folder() -> Option<PathBuf> {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpora");
    let folder = std::env::var_os("FRAZIL_CORPORA").map_or_else(beside, PathBuf::from);
    if !folder.is_dir() {
        // The test harness would swallow `eprintln`.
        std::io::stderr().write_all(b"skipped: there is no ../shared/corpora\n").unwrap();
        return None;
    }
    Some(folder)
}

pub(crate) fn verdicts(format: Format) -> Option<Vec<Verdict>> {
    let mut files: Vec<_> = folder()?.join("verdicts").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.to_string_lossy().ends_with(&format!("-{}.jsonl", word(format))));
    files.sort();
    let verdict = |case: Value| {
        let source = |side: &str| {
            let references = case["references"][side].as_array().into_iter().flatten();
            let imports =
                references.map(|import| Import { name: text(&import["name"]), text: text(&import["schema"]) });
            Source { format, text: text(&case[side]), imports: imports.collect() }
        };
        let (old, new, is_backward_compatible) = (source("old"), source("new"), case["backward_compatible"] == true);
        Verdict { id: text(&case["id"]), old, new, is_backward_compatible, case }
    };
    Some(files.iter().flat_map(|file| lines(file)).map(verdict).collect())
}

/// The paths of real projects' schema files.
pub(crate) fn real_files(format: Format) -> Option<Vec<PathBuf>> {
    let real = folder()?.join("real");
    let files = lines(&real.join("manifest.jsonl")).into_iter().map(|entry| text(&entry["file"]));
    Some(files.filter(|file| file.starts_with(&word(format))).map(|file| real.join(file)).collect())
}

fn word(format: Format) -> String {
    format!("{format:?}").to_lowercase()
}

fn lines(file: &Path) -> Vec<Value> {
    std::fs::read_to_string(file).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn text(json: &Value) -> String {
    json.as_str().unwrap().to_owned()
}
