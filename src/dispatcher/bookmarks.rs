//! Where each unfinished split stands, so that a retry starts at the piece that failed.
//!
//! A bookmark only saves repeats. It is kept in memory, and without one a try starts from the
//! first piece, under the same ids.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::broker::{ConfigSnapshot, Progress};
use crate::model::TransactionId;
use crate::store::{Content, StoredSegment};

/// Those of contracts that were cancelled stay behind, so all are forgotten at this many.
const MAX_BOOKMARKS: usize = 10_000;

/// By contract.
#[derive(Default)]
pub(super) struct Bookmarks(Mutex<HashMap<TransactionId, Bookmark>>);

/// What the pieces are made from. After an edit or a reload they may be others.
#[derive(Clone)]
pub(super) struct Source {
    snapshot: Weak<ConfigSnapshot>,
    segments: Vec<StoredSegment>,
}

struct Bookmark {
    source: Source,
    progress: Progress,
    has_moved: bool,
}

impl Bookmarks {
    pub fn find(&self, contract: TransactionId, source: &Source) -> Progress {
        let bookmarks = self.0.lock();
        let bookmark = bookmarks.get(&contract).filter(|it| it.source == *source);
        bookmark.map(|it| it.progress.clone()).unwrap_or_default()
    }

    pub fn set(&self, contract: TransactionId, source: &Source, progress: &Progress) {
        let mut bookmarks = self.0.lock();
        if bookmarks.len() >= MAX_BOOKMARKS {
            bookmarks.clear();
        }

        let bookmark = Bookmark {
            source: source.clone(),
            progress: progress.clone(),
            has_moved: true,
        };
        bookmarks.insert(contract, bookmark);
    }

    /// Whether a piece was delivered since this was last asked.
    pub fn take_moved(&self, contract: TransactionId) -> bool {
        let mut bookmarks = self.0.lock();
        let bookmark = bookmarks.get_mut(&contract);
        bookmark.is_some_and(|bookmark| std::mem::take(&mut bookmark.has_moved))
    }

    pub fn remove(&self, contract: TransactionId) {
        self.0.lock().remove(&contract);
    }
}

impl Source {
    pub fn new(snapshot: &Arc<ConfigSnapshot>, content: &Content) -> Self {
        Self {
            snapshot: Arc::downgrade(snapshot),
            segments: content.segments.clone(),
        }
    }
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.snapshot.ptr_eq(&other.snapshot) && self.segments == other.segments
    }
}
