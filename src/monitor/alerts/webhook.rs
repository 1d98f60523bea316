//! Posting notices, and backing off from a webhook that does not take them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Request, header};
use sha2::{Digest, Sha256};

use super::ledger::Notice;
use crate::body::base64;
use crate::catalog::ClientTls;
use crate::config::Webhook;
use crate::model::MemoryBudget;
use crate::target::HttpClients;

pub(super) const TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_WAIT: Duration = Duration::from_millis(500);
const MAX_WAIT: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 1 << 20;

/// The webhooks whose last POST failed, by their keys.
#[derive(Default)]
pub(super) struct Setbacks(HashMap<String, Setback>);

struct Setback {
    wait: Duration,
    next_try: Instant,
    explanation: String,
}

/// What stands for a webhook in the store.
pub(super) fn key_of(webhook: &Webhook) -> String {
    base64::encode(&Sha256::digest(webhook.url.to_string()))
}

/// The error follows the webhook's name.
pub(super) async fn post(
    clients: &HttpClients,
    webhook: &Webhook,
    notice: &Notice,
) -> Result<(), String> {
    let client = clients.direct(
        &ClientTls::default(),
        webhook.url.scheme_str() == Some("https"),
    )?;
    let body = serde_json::to_vec(notice).expect("a notice is plain JSON");
    let request = Request::post(&webhook.url)
        .header(header::CONTENT_TYPE, "application/json")
        .body(Bytes::from(body))
        .expect("the URL was checked");

    // An alert must go out even when the memory for bodies is full.
    let mut memory = MemoryBudget::unlimited().reservation();
    match tokio::time::timeout(TIMEOUT, client.send(request, MAX_REPLY_BYTES, &mut memory)).await {
        Ok(Ok(reply)) if reply.status().is_success() => Ok(()),
        Ok(Ok(reply)) => Err(format!("answered HTTP {}", reply.status().as_u16())),
        Ok(Err(failure)) => Err(failure.to_string()),
        Err(_) => Err(format!("did not answer within {}s", TIMEOUT.as_secs())),
    }
}

impl Setbacks {
    pub fn is_due(&self, webhook: &Webhook) -> bool {
        let setback = self.0.get(&key_of(webhook));
        setback.is_none_or(|setback| setback.next_try <= Instant::now())
    }

    pub fn note(&mut self, webhook: &Webhook, result: Result<(), String>) {
        let key = key_of(webhook);
        let earlier = self.0.remove(&key);
        let Err(cause) = result else {
            return;
        };

        let host = webhook.url.host().unwrap_or_default();
        let explanation =
            format!("The webhook at {host} {cause}. Its alerts wait, and are tried again.");
        if earlier.is_none() {
            tracing::warn!("{explanation}");
        }

        let wait = earlier.map_or(FIRST_WAIT, |earlier| (earlier.wait * 2).min(MAX_WAIT));
        let next_try = Instant::now() + wait;
        self.0.insert(
            key,
            Setback {
                wait,
                next_try,
                explanation,
            },
        );
    }

    /// Forgets the webhooks for which nothing waits, and says what is wrong with the others.
    pub fn explain(&mut self, has_unsent: impl Fn(&str) -> bool) -> Vec<String> {
        self.0.retain(|key, _| has_unsent(key));
        self.0
            .values()
            .map(|setback| setback.explanation.clone())
            .collect()
    }
}
