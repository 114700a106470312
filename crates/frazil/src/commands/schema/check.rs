//! `frazil schema check`.

use frazil_compat::{Earlier, Rules, Scrutiny, check};
use frazil_engine::{Error, ErrorKind};
use serde_json::json;

use super::files::parse;
use crate::arguments::CheckSchema;
use crate::show::report::report_lines;
use crate::terminal::print;

pub fn check_schema(arguments: &CheckSchema) -> Result<(), Error> {
    let Some((new_file, old_files)) = arguments.files.split_last() else { return Ok(()) };
    // Messages may depend on an old schema whatever its faults.
    let old = old_files
        .iter()
        .map(|file| Ok((file.display().to_string(), parse(file, &arguments.include, Scrutiny::Stored)?)));
    let old = old.collect::<Result<Vec<_>, Error>>()?;
    let new = parse(new_file, &arguments.include, Scrutiny::New)?;
    let mode = arguments.mode;
    if old.len() > 1 && !mode.is_transitive() && !mode.directions().is_empty() {
        tracing::warn!("the mode {mode} looks only at the last of the old files; {mode}-transitive looks at all");
    }

    let earlier: Vec<_> = old.iter().map(|(label, definition)| Earlier { label, definition }).collect();
    let report = check(&earlier, &new, Rules { mode, strict: arguments.strict, examples: true });
    print(match &old[..] {
        _ if arguments.json => vec![json!(report).to_string()],
        [] => vec![format!("{} is valid {}.", new_file.display(), new.format())],
        _ => report_lines(&report),
    })?;
    if report.compatible {
        Ok(())
    } else {
        Err(ErrorKind::Failed.because(format_args!("{} is not compatible", new_file.display())))
    }
}
