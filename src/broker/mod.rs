//! The way of a request, from what it says about itself to the store or to an answer.
//!
//! Each step has its own output type. [`resolve`] gives a [`Resolution`], which is admitted as
//! [`Admitted`], with a route. [`Broker::decode`] makes that [`Decoded`], and only that can be
//! accepted or called.

mod accept;
mod admit;
mod authenticate;
mod back_pressure;
mod call;
mod call_log;
mod decode;
mod explain;
mod outbox;
mod preview;
mod publish;
mod screen;
mod snapshot;
mod validate;

use std::sync::Arc;

pub use accept::backlog_limits;
pub use admit::{Admission, Admitted, resolve};
use arc_swap::ArcSwap;
pub use authenticate::known_node;
use back_pressure::BackPressure;
pub use decode::Decoded;
pub use explain::{Explanation, explain};
use indexmap::IndexSet;
pub use outbox::{Legs, Progress};
pub use preview::{Preview, PreviewedRequest, Sample};
pub use publish::{Publication, PublishError};
pub use snapshot::ConfigSnapshot;

use crate::catalog::Catalog;
use crate::config::Config;
use crate::connector::Soap;
use crate::model::{ANONYMOUS, Field, IbInfo, MemoryBudget, RequestContext, TransactionId};
use crate::store::Store;
use crate::target::LocalTargets;

/// What every message passes through: the config in force, the store and the memory for bodies.
pub struct Broker {
    snapshot: ArcSwap<ConfigSnapshot>,
    store: Option<Store>,
    local_targets: LocalTargets,
    memory: MemoryBudget,
    pub back_pressure: BackPressure,
}

/// A decoded message, with what its request said besides.
pub struct Submission<'a> {
    pub id: TransactionId,
    pub decoded: &'a Decoded,
    pub ib_info: &'a IbInfo,
    /// It may be left empty unless [`Admitted::needs_context`].
    pub context: RequestContext,
    /// The envelope that it came in, by which an asynchronous reply is addressed.
    pub soap: Option<&'a Soap>,
    /// It takes its queue's one unpartitioned lane, in order, whatever the queue's own rule is.
    pub in_one_lane: bool,
}

impl Broker {
    pub async fn new(
        config: Config,
        store: Option<Store>,
        memory: MemoryBudget,
        local_targets: LocalTargets,
    ) -> Self {
        let snapshot = ConfigSnapshot::new(config, &memory, local_targets.clone()).await;
        Self {
            snapshot: ArcSwap::from_pointee(snapshot),
            store,
            local_targets,
            memory,
            back_pressure: BackPressure::default(),
        }
    }

    pub fn snapshot(&self) -> Arc<ConfigSnapshot> {
        self.snapshot.load_full()
    }

    /// That of the config in force.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.snapshot.load().config.catalog.clone()
    }

    pub async fn reconfigure(&self, config: Config) {
        let snapshot = ConfigSnapshot::new(config, &self.memory, self.local_targets.clone()).await;
        self.snapshot.store(snapshot.into());
    }

    pub fn store(&self) -> Option<&Store> {
        self.store.as_ref()
    }

    pub fn memory(&self) -> &MemoryBudget {
        &self.memory
    }
}

impl Submission<'_> {
    fn original_node(&self) -> &str {
        self.ib_info
            .get(Field::OrigNode)
            .unwrap_or(&self.decoded.admitted.sender)
    }

    /// The user who signed in, or else the one that the request names.
    fn user(&self) -> &str {
        let signed_in = self.decoded.admitted.user.as_deref();
        signed_in
            .or(self.ib_info.get(Field::OrigUser))
            .unwrap_or_default()
    }

    /// The nodes that it has been at, separated by `|`.
    fn trail(&self) -> String {
        let sender = self.decoded.admitted.sender.as_str();
        let nodes: IndexSet<_> = self.ib_info.visited().chain([sender]).collect();
        let named: Vec<_> = nodes
            .into_iter()
            .filter(|node| *node != ANONYMOUS)
            .collect();
        named.join("|")
    }
}
