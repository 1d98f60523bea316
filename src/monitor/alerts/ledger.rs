//! Which problems each webhook knows of, and what it has yet to be told. It does no I/O.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::problems::{Problem, Subject};
use crate::model::{HumanDuration, TransactionId, keywords};

/// A problem must stay away this long to be over, or for a webhook's `after` if that is shorter.
/// A resubmit that fails again is then no new problem.
const MAX_CALM_TIME: Duration = Duration::from_secs(15);
/// For a webhook that is down. Past it, the oldest are dropped.
const MAX_UNSENT: usize = 1000;

keywords! {
    pub enum State {
        Firing = "firing",
        Resolved = "resolved",
    }
}

/// By the digest of the webhook's URL, which is itself a secret.
pub(super) type Ledger = BTreeMap<String, Account>;

/// One webhook's part of the ledger.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub(super) struct Account {
    open: Vec<Entry>,
    /// In the order in which they go out.
    pub unsent: VecDeque<Notice>,
}

/// A problem that has been seen, and is not over.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
struct Entry {
    subject: Subject,
    since: Timestamp,
    /// Set once it has fired.
    id: Option<TransactionId>,
    gone_since: Option<Timestamp>,
}

/// The body of one POST.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub(super) struct Notice {
    pub text: String,
    pub state: State,
    /// The same when it fires and when it is resolved.
    pub id: TransactionId,
    #[serde(flatten)]
    subject: Subject,
    since: Timestamp,
}

impl Account {
    /// `problems` are all that there are at `now`. `hub` is the local node's name.
    pub fn observe(&mut self, problems: &[Problem], after: Duration, now: Timestamp, hub: &str) {
        for problem in problems {
            if !self
                .open
                .iter()
                .any(|entry| entry.subject == problem.subject)
            {
                self.open.push(Entry {
                    subject: problem.subject.clone(),
                    since: now,
                    id: None,
                    gone_since: None,
                });
            }
        }

        let calm_time = after.min(MAX_CALM_TIME);
        self.open.retain_mut(|entry| {
            if let Some(problem) = problems.iter().find(|it| it.subject == entry.subject) {
                entry.gone_since = None;
                if entry.id.is_none() && entry.since + after <= now {
                    let id = *entry.id.insert(TransactionId::generate());
                    let text = format!("{hub}: {}", problem.text);
                    self.unsent.push_back(entry.notice(id, State::Firing, text));
                }
                return true;
            }

            let end = *entry.gone_since.get_or_insert(now);
            let is_over = end + calm_time <= now;
            if let Some(id) = entry.id.filter(|_| is_over) {
                let lasted = age_at(entry.since, end);
                let text = format!(
                    "{hub}: Resolved after {lasted}: {}.",
                    entry.subject.in_the_past()
                );
                self.unsent
                    .push_back(entry.notice(id, State::Resolved, text));
            }
            !is_over
        });
    }

    /// Takes out the oldest notices, where too many wait.
    pub fn take_excess(&mut self) -> Vec<Notice> {
        let excess = self.unsent.len().saturating_sub(MAX_UNSENT);
        self.unsent.drain(..excess).collect()
    }

    pub fn has_open_problems(&self) -> bool {
        !self.open.is_empty()
    }
}

impl Entry {
    fn notice(&self, id: TransactionId, state: State, text: String) -> Notice {
        Notice {
            text,
            state,
            id,
            subject: self.subject.clone(),
            since: self.since,
        }
    }
}

/// In whole seconds.
pub(super) fn age_at(start: Timestamp, end: Timestamp) -> HumanDuration {
    HumanDuration::seconds(end.duration_since(start).as_secs().try_into().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::super::problems::Trouble;
    use super::*;

    /// Looks once a second, with `after` at three. In `seen`, an x is a second with the problem.
    fn notices(seen: &str) -> Vec<(usize, State)> {
        let mut account = Account::default();
        let mut notices = Vec::new();
        for (second, mark) in seen.chars().enumerate() {
            let problem = Problem {
                subject: Subject::of_gateway(Trouble::Reload),
                text: String::new(),
            };
            let problems = Vec::from_iter((mark == 'x').then_some(problem));
            let now = Timestamp::UNIX_EPOCH + Duration::from_secs(second as u64);

            account.observe(&problems, Duration::from_secs(3), now, "HUB");
            notices.extend(
                account
                    .unsent
                    .drain(..)
                    .map(|notice| (second, notice.state)),
            );
        }
        notices
    }

    #[test]
    fn a_problem_fires_once_and_resolves_once() {
        assert_eq!(
            notices("xxxxxx......"),
            [(3, State::Firing), (9, State::Resolved)]
        );
    }

    #[test]
    fn the_oldest_notices_past_the_limit_are_handed_back() {
        let entry = Entry {
            subject: Subject::of_gateway(Trouble::Reload),
            since: Timestamp::UNIX_EPOCH,
            id: None,
            gone_since: None,
        };
        let notice = |number: usize| {
            entry.notice(TransactionId::generate(), State::Firing, number.to_string())
        };
        let mut account = Account::default();
        account.unsent.extend((0..=MAX_UNSENT).map(notice));

        let excess = account.take_excess();

        assert_eq!(Vec::from_iter(excess.iter().map(|it| &it.text)), ["0"]);
    }

    #[test]
    fn a_short_problem_is_not_told() {
        assert_eq!(notices("xx.....xx....."), []);
    }

    #[test]
    fn a_problem_that_comes_straight_back_is_the_same_one() {
        assert_eq!(notices("xxxx..xxxx..xxxx"), [(3, State::Firing)]);
    }
}
