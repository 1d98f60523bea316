use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::model::printable;

/// A flood of refusals must neither fill a disk nor slow the senders that are right.
const LINES_PER_SECOND: u64 = 200;

/// The start of the current second, and the refusals in it.
#[derive(Default)]
pub(super) struct RefusalLog(Mutex<Option<(Instant, u64)>>);

impl RefusalLog {
    pub fn write(&self, line: impl FnOnce() -> String) {
        let count = {
            let mut window = self.0.lock();
            let (start, count) = window
                .filter(|(start, _)| start.elapsed() < Duration::from_secs(1))
                .unwrap_or((Instant::now(), 0));
            *window = Some((start, count + 1));
            count
        };
        if count < LINES_PER_SECOND {
            tracing::warn!("{}", printable(&line()));
        } else if count == LINES_PER_SECOND {
            tracing::warn!(
                "more than {LINES_PER_SECOND} refusals in one second: the rest of them are only in the journal and the metrics"
            );
        }
    }
}
