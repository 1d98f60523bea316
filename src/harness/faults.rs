//! Choosing the faults that strike a request.

use std::time::Duration;

use super::space::Numbered;
use super::stubs::{Listed, MOST_ADDED};
use super::{Harness, Space};
use crate::model::{Refusal, Routing, is_named};
use crate::stub::{ConnectionFault, FaultSpec, staged_refusal};

/// What happens to one request.
#[derive(Default)]
pub struct InjectedFault {
    pub error: Option<Refusal>,
    pub breakage: Option<ConnectionFault>,
    pub delay: Duration,
}

impl Harness {
    pub fn add_fault(&self, space: &Space, spec: FaultSpec) -> Result<u64, String> {
        spec.check()?;
        let (fault, mut faults) = (Numbered::new(spec.into()), space.faults.write());
        if faults.len() >= MOST_ADDED {
            return Err(format!(
                "a space takes up to {MOST_ADDED} faults. Reset it between tests."
            ));
        }
        faults.push(fault.clone());
        Ok(fault.id)
    }

    pub fn remove_fault(&self, space: &Space, id: u64) -> bool {
        let mut faults = space.faults.write();
        faults
            .iter()
            .position(|fault| fault.id == id)
            .map(|index| faults.remove(index))
            .is_some()
    }

    pub fn faults(&self, space: &Space) -> Vec<Listed<FaultSpec>> {
        let (configured, added, uses) = (
            self.configured.load(),
            space.faults.read(),
            space.uses.lock(),
        );
        let all = configured
            .faults
            .iter()
            .map(|fault| ("config", fault))
            .chain(added.iter().map(|fault| ("api", fault)));
        let calls = |id| uses.get(&id).map_or(0, |uses| uses.taken);
        all.map(|(source, fault)| Listed {
            id: fault.id,
            source,
            calls: calls(fault.id),
            spec: (*fault.value).clone(),
        })
        .collect()
    }

    /// The latest fault that strikes gives the error or the break. Faults that only delay add to it.
    pub fn strike(&self, space: &Space, node: &str, row: &Routing) -> InjectedFault {
        let (configured, added) = (self.configured.load(), space.faults.read());
        let mut strike = InjectedFault::default();
        for Numbered { id, value: fault } in configured.faults.iter().chain(added.iter()).rev() {
            let applies = fault
                .operation
                .as_ref()
                .is_none_or(|only| is_named(only, &row.operation, &row.version))
                && fault.node.as_ref().is_none_or(|only| only == node);
            let is_outranked = (fault.error.is_some() || fault.breakage.is_some())
                && (strike.error.is_some() || strike.breakage.is_some());
            if !applies || is_outranked {
                continue;
            }
            let mut all_uses = space.uses.lock();
            let uses = all_uses.entry(*id).or_default();
            let random = uses
                .random
                .get_or_insert_with(|| fastrand::Rng::with_seed(fault.seed));
            if fault.times.is_some_and(|times| uses.taken >= times)
                || random.f64() >= fault.share.unwrap_or(1.0)
            {
                continue;
            }
            uses.taken += 1;
            strike.error = strike.error.or(fault.error.map(|reason| {
                staged_refusal(reason, &format!("The fault {id}"), "", node, &row.operation)
            }));
            strike.breakage = strike.breakage.or(fault.breakage);
            strike.delay += fault
                .delay
                .map(|delay| delay.pick(random))
                .unwrap_or_default();
        }
        strike
    }
}
