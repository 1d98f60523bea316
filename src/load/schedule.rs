//! When each request is due.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

/// Requests that are this late at the end of a timed run are given up, and reported as unsent.
const OVERTIME: Duration = Duration::from_secs(1);
const LONGEST_NAP: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug)]
pub enum Pace {
    /// Each connection sends again as soon as it has its reply.
    FlatOut,
    /// Requests a second, changing evenly over the duration.
    Rate { first: f64, last: f64 },
}

/// At least one of `duration` and `count` is given. A ramp has a duration.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub pace: Pace,
    pub duration: Option<Duration>,
    pub count: Option<u64>,
}

pub(super) struct Tickets {
    schedule: Schedule,
    started: Instant,
    taken: AtomicU64,
    /// One permit for each request that is due and not yet taken.
    due: Semaphore,
}

pub(super) struct Ticket {
    pub number: u64,
    /// Latency counts from here, so a slow reply cannot hide the requests that queued behind it.
    pub due: Instant,
    /// No connection was free when it became due.
    pub had_to_queue: bool,
}

impl Schedule {
    /// The first rate, and its change each second.
    fn slope(&self) -> Option<(f64, f64)> {
        let Pace::Rate { first, last } = self.pace else {
            return None;
        };
        Some((
            first,
            self.duration
                .map_or(0.0, |duration| (last - first) / duration.as_secs_f64()),
        ))
    }

    fn total(&self) -> u64 {
        let by_time = self
            .slope()
            .zip(self.duration)
            .map(|((first, slope), duration)| {
                (duration.as_secs_f64() * (first + slope * duration.as_secs_f64() / 2.0)).round()
                    as u64
            });
        by_time
            .into_iter()
            .chain(self.count)
            .min()
            .unwrap_or(u64::MAX)
    }

    /// Solves `first t + slope t² / 2 = number`, in the form that also holds for no slope.
    fn offset(&self, number: u64) -> Duration {
        let Some((first, slope)) = self.slope().filter(|_| number > 0) else {
            return Duration::ZERO;
        };
        Duration::try_from_secs_f64(
            2.0 * number as f64
                / (first
                    + (first * first + 2.0 * slope * number as f64)
                        .max(0.0)
                        .sqrt()),
        )
        .unwrap_or_default()
    }

    pub(super) fn start(self, started: Instant) -> Arc<Tickets> {
        let tickets = Arc::new(Tickets {
            schedule: self,
            started,
            taken: 0.into(),
            due: Semaphore::new(0),
        });
        if self.slope().is_some() {
            // The runtime's timers tick once a millisecond, which would be added to every latency.
            let pacer = tickets.clone();
            std::thread::spawn(move || pacer.pace());
        }
        tickets
    }
}

impl Tickets {
    fn pace(&self) {
        let (total, mut released) = (self.schedule.total(), 0);
        while released < total && !self.due.is_closed() {
            let now = self.started.elapsed();
            let count = (released..total)
                .take(100_000)
                .take_while(|number| self.schedule.offset(*number) <= now)
                .count();
            self.due.add_permits(count);
            released += count as u64;
            std::thread::sleep(
                self.schedule
                    .offset(released.min(total - 1))
                    .saturating_sub(now)
                    .min(LONGEST_NAP),
            );
        }
    }

    /// `None` when the run is over.
    pub async fn next(&self) -> Option<Ticket> {
        let (is_paced, total) = (self.schedule.slope().is_some(), self.schedule.total());
        let had_to_queue = self.due.available_permits() > 0;
        if is_paced && total > 0 {
            self.due.acquire().await.ok()?.forget();
        }
        let now = Instant::now();
        let is_late = self.schedule.duration.is_some_and(|duration| {
            now >= self.started + duration + if is_paced { OVERTIME } else { Duration::ZERO }
        });
        let number = self
            .taken
            .fetch_update(Relaxed, Relaxed, |taken| {
                (taken < total && !is_late).then_some(taken + 1)
            })
            .ok();
        if number.is_none_or(|number| number + 1 == total) {
            self.close();
        }
        number.map(|number| Ticket {
            number,
            due: if is_paced {
                self.started + self.schedule.offset(number)
            } else {
                now
            },
            had_to_queue,
        })
    }

    pub fn unsent(&self) -> u64 {
        if self.schedule.slope().is_some() {
            self.schedule.total() - self.taken.load(Relaxed)
        } else {
            0
        }
    }

    pub fn close(&self) {
        self.due.close();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ramp_sends_the_area_under_its_rate() {
        let over_ten_seconds = |first, last| Schedule {
            pace: Pace::Rate { first, last },
            duration: Some(Duration::from_secs(10)),
            count: None,
        };
        let cases = [
            (100.0, 100.0, 1000, 500),
            (0.0, 200.0, 1000, 250),
            (300.0, 100.0, 2000, 1250),
        ];
        for (first, last, total, by_half_time) in cases {
            let schedule = over_ten_seconds(first, last);
            assert_eq!(
                (schedule.total(), schedule.offset(by_half_time).as_millis()),
                (total, 5000)
            );
        }
    }
}
