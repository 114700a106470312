//! The options for a schema registry, which may stand in a source or in its sink.

use std::path::Path;

use frazil_confluent::{Client, Settings};

use super::block::{Block, parse_text};
use super::syntax::{Member, Parsed, Value};

const PREFIX: &str = "schemaRegistry";
const URL: &str = "schemaRegistryUrl";
const CONFIG: &str = "schemaRegistryConfig";
const HEADER: &str = "schemaRegistryHttpHeader";
const AUTHORIZATION_FILE: &str = "schemaRegistryHttpHeaderAuthorizationFile";

#[derive(Debug, Clone, Default)]
pub struct RegistryOptions {
    pub client: Option<Client>,
    /// The one Protobuf message type that is read.
    pub message: Option<String>,
    /// Whether rows are values alone, although keys have a schema too.
    pub ignores_keys: bool,
}

impl RegistryOptions {
    pub(super) fn read(source: &Block, folder: &Path) -> Parsed<Self> {
        let message = source.optional("protobuf_message_name", |name| Ok::<_, String>(name.trim().to_owned()))?;
        Ok(Self {
            client: read_client(source, folder)?,
            message,
            ignores_keys: source.flag("ignore-key-schema")? == Some(true),
        })
    }

    pub(super) fn add_sink(&mut self, sink: &Block, folder: &Path) -> Parsed<()> {
        match read_client(sink, folder)? {
            Some(_) if self.client.is_some() => Err(sink.mistake(URL, "the source has it too; give it in one place")),
            client => {
                self.client = client.or(self.client.take());
                Ok(())
            }
        }
    }
}

fn read_client(block: &Block, folder: &Path) -> Parsed<Option<Client>> {
    let mut others = block.members().iter().filter(|option| option.key.starts_with(PREFIX) && option.key != URL);
    let Some(urls) = block.list(URL, |url| Ok::<_, String>(url.to_owned()))? else {
        return others
            .next()
            .map_or(Ok(None), |option| Err(block.mistake(&option.key, format!("it needs {URL} beside it"))));
    };
    let mut settings = Settings::new(&urls.join(",")).map_err(|why| block.mistake(URL, why))?;
    others.try_for_each(|option| apply(&mut settings, &option.key, option, folder))?;
    Client::new(settings).map(Some).map_err(|why| block.mistake(URL, why))
}

fn apply(settings: &mut Settings, key: &str, option: &Member, folder: &Path) -> Parsed<()> {
    match &option.value {
        Value::Absent => Ok(()),
        Value::Object(members) => {
            members.iter().try_for_each(|member| apply(settings, &format!("{key}.{}", member.key), member, folder))
        }
        _ => parse_text(key, option, |value| match key.strip_prefix(HEADER) {
            _ if key.eq_ignore_ascii_case(AUTHORIZATION_FILE) => settings.set_authorization_file(&folder.join(value)),
            Some(name) => settings.set_header(name.trim_start_matches('.'), value, folder),
            None => settings.set(key.strip_prefix(CONFIG).unwrap_or(key), value, folder),
        }),
    }
}
