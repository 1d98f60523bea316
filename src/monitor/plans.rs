//! What dry runs have found. Whoever then goes ahead gets just those items, and only once.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::MonitorError;
use super::bulk::BulkPlan;
use super::replay::ReplayPlan;
use crate::model::{Action, TransactionId};

const LIFETIME: Duration = Duration::from_secs(15 * 60);
const MAX_PLANS: usize = 32;

/// Work that has been counted, and not done.
pub(super) enum Plan {
    ById(Action, Vec<TransactionId>),
    ByFilter(BulkPlan),
    Replay(ReplayPlan),
}

/// The latest plans, oldest first.
#[derive(Default)]
pub(super) struct Plans(Mutex<VecDeque<Kept>>);

struct Kept {
    id: TransactionId,
    at: Instant,
    plan: Plan,
}

impl Plans {
    pub fn keep(&self, plan: Plan) -> TransactionId {
        let mut plans = self.0.lock();
        plans.retain(|kept| kept.at.elapsed() < LIFETIME);
        if plans.len() == MAX_PLANS {
            plans.pop_front();
        }

        let id = TransactionId::generate();
        let at = Instant::now();
        plans.push_back(Kept { id, at, plan });
        id
    }

    pub fn take(&self, id: TransactionId) -> Result<Plan, MonitorError> {
        let mut plans = self.0.lock();
        plans.retain(|kept| kept.at.elapsed() < LIFETIME);

        let place = plans.iter().position(|kept| kept.id == id);
        match place.and_then(|place| plans.remove(place)) {
            Some(kept) => Ok(kept.plan),
            None => Err(MonitorError::Refused(
                "that plan was carried out already, has run out, or is another gateway's. Nothing \
                 was changed now"
                    .into(),
            )),
        }
    }
}

pub(super) fn plan_of_another_action() -> MonitorError {
    MonitorError::Refused("that plan is for another action. Make a new dry run".into())
}
