//! When each request is due.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

/// Requests that are this late at the end of a timed run are given up, and reported as unsent.
const OVERTIME: Duration = Duration::from_secs(1);
/// The pacing thread notices the end of a run within this time.
const MAX_PACER_SLEEP: Duration = Duration::from_millis(50);
const MAX_RELEASED_AT_ONCE: usize = 100_000;

/// How fast requests are sent.
#[derive(Clone, Copy, Debug)]
pub enum Pace {
    /// Each connection sends again as soon as it has its reply.
    FlatOut,
    /// Requests a second, changing evenly over the duration.
    Rate { first: f64, last: f64 },
}

/// A pace, and when to stop. At least one of `duration` and `count` is given, and a ramp has a
/// duration.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub pace: Pace,
    pub duration: Option<Duration>,
    pub count: Option<u64>,
}

/// A running schedule, from which the connections take their turns.
pub(super) struct Tickets {
    /// `None` when flat out.
    ramp: Option<Ramp>,
    total: u64,
    started: Instant,
    /// No ticket is given out from this time on.
    deadline: Option<Instant>,
    taken: AtomicU64,
    /// One permit for each request that is due and not yet taken.
    due: Semaphore,
}

/// The turn of one request.
pub(super) struct Ticket {
    pub number: u64,
    /// Latency counts from here, so a slow reply cannot hide the requests that queued behind it.
    pub due: Instant,
    /// No connection was free when it became due.
    pub had_to_queue: bool,
}

/// A rate that changes evenly. A fixed rate has a slope of 0.
#[derive(Clone, Copy)]
struct Ramp {
    first: f64,
    /// The change of the rate in a second.
    slope: f64,
}

impl Schedule {
    pub(super) fn start(self, started: Instant) -> Arc<Tickets> {
        let ramp = self.ramp();
        let overtime = ramp.map_or(Duration::ZERO, |_| OVERTIME);
        let tickets = Arc::new(Tickets {
            ramp,
            total: self.total(),
            started,
            deadline: self.duration.map(|duration| started + duration + overtime),
            taken: AtomicU64::new(0),
            due: Semaphore::new(0),
        });

        if let Some(ramp) = ramp {
            // The runtime's timers tick once a millisecond, which would be added to every latency.
            let pacer = tickets.clone();
            std::thread::spawn(move || pacer.release_on_time(ramp));
        }
        tickets
    }

    fn ramp(&self) -> Option<Ramp> {
        let Pace::Rate { first, last } = self.pace else {
            return None;
        };
        let slope = self
            .duration
            .map_or(0.0, |duration| (last - first) / duration.as_secs_f64());
        Some(Ramp { first, slope })
    }

    /// How many requests the run has at most.
    fn total(&self) -> u64 {
        let by_count = self.count.unwrap_or(u64::MAX);
        match (self.ramp(), self.duration) {
            (Some(ramp), Some(duration)) => ramp.requests_within(duration).min(by_count),
            _ => by_count,
        }
    }
}

impl Tickets {
    /// Waits for the next request to be due. `None` when the run is over.
    pub async fn next(&self) -> Option<Ticket> {
        let had_to_queue = self.due.available_permits() > 0;
        if self.ramp.is_some() && self.total > 0 {
            self.due.acquire().await.ok()?.forget();
        }

        let now = Instant::now();
        let is_past_deadline = self.deadline.is_some_and(|deadline| now >= deadline);
        let taken = self.taken.fetch_update(Relaxed, Relaxed, |taken| {
            (taken < self.total && !is_past_deadline).then_some(taken + 1)
        });
        let Ok(number) = taken else {
            self.close();
            return None;
        };
        if number + 1 == self.total {
            self.close();
        }

        let due = match self.ramp {
            Some(ramp) => self.started + ramp.due_after(number),
            None => now,
        };
        Some(Ticket {
            number,
            due,
            had_to_queue,
        })
    }

    /// How many requests were scheduled, and never taken.
    pub fn unsent(&self) -> u64 {
        match self.ramp {
            Some(_) => self.total - self.taken.load(Relaxed),
            None => 0,
        }
    }

    /// Wakes the connections that wait for a ticket, and ends the pacing thread.
    pub fn close(&self) {
        self.due.close();
    }

    fn release_on_time(&self, ramp: Ramp) {
        let mut released = 0;
        while released < self.total && !self.due.is_closed() {
            let now = self.started.elapsed();
            let newly_due = (released..self.total)
                .take(MAX_RELEASED_AT_ONCE)
                .take_while(|number| ramp.due_after(*number) <= now)
                .count();
            self.due.add_permits(newly_due);
            released += newly_due as u64;

            let next_due = ramp.due_after(released.min(self.total - 1));
            std::thread::sleep(next_due.saturating_sub(now).min(MAX_PACER_SLEEP));
        }
    }
}

impl Ramp {
    fn requests_within(self, duration: Duration) -> u64 {
        let seconds = duration.as_secs_f64();
        let mean_rate = self.first + self.slope * seconds / 2.0;
        (seconds * mean_rate).round() as u64
    }

    /// Solves `first t + slope t² / 2 = number`, in the form that also holds for no slope.
    fn due_after(self, number: u64) -> Duration {
        if number == 0 {
            return Duration::ZERO;
        }

        let number = number as f64;
        let discriminant = self.first * self.first + 2.0 * self.slope * number;
        let seconds = 2.0 * number / (self.first + discriminant.max(0.0).sqrt());
        Duration::try_from_secs_f64(seconds).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ramp_sends_the_area_under_its_rate() {
        let cases = [
            (100.0, 100.0, 1000, 500),
            (0.0, 200.0, 1000, 250),
            (300.0, 100.0, 2000, 1250),
        ];
        for (first, last, total, by_half_time) in cases {
            let schedule = Schedule {
                pace: Pace::Rate { first, last },
                duration: Some(Duration::from_secs(10)),
                count: None,
            };
            let ramp = schedule.ramp().unwrap();

            assert_eq!(schedule.total(), total);
            assert_eq!(ramp.due_after(by_half_time).as_millis(), 5000);
        }
    }
}
