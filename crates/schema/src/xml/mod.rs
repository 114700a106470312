//! XML as a tree of elements, for XML Schema files and for messages. Namespaces are dropped.

mod xsd;

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
pub(crate) use xsd::parse_xsd;

use crate::MAX_NESTING;

/// The field for an attribute is its name after this mark, which is one that query engines take in a column's name.
pub const ATTRIBUTE_MARK: char = '_';
/// The field for the text of an element that also has attributes or children.
pub const TEXT_FIELD: &str = "_text";

#[derive(Debug, Default)]
pub struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    /// It says `xsi:nil="true"`.
    pub is_nil: bool,
    pub text: String,
    pub children: Vec<Element>,
}

/// Why a text is not taken for an element, and on which line.
#[derive(Debug)]
pub struct XmlError {
    pub is_too_deep: bool,
    pub message: String,
}

impl Element {
    /// Entities other than XML's own five are refused, so that a document can neither grow nor reach out.
    pub fn parse(text: &str) -> Result<Self, XmlError> {
        let mut reader = quick_xml::Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        // The first stands for the document.
        let mut open = vec![Element::default()];
        loop {
            let step = reader.read_event().map_err(|error| error.to_string()).and_then(|event| take(event, &mut open));
            let read = &text.as_bytes()[..text.len().min(reader.buffer_position() as usize)];
            match step {
                Ok(Some(root)) => return Ok(root),
                Ok(None) => {}
                Err(why) => {
                    let message = format!("{why} (line {})", read.split(|byte| *byte == b'\n').count());
                    return Err(XmlError { is_too_deep: open.len() > MAX_NESTING + 1, message });
                }
            }
        }
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub fn children_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    fn start(tag: &BytesStart) -> Result<Self, String> {
        let mut element = Self { name: local_name(tag.name().as_ref()).to_owned(), ..Self::default() };
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|error| error.to_string())?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|error| error.to_string())?;
            let name: &str = attribute.key.as_ref();
            match name.split_once(':') {
                Some((_, "nil")) => element.is_nil = matches!(value.trim(), "true" | "1"),
                Some(("xmlns" | "xsi", _)) => {}
                None if name == "xmlns" => {}
                _ => element.attributes.push((local_name(name).to_owned(), value.into_owned())),
            }
        }
        Ok(element)
    }
}

/// Gives the root once the document has ended.
fn take(event: Event, open: &mut Vec<Element>) -> Result<Option<Element>, String> {
    let depth = open.len();
    let innermost = &mut open[depth - 1];
    match event {
        Event::Start(tag) => {
            open.push(Element::start(&tag)?);
            if depth > MAX_NESTING {
                return Err(format!("the XML nests deeper than the limit of {MAX_NESTING} levels"));
            }
        }
        Event::End(_) if depth > 1 => {
            let ended = open.remove(depth - 1);
            open[depth - 2].children.push(ended);
        }
        Event::Text(text) => innermost.text += &text.xml10_content(),
        Event::CData(text) => innermost.text += &text.xml10_content(),
        Event::GeneralRef(entity) => {
            let entity = format!("&{};", &*entity);
            innermost.text +=
                &quick_xml::escape::unescape(&entity).map_err(|_| format!("{entity:?} is not defined"))?;
        }
        Event::Eof if depth > 1 => return Err(format!("the element {:?} is not closed", innermost.name)),
        Event::Eof if innermost.children.len() != 1 || !innermost.text.trim().is_empty() => {
            return Err("XML must be one element with nothing around it".to_owned());
        }
        Event::Eof => return Ok(innermost.children.pop()),
        _ => {}
    }
    Ok(None)
}

fn local_name(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}
