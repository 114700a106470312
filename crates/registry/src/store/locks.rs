//! Turns at changing a subject: among this process's tasks, and on PostgreSQL among the replicas too.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use sha2::{Digest, Sha256};
use sqlx::PgPool;
use tokio::sync::{Mutex as Turn, OwnedMutexGuard};

use super::sql::{Sql, cells};
use crate::Error;

pub(super) struct Locks {
    turns: Mutex<HashMap<String, Weak<Turn<()>>>>,
    /// A pool of its own, since a holder still needs connections to do its work.
    replicas: Option<PgPool>,
}

#[must_use]
pub(crate) struct Held {
    _across_replicas: Option<Sql>,
    _turns: Vec<OwnedMutexGuard<()>>,
}

impl Locks {
    pub fn new(replicas: Option<PgPool>) -> Self {
        Self { turns: Mutex::default(), replicas }
    }

    /// Everyone takes them in the same order, so no two wait for each other.
    pub async fn hold(&self, names: BTreeSet<String>) -> Result<Held, Error> {
        let mut turns = Vec::new();
        for name in &names {
            turns.push(self.turn(name).lock_owned().await);
        }
        let Some(pool) = &self.replicas else { return Ok(Held { _across_replicas: None, _turns: turns }) };
        let mut sql = Sql::InPostgres(pool.begin().await?);
        for name in &names {
            let key = Sha256::digest(name).first_chunk().map_or(0, |bytes| i64::from_be_bytes(*bytes));
            sql.take_advisory_lock(key).await?;
        }
        Ok(Held { _across_replicas: Some(sql), _turns: turns })
    }

    fn turn(&self, name: &str) -> Arc<Turn<()>> {
        let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        turns.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            turns.retain(|_, turn| turn.strong_count() > 0);
            let turn = Arc::default();
            turns.insert(name.to_owned(), Arc::downgrade(&turn));
            turn
        })
    }
}

impl Sql {
    /// On PostgreSQL, until the transaction ends.
    pub(super) async fn take_advisory_lock(&mut self, key: i64) -> Result<(), Error> {
        self.number("SELECT COUNT(*) FROM pg_advisory_xact_lock($1)", cells![key]).await.map(drop)
    }
}
