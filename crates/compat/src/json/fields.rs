//! An outline as the field tree.

use serde_json::Value;

use super::kinds::Kinds;
use super::outline::{Members, Outline, Shape};
use crate::FieldNode;
use crate::fields::path_of;

/// References can repeat a long name or description at countless places.
const MAX_TREE_BYTES: usize = 16 << 20;
const MAX_SHOWN_VALUES: usize = 8;

pub(super) fn tree(outline: &Outline) -> Vec<FieldNode> {
    Lister { outline, is_listed: vec![false; outline.records.len()], bytes: 0 }.inside(&outline.root, "")
}

struct Lister<'o, 'a> {
    outline: &'o Outline<'a>,
    is_listed: Vec<bool>,
    bytes: usize,
}

impl Lister<'_, '_> {
    fn inside(&mut self, shape: &Shape, parent: &str) -> Vec<FieldNode> {
        let mut fields = Vec::new();
        if let Members::Record(index) = shape.members
            && !std::mem::replace(&mut self.is_listed[index], true)
        {
            for property in &self.outline.records[index] {
                if self.bytes > MAX_TREE_BYTES {
                    break;
                }
                let shape = &property.shape;
                let field = FieldNode {
                    name: property.name.to_owned(),
                    path: path_of(parent, property.name),
                    ty: type_name(shape),
                    optional: !property.is_required || shape.kinds.has(Kinds::NULL),
                    default: shape.note("default").map(Value::to_string),
                    doc: shape.note("description").and_then(Value::as_str).map(str::to_owned),
                    ..FieldNode::default()
                };
                let texts = [&field.path, &field.ty].into_iter().chain(&field.default).chain(&field.doc);
                self.bytes += texts.map(String::len).sum::<usize>();
                fields.push(FieldNode { fields: self.inside(shape, &field.path), ..field });
            }
        }
        fields.extend(shape.contents().into_iter().flatten().flat_map(|inner| self.inside(inner, parent)));
        fields
    }
}

fn type_name(shape: &Shape) -> String {
    let named = shape.kinds.names().map(|(kind, name)| match (kind, shape.contents()) {
        (Kinds::ARRAY, [Some(items), _]) if items.kinds != Kinds::ALL => format!("array of {}", inner_name(items)),
        (Kinds::OBJECT, [_, Some(values)]) => format!("map of {}", inner_name(values)),
        _ => name.to_owned(),
    });
    let name = match shape.kinds {
        Kinds::ALL => "any".to_owned(),
        Kinds::NONE => "nothing".to_owned(),
        _ => named.collect::<Vec<_>>().join(" or "),
    };
    let listed = shape.note("enum").and_then(Value::as_array).map(|values| {
        let shown = values.iter().take(MAX_SHOWN_VALUES).map(excerpt);
        let more = values.len().checked_sub(MAX_SHOWN_VALUES + 1).map(|more| format!("and {} more", more + 1));
        shown.chain(more).collect::<Vec<_>>().join(", ")
    });
    let format = shape.note("format").and_then(Value::as_str).map(|format| format.chars().take(100).collect());
    let notes: Vec<_> = [format, listed, shape.variant().map(|_| "variant".to_owned())].into_iter().flatten().collect();
    if notes.is_empty() { name } else { format!("{name} ({})", notes.join("; ")) }
}

/// Short enough for a sentence.
pub(super) fn excerpt(value: &Value) -> String {
    let mut room = std::io::Cursor::new([0; 80]);
    let is_whole = serde_json::to_writer(&mut room, value).is_ok();
    let written = &room.get_ref()[..room.position() as usize];
    let text = written.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    if is_whole { text.to_owned() } else { format!("{text}…") }
}

fn inner_name(shape: &Shape) -> String {
    let is_choice = shape.kinds != Kinds::ALL && shape.kinds.names().count() > 1;
    if is_choice { format!("({})", type_name(shape)) } else { type_name(shape) }
}
