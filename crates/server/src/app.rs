//! What every request shares, and which routes there are.

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{Method, StatusCode, Uri};
use frazil_engine::inspect;
use frazil_registry::{Action, Actor, Registry, Role};

use crate::failure::Failure;
use crate::operations::Metrics;
use crate::{Certificate, api, confluent, console, operations};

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

pub(crate) fn routes(app: Shared) -> Router {
    let no_route = async |uri: Uri| Failure::new(StatusCode::NOT_FOUND, format!("There is nothing at {}.", uri.path()));
    let no_method =
        async |method: Method| Failure::new(StatusCode::METHOD_NOT_ALLOWED, format!("This route takes no {method}."));
    let all = confluent::routes().merge(api::routes()).merge(console::routes()).merge(operations::routes());
    // The guard has read the body already, within its own limit.
    all.fallback(no_route).method_not_allowed_fallback(no_method).layer(DefaultBodyLimit::disable()).with_state(app)
}
