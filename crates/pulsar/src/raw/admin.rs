//! The few questions that only the admin REST API answers.

use std::time::Duration;

use frazil_security::Credentials;
use frazil_security::tls::lasting_failure;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{ACCEPT, AUTHORIZATION, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Response, StatusCode, Url};
use serde_json::Value;

use crate::Security;
use crate::raw::{Error, TopicName};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 10;

#[derive(Debug, Clone)]
pub struct Admin {
    base: String,
    security: Security,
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
            Ok("http" | "https") => Ok(Self { base: url.trim().trim_end_matches('/').to_owned(), security }),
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
        self.get(&format!("persistent/{}/{name}?applied=true", path_of(topic, 3))).await
    }

    pub async fn namespace_policy(&self, topic: &TopicName, name: &str) -> Result<Value, Error> {
        self.get(&format!("namespaces/{}/{name}", path_of(topic, 2))).await
    }

    async fn get(&self, route: &str) -> Result<Value, Error> {
        let credentials = self.security.credentials(None).await?;
        let answer = self.follow(format!("{}/admin/v2/{route}", self.base), &credentials).await?;
        match answer.status() {
            StatusCode::UNAUTHORIZED => {
                Err(Error::Rejected(format!("the admin API at {} {}", self.base, credentials.rejection())))
            }
            status if status.is_success() => match &answer.bytes().await.map_err(|error| self.explain(&error))?[..] {
                [] => Ok(Value::Null),
                body => serde_json::from_slice(body).map_err(|_| self.of_no_use("its answer is not JSON")),
            },
            status => Err(self.of_no_use(&format!("it answered {status}"))),
        }
    }

    /// A broker redirects to the topic's owner, and reqwest would drop the credentials on the way to another host.
    async fn follow(&self, mut url: String, credentials: &Credentials) -> Result<Response, Error> {
        // Made anew, for certificates that have been replaced. The broker itself is dialled directly, so a proxy from
        // the environment would only be in the way.
        let http = reqwest::Client::builder().no_proxy().timeout(TIMEOUT).redirect(Policy::none());
        let http =
            http.use_preconfigured_tls(self.security.tls_config()?).build().map_err(|error| self.explain(&error))?;
        for _ in 0..MAX_REDIRECTS {
            let mut request = http.get(url).header(ACCEPT, "application/json");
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

fn path_of(topic: &TopicName, parts: usize) -> String {
    let names = [&topic.tenant, &topic.namespace, &topic.local_name()];
    names.map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC).to_string())[..parts].join("/")
}
