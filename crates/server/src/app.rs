//! What every request shares.

use std::sync::Arc;

use frazil_engine::inspect;
use frazil_registry::{Action, Actor, Registry, Role};

use crate::Certificate;
use crate::failure::Failure;
use crate::operations::Metrics;

#[derive(Default)]
pub struct Options {
    /// Names that the server may be reached by, besides `localhost` and addresses. `*` is any.
    pub allowed_hosts: Vec<String>,
    pub certificate: Option<Certificate>,
    /// Where the console reads messages.
    pub broker: Option<inspect::Broker>,
    pub warehouse: Option<inspect::Warehouse>,
}

pub(crate) struct App {
    pub registry: Arc<Registry>,
    pub options: Options,
    pub metrics: Metrics,
}

pub(crate) type Shared = Arc<App>;

impl App {
    /// A refusal goes into the audit log.
    pub async fn allow(
        &self,
        actor: &Actor,
        needed: Role,
        action: Action,
        subject: impl ToString,
    ) -> Result<(), Failure> {
        if actor.role >= needed {
            return Ok(());
        }
        let why = format!("This needs the role {needed}, and {} has the role {}.", actor.name, actor.role);
        let subject = subject.to_string();
        self.registry.record_refusal(actor, action, &subject, &why).await;
        Err(Failure::coded(40301, why))
    }
}
