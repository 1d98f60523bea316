//! What `psigw load` writes to the terminal.

use std::io::IsTerminal;

use crate::cli::output::table;
use crate::cli::signals::stop_on_signal;
use crate::load::{self, LoadPlan, LoadReport, Point, Table};
use crate::model::printable;

/// Returns the cursor to the start of the terminal's line, and erases the line.
const CLEAR_LINE: &str = "\r\x1b[K";

/// Shows a line of progress while it runs, if there is a terminal to show it on.
pub(super) fn run_with_progress(plan: LoadPlan) -> Result<LoadReport, String> {
    let is_terminal = std::io::stderr().is_terminal();
    let mut progress = |point: &Point, report: &LoadReport| {
        if is_terminal {
            eprint!("{CLEAR_LINE}{}", progress_line(point, report));
        }
    };

    let runtime = crate::server::runtime().map_err(|error| error.to_string())?;
    let run = async { load::run(plan, stop_on_signal()?, &mut progress).await };
    let report = runtime.block_on(run)?;
    if is_terminal {
        eprint!("{CLEAR_LINE}");
    }
    Ok(report)
}

/// The verdict comes last, where the eye is when the run ends.
pub(super) fn summary(report: &LoadReport) -> String {
    let title = report.title.iter().map(|it| ["Title".into(), it.clone()]);
    let facts = report.plan_facts().into_iter().chain(report.reply_facts());
    let mut facts: Vec<_> = title
        .chain(facts.map(|it| [it.label.into(), it.value]))
        .collect();

    let verdict = report.verdict_facts().into_iter();
    let verdict = verdict.map(|fact| [fact.label.into(), fact.value]);
    let tables = report.terminal_tables();
    if tables.is_empty() {
        facts.extend(verdict);
        return aligned(facts);
    }

    let mut parts = vec![aligned(facts)];
    parts.extend(tables.into_iter().map(with_heading));
    parts.push(aligned(verdict));
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

/// The notes and the broken thresholds, which a person would not see in JSON that goes to a file.
pub(super) fn warnings(report: &LoadReport) -> String {
    let facts = report.warning_facts().into_iter();
    aligned(facts.map(|fact| [fact.label.into(), fact.value]))
}

fn with_heading(table: Table) -> String {
    let rows = table.rows.into_iter().map(|row| row.cells);
    let rows = std::iter::once(table.columns).chain(rows);
    format!("{}\n{}", printable(&table.heading), aligned(rows))
}

/// Some cells come from files, so none may hold a terminal's commands.
fn aligned<R: IntoIterator<Item = String>>(rows: impl IntoIterator<Item = R>) -> String {
    let cells = |row: R| row.into_iter().map(|it| printable(&it).into()).collect();
    table(rows.into_iter().map(cells))
}

fn progress_line(point: &Point, report: &LoadReport) -> String {
    let figures = &report.figures;
    let asked_for = point.rate.map(|rate| format!(" of {rate:.0}"));
    format!(
        "{:.1} s  {:.0}{}/s  p99 {:.1} ms  accepted {}  refused {}  failed {}",
        figures.seconds,
        point.per_second(point.accepted),
        asked_for.unwrap_or_default(),
        point.p99_ms,
        figures.accepted,
        figures.refused,
        figures.failed,
    )
}
