//! A space keeps one test apart from the others on the same server.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use http::{HeaderMap, HeaderName};
use parking_lot::{Mutex, RwLock};

use super::journal::Evictions;
use super::{Harness, next_id};
use crate::application::Instance;
use crate::model::{Reason, Refusal, clip};
use crate::stub::{FaultSpec, State, Stub};

static HEADER: HeaderName = HeaderName::from_static("x-psigw-space");
const MAX_SPACE_NAME_BYTES: usize = 128;

/// The stubs, faults and counts of one test. The space with no name is everybody's default.
pub struct Space {
    pub name: String,
    pub(super) stubs: RwLock<StubsByOperation>,
    pub(super) faults: RwLock<Vec<Numbered<FaultSpec>>>,
    /// By the id of a stub or fault, the config's too: each space counts for itself.
    pub(super) uses: Mutex<HashMap<u64, Uses>>,
    pub(super) state: Mutex<State>,
    /// Made when it is first needed.
    pub(super) instance: Mutex<Option<Arc<Instance>>>,
    pub(super) evictions: Mutex<Evictions>,
    /// Drawn anew at each reset.
    generation: AtomicU64,
    created: Instant,
    /// Milliseconds from `created`.
    last_used: AtomicU64,
}

/// What a stub or a fault has done in one space.
#[derive(Default)]
pub(super) struct Uses {
    /// The calls that it answered or struck.
    pub calls: u64,
    /// A fault's luck, from its seed.
    pub random: Option<fastrand::Rng>,
}

/// A stub or a fault, with its id.
pub(super) struct Numbered<T> {
    pub id: u64,
    pub value: Arc<T>,
}

impl<T> Numbered<T> {
    pub fn new(value: Arc<T>) -> Self {
        Self {
            id: next_id(),
            value,
        }
    }
}

impl<T> Clone for Numbered<T> {
    fn clone(&self) -> Self {
        Self {
            id: self.id,
            value: self.value.clone(),
        }
    }
}

/// Each list is a snapshot, so matching holds no lock.
#[derive(Default)]
pub(super) struct StubsByOperation {
    pub lists: foldhash::HashMap<String, Arc<Vec<Numbered<Stub>>>>,
    pub count: usize,
}

impl StubsByOperation {
    pub fn add(&mut self, stub: Numbered<Stub>) {
        self.count += 1;
        let list = self
            .lists
            .entry(stub.value.spec.operation.clone())
            .or_default();
        Arc::make_mut(list).push(stub);
    }
}

impl Space {
    pub(super) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            stubs: RwLock::default(),
            faults: RwLock::default(),
            uses: Mutex::default(),
            state: Mutex::default(),
            instance: Mutex::default(),
            evictions: Mutex::default(),
            generation: fastrand::u64(..).into(),
            created: Instant::now(),
            last_used: AtomicU64::new(0),
        }
    }

    /// Sets its lanes and duplicate keys apart from other spaces', and from its own before a reset.
    /// The space with no name carries real traffic, so there it is always empty.
    pub fn scope(&self) -> String {
        if self.name.is_empty() {
            return String::new();
        }
        format!("{} {:x}", self.name, self.generation.load(Relaxed))
    }

    pub(super) fn calls_of(&self, id: u64) -> u64 {
        self.uses.lock().get(&id).map_or(0, |uses| uses.calls)
    }

    /// Counts a call of a stub, unless it has had `times` already. Returns how many came before.
    pub(super) fn count_call(&self, id: u64, times: Option<u64>) -> Option<u64> {
        let mut uses = self.uses.lock();
        let calls = &mut uses.entry(id).or_default().calls;
        if times.is_some_and(|times| *calls >= times) {
            return None;
        }

        *calls += 1;
        Some(*calls - 1)
    }

    pub(super) fn touch(&self) {
        self.last_used
            .store(self.created.elapsed().as_millis() as u64, Relaxed);
    }

    fn idle(&self) -> Duration {
        self.created
            .elapsed()
            .saturating_sub(Duration::from_millis(self.last_used.load(Relaxed)))
    }
}

/// The name of a request's space, from the prefix `/s/NAME` or else the header, and its path
/// without that prefix.
pub fn split_space<'a>(path: &'a str, headers: &'a HeaderMap) -> (&'a str, &'a str) {
    if let Some(rest) = path.strip_prefix("/s/") {
        return rest.split_at(rest.find('/').unwrap_or(rest.len()));
    }

    // A header that is not text gives a name that is refused.
    let name = headers
        .get(&HEADER)
        .map(|name| name.to_str().unwrap_or("?"));
    (name.unwrap_or_default().trim(), path)
}

fn check_name(name: &str) -> Result<(), Refusal> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:".contains(&byte);
    if name.len() <= MAX_SPACE_NAME_BYTES && name.bytes().all(is_allowed) {
        return Ok(());
    }

    let explanation = format!(
        "\"{}\" cannot name a space. Use up to {MAX_SPACE_NAME_BYTES} letters, digits and _ - . :",
        clip(name, 40)
    );
    Err(Refusal::new(Reason::BadEnvelope, explanation))
}

impl Harness {
    /// Creates the space if it is new.
    pub fn space(&self, name: &str) -> Result<Arc<Space>, Refusal> {
        if name.is_empty() {
            return Ok(self.unnamed.clone());
        }

        let limits = &self.configured.load().limits;
        let is_live = |space: &Arc<Space>| space.idle() < limits.space_idle.0;
        if let Some(space) = self.existing_space(name).filter(is_live) {
            space.touch();
            return Ok(space);
        }
        check_name(name)?;

        let mut named = self.named.write();
        named.retain(|_, space| is_live(space));
        if named.len() >= limits.spaces && !named.contains_key(name) {
            let explanation = format!(
                "All {} spaces (limits.spaces) are in use. Each is freed by DELETE \
                 /s/NAME/api/space, or after {} unused.",
                limits.spaces, limits.space_idle
            );
            return Err(Refusal::new(Reason::Busy, explanation));
        }

        let space = named
            .entry(name.into())
            .or_insert_with(|| Space::new(name).into());
        Ok(space.clone())
    }

    pub(super) fn existing_space(&self, name: &str) -> Option<Arc<Space>> {
        if name.is_empty() {
            Some(self.unnamed.clone())
        } else {
            self.named.read().get(name).cloned()
        }
    }

    pub fn space_names(&self) -> Vec<String> {
        let idle = self.configured.load().limits.space_idle.0;
        let mut names: Vec<_> = self
            .named
            .read()
            .values()
            .filter(|space| space.idle() < idle)
            .map(|space| space.name.clone())
            .collect();
        names.sort();
        names
    }

    /// Forgets a space's journal, state, own rows, and added stubs and faults. The config's start
    /// afresh in it.
    pub fn reset(&self, space: &Arc<Space>) {
        *space.stubs.write() = StubsByOperation::default();
        space.generation.store(fastrand::u64(..), Relaxed);
        space.faults.write().clear();
        space.uses.lock().clear();
        space.state.lock().clear();
        space.instance.lock().take();
        self.journal.forget(space);
    }

    pub fn remove_space(&self, space: &Arc<Space>) {
        self.named.write().remove(&space.name);
        self.reset(space);
    }
}
