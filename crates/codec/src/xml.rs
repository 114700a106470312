//! A message that is one XML element. Its children and attributes are its fields; its own name does not count.

use std::collections::HashMap;

use frazil_schema::xml::{ATTRIBUTE_MARK, Element, TEXT_FIELD};
use frazil_schema::{Field, RecordId, Schema, Type};

use crate::Scratch;
use crate::fault::{Decoded, FaultKind, deeper};
use crate::leaf::Leaf;
use crate::scalar::Text;
use crate::sink::{Readable, Sink, enter_optional};

pub(crate) fn read<S: Sink>(
    schema: &Schema,
    bytes: &[u8],
    scratch: &mut Scratch,
    sink: &mut S,
    at: S::Place,
) -> Decoded {
    let root = Element::parse(Text::checked(bytes)?.as_str()).map_err(|error| {
        if error.is_too_deep { FaultKind::Limit } else { FaultKind::Malformed }.because(error.message)
    })?;
    Reader { schema, scratch }.value(&schema.root, &root, sink, at, 0)
}

struct Reader<'a> {
    schema: &'a Schema,
    scratch: &'a mut Scratch,
}

struct Nested<'r, 'a>(&'r mut Reader<'a>, &'r Type, &'r Element, usize);

impl Readable for Nested<'_, '_> {
    fn read_into<S: Sink>(self, sink: &mut S, at: S::Place) -> Decoded {
        self.0.value(self.1, self.2, sink, at, self.3)
    }
}

/// With the type of its items, and their elements.
struct NestedList<'r, 'a, I>(&'r mut Reader<'a>, &'r Type, I, usize);

impl<'e, I: Iterator<Item = &'e Element>> Readable for NestedList<'_, '_, I> {
    fn read_into<S: Sink>(self, sink: &mut S, at: S::Place) -> Decoded {
        self.0.list(self.1, self.2, sink, at, self.3)
    }
}

impl Reader<'_> {
    fn value<S: Sink>(&mut self, ty: &Type, element: &Element, sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        if element.is_nil && ty.is_nullable() {
            return sink.null(at);
        }
        let (at, ty) = (enter_optional(ty, sink, at), ty.present());
        match ty {
            Type::Any | Type::AnyObject => sink.whole(at, Untyped(element, matches!(ty, Type::AnyObject))),
            _ if element.is_nil => Err(FaultKind::WrongType.because("the element is nil, but needs a value")),
            Type::Union(_) => {
                Err(FaultKind::WrongType.because("XML does not say which of a union's types a value has"))
            }
            Type::Record(_) | Type::Map { .. } if sink.takes_whole(at) => {
                sink.whole(at, Nested(self, ty, element, depth))
            }
            Type::Record(id) => self.record(*id, element, sink, at, depth),
            Type::List(_) | Type::Map { .. } if !element.text.trim().is_empty() => {
                Err(FaultKind::WrongType.because("expected elements, found text"))
            }
            Type::List(item) => self.list(item, element.children.iter(), sink, at, depth),
            Type::Map { key, value } => {
                let mut map = sink.begin_map(at);
                for child in &element.children {
                    let name = child.attribute("key").filter(|_| child.name == "entry").unwrap_or(&child.name);
                    let place = sink.key(&mut map)?;
                    Leaf::parse(key, name)?.read_into(sink, place)?;
                    let place = sink.value(&map);
                    self.value(value, child, sink, place, deeper(depth)?).map_err(|fault| fault.in_field(name))?;
                }
                sink.end_map(map)
            }
            _ if !element.children.is_empty() => Err(FaultKind::WrongType.because("expected text, found elements")),
            _ => {
                self.scratch.unknown_fields += element.attributes.len() as u64;
                Leaf::parse(ty, &element.text)?.read_into(sink, at)
            }
        }
    }

    fn list<'e, S: Sink>(
        &mut self,
        ty: &Type,
        items: impl Iterator<Item = &'e Element>,
        sink: &mut S,
        at: S::Place,
        depth: usize,
    ) -> Decoded {
        if sink.takes_whole(at) {
            return sink.whole(at, NestedList(self, ty, items, depth));
        }
        let mut list = sink.begin_list(at);
        for (index, item) in items.enumerate() {
            let place = sink.item(&mut list)?;
            self.value(ty, item, sink, place, deeper(depth)?).map_err(|fault| fault.in_item(index))?;
        }
        sink.end_list(list);
        Ok(())
    }

    fn record<S: Sink>(
        &mut self,
        id: RecordId,
        element: &Element,
        sink: &mut S,
        at: S::Place,
        depth: usize,
    ) -> Decoded {
        let fields = &self.schema.record(id).fields;
        sink.begin_record(at);
        for (index, field) in fields.iter().enumerate() {
            let place = sink.field(at, index, &field.name);
            self.field(field, element, sink, place, deeper(depth)?).map_err(|fault| fault.in_field(&field.name))?;
        }
        let text = (!element.text.trim().is_empty()).then_some(TEXT_FIELD);
        let attributes = element.attributes.iter().map(|(name, _)| name.as_str());
        let given = element.children.iter().map(|child| child.name.as_str()).chain(attributes).chain(text);
        let is_known = |name: &&str| fields.iter().any(|field| [&*field.name, attribute_name(field)].contains(name));
        self.scratch.unknown_fields += given.filter(|name| !is_known(name)).count() as u64;
        sink.end_record(at)
    }

    fn field<S: Sink>(&mut self, field: &Field, parent: &Element, sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        if sink.skips(at) {
            return Ok(());
        }
        let (ty, mut children) = (&field.ty, parent.children_named(&field.name));
        let own_text = (field.name == TEXT_FIELD).then_some(parent.text.as_str());
        let (first, text) = (children.next(), parent.attribute(attribute_name(field)).or(own_text));
        // XML Schema's default stands in for an attribute that is missing, and for an element that is empty.
        let is_empty = |child: &Element| child.text.is_empty() && child.children.is_empty() && !child.is_nil;
        let wants_default = first.map_or(field.name.starts_with(ATTRIBUTE_MARK) && text.is_none(), is_empty);
        let default = field.default.as_ref().filter(|_| wants_default && ty.present().is_scalar());
        let default = default.and_then(|json| serde_json::from_str::<String>(json).ok());
        match (first.filter(|_| default.is_none()), default.as_deref().or(text), ty.present()) {
            (None, None, _) if ty.is_nullable() => sink.null(at),
            (first, _, Type::List(item)) => {
                let at = enter_optional(ty, sink, at);
                self.list(item, first.into_iter().chain(children), sink, at, depth)
            }
            (Some(_), ..) if children.next().is_some() => {
                Err(FaultKind::Duplicate.because("the element is given twice"))
            }
            (Some(child), ..) => self.value(ty, child, sink, at, depth),
            (None, Some(text), present) => {
                let at = enter_optional(ty, sink, at);
                Leaf::parse(present, text)?.read_into(sink, at)
            }
            (None, None, _) => Err(FaultKind::MissingField.because("the element is missing")),
        }
    }
}

fn attribute_name(field: &Field) -> &str {
    field.name.strip_prefix(ATTRIBUTE_MARK).unwrap_or(&field.name)
}

/// An element without a schema, and whether it must be an object. Text stays text, and a repeated child is a list.
struct Untyped<'a>(&'a Element, bool);

impl Readable for Untyped<'_> {
    fn read_into<S: Sink>(self, sink: &mut S, at: S::Place) -> Decoded {
        let Self(element, is_object) = self;
        if !is_object && element.is_nil {
            return sink.null(at);
        }
        if !is_object && element.children.is_empty() && element.attributes.is_empty() {
            sink.text(at, element.text.as_str().into());
            return Ok(());
        }
        let mut map = sink.begin_map(at);
        let mut entry = |sink: &mut S, name: &str| -> Decoded<S::Place> {
            let place = sink.key(&mut map)?;
            sink.text(place, name.into());
            Ok(sink.value(&map))
        };
        let attributes = element.attributes.iter().map(|(name, text)| (format!("{ATTRIBUTE_MARK}{name}"), text));
        let own_text = (!element.text.trim().is_empty()).then(|| (TEXT_FIELD.to_owned(), &element.text));
        for (name, text) in attributes.chain(own_text) {
            let place = entry(sink, &name)?;
            sink.text(place, text.as_str().into());
        }
        let mut groups: HashMap<&str, Vec<&Element>> = HashMap::new();
        element.children.iter().for_each(|child| groups.entry(&child.name).or_default().push(child));
        for group in element.children.iter().filter_map(|child| groups.remove(&*child.name)) {
            let place = entry(sink, &group[0].name)?;
            if let [only] = group[..] {
                Untyped(only, false).read_into(sink, place)?;
                continue;
            }
            let mut list = sink.begin_list(place);
            for child in group {
                let place = sink.item(&mut list)?;
                Untyped(child, false).read_into(sink, place)?;
            }
            sink.end_list(list);
        }
        sink.end_map(map)
    }
}
