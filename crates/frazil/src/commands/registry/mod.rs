//! The commands that talk to a running registry.

mod accounts;
mod browse;
mod change;
mod export;
mod import;
mod remote;

pub use accounts::manage_accounts;
use frazil_engine::Error;

use crate::arguments::registry::RegistryCommand;

pub async fn use_registry(command: &RegistryCommand) -> Result<(), Error> {
    match command {
        RegistryCommand::Push(push) => change::push(push).await,
        RegistryCommand::Restore { of, version } => change::restore(of, version).await,
        RegistryCommand::Policy(policy) => change::policy(policy).await,
        RegistryCommand::Delete { of, version, permanent } => change::delete(of, version.as_deref(), *permanent).await,
        RegistryCommand::Recover { of, version } => change::recover(of, *version).await,
        RegistryCommand::List { subject: Some(subject), registry, .. } => browse::history(registry, subject).await,
        RegistryCommand::List { subject: None, deleted, registry } => browse::list(registry, *deleted).await,
        RegistryCommand::Search { text, registry } => browse::search(registry, text).await,
        RegistryCommand::Show { of, version, text } => browse::show(of, version, *text).await,
        RegistryCommand::Diff { of, from, to } => browse::diff(of, from.as_deref(), to.as_deref()).await,
        RegistryCommand::Audit { subject, entries, registry } => {
            browse::audit(registry, subject.as_deref(), *entries).await
        }
        RegistryCommand::Import(import) => import::import(import).await,
        RegistryCommand::Export { file, registry } => export::export(registry, file.as_deref()).await,
    }
}
