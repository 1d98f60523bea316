//! Choosing the stub that answers a call.

use std::sync::Arc;

use super::space::{Numbered, StubsByOperation};
use super::{Harness, Listed, ListedSource, MAX_ADDED, Space};
use crate::model::{Reason, Refusal, did_you_mean};
use crate::stub::{Call, State, Stub, StubResponse, StubSpec};

/// What one space remembers.
const MAX_STATE_ENTRIES: usize = 10_000;
const MAX_STATE_ENTRY_BYTES: usize = 16 * 1024;
/// These bound the work of explaining why no stub matched.
const MAX_COMPARED_STUBS: usize = 200;
const MAX_COMPARED_NAMES: usize = 2000;

impl Harness {
    pub fn add_stub(&self, space: &Space, spec: StubSpec) -> Result<u64, String> {
        let stub = Numbered::new(Stub::new(spec)?.into());
        let id = stub.id;

        let mut stubs = space.stubs.write();
        if stubs.count >= MAX_ADDED {
            return Err(format!(
                "a space takes up to {MAX_ADDED} stubs. Reset it between tests."
            ));
        }
        stubs.add(stub);
        Ok(id)
    }

    /// Only a stub that was added through the API can be removed.
    pub fn remove_stub(&self, space: &Space, id: u64) -> bool {
        let mut stubs = space.stubs.write();
        let mut lists = stubs.lists.values_mut();
        let Some(list) = lists.find(|list| list.iter().any(|stub| stub.id == id)) else {
            return false;
        };

        Arc::make_mut(list).retain(|stub| stub.id != id);
        stubs.lists.retain(|_, list| !list.is_empty());
        stubs.count -= 1;
        true
    }

    /// A space's stubs, oldest first, and what they have remembered.
    pub fn stubs(&self, space: &Space) -> (Vec<Listed<StubSpec>>, State) {
        let state = space.state.lock().clone();
        let configured = self.configured.load();
        let added = space.stubs.read();

        let mut listed = Vec::new();
        for (source, stubs) in [
            (ListedSource::Config, &configured.stubs),
            (ListedSource::Api, &*added),
        ] {
            for Numbered { id, value } in stubs.lists.values().flat_map(|list| list.iter()) {
                listed.push(Listed {
                    id: *id,
                    source,
                    calls: space.calls_of(*id),
                    spec: value.spec.clone(),
                });
            }
        }
        listed.sort_by_key(|stub| stub.id);
        (listed, state)
    }

    pub fn has_stub(&self, space: &Space, operation: &str) -> bool {
        self.configured.load().stubs.lists.contains_key(operation)
            || space.stubs.read().lists.contains_key(operation)
    }

    /// Whether a stub may give the reply to an asynchronous message of this operation.
    pub fn has_raw_stub(&self, space: &Space, operation: &str) -> bool {
        let has_one = |stubs: &StubsByOperation| {
            let list = stubs.lists.get(operation);
            list.is_some_and(|list| list.iter().any(|stub| stub.value.is_raw()))
        };
        has_one(&self.configured.load().stubs) || has_one(&space.stubs.read())
    }

    /// The latest of the `eligible` stubs that matches responds. The error says why none did.
    pub fn respond(
        &self,
        call: &Call,
        eligible: impl Fn(&Stub) -> bool,
    ) -> Result<StubResponse, Refusal> {
        // A stored message may outlive its space.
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
                .filter(|stub| eligible(&stub.value))
                .rev()
        };

        for stub in latest_first() {
            if let Some(response) = try_stub(&space, stub, call) {
                return Ok(response);
            }
            // A stub that could not be tried must not leave the call to an older one.
            if let Some(shortage) = call.shortage() {
                return Ok(shortage.clone().into());
            }
        }

        let candidates: Vec<_> = latest_first().collect();
        let hint = nearest_stub(&space, call, &candidates)
            .unwrap_or_else(|| self.no_stub(&space, call.operation()));
        let explanation = format!("No handler answers this call of {}.", call.operation());
        Err(Refusal::new(Reason::NoHandler, explanation).with_hint(hint))
    }

    /// What to tell of an operation that has no stub at all.
    fn no_stub(&self, space: &Space, operation: &str) -> String {
        let configured = self.configured.load();
        let added = space.stubs.read();
        let names = configured.stubs.lists.keys().chain(added.lists.keys());
        if let Some(near) = did_you_mean(
            operation,
            names.take(MAX_COMPARED_NAMES).map(String::as_str),
        ) {
            return format!("A stub has a similar name. {near}");
        }

        let place = match space.name.as_str() {
            "" => String::new(),
            name => format!(" in the space {name}"),
        };
        format!("It has no stub{place}. Add a [[stub]], a handler, or a transaction of type OS.")
    }
}

/// Which of an operation's stubs came nearest, and what it lacked.
fn nearest_stub(space: &Space, call: &Call, candidates: &[&Numbered<Stub>]) -> Option<String> {
    let state = space.state.lock();
    let (Numbered { id, value: stub }, failures) = candidates
        .iter()
        .take(MAX_COMPARED_STUBS)
        .map(|stub| {
            (
                stub,
                stub.value
                    .condition
                    .failures(call, &state)
                    .collect::<Vec<_>>(),
            )
        })
        .min_by_key(|(_, failures)| failures.len())?;

    if failures.is_empty() {
        let times = stub.spec.times.unwrap_or_default();
        return Some(format!(
            "The stub {id} matches, but it is used up: times = {times}."
        ));
    }
    Some(format!(
        "The nearest of {} is the stub {id}, but {}.",
        candidates.len(),
        failures.join(", and ")
    ))
}

fn try_stub(
    space: &Space,
    Numbered { id, value: stub }: &Numbered<Stub>,
    call: &Call,
) -> Option<StubResponse> {
    // A stub that reads or sets state does so in one step. The others take no lock.
    let needs_state = stub.condition.reads_state() || stub.uses_state();
    let mut locked = needs_state.then(|| space.state.lock());
    let mut no_state = State::new();
    let state = locked.as_deref_mut().unwrap_or(&mut no_state);
    if stub.condition.failures(call, state).next().is_some() {
        return None;
    }

    let earlier_calls = space.count_call(*id, stub.spec.times)?;
    let mut response = stub.react(earlier_calls, call, state);
    for (key, value) in std::mem::take(&mut response.remember) {
        if let Err(refusal) = remember(state, key, value) {
            response.result = Err(refusal);
        }
    }
    Some(response)
}

/// An empty value forgets its key.
fn remember(state: &mut State, key: String, value: String) -> Result<(), Refusal> {
    if value.is_empty() {
        state.remove(&key);
        return Ok(());
    }

    let has_room = state.len() < MAX_STATE_ENTRIES || state.contains_key(&key);
    if !has_room || key.len() + value.len() > MAX_STATE_ENTRY_BYTES {
        let explanation = format!(
            "A space remembers up to {MAX_STATE_ENTRIES} values of up to {MAX_STATE_ENTRY_BYTES} \
             bytes. Reset it, or remember less."
        );
        return Err(Refusal::new(Reason::HandlerError, explanation));
    }

    state.insert(key, value);
    Ok(())
}
