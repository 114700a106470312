//! `frazil account`.

use frazil_confluent::{Method, encode_segment};
use frazil_engine::Error;
use frazil_registry::Account;
use serde_json::{Value, json};

use super::remote::Remote;
use crate::arguments::registry::AccountCommand;
use crate::show::registry::account_lines;

pub async fn manage_accounts(command: &AccountCommand) -> Result<(), Error> {
    let route = |name| format!("/api/v1/accounts/{}", encode_segment(name));
    match command {
        AccountCommand::Add(add) => {
            let (remote, role) = (Remote::new(&add.registry)?, format!("{:?}", add.role).to_lowercase());
            let body = json!({"role": role, "password": add.password()?});
            let issued: Value = remote.send(Method::PUT, &route(&add.name), Some(body)).await?;
            let token = issued["token"].as_str();
            match token {
                Some(_) => tracing::info!("the token {} has the role {role}. It is shown only this once", add.name),
                None => tracing::info!("the user {} has the role {role}", add.name),
            }
            remote.print(&issued, |_| token.into_iter().map(str::to_owned).collect())
        }
        AccountCommand::List(flags) => {
            let remote = Remote::new(flags)?;
            remote.print(&remote.get::<Vec<Account>>("/api/v1/accounts").await?, |accounts| account_lines(accounts))
        }
        AccountCommand::Remove { name, registry } => {
            let remote = Remote::new(registry)?;
            remote.send::<()>(Method::DELETE, &route(name), None).await?;
            remote.print(&json!({"removed": name}), |_| vec![format!("removed {name}")])
        }
    }
}
