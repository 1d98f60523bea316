//! The HTTP clients of one config.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::token::TokenCache;
use crate::body::DecodeLimits;
use crate::catalog::{ClientTls, Proxy};
use crate::model::{Field, MemoryBudget};
use crate::net::tls::{Trust, client_config};
use crate::net::{Client, HeaderCase};

/// What all HTTP targets share: a pool of connections for each way of connecting, their tokens,
/// and the limits on their replies.
pub struct HttpClients {
    pools: Mutex<HashMap<PoolKey, Client>>,
    /// By the node's name.
    tokens: Mutex<HashMap<String, Arc<TokenCache>>>,
    pub(in crate::target) timeout: Duration,
    pub(super) limits: DecodeLimits,
    pub(super) memory: MemoryBudget,
    pub(super) header_case: HeaderCase,
}

/// The TLS settings, whether they are used, and the proxy.
type PoolKey = (ClientTls, bool, Option<Proxy>);

impl HttpClients {
    pub async fn new(timeout: Duration, limits: DecodeLimits, memory: MemoryBudget) -> Self {
        Self {
            pools: Mutex::default(),
            tokens: Mutex::default(),
            timeout,
            limits,
            memory,
            header_case: HeaderCase::of(Field::header_names()).await,
        }
    }

    /// A client that uses no proxy.
    pub fn direct(&self, tls: &ClientTls, uses_tls: bool) -> Result<Client, String> {
        self.through(None, tls, uses_tls)
    }

    pub(super) fn through(
        &self,
        proxy: Option<&Proxy>,
        tls: &ClientTls,
        uses_tls: bool,
    ) -> Result<Client, String> {
        let key = (tls.clone(), uses_tls, proxy.cloned());
        if let Some(client) = self.pools.lock().get(&key) {
            return Ok(client.clone());
        }

        // Outside the lock, since it may read the system's certificates.
        let trust = Trust::usual(tls.ca.as_deref(), uses_tls);
        let config = client_config(trust, tls.identity.as_ref())?;
        let client = Client::through(proxy.cloned(), config, self.timeout);
        Ok(self.pools.lock().entry(key).or_insert(client).clone())
    }

    pub(super) fn token_cache(&self, node: &str) -> Arc<TokenCache> {
        self.tokens.lock().entry(node.into()).or_default().clone()
    }
}
