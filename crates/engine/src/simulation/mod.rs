//! The real pipeline and committer, on simulated time, with a fault possible before and after every step.
//!
//! Several writers race on one table while they are killed, frozen and fed errors, and while another engine expires
//! snapshots or rolls the table back, and in half of the runs during upkeep. Then the faults stop, one writer finishes, and both tables are read.
//! `FRAZIL_SEEDS=0..10000` runs more seeds, or just one that failed.

mod faults;
mod lake;
mod topic;
mod upkeep;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use frazil_table::partition::Term;
use frazil_table::{Cell, Table, TableName, dead_letters};
use futures::future::join_all;
use iceberg::spec::{MAIN_BRANCH, SnapshotReference, SnapshotRetention};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::faults::{Dice, Faults};
use self::lake::Lake;
use self::topic::{Fate, Topic};
use crate::binding::Recipe;
use crate::job::{FailurePolicy, Feed, Job, PartitionSetting, Sink, TableOptions};
use crate::pipeline::{Budget, Pipeline};
use crate::{Error, Monitor};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Meddling {
    Nothing,
    Expiry,
    Rollback,
}

struct World {
    dice: Arc<Dice>,
    lake: Lake,
    job: Job,
    table: TableName,
    meddling: Meddling,
    is_schemaless: bool,
    has_upkeep: bool,
}

impl World {
    fn new(seed: u64, lake: Lake) -> Self {
        let mut options = TableOptions::new(crate::job::parse_catalog("unused", &[]).unwrap());
        let setting = PartitionSetting { terms: Term::parse_list("bucket(id, 3)").unwrap(), origin: String::new() };
        options.settings.partitioning = Some(setting).filter(|_| seed % 5 == 2);
        let sink = Sink::Table(options.into());
        let mut job = Job::new(vec![Feed::from_url("pulsar://unused/t", sink).unwrap()]);
        job.checkpoint_interval = Duration::from_secs(1);
        let meddling = [Meddling::Nothing, Meddling::Expiry, Meddling::Rollback][seed as usize % 3];
        let table = job.feeds[0].known_tables().remove(0);
        let has_upkeep = seed % 8 >= 4 && !lake.is_unfenced;
        Self { dice: Dice::new(seed), lake, job, table, meddling, is_schemaless: seed % 4 == 3, has_upkeep }
    }

    /// One process, until it ends or is killed.
    async fn process(&self, stop: CancellationToken) -> Option<Result<(), Error>> {
        let faults = Faults { dice: self.dice.clone(), killed: CancellationToken::new() };
        let (lake, name, may_go_back) = (self.lake.clone(), self.table.clone(), self.meddling == Meddling::Rollback);
        let on_acknowledge = Box::new(move |acknowledged: &frazil_table::Coverage| {
            let stored = lake.current(&name).unwrap().metadata.properties().get("frazil.progress").cloned();
            let stored: serde_json::Value = serde_json::from_str(stored.as_deref().unwrap_or("{}")).unwrap();
            for (key, ranges) in acknowledged.iter().filter(|_| !may_go_back && !lake.is_unfenced) {
                let committed =
                    stored["coverage"]["default"]["t"][key.partition.to_string()][0]["to"]["at"].as_str().unwrap();
                assert!(ranges[0].to.at <= committed.parse().unwrap(), "acknowledged before the commit");
            }
        });
        let topic = Topic {
            faults: faults.clone(),
            rejects_disputed: self.dice.below(2) == 0,
            is_schemaless: self.is_schemaless,
            on_acknowledge,
        };
        // So small that pages, row groups and commits by size all happen.
        let mut budget = Budget::divide(&self.job).with_parallelism(1 + self.dice.below(3) as usize);
        (budget.most.batch_bytes, budget.most.row_group_bytes) = (100, 200);
        (budget.small_commit_bytes, budget.file_bytes) = (4, 400);
        let pipeline = Pipeline {
            source: Arc::new(topic),
            catalog: self.lake.catalog(faults.clone()),
            table_name: self.table.clone(),
            recipe: Arc::new(Recipe::new(&self.job.feeds[0])),
            has_siblings: false,
            budget,
            checkpoint_interval: self.job.checkpoint_interval,
            failure_policy: FailurePolicy::DeadLetter,
            bad_spell: Default::default(),
            is_bounded: true,
            monitor: Monitor::default().table("t", self.job.checkpoint_interval),
            stop,
            keeper: self.keeper(),
        };
        faults.killed.run_until_cancelled(pipeline.run()).await.map(|outcome| outcome.map(drop))
    }

    /// A machine on which the job is started again and again, and sometimes asked to stop.
    async fn machine(&self) {
        loop {
            let stop = CancellationToken::new();
            let interrupt = async {
                sleep(Duration::from_millis(self.dice.below(40_000))).await;
                stop.cancel();
                std::future::pending().await
            };
            let outcome =
                tokio::select! { biased; outcome = self.process(stop.clone()) => outcome, never = interrupt => never };
            match outcome {
                Some(Ok(())) if !stop.is_cancelled() => return,
                Some(Err(error)) => {
                    assert!(stop.is_cancelled() || self.lake.is_unfenced, "an outage ended the job: {error}")
                }
                _ => sleep(Duration::from_millis(self.dice.below(2000))).await,
            }
        }
    }

    async fn other_engine(&self) {
        let (catalog, name) = (self.lake.catalog(Faults::default()), &self.table);
        for _ in 0..4 {
            sleep(Duration::from_millis(self.dice.below(8000))).await;
            let Some(base) = self.lake.current(name) else { continue };
            let parent = |id: &i64| base.metadata.snapshot_by_id(*id)?.parent_snapshot_id();
            let older: Vec<_> = std::iter::successors(base.metadata.current_snapshot_id(), parent)
                .skip(1)
                .filter(|id| base.metadata.snapshot_by_id(*id).is_some())
                .collect();
            let next = base.metadata.as_ref().clone().into_builder(None);
            let next = match (self.meddling, older.get(self.dice.below(3) as usize)) {
                (Meddling::Expiry, _) => next.remove_snapshots(&older),
                (Meddling::Rollback, Some(id)) => {
                    self.dice.note("rollback");
                    next.set_ref(MAIN_BRANCH, SnapshotReference::new(*id, SnapshotRetention::branch(None, None, None)))
                        .unwrap()
                }
                _ => continue,
            };
            let _ = catalog.swap(name, Some(&base), next.build().unwrap()).await.unwrap();
        }
    }

    async fn run(&self) -> Result<(), String> {
        self.dice.set_rate(0.002 + self.dice.below(10) as f64 / 1000.0);
        let machines = join_all((0..1 + self.dice.below(3)).map(|_| self.machine()));
        let _ =
            timeout(Duration::from_secs(120), futures::future::join3(machines, self.other_engine(), self.maintainer()))
                .await;
        self.dice.set_rate(0.0);
        let last = timeout(Duration::from_secs(600), self.process(CancellationToken::new())).await;
        last.map_err(|_| "the last writer did not finish")?.unwrap().map_err(|error| error.to_string())?;
        self.check().await.map_err(|error| error.to_string())??;
        self.check_upkeep().await
    }

    async fn check(&self) -> Result<Result<(), String>, frazil_table::Error> {
        let table = Table::load(&self.lake.catalog(Faults::default()), &self.table).await?.unwrap();
        let mut found = BTreeMap::<i64, Vec<Fate>>::new();
        let rows = table.head(usize::MAX).await?;
        for row in &rows {
            let id = row[0].integer().unwrap();
            let filled = table.shape().columns.iter().zip(row).skip(1).filter(|(_, cell)| **cell != Cell::Null);
            let filled: Vec<_> = filled.map(|(column, cell)| (column.name.clone(), cell.integer())).collect();
            if filled != [(topic::extra_column(topic::version(id)), Some(id))] {
                return Ok(Err(format!("row {id} has {filled:?}")));
            }
            found.entry(id).or_default().push(Fate::Row);
        }
        assert_eq!(table.totals().rows, Some(rows.len() as u64));
        let note = |letter: dead_letters::DeadLetter| {
            assert_eq!(letter.envelope.headers, [(b"k".to_vec(), Some(b"v".to_vec())), (b"k".to_vec(), None)]);
            found.entry(letter.position.parse().unwrap()).or_default().push(Fate::DeadLetter);
        };
        dead_letters::for_each(&dead_letters::load(&table).await?.unwrap(), note).await?;
        let is_wrong = |id: &i64| match (topic::fate(*id), found.get(id).map_or(&[][..], Vec::as_slice)) {
            (Fate::Tombstone, []) | (Fate::Disputed, [_]) => false,
            (fate, places) => places != [fate],
        };
        Ok(topic::ids().find(is_wrong).map_or(Ok(()), |id| Err(format!("message {id} ended as {:?}", found.get(&id)))))
    }
}

fn simulate(seed: u64, lake: Lake) -> (Result<(), String>, Vec<String>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let world = World::new(seed, lake);
    (runtime.block_on(world.run()), world.dice.log())
}

#[test]
fn every_message_ends_in_exactly_one_of_the_two_tables() {
    let seeds = std::env::var("FRAZIL_SEEDS").ok().map(|range| {
        let (from, to) = range.split_once("..").expect("FRAZIL_SEEDS looks like 0..100");
        from.parse().unwrap()..to.parse().unwrap()
    });
    let mut happened = BTreeSet::new();
    for seed in seeds.clone().unwrap_or(0..60) {
        // A panic names its thread.
        let thread = std::thread::Builder::new().name(format!("seed {seed}"));
        let (outcome, log) = thread.spawn(move || simulate(seed, Lake::default())).unwrap().join().unwrap();
        assert_eq!(outcome, Ok(()), "seed {seed}, after {log:#?}");
        happened.extend(log);
    }
    let steps = ["load", "swap", "write", "create", "close", "read", "delete", "delivery", "schema", "acknowledgement"];
    let points = steps.iter().flat_map(|step| [format!("before {step}"), format!("after {step}")]);
    for event in points.chain(
        ["error after swap", "kill after swap", "a delayed swap lands", "rollback", "expiry", "compaction", "sweep"]
            .map(str::to_owned),
    ) {
        assert!(seeds.is_some() || happened.iter().any(|fault| fault.ends_with(&event)), "no seed had: {event}");
    }
}

#[test]
fn dead_letters_that_a_rollback_has_rewritten_are_compacted_with_the_others() {
    assert_eq!(simulate(572, Lake::default()).0, Ok(()));
}

#[test]
fn equal_seeds_give_equal_runs() {
    for seed in [0, 1, 3, 4] {
        assert_eq!(simulate(seed, Lake::default()), simulate(seed, Lake::default()));
    }
}

#[test]
fn the_checks_notice_a_catalog_that_does_not_compare_before_it_swaps() {
    let unfenced = || {
        let mut lake = Lake::default();
        lake.is_unfenced = true;
        lake
    };
    assert!((0..60).any(|seed| simulate(seed, unfenced()).0.is_err_and(|why| why.starts_with("message"))));
}
