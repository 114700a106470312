use std::collections::HashMap;

use frazil_columns::variant::Shredded;
use frazil_columns::{Column, FormerName, Kind, Primitive, SchemaVersion};
use iceberg::spec::{MAIN_BRANCH, SnapshotReference, SnapshotRetention, TableMetadataBuilder};

use super::records::Head;
use super::*;
use crate::catalog::{Access, EmbeddedCatalog, Swap};
use crate::{Catalog, Cut, Origin, PartitionKey, Position, TableName};

fn key() -> PartitionKey {
    PartitionKey { source: "default".into(), topic: "persistent://public/default/t".into(), partition: 0 }
}

async fn new_table(folder: &tempfile::TempDir) -> Table {
    let catalog: Arc<dyn Catalog> = Arc::new(EmbeddedCatalog::open(folder.path(), Access::Write).await.unwrap());
    let columns = vec![Column::new(1, "id", true, Kind::Primitive(Primitive::Int))];
    let name = TableName { namespace: "default".into(), name: "t".into() };
    Table::create(&catalog, &name, &Shape { columns, last_id: 1, ..Shape::default() }).await.unwrap()
}

/// A commit without files, from where this handle last saw the table end.
fn advancing(table: &Table, to: &str) -> Commit {
    let mut commit = Commit::new(&table.file_target().unwrap(), table.shape().clone());
    let from = table.coverage().end(&key()).cloned().map_or(Origin::Start(Position::BEGINNING), Origin::After);
    commit
        .advances
        .insert(&key(), Advance { from, to: Cut::at(to.parse().unwrap()), gaps: Vec::new(), in_split: false });
    commit
}

async fn advance(table: &mut Table, to: &str) -> i64 {
    assert_eq!(table.commit(&mut advancing(table, to)).await.unwrap(), Outcome::Landed);
    table.metadata().current_snapshot_id().unwrap()
}

/// As another engine would.
async fn alter(table: &mut Table, change: impl FnOnce(TableMetadataBuilder) -> iceberg::Result<TableMetadataBuilder>) {
    let next = change(table.metadata().clone().into_builder(None)).unwrap().build().unwrap();
    assert!(matches!(table.catalog.swap(table.name(), Some(&table.version), next).await.unwrap(), Swap::Landed(_)));
    table.refresh().await.unwrap();
}

async fn set_main(table: &mut Table, snapshot: i64) {
    alter(table, |metadata| {
        metadata.set_ref(MAIN_BRANCH, SnapshotReference::new(snapshot, SnapshotRetention::branch(None, None, None)))
    })
    .await;
}

async fn append_as_other(table: &mut Table) {
    assert_eq!(Attempt::new(table, &[]).run(table).await.unwrap(), Attempted::Landed);
}

fn end(table: &Table) -> String {
    table.coverage().end(&key()).unwrap().at.to_string()
}

#[tokio::test]
async fn a_stale_writer_is_refused_even_after_our_snapshots_have_expired() {
    let folder = tempfile::tempdir().unwrap();
    let mut table = new_table(&folder).await;
    let first = advance(&mut table, "1:5").await;
    let mut stale = table.clone();
    let second = advance(&mut table, "1:9").await;
    append_as_other(&mut table).await;
    append_as_other(&mut table).await;
    alter(&mut table, |metadata| Ok(metadata.remove_snapshots(&[first, second]))).await;

    let outcome = stale.commit(&mut advancing(&stale, "1:7")).await.unwrap();
    assert_eq!(outcome, Outcome::Refused(format!("the table no longer ends at 1:5 in {}", key())));
    assert_eq!((stale.recover().await.unwrap(), end(&stale)), (0, "1:9".to_owned()));
}

#[tokio::test]
async fn a_rollback_takes_the_progress_back_even_under_others_snapshots() {
    let folder = tempfile::tempdir().unwrap();
    let mut table = new_table(&folder).await;
    let kept = advance(&mut table, "1:5").await;
    advance(&mut table, "1:9").await;
    let last = advance(&mut table, "2:3").await;
    set_main(&mut table, kept).await;
    append_as_other(&mut table).await;

    assert_eq!(
        table.commit(&mut advancing(&table, "2:4")).await.unwrap(),
        Outcome::Refused("the table was rolled back".into())
    );
    assert_eq!((table.recover().await.unwrap(), end(&table)), (2, "1:5".to_owned()));
    advance(&mut table, "1:6").await;

    set_main(&mut table, last).await;
    assert!(matches!(table.recover().await, Err(Error::Stopped(why)) if why.contains("does not account for")));
}

#[tokio::test]
async fn a_rollback_whose_snapshots_have_expired_stops_the_job() {
    for others_append in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let mut table = new_table(&folder).await;
        let (kept, undone) = (advance(&mut table, "1:5").await, advance(&mut table, "1:9").await);
        set_main(&mut table, kept).await;
        let mut expired = vec![undone];
        if others_append {
            append_as_other(&mut table).await;
            expired.push(kept);
        }
        alter(&mut table, |metadata| Ok(metadata.remove_snapshots(&expired))).await;
        assert!(matches!(table.recover().await, Err(Error::Stopped(why)) if why.contains("was rolled back")));
    }
}

#[tokio::test]
async fn files_from_before_a_sweep_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let mut table = new_table(&folder).await;
    let mut frozen = advancing(&table, "1:5");
    let swept = Progress { sweep: 1, ..Progress::default() }.entry().unwrap();
    alter(&mut table, |metadata| metadata.set_properties([swept].into())).await;
    assert!(matches!(table.commit(&mut frozen).await.unwrap(), Outcome::Refused(why) if why.contains("swept")));
    advance(&mut table, "1:5").await;
}

#[tokio::test]
async fn a_copy_of_the_catalog_refuses_to_write() {
    let (home, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    new_table(&home).await;
    std::fs::copy(home.path().join("catalog.db"), elsewhere.path().join("catalog.db")).unwrap();
    assert!(EmbeddedCatalog::open(elsewhere.path(), Access::Read).await.is_ok());
    assert!(
        matches!(EmbeddedCatalog::open(elsewhere.path(), Access::Write).await, Err(Error::Stopped(why)) if why.contains("was made in"))
    );
}

/// These files are what released versions have stored. They never change; a new version gets new ones.
#[test]
fn stored_records_of_version_1_read_and_write_back_unchanged() {
    fn golden<T: Stored>(text: &str) -> T {
        let record = T::read(&HashMap::from([(T::KEY.to_owned(), text.to_owned())])).unwrap().unwrap();
        let parse = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(parse(&record.entry().unwrap().1), parse(text));
        record
    }
    let progress: Progress = golden(include_str!("../../golden/v1/frazil.progress.json"));
    assert_eq!(progress.head, Some(Head { snapshot: 8_744_736_658_442_914_487, sequence: 7 }));
    assert_eq!(progress.coverage.end(&key()).unwrap().unfinished, ["1/20:2".parse().unwrap()]);
    let record: CommitRecord = golden(include_str!("../../golden/v1/frazil.commit.json"));
    assert_eq!(record.ranges.get(&key()).unwrap().from.cut().fingerprint, Some(17));
    golden::<crate::dead_letters::Published>(include_str!("../../golden/v1/frazil.dead-letters.json"));
    let record: CommitRecord = golden(include_str!("../../golden/v1/frazil.commit.split.json"));
    assert!(record.ranges.get(&key()).unwrap().in_split);
    let record: CommitRecord = golden(include_str!("../../golden/v1/frazil.commit.replay.json"));
    assert_eq!(record.replay.unwrap().snapshot, 77);
    let progress: Progress = golden(include_str!("../../golden/v1/frazil.progress.removals.json"));
    assert_eq!(progress.last_removal, Some(6));
    let progress: Progress = golden(include_str!("../../golden/v1/frazil.progress.kafka.json"));
    let end = progress.coverage.end(&PartitionKey { topic: "orders".into(), ..key() }).unwrap();
    assert_eq!((end.at.log, end.at.offset, end.count, end.ids.unwrap().topic), (1, 4102, Some(4100), Some(6)));

    let until = SchemaVersion { subject: "default/persistent://public/default/t".into(), number: 2 };
    let column = Column {
        number: Some(9),
        former_names: vec![FormerName { name: "ident".into(), until: until.clone() }],
        ..Column::new(1, "id", true, Kind::Primitive(Primitive::Int))
    };
    let shape = Shape { columns: vec![column], last_id: 1, newest_versions: [(until.subject, 3)].into() };
    let memory: ColumnMemory = golden(include_str!("../../golden/v1/frazil.columns.json"));
    assert_eq!(memory.entry().unwrap(), ColumnMemory::of(&shape).entry().unwrap());

    let address = Shredded::Object([("city".into(), Shredded::Primitive(Primitive::String))].into());
    let total = Shredded::Primitive(Primitive::Decimal { precision: 12, scale: 2 });
    let variant = Kind::Variant([("address".into(), address), ("total".into(), total)].into());
    let shape = Shape { columns: vec![Column::new(1, "v", true, variant)], last_id: 1, ..Shape::default() };
    let memory: ColumnMemory = golden(include_str!("../../golden/v1/frazil.columns.shredded.json"));
    assert_eq!(memory.entry().unwrap(), ColumnMemory::of(&shape).entry().unwrap());

    let newer = HashMap::from([(Progress::KEY.to_owned(), r#"{"version":2}"#.to_owned())]);
    assert!(matches!(Progress::read(&newer), Err(Error::Stopped(why)) if why.contains("needs a newer Frazil")));
}
