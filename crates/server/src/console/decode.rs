//! Bytes that someone has pasted, read by a version or by the Confluent frame that they begin with.

use askama::Template;
use axum::Form;
use axum::http::StatusCode;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use frazil_compat::{Definition, Format, Scrutiny, Source};
use frazil_confluent::{Registered, SchemaId};
use frazil_engine::inspect::Reader;
use frazil_registry::{Listed, Registry, Schema, Subject, Which};
use frazil_schema::external::{self, Language};
use frazil_schema::pulsar::message_type;
use frazil_schema::{MessageType, json_schema};
use serde::Deserialize;

use super::frame::{Frame, Visit, show, show_as};
use super::head::{Head, Named, View};
use super::payload::Payload;
use super::{Answer, words};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
enum Spelling {
    #[default]
    Hexadecimal,
    Base64,
    Text,
}

impl Spelling {
    const ALL: [Self; 3] = [Self::Hexadecimal, Self::Base64, Self::Text];

    fn read(self, text: &str) -> Result<Vec<u8>, String> {
        let dense = || text.replace(char::is_whitespace, "");
        match self {
            Self::Text => Ok(text.into()),
            Self::Base64 => STANDARD_NO_PAD
                .decode(dense().trim_end_matches('=').replace('-', "+").replace('_', "/"))
                .map_err(|_| "this is not base64".to_owned()),
            Self::Hexadecimal => {
                let bare = text.to_lowercase().replace("0x", "").replace("\\x", "");
                let letters = bare.chars().filter(|letter| !letter.is_whitespace() && !",:".contains(*letter));
                let digit =
                    |letter: char| letter.to_digit(16).ok_or_else(|| format!("{letter:?} is no hexadecimal digit"));
                match letters.map(digit).collect::<Result<Vec<_>, _>>()?.as_chunks() {
                    (pairs, []) => Ok(pairs.iter().map(|[high, low]| (high * 16 + low) as u8).collect()),
                    _ => Err("there is an odd number of digits, and each byte takes two".to_owned()),
                }
            }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Pasted {
    bytes: String,
    spelling: Spelling,
    /// A version's number, or nothing for the frame.
    version: String,
}

#[derive(Template)]
#[template(path = "decode.html")]
struct DecodePage {
    frame: Frame,
    head: Head,
    pasted: Pasted,
    /// What it was read by, and the record.
    record: Option<(String, Payload)>,
    error: Option<String>,
}

pub(super) async fn page(visit: Visit, Named { subject, .. }: Named) -> Answer {
    let head = Head::load(&visit, &subject, View::Decode).await?;
    show(&DecodePage {
        frame: head.frame(&visit, "Decode"),
        head,
        pasted: Pasted::default(),
        record: None,
        error: None,
    })
}

pub(super) async fn submit(visit: Visit, Named { subject, .. }: Named, Form(pasted): Form<Pasted>) -> Answer {
    let head = Head::load(&visit, &subject, View::Decode).await?;
    let (status, record, error) = match decode(&visit.app.registry, &subject, &pasted).await {
        Ok(record) => (StatusCode::OK, Some(record), None),
        Err(why) => (StatusCode::UNPROCESSABLE_ENTITY, None, Some(why)),
    };
    show_as(status, &DecodePage { frame: head.frame(&visit, "Decode"), head, pasted, record, error })
}

fn said(error: impl ToString) -> String {
    error.to_string()
}

async fn decode(registry: &Registry, subject: &Subject, pasted: &Pasted) -> Result<(String, Payload), String> {
    let bytes = pasted.spelling.read(&pasted.bytes)?;
    let source_of = async |schema: &Schema| registry.source_of(schema).await.map_err(said);
    let (title, source, id, stored) = if pasted.version.is_empty() {
        let unframed = "the bytes do not begin with a Confluent frame, so choose the version to read them by";
        let (id, _) = SchemaId::split(&bytes).ok_or(unframed)?;
        let source = match id {
            SchemaId::Number(id) => {
                source_of(&*registry.schema_by_id(id.into(), &subject.to_string()).await.map_err(said)?).await?
            }
            SchemaId::Guid(guid) => {
                source_of(&registry.schemas_by_guid(&guid.to_string()).await.map_err(said)?[0]).await?
            }
        };
        (format!("the schema with {id}"), source, Some(id), None)
    } else {
        let which = Which::parse(&pasted.version, subject).map_err(said)?;
        let version = registry.version(subject, which, Listed::Both).await.map_err(said)?;
        let stored = version.pulsar_schema().filter(|_| version.summary.format != Some(Format::Json));
        (format!("version {}", version.summary.version), source_of(&version.schema).await?, None, stored)
    };
    let read = move || {
        let message = match (stored, source, id) {
            (Some(info), ..) => info.and_then(|info| message_type(&info)).map_err(said)?,
            (None, Some(source), Some(id)) => behind_frame(&source, id, &bytes)?,
            (None, Some(source), None) => as_written(&source)?,
            (None, None, _) => return Err(format!("{title} has no definition")),
        };
        let json = Reader::new(message).map_err(said)?.json(bytes[..].into());
        let json = json.map_err(|fault| format!("the bytes do not fit {title}: {fault}"))?;
        Ok((title, Payload::json(&json)))
    };
    registry.think(read).await.map_err(said)?
}

fn named_texts(source: &Source) -> Vec<(String, String)> {
    source.imports.iter().map(|import| (import.name.clone(), import.text.clone())).collect()
}

/// With all of a JSON Schema's constraints, which its description for Pulsar lacks.
pub(super) fn as_written(source: &Source) -> Result<MessageType, String> {
    if source.format == Format::Json {
        return json_schema::parse_with_imports(&source.text, "Record", &named_texts(source)).map_err(said);
    }
    let info = Definition::parse(source, Scrutiny::Stored).and_then(|definition| definition.to_pulsar(None));
    message_type(&info.map_err(said)?).map_err(said)
}

fn behind_frame(source: &Source, id: SchemaId, bytes: &[u8]) -> Result<MessageType, String> {
    let with_imports =
        |language| external::Definition { language, text: source.text.clone(), imports: named_texts(source) };
    let definition = match source.format {
        // Its imports are in no order, so they are put inside it.
        Format::Avro => {
            let whole = Definition::parse(source, Scrutiny::Stored).map_err(said)?.rendered("resolved");
            external::Definition::new(Language::Avro, whole.unwrap_or_default())
        }
        Format::Protobuf => with_imports(Language::Protobuf),
        Format::Json => with_imports(Language::JsonSchema),
    };
    let external = Registered::known(id, definition).named_by(bytes, true)?;
    Ok(external.frame.around(external.bare_type().map_err(said)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_are_taken_as_tools_print_them() {
        for text in ["00fb10", "00 FB\r\n10", "0x00, 0xfb, 0x10", r"\x00\xfb\x10", "00:fb:10"] {
            assert_eq!(Spelling::Hexadecimal.read(text), Ok(vec![0, 0xfb, 0x10]), "{text}");
        }
        for text in ["+/8=", "-_8", "+/\n8="] {
            assert_eq!(Spelling::Base64.read(text), Ok(vec![0xfb, 0xff]), "{text}");
        }
        assert!(["0", "0g", "é0"].iter().all(|text| Spelling::Hexadecimal.read(text).is_err()));
    }
}
