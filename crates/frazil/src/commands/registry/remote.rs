//! Frazil's own API, from the client's side.

use frazil_confluent::{Client, Method, encode_segment};
use frazil_engine::{Error, ErrorKind};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::arguments::registry::RegistryFlags;
use crate::terminal::print;

/// The codes that mean a wrong name, value or file.
const MISTAKES: [u64; 7] = [400, 413, 422, 42201, 42202, 42208, 42209];

pub(super) struct Remote {
    pub client: Client,
    wants_json: bool,
}

pub(super) fn subject_route(subject: &str, rest: &str) -> String {
    format!("/api/v1/subjects/{}{rest}", encode_segment(subject))
}

/// The registry's own words, where it has given any.
pub(super) fn explain(error: &frazil_confluent::Error) -> Error {
    match (error.body()["error_code"].as_u64(), error.body()["message"].as_str()) {
        (Some(404), _) => ErrorKind::Failed.because(format_args!("{error}; this command needs `frazil serve`")),
        (Some(40101), _) => ErrorKind::Failed.because(format_args!("{error}; see --token, or --user and --password")),
        (Some(code), Some(message)) if MISTAKES.contains(&code) => ErrorKind::Usage.because(message),
        (Some(_), Some(message)) => ErrorKind::Failed.because(message),
        _ => ErrorKind::Failed.because(error),
    }
}

impl Remote {
    pub fn new(flags: &RegistryFlags) -> Result<Self, Error> {
        Ok(Self { client: flags.client()?, wants_json: flags.json })
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T, Error> {
        self.send(Method::GET, route, None).await
    }

    /// A refusal for compatibility is an answer like any other.
    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: Option<Value>,
    ) -> Result<T, Error> {
        let answer = match self.client.call(method, route, body.as_ref()).await {
            Err(error) if error.status() == Some(409) && error.body()["status"] == "refused" => error.body().clone(),
            answer => answer.map_err(|error| explain(&error))?,
        };
        let strange = |why| {
            ErrorKind::Failed.because(format_args!("{} gave an answer that is not understood: {why}", self.client))
        };
        serde_json::from_value(answer).map_err(strange)
    }

    pub fn print<T: Serialize>(&self, answer: &T, lines: impl FnOnce(&T) -> Vec<String>) -> Result<(), Error> {
        print(if self.wants_json { vec![json!(answer).to_string()] } else { lines(answer) })
    }
}
