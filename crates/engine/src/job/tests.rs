use std::collections::BTreeMap;

use super::file::{Loaded, from_text};
use super::*;

const EXAMPLE: &str = r#"env { parallelism = 2, checkpoint.interval = 30s }

source {
  Pulsar {
    topic = "orders"
    subscription.name = "lake"
    client.service-url = "pulsar://localhost:6650"
    admin.service-url = "http://localhost:8080"
    cursor.startup.mode = EARLIEST
    cursor.stop.mode = LATEST
  }
}

sink {
  Iceberg {
    warehouse = "./lake"          # the embedded catalog
    namespace = "shop"
    table = "orders"
  }
}
"#;

fn load(text: &str) -> Result<Loaded, String> {
    let variables = BTreeMap::from([("name".to_owned(), "orders".to_owned()), ("blank".to_owned(), String::new())]);
    from_text(text, &variables, ".".as_ref()).map_err(|mistake| format!("{}: {}", mistake.line, mistake.message))
}

fn meaning(text: &str) -> String {
    let job = load(text).unwrap().job;
    format!("{:?} {:?} {:?} {:?}", job.checkpoint_interval, job.parallelism(), job.feeds[0].source, tables(&job))
}

fn tables(job: &Job) -> Vec<String> {
    job.feeds.iter().flat_map(Feed::known_tables).map(|table| table.to_string()).collect()
}

/// The example with more options on line 11, which override its own, and with `topic` in place of line 5.
fn with(topic: &str, more: &str) -> String {
    EXAMPLE.replace("topic = \"orders\"", topic).replacen("  }\n}", &format!("{more}\n}}}}"), 1)
}

#[test]
fn the_example_means_what_it_says_and_defaults_are_seatunnels() {
    let job = load(EXAMPLE).unwrap().job;
    assert_eq!((job.parallelism(), job.checkpoint_interval, job.memory_limit), (2, Duration::from_secs(30), 512 << 20));
    let source = &job.feeds[0].source;
    assert_eq!(
        (source.start, source.stop, source.subscription.as_deref()),
        (Start::Earliest, Stop::Latest, Some("lake"))
    );
    assert_eq!(tables(&job), ["shop.orders"]);

    let bare: Vec<_> = EXAMPLE
        .lines()
        .filter(|line| !["cursor", "namespace", "table"].iter().any(|word| line.contains(word)))
        .collect();
    let job = load(&bare.join("\n").replace("\"orders\"", "\"shop/eu/new-orders.v2\"")).unwrap().job;
    let source = &job.feeds[0].source;
    assert_eq!((source.start, source.stop, source.discovery), (Start::Latest, Stop::Never, None));
    assert_eq!(
        (source.poll.timeout.as_millis(), source.poll.interval.as_millis(), source.poll.batch_size),
        (100, 50, 500)
    );
    assert_eq!(tables(&job), ["default.new_orders_v2"]);
}

#[test]
fn other_spellings_mean_the_same() {
    let spellings = [
        (" = ", ": "),
        ("\"", ""),
        ("Pulsar {", "pulsar\n{ // a comment"),
        ("EARLIEST", "\"earliest\","),
        ("30s", "30000"),
        ("30s", "0.5 minutes"),
        ("    ", "\t\u{a0}"),
        ("cursor.stop.mode = LATEST", "cursor { stop.mode = LATEST }"),
        ("topic = \"orders\"", "topic = ${name}\n topic = ${?FRAZIL_TEST_UNSET}"),
        ("topic = \"orders\"", "topic = \"${blank:ord}${missing:ers}\""),
        ("topic = \"orders\"", "\"topic\" = \"\"\"ord\"\"\"ers"),
        ("table = \"orders\"", "table = ${table_name}"),
        ("table = \"orders\"", "table = null"),
        ("sink {", "transform {}\nsink {"),
        ("sink {", "SINK {"),
        ("\"pulsar://localhost:6650\"", "\"pulsar://\"${host:localhost}\":\"6650"),
    ];
    for (from, to) in spellings {
        assert_eq!(meaning(&EXAMPLE.replace(from, to)), meaning(EXAMPLE), "{to}");
    }
    let json = r#"{"env": {"parallelism": 2}, "source": [{"plugin_name": "Pulsar", "topic": "orders", "subscription.name": "lake",
        "client.service-url": "pulsar://localhost:6650", "admin.service-url": "http://localhost:8080",
        "cursor.startup.mode": "EARLIEST", "cursor.stop.mode": "LATEST"}],
        "sink": [{"plugin_name": "Iceberg", "warehouse": "./lake", "namespace": "shop"}]}"#;
    assert_eq!(meaning(json), meaning(EXAMPLE));

    let windows = format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n"));
    for bytes in [windows.as_bytes().to_vec(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        assert_eq!(meaning(&decode_lines(&bytes).unwrap()), meaning(EXAMPLE));
    }
}

#[test]
fn a_mistake_gives_its_line_and_a_way_out() {
    let mistakes = [
        (
            "subscription.name",
            "subscription",
            "6: Pulsar has no option \"subscription\"; the nearest is subscription.name",
        ),
        ("warehouse", "warehous", "16: Iceberg has no option \"warehous\"; the nearest is warehouse"),
        ("sink {", "snik {", "14: a job has no section \"snik\"; the nearest is sink"),
        ("    topic = \"orders\"\n", "", "4: Pulsar needs the option topic or topic-pattern"),
        ("= LATEST", "= SOON", "10: cursor.stop.mode: \"SOON\" is not one of NEVER, LATEST, TIMESTAMP"),
        ("= LATEST", "= timestamp", "10: cursor.stop.mode: TIMESTAMP needs the option cursor.stop.timestamp"),
        ("= LATEST", "=", "10: cursor.stop.mode has no value"),
        (
            "topic =",
            "schemaRegistryUrl = \"registry:8081\", topic =",
            "5: schemaRegistryUrl: a schema registry's URL must look like http://localhost:8081",
        ),
        (
            "topic =",
            "schemaRegistryHttpHeaderX-Team = a, topic =",
            "5: schemaRegistryHttpHeaderX-Team: it needs schemaRegistryUrl beside it",
        ),
        (
            "30s",
            "30 parsecs",
            "1: checkpoint.interval: \"30 parsecs\" is not a duration; write 500 (milliseconds), 30s, 5m, 2h, 1d or 1w",
        ),
        ("parallelism = 2", "memory-limit = 512", "1: memory-limit: \"512\" is 512 bytes, and the least is 64MiB"),
        ("\"lake\"", "\"lake", "6: this quote is never closed"),
        ("\"lake\"", "“lake”", "6: text goes in straight double quotes, like \"this\""),
        ("\"lake\"", "\"${who}\"", "6: subscription.name: the variable who is not set; pass -i who=VALUE"),
        (
            "\"shop\"",
            "\"../up\"",
            "17: namespace: \"\" cannot name a table or namespace: use up to 200 letters, digits, _ and -",
        ),
        (
            "\"./lake\"",
            "\"s3://key:secret@bucket\"",
            "16: warehouse: the warehouse must be a local folder; s3:// needs a REST or PostgreSQL catalog",
        ),
        ("  }\n}\n\nsink", "  }\n\nsink", "3: this { is never closed"),
        (
            "  }\n}\n\nsink",
            "  }\n  Pulsar {}\n}\n\nsink",
            "16: Iceberg needs the option plugin_input, since the job has several sources",
        ),
        ("sink {", "transform { Sql {} }\nsink {", "14: Frazil has no transform \"Sql\""),
    ];
    for (from, to, mistake) in mistakes {
        assert_eq!(load(&EXAMPLE.replace(from, to)).unwrap_err(), mistake);
    }
    assert!(load(&"a {".repeat(100_000)).unwrap_err().contains("limit of 128"));
}

#[test]
fn a_slip_is_not_taken_for_a_part_of_a_value() {
    let slips = [
        ("\"./lake\";", "there is more after the closing quote"),
        ("\"./lake\"，", "there is more after the closing quote"),
        ("\"./lake\" namespace: \"shop\"", "there is more after the closing quote"),
        ("[\"a\" \"b\"]", "there is more after the closing quote"),
        ("\"./lake\" /* here */", "a comment begins with # or //"),
        ("./lake -- here", "a comment begins with # or //"),
        ("./lake;", "an option does not end with ;"),
        ("\"$HOME/lake\"", "no shell fills in this $"),
        ("\"${PATH}/lake\"", "taken from the environment only outside quotes"),
        ("lake, dead-letters.expire-after = 30", "needs a unit, as in 30d"),
    ];
    for (value, why) in slips {
        let mistake = load(&EXAMPLE.replace("\"./lake\"", value)).unwrap_err();
        assert!(mistake.starts_with("16: ") && mistake.contains(why), "{value}: {mistake}");
    }
    let warnings = load(&EXAMPLE.replace("30s", "30")).unwrap().warnings;
    assert_eq!(warnings, ["checkpoint.interval is in milliseconds; for seconds, write 30s"]);
}

#[test]
fn habits_from_other_files_get_advice() {
    let habits = [
        ("topic =", "warehouse = w, topic =", "it belongs in sink { Iceberg { } }"),
        ("topic =", "checkpoint.interval = 1s, topic =", "it belongs in env { }"),
        ("topic =", "schema.fields { a = int }, topic =", "write it inside the block schema"),
        ("table =", "columns = [a], table =", "it belongs in source { Pulsar { } } or source { Kafka { } }"),
        ("table =", "iceberg.catalog.config.uri = u, table =", "inside the block iceberg.catalog.config"),
        ("table =", "iceberg.table.partition-key = a, table =", "the nearest is iceberg.table.partition-keys"),
        ("table =", "persistKey = true, table =", "use metadata-columns"),
        ("table =", "upsertModeEnabled = true, table =", "upsertModeEnabled is not supported"),
        ("table = \"", "table = \"shop.", "what stands before the dot goes in namespace"),
        ("sink {", "Iceberg {}\nsink {", "it belongs in sink { }"),
        ("sink {", "topic = orders\nsink {", "it belongs in source { Pulsar { } }"),
        ("sink {", "/* the table */\nsink {", "a comment begins with # or //"),
        ("sink {", "include \"other.conf\"\nsink {", "cannot include other files"),
        ("source {", "source:", "not YAML"),
        ("env {", "```hocon\nenv {", "is Markdown"),
        ("table =", "table =>", "expected = or {"),
        ("topic = \"orders\"", "topic = a,b", "a value with a comma goes in quotes"),
        ("\"pulsar://localhost:6650\"", "pulsar://a:6650,b:6650", "several addresses go in one pair of quotes"),
    ];
    for (from, to, advice) in habits {
        let mistake = load(&EXAMPLE.replace(from, to)).unwrap_err();
        assert!(mistake.contains(advice), "{to}: {mistake}");
    }
}

#[test]
fn options_for_seatunnels_engines_get_one_warning() {
    let loaded = load(&EXAMPLE.replace("parallelism = 2", "spark.executor.cores = 1, job.retry.times = 3")).unwrap();
    assert_eq!(
        loaded.warnings,
        ["ignoring options that only concern SeaTunnel's engines: spark.executor.cores, job.retry.times"]
    );
}

#[test]
fn sizes_are_binary_unless_they_say_otherwise() {
    let sizes =
        ["512MiB", "512m", "512Mi", "0.5 GiB", "536870912", "100MB"].map(|text| parse_memory_limit(text).unwrap());
    assert_eq!(sizes, [512 << 20, 512 << 20, 512 << 20, 512 << 20, 512 << 20, 100_000_000]);
    assert!(parse_interval("30.000").is_err() && parse_interval("0").is_err() && parse_interval("-1s").is_err());
}

#[test]
fn no_edit_of_a_job_file_panics_or_points_outside_it() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let mut letters: Vec<char> = EXAMPLE.chars().collect();
        for _ in 0..random.usize(1..4) {
            let place = random.usize(..letters.len());
            letters.splice(
                place..place + random.usize(..2),
                random.choice("{}[]\"$\\=:,#/\né\u{85}?".chars().collect::<Vec<_>>()),
            );
        }
        let text: String = letters.into_iter().collect();
        let line = from_text(&text, &BTreeMap::new(), ".".as_ref()).err().map_or(1, |mistake| mistake.line);
        assert!((1..=text.lines().count() + 1).contains(&line));
    }
}

#[test]
fn options_that_contradict_each_other_are_refused_with_their_line() {
    let cases = [
        ("topic-pattern = a", "topic-pattern: it cannot stand beside topic"),
        ("tables_configs = [{topic = a}]", "tables_configs: it cannot stand beside topic"),
        ("cursor.stop.timestamp = 5", "it counts only with cursor.stop.mode = TIMESTAMP"),
        ("cursor.startup.mode = TIMESTAMP", "TIMESTAMP needs the option cursor.startup.timestamp"),
        (
            "cursor { startup { mode = TIMESTAMP, timestamp = 9 }, stop { mode = TIMESTAMP, timestamp = 8 } }",
            "it lies before",
        ),
        ("value.type = string, format = json", "format: it cannot stand beside value.type"),
        ("value.type = string, schema { fields { a = int } }", "schema: it cannot stand beside value.type"),
        ("columns = [a], exclude-columns = [a]", "exclude-columns can only name fields inside"),
        ("columns = []", "it names no field"),
        ("poll.batch.size = 0", "is not a whole number from 1"),
        ("poll.timeout = -1", "is not a duration"),
        ("splits = [{start = \"5:1\", stop = \"5:0\"}]", "it lies before the split's start"),
        ("splits = [{topic = other}]", "is not among the source's topics"),
        ("splits = [{start = 17}]", "Pulsar has no offsets"),
        ("splits = [{strat = 17}]", "the nearest is start"),
        ("splits = [{}], cursor.startup.mode = SUBSCRIPTION", "each split says where it starts"),
        ("schema { fields { a = integer } }", "the type of a: there is no type \"integer\"; the nearest is int"),
        ("schema { fields { a = \"decimal(2,3)\" } }", "write a decimal"),
        ("schema { fields { a = int, a = int } }", "given twice"),
        ("schema { fields { a = \"map<array<int>, int>\" } }", "a map's key must be a plain type"),
        ("schema { columns = [{name = a, type = int, defaultValue = x}] }", "\"x\" is not a number"),
        ("schema { }", "schema needs the option fields or columns"),
        ("format = text, schema { fields { a = int } }, field_delimiter = \"\\\\s+\"", "it is plain text"),
        ("accept-gaps = [soon]", "does not name a gap"),
    ];
    for (more, complaint) in cases {
        let mistake = load(&with("topic = orders", more)).unwrap_err();
        assert!(mistake.starts_with("11: ") && mistake.contains(complaint), "{more}: {mistake}");
    }
    let items = [
        ("[]", "the list is empty"),
        ("[{topic-pattern = \"a.*\"}]", "needs the option table_path"),
        ("[{topic = a}, {topic = a, table_path = b}]", "an earlier item reads persistent://public/default/a too"),
        (
            "[{topic = ab}, {topic-pattern = \"a.*\", table_path = b}]",
            "an earlier item reads persistent://public/default/ab too",
        ),
        ("[{topic = a, table_path = t}, {topic = b, table_path = t}]", "an earlier item has the same"),
        (
            "[{topic-pattern = a, table_path = t, topic-discovery.interval = 1s}]",
            "a job that stops cannot discover topics",
        ),
    ];
    for (list, complaint) in items {
        let mistake = load(&with(&format!("tables_configs = {list}"), "")).unwrap_err();
        assert!(mistake.starts_with("5: ") && mistake.contains(complaint), "{list}: {mistake}");
    }
}

#[test]
fn topics_and_table_paths_name_their_tables() {
    let tables_of =
        |topic: &str, sink: &str| tables(&load(&with(topic, "").replace("table = \"orders\"", sink)).unwrap().job);
    assert_eq!(tables_of("topic = \"a; b,c;\"", ""), ["shop.a", "shop.b", "shop.c"]);
    assert_eq!(tables_of("topic = [a, b]", "table = all"), ["shop.all"]);
    assert_eq!(
        tables_of("topic = t/eu/a", "table = \"raw_${table_name}\", namespace = ${database_name}"),
        ["eu.raw_a"]
    );
    let items = "tables_configs = [{topic = \"a,b\", table_path = db.ab}, {topic = c}]";
    assert_eq!(tables_of(items, "namespace = \"${database_name}\""), ["db.ab", "default.c"]);
}

#[test]
fn sinks_read_the_sources_that_they_name_each_with_a_subscription_of_its_own() {
    let source = |name: &str| {
        format!(
            "Pulsar {{ topic = {name}, subscription.name = s, client.service-url = \"pulsar://x\", \
             admin.service-url = \"http://x\", result_table_name = {name} }}"
        )
    };
    let feeds = |sinks: &str| {
        let job = load(&format!("source {{ {}\n{} }}\nsink {{ {sinks} }}", source("a"), source("b")))?.job;
        let describe = |feed: &Feed| {
            format!("{:?} by {:?}", feed.known_tables().first().map(|table| &table.name), feed.source.subscription)
        };
        Ok::<_, String>(job.feeds.iter().map(describe).collect::<Vec<_>>().join("; "))
    };
    assert_eq!(feeds("").unwrap(), r#"None by Some("s"); None by Some("s")"#);
    let sinks = "Console { plugin_input = a }, Iceberg { warehouse = w, plugin_input = [a, b] }, \
                 Iceberg { warehouse = w, table = copy, source_table_name = b }";
    assert_eq!(
        feeds(sinks).unwrap(),
        r#"Some("a") by Some("s"); None by None; Some("b") by Some("s"); Some("copy") by Some("s-default.copy")"#
    );
    assert_eq!(feeds("Console { plugin_input = a }").unwrap_err(), "2: result_table_name: no sink reads this source");
    assert_eq!(
        feeds("Console { plugin_input = c }").unwrap_err(),
        "3: plugin_input: no source has plugin_output = \"c\""
    );
}

#[test]
fn a_printed_schema_block_reads_back_as_the_same_columns() {
    let shape_of = |block: &str| {
        let job = load(&with("topic = orders", block)).unwrap().job;
        let row = frazil_columns::WantedRow::of(&job.feeds[0].decoding.layouts[0].schema).unwrap();
        let version = frazil_columns::SchemaVersion { subject: String::new(), number: 0 };
        frazil_columns::fit(&Default::default(), &row, &version).unwrap().shape.columns
    };
    let columns = shape_of(
        r#"schema { fields {
            a = BIGINT, "b c" = "decimal(10, 2)", "d.e" = "map<decimal(4,1), array<timestamp_tz>>", f { g = bytes, h = "{i = date}" }
            j = "array<{\"k\\\"\" = \"array<{l = \\\"map<string, int>\\\"}>\"}>"
        } }"#,
    );
    assert_eq!(
        columns.iter().map(|column| column.kind.name()).collect::<Vec<_>>(),
        ["long", "decimal(10,2)", "map", "struct", "list"]
    );
    assert_eq!(shape_of(&print_schema_block(&columns).join("\n")), columns);
}
