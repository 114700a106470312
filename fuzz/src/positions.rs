//! What a table stores of its progress: the property, and after a newline a commit's record.

use std::collections::HashMap;

use frazil_table::{Position, stored_positions};

use crate::Target;

pub const POSITIONS: Target = Target {
    run: |input| {
        let text = String::from_utf8_lossy(input);
        if let Ok(position) = text.parse::<Position>() {
            position.write_padded(&mut String::new());
            assert_eq!(position.to_string().parse(), Ok(position));
            return true;
        }
        let records = ["frazil.progress", "frazil.commit"].map(str::to_owned).into_iter();
        let records: HashMap<_, _> = records.zip(text.lines().map(str::to_owned)).collect();
        let Ok((coverage, advances)) = stored_positions(&records) else { return false };
        assert_eq!(serde_json::from_str(&serde_json::to_string(&coverage).unwrap()).ok().as_ref(), Some(&coverage));

        let mut advanced = coverage.clone();
        let _ = coverage.clone().remove(&advances);
        if advanced.add(&advances).is_ok() {
            let _ = advanced.remove(&advances);
        }
        true
    },
    seeds: || {
        let cut = r#"{"at":"5:10","fingerprint":7,"count":3,"unfinished":["5:2"],"chunked":[[1,2]],"ids":{"topic":1}}"#;
        let id = "0f8fad5b-d9cb-469f-a165-70867728950e";
        let progress = format!(
            r#"{{"version":1,"head":{{"snapshot":1,"sequence":2}},"sweep":0,"publications":1,"coverage":{{"default":{{"t":
            {{"0":[{{"from":"0","to":{cut}}},{{"from":"7:0:1","to":{{"at":"1/8:0"}},"is_split":true}}]}}}}}},"pending":
            [{{"number":1,"files":[{{"path":"a","bytes":1,"rows":1}}],"removals":[{{"commit":"{id}"}}]}}]}}"#
        );
        let records = [format!(r#"{{"after":{cut}}}"#), r#"{"split":"6:0"}"#.to_owned()].map(|from| {
            let ranges =
                format!(r#"{{"default":{{"t":{{"0":{{"from":{from},"to":{{"at":"7:0:1"}},"gaps":[["1","2"]]}}}}}}}}"#);
            let commit = format!(r#"{{"version":1,"id":"{id}","previous":null,"dead_letters":0,"ranges":{ranges}}}"#);
            format!("{}\n{commit}", progress.replace('\n', "")).into_bytes()
        });
        [records.to_vec(), vec![b"1/12:40:3".to_vec()]].concat()
    },
    sources: &["table/src/progress"],
};
