mod bad_input;
mod corpora;
mod printing;
mod properties;
mod rules;

use frazil_codec::Scratch;
use frazil_schema::MessageType;
use prost_reflect::{DynamicMessage, MessageDescriptor};

use super::Schema;
use super::names::local_name;
use crate::definition::Parsed;
use crate::{
    Definition, Direction, Earlier, FieldNode, Finding, Format, Import, Invalid, Mode, Report, Rules, Scrutiny, Source,
    check,
};

fn parse_with(text: &str, imports: &[(&str, &str)]) -> Result<Definition, Invalid> {
    let import = |(name, text): &(&str, &str)| Import { name: (*name).to_owned(), text: (*text).to_owned() };
    let source = Source { imports: imports.iter().map(import).collect(), ..Source::new(Format::Protobuf, text) };
    Definition::parse(&source, Scrutiny::New)
}

fn parse(text: &str) -> Definition {
    parse_with(text, &[]).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn proto3(body: &str) -> String {
    format!("syntax = \"proto3\";\n{body}")
}

fn serialized(definition: &Definition) -> String {
    definition.rendered("serialized").unwrap()
}

fn schema(definition: &Definition) -> &Schema {
    let Parsed::Protobuf(schema) = &definition.0 else { panic!("not Protobuf") };
    schema
}

fn message(definition: &Definition, name: &str) -> MessageDescriptor {
    let all: Vec<_> = schema(definition).0.file.parent_pool().all_messages().collect();
    all.into_iter().rfind(|message| local_name(message) == name).unwrap()
}

/// Checks each finding too: its field is in a tree, a problem has a fix, and an example breaks.
fn report(old: &Definition, new: &Definition, mode: Mode, strict: bool) -> Report {
    let report = check(&[Earlier { label: "old", definition: old }], new, Rules { mode, strict, examples: true });
    let nodes = [old.fields(), new.fields()].concat();
    for finding in report.problems.iter().chain(&report.warnings) {
        let is_node = FieldNode::flatten(&nodes).iter().any(|node| node.path == finding.field);
        assert!(is_node || finding.kind == "package-changed", "{finding}");
        let (reader, writer) = if finding.direction == Some(Direction::Backward) { (new, old) } else { (old, new) };
        assert_breaks(finding, reader, writer);
    }
    assert!(report.problems.iter().all(|problem| problem.fix.is_some()));
    report
}

/// By the engine's decoder, which shares nothing with the one that made the example.
fn assert_breaks(finding: &Finding, reader: &Definition, writer: &Definition) {
    let Some(example) = &finding.example else { return };
    let hex = example.bytes.as_deref().unwrap();
    let bytes: Vec<_> = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
    let outcome =
        example.outcome.trim_start_matches("the reader fails: not a valid ").trim_start_matches("the reader sees ");
    let root = outcome.split([' ', ':']).next().unwrap();
    let decode = |definition| {
        let name = message(definition, root).full_name().to_owned();
        let described = frazil_schema::protobuf::parse(&schema(definition).0.file_set(), &name).unwrap();
        let format = frazil_codec::Format::new(MessageType::protobuf(described)).unwrap();
        format.read(bytes[..].into(), &mut Scratch::default()).map(|value| format!("{value:?}"))
    };
    let written = decode(writer).unwrap_or_else(|fault| panic!("{fault}: {finding}"));
    let shown = DynamicMessage::deserialize(message(writer, root), &example.record).unwrap();
    assert_eq!(shown, DynamicMessage::decode(message(writer, root), &bytes[..]).unwrap(), "{finding}");
    // The engine leaves an unset field null, whatever its default.
    if finding.kind != "default-changed" {
        assert_ne!(decode(reader).ok(), Some(written), "{finding}");
    }
}
