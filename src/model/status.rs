//! The statuses of instances and contracts, and every transition that a person may ask for.
//!
//! ```text
//! New -> Started -> Working -> Done
//!           ^          |-----> Retry (then Started again, or Timeout past max_retries)
//!           |          '-----> Error
//! resubmit: Error, Timeout, Edited, Cancelled -> New       edit: Error, Timeout, Edited -> Edited
//! hold: New, Retry -> Hold      release: Hold -> New       cancel: whatever waits -> Cancelled
//! retry: Retry stays so, and is due at once
//! ```

use super::keywords;

keywords! {
    /// In the order of PeopleSoft's codes.
    pub enum Status {
        Error = "error",
        New = "new",
        Started = "started",
        Working = "working",
        Done = "done",
        Retry = "retry",
        Timeout = "timeout",
        Edited = "edited",
        Cancelled = "cancelled",
        Hold = "hold",
    }
}

keywords! {
    /// The three things that have a status. Each has its own table and its own dispatcher.
    pub enum Kind {
        Instance = "instance",
        Publication = "publication",
        Subscription = "subscription",
    }
}

keywords! {
    pub enum Action {
        Resubmit = "resubmit",
        Cancel = "cancel",
        Hold = "hold",
        Release = "release",
        Edit = "edit",
        Retry = "retry",
    }
}

impl Status {
    pub fn code(self) -> i64 {
        self as i64
    }

    pub fn from_code(code: i64) -> Option<Self> {
        Self::ALL.get(usize::try_from(code).ok()?).copied()
    }

    /// Its XLATLONGNAME.
    pub fn label(self) -> &'static str {
        [
            "Error",
            "New",
            "Started",
            "Working",
            "Done",
            "Retry",
            "Timeout",
            "Edited",
            "Cancelled",
            "Hold",
        ][self as usize]
    }

    /// Its STATUSSTRING.
    pub fn in_tables(self) -> &'static str {
        [
            "ERROR", "NEW", "START", "WRKNG", "DONE", "RETRY", "TIME", "EDIT", "CNCLD", "HOLD",
        ][self as usize]
    }

    /// Later items of its lane may pass it.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Done | Self::Cancelled)
    }

    /// It stays, and holds up its lane, until somebody acts.
    pub fn is_blocked(self) -> bool {
        matches!(
            self,
            Self::Error | Self::Timeout | Self::Edited | Self::Hold
        )
    }

    pub fn after(self, action: Action) -> Option<Self> {
        use Status::*;
        match (action, self) {
            (Action::Resubmit, Error | Timeout | Edited | Cancelled) | (Action::Release, Hold) => {
                Some(New)
            }
            (Action::Edit, Error | Timeout | Edited) => Some(Edited),
            (Action::Retry, Retry) => Some(Retry),
            (Action::Hold, New | Retry) => Some(Hold),
            (Action::Cancel, Error | New | Retry | Timeout | Edited | Hold) => Some(Cancelled),
            _ => None,
        }
    }

    pub fn actions(self) -> Vec<Action> {
        Action::ALL
            .iter()
            .copied()
            .filter(|action| self.after(*action).is_some())
            .collect()
    }
}

impl Kind {
    pub fn dispatcher(self) -> &'static str {
        ["PSBRKDSP", "PSPUBDSP", "PSSUBDSP"][self as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_status_has_its_code_and_its_actions() {
        let row = |status: &Status| {
            format!(
                "{} {}: {}",
                status.code(),
                status.in_tables(),
                crate::model::list(status.actions())
            )
        };
        let expected = [
            "0 ERROR: resubmit, cancel, edit",
            "1 NEW: cancel, hold",
            "2 START: ",
            "3 WRKNG: ",
            "4 DONE: ",
            "5 RETRY: cancel, hold, retry",
            "6 TIME: resubmit, cancel, edit",
            "7 EDIT: resubmit, cancel, edit",
            "8 CNCLD: resubmit",
            "9 HOLD: cancel, release",
        ];
        assert_eq!(Status::ALL.iter().map(row).collect::<Vec<_>>(), expected);
    }
}
