//! Which table each topic goes to. No I/O.

use std::collections::BTreeMap;

use frazil_table::{TableName, dead_letters};

use crate::job::{FailurePolicy, Feed, Sink, Topic};
use crate::source::Listing;

#[derive(Debug, Default)]
pub(crate) struct Routes {
    /// None is the console.
    pub listings: BTreeMap<Option<TableName>, Listing>,
    /// The topics that can go nowhere, and why.
    pub refused: BTreeMap<Topic, String>,
}

impl Routes {
    /// Topics and partitions are only ever added: the reader of one that is gone reports that.
    pub fn add(&mut self, feed: &Feed, listing: Listing) {
        let is_first = self.listings.is_empty();
        for (topic, count) in listing {
            match self.table_for(feed, &topic) {
                Ok(table) => {
                    let known = self.listings.entry(table).or_default().entry(topic).or_default();
                    *known = count.max(*known);
                }
                Err(why) => drop(self.refused.insert(topic, why)),
            }
        }
        // At a start there is no telling which of the two the table belongs to.
        let Sink::Table(sink) = &feed.sink else { return };
        for topic in self.refused.keys().filter(|_| is_first) {
            self.listings.remove(&sink.table_for(None, Some(topic)).ok());
        }
    }

    fn table_for(&self, feed: &Feed, topic: &Topic) -> Result<Option<TableName>, String> {
        let Sink::Table(sink) = &feed.sink else { return Ok(None) };
        let table = sink.table_for(feed.table_path.as_deref(), Some(topic))?;
        let namesakes = dead_letters::main_name(&table).into_iter().chain([dead_letters::table_name(&table)]);
        let mut namesakes = namesakes.filter(|_| sink.failure_policy == FailurePolicy::DeadLetter);
        if let Some(other) = namesakes.find(|other| self.listings.contains_key(&Some(other.clone()))) {
            return Err(format!(
                "{topic} would be the table {table}, but of that and {other} one is named as the other's dead letters; \
                 give it a table_path in tables_configs"
            ));
        }
        let mut others = self.listings.get(&Some(table.clone())).into_iter().flat_map(Listing::keys);
        match others.find(|other| other.with_partition(None) != topic.with_partition(None)) {
            Some(other) if feed.table_path.is_none() && sink.has_table_name() => Err(format!(
                "{topic} would be the table {table}, and so would {other}; give each a table_path in tables_configs"
            )),
            _ => Ok(Some(table)),
        }
    }
}

#[cfg(test)]
mod tests {
    use frazil_table::catalog::CatalogAddress;

    use super::*;
    use crate::job::TableOptions;

    fn listing(names: impl IntoIterator<Item = String>) -> Listing {
        names.into_iter().map(|name| (Topic::Kafka(name, None), Some(1))).collect()
    }

    #[test]
    fn among_many_tables_none_is_named_as_the_dead_letters_of_another() {
        let sink = Sink::Table(TableOptions::new(CatalogAddress::Embedded("lake".into())).into());
        let (feed, mut routes) = (Feed::from_url("kafka://broker:9092/t", sink).unwrap(), Routes::default());
        routes.add(&feed, listing((0..10_000).map(|number| format!("t{number}")).chain(["u_dlt".to_owned()])));
        routes.add(&feed, listing(["t7_dlt", "u", "v"].map(str::to_owned)));
        assert_eq!(routes.refused.keys().map(Topic::to_string).collect::<Vec<_>>(), ["t7_dlt", "u"]);
        assert_eq!(routes.listings.len(), 10_002);
    }
}
