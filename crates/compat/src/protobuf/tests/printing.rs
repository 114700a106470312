use frazil_schema::protobuf::{PulsarNative, parse_pulsar_native};

use super::{parse, parse_with, proto3, serialized};
use crate::{Definition, FieldNode, Format, Scrutiny, Source};

/// Written as it prints.
const EVERYTHING: &str = include_str!("everything.proto");

#[test]
fn every_kind_of_declaration_survives_text_and_descriptor() {
    let schema = parse(EVERYTHING);
    assert_eq!(schema.printed(), EVERYTHING);
    assert_eq!(parse(&serialized(&schema)).printed(), EVERYTHING);
    assert_eq!(parse(&schema.normalized()).normalized(), schema.normalized());
}

#[test]
fn the_bytes_for_clients_and_brokers_are_the_same_every_time() {
    let forms = || (serialized(&parse(EVERYTHING)), parse(EVERYTHING).to_pulsar(None).unwrap());
    let first = forms();
    (0..5).for_each(|_| assert_eq!(forms(), first));
}

#[test]
fn spelling_does_not_count() {
    let plain = parse(&proto3("package p; message A { optional B b_c = 1; map<string, B> m = 2; } message B {}"));
    let expected = "syntax = \"proto3\";\npackage p;\n\nmessage A {\n  optional .p.B b_c = 1;\n  \
                    map<string, .p.B> m = 2;\n}\n\nmessage B {\n}\n";
    assert_eq!(plain.printed(), expected);
    let other = "\u{feff}syntax='proto3';\r\npackage p; // {\r\n\
                 message A { optional p.B b_c = 0x1 [json_name='bC'];\r\n\
                 repeated MEntry m = 2; message MEntry { option map_entry = true; string key = 1; .p.B value = 2; } }\
                 /* } */ message B {};";
    assert_eq!(parse(other).printed(), expected);
}

#[test]
fn a_map_entry_of_another_name_stays_spelled_out() {
    let entry = "message Pair { option map_entry = true; string key = 1; int32 value = 2; }";
    let schema = parse(&proto3(&format!("message A {{ repeated Pair m = 1; {entry} }}")));
    assert!(schema.printed().contains("repeated .A.Pair m = 1;"));
    assert_eq!(parse(&serialized(&schema)).printed(), schema.printed());
}

#[test]
fn normalizing_sorts_all_but_messages_and_the_default_value() {
    let imports = ["google/type/date.proto", "google/protobuf/any.proto", "google/type/date.proto"];
    let imports = imports.map(|name| format!("import \"{name}\";")).concat();
    let body = "message B { oneof o { bool d = 4; bool a = 1; } bool c = 3; bool b = 2; } message A {} \
                enum E { Z = 0; P = 1; N = -1; }";
    let normalized = parse(&proto3(&(imports + body))).normalized();
    assert_eq!(
        normalized.split_whitespace().collect::<Vec<_>>().join(" "),
        "syntax = \"proto3\"; import \"google/protobuf/any.proto\"; import \"google/type/date.proto\"; \
         message B { oneof o { bool a = 1; bool d = 4; } bool b = 2; bool c = 3; } message A { } \
         enum E { Z = 0; N = -1; P = 1; }"
    );
}

#[test]
fn extensions_can_be_left_out() {
    let text = parse(EVERYTHING).rendered("ignore_extensions").unwrap();
    assert!(!text.contains("extensions 1") && !text.contains("extend .shop"));
    assert!(parse(&text).printed().contains("(shop.v1.logical_type) = \"variant\""));
}

#[test]
fn built_in_imports_need_no_reference() {
    let google = "calendar_period color date datetime dayofweek decimal expr fraction interval latlng money month \
                  phone_number postal_address quaternion timeofday";
    let others =
        "confluent/meta confluent/type/decimal confluent/type/variant confluent/types/decimal google/protobuf/api";
    let paths = google.split(' ').map(|name| format!("google/type/{name}")).chain(others.split(' ').map(Into::into));
    let text = proto3(&paths.map(|path| format!("import \"{path}.proto\";")).collect::<String>());
    let schema = parse(&format!("{text} message A {{ confluent.type.Variant v = 1; google.type.Interval i = 2; }}"));
    assert_eq!(FieldNode::flatten(&schema.fields()).len(), 3);
    assert_eq!(Source::needs(Format::Protobuf, &format!("{text} import \"own.proto\";")).unwrap(), ["own.proto"]);
}

#[test]
fn a_given_import_wins_unless_it_breaks() {
    let uses =
        |name: &str| proto3(&format!("import \"google/type/date.proto\"; message A {{ google.type.{name} d = 1; }}"));
    let given = proto3("package google.type; message Day {}");
    for (name, import) in [("Day", given.as_str()), ("Date", &given), ("Date", "not a schema")] {
        parse_with(&uses(name), &[("google/type/date.proto", import)]).unwrap();
    }
}

#[test]
fn confluents_options_bring_their_import() {
    let schema = parse(&proto3("message A { bytes b = 1 [(confluent.field_meta).doc = \"Raw\"]; }"));
    assert!(schema.printed().contains("import \"confluent/meta.proto\";"));
    assert_eq!(schema.fields()[0].fields[0].doc.as_deref(), Some("Raw"));
}

#[test]
fn confluents_options_work_in_a_package_that_hides_its_name() {
    let body =
        "package io.confluent.shop; message A { bytes b = 1 [(confluent.field_meta).doc = '(confluent.x_meta)']; }";
    let printed = parse(&proto3(body)).printed();
    assert!(printed.contains(r#"[(.confluent.field_meta) = { doc: "(confluent.x_meta)" }]"#), "{printed}");
    assert_eq!(parse(&serialized(&parse(&printed))).printed(), printed);
}

#[test]
fn fields_have_their_types_and_comments() {
    let import = serialized(&parse(&proto3("package c; message User { string name = 1; User boss = 2; }")));
    let text = proto3(
        "import \"c.proto\";\n// An order,\n// paid.\nmessage Order {\n\
         /** Who */\nc.User by = 2;\nc.User to = 1; // Whom\n\
         oneof o { Item one = 3; } map<string, Item> all = 4; message Item { repeated int32 n = 1; } }",
    );
    let nodes = parse_with(&text, &[("c.proto", &import)]).unwrap().fields();
    let flat = FieldNode::flatten(&nodes);
    assert_eq!(
        flat.iter().map(|node| (node.path.as_str(), node.ty.as_str(), node.doc.as_deref())).collect::<Vec<_>>(),
        [
            ("Order", "message", Some("An order,\npaid.")),
            ("Order.by", "c.User", Some("Who")),
            ("Order.by.name", "string", None),
            ("Order.by.boss", "User", None),
            ("Order.to", "c.User", Some("Whom")),
            ("Order.one", "Order.Item (oneof o)", None),
            ("Order.all", "map<string, Order.Item>", None),
            ("Order.Item", "message", None),
            ("Order.Item.n", "repeated int32", None),
        ]
    );
}

#[test]
fn the_root_is_the_first_message_that_no_other_uses() {
    let root = |body: &str, message| {
        let info = parse(&proto3(&format!("package p; {body}"))).to_pulsar(message).map_err(|error| error.reason)?;
        let native = PulsarNative::read(&info.schema).unwrap();
        Ok::<_, String>(format!("{} {}", native.root_message_type_name, native.root_file_descriptor_name.unwrap()))
    };
    let three = "message Item {} message BigOrder { map<int32, Item> i = 1; BigOrder o = 2; } message Other {}";
    assert_eq!(root(three, None).unwrap(), "p.BigOrder big_order.proto");
    assert_eq!(root(three, Some("Other")).unwrap(), "p.Other other.proto");
    assert_eq!(root("message A { B b = 1; } message B { A a = 1; }", None).unwrap(), "p.A a.proto");
    assert!(root(three, Some("Itme")).unwrap_err().contains("there is no message"));
    assert_eq!(root("enum E { Z = 0; }", None).unwrap_err(), "the file declares no message");
}

#[test]
fn a_schema_comes_back_from_pulsar_with_its_imports_and_options() {
    let text = proto3("import \"top.proto\"; message Top { shop.v1.Order order = 1; }");
    let schema = parse_with(&text, &[("top.proto", EVERYTHING)]).unwrap();
    let mut info = schema.to_pulsar(None).unwrap();
    parse_pulsar_native(&info.schema).unwrap();
    info.schema.splice(..1, *b"{\"marker\":7,");

    let source = Source::from_pulsar(&info).unwrap();
    assert_eq!(source.text, schema.printed());
    let imports: Vec<_> = source.imports.iter().map(|import| (import.name.as_str(), import.text.as_str())).collect();
    assert_eq!(imports, [("top.proto", EVERYTHING)]);
    assert_eq!(Definition::parse(&source, Scrutiny::Stored).unwrap().to_pulsar(None), schema.to_pulsar(None));
}
