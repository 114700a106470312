//! The data files of a table whose partition values the library's scan cannot read.

use iceberg::scan::FileScanTask;
use iceberg::spec::ManifestContentType;

use crate::{Error, Table, manifest};

impl Table {
    /// None if the library can plan the scan.
    pub(super) async fn tasks_beyond_the_library(
        &self,
        snapshot: Option<i64>,
    ) -> Result<Option<Vec<FileScanTask>>, Error> {
        let (metadata, files) = (self.metadata(), self.catalog.files());
        let schema = metadata.current_schema();
        let mut fields = metadata.partition_specs_iter().flat_map(|spec| spec.fields());
        let snapshot = snapshot.or(metadata.current_snapshot_id()).and_then(|id| metadata.snapshot_by_id(id));
        let (Some(snapshot), true) = (snapshot, fields.any(|field| manifest::stand_in(field, schema).is_some())) else {
            return Ok(None);
        };
        let mut tasks = Vec::new();
        for listed in self.manifests_of(snapshot).await? {
            let contents = manifest::parse(files.new_input(&listed.manifest_path)?.read().await?)?;
            for entry in contents.entries().iter().filter(|entry| entry.is_alive()) {
                if listed.content == ManifestContentType::Deletes {
                    return Err(Error::Failed(format!(
                        "Frazil cannot apply the delete files of {}, which is partitioned by a uuid or by nanoseconds",
                        self.name()
                    )));
                }
                let task = FileScanTask::builder()
                    .with_data_file_path(entry.file_path().to_owned())
                    .with_data_file_format(entry.file_format())
                    .with_file_size_in_bytes(entry.file_size_in_bytes())
                    .with_start(0)
                    .with_length(entry.file_size_in_bytes())
                    .with_data_sequence_number(entry.sequence_number().or(Some(listed.sequence_number)))
                    .with_schema(schema.clone())
                    .with_project_field_ids(Vec::new())
                    .with_case_sensitive(true);
                tasks.push(task.build()?);
            }
        }
        Ok(Some(tasks))
    }
}
