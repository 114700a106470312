//! Refuses what would make protox or prost-reflect panic, exhaust the stack or run for long.

use protox::prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use protox::prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto, UninterpretedOption,
};

use super::file::IMPORT;
use crate::nesting::too_deep;
use crate::{MAX_NAME_BYTES, MAX_NESTING};

/// An option's value is decoded inside its file's descriptor, and prost stops at 100 levels.
const MAX_OPTION_NESTING: usize = 32;
/// Roughly the bytes that the linker copies and hashes, and the ranges that it searches.
const MAX_WORK: usize = 200_000_000;

/// A fault's offset in the text, and its reason.
pub(super) fn text(text: &str) -> Result<(), (usize, String)> {
    if let Some(at) = deeper_than(text, MAX_NESTING) {
        return Err((at, too_deep().to_string()));
    }
    // The parser copies the options of `extensions 1, 2 [...]` for each range.
    let (mut ranges, mut depth, mut opened, mut copied) = (0, 0_usize, 0, 0);
    for (at, byte) in code(text) {
        match (byte, depth) {
            (b',', 0) => ranges += 1,
            (b';' | b'{', 0) => ranges = 0,
            (b'[', 0) => (depth, opened) = (1, at),
            (b'[', _) => depth += 1,
            (b']', 1) => (depth, copied) = (0, copied + ranges * (at - opened)),
            (b']', 2..) => depth -= 1,
            _ => {}
        }
        // A map's one comma can double a file, and no more.
        if copied > text.len() + 100_000 {
            return Err((opened, "too many extension ranges share these options".to_owned()));
        }
    }
    Ok(())
}

fn deeper_than(text: &str, limit: usize) -> Option<usize> {
    // Counted apart, so that a stray closing bracket of one kind cannot hide the other.
    let (mut braces, mut angles) = (0_usize, 0_usize);
    let mut marks = code(text);
    let found = marks.find(|(_, byte)| {
        match byte {
            b'{' => braces += 1,
            b'}' => braces = braces.saturating_sub(1),
            b'<' => angles += 1,
            b'>' => angles = angles.saturating_sub(1),
            _ => {}
        }
        braces + angles > limit
    });
    found.map(|(at, _)| at)
}

/// The bytes outside comments and strings, with their offsets.
pub(super) fn code(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        loop {
            let past = |skip: usize, end: &str| text[at + skip..].find(end).map(|found| at + skip + found + end.len());
            match *bytes.get(at..)? {
                [] => return None,
                [b'/', b'/', ..] | [b'#', ..] => at = past(1, "\n")?,
                [b'/', b'*', ..] => at = past(2, "*/")?,
                [quote @ (b'"' | b'\''), ..] => {
                    at += 1;
                    while ![quote, b'\n'].contains(bytes.get(at)?) {
                        at += if bytes[at] == b'\\' && bytes.get(at + 1) != Some(&b'\n') { 2 } else { 1 };
                    }
                    at += 1;
                }
                [byte, ..] => {
                    at += 1;
                    return Some((at - 1, byte));
                }
            }
        }
    })
}

#[derive(Default)]
pub(super) struct Tally {
    pub uses_meta: bool,
    pub extensions: usize,
}

/// An error has the fault's path through the descriptor, and its reason.
pub(super) fn file(file: &FileDescriptorProto) -> Result<Tally, (Vec<i32>, String)> {
    let mut vet = Vet::default();
    match vet.file(file) {
        Ok(()) => Ok(vet.tally),
        Err(reason) => Err((vet.path, reason)),
    }
}

type Verdict = Result<(), String>;

#[derive(Default)]
struct Vet {
    /// Left where the fault is.
    path: Vec<i32>,
    work: usize,
    tally: Tally,
}

/// The size of a full name.
#[derive(Clone, Copy, Default)]
struct Scope {
    bytes: usize,
    parts: usize,
}

/// Each kind of declaration has a type of its own for options.
macro_rules! options {
    ($declaration:expr) => {
        $declaration.options.as_ref().map_or(&[][..], |options| &options.uninterpreted_option[..])
    };
}

impl Vet {
    fn each<T>(&mut self, tag: i32, parts: &[T], mut vet: impl FnMut(&mut Self, &T) -> Verdict) -> Verdict {
        for (index, part) in (0..).zip(parts) {
            self.path.extend([tag, index]);
            vet(self, part)?;
            self.path.truncate(self.path.len() - 2);
        }
        Ok(())
    }

    fn file(&mut self, file: &FileDescriptorProto) -> Verdict {
        let mut scope = Scope::default();
        self.path = vec![2];
        for part in file.package().split('.').filter(|_| !file.package().is_empty()) {
            scope = self.declare(scope, part, &[])?;
        }
        self.path = vec![8];
        self.options(scope, options!(file))?;
        self.path.clear();
        self.each(IMPORT, &file.dependency, |_, import| {
            let is_plain = import.split('/').all(|part| !["", ".", ".."].contains(&part)) && !import.contains('\\');
            if is_plain { Ok(()) } else { Err(format!("the import {import:?} is not a plain relative path")) }
        })?;
        self.each(4, &file.message_type, |vet, message| vet.message(scope, message))?;
        self.each(5, &file.enum_type, |vet, declared| vet.enumeration(scope, declared))?;
        self.each(6, &file.service, |vet, service| {
            let scope = vet.declare(scope, service.name(), options!(service))?;
            vet.each(2, &service.method, |vet, method| {
                let scope = vet.declare(scope, method.name(), options!(method))?;
                vet.look_up(scope, method.input_type()).and_then(|()| vet.look_up(scope, method.output_type()))
            })
        })?;
        self.each(7, &file.extension, |vet, field| vet.field(scope, field, 0))
    }

    fn message(&mut self, outer: Scope, message: &DescriptorProto) -> Verdict {
        let scope = self.declare(outer, message.name(), options!(message))?;
        let says_entry = |option: &UninterpretedOption| {
            option.identifier_value() == "true" && option.name.iter().all(|part| part.name_part == "map_entry")
        };
        if message.options.as_ref().is_some_and(|all| all.map_entry()) || options!(message).iter().any(says_entry) {
            map_entry(message)?;
        }
        let ranges = message.reserved_range.len() + message.extension_range.len();
        self.each(2, &message.field, |vet, field| vet.field(scope, field, ranges))?;
        self.each(3, &message.nested_type, |vet, nested| vet.message(scope, nested))?;
        self.each(4, &message.enum_type, |vet, declared| vet.enumeration(scope, declared))?;
        self.each(5, &message.extension_range, |vet, range| {
            ascending(range.start() < range.end()).and_then(|()| vet.options(scope, options!(range)))
        })?;
        self.each(9, &message.reserved_range, |_, range| ascending(range.start() < range.end()))?;
        self.each(6, &message.extension, |vet, field| vet.field(scope, field, 0))?;
        self.each(8, &message.oneof_decl, |vet, oneof| vet.declare(scope, oneof.name(), options!(oneof)).map(drop))
    }

    fn field(&mut self, outer: Scope, field: &FieldDescriptorProto, ranges: usize) -> Verdict {
        let scope = self.declare(outer, field.name(), options!(field))?;
        if field.r#type.is_some_and(|kind| Type::try_from(kind).is_err())
            || field.r#type.is_none() && field.type_name().is_empty()
        {
            return Err(format!("the field {} has no known type", field.name()));
        }
        self.look_up(scope, field.type_name())?;
        self.look_up(scope, field.extendee())?;
        self.tally.extensions += usize::from(field.extendee.is_some());
        self.spend(ranges)
    }

    fn enumeration(&mut self, scope: Scope, declared: &EnumDescriptorProto) -> Verdict {
        self.declare(scope, declared.name(), options!(declared))?;
        self.each(4, &declared.reserved_range, |_, range| ascending(range.start() <= range.end()))?;
        self.each(2, &declared.value, |vet, value| {
            vet.declare(scope, value.name(), options!(value))?;
            vet.spend(declared.reserved_range.len())
        })
    }

    fn declare(&mut self, outer: Scope, name: &str, options: &[UninterpretedOption]) -> Result<Scope, String> {
        let scope = Scope { bytes: outer.bytes + 1 + name.len(), parts: outer.parts + 1 };
        if scope.bytes > MAX_NAME_BYTES + 1 {
            return Err(format!("a full name is longer than the limit of {MAX_NAME_BYTES} bytes"));
        }
        if !is_identifier(name) {
            return Err(format!("the name {name:?} is not an identifier"));
        }
        self.options(scope, options)?;
        self.spend(8 * scope.bytes).map(|()| scope)
    }

    fn options(&mut self, scope: Scope, options: &[UninterpretedOption]) -> Verdict {
        for option in options {
            let Some(first) = option.name.first() else { return Err("an option has no name".to_owned()) };
            if first.name_part == "features" && !first.is_extension {
                return Err("the option features belongs to editions, which are not supported".to_owned());
            }
            let left = MAX_OPTION_NESTING.checked_sub(option.name.len());
            if left.is_none_or(|left| deeper_than(option.aggregate_value(), left).is_some()) {
                return Err(format!("an option nests deeper than the limit of {MAX_OPTION_NESTING} levels"));
            }
            self.tally.uses_meta |= is_meta(first.name_part.trim_start_matches('.'));
            for part in option.name.iter().filter(|part| part.is_extension) {
                self.look_up(scope, &part.name_part)?;
            }
        }
        Ok(())
    }

    /// A relative name is tried in every scope around it.
    fn look_up(&mut self, scope: Scope, name: &str) -> Verdict {
        let is_relative = !name.is_empty() && !name.starts_with('.');
        self.spend(if is_relative { scope.parts * (scope.bytes + name.len() + 64) } else { 0 })
    }

    fn spend(&mut self, work: usize) -> Verdict {
        self.work += work;
        if self.work > MAX_WORK {
            return Err("the file is past the limit of work to resolve it: it has too many fields under long names, \
                        deep nesting or long lists of ranges"
                .to_owned());
        }
        Ok(())
    }
}

fn ascending(is_so: bool) -> Verdict {
    if is_so { Ok(()) } else { Err("a range ends before it starts".to_owned()) }
}

fn map_entry(entry: &DescriptorProto) -> Verdict {
    let is_single = |field: &FieldDescriptorProto| field.label() == Label::Optional;
    match &entry.field[..] {
        [key, value]
            if (key.number(), value.number()) == (1, 2)
                && is_single(key)
                && is_single(value)
                && key.type_name().is_empty()
                && !matches!(key.r#type(), Type::Double | Type::Float | Type::Bytes) =>
        {
            Ok(())
        }
        _ => Err(format!("the map entry {} needs an integer, bool or string key = 1 and a value = 2", entry.name())),
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Whether this names one of Confluent's options.
pub(super) fn is_meta(name: &str) -> bool {
    name.starts_with("confluent.") && name.ends_with("_meta")
}
