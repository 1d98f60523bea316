//! A run of a process. Nothing runs: its status follows from the clock.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::model::{MemoryReservation, keywords};

keywords! {
    /// Where a run stands.
    pub enum RunStatus {
        Queued = "Queued",
        Processing = "Processing",
        Hold = "Hold",
        Cancelled = "Cancelled",
        Success = "Success",
        SuccessWithWarning = "Success With Warning",
        NotSuccessful = "Not Successful",
        Error = "Error",
    }
}

keywords! {
    /// What a caller may ask of a run.
    pub(super) enum Update {
        Delete = "Deleted",
        Cancel = "Cancelled",
        Hold = "Hold",
        Restart = "Restart",
    }
}

/// A process that may be scheduled.
pub struct Process {
    pub name: String,
    /// A run is queued for the first half of this, and processing for the second.
    pub duration: Duration,
    pub ends: RunStatus,
}

/// One request to run a process.
pub(super) struct Run {
    pub instance: usize,
    pub process: Arc<Process>,
    /// What the caller said of it, by the names of an item's elements.
    pub details: Vec<(&'static str, String)>,
    pub requested: Timestamp,
    pub due: Timestamp,
    pub course: Course,
    pub _room: MemoryReservation,
}

/// What was last done with a run.
#[derive(Clone, Copy)]
pub(super) enum Course {
    QueuedAt(Timestamp),
    Held,
    CancelledAt(Timestamp),
}

impl RunStatus {
    /// Whether a run can come to this by itself.
    pub fn is_end(self) -> bool {
        !matches!(
            self,
            Self::Queued | Self::Processing | Self::Hold | Self::Cancelled
        )
    }
}

impl Run {
    pub fn status(&self, now: Timestamp) -> RunStatus {
        match self.course {
            Course::Held => RunStatus::Hold,
            Course::CancelledAt(_) => RunStatus::Cancelled,
            Course::QueuedAt(_) if self.ended(now).is_some() => self.process.ends,
            Course::QueuedAt(_) if self.began(now).is_some() => RunStatus::Processing,
            Course::QueuedAt(_) => RunStatus::Queued,
        }
    }

    pub fn began(&self, now: Timestamp) -> Option<Timestamp> {
        self.after(self.process.duration / 2, now)
    }

    pub fn ended(&self, now: Timestamp) -> Option<Timestamp> {
        match self.course {
            Course::CancelledAt(time) => Some(time),
            _ => self.after(self.process.duration, now),
        }
    }

    pub fn allows(&self, update: Update, now: Timestamp) -> bool {
        use RunStatus::{Cancelled, Error, Hold, NotSuccessful, Processing, Queued};

        let status = self.status(now);
        match update {
            Update::Hold => status == Queued,
            Update::Cancel => matches!(status, Queued | Processing | Hold),
            Update::Restart => matches!(status, Hold | Cancelled | Error | NotSuccessful),
            Update::Delete => status != Processing,
        }
    }

    /// The time that is `wait` after it was queued, once that has come.
    fn after(&self, wait: Duration, now: Timestamp) -> Option<Timestamp> {
        let Course::QueuedAt(queued) = self.course else {
            return None;
        };
        queued.checked_add(wait).ok().filter(|time| *time <= now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::MemoryBudget;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn failing_run() -> Run {
        let process = Process {
            name: "PAYCALC".into(),
            duration: Duration::from_secs(10),
            ends: RunStatus::Error,
        };
        Run {
            instance: 1,
            process: process.into(),
            details: Vec::new(),
            requested: at(0),
            due: at(0),
            course: Course::QueuedAt(at(0)),
            _room: MemoryBudget::unlimited().reservation(),
        }
    }

    #[test]
    fn a_run_is_queued_then_processing_then_at_its_end() {
        let statuses = [4, 5, 9, 10].map(|second| failing_run().status(at(second)).word());
        assert_eq!(statuses, ["Queued", "Processing", "Processing", "Error"]);
    }

    #[test]
    fn an_update_needs_the_right_status() {
        let allowed_at = |second| {
            let all = Update::ALL.iter().copied();
            Vec::from_iter(all.filter(|update| failing_run().allows(*update, at(second))))
        };
        assert_eq!(
            allowed_at(0),
            [Update::Delete, Update::Cancel, Update::Hold]
        );
        assert_eq!(allowed_at(5), [Update::Cancel]);
        assert_eq!(allowed_at(10), [Update::Delete, Update::Restart]);
    }
}
