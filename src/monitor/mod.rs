//! What an administrator can do and ask: actions, pauses, diagnosis, health and the archive.

mod actions;
mod diagnose;
mod health;
mod housekeeping;
mod pause;
mod ping;
mod reload;

use std::sync::Arc;

pub use actions::MonitorError;
pub use diagnose::Finding;
pub use housekeeping::Ages;
use parking_lot::Mutex;

use crate::broker::Broker;
use crate::dispatcher::DispatcherHandle;

/// The administrator's view of a gateway.
pub struct Monitor {
    broker: Arc<Broker>,
    dispatcher: DispatcherHandle,
    /// Why the config file was last refused, until a good one is taken.
    refused_reload: Mutex<Option<String>>,
}

impl Monitor {
    pub fn new(broker: Arc<Broker>, dispatcher: DispatcherHandle) -> Self {
        Self {
            broker,
            dispatcher,
            refused_reload: Mutex::default(),
        }
    }

    pub fn broker(&self) -> &Broker {
        &self.broker
    }
}
