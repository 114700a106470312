//! The package, and which messages a file has.

use std::collections::{HashMap, HashSet};

use prost_reflect::{FileDescriptor, MessageDescriptor};

use super::{Walk, namesake};
use crate::Finding;
use crate::protobuf::names::{declared_messages, local_name, root_message, standalone_messages};

impl Walk {
    pub(super) fn package(&mut self) {
        let (old, new) = self.old_and_new(&self.files);
        let (old, new) = (old.package_name(), new.package_name());
        if old != new {
            let reason = format!("the package changes from {old:?} to {new:?}, and with it every message's full name");
            let fix = if old.is_empty() { "remove the package".to_owned() } else { format!("keep `package {old};`") };
            self.problem(Finding::new("package-changed", "", reason).fixed_by(fix), None);
        }
    }

    pub(super) fn messages(&mut self) {
        if let Some(renamed) = self.renamed_root() {
            return self.problem(renamed, None);
        }
        let files = self.files.clone();
        let standalone: HashSet<_> = standalone_messages(&files.writer).iter().map(full_name).collect();
        let still_used: HashSet<_> = self.paired.iter().map(|(_, writer)| writer.clone()).collect();
        let is_known = |message: &MessageDescriptor| namesake(message, &files.reader).is_some();
        for message in declared_messages(&files.writer) {
            if is_known(&message) || message.parent_message().is_some_and(|outer| !is_known(&outer)) {
                continue;
            }
            let is_imported = still_used.contains(message.full_name());
            let finding = self.unknown_message(local_name(&message), is_imported);
            // A Confluent record may be any message of its file. Elsewhere it is one that no other uses.
            if self.reading.strict || is_imported && self.is_backward() {
                self.problem(finding, None);
            } else if standalone.contains(message.full_name()) {
                self.warning(finding, None);
            }
        }
        self.indexes();
    }

    fn renamed_root(&self) -> Option<Finding> {
        let (old_file, new_file) = self.old_and_new(&self.files);
        let (old, new) = root_message(old_file).zip(root_message(new_file))?;
        (namesake(&old, new_file).is_none() && namesake(&new, old_file).is_none()).then(|| {
            let reason = format!("the message {} becomes {}, and readers find it by its name", old.name(), new.name());
            Finding::new("message-renamed", new.name(), reason).fixed_by(format!("keep the name {}", old.name()))
        })
    }

    fn unknown_message(&self, name: &str, is_imported: bool) -> Finding {
        if !self.is_backward() {
            let reason = format!("the old schema has no message {name}, so it cannot read a record of that type");
            return Finding::new("message-added", name, reason)
                .fixed_by(format!("declare {name} in a file of its own and import that, or use a backward mode"));
        }
        let change = if is_imported { "moves the message to an import" } else { "no longer has the message" };
        let reason = format!("the new schema {change}, so it cannot read a record of the type {name}");
        Finding::new("message-removed", name, reason)
            .fixed_by(format!("keep {name} in this file, with `option deprecated = true;` if it is not to be used"))
    }

    /// Confluent's framing names a record's message by its place in the file.
    fn indexes(&mut self) {
        let (old_file, new_file) = self.old_and_new(&self.files);
        let old_places = places(old_file, new_file, self.reading.strict);
        let new_places = places(new_file, old_file, self.reading.strict);
        let moved = declared_messages(new_file).into_iter().find(|message| {
            let name = local_name(message);
            old_places.get(name).zip(new_places.get(name)).is_some_and(|(old, new)| old != new)
        });
        if let Some(message) = moved {
            let name = local_name(&message);
            let reason =
                format!("{name} changes its place among the messages, which is its index in Confluent's framing");
            let finding = Finding::new("messages-reordered", name, reason);
            self.warning(finding.fixed_by("keep the messages in their order, and add new ones after them"), None);
        }
    }
}

fn full_name(message: &MessageDescriptor) -> String {
    message.full_name().to_owned()
}

/// Each message's place among its siblings: all of them, or only those that the other file has too.
fn places(file: &FileDescriptor, other: &FileDescriptor, counts_all: bool) -> HashMap<String, usize> {
    let (mut places, mut siblings) = (HashMap::new(), HashMap::new());
    for message in declared_messages(file) {
        if counts_all || namesake(&message, other).is_some() {
            let before = siblings.entry(message.parent_message().as_ref().map(full_name)).or_insert(0);
            places.insert(local_name(&message).to_owned(), *before);
            *before += 1;
        }
    }
    places
}
