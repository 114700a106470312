//! One block's options, checked against the names that it may have and then taken one by one.

use std::collections::HashSet;
use std::fmt::Display;

use super::advice;
use super::syntax::{Member, Mistake, PLACEHOLDERS, Parsed, Value};

/// The option names of one kind of block. A name that ends in `*` stands for all that begin with it.
pub(super) struct Vocabulary {
    pub supported: &'static [&'static str],
    /// Valid elsewhere, and not to be ignored: the job would do something else than was asked.
    pub unsupported: &'static [&'static str],
    /// They concern only SeaTunnel's engines.
    pub ignored: &'static [&'static str],
}

impl Vocabulary {
    pub const fn of(supported: &'static [&'static str]) -> Self {
        Self { supported, unsupported: &[], ignored: &[] }
    }
}

#[derive(Clone)]
pub(super) struct Block {
    pub title: String,
    pub line: usize,
    options: Vec<Member>,
    pub ignored: Vec<String>,
}

pub(super) fn lists(names: &[&str], key: &str) -> bool {
    names.iter().any(|name| name.strip_suffix('*').map_or(*name == key, |prefix| key.starts_with(prefix)))
}

fn keep_last_of_each(options: &mut Vec<Member>) {
    let mut later = HashSet::new();
    options.reverse();
    options.retain(|option| later.insert(option.key.clone()));
    options.reverse();
}

fn ends_with_port(value: &Value) -> bool {
    matches!(value, Value::Text(text) if text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()))
}

impl Block {
    pub fn new(title: &str, line: usize, members: Vec<Member>, vocabulary: &Vocabulary) -> Parsed<Self> {
        let mut block = Self { title: title.to_owned(), line, options: Vec::new(), ignored: Vec::new() };
        members.into_iter().try_for_each(|member| block.add(member, vocabulary))?;
        keep_last_of_each(&mut block.options);
        Ok(block)
    }

    fn add(&mut self, member: Member, vocabulary: &Vocabulary) -> Parsed<()> {
        let Member { key, line, value } = member;
        let mistake = |message| Err(Mistake { line, message });
        let is_group = || {
            vocabulary.supported.iter().any(|name| name.strip_prefix(&key).is_some_and(|rest| rest.starts_with('.')))
        };
        // `a:1,b:2` without quotes is the value `a:1` and the option `b`.
        let is_next_address = matches!(&value, Value::Text(port) if port.parse::<u16>().is_ok())
            && self.options.last().is_some_and(|last| last.line == line && ends_with_port(&last.value));
        if lists(vocabulary.supported, &key) {
            // As in HOCON the last value counts, and `${?NAME}` overrides an earlier one only if it is set.
            if value != Value::Absent {
                self.options.push(Member { key, line, value });
            }
        } else if lists(vocabulary.ignored, &key) {
            self.ignored.push(key);
        } else if lists(vocabulary.unsupported, &key) {
            return mistake(format!("the option {key} is not supported"));
        } else if let (true, Value::Object(members)) = (is_group(), value) {
            // `cursor { stop.mode = LATEST }` is how plain HOCON would have it.
            for inner in members {
                self.add(Member { key: format!("{key}.{}", inner.key), ..inner }, vocabulary)?;
            }
        } else if is_next_address {
            return mistake("several addresses go in one pair of quotes".to_owned());
        } else {
            return mistake(format!("{} has no option {key:?}; {}", self.title, advice::for_option(&key, vocabulary)));
        }
        Ok(())
    }

    pub fn members(&self) -> &[Member] {
        &self.options
    }

    pub fn member(&self, key: &str) -> Option<&Member> {
        self.options.iter().find(|option| option.key == key)
    }

    /// At the option's line, or at the block's if it is not given.
    pub fn mistake(&self, key: &str, why: impl Display) -> Mistake {
        Mistake { line: self.member(key).map_or(self.line, |option| option.line), message: format!("{key}: {why}") }
    }

    pub fn lacks(&self, what: &str) -> Mistake {
        Mistake { line: self.line, message: format!("{} needs the option {what}", self.title) }
    }

    pub fn at_most_one_of(&self, keys: &[&str]) -> Parsed<()> {
        match self.options.iter().filter(|option| keys.contains(&option.key.as_str())).collect::<Vec<_>>()[..] {
            [first, second, ..] => {
                Err(self.mistake(&second.key, format!("it cannot stand beside {}; give one of them", first.key)))
            }
            _ => Ok(()),
        }
    }

    /// This block with another's options in place of its own.
    pub fn overlaid(&self, other: Self) -> Self {
        let mut options = [&self.options[..], &other.options].concat();
        keep_last_of_each(&mut options);
        Self { options, ..other }
    }

    pub fn optional<T, E: Display>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T, E>) -> Parsed<Option<T>> {
        self.member(key).map(|option| parse_text(key, option, parse)).transpose()
    }

    pub fn required<T, E: Display>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T, E>) -> Parsed<T> {
        self.optional(key, parse)?.ok_or_else(|| self.lacks(key))
    }

    /// A list, or text with commas.
    pub fn list<T, E: Display>(&self, key: &str, parse: impl Fn(&str) -> Result<T, E>) -> Parsed<Option<Vec<T>>> {
        let split = |text: &str| text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(&parse).collect();
        match self.member(key).map(|option| &option.value) {
            Some(Value::List(items)) => {
                let items = items.iter().filter(|item| item.value != Value::Absent);
                items.map(|item| parse_text(key, item, |text| parse(text.trim()))).collect::<Parsed<_>>().map(Some)
            }
            _ => self.optional::<_, E>(key, split),
        }
    }

    pub fn block(&self, key: &str, vocabulary: &Vocabulary) -> Parsed<Option<Self>> {
        self.member(key).map(|option| Self::of(key, option, vocabulary)).transpose()
    }

    /// A list of blocks, each of which has the `title`. Empty only if the option is not given.
    pub fn blocks(&self, key: &str, title: &str, vocabulary: &Vocabulary) -> Parsed<Vec<Self>> {
        match self.member(key).map(|option| &option.value) {
            None => Ok(Vec::new()),
            Some(Value::List(items)) if items.is_empty() => Err(self.mistake(key, "the list is empty")),
            Some(Value::List(items)) => items.iter().map(|item| Self::of(title, item, vocabulary)).collect(),
            Some(_) => Err(self.mistake(key, "expected a list of blocks, in [{ }, { }]")),
        }
    }

    pub fn of(title: &str, member: &Member, vocabulary: &Vocabulary) -> Parsed<Self> {
        match &member.value {
            Value::Object(members) => Self::new(title, member.line, members.clone(), vocabulary),
            _ => Err(Mistake { line: member.line, message: format!("{title} must be a block, in {{ }}") }),
        }
    }

    /// One of some words, in any case and with `-` or `_`.
    pub fn choice<T: Copy>(&self, key: &str, words: &[(&str, T)]) -> Parsed<Option<T>> {
        let plain = |word: &str| word.trim().to_lowercase().replace('_', "-");
        self.optional(key, |text| {
            let meaning = words.iter().find(|(word, _)| plain(word) == plain(text)).map(|(_, meaning)| *meaning);
            meaning.ok_or_else(|| {
                format!("{text:?} is not one of {}", words.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", "))
            })
        })
    }

    pub fn flag(&self, key: &str) -> Parsed<Option<bool>> {
        self.choice(
            key,
            &[("true", true), ("false", false), ("yes", true), ("no", false), ("on", true), ("off", false)],
        )
    }
}

pub(super) fn parse_text<T, E: Display>(
    key: &str,
    member: &Member,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Parsed<T> {
    let mistake = |why: String| Mistake { line: member.line, message: format!("{key}: {why}") };
    let Value::Text(text) = &member.value else {
        return Err(mistake("expected one value, not a list or a block; text with brackets needs quotes".to_owned()));
    };
    let mut variables = text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    match variables.find(|name| !PLACEHOLDERS.contains(name)) {
        Some(name) if std::env::var_os(name).is_some() => Err(mistake(format!(
            "${{{name}}} is taken from the environment only outside quotes; close them around it, or pass -i {name}=VALUE"
        ))),
        Some(name) => Err(mistake(format!("the variable {name} is not set; pass -i {name}=VALUE"))),
        None => parse(text).map_err(|why| mistake(why.to_string())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_very_many_options_the_last_of_each_name_counts() {
        let member =
            |line: usize| Member { key: format!("p.{}", line % 50_000), line, value: Value::Text(String::new()) };
        let block =
            |lines: std::ops::Range<usize>| Block::new("b", 1, lines.map(member).collect(), &Vocabulary::of(&["p.*"]));
        let both = block(0..60_000).unwrap().overlaid(block(60_000..70_000).unwrap());
        assert!(both.members().iter().map(|option| option.line).eq(20_000..70_000));
    }
}
