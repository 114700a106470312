//! Fetching schemas, with all that they refer to.

use std::collections::HashSet;

use frazil_schema::external::{Definition, Language};
use serde_json::Value;

use crate::{Client, Error, ErrorKind, Method, Registered, SchemaId, Subjects, encode_segment};

/// Over a schema's references, and theirs.
const MAX_REFERENCES: usize = 1000;
const MAX_REFERENCED_BYTES: usize = 32 << 20;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

impl Client {
    /// The subject only says in which context to look.
    pub async fn schema_by_id(&self, id: SchemaId, subject: &str) -> Result<Registered, Error> {
        let record = match id {
            SchemaId::Number(number) => {
                let path = format!("/schemas/ids/{number}?subject={}", encode_segment(subject));
                found(self.call(Method::GET, &path, None).await)?
            }
            SchemaId::Guid(guid) => match self.call_in_doubt(&format!("/schemas/guids/{guid}"), None, subject).await? {
                // A registry that is older than GUIDs lacks the route.
                Err(refusal) if refusal.status() == Some(404) => None,
                outcome => outcome?,
            },
        };
        let missing = || ErrorKind::NotFound.because(format_args!("{self} has no schema with {id}"));
        let record = record.ok_or_else(missing)?;
        Ok(Registered::new(id, None, self.definition(&record, subject).await?, record))
    }

    /// A subject's version, or its latest. None if there is none.
    pub async fn schema_by_subject(&self, subject: &str, version: Option<i64>) -> Result<Option<Registered>, Error> {
        let Some(record) = found(self.version_record(subject, version).await)? else { return Ok(None) };
        self.registered_from(record).await.map(Some)
    }

    pub(crate) async fn registered_from(&self, record: Value) -> Result<Registered, Error> {
        let id = record["id"].as_u64().and_then(|id| id.try_into().ok()).ok_or_else(|| self.lacks("an id"))?;
        let definition = self.definition(&record, "").await?;
        Ok(Registered::new(SchemaId::Number(id), record["version"].as_i64(), definition, record))
    }

    /// In ascending order. Empty if there is no such subject.
    pub async fn versions(&self, subject: &str) -> Result<Vec<i64>, Error> {
        let path = format!("/subjects/{}/versions", encode_segment(subject));
        let Some(listed) = found(self.call(Method::GET, &path, None).await)? else { return Ok(Vec::new()) };
        serde_json::from_value(listed).map_err(|_| self.lacks("a list of versions"))
    }

    /// Even of a version that has been deleted, unless that was for good.
    pub async fn id_of_version(&self, subject: &str, version: i64) -> Result<Option<i64>, Error> {
        Ok(found(self.version_record(subject, Some(version)).await)?.and_then(|record| record["id"].as_i64()))
    }

    /// The newest version of a subject that is this schema, even if it has been deleted.
    pub async fn version_of(&self, schema: &Registered, subject: &str) -> Result<Option<i64>, Error> {
        if let SchemaId::Number(number) = schema.id {
            let path = format!("/schemas/ids/{number}/versions?deleted=true&subject={}", encode_segment(subject));
            if let Ok(Some(Value::Array(uses))) = self.call_in_doubt(&path, None, subject).await? {
                let is_own = |name: &str| {
                    name == subject || context_of(name).and_then(|context| name.strip_prefix(context)) == Some(subject)
                };
                let own = uses.iter().filter(|used| used["subject"].as_str().is_some_and(is_own));
                return Ok(own.filter_map(|used| used["version"].as_i64()).max());
            }
        }
        let members = ["schema", "schemaType", "references", "metadata", "ruleSet"];
        let body = members.iter().filter_map(|name| Some((name.to_string(), schema.record.get(name)?.clone())));
        let (path, body) =
            (format!("/subjects/{}?deleted=true", encode_segment(subject)), Value::Object(body.collect()));
        let own = self.call_in_doubt(&path, Some(&body), subject).await?.unwrap_or_default();
        Ok(own.and_then(|own| own["version"].as_i64()))
    }

    /// The JSON Schema that an author has given Frazil's registry for a version of a Pulsar topic's schema. Other
    /// registries have none.
    pub async fn authors_json_schema(&self, topic: &str, version: i64) -> Result<Option<Definition>, Error> {
        let path = format!("/api/v1/subjects/{}/versions/{version}", encode_segment(topic));
        let answer = self.call_in_doubt(&path, None, Subjects::of(topic).value()).await?.unwrap_or_default();
        let Some(answer) = answer.filter(|answer| answer["format"] == "json") else { return Ok(None) };
        let text_of = |json: &Value, name| json[name].as_str().map(str::to_owned).ok_or_else(|| self.lacks("a text"));
        let imports = answer["imports"].as_array().into_iter().flatten();
        let imports = imports.map(|import| Ok((text_of(import, "name")?, text_of(import, "text")?)));
        let imports = imports.collect::<Result<_, Error>>()?;
        Ok(Some(Definition { language: Language::JsonSchema, text: text_of(&answer, "text")?, imports }))
    }

    /// For a route that not every registry has. The inner error is a registry's refusal. A gateway refuses in the same
    /// way, so that is believed only if it comes again after a route that all have has answered as a registry.
    async fn call_in_doubt(
        &self,
        path: &str,
        body: Option<&Value>,
        subject: &str,
    ) -> Result<Result<Option<Value>, Error>, Error> {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let is_refusal = |error: &Error| error.kind() == ErrorKind::Refused;
        match self.call(method.clone(), path, body).await {
            Err(error) if is_refusal(&error) => {}
            outcome => return found(outcome).map(Ok),
        }
        if let Err(error) = self.versions(subject).await
            && !(error.status() == Some(403) && error.body()["error_code"].is_u64())
        {
            return Err(error);
        }
        match self.call(method, path, body).await {
            Err(error) if is_refusal(&error) => Ok(Err(error)),
            outcome => found(outcome).map(Ok),
        }
    }

    async fn version_record(&self, subject: &str, version: Option<i64>) -> Result<Value, Error> {
        let version = version.filter(|number| *number != -1);
        let version = version.map_or("latest".to_owned(), |number| format!("{number}?deleted=true"));
        self.call(Method::GET, &format!("/subjects/{}/versions/{version}", encode_segment(subject)), None).await
    }

    /// Goes through the references depth first, without recursion, and through each once even if they form a ring.
    async fn definition(&self, record: &Value, subject: &str) -> Result<Definition, Error> {
        let language = match record["schemaType"].as_str().unwrap_or("AVRO") {
            "AVRO" => Language::Avro,
            "JSON" => Language::JsonSchema,
            "PROTOBUF" => Language::Protobuf,
            _ => return Err(ErrorKind::Schema.because("the schema's type is not AVRO, JSON or PROTOBUF")),
        };
        let (mut seen, mut imports, mut bytes) = (HashSet::new(), Vec::new(), 0);
        let mut open = vec![(String::new(), self.text(record)?, self.references(record, subject, &mut bytes)?)];
        while let Some((name, text, mut unvisited)) = open.pop() {
            let Some(reference) = unvisited.pop() else {
                imports.push((name, text));
                continue;
            };
            open.push((name, text, unvisited));
            if !seen.insert(reference.clone()) {
                continue;
            }
            let Reference { name, subject, version } = reference;
            let missing = || format!("the schema refers to version {version} of {subject:?}, which {self} lacks");
            let import = found(self.version_record(&subject, Some(version)).await)?;
            let import = import.ok_or_else(|| ErrorKind::Schema.because(missing()))?;
            let text = self.text(&import)?;
            bytes += text.len();
            if seen.len() > MAX_REFERENCES || bytes > MAX_REFERENCED_BYTES {
                return Err(beyond_limit());
            }
            open.push((name, text, self.references(&import, &subject, &mut bytes)?));
        }
        let (_, text) = imports.pop().unwrap_or_default();
        Ok(Definition { language, text, imports })
    }

    fn text(&self, record: &Value) -> Result<String, Error> {
        record["schema"].as_str().map(str::to_owned).ok_or_else(|| self.lacks("a schema"))
    }

    /// The last first. One that names no context is in that of the record, which was asked for by `subject`.
    /// Their names are added to `bytes`.
    fn references(&self, record: &Value, subject: &str, bytes: &mut usize) -> Result<Vec<Reference>, Error> {
        let context = record["subject"].as_str().and_then(context_of).or(context_of(subject)).unwrap_or_default();
        let qualified = |subject: String| match context_of(&subject) {
            None if !subject.starts_with("persistent://") => format!("{context}{subject}"),
            _ => subject,
        };
        let read = |json: &Value| {
            let [name, subject] = ["name", "subject"].map(|member| json[member].as_str().map(str::to_owned));
            Some(Reference { name: name?, subject: qualified(subject?), version: json["version"].as_i64()? })
        };
        let mut listed = Vec::new();
        for json in record["references"].as_array().into_iter().flatten().rev() {
            let reference = read(json).ok_or_else(|| self.lacks("a reference's name, subject or version"))?;
            *bytes += size_of::<Reference>() + reference.name.len() + reference.subject.len();
            if *bytes > MAX_REFERENCED_BYTES {
                return Err(beyond_limit());
            }
            listed.push(reference);
        }
        Ok(listed)
    }

    fn lacks(&self, what: &str) -> Error {
        ErrorKind::Refused.because(format_args!("{self} answered without {what}; check its URL"))
    }
}

fn beyond_limit() -> Error {
    ErrorKind::Schema
        .because(format_args!("the schema's references are beyond the limit of {MAX_REFERENCES} schemas or 32 MiB"))
}

/// The `:.name:` that a subject begins with.
fn context_of(subject: &str) -> Option<&str> {
    subject.get(..":.".len() + subject.strip_prefix(":.")?.find(':')? + 1)
}

fn found(outcome: Result<Value, Error>) -> Result<Option<Value>, Error> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Settings;

    #[test]
    fn the_names_of_references_count_towards_the_limit() {
        let client = Client::new(Settings::new("http://localhost:8081").unwrap()).unwrap();
        let read = |count: usize| {
            let references = vec![json!({"name": "a", "subject": "a", "version": 1}); count];
            let record = json!({"subject": format!(":.{}:b", "c".repeat(1 << 20)), "references": references});
            client.references(&record, "", &mut 0).map(|all| all.len()).map_err(|error| error.kind())
        };
        assert_eq!(read(2), Ok(2));
        assert_eq!(read(33), Err(ErrorKind::Schema));
    }
}
