//! Shows reloads of the config in `health` and among the actions.

use std::path::PathBuf;
use std::time::Duration;

use super::{Finding, Monitor, Side};

/// A store that hangs must not hold up the next reload.
const RECORD_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_MISTAKES_SHOWN: usize = 5;

impl Monitor {
    /// Learns that the config changed, and whether it was taken. The error has a mistake a line.
    pub async fn note_reload(&self, result: Result<(), String>) {
        let files = self.broker.snapshot().config.files.clone();
        let advice = result.err().map(|mistakes| advice(&mistakes, &files));
        self.refused_reload.lock().clone_from(&advice);

        let Some(store) = self.broker.store() else {
            return;
        };
        let detail = match advice {
            Some(advice) => format!("refused. {advice}"),
            None => "taken".into(),
        };
        let record = store.note_action("config".into(), "gateway".into(), "reload", detail);
        // The log has the reload in any case, and the store logs its own trouble.
        let _ = tokio::time::timeout(RECORD_TIMEOUT, record).await;
    }

    pub fn has_refused_reload(&self) -> bool {
        self.refused_reload.lock().is_some()
    }

    pub(super) fn reload_problem(&self) -> Option<Finding> {
        let advice = self.refused_reload.lock().clone()?;
        let explanation = format!(
            "The changed config was refused at its reload, and the old one stays in force. A \
             restart would fail. {advice}"
        );
        Some(Finding {
            side: Some(Side::Inward),
            ..Finding::new(explanation)
        })
    }
}

/// Says where the mistakes are. Their own words can quote a value, which may be a secret, so only
/// those about the name of a key are repeated.
fn advice(mistakes: &str, files: &[PathBuf]) -> String {
    let placed = mistakes.lines().filter_map(|line| split_place(line, files));

    let mut advice = String::new();
    for (place, mistake) in placed.take(MAX_MISTAKES_SHOWN) {
        if mistake.starts_with("unknown key") {
            advice += &format!("{place}: {mistake} ");
        } else {
            advice += &format!("There is a mistake at {place}. ");
        }
    }
    advice + "The gateway's log has each mistake with its fix."
}

/// Splits "FILE:LINE: mistake", if the file is one of the config's.
fn split_place<'a>(line: &'a str, files: &[PathBuf]) -> Option<(&'a str, &'a str)> {
    let (place, mistake) = line.split_once(": ")?;
    let (file, _line_number) = place.rsplit_once(':')?;
    let is_known = files.iter().any(|known| known.as_os_str() == file);
    is_known.then_some((place, mistake))
}
