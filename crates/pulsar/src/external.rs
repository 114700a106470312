//! Topics of type `EXTERNAL`, whose schemas are in a Confluent-compatible registry.

use std::path::Path;

use frazil_confluent::{Draft, Placement, SchemaId, Settings, Subjects};
use frazil_schema::external::{self, External};

use crate::raw::{self, TopicName};
use crate::{Client, Error, ErrorKind, KeyValueEncoding, SchemaInfo};

/// Where a schema registry is and how to be let in, for [`Client::with_schema_registry`]. `Debug` shows no secret.
///
/// ```no_run
/// use frazil_pulsar::{Client, Schema, SchemaRegistry};
///
/// # async fn example() -> Result<(), frazil_pulsar::Error> {
/// let registry = SchemaRegistry::new("https://registry:8081")?.setting("basic.auth.user.info", "env:REGISTRY_LOGIN")?;
/// let client = Client::connect("pulsar://localhost:6650").await?.with_schema_registry(registry)?;
/// let mut consumer = client.consumer("orders", "audit", Schema::auto_consume()).subscribe().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct SchemaRegistry(Settings);

impl SchemaRegistry {
    /// One URL, or several of one registry with commas between them.
    pub fn new(urls: &str) -> Result<Self, Error> {
        Ok(Self(Settings::new(urls)?))
    }

    /// A setting of Confluent's clients, such as `basic.auth.user.info`, `bearer.auth.token` or `ssl.ca.location`. A
    /// secret may be `env:NAME` or `file:PATH`, and a file is read again for each request.
    pub fn setting(mut self, name: &str, value: &str) -> Result<Self, Error> {
        self.0.set(name, value, Path::new(""))?;
        Ok(self)
    }

    /// An HTTP header for every request. Its value may be `env:NAME` or `file:PATH` too.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, Error> {
        self.0.set_header(name, value, Path::new(""))?;
        Ok(self)
    }
}

impl Client {
    /// Lets producers and consumers use topics of type `EXTERNAL`. The automatic schemas then follow the registry, and
    /// others do so after [`Schema::external`](crate::Schema::external).
    pub fn with_schema_registry(self, registry: SchemaRegistry) -> Result<Self, Error> {
        Ok(self.with_registry_client(Some(frazil_confluent::Client::new(registry.0)?)))
    }

    #[doc(hidden)]
    pub fn with_registry_client(self, registry: Option<frazil_confluent::Client>) -> Self {
        Self { registry, ..self }
    }

    /// The placeholder, filled in for messages with this `schema_id`. The inner error says why it cannot be.
    pub(crate) async fn schema_named(
        &self,
        topic: &TopicName,
        placeholder: &SchemaInfo,
        schema_id: &[u8],
    ) -> Result<Result<SchemaInfo, Error>, raw::Error> {
        let Some(registry) = &self.registry else { return Ok(Ok(placeholder.clone())) };
        let frames = frazil_confluent::split_pulsar_id(schema_id, placeholder.halves().is_ok());
        let (subjects, mut halves) = (Subjects::of(&topic.to_string()), [None, None]);
        for ((frame, subject), half) in frames.into_iter().zip(&subjects.0).zip(&mut halves) {
            let Some(frame) = frame else { continue };
            let Some((id, _)) = SchemaId::split(frame) else {
                return Ok(Err(ErrorKind::Schema.because("the message's schema id is not in Confluent's form")));
            };
            use frazil_confluent::ErrorKind::{NotFound, Schema, Unavailable};
            let named = match registry.schema_by_id(id, subject).await {
                Ok(registered) => registered.named_by(frame, false),
                Err(error) if matches!(error.kind(), NotFound | Schema) => Err(error.to_string()),
                Err(error) if error.kind() == Unavailable => return Err(raw::Error::Interrupted(error.to_string())),
                Err(error) => return Err(raw::Error::Rejected(error.to_string())),
            };
            match named {
                Ok(external) => *half = Some(external),
                Err(why) => return Ok(Err(ErrorKind::Schema.because(why))),
            }
        }
        Ok(Ok(external::fill(placeholder, halves)))
    }

    /// A placeholder filled in for writing: by a producer's own schema, which is registered, or else by the latest.
    pub(crate) async fn schema_to_write(
        &self,
        topic: &TopicName,
        placeholder: &SchemaInfo,
        own: Option<&SchemaInfo>,
    ) -> Result<SchemaInfo, Error> {
        let missing = || ErrorKind::Invalid.because("an EXTERNAL schema needs a client with a schema registry");
        let registry = self.registry.as_ref().ok_or_else(missing)?;
        let subjects = Subjects::of(&topic.with_partition(None).to_string());
        let (own, mut halves) = (own.map(external::halves).unwrap_or_default(), [None, None]);
        for (index, _) in external::placeholders(placeholder).into_iter().enumerate().filter(|(_, is_one)| *is_one) {
            let (subject, draft) = (&subjects.0[index], own[index].as_ref().and_then(Draft::of_info));
            let registered = match &draft {
                Some(draft) => registry.register(subject, draft).await?,
                None => (registry.schema_by_subject(subject, None).await?)
                    .ok_or_else(|| ErrorKind::NotFound.because(format_args!("{registry} has no subject {subject}")))?,
            };
            let framed = registered.framed(draft.as_ref().and_then(Draft::message), Placement::Beside);
            halves[index] = Some(framed.map_err(|why| ErrorKind::Schema.because(why))?);
        }
        Ok(external::fill(placeholder, halves))
    }
}

/// What the messages of a placeholder that is filled in carry. None for any other schema.
pub(crate) fn schema_id_of(info: &SchemaInfo) -> Option<Vec<u8>> {
    let [key, value] = external::halves(info).map(|half| Some(External::of(&half?)?.frame.bytes));
    match info.halves() {
        _ if key.is_none() && value.is_none() => None,
        Ok((.., encoding)) => Some(frazil_confluent::pulsar_pair_id(
            [&key.unwrap_or_default(), &value.unwrap_or_default()],
            encoding == KeyValueEncoding::Separated,
        )),
        Err(_) => value.as_deref().map(frazil_confluent::pulsar_id),
    }
}
