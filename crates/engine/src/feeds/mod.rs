//! Runs a job: finds each feed's topics, keeps finding new ones, and runs a pipeline for each table. Whatever ends one
//! table leaves the others running.

mod routes;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use frazil_pulsar::raw::ReceiveBudget;
use frazil_table::catalog::{Access, CatalogAddress};
use frazil_table::{Catalog, Table, TableName};
use futures::future::join_all;
use futures::stream::{FuturesUnordered, StreamExt, unfold};
pub(crate) use routes::Routes;
use tokio::sync::{Mutex, OnceCell, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::binding::Recipe;
use crate::console::{Console, Print};
use crate::job::{Feed, Job, Sink, Start, TableOptions, Topic, Topics};
use crate::monitor::TableMonitor;
use crate::patience::Patience;
use crate::pipeline::{Budget, Keeper, Pipeline};
use crate::source::{Cluster, Listing, Source, Terms, partitions_of};
use crate::{Error, ErrorKind, Monitor};

/// Without discovery, topics are still looked at this often, or seldom enough for their number.
const QUIET_CHECK_INTERVAL: Duration = Duration::from_secs(3);
const QUIET_CHECK_PER_TOPIC: Duration = Duration::from_millis(50);

/// How one table's part of a job has ended.
#[derive(Debug)]
pub struct Report {
    /// As the monitor has it: the table's name, `console`, or the topics that never got that far.
    pub name: String,
    pub catalog: Option<CatalogAddress>,
    /// The table, unless there is none or the job was stopped before there was one.
    pub outcome: Result<Option<Table>, Error>,
}

/// Runs until every range is in its table, or until `stop`, after which it commits what has been read.
pub async fn run(job: &Job, monitor: &Monitor, stop: &CancellationToken, print: Print) -> Vec<Report> {
    let site = Site::new(job, monitor, stop);
    join_all(job.feeds.iter().map(|feed| FeedRun::new(&site, feed).run(print))).await.into_iter().flatten().collect()
}

type OpenedCatalog = OnceCell<Arc<dyn Catalog>>;

/// What all feeds of a job share.
pub(crate) struct Site<'a> {
    job: &'a Job,
    monitor: &'a Monitor,
    stop: &'a CancellationToken,
    budget: Budget,
    receive_budget: Arc<ReceiveBudget>,
    /// Each is opened once, and an outage of one does not hold up the others.
    catalogs: Mutex<HashMap<CatalogAddress, Arc<OpenedCatalog>>>,
}

impl<'a> Site<'a> {
    pub fn new(job: &'a Job, monitor: &'a Monitor, stop: &'a CancellationToken) -> Self {
        let budget = Budget::divide(job);
        let receive_budget = ReceiveBudget::new(budget.receive_bytes());
        Self { job, monitor, stop, budget, receive_budget, catalogs: Default::default() }
    }

    async fn catalog(&self, sink: &TableOptions, monitor: &TableMonitor) -> Result<Arc<dyn Catalog>, Error> {
        let cell = self.catalogs.lock().await.entry(sink.catalog.clone()).or_default().clone();
        let open = async || sink.catalog.open(Access::Write).await;
        let open_patiently = async || Patience::new(!self.job.is_bounded(), self.stop, monitor).retry(open).await;
        cell.get_or_try_init(open_patiently).await.cloned()
    }
}

pub(crate) struct FeedRun<'a> {
    site: &'a Site<'a>,
    feed: &'a Feed,
    pub cluster: Cluster,
}

impl<'a> FeedRun<'a> {
    pub fn new(site: &'a Site<'a>, feed: &'a Feed) -> Self {
        Self { site, feed, cluster: Cluster::new(&feed.source.broker, &site.receive_budget) }
    }

    /// A broker that is not there at the start is more likely a wrong address than an outage, so this does not wait.
    pub async fn first_routes(&self) -> Result<Routes, Error> {
        let (options, mut routes) = (&self.feed.source, Routes::default());
        let listing = self.cluster.list(&options.topics).await.map_err(|error| ErrorKind::Failed.because(error))?;
        if let (Topics::Matching(pattern, _), true) = (&options.topics, listing.is_empty()) {
            let complaint = format!("the pattern {pattern} matches no topic on {}", options.broker);
            if options.discovery.is_none() {
                return Err(
                    ErrorKind::Failed.because(format_args!("{complaint}; it has to match a topic's whole name"))
                );
            }
            tracing::warn!("{complaint} yet; it has to match a topic's whole name");
        }
        routes.add(self.feed, listing);
        Ok(routes)
    }

    pub fn source(
        &self,
        monitor: Arc<TableMonitor>,
        listing: watch::Receiver<Listing>,
        is_late: bool,
    ) -> Arc<dyn Source> {
        let (budget, checkpoint_interval) = (self.site.budget.clone(), self.site.job.checkpoint_interval);
        self.cluster.source(Terms { feed: self.feed, budget, checkpoint_interval, monitor, listing, is_late })
    }

    pub fn has_siblings(&self, routes: &Routes) -> bool {
        let is_open_ended =
            self.feed.source.discovery.is_some() && matches!(self.feed.source.topics, Topics::Matching(..));
        routes.listings.len() > 1 || is_open_ended || self.site.job.feeds.len() > 1
    }

    async fn run(self, print: Print) -> Vec<Report> {
        let Some(first) = self.site.stop.run_until_cancelled(self.first_routes()).await else { return Vec::new() };
        let mut routes = match first {
            Ok(routes) => routes,
            Err(error) => return vec![self.report(self.own_name(), Err(error), self.site.job.feeds.len() > 1)],
        };
        let mut is_late = self.has_run_before(&routes).await;
        let (mut running, mut reports) = (FuturesUnordered::new(), Vec::new());
        let mut senders = BTreeMap::<Option<TableName>, watch::Sender<Listing>>::new();
        let (mut counted, mut refused, mut warned) = (0, BTreeSet::new(), Listing::new());
        let topics = routes.listings.values().map(Listing::len).sum::<usize>() as u32;
        let interval = self.feed.source.discovery.unwrap_or(QUIET_CHECK_INTERVAL.max(QUIET_CHECK_PER_TOPIC * topics));
        let mut listings = pin!(unfold((), async |()| Some((self.list_after(interval).await, ()))));
        loop {
            let partitions =
                routes.listings.values().flatten().map(|(name, count)| partitions_of(name, *count).len()).sum();
            self.site
                .budget
                .add(routes.listings.len() - senders.len(), partitions - std::mem::replace(&mut counted, partitions));
            let has_siblings = self.has_siblings(&routes);
            for (topic, why) in routes.refused.iter().filter(|(topic, _)| refused.insert(Topic::clone(topic))) {
                reports.push(self.report(topic.to_string(), Err(ErrorKind::Usage.because(why)), true));
            }
            for (table, listing) in &routes.listings {
                let sender = senders.entry(table.clone()).or_insert_with(|| {
                    let (sender, receiver) = watch::channel(listing.clone());
                    running.push(self.run_table(table.clone(), receiver, is_late, has_siblings, print));
                    sender
                });
                sender.send_if_modified(|known| std::mem::replace(known, listing.clone()) != *listing);
            }
            is_late = true;
            if running.is_empty() && self.feed.source.discovery.is_none() {
                return reports;
            }
            tokio::select! {
                Some(report) = running.next() => {
                    reports.push(report);
                    if running.is_empty() {
                        return reports;
                    }
                }
                () = self.site.stop.cancelled(), if running.is_empty() => return reports,
                Some(listing) = listings.next() => {
                    let found = self.admit(listing, &routes, &mut warned);
                    routes.add(self.feed, found);
                }
            }
        }
    }

    /// An outage is for the readers to report.
    async fn list_after(&self, interval: Duration) -> Listing {
        sleep(interval).await;
        let listing = self.cluster.list(&self.feed.source.topics).await;
        listing.inspect_err(|error| self.cluster.warn_of_outage(error)).unwrap_or_default()
    }

    /// Without discovery, only a topic that was being waited for is taken up.
    fn admit(&self, mut listing: Listing, routes: &Routes, warned: &mut Listing) -> Listing {
        let options = &self.feed.source;
        if options.discovery.is_some() {
            return listing;
        }
        let known: BTreeMap<_, _> = routes.listings.values().flatten().collect();
        for (topic, count) in listing.iter().filter(|(topic, _)| topic.partition().is_none()) {
            if let (Some(Some(before)), Some(now)) = (known.get(topic), count)
                && now > before
                && warned.insert(topic.clone(), *count) != Some(*count)
            {
                tracing::warn!(
                    "{topic} now has {now} partitions; the new ones are read once this job is restarted, or at once with {}",
                    options.broker.discovery_option()
                );
            }
        }
        listing.retain(|topic, _| options.waits_for_topics && known.get(topic) == Some(&&None));
        listing
    }

    /// A pattern's topic that has no table, beside one that has, came while the job was down. In doubt nothing is
    /// skipped.
    async fn has_run_before(&self, routes: &Routes) -> bool {
        let options = &self.feed.source;
        let (Sink::Table(sink), Topics::Matching(..)) = (&self.feed.sink, &options.topics) else { return false };
        if options.start == Start::Earliest || !sink.catalog.exists() {
            return false;
        }
        for (name, listing) in routes.listings.iter().filter_map(|(name, listing)| Some((name.as_ref()?, listing))) {
            // Taking an outage for a first start would skip what the new topics hold.
            let monitor = self.site.monitor.table(&name.to_string(), self.site.job.checkpoint_interval);
            let Ok(catalog) = self.site.catalog(sink, &monitor).await else { return true };
            let load = async || Table::load(&catalog, name).await;
            let Ok(table) = Patience::new(false, self.site.stop, &monitor).retry(load).await else { return true };
            if table.is_some_and(|table| {
                listing.keys().any(|topic| table.coverage().has_topic(&options.source_id, &topic.to_string()))
            }) {
                return true;
            }
        }
        false
    }

    /// A pattern's topic that was deleted while the job was down is no longer listed, so no reader would miss it.
    async fn warn_of_vanished(&self, catalog: &Arc<dyn Catalog>, name: &TableName, listing: &Listing) {
        let options = &self.feed.source;
        let Topics::Matching(pattern, _) = &options.topics else { return };
        // The pipeline reports whatever keeps the table from loading.
        let Ok(Some(table)) = Table::load(catalog, name).await else { return };
        let keys = table.coverage().iter().map(|(key, _)| key).filter(|key| key.source == options.source_id);
        let topics: BTreeSet<Topic> =
            keys.filter_map(|key| options.broker.naming().parse_topic(&key.topic).ok()).collect();
        for topic in topics.iter().filter(|topic| pattern.matches(topic) && !listing.contains_key(topic)) {
            tracing::warn!("{topic} has fed {name} and is gone; whatever it got since then is not in the table");
        }
    }

    async fn run_table(
        &self,
        table: Option<TableName>,
        listing: watch::Receiver<Listing>,
        is_late: bool,
        has_siblings: bool,
        print: Print,
    ) -> Report {
        let Site { job, stop, budget, .. } = self.site;
        let name = table.as_ref().map_or("console".to_owned(), TableName::to_string);
        let monitor = self.site.monitor.table(&name, job.checkpoint_interval);
        let first_listing = listing.borrow().clone();
        let source = self.source(monitor.clone(), listing, is_late);
        let (recipe, stop) = (Arc::new(Recipe::new(self.feed)), CancellationToken::clone(stop));
        let work = async {
            match (&self.feed.sink, table) {
                (Sink::Table(sink), Some(table_name)) => {
                    // A topic that is not there must not leave a warehouse behind.
                    let Some(()) = stop.run_until_cancelled(source.gather()).await.transpose()? else {
                        return Ok(None);
                    };
                    let catalog = self.site.catalog(sink, &monitor).await?;
                    self.warn_of_vanished(&catalog, &table_name, &first_listing).await;
                    let pipeline = Pipeline {
                        source,
                        catalog,
                        table_name,
                        recipe,
                        has_siblings,
                        budget: budget.clone().with_parallelism(self.feed.parallelism),
                        checkpoint_interval: job.checkpoint_interval,
                        failure_policy: sink.failure_policy,
                        bad_spell: Default::default(),
                        is_bounded: self.feed.source.is_bounded(),
                        monitor,
                        stop,
                        keeper: Keeper::new(Default::default()),
                    };
                    if job.is_replay { pipeline.for_replay(&self.feed.source.source_id) } else { pipeline }.run().await
                }
                (sink, _) => {
                    let options = if let Sink::Console(options) = sink { *options } else { Default::default() };
                    Console { source, recipe, options, print, tap: job.tap.clone(), monitor, stop }
                        .run()
                        .await
                        .map(|()| None)
                }
            }
        };
        let outcome = work.instrument(tracing::info_span!("table", table = name)).await;
        self.report(name, outcome, has_siblings)
    }

    fn own_name(&self) -> String {
        match (&self.feed.known_tables()[..], &self.feed.source.topics) {
            ([table], _) => table.to_string(),
            (_, Topics::Named(topics)) => topics.iter().map(Topic::to_string).collect::<Vec<_>>().join(","),
            (_, Topics::Matching(pattern, _)) => pattern.to_string(),
        }
    }

    fn report(&self, name: String, outcome: Result<Option<Table>, Error>, has_siblings: bool) -> Report {
        if let Err(error) = &outcome {
            self.site.monitor.table(&name, self.site.job.checkpoint_interval).failed(error);
            if has_siblings {
                tracing::error!(table = name, "{name} has stopped: {error}");
            }
        }
        let catalog = if let Sink::Table(sink) = &self.feed.sink { Some(sink.catalog.clone()) } else { None };
        Report { name, catalog, outcome }
    }
}
