//! The memory that bodies take on their way out.
//!
//! Deliveries take at most half of `limits.memory`, or one body if that is more, so that slow
//! targets cannot keep senders out. All the targets of a message share one copy of its body.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

use crate::body::Payload;
use crate::cpu_pool;
use crate::model::{MemoryBudget, MemoryReservation};
use crate::store::{Content, Store, StoreError, StoredSegment, TargetId};
use crate::target::BodyForm;

/// The shares of `limits.memory`, in sixteenths. Small bodies have their own, so that they never
/// wait behind large ones. A target has its own, so that one that hangs holds up nobody else.
const SMALL_SHARE: usize = 1;
const LARGE_SHARE: usize = 7;
const TARGET_SHARE: usize = 2;
/// A body that has waited this long goes to the back, so that smaller ones that fit get past it.
const TURN: Duration = Duration::from_secs(1);
const MEMORY_POLL: Duration = Duration::from_millis(20);

type BodyKey = (Vec<StoredSegment>, BodyForm);

/// The bodies that are being delivered.
pub(super) struct OutgoingBodies {
    memory: MemoryBudget,
    small: Share,
    large: Share,
    by_target: Mutex<HashMap<TargetId, Share>>,
    in_use: Mutex<HashMap<BodyKey, Weak<OnceCell<Charged>>>>,
}

/// One delivery's hold on its bodies.
pub(super) struct Loaded {
    bodies: Arc<OnceCell<Charged>>,
    _of_target: Option<OwnedSemaphorePermit>,
}

/// Bodies, and the memory that they were given.
struct Charged {
    payloads: Vec<Payload>,
    _of_share: OwnedSemaphorePermit,
    _of_budget: MemoryReservation,
}

/// A part of the memory, which is waited for in the order of asking.
#[derive(Clone)]
struct Share {
    kibibytes: Arc<Semaphore>,
    size: u32,
}

impl OutgoingBodies {
    pub fn new(memory: MemoryBudget) -> Self {
        Self {
            small: Share::new(&memory, SMALL_SHARE),
            large: Share::new(&memory, LARGE_SHARE),
            memory,
            by_target: Mutex::default(),
            in_use: Mutex::default(),
        }
    }

    /// Waits until there is memory for the bodies of `content`, and reads them if no other
    /// delivery has.
    pub async fn load(
        &self,
        store: &Store,
        target: TargetId,
        form: BodyForm,
        content: &mut Content,
    ) -> Result<Loaded, StoreError> {
        let stored: usize = content
            .segments
            .iter()
            .map(|segment| segment.stored_size)
            .sum();
        let plain: usize = content.segments.iter().map(|segment| segment.size).sum();
        // Packed bodies keep their zlib beside its BASE64. For plain ones it is needed only briefly.
        let (kept, passing) = match form {
            BodyForm::Plain => (plain, stored),
            BodyForm::Packed => (stored + stored / 5 * 7, 0),
        };

        let small_bodies = content.bodies.take();
        let (share, of_target) = match small_bodies {
            Some(_) => (&self.small, None),
            None => (&self.large, Some(self.share_of(target).take(kept).await)),
        };

        let read = async || {
            let mut of_share = share.take(kept + passing).await;
            let mut of_budget = self.reserve(kept + passing).await;
            let payloads = match small_bodies {
                Some(payloads) => payloads,
                None => store.bodies(content.segments.clone()).await?,
            };

            let payloads = cpu_pool::run_if_large(plain, move || in_form(payloads, form)).await;
            of_budget.shrink_to(kept);
            drop(of_share.split(of_share.num_permits().saturating_sub(kept.div_ceil(1024))));
            Ok::<_, StoreError>(Charged {
                payloads,
                _of_share: of_share,
                _of_budget: of_budget,
            })
        };
        let bodies = self.shared_cell((content.segments.clone(), form));
        bodies.get_or_try_init(read).await?;

        Ok(Loaded {
            bodies,
            _of_target: of_target,
        })
    }

    fn share_of(&self, target: TargetId) -> Share {
        let mut shares = self.by_target.lock();
        let share = shares
            .entry(target)
            .or_insert_with(|| Share::new(&self.memory, TARGET_SHARE));
        share.clone()
    }

    fn shared_cell(&self, key: BodyKey) -> Arc<OnceCell<Charged>> {
        let mut in_use = self.in_use.lock();
        if let Some(cell) = in_use.get(&key).and_then(Weak::upgrade) {
            return cell;
        }

        // Sweeping only when the map is full keeps its cost constant for each body.
        if in_use.len() == in_use.capacity() {
            in_use.retain(|_, cell| cell.strong_count() > 0);
        }
        let cell = Arc::default();
        in_use.insert(key, Arc::downgrade(&cell));
        cell
    }

    /// Waits for room that no upload has been promised. A body that was accepted must go out, so
    /// one that is too large for today's limit counts as most of it.
    async fn reserve(&self, bytes: usize) -> MemoryReservation {
        let bytes = bytes.min(self.memory.limit() / 4 * 3);
        let mut reservation = self.memory.reservation();
        loop {
            if let Some(_promise) = self.memory.promise(bytes)
                && reservation.grow(bytes).is_ok()
            {
                return reservation;
            }
            tokio::time::sleep(MEMORY_POLL).await;
        }
    }
}

impl Loaded {
    pub fn payloads(&self) -> &[Payload] {
        self.bodies.get().map_or(&[], |charged| &charged.payloads)
    }
}

impl Share {
    fn new(memory: &MemoryBudget, sixteenths: usize) -> Self {
        let size = (memory.limit() / 16 * sixteenths / 1024).clamp(1, 1 << 28);
        Self {
            kibibytes: Semaphore::new(size).into(),
            size: size as u32,
        }
    }

    /// A body that is larger than the share takes all of it.
    async fn take(&self, bytes: usize) -> OwnedSemaphorePermit {
        let kibibytes = u32::try_from(bytes.div_ceil(1024)).unwrap_or(u32::MAX);
        loop {
            let turn = (self.kibibytes.clone()).acquire_many_owned(kibibytes.min(self.size));
            if let Ok(permit) = tokio::time::timeout(TURN, turn).await {
                return permit.expect("the semaphore is never closed");
            }
        }
    }
}

fn in_form(payloads: Vec<Payload>, form: BodyForm) -> Vec<Payload> {
    let convert = match form {
        BodyForm::Plain => Payload::unzipped,
        BodyForm::Packed => Payload::prepacked,
    };
    payloads.into_iter().map(convert).collect()
}
