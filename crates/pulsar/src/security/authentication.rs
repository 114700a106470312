//! The Java client's authentication plugins, by their names and parameters.

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use frazil_security::tls::Identity;
use frazil_security::{Credentials, Secret};

use super::being_replaced;
use super::oauth2::Issuer;
use super::params::Params;
use crate::{Error, ErrorKind, raw};

const JAVA_PACKAGE: &str = "org.apache.pulsar.client.impl.auth.";

/// Where a client's credentials come from. Clones share an OAuth2 token, and `Debug` shows no secret.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Authentication(Method);

#[derive(Debug, Clone)]
enum Method {
    Token(Secret),
    Basic { user: Secret, password: Secret },
    Certificate(Identity),
    OAuth2(Arc<Issuer>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[doc(hidden)]
pub enum Plugin {
    Token,
    Basic,
    Tls,
    OAuth2,
}

impl FromStr for Plugin {
    type Err = Error;

    fn from_str(class: &str) -> Result<Self, Error> {
        let class = class.trim().to_ascii_lowercase();
        match class.strip_prefix(JAVA_PACKAGE).unwrap_or(&class) {
            "authenticationtoken" | "token" => Ok(Self::Token),
            "authenticationbasic" | "basic" => Ok(Self::Basic),
            "authenticationtls" | "tls" => Ok(Self::Tls),
            "oauth2.authenticationoauth2" | "authenticationoauth2" | "oauth2" => Ok(Self::OAuth2),
            _ => Err(ErrorKind::Invalid.because(
                "the plugin is not one of AuthenticationToken, AuthenticationTls, AuthenticationBasic and \
                 AuthenticationOAuth2",
            )),
        }
    }
}

impl Authentication {
    /// A token that never changes.
    pub fn token(token: &str) -> Result<Self, Error> {
        Credentials::token(token).map_err(|why| ErrorKind::Invalid.because(why))?;
        Ok(Self(Method::Token(Secret::fixed("the token", token))))
    }

    /// As the Java client's `authPluginClassName` and `authParams`. The package may be left out of the name.
    ///
    /// | Plugin | Parameters, as JSON or `key1:value1,key2:value2` |
    /// |---|---|
    /// | `AuthenticationToken` | `token`; or only the token, or `file:PATH` or `env:NAME` for it |
    /// | `AuthenticationBasic` | `userId`, `password` |
    /// | `AuthenticationTls` | `tlsCertFile`, `tlsKeyFile` |
    /// | `AuthenticationOAuth2` | `issuerUrl`, `privateKey`, and optionally `audience`, `scope`, `trustCertsFilePath` |
    ///
    /// Any secret may be `env:NAME` or `file:PATH`. A file is checked now, and read again whenever it is needed.
    pub fn from_plugin(class: &str, params: &str) -> Result<Self, Error> {
        Self::parse(class.parse()?, params, Path::new(""))
    }

    /// Relative paths begin at `folder`.
    #[doc(hidden)]
    pub fn parse(plugin: Plugin, params: &str, folder: &Path) -> Result<Self, Error> {
        let method = match plugin {
            Plugin::Token => parse_token(params.trim(), folder),
            Plugin::Basic => parse_basic(params, folder),
            Plugin::Tls => parse_certificate(params, folder),
            Plugin::OAuth2 => Issuer::parse(params, folder).map(|issuer| Method::OAuth2(Arc::new(issuer))),
        };
        method.map(Self).map_err(|why| ErrorKind::Invalid.because(why))
    }

    pub(super) fn identity(&self) -> Option<&Identity> {
        if let Method::Certificate(identity) = &self.0 { Some(identity) } else { None }
    }

    pub(super) async fn credentials(&self, stale: Option<&Credentials>) -> Result<Credentials, raw::Error> {
        match &self.0 {
            Method::Token(token) => read_token(token).map_err(being_replaced),
            Method::Basic { user, password } => read_basic(user, password).map_err(being_replaced),
            Method::Certificate(_) => Ok(Credentials::Certificate),
            Method::OAuth2(issuer) => issuer.token(stale).await,
        }
    }

    pub(super) async fn keep_fresh(&self) {
        if let Method::OAuth2(issuer) = &self.0 {
            issuer.keep_fresh().await;
        }
    }
}

fn parse_token(params: &str, folder: &Path) -> Result<Method, String> {
    let token = if params.starts_with('{') {
        Secret::value("the token", Params::parse(params, folder, &["token"])?.required("token")?, folder)?
    } else {
        Secret::value("the token", params.strip_prefix("token:").unwrap_or(params).trim_start(), folder)?
    };
    read_token(&token)?;
    Ok(Method::Token(token))
}

fn read_token(token: &Secret) -> Result<Credentials, String> {
    Credentials::token(&token.read()?)
}

fn parse_basic(params: &str, folder: &Path) -> Result<Method, String> {
    let params = Params::parse(params, folder, &["userId", "password"])?;
    let user = Secret::value("the user name", params.required("userId")?, folder)?;
    let password = Secret::value("the password", params.required("password")?, folder)?;
    read_basic(&user, &password)?;
    Ok(Method::Basic { user, password })
}

fn read_basic(user: &Secret, password: &Secret) -> Result<Credentials, String> {
    match user.read()? {
        user if user.contains(':') => Err("a user name cannot have a colon".to_owned()),
        user => Ok(Credentials::Basic { user, password: password.read()? }),
    }
}

fn parse_certificate(params: &str, folder: &Path) -> Result<Method, String> {
    let params = Params::parse(params, folder, &["tlsCertFile", "tlsKeyFile"])?;
    let chain = Secret::document("the client certificate", params.required("tlsCertFile")?, folder)?;
    let key = Secret::document("the client's key", params.required("tlsKeyFile")?, folder)?;
    Identity::new(chain, key).map(Method::Certificate)
}
