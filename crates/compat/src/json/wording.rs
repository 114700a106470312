//! Gaps in words.

use serde_json::Value;

use super::fields::excerpt;
use super::gap::{Cause, Gap, Severity, Step};
use super::kinds::Kinds;
use crate::{Direction, Finding};

fn quoted(text: &str) -> String {
    excerpt(&text.into())
}

fn types(kinds: Kinds) -> String {
    let name = |(kind, name)| match kind {
        Kinds::NUMBER if !kinds.has(Kinds::INTEGER) => "a fraction".to_owned(),
        Kinds::NULL => "null".to_owned(),
        Kinds::INTEGER | Kinds::ARRAY | Kinds::OBJECT => format!("an {name}"),
        _ => format!("a {name}"),
    };
    if kinds.names().count() > 4 { "other types".to_owned() } else { list(kinds.names().map(name).collect(), "or") }
}

fn list(mut words: Vec<String>, joint: &str) -> String {
    let last = words.pop().unwrap_or_default();
    if words.is_empty() { last } else { format!("{} {joint} {last}", words.join(", ")) }
}

fn stated((keyword, value): &(String, Value)) -> String {
    format!("{keyword} {}", excerpt(value))
}

pub(super) fn problem(gap: &Gap, field: String, direction: Direction) -> Finding {
    let is_backward = direction == Direction::Backward;
    let (reader, writer) = direction.schemas();
    let fix = |backward: &str, forward: &str| (if is_backward { backward } else { forward }).to_owned();
    let (kind, reason, fix) = match &gap.origin.cause {
        Cause::Type { taken: Kinds::NONE, .. } => (
            "type-changed",
            format!("{reader} allows no value here, and {writer} does"),
            fix("keep allowing the old values", "allow no value here, as before"),
        ),
        Cause::Type { lost, taken } => (
            "type-changed",
            format!("{writer} allows {}, and {reader} takes only {}", types(*lost), types(*taken)),
            fix(
                &format!("keep allowing {}, or put the new type in a new property", types(*lost)),
                &format!("keep to {}, or put the new type in a new property", types(*taken)),
            ),
        ),
        Cause::Values(lost) => {
            let values = list(lost.iter().map(excerpt).collect(), "and");
            (
                "value-not-allowed",
                format!("{writer} allows {values}, which {reader} does not"),
                fix(
                    &format!("keep allowing {values}"),
                    &format!("leave out {values}, or use a new property for new values"),
                ),
            )
        }
        Cause::Unlisted => (
            "value-not-allowed",
            format!("{reader} takes only the values that it lists, and {writer} allows others"),
            fix("remove the enum or const", "keep the enum or const"),
        ),
        Cause::Limit { reader: taken, writer: written } => (
            "limit-changed",
            format!(
                "{reader} has {}, and {writer} has {}",
                stated(taken),
                written.as_ref().map_or("none".into(), stated)
            ),
            fix(
                &written.as_ref().map_or_else(|| format!("remove {}", taken.0), |it| format!("keep {}", stated(it))),
                &format!("keep {}", stated(taken)),
            ),
        ),
        Cause::Required(_) => (
            "required-property",
            format!("{reader} requires it, and {writer} allows a document without it"),
            fix("take it out of required, since a validator fills in no default", "keep it in required"),
        ),
        Cause::ReaderOnly => (
            if is_backward { "property-added" } else { "property-removed" },
            format!("only {reader} declares it, and {writer} allows other values under that name"),
            fix(
                "give it the empty schema {}, or check leniently, which accepts an optional property",
                "keep the property, or check leniently, which lets an optional one go",
            ),
        ),
        Cause::WriterOnly => (
            if is_backward { "property-removed" } else { "property-added" },
            format!("only {writer} declares it, and {reader} does not take it among other properties"),
            fix(
                "keep the property, or let additionalProperties allow it",
                "leave the property out, or make it optional and check leniently",
            ),
        ),
        Cause::OtherProperties { pattern } => {
            let which = pattern.map_or("it does not declare".to_owned(), |it| format!("match {}", quoted(it)));
            let keyword = if pattern.is_some() { "patternProperties" } else { "additionalProperties" };
            (
                "other-properties",
                format!("{reader} is stricter than {writer} with properties that {which}"),
                format!("keep {keyword} as it was"),
            )
        }
        Cause::Position(position) => (
            "tuple-changed",
            format!("{reader} is stricter than {writer} with item {} of the array", position + 1),
            "keep that position, and what may follow the listed items, as it was".to_owned(),
        ),
        Cause::NoAlternative => (
            "no-alternative",
            format!("no alternative in {reader} takes all that {writer} allows here"),
            fix("keep an alternative for the old values", "allow only what one of the old alternatives takes"),
        ),
        Cause::Overlap => (
            "alternatives-overlap",
            format!("{writer} allows a value that matches two alternatives of oneOf in {reader}, which rejects it"),
            fix("use anyOf, or tell the alternatives apart by a required const", "keep the oneOf as it was"),
        ),
        Cause::Keyword(keyword) => (
            "keyword-changed",
            format!("the keyword {} in {reader} rejects values that {writer} allows", quoted(keyword)),
            fix(&format!("remove or loosen {}", quoted(keyword)), &format!("keep {} as it was", quoted(keyword))),
        ),
    };
    Finding::new(kind, field, format!("{}{reason}", setting(gap))).fixed_by(fix)
}

/// The beginning of a reason, for what the field's path does not tell.
fn setting(gap: &Gap) -> String {
    let condition = match (gap.dependency, gap.severity) {
        (Some(name), _) => format!("where {} is present, ", quoted(name)),
        (_, Severity::Doubtful(keywords)) if keywords.starts_with("if") => format!("under {keywords}, "),
        _ => String::new(),
    };
    let part = match (gap.steps().last().map(|route| route.step), &gap.origin.cause) {
        (_, Cause::Required(_) | Cause::Position(_) | Cause::OtherProperties { .. }) => "",
        (Some(Step::Item(_)), _) => "for its items, ",
        (Some(Step::OtherMember(_)), _) => "for properties that are not declared, ",
        _ => "",
    };
    condition + part
}

/// For a gap that passes. The words are the same in both directions.
pub(super) fn warning(gap: &Gap, field: String, direction: Direction) -> Finding {
    let is_added = (gap.origin.cause == Cause::ReaderOnly) == (direction == Direction::Backward);
    let (kind, reason) = match (gap.severity, &gap.origin.cause) {
        (Severity::Doubtful(keyword), _) => {
            ("undecided", format!("no document was found that the change to {keyword} breaks, but there may be one"))
        }
        (_, Cause::ReaderOnly | Cause::WriterOnly) if is_added => (
            "property-added",
            "the optional property is added, so a document that has it may be valid under only one of the schemas"
                .into(),
        ),
        (_, Cause::ReaderOnly | Cause::WriterOnly) => (
            "property-removed",
            "the optional property is removed, so a document that has it may be valid under only one of the schemas"
                .into(),
        ),
        _ => (
            "undeclared-property",
            "the change can break documents with properties that their schema does not declare".into(),
        ),
    };
    Finding::new(kind, field, reason)
}
