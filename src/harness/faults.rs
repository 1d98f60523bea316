//! Choosing the faults that strike a request.

use std::time::Duration;

use super::space::{Numbered, Uses};
use super::{Harness, Listed, ListedSource, MAX_ADDED, Space};
use crate::model::{Reason, Refusal, Routing};
use crate::stub::{ConnectionFault, FaultSpec, staged_refusal};

/// What the faults do to one request.
#[derive(Default)]
pub struct InjectedFault {
    /// The message is not taken.
    pub refusal: Option<Refusal>,
    pub connection: Option<ConnectionFault>,
    pub delay: Duration,
}

impl Harness {
    pub fn add_fault(&self, space: &Space, spec: FaultSpec) -> Result<u64, String> {
        spec.check()?;

        let mut faults = space.faults.write();
        if faults.len() >= MAX_ADDED {
            return Err(format!(
                "a space takes up to {MAX_ADDED} faults. Reset it between tests."
            ));
        }

        let fault = Numbered::new(spec.into());
        let id = fault.id;
        faults.push(fault);
        Ok(id)
    }

    /// Only a fault that was added through the API can be removed.
    pub fn remove_fault(&self, space: &Space, id: u64) -> bool {
        let mut faults = space.faults.write();
        let count = faults.len();
        faults.retain(|fault| fault.id != id);
        faults.len() < count
    }

    pub fn faults(&self, space: &Space) -> Vec<Listed<FaultSpec>> {
        let configured = self.configured.load();
        let added = space.faults.read();

        let mut listed = Vec::new();
        for (source, faults) in [
            (ListedSource::Config, &configured.faults),
            (ListedSource::Api, &*added),
        ] {
            for Numbered { id, value } in faults {
                listed.push(Listed {
                    id: *id,
                    source,
                    calls: space.calls_of(*id),
                    spec: FaultSpec::clone(value),
                });
            }
        }
        listed
    }

    /// The latest fault that strikes gives the error or the break. Faults that only delay add to
    /// it.
    pub fn inject_fault(&self, space: &Space, node: &str, routing: &Routing) -> InjectedFault {
        let configured = self.configured.load();
        let added = space.faults.read();

        let mut injected = InjectedFault::default();
        for Numbered { id, value: fault } in configured.faults.iter().chain(added.iter()).rev() {
            let is_decided = injected.refusal.is_some() || injected.connection.is_some();
            let only_delays = fault.error.is_none() && fault.breakage.is_none();
            if !applies(fault, node, routing) || (is_decided && !only_delays) {
                continue;
            }
            let Some(delay) = roll(fault, space.uses.lock().entry(*id).or_default()) else {
                continue;
            };

            injected.delay += delay;
            if !only_delays {
                injected.refusal = refusal_of(fault, *id, node, routing);
                injected.connection = fault.breakage;
            }
        }
        injected
    }
}

fn applies(fault: &FaultSpec, node: &str, routing: &Routing) -> bool {
    fault
        .operation
        .as_ref()
        .is_none_or(|only| routing.name().is_named_by(only))
        && fault.node.as_ref().is_none_or(|only| only == node)
}

/// The fault's delay, if it strikes this time.
fn roll(fault: &FaultSpec, uses: &mut Uses) -> Option<Duration> {
    let random = uses
        .random
        .get_or_insert_with(|| fastrand::Rng::with_seed(fault.seed));
    let is_used_up = fault.times.is_some_and(|times| uses.calls >= times);
    if is_used_up || random.f64() >= fault.share.unwrap_or(1.0) {
        return None;
    }

    uses.calls += 1;
    Some(
        fault
            .delay
            .map(|delay| delay.pick(random))
            .unwrap_or_default(),
    )
}

fn refusal_of(fault: &FaultSpec, id: u64, node: &str, routing: &Routing) -> Option<Refusal> {
    if fault.breakage == Some(ConnectionFault::Reset) {
        let explanation = "A fault reset the connection on purpose, before the message was taken.";
        return Some(Refusal::new(Reason::Busy, explanation));
    }

    let who = format!("The fault {id}");
    let refusal = staged_refusal(fault.error?, &who, "", node, &routing.operation);
    Some(match fault.number {
        Some(number) => refusal.with_number(number, ""),
        None => refusal,
    })
}
