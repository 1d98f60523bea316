//! Whether requests started on time, and so whether the figures are the server's or the generator's.

use std::time::Duration;

use super::report::millis;
use super::tally::Sample;

/// A start this far behind its schedule counts as late.
const LATE_AFTER: Duration = Duration::from_millis(10);
/// The share of their time above which the generator's threads are the bottleneck.
const SATURATED: f64 = 0.9;
/// A server whose own time for a request has grown by more than this factor is under strain.
const STRAINED: f64 = 1.5;

/// Where the requests of one schedule spent their time.
#[derive(Clone, Copy, Default)]
pub(super) struct Starts {
    count: u64,
    late_with_a_free_connection: u64,
    late_for_want_of_a_connection: u64,
    total_delay: Duration,
    total_latency: Duration,
    /// The time that the server took over those that were late for want of a connection.
    server_time_of_queued: Duration,
}

impl Starts {
    pub fn record(&mut self, sample: &Sample) {
        self.count += 1;
        self.total_delay += sample.start_delay;
        self.total_latency += sample.latency;

        if sample.start_delay > LATE_AFTER {
            if sample.had_to_queue {
                self.late_for_want_of_a_connection += 1;
                self.server_time_of_queued += sample.latency - sample.start_delay;
            } else {
                self.late_with_a_free_connection += 1;
            }
        }
    }

    /// Says so if the figures may be the generator's, and not the server's.
    pub fn bottleneck(&self, utilisation: f64, unsent: u64) -> Option<String> {
        if utilisation > SATURATED {
            let busy = utilisation.min(1.0) * 100.0;
            return Some(format!(
                "The generator was the bottleneck: its threads were busy {busy:.0}% of the time. \
                 Give it more cores, or run several."
            ));
        }

        let queued = self.percent(self.late_for_want_of_a_connection);
        if queued > 1 || unsent > 0 {
            return Some(format!(
                "{queued}% of the requests waited for a free connection, and that wait is in the \
                 latency. Try more --connections: if no more are accepted a second, the server is \
                 the limit."
            ));
        }

        let late = self.percent(self.late_with_a_free_connection);
        if late > 1 {
            return Some(format!(
                "The generator was the bottleneck: it started {late}% of the requests late, \
                 with a connection free."
            ));
        }
        None
    }

    /// Says so if the connections ran out because the server had slowed down.
    pub fn saturation(&self, utilisation: f64) -> Option<String> {
        let queued = self.late_for_want_of_a_connection;
        let percent = self.percent(queued);
        if utilisation > SATURATED || percent <= 1 || queued == self.count {
            return None;
        }

        let mean_ms = |total: Duration, count: u64| total.as_secs_f64() * 1000.0 / count as f64;
        let of_others = self.total_latency - self.total_delay - self.server_time_of_queued;
        let before = mean_ms(of_others, self.count - queued);
        let after = mean_ms(self.server_time_of_queued, queued);
        (after > before * STRAINED).then(|| {
            format!(
                "The server fell behind: its mean time for a reply rose from {} to {}. So \
                 {percent}% of the requests waited to be sent, and that wait is in the latency.",
                millis(before),
                millis(after)
            )
        })
    }

    /// Whether the generator, and not the server, added the time by which these requests were
    /// slower than those of a schedule `at_ease`.
    ///
    /// A saturated server fills every connection too, but then its own time has grown.
    pub fn is_generators_fault(&self, utilisation: f64, at_ease: &Self) -> bool {
        let (now, before) = (self.mean_server_time(), at_ease.mean_server_time());
        let is_server_at_ease = now <= before * STRAINED;
        utilisation > SATURATED || (is_server_at_ease && self.mean(self.total_delay) > now - before)
    }

    fn percent(&self, count: u64) -> u64 {
        count * 100 / self.count.max(1)
    }

    fn mean_server_time(&self) -> f64 {
        self.mean(self.total_latency - self.total_delay)
    }

    fn mean(&self, total: Duration) -> f64 {
        total.as_secs_f64() / self.count.max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One request that waited in the generator, and then for the server.
    fn starts(delay_ms: u64, server_ms: u64) -> Starts {
        Starts {
            count: 1,
            total_delay: Duration::from_millis(delay_ms),
            total_latency: Duration::from_millis(delay_ms + server_ms),
            ..Starts::default()
        }
    }

    #[test]
    fn a_wait_for_connections_is_the_servers_fault_only_if_it_slowed_down() {
        for (server_ms, is_its_fault) in [(300, true), (110, false)] {
            let one_prompt_and_one_queued = Starts {
                count: 2,
                late_for_want_of_a_connection: 1,
                server_time_of_queued: Duration::from_millis(server_ms),
                ..starts(500, 100 + server_ms)
            };
            let note = one_prompt_and_one_queued.saturation(0.1);
            assert_eq!(note.is_some(), is_its_fault, "{server_ms}");
        }
    }

    #[test]
    fn the_generator_is_at_fault_only_if_the_server_was_at_ease_or_its_own_threads_were_full() {
        for (delay_ms, server_ms, utilisation, is_its_fault) in [
            (300, 21, 0.1, true),
            (300, 160, 0.1, false),
            (1, 28, 0.1, false),
            (300, 160, 0.95, true),
        ] {
            let blamed =
                starts(delay_ms, server_ms).is_generators_fault(utilisation, &starts(0, 20));
            assert_eq!(blamed, is_its_fault, "{delay_ms} {server_ms} {utilisation}");
        }
    }
}
