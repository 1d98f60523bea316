//! One lasting connection for each node, which all of its deliveries share.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::DeliveryError;
use crate::model::HumanDuration;

const MAX_CONNECT_TIME: Duration = Duration::from_secs(20);

/// By the node's name.
pub(super) struct Connections<C>(Mutex<HashMap<String, Arc<Connection<C>>>>);

pub(super) struct Connection<C> {
    node: String,
    state: tokio::sync::Mutex<State<C>>,
}

enum State<C> {
    Closed,
    Open(Arc<C>),
    /// Those who waited for this try share its failure, so a wrong password is tried only once.
    Failed(String, Instant),
}

impl<C> Connections<C> {
    pub fn of(&self, node: &str) -> Arc<Connection<C>> {
        let new = || Connection {
            node: node.into(),
            state: State::Closed.into(),
        };
        let mut by_node = self.0.lock();
        by_node
            .entry(node.into())
            .or_insert_with(|| new().into())
            .clone()
    }
}

impl<C> Default for Connections<C> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<C> Connection<C> {
    /// The open connection if it `is_usable`, or else a new one. `connect` fails with a sentence.
    pub async fn get(
        &self,
        is_usable: impl FnOnce(&C) -> bool,
        connect: impl Future<Output = Result<C, String>>,
        timeout: Duration,
    ) -> Result<Arc<C>, DeliveryError> {
        let asked = Instant::now();
        let mut state = self.state.lock().await;
        match &*state {
            State::Open(open) if is_usable(open) => return Ok(open.clone()),
            State::Failed(cause, at) if *at > asked => return Err(self.unreachable(cause.clone())),
            _ => {}
        }

        let limit = timeout.min(MAX_CONNECT_TIME);
        let too_slow = |_| {
            Err(format!(
                "It gave no connection within {}.",
                HumanDuration(limit)
            ))
        };
        match tokio::time::timeout(limit, connect)
            .await
            .unwrap_or_else(too_slow)
        {
            Ok(new) => {
                let open = Arc::new(new);
                *state = State::Open(open.clone());
                Ok(open)
            }
            Err(cause) => {
                *state = State::Failed(cause.clone(), Instant::now());
                Err(self.unreachable(cause))
            }
        }
    }

    /// The next delivery connects again, unless another has already done so.
    pub async fn discard(&self, broken: &Arc<C>) {
        let mut state = self.state.lock().await;
        if matches!(&*state, State::Open(open) if Arc::ptr_eq(open, broken)) {
            *state = State::Closed;
        }
    }

    pub fn unreachable(&self, cause: String) -> DeliveryError {
        DeliveryError::unreachable(format_args!("The node {}", self.node), cause)
    }

    /// Runs `work` on the `open` connection, and gives that up if the work takes too long.
    pub async fn within<T>(
        &self,
        timeout: Duration,
        open: &Arc<C>,
        work: impl Future<Output = T>,
    ) -> Result<T, DeliveryError> {
        if let Ok(result) = tokio::time::timeout(timeout, work).await {
            return Ok(result);
        }

        self.discard(open).await;
        let explanation = format!(
            "The node {} did not take the message within {}.",
            self.node,
            HumanDuration(timeout)
        );
        Err(DeliveryError::timed_out(explanation))
    }
}
