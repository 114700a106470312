//! Job files, from their bytes to a job. The manual's examples are the seeds.

use std::path::Path;

use frazil_engine::job;

use crate::Target;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

pub const JOB_FILES: Target = Target {
    run: |input| job::decode_text(input).is_ok_and(|text| is_job(&text)),
    seeds: || {
        let pages = std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap();
        let text: String = pages.filter_map(|page| std::fs::read_to_string(page.unwrap().path()).ok()).collect();
        let examples = text.split("```hocon\n").skip(1).filter_map(|block| block.split("```").next());
        let mut jobs: Vec<Vec<u8>> = examples.filter(|example| is_job(example)).map(Vec::from).collect();
        assert!(jobs.len() >= 5);
        jobs.sort();
        jobs
    },
    sources: &["engine/src/job", "kafka/src/settings", "table/src/partition"],
};

fn is_job(text: &str) -> bool {
    job::parse(text, &Path::new(ROOT).join("fuzz/samples")).is_ok()
}
