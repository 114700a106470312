//! Whether one file reads what another wrote. Messages are paired by name, and their fields by number.

mod fields;
mod messages;
mod oneofs;
mod types;

use std::cell::OnceCell;
use std::collections::HashSet;
use std::time::Instant;

use prost_reflect::{FieldDescriptor, FileDescriptor, MessageDescriptor};

use super::example::{Probe, Site};
use super::names::{declared_messages, local_name, standalone_messages};
use super::tree::Tree;
use crate::reading::{Findings, Reading};
use crate::{Direction, Finding, Report};

/// How many messages an example is wrapped in, on the way up to a root.
const MAX_ROUTE: usize = 8;

pub(super) fn compare(reader: &FileDescriptor, writer: &FileDescriptor, reading: Reading) -> Findings {
    let mut walk = Walk {
        reading,
        files: Sides { reader: reader.clone(), writer: writer.clone() },
        trees: OnceCell::new(),
        pairs: Vec::new(),
        at: 0,
        paired: HashSet::new(),
        paired_enums: HashSet::new(),
        findings: Findings::default(),
    };
    walk.package();
    // From the roots first, so that an example is a whole record.
    for message in standalone_messages(writer).into_iter().chain(declared_messages(writer)) {
        if let Some(reader) = namesake(&message, reader) {
            walk.pair(Sides { reader, writer: message }, None);
        }
        // A work list and not recursion: a chain of messages can be as long as the file.
        while let Some(pair) = walk.pairs.get(walk.at) {
            let messages = pair.messages.clone();
            walk.fields(&messages);
            walk.oneofs(&messages);
            walk.at += 1;
        }
    }
    walk.messages();
    walk.findings
}

/// The message of the same name that a file itself declares, whatever its package.
fn namesake(message: &MessageDescriptor, file: &FileDescriptor) -> Option<MessageDescriptor> {
    let name = format!("{}.{}", file.package_name(), local_name(message));
    file.parent_pool().get_message_by_name(&name).filter(|found| found.parent_file() == *file && !found.is_map_entry())
}

#[derive(Clone)]
struct Sides<T> {
    reader: T,
    writer: T,
}

impl<T> Sides<T> {
    fn map<U>(&self, each: impl Fn(&T) -> U) -> Sides<U> {
        Sides { reader: each(&self.reader), writer: each(&self.writer) }
    }
}

struct Pair {
    messages: Sides<MessageDescriptor>,
    /// The pair and the writer's field that first led here.
    via: Option<(usize, FieldDescriptor)>,
}

struct Walk {
    reading: Reading,
    files: Sides<FileDescriptor>,
    trees: OnceCell<Sides<Tree>>,
    pairs: Vec<Pair>,
    /// The pair that is being compared.
    at: usize,
    /// The reader's and the writer's full names.
    paired: HashSet<(String, String)>,
    paired_enums: HashSet<(String, String)>,
    findings: Findings,
}

impl Walk {
    fn pair(&mut self, messages: Sides<MessageDescriptor>, via: Option<&FieldDescriptor>) {
        if self.paired.insert((messages.reader.full_name().to_owned(), messages.writer.full_name().to_owned())) {
            self.pairs.push(Pair { messages, via: via.map(|field| (self.at, field.clone())) });
        }
    }

    fn is_backward(&self) -> bool {
        self.reading.direction == Direction::Backward
    }

    fn old_and_new<'a, T>(&self, sides: &'a Sides<T>) -> (&'a T, &'a T) {
        self.reading.direction.old_and_new(&sides.reader, &sides.writer)
    }

    /// What a reason calls the two.
    fn schemas(&self) -> Sides<&'static str> {
        let (reader, writer) = self.reading.direction.schemas();
        Sides { reader, writer }
    }

    /// In the tree of the schema that the field is from.
    fn path(&self, field: &FieldDescriptor) -> String {
        let trees = self.trees.get_or_init(|| self.files.map(Tree::of));
        if field.parent_pool() == self.files.reader.parent_pool() { &trees.reader } else { &trees.writer }.path(field)
    }

    /// About a field that both have, under its new name.
    fn finding(&self, kind: &str, fields: &Sides<FieldDescriptor>, reason: String) -> Finding {
        Finding::new(kind, self.path(self.old_and_new(fields).1), reason)
    }

    fn problem(&mut self, finding: Finding, probe: Option<Probe>) {
        let finding = self.shown(finding, probe.filter(|_| self.findings.problems.len() < Report::MAX_FINDINGS));
        self.findings.problems.push(finding);
    }

    fn warning(&mut self, finding: Finding, probe: Option<Probe>) {
        let finding = self.shown(finding, probe.filter(|_| self.findings.warnings.len() < Report::MAX_FINDINGS));
        self.findings.warnings.push(finding);
    }

    fn shown(&self, finding: Finding, probe: Option<Probe>) -> Finding {
        let Some(probe) = probe.filter(|_| Instant::now() < self.reading.examples_until) else { return finding };
        let (mut top, mut route) = (&self.pairs[self.at], Vec::new());
        while let Some((outer, field)) = top.via.as_ref().filter(|_| route.len() < MAX_ROUTE) {
            route.insert(0, field.clone());
            top = &self.pairs[*outer];
        }
        let writer = self.pairs[self.at].messages.writer.clone();
        Finding { example: Site { reader_root: top.messages.reader.clone(), route, writer }.example(&probe), ..finding }
    }
}
