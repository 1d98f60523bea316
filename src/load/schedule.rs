//! When each request is due.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use super::stages::{Stage, Stages};

/// Requests that are this late at the end of a timed run are given up, and reported as unsent.
const OVERTIME: Duration = Duration::from_secs(1);
/// The pacing thread notices the end of a run within this time.
const MAX_PACER_SLEEP: Duration = Duration::from_millis(50);
const MAX_RELEASED_AT_ONCE: usize = 100_000;

/// How fast requests are sent.
#[derive(Clone, Debug)]
pub enum Pace {
    /// Each connection sends again as soon as it has its reply.
    FlatOut,
    /// Requests a second, changing evenly over the duration.
    Rate { first: f64, last: f64 },
    /// Each stage gets its own figures.
    Stages(Stages),
}

/// A pace, and when to stop. Stages have neither `duration` nor `count`. Any other pace has at
/// least one, and a ramp has a duration.
#[derive(Clone, Debug)]
pub struct Schedule {
    pub pace: Pace,
    pub duration: Option<Duration>,
    pub count: Option<u64>,
}

/// A running schedule, from which the connections take their turns.
pub(super) struct Tickets {
    /// In order, and empty when flat out.
    ramps: Vec<Ramp>,
    total: u64,
    /// How many requests earlier schedules of the run have had.
    first_number: u64,
    started: Instant,
    /// No request is due from this time on.
    end: Option<Instant>,
    /// No ticket is given out from this time on.
    deadline: Option<Instant>,
    given_up: OnceLock<Instant>,
    taken: AtomicU64,
    /// One permit for each request that is due and not yet taken.
    due: Semaphore,
}

/// The turn of one request.
pub(super) struct Ticket {
    /// Counted from 0 through the whole run.
    pub number: u64,
    /// The index of the stage in which it is due.
    pub stage: usize,
    /// Latency counts from here, so a slow reply cannot hide the requests that queued behind it.
    pub due: Instant,
    /// No connection was free when it became due.
    pub had_to_queue: bool,
}

/// A part of a schedule whose rate changes evenly. A fixed rate has a slope of 0.
#[derive(Clone, Copy)]
struct Ramp {
    /// Since the schedule's start.
    start: Duration,
    requests_before: u64,
    first: f64,
    /// The change of the rate in a second.
    slope: f64,
}

impl Schedule {
    pub fn of_stages(stages: Stages) -> Self {
        Self {
            pace: Pace::Stages(stages),
            duration: None,
            count: None,
        }
    }

    pub(super) fn stages(&self) -> &[Stage] {
        match &self.pace {
            Pace::Stages(stages) => &stages.0,
            _ => &[],
        }
    }

    pub(super) fn start(&self, started: Instant, first_number: u64) -> Arc<Tickets> {
        let tickets = Arc::new(self.tickets(started, first_number));
        if tickets.is_paced() {
            // The runtime's timers tick once a millisecond, which would be added to every latency.
            let pacer = tickets.clone();
            std::thread::spawn(move || pacer.release_on_time());
        }
        tickets
    }

    fn tickets(&self, started: Instant, first_number: u64) -> Tickets {
        let (ramps, duration, requests) = match (&self.pace, self.duration) {
            (Pace::FlatOut, duration) => (Vec::new(), duration, u64::MAX),
            (&Pace::Rate { first, .. }, None) => (vec![Ramp::endless(first)], None, u64::MAX),
            (&Pace::Rate { first, last }, Some(duration)) => lay_out(&[Stage {
                first,
                last,
                duration,
            }]),
            (Pace::Stages(stages), _) => lay_out(&stages.0),
        };

        let end = duration.map(|duration| started + duration);
        let overtime = ramps.first().map_or(Duration::ZERO, |_| OVERTIME);
        Tickets {
            ramps,
            total: requests.min(self.count.unwrap_or(u64::MAX)),
            first_number,
            started,
            end,
            deadline: end.map(|end| end + overtime),
            given_up: OnceLock::new(),
            taken: AtomicU64::new(0),
            due: Semaphore::new(0),
        }
    }
}

/// Puts stages end to end. Also returns how long they take, and how many requests they have.
fn lay_out(stages: &[Stage]) -> (Vec<Ramp>, Option<Duration>, u64) {
    let mut ramps = Vec::new();
    let mut start = Duration::ZERO;
    let mut requests_before = 0_u64;

    for stage in stages {
        ramps.push(Ramp {
            start,
            requests_before,
            first: stage.first,
            slope: (stage.last - stage.first) / stage.duration.as_secs_f64(),
        });
        start += stage.duration;
        requests_before = requests_before.saturating_add(stage.requests());
    }
    (ramps, Some(start), requests_before)
}

impl Tickets {
    /// Waits for the next request to be due. `None` when the schedule is over.
    pub async fn next(&self) -> Option<Ticket> {
        let had_to_queue = self.due.available_permits() > 0;
        if self.is_paced() && self.total > 0 {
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

        let (stage, due) = if self.is_paced() {
            let (stage, due_after) = self.place_of(number);
            (stage, self.started + due_after)
        } else {
            (0, now)
        };
        Some(Ticket {
            number: self.first_number + number,
            stage,
            due,
            had_to_queue,
        })
    }

    pub fn started(&self) -> Instant {
        self.started
    }

    /// How many requests the schedule has at most.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The number with which the run's next schedule starts.
    pub fn next_number(&self) -> u64 {
        self.first_number + self.taken.load(Relaxed)
    }

    /// The rate that is asked for at this time. `None` when flat out.
    pub fn rate_at(&self, time: Instant) -> Option<f64> {
        let since_start = time.saturating_duration_since(self.started);
        let ramp = self.ramps.iter().rfind(|it| it.start <= since_start)?;

        let end = self.given_up().into_iter().chain(self.end).min();
        if time < self.started || end.is_some_and(|end| time >= end) {
            return Some(0.0);
        }
        Some(ramp.first + ramp.slope * (since_start - ramp.start).as_secs_f64())
    }

    /// How many requests were scheduled and never taken, unless the schedule was given up.
    pub fn unsent(&self) -> u64 {
        if self.is_paced() && self.given_up().is_none() {
            self.total - self.taken.load(Relaxed)
        } else {
            0
        }
    }

    /// Ends a paced schedule early. Requests that are under way go on.
    pub fn give_up(&self) {
        self.given_up.get_or_init(Instant::now);
        self.close();
    }

    pub fn given_up(&self) -> Option<Instant> {
        self.given_up.get().copied()
    }

    /// Wakes the connections that wait for a ticket, and ends the pacing thread.
    pub fn close(&self) {
        self.due.close();
    }

    fn is_paced(&self) -> bool {
        !self.ramps.is_empty()
    }

    /// The index of a request's ramp, and how long after the schedule's start it is due.
    fn place_of(&self, number: u64) -> (usize, Duration) {
        let begun = |ramp: &Ramp| ramp.requests_before <= number;
        let index = self.ramps.partition_point(begun) - 1;
        let ramp = self.ramps[index];
        let due_after = ramp.start + ramp.due_after(number - ramp.requests_before);
        (index, due_after)
    }

    fn release_on_time(&self) {
        let due_after = |number| self.place_of(number).1;
        let mut released = 0;
        while released < self.total && !self.due.is_closed() {
            let now = self.started.elapsed();
            let newly_due = (released..self.total)
                .take(MAX_RELEASED_AT_ONCE)
                .take_while(|number| due_after(*number) <= now)
                .count();
            self.due.add_permits(newly_due);
            released += newly_due as u64;

            let next_due = due_after(released.min(self.total - 1));
            std::thread::sleep(next_due.saturating_sub(now).min(MAX_PACER_SLEEP));
        }
    }
}

impl Ramp {
    fn endless(rate: f64) -> Self {
        Self {
            start: Duration::ZERO,
            requests_before: 0,
            first: rate,
            slope: 0.0,
        }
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
            let tickets = schedule.tickets(Instant::now(), 0);

            assert_eq!(tickets.total(), total);
            assert_eq!(tickets.place_of(by_half_time).1.as_millis(), 5000);
        }
    }

    fn hold_pause_and_ramp() -> Tickets {
        let stages = "10:2s,0:3s,0-200:10s".parse().unwrap();
        Schedule::of_stages(stages).tickets(Instant::now(), 0)
    }

    #[test]
    fn each_request_is_due_in_its_stage_and_none_in_a_pause() {
        let tickets = hold_pause_and_ramp();

        let places = [0, 10, 20, 270].map(|number| {
            let (stage, due_after) = tickets.place_of(number);
            (stage, due_after.as_millis())
        });
        assert_eq!(places, [(0, 0), (0, 1000), (2, 5000), (2, 10_000)]);
        assert_eq!(tickets.total(), 1020);
    }

    #[test]
    fn the_rate_that_is_asked_for_follows_the_stages() {
        let tickets = hold_pause_and_ramp();

        let rates = [1, 3, 10, 16].map(|seconds| {
            let time = tickets.started() + Duration::from_secs(seconds);
            tickets.rate_at(time).unwrap()
        });
        assert_eq!(rates, [10.0, 0.0, 100.0, 0.0]);
    }
}
