//! `frazil serve`.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use frazil_engine::job::describe_read_error;
use frazil_engine::{Error, ErrorKind};
use frazil_registry::{Actor, Database, Registry, Role, check_password, check_token};
use frazil_server::CONSOLE_PATH;
use tokio::signal::unix::{SignalKind, signal};

use crate::arguments::Serve;
use crate::listen::listen;
use crate::show::counted;

pub async fn serve(arguments: &Serve) -> Result<(), Error> {
    let (database, broker, options) = (arguments.database()?, arguments.broker()?, arguments.options()?);
    let (password, token) = (arguments.admin_password()?, arguments.admin_token()?);
    password.as_deref().map_or(Ok(()), check_password).map_err(|error| about("--admin-password", error))?;
    token.as_deref().map_or(Ok(()), check_token).map_err(|error| about("--admin-token", error))?;
    let [Ok(mut interrupt), Ok(mut terminate)] = [SignalKind::interrupt(), SignalKind::terminate()].map(signal) else {
        return Err(ErrorKind::Failed.because("cannot listen for signals"));
    };
    let (address, listener) = listen(&arguments.listen, "").await?;
    if let Some(backup) = &arguments.restore {
        restore(&database, backup).await?;
    }
    let registry = Registry::open(&database, broker).await.map_err(|error| ErrorKind::Failed.because(error))?;
    if let Some(password) = password {
        registry
            .set_user("admin", &password, Role::Admin, &Actor::server())
            .await
            .map_err(|error| about("--admin-password", error))?;
    }
    if let Some(token) = token {
        let set = registry.set_token("admin-token", Some(&token), Role::Admin, &Actor::server()).await;
        set.map_err(|error| about("--admin-token", error))?;
    }
    if !address.ip().to_canonical().is_loopback() {
        if !registry.needs_login() {
            return Err(ErrorKind::Usage.because(format_args!(
                "other machines can reach {address}, so the registry needs a user or a token: set FRAZIL_ADMIN_PASSWORD or FRAZIL_ADMIN_TOKEN"
            )));
        } else if options.certificate.is_none() {
            tracing::warn!(
                "passwords and tokens will cross the network unencrypted, unless a proxy adds TLS; see --tls-cert"
            );
        }
    }
    let scheme = if options.certificate.is_some() { "https" } else { "http" };
    let store = match &database {
        Database::Folder(folder) => folder.display().to_string(),
        Database::Postgres(_) => "PostgreSQL".to_owned(),
    };
    let login = if registry.needs_login() { "a login is needed" } else { "no login is needed" };
    tracing::info!(
        "serving {scheme}://{address} from {store}; {login}; the console is at {scheme}://{address}{CONSOLE_PATH}"
    );
    let stop = async {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    };
    frazil_server::serve(listener, registry.into(), options, stop).await;
    Ok(())
}

async fn restore(database: &Database, backup: &Path) -> Result<(), Error> {
    let name = backup.display().to_string();
    let file = File::open(backup)
        .map_err(|error| ErrorKind::Usage.because(format_args!("{name}: {}", describe_read_error(error))))?;
    let rows = Registry::load_backup(database, BufReader::new(file)).await.map_err(|error| about(&name, error))?;
    tracing::info!("restored {} from {name}", counted(rows, "row"));
    Ok(())
}

fn about(what: &str, error: frazil_registry::Error) -> Error {
    if error.kind.is_ours() { ErrorKind::Failed } else { ErrorKind::Usage }.because(format_args!("{what}: {error}"))
}
