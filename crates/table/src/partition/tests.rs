use std::collections::BTreeMap;
use std::sync::Arc;

use frazil_columns::{Batch, Column, Kind, Layout, Physical, Primitive, Shape};
use iceberg::spec::{Literal, PrimitiveType, Transform};

use super::transform::Value;
use super::*;
use crate::catalog::{Access, EmbeddedCatalog};
use crate::{Catalog, Cell, Commit, Outcome, Table, TableName};

fn terms(text: &str) -> Vec<Term> {
    Term::parse_list(text).unwrap()
}

/// An `id`, optional text `tag`, and `items`, a list of optional ints.
fn shape(id: Primitive) -> Shape {
    let element = Column::new(4, "element", false, Kind::Primitive(Primitive::Int));
    let columns = vec![
        Column::new(1, "id", true, Kind::Primitive(id)),
        Column::new(2, "tag", false, Kind::Primitive(Primitive::String)),
        Column::new(3, "items", true, Kind::List(Box::new(element))),
    ];
    Shape { columns, last_id: 4, ..Shape::default() }
}

fn batch_of(shape: Shape) -> Batch {
    Batch::new(Arc::new(Layout::new(shape).unwrap()))
}

fn push(batch: &mut Batch, id: i32, tag: Option<&str>) {
    batch.leaves[0].values.extend(id.to_le_bytes());
    batch.leaves[1].definitions.push(tag.is_some().into());
    tag.into_iter().for_each(|tag| batch.leaves[1].push_bytes(tag.as_bytes()));
    let (items, count) = (&mut batch.leaves[2], id.rem_euclid(4));
    items.repetitions.extend((0..count.max(1)).map(|index| u8::from(index > 0)));
    items.definitions.extend([&[0_u8][..], &[2], &[2, 1], &[2, 1, 2]][count as usize]);
    (0..(count + 1) / 2).for_each(|_| items.values.extend(id.to_le_bytes()));
    batch.finish_row();
}

async fn new_table(folder: &tempfile::TempDir) -> Table {
    let catalog: Arc<dyn Catalog> = Arc::new(EmbeddedCatalog::open(folder.path(), Access::Write).await.unwrap());
    let name = TableName { namespace: "default".into(), name: "t".into() };
    Table::create(&catalog, &name, &shape(Primitive::Int)).await.unwrap()
}

/// By two workers, each of which makes many runs.
async fn commit_of(table: &Table, spec: Spec, rows: &[(i32, Option<&str>)]) -> Commit {
    let (spec, target) = (Arc::new(spec), table.file_target().unwrap());
    let runs = rows.chunks(rows.len().div_ceil(2)).map(|share| {
        let mut batch = batch_of(shape(Primitive::Int));
        let mut sorter = Sorter::new(spec.clone(), batch.layout().clone(), 2000);
        for page in share.chunks(70) {
            page.iter().for_each(|(id, tag)| push(&mut batch, *id, *tag));
            sorter.add(&mut batch).unwrap();
        }
        sorter.finish().unwrap()
    });
    let mut portions = Portions::new(runs.collect(), 1, 0).unwrap();
    let mut commit = Commit::new(&target, table.shape().clone());
    while let Some(portion) = portions.try_next().unwrap() {
        for file in portion.write(&target, 300, 500, |_| ()).await.unwrap() {
            commit.partitioned_files.add(file).unwrap();
        }
    }
    commit.spec = Some(spec);
    commit
}

fn asked(text: &str, table: &Table) -> Spec {
    Spec::resolve(&terms(text), table.shape(), &table.known_partition_fields()).unwrap()
}

#[test]
fn terms_are_read_in_each_spelling() {
    let read = terms("a.b, DAYS(ts),bucket(id, 16), truncate( 4 ,name ), void(x)");
    let shown: Vec<_> = read.iter().map(Term::to_string).collect();
    assert_eq!(shown, ["a.b", "day(ts)", "bucket(id, 16)", "truncate(name, 4)", "void(x)"]);
    assert_eq!(Term::of("id", "Bucket[16]").unwrap(), read[2]);
    assert_eq!(terms(" None "), []);
    for (text, complaint) in [
        ("dais(ts)", "there is no transform \"dais\"; the nearest is day"),
        ("bucket(id)", "bucket needs a number from 1"),
        ("bucket(0, id)", "bucket needs a number from 1"),
        ("truncate(id, 2147483648)", "truncate needs a number from 1"),
        ("day(ts, 2)", "takes a column and no number"),
        ("day(ts", "does not end with its )"),
        ("a,,b", "name is missing"),
    ] {
        assert!(Term::parse_list(text).unwrap_err().contains(complaint), "{text}");
    }
}

#[test]
fn columns_that_cannot_partition_are_refused_by_name() {
    for (text, complaint) in [
        ("tagg", "no column \"tagg\""),
        ("day(tag)", "day(tag): day does not apply to the type string"),
        ("void(items)", "does not apply to the type list"),
        ("items.element", "in a list or map"),
        ("tag, TAG", "TAG cannot stand beside tag"),
    ] {
        let refusal = Spec::resolve(&terms(text), &shape(Primitive::Int), &KnownFields::default()).unwrap_err();
        assert!(refusal.contains(complaint), "{refusal}");
    }
}

/// The examples of Iceberg's specification, appendix B.
#[test]
fn buckets_have_the_specified_hashes() {
    let uuid = uuid::Uuid::parse_str("f79c3e09-677c-4bbd-a479-3f349cb785e7").unwrap();
    for (value, ty, hash) in [
        (Value::Integer(34), PrimitiveType::Int, 2017239379),
        (Value::Integer(1420), PrimitiveType::Decimal { precision: 4, scale: 2 }, -500754589),
        (Value::Integer(17486), PrimitiveType::Date, -653330422),
        (Value::Integer(1_510_871_468_000_001), PrimitiveType::Timestamp, -1207196810),
        (Value::Integer(1_510_871_468_000_001_001), PrimitiveType::TimestampNs, -1207196810),
        (Value::Bytes(b"iceberg"), PrimitiveType::String, 1210000089),
        (Value::Bytes(uuid.as_bytes()), PrimitiveType::Uuid, 1488055340),
    ] {
        let bucket = value.transformed(Transform::Bucket(i32::MAX as u32), &ty);
        assert_eq!(bucket, Some(Value::Integer((hash & i32::MAX).into())), "{ty}");
    }
}

#[test]
fn transforms_round_down_and_never_wrap() {
    use PrimitiveType::{Date, Int, Long, Timestamp, TimestampNs};
    let cents = PrimitiveType::Decimal { precision: 4, scale: 2 };
    for (value, ty, transform, expected) in [
        (-1, Int, Transform::Truncate(10), Some(-10)),
        (i32::MIN.into(), Int, Transform::Truncate(10), None),
        (i32::MIN.into(), Long, Transform::Truncate(10), Some(-2147483650)),
        (i64::MIN, Long, Transform::Truncate(10), None),
        (-9999, cents.clone(), Transform::Truncate(10), None),
        (-1, Timestamp, Transform::Year, Some(-1)),
        (-1, TimestampNs, Transform::Hour, Some(-1)),
        (-31, Date, Transform::Month, Some(-1)),
        (-32, Date, Transform::Month, Some(-2)),
        (i32::MAX.into(), Date, Transform::Year, Some(5_881_580 - 1970)),
        (i64::MAX, Timestamp, Transform::Year, Some(294_247 - 1970)),
        (i64::MAX, Timestamp, Transform::Hour, None),
    ] {
        assert_eq!(Value::Integer(value.into()).transformed(transform, &ty), expected.map(Value::Integer), "{value}");
    }
    assert_eq!(Value::read(&[0xff, 0x00], Physical::Fixed(2), &cents), Value::Integer(-256));
}

#[test]
fn packed_rows_come_back_as_if_only_they_had_been_appended() {
    for seed in 0..50 {
        let mut random = fastrand::Rng::with_seed(seed);
        let [mut all, mut chosen, mut unpacked] = [(); 3].map(|()| batch_of(shape(Primitive::Int)));
        let mut stretches = Vec::new();
        for _ in 0..random.usize(..200) {
            let (start, is_chosen) = (all.rows(), random.bool());
            for _ in 0..random.usize(1..8) {
                let (id, tag) = (random.i32(-1000..1000), random.bool().then(|| "x".repeat(random.usize(..300))));
                push(&mut all, id, tag.as_deref());
                if is_chosen {
                    push(&mut chosen, id, tag.as_deref());
                }
            }
            stretches.extend(is_chosen.then_some(start..all.rows()));
        }
        let (packer, mut packed) = (frazil_columns::RowPacker::new(&all).unwrap(), Vec::new());
        stretches.chunks(random.usize(1..100)).for_each(|rows| packer.pack(rows, &mut packed));
        unpacked.unpack(&packed).unwrap();
        assert_eq!((unpacked.rows(), &unpacked.leaves), (chosen.rows(), &chosen.leaves), "seed {seed}");
        assert!(packed.pop().is_none() || unpacked.unpack(&packed).is_none(), "seed {seed}");
    }
}

#[test]
fn a_message_with_a_row_that_overflows_leaves_nothing() {
    let mut batch = batch_of(shape(Primitive::Int));
    let spec = Spec::resolve(&terms("tag, truncate(id, 10)"), &batch.layout().shape, &KnownFields::default()).unwrap();
    let mut sorter = Sorter::new(Arc::new(spec), batch.layout().clone(), 1000);
    push(&mut batch, 1, Some("a"));
    sorter.place(&mut batch).unwrap();
    push(&mut batch, 50, Some("other"));
    push(&mut batch, i32::MIN, Some("b"));
    assert_eq!(sorter.place(&mut batch).unwrap_err().0.column, "id");
    push(&mut batch, 2, Some("a"));
    assert_eq!(batch.rows(), 2);
    sorter.add(&mut batch).unwrap();
    let mut portions = Portions::new(vec![sorter.finish().unwrap()], 1, 0).unwrap();
    assert_eq!(std::iter::from_fn(|| portions.try_next().unwrap()).count(), 1);
}

#[tokio::test]
async fn rows_in_any_order_become_one_file_for_each_partition() {
    let (folder, mut random, long) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(6), "é".repeat(200));
    let tags = [None, Some(""), Some("\0"), Some("a\0b"), Some("a"), Some("../.."), Some(&long)];
    let rows: Vec<_> = (-400..400).map(|id| (id, tags[random.usize(..tags.len())])).collect();
    let mut table = new_table(&folder).await;
    let mut commit = commit_of(&table, asked("tag", &table), &rows).await;
    assert_eq!(table.commit(&mut commit).await.unwrap(), Outcome::Landed);

    let spec = table.metadata().default_partition_spec();
    let groups = commit.partitioned_files.in_groups(spec, table.metadata().current_schema()).unwrap();
    let files: Vec<_> = groups.flat_map(Result::unwrap).collect();
    assert_eq!(files.len(), tags.len());
    for tag in tags {
        let file = files.iter().find(|file| file.partition()[0] == tag.map(Literal::string)).unwrap();
        assert_eq!(file.record_count() as usize, rows.iter().filter(|row| row.1 == tag).count());
    }

    let other_folder = tempfile::tempdir().unwrap();
    let mut plain = new_table(&other_folder).await;
    let (target, mut batch) = (plain.file_target().unwrap(), batch_of(shape(Primitive::Int)));
    rows.iter().for_each(|(id, tag)| push(&mut batch, *id, *tag));
    let mut writer = crate::FileWriter::new(&target, batch.layout().clone(), 1 << 20).unwrap();
    writer.add(&mut batch).unwrap();
    let mut commit = Commit::new(&target, plain.shape().clone());
    commit.files.extend(writer.finish().await.unwrap());
    assert_eq!(plain.commit(&mut commit).await.unwrap(), Outcome::Landed);
    let sorted = |rows: Vec<Vec<Cell>>| {
        let mut rows: Vec<_> = rows.iter().map(|row| format!("{row:?}")).collect();
        rows.sort();
        rows
    };
    assert_eq!(sorted(table.head(1000).await.unwrap()), sorted(plain.head(1000).await.unwrap()));
}

#[tokio::test]
async fn each_attempt_rechecks_the_spec() {
    let folder = tempfile::tempdir().unwrap();
    let mut table = new_table(&folder).await;
    table.configure(Some(&terms("bucket(id, 2)")), &BTreeMap::new()).await.unwrap();
    let rows = [(1, None), (2, None), (3, None)];
    let mut following = commit_of(&table, table.spec(), &rows).await;
    let mut insisting = commit_of(&table, asked("bucket(id, 2)", &table), &rows).await;

    let mut other = table.clone();
    other.configure(Some(&terms("bucket(id, 4)")), &BTreeMap::new()).await.unwrap();
    assert_eq!(other.spec().fields[0].name, "id_bucket_4");
    let refusal = Outcome::Refused("someone else changed the table's partitioning".to_owned());
    assert_eq!(table.commit(&mut following).await.unwrap(), refusal);
    assert_eq!(table.commit(&mut insisting).await.unwrap(), Outcome::Landed);
    assert_eq!(table.spec(), other.spec());

    let version = table.metadata_location().to_owned();
    table.configure(Some(&terms("bucket(ID, 4)")), &BTreeMap::new()).await.unwrap();
    assert_eq!(table.metadata_location(), version, "the same setting changes nothing");
}

#[tokio::test]
async fn files_from_before_a_promotion_land_after_it() {
    let folder = tempfile::tempdir().unwrap();
    let mut table = new_table(&folder).await;
    let mut narrow = commit_of(&table, asked("truncate(id, 10)", &table), &[(-1, None), (5, None)]).await;
    let mut promotion = Commit::new(&table.file_target().unwrap(), table.shape().clone());
    promotion.shape = Arc::new(shape(Primitive::Long));
    assert_eq!(table.commit(&mut promotion).await.unwrap(), Outcome::Landed);
    assert_eq!(table.commit(&mut narrow).await.unwrap(), Outcome::Landed);
    assert_eq!(table.head(9).await.unwrap().len(), 2);
}
