//! Frazil's own records inside a table's metadata: JSON, each with a format version.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;

pub(crate) trait Stored: Serialize + DeserializeOwned {
    /// The key in the table's properties or in a snapshot's summary.
    const KEY: &str;
    const VERSION: u32;

    fn read(properties: &HashMap<String, String>) -> Result<Option<Self>, Error> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let Some(text) = properties.get(Self::KEY) else { return Ok(None) };
        let damaged = |error| Error::Stopped(format!("the table's record {} is damaged: {error}", Self::KEY));
        match serde_json::from_str::<Header>(text).map_err(damaged)?.version {
            version if version == Self::VERSION => serde_json::from_str(text).map(Some).map_err(damaged),
            version => Err(Error::Stopped(format!(
                "the table's record {} has format version {version}, which needs a newer Frazil",
                Self::KEY
            ))),
        }
    }

    fn entry(&self) -> Result<(String, String), Error> {
        #[derive(Serialize)]
        struct Versioned<'a, T> {
            version: u32,
            #[serde(flatten)]
            record: &'a T,
        }
        let text = serde_json::to_string(&Versioned { version: Self::VERSION, record: self });
        Ok((Self::KEY.to_owned(), text.map_err(|error| Error::Failed(error.to_string()))?))
    }
}
