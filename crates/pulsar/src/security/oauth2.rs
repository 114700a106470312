//! OAuth2's client-credentials flow: finding the token endpoint, and keeping a token that is good.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use frazil_security::tls::{Trust, lasting_failure};
use frazil_security::{Credentials, Secret};
use reqwest::redirect::Policy;
use reqwest::{RequestBuilder, StatusCode, Url};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use super::being_replaced;
use super::params::Params;
use crate::http::body_within;
use crate::raw::Error;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 1 << 20;
/// For a token that says nothing of its life. One that ends sooner is replaced when the broker objects.
const ASSUMED_LIFE: Duration = Duration::from_secs(300);
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 3600);
/// The issuer is left alone for so long after a failure, however many connections want a token.
const PAUSE: Duration = Duration::from_secs(1);

#[rustfmt::skip]
const PARAMETERS: &[&str] = &[
    "issuerUrl", "privateKey", "audience", "scope", "trustCertsFilePath", "wellKnownMetadataPath", "type",
    "tokenEndpointAuthMethod",
    // These only tune the Java client, and are not used.
    "connectTimeout", "readTimeout", "earlyTokenRefreshPercent", "autoCertRefreshDuration",
];

/// All that is repeated of an issuer's refusal. Its free text may quote the request.
#[rustfmt::skip]
const ERROR_CODES: &[&str] = &[
    "access_denied", "invalid_client", "invalid_grant", "invalid_request", "invalid_scope", "invalid_target",
    "unauthorized_client", "unsupported_grant_type",
];

pub(super) struct Issuer {
    metadata_url: Url,
    /// JSON with the client's id and secret.
    key: Secret,
    audience: Option<String>,
    scope: Option<String>,
    trust: Trust,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    endpoint: Option<Url>,
    grant: Option<Grant>,
    failure: Option<(Instant, Error)>,
}

struct Grant {
    token: Credentials,
    renew_at: Instant,
    usable_until: Instant,
}

impl Issuer {
    pub fn parse(params: &str, folder: &Path) -> Result<Self, String> {
        let params = Params::parse(params, folder, PARAMETERS)?;
        for (key, supported) in [("type", "client_credentials"), ("tokenEndpointAuthMethod", "client_secret_post")] {
            if params.optional(key).is_some_and(|value| value != supported) {
                return Err(format!("the only {key} that is supported is {supported}"));
            }
        }
        let metadata_url = metadata_url(params.required("issuerUrl")?, params.optional("wellKnownMetadataPath"))?;
        let key = Secret::document("the OAuth2 key", params.required("privateKey")?, folder)?;
        read_key(&key)?;
        let trust = match params.optional("trustCertsFilePath") {
            Some(file) => Trust::of(Secret::document("the issuer's CA certificate", file, folder)?)?,
            None => Trust::default(),
        };
        let [audience, scope] = ["audience", "scope"].map(|key| params.optional(key).map(str::to_owned));
        Ok(Self { metadata_url, key, audience, scope, trust, state: Mutex::default() })
    }

    pub async fn token(&self, stale: Option<&Credentials>) -> Result<Credentials, Error> {
        let mut state = self.state.lock().await;
        state.grant.take_if(|grant| Some(&grant.token) == stale);
        if let Some(grant) = state.grant.as_ref().filter(|grant| Instant::now() < grant.renew_at) {
            return Ok(grant.token.clone());
        }
        let error = match state.failure.clone().filter(|(at, _)| at.elapsed() < PAUSE) {
            Some((_, error)) => error,
            None => match self.request_grant(&mut state.endpoint).await {
                Ok(grant) => return Ok(state.grant.insert(grant).token.clone()),
                Err(error) => state.failure.insert((Instant::now(), error)).1.clone(),
            },
        };
        let now = Instant::now();
        match &mut state.grant {
            Some(grant) if error.is_passing() && now < grant.usable_until => {
                tracing::warn!("{error}; going on with the present token");
                grant.renew_at = (now + ((grant.usable_until - now) / 2).max(PAUSE)).min(grant.usable_until);
                Ok(grant.token.clone())
            }
            _ => Err(error),
        }
    }

    /// So that a token is at hand when a broker asks for one. Ends if the issuer refuses, which that request reports.
    pub async fn keep_fresh(&self) {
        loop {
            let soonest = Instant::now() + PAUSE;
            let due = self.state.lock().await.grant.as_ref().map_or(soonest, |grant| grant.renew_at.max(soonest));
            sleep_until(due).await;
            if self.token(None).await.is_err_and(|error| !error.is_passing()) {
                return;
            }
        }
    }

    async fn request_grant(&self, endpoint: &mut Option<Url>) -> Result<Grant, Error> {
        let endpoint = match endpoint {
            Some(known) => known,
            None => endpoint.insert(self.discover().await?),
        };
        let [id, secret] = read_key(&self.key).map_err(being_replaced)?;
        let mut form = vec![("grant_type", "client_credentials"), ("client_id", &id), ("client_secret", &secret)];
        form.extend(self.audience.as_deref().map(|audience| ("audience", audience)));
        form.extend(self.scope.as_deref().map(|scope| ("scope", scope)));

        let asked_at = Instant::now();
        // A redirect would take the secret along to wherever it points.
        let (status, answer) = self.ask(self.http(Policy::none())?.post(endpoint.clone()).form(&form)).await?;
        if matches!(status, StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            let code = ERROR_CODES.iter().copied().find(|code| answer["error"] == *code).unwrap_or(status.as_str());
            return Err(Error::Rejected(format!("{self} refused the client's credentials ({code})")));
        }
        let token = answer["access_token"].as_str().and_then(|token| Credentials::token(token).ok());
        let token = token.ok_or_else(|| Error::Interrupted(format!("{self} answered {status}, without a token")))?;
        let seconds = answer["expires_in"].as_u64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
        let life = seconds.map(Duration::from_secs).or(token.time_left()).unwrap_or(ASSUMED_LIFE).min(LONGEST_LIFE);
        // A token that expired on its way to the broker would be taken for a wrong one.
        Ok(Grant { token, renew_at: asked_at + life * 2 / 3, usable_until: asked_at + life * 9 / 10 })
    }

    async fn discover(&self) -> Result<Url, Error> {
        let (status, metadata) = self.ask(self.http(Policy::default())?.get(self.metadata_url.clone())).await?;
        match metadata["token_endpoint"].as_str().and_then(|endpoint| Url::parse(endpoint).ok()) {
            Some(endpoint) if ["https", self.metadata_url.scheme()].contains(&endpoint.scheme()) => Ok(endpoint),
            Some(_) => Err(Error::Rejected(format!("{self} names a token endpoint without TLS"))),
            None => Err(Error::Rejected(format!(
                "{self} names no token endpoint under .well-known (it answered {status}); check issuerUrl"
            ))),
        }
    }

    fn http(&self, redirects: Policy) -> Result<reqwest::Client, Error> {
        let builder = reqwest::Client::builder().timeout(TIMEOUT).redirect(redirects);
        // An issuer is often outside the network, behind HTTPS_PROXY. Without TLS a proxy would see the secret.
        let builder = if self.metadata_url.scheme() == "https" { builder.https_only(true) } else { builder.no_proxy() };
        let client = builder.use_preconfigured_tls(self.trust.config(None).map_err(being_replaced)?).build();
        client.map_err(|error| Error::Invalid(format!("cannot set up HTTP for {self}: {error}")))
    }

    /// Null for an answer that is too large, or not JSON. An outage is an error.
    async fn ask(&self, request: RequestBuilder) -> Result<(StatusCode, Value), Error> {
        let failed = |error: reqwest::Error| match lasting_failure(&error, false) {
            Some(why) => Error::Rejected(format!("TLS with {self} failed: {why}")),
            None => Error::Interrupted(format!("cannot reach {self}")),
        };
        let answer = request.header("Accept", "application/json").send().await.map_err(failed)?;
        let status = answer.status();
        if status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS) {
            return Err(Error::Interrupted(format!("{self} answered {status}")));
        }
        let body = body_within(answer, MAX_ANSWER_BYTES).await.map_err(failed)?.unwrap_or_default();
        Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
    }
}

impl fmt::Display for Issuer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the OAuth2 issuer at {}", self.metadata_url.origin().ascii_serialization())
    }
}

impl fmt::Debug for Issuer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// OpenID's path follows the issuer's own. Any other goes before it, as RFC 8414 and the Java client have it.
pub(super) fn metadata_url(issuer: &str, well_known: Option<&str>) -> Result<Url, String> {
    let url = Url::parse(issuer).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or("issuerUrl must look like https://login.example.com")?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("issuerUrl cannot hold a user name or password".to_owned());
    }
    let own = url.path().trim_end_matches('/');
    let path = match well_known {
        None => format!("{own}/.well-known/openid-configuration"),
        Some(path) if path.starts_with("/.well-known/") => format!("{path}{own}"),
        Some(_) => return Err("wellKnownMetadataPath must begin with /.well-known/".to_owned()),
    };
    url.set_path(&path);
    Ok(url)
}

fn read_key(key: &Secret) -> Result<[String; 2], String> {
    let key: Value = serde_json::from_str(&key.read()?).unwrap_or_default();
    match [key["client_id"].as_str(), key["client_secret"].as_str()] {
        [Some(id), Some(secret)] => Ok([id.to_owned(), secret.to_owned()]),
        _ => Err("the OAuth2 key must be a JSON object with client_id and client_secret".to_owned()),
    }
}
