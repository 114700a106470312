//! The schemas that a topic has in a registry, or is about to be given there.

use frazil_confluent::{Client, Draft, Placement, Registered, Subjects};
use frazil_engine::job::RegistryOptions;
use frazil_engine::{Error, ErrorKind};
use frazil_schema::KeyValueEncoding::Separated;
use frazil_schema::external::{External, Frame, fill, placeholder, placeholders};
use frazil_schema::pulsar::{Overrides, SchemaInfo};

use super::broker::Broker;

pub struct Framing {
    client: Client,
    subjects: Subjects,
    /// The topic's schema as a broker would have it.
    placeholder: SchemaInfo,
    placement: Placement,
    /// For the key and for the value.
    halves: [Option<Half>; 2],
}

enum Half {
    Latest(External),
    /// It is registered last, so that a file that is refused leaves no version behind.
    Own(Draft),
}

impl Framing {
    /// None for a topic whose messages name no schema in a registry. `stored` is the broker's latest schema.
    pub async fn find(
        broker: &Broker,
        stored: Option<&SchemaInfo>,
        types: &Overrides,
        options: RegistryOptions,
        is_in_header: bool,
    ) -> Result<Option<Self>, Error> {
        let (topic, is_external) = (broker.topic(), stored.is_some_and(|info| placeholders(info).contains(&true)));
        let client = match options.client {
            None if is_external && types.value.is_none() => return Err(frazil_engine::needs_registry(&topic)),
            Some(client) if is_external || stored.is_none() => client,
            _ => return Ok(None),
        };
        let subjects = Subjects::of(&topic);
        let placement = match (broker.is_kafka(), is_in_header) {
            (false, _) => Placement::Beside,
            (true, true) => Placement::Header,
            (true, false) => Placement::Payload,
        };
        let is_wanted = stored.map_or([!options.ignores_keys, true], placeholders);
        let mut halves = [None, None];
        for (index, declared) in [&types.key, &types.value].into_iter().enumerate().filter(|(at, _)| is_wanted[*at]) {
            let (subject, message) = (&subjects.0[index], options.message.as_deref().filter(|_| index == 1));
            halves[index] = match declared.as_ref().and_then(Draft::of) {
                Some(draft) => Some(Half::Own(draft)),
                None => match client.schema_by_subject(subject, None).await? {
                    Some(latest) => Some(Half::Latest(framed(&latest, index, message, placement)?)),
                    None if is_external => {
                        let why = format!("{client} has no subject {subject}; to make it, give --schema FILE");
                        return Err(ErrorKind::Failed.because(why));
                    }
                    None if index == 1 && declared.is_none() => {
                        return Err(ErrorKind::Failed.because(format_args!(
                            "{client} has no subject {subject}; to make it, give --schema FILE, or to send JSON \
                             without a schema, leave --schema-registry out"
                        )));
                    }
                    None => None,
                },
            };
        }
        let placeholder = match (stored, &halves, types.key.as_ref().and_then(|key| key.info.as_ref())) {
            (Some(stored), ..) => stored.clone(),
            (None, [_, None], _) => return Ok(None),
            (None, [Some(_), _], _) => SchemaInfo::key_value(&placeholder(), &placeholder(), Separated),
            (None, _, Some(key)) => SchemaInfo::key_value(key, &placeholder(), Separated),
            (None, _, None) => placeholder(),
        };
        Ok(Some(Self { client, subjects, placeholder, placement, halves }))
    }

    /// For writing the data, without frames. A half that brings its own schema is bytes.
    pub fn latest(&self) -> SchemaInfo {
        fill(&self.placeholder, self.latest_halves().map(bare))
    }

    fn latest_halves(&self) -> [Option<&External>; 2] {
        self.halves.each_ref().map(|half| if let Some(Half::Latest(latest)) = half { Some(latest) } else { None })
    }

    /// The same for a version of the value's subject, with the value's frame.
    pub async fn version(&self, version: i64) -> Result<Option<(SchemaInfo, Frame)>, Error> {
        let [key, latest] = self.latest_halves();
        let message = latest.and_then(|latest| latest.message.as_deref());
        let Ok(1..) = i32::try_from(version) else { return Ok(None) };
        let registered = self.client.schema_by_subject(self.subjects.value(), Some(version)).await?;
        let value = registered.and_then(|registered| registered.framed(message, self.placement).ok());
        Ok(value.map(|value| (fill(&self.placeholder, [key, Some(&value)].map(bare)), value.frame)))
    }

    /// Gives the producer's schema, and the frames of keys and of values.
    pub async fn register(&self) -> Result<(SchemaInfo, [Option<Frame>; 2]), Error> {
        let mut schemas = [None, None];
        for (index, (half, subject)) in self.halves.iter().zip(&self.subjects.0).enumerate() {
            schemas[index] = match half {
                None => None,
                Some(Half::Latest(latest)) => Some(latest.clone()),
                Some(Half::Own(draft)) => {
                    let refused = |why| ErrorKind::Failed.because(format_args!("cannot register {subject}: {why}"));
                    let registered = self.client.register(subject, draft).await.map_err(refused)?;
                    Some(framed(&registered, index, draft.message(), self.placement)?)
                }
            };
        }
        let frames = schemas.each_ref().map(|schema| schema.as_ref().map(|schema| schema.frame.clone()));
        Ok((fill(&self.placeholder, schemas), frames))
    }
}

fn bare(schema: Option<&External>) -> Option<External> {
    schema.map(|schema| External { frame: Frame::default(), ..schema.clone() })
}

fn framed(
    registered: &Registered,
    half: usize,
    message: Option<&str>,
    placement: Placement,
) -> Result<External, Error> {
    let advice = ["; --key-type protobuf:NAME names one", "; --protobuf-message names one"][half];
    let advice = if registered.has_several_messages() { advice } else { "" };
    registered.framed(message, placement).map_err(|why| ErrorKind::Failed.because(format_args!("{why}{advice}")))
}
