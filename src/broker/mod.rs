//! The way of a request, the dispatchers, and what an administrator can do and ask.
//!
//! Each step has its own output type: [`admit`] gives [`Admitted`], [`Broker::decode`] gives [`Decoded`], and only
//! that can be accepted or called.

mod accept;
mod admit;
mod authenticate;
mod call;
mod decode;
mod deliver;
mod diagnose;
mod dispatch;
mod explain;
mod health;
mod housekeeping;
mod monitor;
mod pause;
mod publish;

use std::sync::Arc;

pub use admit::{Admitted, admit};
use arc_swap::ArcSwap;
pub use authenticate::known_node;
pub use decode::Decoded;
pub use diagnose::Finding;
pub use explain::{Explanation, explain};
pub use housekeeping::Ages;
pub use monitor::MonitorError;
use tokio::sync::Semaphore;

use crate::config::{Config, Limits};
use crate::model::{MemoryBudget, Refusal};
use crate::store::Store;
use crate::stub::{Call, StubResponse};
use crate::target::TargetClient;

/// The ACTIONNAME of a subscription contract that a stub handles.
const STUB: &str = "STUB";
/// The ROUTINGDEFNNAME of the contract that carries the reply to an asynchronous request.
const ASYNC_REPLY: &str = "ASYNC_REPLY";

/// The handlers that live in this process. The broker does not know who keeps them.
pub trait Stubs: Send + Sync {
    fn has_stub(&self, space: &str, operation: &str) -> bool;
    /// The error says why no stub matched.
    fn react(&self, call: &Call) -> Result<StubResponse, Refusal>;
}

/// One config, with what is built from it. A request keeps the one that it began with.
pub struct ConfigSnapshot {
    pub config: Config,
    pub client: TargetClient,
    handlers: Option<Arc<Semaphore>>,
}

pub struct Broker {
    setup: ArcSwap<ConfigSnapshot>,
    store: Option<Store>,
    stubs: Arc<dyn Stubs>,
    memory: MemoryBudget,
}

impl ConfigSnapshot {
    async fn new(config: Config, memory: &MemoryBudget) -> Arc<Self> {
        let settings = &config.settings;
        let client = TargetClient::new(
            settings.delivery.timeout.0,
            settings.limits.for_bodies(),
            memory.clone(),
        )
        .await;
        let handlers = settings
            .limits
            .handlers
            .map(|count| Semaphore::new(count.min(Semaphore::MAX_PERMITS)).into());
        Arc::new(Self {
            config,
            client,
            handlers,
        })
    }
}

impl Broker {
    pub async fn new(config: Config, store: Option<Store>, stubs: Arc<dyn Stubs>) -> Self {
        let memory = MemoryBudget::new(Limits::bytes(config.settings.limits.memory));
        let setup = ArcSwap::new(ConfigSnapshot::new(config, &memory).await);
        Self {
            setup,
            store,
            stubs,
            memory,
        }
    }

    pub fn setup(&self) -> Arc<ConfigSnapshot> {
        self.setup.load_full()
    }

    pub async fn reconfigure(&self, config: Config) {
        self.setup
            .store(ConfigSnapshot::new(config, &self.memory).await);
    }

    pub fn store(&self) -> Option<&Store> {
        self.store.as_ref()
    }

    pub fn memory(&self) -> &MemoryBudget {
        &self.memory
    }
}
