//! What tests use: spaces with their stubs and faults, the journal, verify, lint, learning and recording. All per process.

mod faults;
mod journal;
mod learn;
mod lint;
mod record;
mod space;
mod stubs;
mod verify;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arc_swap::ArcSwap;
pub use faults::InjectedFault;
pub use journal::{Completion, Entry, Journal, start_of};
pub use learn::Learner;
pub use lint::Linter;
use parking_lot::RwLock;
pub use record::Recorder;
use space::{Numbered, StubsByOperation};
pub use space::{Space, split_space};
pub use verify::Expectation;

use crate::config::{Config, Limits};
use crate::stub::FaultSpec;

pub struct Harness {
    pub journal: Journal,
    configured: ArcSwap<Configured>,
    unnamed: Arc<Space>,
    named: RwLock<HashMap<String, Arc<Space>>>,
}

/// What every space sees.
#[derive(Default)]
struct Configured {
    stubs: StubsByOperation,
    faults: Vec<Numbered<FaultSpec>>,
    limits: Limits,
}

/// For spaces, stubs and faults. It only rises, so a later stub has a higher one.
fn next_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

impl Harness {
    pub fn new(config: &Config) -> Self {
        let harness = Self {
            journal: Journal::default(),
            configured: ArcSwap::default(),
            unnamed: Space::new("").into(),
            named: RwLock::default(),
        };
        harness.reconfigure(config);
        harness
    }

    pub fn reconfigure(&self, config: &Config) {
        let mut stubs = StubsByOperation::default();
        config
            .stubs
            .iter()
            .for_each(|stub| stubs.add(Numbered::new(stub.clone())));
        let faults = config
            .faults
            .iter()
            .map(|fault| Numbered::new(fault.clone().into()))
            .collect();
        self.journal
            .set_capacity(Limits::bytes(config.settings.limits.journal));
        self.configured.store(
            Configured {
                stubs,
                faults,
                limits: config.settings.limits.clone(),
            }
            .into(),
        );
    }
}
