use frazil_schema::avro::{self, Payload};

use super::*;

fn row(fields: &str) -> WantedRow {
    let text = format!(r#"{{"type":"record","name":"R","fields":[{fields}]}}"#);
    WantedRow::of(&avro::parse(text.as_bytes(), Payload::Avro).unwrap()).unwrap()
}

fn follow(versions: &[(i64, &str)]) -> Result<Fitted, Misfit> {
    let step = |shape: &Shape, (number, fields): &(i64, &str)| {
        fit(shape, &row(fields), &SchemaVersion { subject: "t".to_owned(), number: *number })
    };
    versions[1..]
        .iter()
        .try_fold(step(&Shape::default(), &versions[0])?, |fitted, version| step(&fitted.shape, version))
}

fn described(shape: &Shape) -> String {
    let describe = |(path, column): (String, &Column)| {
        format!("{}:{path} {}{}", column.id, column.kind.name(), if column.required { "" } else { "?" })
    };
    shape.paths().into_iter().map(describe).collect::<Vec<_>>().join(", ")
}

const ID: &str = r#"{"name":"id","type":"int"}"#;

#[test]
fn nullable_and_defaulted_fields_become_optional_columns() {
    let next = format!(r#"{ID},{{"name":"a","type":["null","string"]}},{{"name":"b","type":"long","default":1}}"#);
    assert_eq!(described(&follow(&[(0, ID), (1, &next)]).unwrap().shape), "1:id int, 2:a string?, 3:b long?");
}

#[test]
fn a_new_required_field_is_a_misfit_but_a_since_removed_one_is_not() {
    let wider = format!(r#"{ID},{{"name":"a","type":"string"}}"#);
    assert_eq!(follow(&[(0, ID), (1, &wider)]).unwrap_err().field, "a");
    assert_eq!(described(&follow(&[(1, ID), (0, &wider)]).unwrap().shape), "1:id int, 2:a string?");
    assert_eq!(described(&follow(&[(0, &wider), (1, ID)]).unwrap().shape), "1:id int, 2:a string?");
}

#[test]
fn promotions_hold_in_either_order() {
    let decimal = |digits| format!(r#"{{"type":"bytes","logicalType":"decimal","precision":{digits},"scale":2}}"#);
    let version = |whole: &str, real: &str, digits| {
        let list = format!(r#"{{"type":"array","items":"{real}"}}"#);
        format!(
            r#"{{"name":"a","type":"{whole}"}},{{"name":"b","type":{list}}},{{"name":"c","type":{}}}"#,
            decimal(digits)
        )
    };
    let (narrow, wide) = (version("int", "float", 5), version("long", "double", 20));
    for order in [[(0, narrow.as_str()), (1, wide.as_str())], [(1, &wide), (0, &narrow)]] {
        assert_eq!(
            described(&follow(&order).unwrap().shape),
            "1:a long, 2:b list, 4:b.element double, 3:c decimal(20,2)"
        );
    }
}

#[test]
fn another_change_of_type_names_the_nested_field() {
    let version = |ty| format!(r#"{{"name":"m","type":{{"type":"map","values":"{ty}"}}}}"#);
    let misfit = follow(&[(0, &version("long")), (1, &version("string"))]).unwrap_err();
    assert_eq!(misfit.to_string(), "field m.value is string in this version but long in the table");
}

#[test]
fn an_old_version_finds_its_renamed_column_even_when_the_name_is_used_again() {
    let renamed = r#"{"name":"key","type":"int","aliases":["id"]}"#;
    let reused = r#"{"name":"key","type":"int"},{"name":"id","type":["null","string"]}"#;
    let fitted = follow(&[(0, ID), (1, renamed), (2, reused), (0, ID)]).unwrap();
    assert_eq!(described(&fitted.shape), "1:key int, 2:id string?");
    assert_eq!(fitted.row.fields[0].column_id, 1);
}

#[test]
fn unions_empty_records_and_recursion_have_columns() {
    let fields = r#"{"name":"u","type":["null","int",{"type":"record","name":"x.Empty","fields":[]}]},
        {"name":"next","type":["null","R"]}"#;
    assert_eq!(
        described(&follow(&[(0, fields)]).unwrap().shape),
        "1:u struct?, 3:u.int int?, 4:u.Empty struct?, 5:u.Empty._present boolean?, 2:next string?"
    );
}

#[test]
fn a_schema_that_doubles_at_every_level_is_refused() {
    let mut ty = r#"{"type":"record","name":"L0","fields":[{"name":"a","type":"int"}]}"#.to_owned();
    for level in 1..60 {
        let fields = format!(r#"{{"name":"a","type":{ty}}},{{"name":"b","type":"L{}"}}"#, level - 1);
        ty = format!(r#"{{"type":"record","name":"L{level}","fields":[{fields}]}}"#);
    }
    let misfit = WantedRow::of(&avro::parse(ty.as_bytes(), Payload::Avro).unwrap()).unwrap_err();
    assert_eq!(misfit.to_string(), "the table would pass the limit of 10000 columns");
}

#[test]
fn a_long_name_counts_for_each_column_under_it() {
    let inner: Vec<_> = (0..100).map(|index| format!(r#"{{"name":"f{index}","type":"int"}}"#)).collect();
    let inner = format!(r#"{{"type":"record","name":"Inner","fields":[{}]}}"#, inner.join(","));
    let name = "n".repeat(1 << 20);
    let outer = format!(r#"{{"type":"record","name":"R","fields":[{{"name":"{name}","type":{inner}}}]}}"#);
    let misfit = WantedRow::of(&avro::parse(outer.as_bytes(), Payload::Avro).unwrap()).unwrap_err();
    assert_eq!(misfit.to_string(), "the columns' paths and docs would pass the limit of 64 MiB");
}
