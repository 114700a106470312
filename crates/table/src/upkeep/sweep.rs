//! Deletes the files that Frazil wrote for a table and that no snapshot has.
//!
//! The order is what makes it safe:
//!
//! 1. List the files. Whatever is written later is out of reach.
//! 2. Raise the sweep number. From now on the main table refuses every commit that would add a listed data file.
//! 3. Commit to the dead-letter table too. An attempt on either table that wrote a listed file is now overtaken.
//! 4. Delete what those versions neither have nor name as pending.
//!
//! A file's age has no part in that. It only keeps a sweep from refusing a commit that is about to land.

use std::collections::HashSet;
use std::time::Duration;

use super::manifests::{self, Unclaimed};
use super::names::{file_name, is_own_metadata, sweep_of};
use super::{MAX_ATTEMPTS, Subject};
use crate::Error;
use crate::catalog::Version;
use crate::commit::{Attempt, Attempted, Progress};
use crate::stored::Stored;

pub(super) async fn sweep(main: &mut Subject<'_>, mut letters: Option<&mut Subject<'_>>) -> Result<(), Error> {
    let mut orphans = [main.suspects().await?, Unclaimed::default()];
    if let Some(letters) = &letters {
        orphans[1] = letters.suspects().await?;
    }
    acquit(&mut orphans, main, letters.as_deref_mut()).await?;
    if !main.upkeep.is_dry_run && !orphans.iter().all(Unclaimed::is_empty) {
        main.fence().await?;
        if let Some(letters) = &mut letters {
            letters.fence().await?;
        }
        acquit(&mut orphans, main, letters.as_deref_mut()).await?;
    }
    let [of_main, of_letters] = orphans.map(Unclaimed::into_paths);
    main.report.orphan_files += main.delete(&of_main).await;
    if let Some(letters) = letters {
        letters.report.orphan_files += letters.delete(&of_letters).await;
    }
    Ok(())
}

/// The main table goes first: a dead-letter file that it no longer names has reached the other table by then.
async fn acquit(
    [of_main, of_letters]: &mut [Unclaimed; 2],
    main: &mut Subject<'_>,
    letters: Option<&mut Subject<'_>>,
) -> Result<(), Error> {
    main.claim(of_main).await?;
    for file in main.table.progress.pending.iter().flat_map(|publication| &publication.files) {
        of_main.claim(&file.path);
        of_letters.claim(&file.path);
    }
    match letters {
        Some(letters) => letters.claim(of_letters).await,
        None => Ok(()),
    }
}

impl Subject<'_> {
    /// The files in the table's folder that are old enough, and that were plainly written for it.
    async fn suspects(&self) -> Result<Unclaimed, Error> {
        let (table, mut suspects) = (&self.table, Unclaimed::default());
        if !self.policy.may_delete {
            return Ok(suspects);
        }
        let logged = table.metadata().metadata_log().iter().map(|entry| entry.metadata_file.as_str());
        let logged: HashSet<_> = logged.chain([table.metadata_location()]).map(file_name).collect();
        let (mut data_files, mut shares_folder) = (Vec::new(), false);
        for (path, written) in table.catalog.list(&format!("{}/", table.location())).await? {
            let is_old = written.elapsed().unwrap_or_default() >= Duration::from_millis(self.policy.min_orphan_age);
            if path.ends_with(".metadata.json") && !logged.contains(file_name(&path)) {
                // One that cannot be read was cut short by a crash, or has just been deleted.
                let owner = match Version::read(table.catalog.files(), path.clone()).await {
                    Err(Error::Failed(_)) => continue,
                    version => version?.metadata.uuid(),
                };
                shares_folder |= owner != table.uuid();
                let may_go = is_old && owner == table.uuid() && self.policy.deletes_old_metadata;
                suspects.extend(may_go.then_some(path.as_str()));
            } else if is_old && is_own_metadata(&path, table.uuid()) {
                suspects.extend([path.as_str()]);
            } else if is_old && sweep_of(&path, self.owner()).is_some() {
                data_files.push(path);
            }
        }
        // An earlier dead-letter table may live on under another name, and its files are named like this one's.
        if self.main.is_none() || !shares_folder {
            suspects.extend(data_files.iter().map(String::as_str));
        }
        Ok(suspects)
    }

    async fn claim(&mut self, suspects: &mut Unclaimed) -> Result<(), Error> {
        self.refresh().await?;
        suspects.claim(self.table.metadata_location());
        if suspects.is_empty() {
            return Ok(());
        }
        let manifests = manifests::of_snapshots(&self.table, self.table.metadata().snapshots().collect()).await?;
        suspects.claim_for(&self.table, self.table.metadata(), &manifests).await
    }

    /// An empty append, since a change to a property alone is not fenced by every catalog.
    async fn fence(&mut self) -> Result<(), Error> {
        for _ in 0..MAX_ATTEMPTS {
            let _turn = self.upkeep.turn.lock().await;
            self.refresh().await?;
            let mut attempt = Attempt::new(&self.table, &[]);
            if self.main.is_none() {
                let raised = Progress { sweep: self.sweep_number() + 1, ..self.table.progress.clone() };
                attempt.properties.extend([raised.entry()?]);
            }
            if attempt.run(&mut self.table).await? == Attempted::Landed {
                return Ok(());
            }
        }
        Err(self.too_busy())
    }
}
