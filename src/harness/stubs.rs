//! Choosing the stub that answers a call.

use std::sync::Arc;

use serde::Serialize;

use super::space::Numbered;
use super::{Harness, Space};
use crate::broker::Stubs;
use crate::model::{Reason, Refusal, did_you_mean};
use crate::stub::{Call, State, Stub, StubResponse, StubSpec};

/// For each space.
pub(super) const MOST_ADDED: usize = 10_000;
const MOST_REMEMBERED: usize = 10_000;
const LONGEST_REMEMBERED: usize = 16 * 1024;

/// A stub or a fault, as the API lists it.
#[derive(Serialize)]
pub struct Listed<T> {
    pub id: u64,
    /// "config" or "api".
    pub source: &'static str,
    pub calls: u64,
    #[serde(flatten)]
    pub spec: T,
}

impl Harness {
    pub fn add_stub(&self, space: &Space, spec: StubSpec) -> Result<u64, String> {
        let stub = Numbered::new(Stub::new(spec)?.into());
        let (id, mut stubs) = (stub.id, space.stubs.write());
        if stubs.count >= MOST_ADDED {
            return Err(format!(
                "a space takes up to {MOST_ADDED} stubs. Reset it between tests."
            ));
        }
        stubs.add(stub);
        Ok(id)
    }

    /// Only a stub that was added through the API can be removed.
    pub fn remove_stub(&self, space: &Space, id: u64) -> bool {
        let mut stubs = space.stubs.write();
        let Some(list) = stubs
            .lists
            .values_mut()
            .find(|list| list.iter().any(|stub| stub.id == id))
        else {
            return false;
        };
        Arc::make_mut(list).retain(|stub| stub.id != id);
        stubs.lists.retain(|_, list| !list.is_empty());
        stubs.count -= 1;
        true
    }

    pub fn stubs(&self, space: &Space) -> (Vec<Listed<StubSpec>>, State) {
        let state = space.state.lock().clone();
        let (configured, added, uses) = (
            self.configured.load(),
            space.stubs.read(),
            space.uses.lock(),
        );
        let sources = [("config", &configured.stubs), ("api", &*added)].into_iter();
        let all = sources.flat_map(|(source, stubs)| {
            stubs
                .lists
                .values()
                .flat_map(|list| list.iter())
                .map(move |stub| (source, stub))
        });
        let calls = |id| uses.get(&id).map_or(0, |uses| uses.taken);
        let mut listed: Vec<_> = all
            .map(|(source, stub)| Listed {
                id: stub.id,
                source,
                calls: calls(stub.id),
                spec: stub.value.spec.clone(),
            })
            .collect();
        listed.sort_by_key(|stub| stub.id);
        (listed, state)
    }

    fn no_stub(&self, space: &Space, call: &Call, candidates: Vec<&Numbered<Stub>>) -> Refusal {
        let operation = call.operation();
        let state = space.state.lock();
        let failures = candidates.iter().take(200).map(|stub| {
            let failures: Vec<_> = stub.value.condition.failures(call, &state).collect();
            (failures.len(), stub, failures)
        });
        let hint = match failures.min_by_key(|(count, ..)| *count) {
            Some((0, stub, _)) => format!(
                "The stub {} matches, but it is used up: times = {}.",
                stub.id,
                stub.value.spec.times.unwrap_or_default()
            ),
            Some((_, stub, failures)) => {
                format!(
                    "The nearest of {} is the stub {}, but {}.",
                    candidates.len(),
                    stub.id,
                    failures.join(", and ")
                )
            }
            None => {
                let (configured, added) = (self.configured.load(), space.stubs.read());
                let near = did_you_mean(
                    operation,
                    configured
                        .stubs
                        .lists
                        .keys()
                        .chain(added.lists.keys())
                        .take(2000)
                        .map(String::as_str),
                );
                let place = if space.name.is_empty() {
                    String::new()
                } else {
                    format!(" in the space {}", space.name)
                };
                near.map_or_else(
                    || format!("It has no stub{place}. Add a [[stub]], a handler, or a transaction of type OS."),
                    |near| format!("A stub has a similar name. {near}"),
                )
            }
        };
        Refusal::new(
            Reason::NoHandler,
            format!("No handler answers this call of {operation}."),
        )
        .with_hint(hint)
    }
}

impl Stubs for Harness {
    fn has_stub(&self, space: &str, operation: &str) -> bool {
        self.configured.load().stubs.lists.contains_key(operation)
            || self
                .existing_space(space)
                .is_some_and(|space| space.stubs.read().lists.contains_key(operation))
    }

    fn react(&self, call: &Call) -> Result<StubResponse, Refusal> {
        let space = self
            .existing_space(call.space())
            .unwrap_or_else(|| Space::new(call.space()).into());
        let configured = self
            .configured
            .load()
            .stubs
            .lists
            .get(call.operation())
            .cloned();
        let added = space.stubs.read().lists.get(call.operation()).cloned();
        let latest_first = || {
            configured
                .iter()
                .chain(&added)
                .flat_map(|list| list.iter())
                .rev()
        };
        latest_first()
            // A stub that could not be tried must not leave the call to an older one.
            .find_map(|stub| {
                try_stub(&space, stub, call)
                    .or_else(|| call.shortage().cloned().map(StubResponse::from))
            })
            .ok_or_else(|| self.no_stub(&space, call, latest_first().collect()))
    }
}

fn try_stub(
    space: &Space,
    Numbered { id, value: stub }: &Numbered<Stub>,
    call: &Call,
) -> Option<StubResponse> {
    // A stub that reads or sets state does so in one step.
    let mut locked =
        (stub.condition.reads_state() || stub.uses_state()).then(|| space.state.lock());
    let mut none = State::new();
    let state = locked.as_deref_mut().unwrap_or(&mut none);
    if stub.condition.failures(call, state).next().is_some() {
        return None;
    }
    let earlier = {
        let mut uses = space.uses.lock();
        let taken = &mut uses.entry(*id).or_default().taken;
        stub.spec
            .times
            .is_none_or(|times| *taken < times)
            .then(|| std::mem::replace(taken, *taken + 1))?
    };
    let mut reaction = stub.react(earlier, call, state);
    for (key, value) in std::mem::take(&mut reaction.remember) {
        if value.is_empty() {
            state.remove(&key);
        } else if key.len() + value.len() <= LONGEST_REMEMBERED
            && (state.len() < MOST_REMEMBERED || state.contains_key(&key))
        {
            state.insert(key, value);
        } else {
            let explanation = format!(
                "A space remembers up to {MOST_REMEMBERED} values of up to {LONGEST_REMEMBERED} bytes. Reset it, or remember less."
            );
            reaction.result = Err(Refusal::new(Reason::HandlerError, explanation));
        }
    }
    Some(reaction)
}
