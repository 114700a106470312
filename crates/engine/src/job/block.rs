//! One block's options, checked against the names that it may have and then taken one by one.

use std::fmt::Display;

use frazil_schema::nearest;

use super::syntax::{Member, Mistake, Parsed, Value};

/// The option names of one kind of block. A name that ends in `*` stands for all that begin with it.
pub(super) struct Vocabulary {
    pub supported: &'static [&'static str],
    /// Valid elsewhere, and not to be ignored: the job would do something else than was asked.
    pub unsupported: &'static [&'static str],
    /// They concern only SeaTunnel's engines.
    pub ignored: &'static [&'static str],
}

pub(super) struct Block {
    title: String,
    line: usize,
    options: Vec<Member>,
    pub ignored: Vec<String>,
}

fn lists(names: &[&str], key: &str) -> bool {
    names.iter().any(|name| name.strip_suffix('*').map_or(*name == key, |prefix| key.starts_with(prefix)))
}

impl Block {
    pub fn new(title: &str, line: usize, members: Vec<Member>, vocabulary: &Vocabulary) -> Parsed<Self> {
        let mut block = Self { title: title.to_owned(), line, options: Vec::new(), ignored: Vec::new() };
        members.into_iter().try_for_each(|member| block.add(member, vocabulary))?;
        Ok(block)
    }

    fn add(&mut self, member: Member, vocabulary: &Vocabulary) -> Parsed<()> {
        let Member { key, line, value } = member;
        let mistake = |message| Err(Mistake { line, message });
        let is_group = || {
            vocabulary.supported.iter().any(|name| name.strip_prefix(&key).is_some_and(|rest| rest.starts_with('.')))
        };
        if lists(vocabulary.supported, &key) {
            // As in HOCON the last value counts, and `${?NAME}` overrides an earlier one only if it is set.
            if value != Value::Absent {
                self.options.retain(|earlier| earlier.key != key);
                self.options.push(Member { key, line, value });
            }
        } else if lists(vocabulary.ignored, &key) {
            self.ignored.push(key);
        } else if lists(vocabulary.unsupported, &key) {
            return mistake(format!("the option {key} is not supported yet"));
        } else if let (true, Value::Object(members)) = (is_group(), value) {
            // `cursor { stop.mode = LATEST }` is how plain HOCON would have it.
            for inner in members {
                self.add(Member { key: format!("{key}.{}", inner.key), ..inner }, vocabulary)?;
            }
        } else {
            let known =
                vocabulary.supported.iter().chain(vocabulary.unsupported).map(|name| name.trim_end_matches('*'));
            return mistake(format!("{} has no option {key:?}; the nearest is {}", self.title, nearest(&key, known)));
        }
        Ok(())
    }

    pub fn optional<T, E: Display>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T, E>) -> Parsed<Option<T>> {
        let Some(option) = self.options.iter().find(|option| option.key == key) else { return Ok(None) };
        let mistake = |why: String| Mistake { line: option.line, message: format!("{key}: {why}") };
        let text = match &option.value {
            Value::Absent => return Ok(None),
            Value::Text(text) => text,
            Value::List(_) | Value::Object(_) => {
                return Err(mistake(
                    "expected one value, not a list or a block; text with brackets needs quotes".to_owned(),
                ));
            }
        };
        match text.replace("${table_name}", "").split_once("${").and_then(|(_, rest)| rest.split_once('}')) {
            Some((name, _)) => Err(mistake(format!("the variable {name} is not set; pass -i {name}=VALUE"))),
            None => parse(text).map(Some).map_err(|why| mistake(why.to_string())),
        }
    }

    pub fn required<T, E: Display>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T, E>) -> Parsed<T> {
        self.optional(key, parse)?
            .ok_or_else(|| Mistake { line: self.line, message: format!("{} needs the option {key}", self.title) })
    }

    /// One of some words, in any case and with `-` or `_`. A word without a meaning is one that is not supported.
    pub fn choice<T: Copy>(&self, key: &str, words: &[(&str, Option<T>)]) -> Parsed<Option<T>> {
        self.optional(key, |text| {
            match words.iter().find(|(word, _)| word.eq_ignore_ascii_case(&text.trim().replace('_', "-"))) {
                Some((word, meaning)) => meaning.ok_or_else(|| format!("{word} is not supported yet")),
                None => {
                    let supported: Vec<_> =
                        words.iter().filter(|(_, meaning)| meaning.is_some()).map(|(word, _)| *word).collect();
                    Err(format!("{text:?} is not one of {}", supported.join(", ")))
                }
            }
        })
    }

    pub fn flag(&self, key: &str) -> Parsed<Option<bool>> {
        let (yes, no) = (Some(true), Some(false));
        self.choice(key, &[("true", yes), ("false", no), ("yes", yes), ("no", no), ("on", yes), ("off", no)])
    }
}
