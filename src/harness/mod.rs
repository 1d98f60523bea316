//! What tests use: spaces with their stubs and faults, the journal, verify, lint, learning,
//! recording, and checks against a real gateway. All of it is per process.

mod application_target;
pub mod compare;
mod entry;
mod faults;
mod instances;
mod journal;
mod learn;
mod lint;
pub mod probe;
mod record;
mod space;
mod stub_target;
mod stubs;
mod verify;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use application_target::ApplicationTarget;
use arc_swap::ArcSwap;
pub use entry::{Completion, Entry, MAX_KEPT_BYTES, start_of};
use journal::Journal;
pub use learn::Learner;
pub use lint::Linter;
use parking_lot::RwLock;
#[cfg(feature = "internals")]
pub use record::Mask;
pub use record::{RecordOptions, RecordedRequest, Recorder};
use serde::Serialize;
use space::{Numbered, StubsByOperation};
pub use space::{Space, split_space};
pub use stub_target::StubTarget;
use tokio::sync::Semaphore;
pub use verify::{Expectation, Verdict};

use crate::application::Application;
use crate::config::{Config, Limits};
use crate::model::HumanDuration;
use crate::stub::FaultSpec;

/// The stubs, and the faults, that the API may add to one space.
const MAX_ADDED: usize = 10_000;

/// The state of all tests that use this gateway.
pub struct Harness {
    pub journal: Journal,
    configured: ArcSwap<Configured>,
    unnamed: Arc<Space>,
    named: RwLock<HashMap<String, Arc<Space>>>,
    /// Of the built-in services.
    running_calls: Arc<Semaphore>,
}

/// What every space sees of the config.
#[derive(Default)]
struct Configured {
    application: Arc<Application>,
    stubs: StubsByOperation,
    faults: Vec<Numbered<FaultSpec>>,
    limits: Limits,
    delivery_timeout: HumanDuration,
}

/// A stub or a fault, as the API lists it.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Listed<T> {
    pub id: u64,
    pub source: ListedSource,
    /// The calls that it answered or struck in this space.
    pub calls: u64,
    #[serde(flatten)]
    pub spec: T,
}

/// Where a stub or a fault was defined.
#[derive(Clone, Copy, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum ListedSource {
    Config,
    Api,
}

impl Harness {
    pub fn new(config: &Config) -> Self {
        let harness = Self {
            journal: Journal::default(),
            configured: ArcSwap::default(),
            unnamed: Space::new("").into(),
            named: RwLock::default(),
            running_calls: Semaphore::new(instances::MAX_RUNNING_CALLS).into(),
        };
        harness.reconfigure(config);
        harness
    }

    pub fn reconfigure(&self, config: &Config) {
        let mut configured = Configured {
            application: config.application.clone(),
            limits: config.settings.limits.clone(),
            delivery_timeout: config.settings.delivery.timeout,
            ..Configured::default()
        };
        for stub in &config.stubs {
            configured.stubs.add(Numbered::new(stub.clone()));
        }
        for fault in &config.faults {
            configured.faults.push(Numbered::new(fault.clone().into()));
        }

        self.journal
            .set_capacity(Limits::bytes(configured.limits.journal));
        self.configured.store(configured.into());
        self.drop_instances();
    }
}

/// For stubs and faults. It only rises, so a later stub has a higher one.
fn next_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}
