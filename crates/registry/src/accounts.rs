//! Who may do what: users with passwords, tokens, and the console's sessions.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

use argon2::password_hash::rand_core::{OsRng, RngCore};
use argon2::password_hash::{PasswordHash, SaltString};
use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chrono::{DateTime, Utc};
use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use utoipa::ToSchema;

use crate::audit::{Attempt, BROKER_ACTOR};
use crate::store::Sql;
use crate::time::{now_millis, time_of};
use crate::{Action, Error, ErrorKind, Registry, Verdict};

const MIN_PASSWORD_LETTERS: usize = 8;
const MIN_TOKEN_LETTERS: usize = 16;
const SESSION_MILLIS: i64 = 12 * 3600 * 1000;
/// The audit log has these for what no account did.
const RESERVED_NAMES: [&str; 3] = ["local", BROKER_ACTOR, "server"];

/// Each may do all that the one before it may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Read,
    Write,
    Admin,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct Actor {
    pub name: String,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum AccountKind {
    User,
    Token,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Account {
    pub name: String,
    pub kind: AccountKind,
    pub role: Role,
    #[serde(skip)]
    pub(crate) secret: String,
    #[schema(value_type = String, format = DateTime)]
    pub created: DateTime<Utc>,
}

pub(crate) struct Gate {
    /// It never opens again, since the last admin cannot be removed.
    is_closed: AtomicBool,
    /// Clients send their password with every request. Each key is a digest of a hash with a password that matched it.
    verified: Cache<String, ()>,
    /// Each takes 19 MiB.
    hashers: Semaphore,
}

impl Default for Gate {
    fn default() -> Self {
        Self { is_closed: AtomicBool::new(false), verified: Cache::new(1000), hashers: Semaphore::new(2) }
    }
}

impl Gate {
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Release);
    }
}

impl fmt::Display for Role {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Actor {
    /// Whoever reaches a registry that has no accounts.
    pub fn local() -> Self {
        Self { name: "local".to_owned(), role: Role::Admin }
    }

    /// Whoever started the server.
    pub fn server() -> Self {
        Self { name: "server".to_owned(), role: Role::Admin }
    }
}

impl From<Account> for Actor {
    fn from(account: Account) -> Self {
        Self { name: account.name, role: account.role }
    }
}

fn digest(secret: &str) -> String {
    URL_SAFE_NO_PAD.encode(Sha256::digest(secret))
}

fn random_secret() -> String {
    let mut bytes = [0; 32];
    OsRng.fill_bytes(&mut bytes);
    URL_SAFE_NO_PAD.encode(bytes)
}

fn invalid(why: impl fmt::Display) -> Error {
    ErrorKind::InvalidValue.because(why)
}

pub fn check_password(password: &str) -> Result<(), Error> {
    if password.chars().count() < MIN_PASSWORD_LETTERS {
        return Err(invalid(format_args!("A password needs at least {MIN_PASSWORD_LETTERS} characters.")));
    }
    Ok(())
}

pub fn check_token(token: &str) -> Result<(), Error> {
    if token.len() < MIN_TOKEN_LETTERS || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(invalid(format_args!(
            "A token needs at least {MIN_TOKEN_LETTERS} characters, all ASCII and no spaces."
        )));
    }
    Ok(())
}

impl Registry {
    pub fn needs_login(&self) -> bool {
        self.gate.is_closed.load(Ordering::Acquire)
    }

    pub async fn by_token(&self, token: &str) -> Result<Option<Actor>, Error> {
        Ok(self.store.read().account_by_secret(&digest(token)).await?.map(Actor::from))
    }

    /// A token may stand for the password, under any name, as clients that know only Basic send it.
    pub async fn by_password(&self, name: &str, password: &str) -> Result<Option<Actor>, Error> {
        let user = self.store.read().account(name).await?.filter(|account| account.kind == AccountKind::User);
        let key = digest(&format!("{}\n{password}", user.as_ref().map_or("", |user| &user.secret)));
        if self.gate.verified.get(&key).is_some() {
            return Ok(user.map(Actor::from));
        } else if let Some(actor) = self.by_token(password).await? {
            return Ok(Some(actor));
        }
        // For a name that is not known it takes as long, so that the time does not tell which are.
        let Some(user) = user else { return self.hash(password).await.map(|_| None) };
        let (hash, password) = (user.secret.clone(), password.to_owned());
        let verify = move || {
            PasswordHash::new(&hash).and_then(|hash| Argon2::default().verify_password(password.as_bytes(), &hash))
        };
        if self.hashing(verify).await?.is_err() {
            return Ok(None);
        }
        self.gate.verified.insert(key, ());
        Ok(Some(user.into()))
    }

    async fn hashing<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
        let _turn = self.gate.hashers.acquire().await;
        self.think(work).await
    }

    async fn hash(&self, password: &str) -> Result<String, Error> {
        let (password, salt) = (password.to_owned(), SaltString::generate(OsRng));
        let hash = move || Argon2::default().hash_password(password.as_bytes(), &salt).map(|hash| hash.to_string());
        self.hashing(hash)
            .await?
            .map_err(|error| ErrorKind::Failed.because(format_args!("cannot hash a password: {error}")))
    }

    /// Gives the secret for a cookie. It works on every replica.
    pub async fn begin_session(&self, actor: &Actor) -> Result<String, Error> {
        let (mut sql, secret) = (self.store.write().await?, random_secret());
        sql.add_session(&digest(&secret), &actor.name, now_millis() + SESSION_MILLIS).await?;
        sql.commit().await.map(|()| secret)
    }

    pub async fn by_session(&self, secret: &str) -> Result<Option<Actor>, Error> {
        Ok(self.store.read().account_of_session(&digest(secret)).await?.map(Actor::from))
    }

    pub async fn end_session(&self, secret: &str) -> Result<(), Error> {
        let mut sql = self.store.write().await?;
        sql.remove_session(&digest(secret)).await?;
        sql.commit().await
    }

    pub async fn accounts(&self) -> Result<Vec<Account>, Error> {
        self.store.read().accounts().await
    }

    /// Adds a user, or changes one.
    pub async fn set_user(&self, name: &str, password: &str, role: Role, actor: &Actor) -> Result<(), Error> {
        check_password(password)?;
        // Otherwise each start of a server would end its first admin's sessions.
        if self.by_password(name, password).await? == Some(Actor { name: name.to_owned(), role }) {
            return Ok(());
        }
        self.change_account(name, Some((AccountKind::User, role, self.hash(password).await?)), actor).await
    }

    /// Adds a token, or replaces one. Gives it, which is the only time that it can be seen.
    pub async fn set_token(&self, name: &str, token: Option<&str>, role: Role, actor: &Actor) -> Result<String, Error> {
        let token = token.map_or_else(|| format!("frazil_{}", random_secret()), str::to_owned);
        check_token(&token)?;
        match self.by_token(&token).await? {
            Some(known) if known.name != name => return Err(invalid("Another account has that token.")),
            Some(known) if known.role == role => {}
            _ => self.change_account(name, Some((AccountKind::Token, role, digest(&token))), actor).await?,
        }
        Ok(token)
    }

    pub async fn remove_account(&self, name: &str, actor: &Actor) -> Result<(), Error> {
        self.change_account(name, None, actor).await
    }

    async fn change_account(
        &self,
        name: &str,
        to: Option<(AccountKind, Role, String)>,
        actor: &Actor,
    ) -> Result<(), Error> {
        let attempt = Attempt::new(actor, Action::Account, "");
        let outcome = async {
            let mut sql = self.store.write().await?;
            let detail = replace_account(&mut sql, name, to).await?;
            if !sql.accounts().await?.iter().any(|account| account.role == Role::Admin) {
                return Err(ErrorKind::NotPermitted.because("Once there are accounts, one of them must be an admin."));
            }
            sql.append_audit(&attempt, None, Verdict::Accepted, &detail).await?;
            sql.commit().await
        };
        self.audited(&attempt, outcome.await).await.inspect(|()| self.gate.close())
    }
}

/// Says what it did.
async fn replace_account(sql: &mut Sql, name: &str, to: Option<(AccountKind, Role, String)>) -> Result<String, Error> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_.@+".contains(letter);
    if !(1..=100).contains(&name.len())
        || !name.chars().all(is_plain)
        || name.starts_with('.')
        || RESERVED_NAMES.contains(&name)
    {
        let reserved = RESERVED_NAMES.join(", ");
        return Err(invalid(format_args!(
            "An account's name has up to 100 letters, digits and -_.@+, and is none of {reserved}."
        )));
    }
    let before = sql.account(name).await?;
    sql.remove_account(name).await?;
    let Some((kind, role, secret)) = to else {
        let none = || ErrorKind::NoAccount.because(format_args!("There is no account '{name}'."));
        return before.map(|_| format!("{name} removed")).ok_or_else(none);
    };
    if before.as_ref().is_some_and(|before| before.kind != kind) {
        return Err(invalid(format_args!("'{name}' is an account of the other kind: remove it first.")));
    }
    sql.add_account(&Account { name: name.to_owned(), kind, role, secret, created: time_of(now_millis()) }).await?;
    let kind = format!("{kind:?}").to_lowercase();
    Ok(format!("{kind} {name} {}, with the role {role}", if before.is_some() { "changed" } else { "added" }))
}
