use std::collections::{BTreeSet, HashMap};

use iceberg::spec::{
    FormatVersion, MAIN_BRANCH, NestedField, Operation, PrimitiveType, Schema, Snapshot, SnapshotReference,
    SnapshotRetention, SortOrder, Summary, TableMetadata, TableMetadataBuildResult, TableMetadataBuilder,
    UnboundPartitionSpec,
};
use serde_json::{Value, json};

use super::Page;
use super::change::{Change, Fate};

fn schema(columns: i32) -> Schema {
    let field = |id| NestedField::optional(id, format!("c{id}"), PrimitiveType::Long.into()).into();
    Schema::builder().with_fields((1..=columns).map(field)).build().unwrap()
}

fn empty_table() -> TableMetadata {
    let (spec, order) = (UnboundPartitionSpec::builder().build(), SortOrder::unsorted_order());
    let builder =
        TableMetadataBuilder::new(schema(2), spec, order, "s3://b/t".into(), FormatVersion::V2, HashMap::new());
    builder.unwrap().build().unwrap().metadata
}

fn changed(
    base: &TableMetadata,
    change: impl FnOnce(TableMetadataBuilder) -> TableMetadataBuilder,
) -> TableMetadataBuildResult {
    change(base.clone().into_builder(None)).build().unwrap()
}

fn append(base: &TableMetadata, id: i64) -> TableMetadataBuildResult {
    let snapshot = Snapshot::builder()
        .with_snapshot_id(id)
        .with_parent_snapshot_id(base.current_snapshot_id())
        .with_sequence_number(base.next_sequence_number())
        .with_timestamp_ms(base.last_updated_ms())
        .with_manifest_list("s3://b/t/list")
        .with_summary(Summary { operation: Operation::Append, additional_properties: HashMap::new() });
    changed(base, |table| table.set_branch_snapshot(snapshot.build(), MAIN_BRANCH).unwrap())
}

fn sent(base: &TableMetadata, next: &TableMetadataBuildResult) -> Value {
    serde_json::to_value(Change::new(base, next).unwrap()).unwrap()
}

#[test]
fn a_conflict_is_a_refusal_only_where_the_table_shows_it() {
    let base = append(&empty_table(), 1).metadata;
    let ours = append(&base, 2);
    let change = Change::new(&base, &ours).unwrap();
    let written_over = append(&ours.metadata, 3).metadata;
    let expired = changed(&written_over, |table| table.remove_snapshots(&[1, 2])).metadata;
    let evolved = changed(&base, |table| table.add_current_schema(schema(3)).unwrap()).metadata;

    assert_eq!(change.fate(&ours.metadata), Fate::Landed);
    assert_eq!(change.fate(&written_over), Fate::Landed);
    assert_eq!(change.fate(&expired), Fate::Open);
    assert_eq!(change.fate(&base), Fate::Open);
    assert_eq!(change.fate(&append(&base, 4).metadata), Fate::Refused);
    assert_eq!(change.fate(&evolved), Fate::Refused);
    assert_eq!(change.fate(&empty_table()), Fate::Refused);
}

#[test]
fn every_ref_is_asserted_and_a_new_one_as_absent() {
    let tag = SnapshotReference::new(1, SnapshotRetention::Tag { max_ref_age_ms: None });
    let base =
        changed(&append(&empty_table(), 1).metadata, |table| table.set_ref("old", tag.clone()).unwrap()).metadata;
    let request = sent(&base, &changed(&base, |table| table.set_ref("new", tag).unwrap()));
    let refs = request["requirements"].as_array().unwrap().iter().filter(|asserted| asserted["ref"].is_string());
    let refs: Value = refs.map(|asserted| json!([asserted["ref"], asserted["snapshot-id"]])).collect();
    assert_eq!(refs, json!([["main", 1], ["new", null], ["old", 1]]));
}

#[test]
fn a_listing_ends_where_its_tokens_come_round_again() {
    let mut followed = BTreeSet::new();
    let page = |token: &str| serde_json::from_value::<Page>(json!({"next-page-token": token})).unwrap();
    let goes_on = ["a", "b", "a", ""].map(|token| page(token).next_token(&mut followed).is_some());
    assert_eq!(goes_on, [true, true, false, false]);
}
