//! A file's messages and their fields, as people browse them and as findings name them.

use std::collections::{HashMap, VecDeque};

use frazil_schema::protobuf::is_built_in;
use prost_reflect::{DynamicMessage, FieldDescriptor, FileDescriptor, Kind, MessageDescriptor, Value};

use super::literal;
use super::names::{declared_messages, local_name, real_oneof, type_words, value_kind, written_fields};
use crate::FieldNode;

/// How many imported messages deep the tree goes.
const MAX_DEPTH: usize = 16;

type Comments = HashMap<Vec<i32>, String>;

/// The file's own messages stand at the top, nested ones too. An imported one is under the first field that uses it.
pub(super) struct Tree {
    file: FileDescriptor,
    /// By a message's full name.
    places: HashMap<String, Place>,
}

struct Place {
    path: String,
    /// If not, the path is that of the nearest node.
    lists_fields: bool,
}

impl Tree {
    pub fn of(file: &FileDescriptor) -> Self {
        let mut places = HashMap::new();
        let mut queue: VecDeque<_> = declared_messages(file).into_iter().map(|message| (message, 0)).collect();
        for (message, _) in &queue {
            let place = Place { path: local_name(message).to_owned(), lists_fields: true };
            places.insert(message.full_name().to_owned(), place);
        }
        let mut tree = Self { file: file.clone(), places };
        while let Some((message, depth)) = queue.pop_front() {
            for field in written_fields(&message) {
                if let Kind::Message(used) = value_kind(&field)
                    && !tree.places.contains_key(used.full_name())
                {
                    let lists_fields = tree.places[message.full_name()].lists_fields
                        && depth < MAX_DEPTH
                        && !is_built_in(used.parent_file().name());
                    tree.places.insert(used.full_name().to_owned(), Place { path: tree.path(&field), lists_fields });
                    queue.push_back((used, depth + 1));
                }
            }
        }
        tree
    }

    pub fn path(&self, field: &FieldDescriptor) -> String {
        match self.places.get(field.parent_message().full_name()) {
            Some(Place { path, lists_fields: true }) => format!("{path}.{}", field.name()),
            Some(Place { path, .. }) => path.clone(),
            None => String::new(),
        }
    }

    pub fn nodes(&self, comments: &Comments) -> Vec<FieldNode> {
        let node = |message: &MessageDescriptor| FieldNode {
            name: local_name(message).to_owned(),
            path: local_name(message).to_owned(),
            ty: "message".to_owned(),
            doc: comments.get(message.path()).cloned().or_else(|| meta_doc(&message.options())),
            fields: self.fields(message, comments),
            ..FieldNode::default()
        };
        declared_messages(&self.file).iter().map(node).collect()
    }

    fn fields(&self, message: &MessageDescriptor, comments: &Comments) -> Vec<FieldNode> {
        let is_own = message.parent_file() == self.file;
        let node = |field: FieldDescriptor| {
            let (path, kind) = (self.path(&field), value_kind(&field));
            let listed_here = kind.as_message().filter(|used| {
                self.places.get(used.full_name()).is_some_and(|place| place.lists_fields && place.path == path)
            });
            let oneof = real_oneof(&field).map(|oneof| format!(" (oneof {})", oneof.name()));
            let default = field.field_descriptor_proto().default_value.as_ref();
            FieldNode {
                name: field.name().to_owned(),
                ty: type_words(&field) + &oneof.unwrap_or_default(),
                optional: !field.is_required(),
                default: default.map(|text| literal::default(&Value::default_value_for_field(&field), &kind, text)),
                doc: is_own
                    .then(|| comments.get(field.path()).cloned().or_else(|| meta_doc(&field.options())))
                    .flatten(),
                number: Some(field.number()),
                fields: listed_here.map(|used| self.fields(used, comments)).unwrap_or_default(),
                path,
                ..FieldNode::default()
            }
        };
        written_fields(message).map(node).collect()
    }
}

/// Confluent's options carry a doc where comments do not survive.
fn meta_doc(options: &DynamicMessage) -> Option<String> {
    let (_, meta) = options.extensions().find(|(option, _)| option.package_name() == "confluent")?;
    Some(meta.as_message()?.get_field_by_name("doc")?.as_str()?.to_owned()).filter(|doc| !doc.is_empty())
}
