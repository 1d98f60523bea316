//! The log lines of refused requests.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::model::printable;

/// A flood of refusals must neither fill a disk nor slow the senders that are right.
const MAX_LINES_PER_SECOND: u64 = 200;

/// Writes refusals to the log, up to a rate.
#[derive(Default)]
pub(super) struct RefusalLog(Mutex<Option<Window>>);

/// One second, and the refusals in it so far.
struct Window {
    start: Instant,
    count: u64,
}

impl RefusalLog {
    pub fn write(&self, line: impl FnOnce() -> String) {
        let count = self.count_one();
        if count <= MAX_LINES_PER_SECOND {
            tracing::warn!("{}", printable(&line()));
        } else if count == MAX_LINES_PER_SECOND + 1 {
            tracing::warn!(
                "more than {MAX_LINES_PER_SECOND} refusals in one second: the rest of them are \
                 only in the journal and the metrics"
            );
        }
    }

    fn count_one(&self) -> u64 {
        let mut window = self.0.lock();
        window.take_if(|window| window.start.elapsed() >= Duration::from_secs(1));

        let window = window.get_or_insert_with(|| Window {
            start: Instant::now(),
            count: 0,
        });
        window.count += 1;
        window.count
    }
}
