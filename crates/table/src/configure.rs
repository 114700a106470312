//! Giving a table the partitioning and the properties that a job asks for.

use std::collections::{BTreeMap, HashMap};

use crate::catalog::Swap;
use crate::partition::{Spec, Term};
use crate::properties::WriteOptions;
use crate::{Error, Table};

impl Table {
    /// Safe to repeat and to race. Terms that do not fit the table's present columns are left to the commit that
    /// brings theirs.
    pub async fn configure(
        &mut self,
        terms: Option<&[Term]>,
        properties: &BTreeMap<String, String>,
    ) -> Result<(), Error> {
        loop {
            let spec = terms.and_then(|terms| Spec::resolve(terms, self.shape(), &self.known_partition_fields()).ok());
            let spec = spec.filter(|spec| spec.fields != self.spec().fields);
            let changed = properties.iter().filter(|(key, value)| self.properties().get(*key) != Some(value));
            let changed: HashMap<_, _> = changed.map(|(key, value)| (key.clone(), value.clone())).collect();
            if spec.is_none() && changed.is_empty() {
                return Ok(());
            }
            let mut next = self.metadata().clone().into_builder(Some(self.version.location.clone()));
            if let Some(spec) = spec {
                next = next.add_default_partition_spec(spec.unbound()?)?;
            }
            match self.catalog.swap(self.name(), Some(&self.version), next.set_properties(changed)?.build()?).await? {
                Swap::Landed(version) => return self.adopt(version),
                Swap::Refused => self.refresh().await?,
                Swap::Unknown(error) => return Err(error),
            }
        }
    }

    pub(crate) fn properties(&self) -> &HashMap<String, String> {
        self.metadata().properties()
    }

    /// With what the table's properties ask for and cannot have.
    pub fn write_options(&self) -> (WriteOptions, Vec<(&'static str, String)>) {
        WriteOptions::read(|key| self.properties().get(key))
    }
}
