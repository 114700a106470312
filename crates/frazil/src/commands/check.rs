//! `frazil check`.

use frazil_engine::job::Job;
use frazil_engine::{Error, ErrorKind, preview};

use crate::show::{column_grid, counted, indented};
use crate::terminal::print;

pub async fn check(job: &Job) -> Result<(), Error> {
    let preview = preview(job).await?;
    let effect = match &preview.current {
        None => "would be made",
        Some(current) if current.columns == preview.next.columns => "exists, and would keep its columns",
        Some(_) => "exists, and would change",
    };
    let mut lines = vec![format!("The job would read {}.", preview.source)];
    if preview.rolled_back_commits > 0 {
        lines.push(format!(
            "The table was rolled back, so {} would be read again.",
            counted(preview.rolled_back_commits as u64, "commit")
        ));
    }
    lines.push(format!("The table {} in {} {effect}:", job.sink.table, job.sink.warehouse.display()));
    lines.extend(indented(column_grid(&preview.next, preview.current.as_deref())));
    print(lines)?;
    match preview.refusal {
        Some(why) => {
            Err(ErrorKind::Failed.because(format_args!("messages of the latest schema would not become rows: {why}")))
        }
        None => Ok(()),
    }
}
