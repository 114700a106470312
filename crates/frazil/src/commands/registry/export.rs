//! `frazil schema export`.

use std::io;
use std::path::Path;

use frazil_engine::{Error, ErrorKind};
use indicatif::HumanBytes;
use serde_json::json;
use tempfile::NamedTempFile;

use super::remote::{Remote, explain};
use crate::arguments::registry::RegistryFlags;
use crate::show::shell_word;

const ROUTE: &str = "/api/v1/export";

/// The file appears only when it is whole, so a failure leaves an earlier backup as it was. Only its owner can read it.
pub(super) async fn export(flags: &RegistryFlags, file: Option<&Path>) -> Result<(), Error> {
    let remote = Remote::new(flags)?;
    let Some(path) = file.filter(|path| *path != Path::new("-")) else {
        return remote.client.download(ROUTE, &mut io::stdout().lock()).await.map_err(|error| explain(&error));
    };
    let unwritable =
        |error: io::Error| ErrorKind::Failed.because(format_args!("cannot write {}: {}", path.display(), error.kind()));
    // Renaming would replace a device or a pipe.
    if path.exists() && !path.is_file() {
        return Err(
            ErrorKind::Usage.because(format_args!("{} is not a file; for standard output, name none", path.display()))
        );
    }
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let mut draft = NamedTempFile::new_in(folder).map_err(unwritable)?;
    remote.client.download(ROUTE, &mut draft).await.map_err(|error| explain(&error))?;
    draft.as_file().sync_all().map_err(unwritable)?;
    let bytes =
        draft.persist(path).map_err(io::Error::from).and_then(|file| file.metadata()).map_err(unwritable)?.len();
    let line = format!("wrote {}; to use it: frazil serve --restore {}", HumanBytes(bytes), shell_word(path));
    remote.print(&json!({"file": path.to_string_lossy(), "bytes": bytes}), |_| vec![line])
}
