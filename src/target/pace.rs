//! A node's `rate`.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// A timer wakes up to this much late. The next turn makes up for that, and for no more.
const TIMER_SLACK: Duration = Duration::from_millis(2);

/// By the node's name and URL. They outlast a reload, as the deliveries in progress do.
static PACES: LazyLock<Mutex<HashMap<NodeKey, Arc<Pace>>>> = LazyLock::new(Mutex::default);

type NodeKey = (String, String);

/// Spaces one node's requests evenly, in the order of asking. It saves up for no burst.
#[derive(Default)]
pub(super) struct Pace {
    last_turn: tokio::sync::Mutex<Option<Instant>>,
}

impl Pace {
    pub fn of(node: &str, url: &impl Display) -> Arc<Self> {
        let key = (node.to_owned(), url.to_string());
        PACES.lock().entry(key).or_default().clone()
    }

    /// Returns when `interval` has passed since the last turn. One who gives up takes no turn.
    pub async fn wait_turn(&self, interval: Duration) {
        let mut last_turn = self.last_turn.lock().await;
        let due = last_turn.map_or_else(Instant::now, |last| last + interval);
        if due > Instant::now() {
            sleep_until(due).await;
        }
        *last_turn = Some(due.max(Instant::now() - TIMER_SLACK));
    }
}
