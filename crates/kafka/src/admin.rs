//! Topics' own settings.

use std::collections::BTreeMap;

use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::client::DefaultClientContext;

use crate::client::TIMEOUT;
use crate::{Error, ErrorKind, Settings};

/// In the order of `topics`, with the broker's defaults filled in.
pub async fn topic_settings(settings: &Settings, topics: &[String]) -> Result<Vec<BTreeMap<String, String>>, Error> {
    const WHAT: &str = "cannot get the topics' settings";
    let admin: AdminClient<DefaultClientContext> =
        settings.client_config(&[])?.create().map_err(|error| Error::of(WHAT, &error))?;
    let asked: Vec<_> = topics.iter().map(|topic| ResourceSpecifier::Topic(topic)).collect();
    let answers = admin.describe_configs(&asked, &AdminOptions::new().request_timeout(Some(TIMEOUT))).await;
    let answers = answers.map_err(|error| Error::of(WHAT, &error))?.into_iter().map(|answer| match answer {
        Ok(topic) if topic.entries.is_empty() => Err(ErrorKind::Failed.because(WHAT)),
        Ok(topic) => Ok(topic.entries.into_iter().filter_map(|entry| Some((entry.name, entry.value?))).collect()),
        Err(code) => Err(Error::of_code(WHAT, code)),
    });
    answers.collect()
}
