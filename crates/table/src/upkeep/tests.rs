use frazil_columns::{Batch, Column, Kind, Layout, Primitive, Shape};
use iceberg::spec::{
    DataContentType, DataFile, DataFileBuilder, DataFileFormat, Datum, MAIN_BRANCH, ManifestWriterBuilder,
    SnapshotReference, SnapshotRetention, TableMetadataBuilder,
};
use tempfile::TempDir;

use super::*;
use crate::catalog::{Access, EmbeddedCatalog, Swap};
use crate::commit::{Attempt, Attempted, Replacement};
use crate::storage::local_path;
use crate::{Advance, Catalog, Commit, Cut, FileWriter, Origin, Outcome, PartitionKey, Position, TableName};

fn key() -> PartitionKey {
    PartitionKey { source: "default".into(), topic: "t".into(), partition: 0 }
}

async fn new_table() -> (TempDir, Table) {
    let folder = tempfile::tempdir().unwrap();
    let catalog: Arc<dyn Catalog> = Arc::new(EmbeddedCatalog::open(folder.path(), Access::Write).await.unwrap());
    let columns = vec![
        Column::new(1, "id", true, Kind::Primitive(Primitive::Long)),
        Column::new(2, "score", false, Kind::Primitive(Primitive::Double)),
    ];
    let name = TableName { namespace: "default".into(), name: "t".into() };
    (folder, Table::create(&catalog, &name, &Shape { columns, last_id: 2, ..Shape::default() }).await.unwrap())
}

/// A commit of one row, whose id is its offset.
async fn prepare(table: &Table, score: Option<f64>) -> Commit {
    let from = table.coverage().end(&key()).cloned().map_or(Origin::Start(Position::BEGINNING), Origin::After);
    let (id, target) = (from.cut().at.offset, table.file_target().unwrap());
    let mut batch = Batch::new(Arc::new(Layout::new(Shape::clone(table.shape())).unwrap()));
    batch.leaves[0].values.extend(id.to_le_bytes());
    batch.leaves[1].definitions.push(score.is_some().into());
    batch.leaves[1].values.extend(score.iter().flat_map(|score| score.to_le_bytes()));
    batch.finish_row();
    let mut writer = FileWriter::new(&target, batch.layout().clone(), 1 << 20).unwrap();
    writer.add(&mut batch).unwrap();
    let mut commit = Commit::new(&target, table.shape().clone());
    commit.files.extend(writer.finish().await.unwrap());
    let to = Cut::at(Position { offset: id + 1, ..Position::BEGINNING });
    commit.advances.insert(&key(), Advance { from, to, gaps: Vec::new(), in_split: false });
    commit
}

/// Gives the last snapshot.
async fn append(table: &mut Table, commits: usize) -> i64 {
    for _ in 0..commits {
        assert_eq!(table.commit(&mut prepare(table, None).await).await.unwrap(), Outcome::Landed);
    }
    table.metadata().current_snapshot_id().unwrap()
}

/// As another engine would.
async fn alter(table: &mut Table, change: impl FnOnce(TableMetadataBuilder) -> iceberg::Result<TableMetadataBuilder>) {
    let builder = table.metadata().clone().into_builder(Some(table.metadata_location().to_owned()));
    let next = change(builder).unwrap().build().unwrap();
    assert!(matches!(table.catalog.swap(table.name(), Some(&table.version), next).await.unwrap(), Swap::Landed(_)));
    table.refresh().await.unwrap();
}

async fn set_ref(table: &mut Table, name: &str, snapshot: i64, retention: SnapshotRetention) {
    alter(table, |metadata| metadata.set_ref(name, SnapshotReference::new(snapshot, retention))).await;
}

fn strings(pairs: &[(&str, &str)]) -> HashMap<String, String> {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

fn thorough(overrides: &[(&str, &str)]) -> Upkeep {
    Upkeep { overrides: strings(overrides), is_thorough: true, ..Upkeep::default() }
}

const RUTHLESS: &[(&str, &str)] = &[(MAX_SNAPSHOT_AGE, "0"), (ORPHAN_AGE, "0")];

async fn run(upkeep: Upkeep, table: &mut Table) -> Report {
    let report = upkeep.run(table).await.unwrap().remove(0);
    assert_eq!(report.problems, [""; 0]);
    table.refresh().await.unwrap();
    report
}

async fn ids(table: &Table) -> Vec<i64> {
    table.head(usize::MAX).await.unwrap().iter().map(|row| row[0].integer().unwrap()).collect()
}

async fn files_of(table: &Table, snapshot: i64) -> Vec<DataFile> {
    let mut files = Vec::new();
    for manifest in table.manifests_of(table.metadata().snapshot_by_id(snapshot).unwrap()).await.unwrap() {
        files.extend(manifests::read(table, &manifest).await.unwrap().entries.into_iter().map(|entry| entry.file));
    }
    files
}

async fn stored(table: &Table, suffix: &str) -> usize {
    table.catalog.list(table.location()).await.unwrap().iter().filter(|(path, _)| path.ends_with(suffix)).count()
}

#[tokio::test]
async fn a_merged_file_has_the_rows_in_order_and_exact_statistics() {
    let (_folder, mut table) = new_table().await;
    for score in [None, Some(0.0), Some(f64::NAN), Some(-0.0), Some(7.5)] {
        assert_eq!(table.commit(&mut prepare(&table, score).await).await.unwrap(), Outcome::Landed);
    }
    let before = table.metadata_location().to_owned();
    let planned = run(Upkeep { is_dry_run: true, ..thorough(RUTHLESS) }, &mut table).await;
    assert_eq!((table.metadata_location(), stored(&table, ".avro").await), (&*before, 10));
    assert_eq!(run(Upkeep { row_group_bytes: 4000, ..thorough(RUTHLESS) }, &mut table).await, planned);

    assert_eq!(ids(&table).await, [0, 1, 2, 3, 4]);
    let [file] = &files_of(&table, table.metadata().current_snapshot_id().unwrap()).await[..] else { panic!() };
    assert_eq!([file.value_counts()[&2], file.null_value_counts()[&2], file.nan_value_counts()[&2]], [5, 1, 1]);
    assert_eq!([&file.lower_bounds()[&1], &file.upper_bounds()[&1]], [&Datum::long(0), &Datum::long(4)]);
    assert_eq!(file.lower_bounds()[&2].to_bytes().unwrap().as_slice(), (-0.0_f64).to_le_bytes());
    assert_eq!((&file.upper_bounds()[&2], file.split_offsets().unwrap().len()), (&Datum::double(7.5), 3));

    run(thorough(RUTHLESS), &mut table).await;
    assert_eq!((stored(&table, ".parquet").await, table.totals().snapshots), (1, 1));
    assert_eq!(run(thorough(RUTHLESS), &mut table).await, Report { table: "default.t".into(), ..Report::default() });
    append(&mut table, 1).await;
    assert_eq!(ids(&table).await, [0, 1, 2, 3, 4, 5]);
}

#[tokio::test]
async fn tags_and_branches_keep_their_snapshots_and_files() {
    let (_folder, mut table) = new_table().await;
    let (stale, tagged) = (append(&mut table, 1).await, append(&mut table, 1).await);
    let (below_branch, branch) = (append(&mut table, 2).await, append(&mut table, 1).await);
    append(&mut table, 2).await;
    set_ref(&mut table, "stale", stale, SnapshotRetention::Tag { max_ref_age_ms: Some(1) }).await;
    set_ref(&mut table, "tag", tagged, SnapshotRetention::Tag { max_ref_age_ms: None }).await;
    set_ref(&mut table, "branch", branch, SnapshotRetention::branch(Some(2), None, None)).await;
    run(thorough(RUTHLESS), &mut table).await;
    run(thorough(RUTHLESS), &mut table).await;

    assert_eq!((table.totals().snapshots, stored(&table, ".parquet").await), (4, 6));
    assert!(table.metadata().snapshot_for_ref("stale").is_none());
    for (snapshot, count) in [(tagged, 2), (below_branch, 4), (branch, 5)] {
        let files = files_of(&table, snapshot).await;
        assert_eq!(files.iter().filter(|file| local_path(file.file_path()).exists()).count(), count);
    }
}

#[tokio::test]
async fn history_is_limited_by_count_unless_the_table_says_otherwise() {
    let (_folder, mut table) = new_table().await;
    append(&mut table, 6).await;
    for (properties, expired) in [
        (&[][..], 0),
        (&[(MAX_SNAPSHOTS, "2")], 4),
        (&[(MAX_SNAPSHOTS, "2"), ("history.expire.min-snapshots-to-keep", "5")], 1),
        (&[(MAX_SNAPSHOT_AGE, "0"), ("gc.enabled", "FALSE")], 0),
    ] {
        let report = run(Upkeep { is_dry_run: true, ..thorough(properties) }, &mut table).await;
        assert_eq!(report.expired_snapshots, expired, "{properties:?}");
    }
    let most = |properties| Policy::read(&[&strings(properties)]).map(|policy| policy.max_snapshots);
    assert_eq!([most(&[]).unwrap(), most(&[(MAX_SNAPSHOT_AGE, "9")]).unwrap()], [100, usize::MAX]);
    assert!(most(&[(INTERVAL, "0")]).unwrap_err().to_string().contains(INTERVAL));
}

#[tokio::test]
async fn a_sweep_takes_only_our_orphans_and_refuses_their_commit() {
    let (_folder, mut table) = new_table().await;
    append(&mut table, 1).await;
    let folder = local_path(table.location());
    let of_another_table = format!("data/{}-s0-0.parquet", Uuid::new_v4().simple());
    for name in ["data/00000-0-spark.parquet", "metadata/spark-m0.avro", &of_another_table] {
        std::fs::write(folder.join(name), "").unwrap();
    }
    assert_eq!((run(thorough(RUTHLESS), &mut table).await.orphan_files, table.progress.sweep), (0, 0));

    let mut frozen = prepare(&table, None).await;
    assert_eq!((run(thorough(&[]), &mut table).await.orphan_files, table.progress.sweep), (0, 0), "it is too young");
    assert_eq!((run(thorough(RUTHLESS), &mut table).await.orphan_files, table.progress.sweep), (1, 1));
    assert!(matches!(table.commit(&mut frozen).await.unwrap(), Outcome::Refused(why) if why.contains("swept")));
    assert_eq!((stored(&table, ".parquet").await, stored(&table, "m0.avro").await), (3, 1));
    append(&mut table, 1).await;
    assert_eq!(ids(&table).await, [0, 1]);
}

#[tokio::test]
async fn a_rollback_over_a_compaction_is_read_again_and_holds_up_upkeep_until_then() {
    let (_folder, mut table) = new_table().await;
    let kept = append(&mut table, 4).await;
    append(&mut table, 1).await;
    run(thorough(&[(MAX_SNAPSHOTS, "2")]), &mut table).await;
    append(&mut table, 1).await;
    set_ref(&mut table, MAIN_BRANCH, kept, SnapshotRetention::branch(None, None, None)).await;

    assert!(matches!(thorough(RUTHLESS).run(&table).await, Err(Error::Stopped(why)) if why.contains("rolled back")));
    assert_eq!(table.recover().await.unwrap(), 2);
    append(&mut table, 2).await;
    run(thorough(RUTHLESS), &mut table).await;
    run(thorough(RUTHLESS), &mut table).await;
    assert_eq!((ids(&table).await, stored(&table, ".parquet").await), (vec![0, 1, 2, 3, 4, 5], 1));
}

#[tokio::test]
async fn a_delete_that_lands_during_compaction_stops_it_and_then_keeps_its_files_out() {
    let (_folder, mut table) = new_table().await;
    append(&mut table, 3).await;
    let upkeep = Upkeep { sweeps: false, ..thorough(&[]) };
    let mut subject = Subject::new(&upkeep, table.clone(), None).unwrap();
    let turn = upkeep.turn.lock().await;
    let delete = async {
        while stored(&table, ".parquet").await < 4 {
            tokio::task::yield_now().await;
        }
        let (mut attempt, metadata) = (Attempt::new(&table, &[]), table.metadata());
        let output = table.catalog.files().new_output(format!("{}/deletes.avro", table.location())).unwrap();
        let (schema, spec) = (metadata.current_schema().clone(), (**metadata.default_partition_spec()).clone());
        let mut writer =
            ManifestWriterBuilder::new(output, Some(attempt.head.snapshot), schema, spec).build_v2_deletes();
        let mut file = DataFileBuilder::default();
        file.content(DataContentType::PositionDeletes).file_format(DataFileFormat::Parquet).file_path("d".into());
        writer.add_file(file.record_count(1).file_size_in_bytes(1).build().unwrap(), -1).unwrap();
        let manifests = vec![writer.write_manifest_file().await.unwrap()];
        attempt.replacement = Some(Replacement { manifests, ..Replacement::default() });
        assert_eq!(attempt.run(&mut table).await.unwrap(), Attempted::Landed);
        drop(turn);
    };
    let (outcome, ()) = tokio::join!(subject.compact(), delete);
    assert!(outcome.unwrap_err().to_string().contains("during compaction"));
    assert_eq!(stored(&table, ".parquet").await, 3);

    append(&mut table, 2).await;
    assert_eq!(run(thorough(&[]), &mut table).await.compacted_files, 2);
}

#[tokio::test]
async fn a_damaged_file_is_named_and_left_out() {
    let (_folder, mut table) = new_table().await;
    let last = append(&mut table, 3).await;
    let damaged = files_of(&table, last).await.remove(1);
    std::fs::write(local_path(damaged.file_path()), vec![0; damaged.file_size_in_bytes() as usize]).unwrap();
    let report = thorough(&[]).run(&table).await.unwrap().remove(0);
    assert!(matches!(&report.problems[..], [problem] if problem.contains(damaged.file_path())), "{report:?}");
    assert_eq!(report.compacted_files, 2);
}

#[tokio::test]
async fn metadata_files_go_as_they_leave_the_log() {
    for (is_enabled, left) in [("true", 3), ("false", 7)] {
        let (_folder, mut table) = new_table().await;
        let properties =
            [("write.metadata.previous-versions-max", "2"), ("write.metadata.delete-after-commit.enabled", is_enabled)];
        alter(&mut table, |metadata| metadata.set_properties(strings(&properties))).await;
        append(&mut table, 4).await;
        assert_eq!(run(thorough(&[(ORPHAN_AGE, "0")]), &mut table).await.orphan_files, 0);
        assert_eq!(stored(&table, ".metadata.json").await, left);
    }
}
