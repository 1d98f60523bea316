//! The report's tables, for the terminal and for the page.

use serde::Serialize;

use super::text::rounded;
use super::{Check, Comparison, Figures, LoadReport, StageReport, millis, share};

/// Figures under their column names. The first column names each row.
#[derive(Serialize)]
pub struct Table {
    pub heading: String,
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
}

/// A table's row, which the page shows in red if it `is_bad`.
#[derive(Serialize)]
pub struct Row {
    pub cells: Vec<String>,
    is_bad: bool,
}

impl Table {
    fn new(heading: impl Into<String>, columns: &[&str]) -> Self {
        Self {
            heading: heading.into(),
            columns: columns.iter().map(ToString::to_string).collect(),
            rows: Vec::new(),
        }
    }

    fn push(&mut self, cells: Vec<String>, is_bad: bool) {
        self.rows.push(Row { cells, is_bad });
    }
}

impl LoadReport {
    /// Those that say what the facts do not.
    pub fn terminal_tables(&self) -> Vec<Table> {
        let mut tables: Vec<Table> = self.stage_table().into_iter().collect();
        if self.search.is_some() && self.figures.operations.len() > 1 {
            tables.extend(self.operation_tables());
        }
        tables.extend(self.baseline.as_ref().map(Comparison::table));
        tables
    }

    /// Each threshold with its verdict. A search shows the step that failed beside its result.
    pub(super) fn threshold_table(&self) -> Option<Table> {
        let measured = match self.max_rate {
            Some(rate) => format!("At {rate} a second"),
            None => "Measured".into(),
        };
        let mut table = Table::new("Thresholds", &["Threshold", "Limit", &measured, "Verdict"]);
        let failed_step = self.failed_step();
        let failed_rate = failed_step.map(|step| format!("At {} a second", step.rate));
        table.columns.extend(failed_rate);

        for check in &self.checks {
            let verdict = if check.is_met() { "Met" } else { "Broken" };
            let mut cells = vec![
                check.name.clone(),
                check.limit.clone(),
                check.measured.clone(),
                verdict.into(),
            ];
            cells.extend(failed_step.map(|step| {
                let same = step.checks.iter().find(|other| other.name == check.name);
                same.map_or(String::new(), measured_with_verdict)
            }));
            table.push(cells, !check.is_met());
        }
        (!self.checks.is_empty()).then_some(table)
    }

    /// Of the whole run, or of the steps on either side of a search's result.
    pub(super) fn operation_tables(&self) -> Vec<Table> {
        let Some(search) = &self.search else {
            return vec![operation_table("Operations".into(), &self.figures, None)];
        };

        let best = self.step_at(self.max_rate).map(|step| {
            let heading = format!("Operations at {} a second", step.rate);
            operation_table(heading, &step.figures, None)
        });
        let failed = self.failed_step().map(|step| {
            let heading = format!("Operations at {} a second, which failed", step.rate);
            operation_table(heading, &step.figures, search.first_to_give_way.as_deref())
        });
        best.into_iter().chain(failed).collect()
    }

    /// The stages of a profile, or the steps of a search.
    pub(super) fn stage_table(&self) -> Option<Table> {
        let (word, stages) = match &self.search {
            Some(search) => ("Step", &search.steps),
            None => ("Stage", &self.stages),
        };
        let has_deliveries = stages.first()?.figures.delivery.is_some();
        let has_checks = stages.iter().any(|stage| !stage.checks.is_empty());

        let mut columns = vec![word, "Rate", "Time", "Sent", "Accepted/s", "Errors"];
        columns.extend(["p50", "p99"]);
        columns.extend(has_deliveries.then_some("Delivery p99"));
        columns.extend(has_checks.then_some("Verdict"));

        let mut table = Table::new(format!("{word}s"), &columns);
        for (stage, number) in stages.iter().zip(1..) {
            let mut cells = stage.cells(number);
            cells.extend(has_checks.then(|| stage.verdict()));
            table.push(cells, !stage.has_passed());
        }
        Some(table)
    }

    pub(super) fn error_table(&self) -> Option<Table> {
        let mut table = Table::new("Errors", &["Error", "Count", "Share", "First text"]);
        for cause in self.refusals.iter().chain(&self.failures) {
            let cells = vec![
                cause.cause.clone(),
                cause.count.to_string(),
                share(cause.count, self.figures.sent),
                cause.example.clone(),
            ];
            table.push(cells, false);
        }
        (!table.rows.is_empty()).then_some(table)
    }
}

impl StageReport {
    fn cells(&self, number: usize) -> Vec<String> {
        let figures = &self.figures;
        let rate = match self.ramp_to {
            Some(last) => format!("{} to {last}", self.rate),
            None => self.rate.to_string(),
        };

        let mut cells = vec![
            number.to_string(),
            rate,
            format!("{:.1} s", figures.seconds),
            figures.sent.to_string(),
            figures.accepted_per_second.to_string(),
            figures.errors().to_string(),
        ];
        let latencies = [figures.latency_ms.p50, figures.latency_ms.p99];
        cells.extend(latencies.map(|it| {
            if figures.sent > 0 {
                millis(it)
            } else {
                "-".into()
            }
        }));
        cells.extend(figures.delivery.map(|it| millis(it.latency_ms.p99)));
        cells
    }

    fn verdict(&self) -> String {
        let broken = self.checks.iter().filter(|check| !check.is_met());
        let names: Vec<String> = broken.map(|check| check.name.to_lowercase()).collect();
        if names.is_empty() {
            return "Met".into();
        }
        format!("Broken: {}", names.join(", "))
    }
}

impl Comparison {
    pub(super) fn table(&self) -> Table {
        let heading = format!("Against the baseline of {}", self.started);
        let mut table = Table::new(heading, &["Figure", "Baseline", "Now", "Change"]);

        for change in &self.changes {
            let percent = change.percent.map(|percent| format!("{percent:+}%"));
            let cells = vec![
                change.name.clone(),
                rounded(change.before).to_string(),
                rounded(change.now).to_string(),
                percent.unwrap_or_default(),
            ];
            table.push(cells, change.regressed);
        }
        table
    }
}

fn operation_table(heading: String, figures: &Figures, worst: Option<&str>) -> Table {
    let columns = [
        "Operation",
        "Sent",
        "Errors",
        "p50",
        "p90",
        "p99",
        "Slowest",
    ];
    let mut table = Table::new(heading, &columns);

    for operation in &figures.operations {
        let latency = operation.latency_ms;
        let errors = match operation.errors() {
            0 => "0".into(),
            count => format!("{count} ({})", share(count, operation.sent())),
        };

        let mut cells = vec![
            operation.name().into(),
            operation.sent().to_string(),
            errors,
        ];
        cells.extend([latency.p50, latency.p90, latency.p99, latency.max].map(millis));
        table.push(cells, worst == Some(operation.name()));
    }
    table
}

fn measured_with_verdict(check: &Check) -> String {
    if check.is_met() {
        return check.measured.clone();
    }
    format!("Broken: {}", check.measured)
}
