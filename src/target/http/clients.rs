use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;

use crate::body::DecodeLimits;
use crate::catalog::ClientTls;
use crate::model::{Field, MemoryBudget};
use crate::net::tls::{Trust, client_config};
use crate::net::{Client, HeaderCase};

/// What all HTTP targets share: a pool of connections for each set of TLS settings, and the limits
/// on their replies.
pub struct HttpClients {
    by_tls: Mutex<HashMap<(ClientTls, bool), Client>>,
    timeout: Duration,
    pub(super) limits: DecodeLimits,
    pub(super) memory: MemoryBudget,
    pub(super) header_case: HeaderCase,
}

impl HttpClients {
    pub async fn new(timeout: Duration, limits: DecodeLimits, memory: MemoryBudget) -> Self {
        Self {
            by_tls: Mutex::default(),
            timeout,
            limits,
            memory,
            header_case: HeaderCase::of(Field::header_names()).await,
        }
    }

    pub fn get(&self, tls: &ClientTls, uses_tls: bool) -> Result<Client, String> {
        let key = (tls.clone(), uses_tls);
        if let Some(client) = self.by_tls.lock().get(&key) {
            return Ok(client.clone());
        }

        // Outside the lock, since it may read the system's certificates.
        let trust = Trust::usual(tls.ca.as_deref(), uses_tls);
        let client = Client::new(client_config(trust, tls.identity.as_ref())?, self.timeout);
        Ok(self.by_tls.lock().entry(key).or_insert(client).clone())
    }
}
