//! The admin REST API: the few questions that only it answers, and the calls that the registry makes.

use std::sync::Arc;
use std::time::Duration;

use frazil_security::Credentials;
use frazil_security::tls::{KeptClient, lasting_failure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{ACCEPT, AUTHORIZATION, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Method, Response, StatusCode, Url};
use serde_json::Value;

use crate::Security;
use crate::http::body_within;
use crate::raw::{Error, ServiceUrl, TopicName};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 10;
/// One answer holds every version of a topic's schema.
const MAX_ANSWER_BYTES: usize = 256 << 20;

#[derive(Debug, Clone)]
pub struct Admin {
    base: String,
    security: Security,
    http: Arc<KeptClient<reqwest::Client>>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// Null if it is empty, or an error's page.
    pub body: Value,
}

impl Admin {
    pub fn new(url: &str, security: Security) -> Result<Self, Error> {
        if url.contains('@') {
            return Err(Error::Invalid("the admin URL cannot hold a user name or password".to_owned()));
        }
        let invalid = |why: &str| Error::Invalid(format!("{url:?} is not an admin URL: {why}"));
        match Url::parse(url).as_ref().map(Url::scheme) {
            Ok("http") if security.has_client_certificate() => {
                Err(Error::Invalid("a client certificate needs an admin URL that begins with https://".to_owned()))
            }
            Ok("http" | "https") => {
                Ok(Self { base: url.trim().trim_end_matches('/').to_owned(), security, http: Arc::default() })
            }
            _ => Err(invalid("it must look like http://localhost:8080")),
        }
    }

    /// Whether the topic's backlog may only grow so old. One entry left unacknowledged would then trip the quota.
    pub async fn has_backlog_quota_by_age(&self, topic: &TopicName) -> Result<bool, Error> {
        let quotas = self.policy(topic, "backlogQuotaMap").await?;
        Ok(quotas["message_age"]["limitTime"].as_i64().is_some_and(|seconds| seconds > 0))
    }

    /// A setting as it applies to a topic, wherever it was made. Null if there is none.
    pub async fn policy(&self, topic: &TopicName, name: &str) -> Result<Value, Error> {
        self.get(&format!("persistent/{}/{name}?applied=true", topic.admin_path())).await
    }

    pub async fn namespace_policy(&self, topic: &TopicName, name: &str) -> Result<Value, Error> {
        self.get(&format!("namespaces/{}/{}/{name}", Self::segment(&topic.tenant), Self::segment(&topic.namespace)))
            .await
    }

    async fn get(&self, route: &str) -> Result<Value, Error> {
        match self.call(Method::GET, route, None).await? {
            Answer { status: 200..300, body } => Ok(body),
            Answer { status, .. } => Err(self.of_no_use(&format!("it answered {status}"))),
        }
    }

    /// `route` is under `/admin/v2/`. Every status but 401 is an answer.
    pub async fn call(&self, method: Method, route: &str, body: Option<&Value>) -> Result<Answer, Error> {
        self.call_path(method, &format!("admin/v2/{route}"), body).await
    }

    /// The address of a topic's broker: with TLS if the admin API has it.
    pub async fn service_url(&self, topic: &TopicName) -> Result<ServiceUrl, Error> {
        let path = format!("lookup/v2/topic/persistent/{}", topic.admin_path());
        let Answer { status, body } = self.call_path(Method::GET, &path, None).await?;
        let is_tls = Url::parse(&self.base).is_ok_and(|url| url.scheme() == "https");
        let url = body[if is_tls { "brokerUrlTls" } else { "brokerUrl" }].as_str();
        url.ok_or_else(|| self.of_no_use(&format!("its lookup answered {status}, and named no broker")))?.parse()
    }

    pub fn security(&self) -> &Security {
        &self.security
    }

    async fn call_path(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Answer, Error> {
        let credentials = self.security.credentials(None).await?;
        let answer = self.follow((method, body), format!("{}/{path}", self.base), &credentials).await?;
        let status = answer.status();
        if status == StatusCode::UNAUTHORIZED {
            return Err(Error::Rejected(format!("the admin API at {} {}", self.base, credentials.rejection())));
        }
        let bytes = body_within(answer, MAX_ANSWER_BYTES).await.map_err(|error| self.explain(&error))?;
        let bytes = bytes.ok_or_else(|| self.of_no_use("it sent more than the limit of 256 MiB"))?;
        match serde_json::from_slice(&bytes) {
            Err(_) if status.is_success() && !bytes.is_empty() => Err(self.of_no_use("its answer is not JSON")),
            body => Ok(Answer { status: status.as_u16(), body: body.unwrap_or_default() }),
        }
    }

    /// A name as it stands in a route.
    pub fn segment(name: &str) -> String {
        utf8_percent_encode(name, NON_ALPHANUMERIC).to_string()
    }

    /// A broker redirects to the topic's owner, and reqwest would drop the credentials on the way to another host.
    async fn follow(
        &self,
        (method, body): (Method, Option<&Value>),
        mut url: String,
        credentials: &Credentials,
    ) -> Result<Response, Error> {
        let http = self.http.get_or_make(|| self.new_http())?;
        for _ in 0..MAX_REDIRECTS {
            let request = http.request(method.clone(), url).header(ACCEPT, "application/json");
            let mut request = body.into_iter().fold(request, |request, body| request.json(body));
            if let Some(method) = credentials.method() {
                request = request.header("X-Pulsar-Auth-Method-Name", method);
            }
            if let Some(authorization) = credentials.authorization() {
                request = request.header(AUTHORIZATION, authorization);
            }
            let answer = request.send().await.map_err(|error| self.explain(&error))?;
            let location = answer.headers().get(LOCATION).filter(|_| answer.status().is_redirection());
            url = match location.and_then(|location| answer.url().join(location.to_str().ok()?).ok()) {
                Some(next) if ["https", answer.url().scheme()].contains(&next.scheme()) => next.into(),
                Some(_) => return Err(self.of_no_use("it redirects to a URL without TLS")),
                None => return Ok(answer),
            };
        }
        Err(self.of_no_use("it keeps redirecting"))
    }

    fn new_http(&self) -> Result<reqwest::Client, Error> {
        // The broker itself is dialled directly, so a proxy from the environment would only be in the way.
        let http = reqwest::Client::builder().no_proxy().timeout(TIMEOUT).redirect(Policy::none());
        http.use_preconfigured_tls(self.security.tls_config()?).build().map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &reqwest::Error) -> Error {
        match lasting_failure(error, self.security.has_client_certificate()) {
            Some(why) => Error::Rejected(format!("TLS with the admin API at {} failed: {why}", self.base)),
            None => self.of_no_use("it cannot be reached"),
        }
    }

    fn of_no_use(&self, cause: &str) -> Error {
        Error::Interrupted(format!("the admin API at {} is of no use: {cause}", self.base))
    }
}

impl TopicName {
    /// `tenant/namespace/name`, as it stands in a route.
    pub fn admin_path(&self) -> String {
        [&self.tenant, &self.namespace, &self.local_name()].map(|part| Admin::segment(part)).join("/")
    }
}
