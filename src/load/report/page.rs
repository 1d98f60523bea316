//! The report as one page that loads nothing. `page.html` is its template.

use std::cmp::Reverse;

use minijinja::value::Serde;
use minijinja::{Environment, context};

use super::chart::{Axis, Chart, Shape, Xy};
use super::curve::{CurvePoint, knee};
use super::text::rounded;
use super::timeline::merged;
use super::{Cause, Check, Comparison, Figures, LoadReport, Point, millis, share};
use crate::model::clip;

/// The most frequent errors get one of these styles each, and the rest share one.
const ERROR_STYLES: [&str; 5] = ["red", "orange", "purple", "blue", "green"];
const MAX_BARS: usize = 80;
const MAX_KEY_LENGTH: usize = 48;

/// A line's name and style, and its value at a point of the timeline if it has one.
type Series = (&'static str, &'static str, fn(&Point) -> Option<f64>);

const RATES: [Series; 4] = [
    ("asked for", "grey dashed", |it| it.rate),
    ("refused", "orange", |it| Some(it.per_second(it.refused))),
    ("failed", "red", |it| Some(it.per_second(it.failed))),
    ("accepted", "blue", |it| Some(it.per_second(it.accepted))),
];
const LATENCIES: [Series; 2] = [
    ("p50", "blue", |it| it.has_replies().then_some(it.p50_ms)),
    ("p99", "orange", |it| it.has_replies().then_some(it.p99_ms)),
];

impl LoadReport {
    pub fn to_html(&self) -> String {
        let (verdict, mood) = self.verdict();
        let breaches = self.checks.iter().filter_map(breach_without_flags);
        let mut reasons: Vec<String> = breaches.map(|it| format!("In this run, {it}.")).collect();
        reasons.extend(self.limit_sentences(breach_without_flags));

        // The page has tables for the details.
        let mut facts = self.plan_facts();
        facts.extend(self.reply_facts());
        facts.retain(|fact| !fact.label.is_empty());

        let values = context! {
            title => self.title.as_deref().unwrap_or("Load test"),
            started => self.started.replace('T', " ").replace('Z', " UTC"),
            url => self.shown_url.as_str(),
            verdict,
            mood,
            headline => self.headline(),
            reasons => Serde(reasons),
            notes => Serde(self.notes().collect::<Vec<_>>()),
            thresholds => Serde(self.threshold_table()),
            operations => Serde(self.operation_tables()),
            baseline => Serde(self.baseline.as_ref().map(Comparison::table)),
            curve => Serde(self.curve_chart()),
            stages => Serde(self.stage_table()),
            error_chart => Serde(self.error_chart()),
            errors => Serde(self.error_table()),
            timelines => Serde([
                self.timeline_chart("Requests over time", "requests a second", &RATES),
                self.timeline_chart("Latency over time", "milliseconds", &LATENCIES),
            ]),
            facts => Serde(facts),
            version => env!("CARGO_PKG_VERSION"),
        };

        // The name's extension turns HTML escaping on.
        Environment::new()
            .render_named_str("page.html", include_str!("page.html"), values)
            .expect("the template is valid")
    }

    /// In a word or two, and the style to show it in.
    fn verdict(&self) -> (&'static str, &'static str) {
        let judges_rate =
            |it: &Check| [Check::HIGHEST_RATE, Check::REGRESSION].contains(&&*it.name);
        if !self.breaches.is_empty() {
            ("Failed", "bad")
        } else if self.interrupted {
            ("Interrupted", "plain")
        } else if self.checks.is_empty() {
            ("No thresholds were set", "plain")
        } else if self.search.is_some() && !self.checks.iter().any(judges_rate) {
            ("No rate was required", "plain")
        } else {
            ("Passed", "good")
        }
    }

    fn headline(&self) -> String {
        match (&self.search, self.max_rate) {
            (Some(search), Some(rate)) => format!(
                "The highest rate that passed, in steps of {} s, is {rate} requests a second.",
                search.step_seconds
            ),
            (Some(_), None) => "No rate met every threshold.".into(),
            (None, _) => headline_of_run(&self.figures),
        }
    }

    fn curve_chart(&self) -> Option<Chart> {
        let curve = self.curve();
        if curve.is_empty() {
            return None;
        }

        let before = self.baseline.as_ref().map_or(&[][..], |it| &it.curve);
        let p50 = |point: &CurvePoint| (point.rate, point.p50_ms);
        let p99 = |point: &CurvePoint| (point.rate, point.p99_ms);
        let lines: [(&str, &str, Vec<Xy>); 3] = [
            (
                "p99 of the baseline",
                "grey dashed",
                before.iter().map(p99).collect(),
            ),
            ("p50", "blue", curve.iter().map(p50).collect()),
            ("p99", "orange", curve.iter().map(p99).collect()),
        ];

        let (highest_rate, highest_ms) = highest(lines.iter().flat_map(|(_, _, values)| values));
        let mut chart = Chart::new(
            "Latency against rate",
            Axis::new("requests a second", highest_rate),
            Axis::new("milliseconds", highest_ms),
        );
        for (name, style, values) in lines.iter().filter(|(_, _, values)| !values.is_empty()) {
            chart.add_key(name, style);
            chart.add_line(style, values, true);
        }

        if let Some(rate) = self.max_rate {
            chart.add_mark(Shape::Post, (rate, 0.0), format!("Highest rate: {rate}"));
        }
        chart.caption = "Latency has no knee at these rates.".into();
        if let Some(knee) = knee(&curve) {
            chart.add_mark(Shape::Ring, p99(&knee), format!("Knee: {}", knee.rate));
            chart.caption = format!(
                "Latency is flat up to the knee, at {} requests a second, and rises above it.",
                knee.rate
            );
        }
        Some(chart)
    }

    /// Stacked bars, with a colour for each catalogue number or cause of failure.
    fn error_chart(&self) -> Option<Chart> {
        let mut causes: Vec<&Cause> = self.refusals.iter().chain(&self.failures).collect();
        causes.sort_by_key(|cause| Reverse(cause.count));
        causes.first()?;

        let points = merged(&self.timeline, self.timeline.len().div_ceil(MAX_BARS));
        let total = |point: &Point| point.per_second(point.refused + point.failed);
        let most = points.iter().map(total).fold(0.0, f64::max);
        let y = Axis::new("errors a second", most);
        let mut chart = Chart::new("Errors over time", self.time_axis(), y);

        let styled = || causes.iter().map(|it| &it.cause).zip(ERROR_STYLES);
        for (cause, style) in styled() {
            chart.add_key(&clip(cause, MAX_KEY_LENGTH), style);
        }
        if causes.len() > ERROR_STYLES.len() {
            chart.add_key("all others", "grey");
        }

        for point in &points {
            let count_of = |cause| point.errors.get(cause).copied().unwrap_or(0);
            let named: u64 = styled().map(|(cause, _)| count_of(cause)).sum();
            let others = (point.refused + point.failed).saturating_sub(named);
            let layers = styled().map(|(cause, style)| (count_of(cause), style));

            let mut below = 0.0;
            for (count, style) in layers.chain([(others, "grey")]).filter(|it| it.0 > 0) {
                let above = below + point.per_second(count);
                chart.add_bar(style, (point.start, below), (point.end, above));
                below = above;
            }
        }
        Some(chart)
    }

    fn timeline_chart(&self, title: &'static str, unit: &'static str, series: &[Series]) -> Chart {
        // A value holds for its point's whole stretch.
        let values_of = |(_, _, value): &Series| -> Vec<Xy> {
            let stretches = self.timeline.iter().filter_map(|point| {
                let value = value(point)?;
                Some([(point.start, value), (point.end, value)])
            });
            stretches.flatten().collect()
        };
        let lines: Vec<Vec<Xy>> = series.iter().map(values_of).collect();

        let (_, top) = highest(lines.iter().flatten());
        let mut chart = Chart::new(title, self.time_axis(), Axis::new(unit, top));
        for (&(name, style, _), values) in series.iter().zip(&lines) {
            if !values.is_empty() {
                chart.add_key(name, style);
                chart.add_line(style, values, false);
            }
        }
        chart
    }

    fn time_axis(&self) -> Axis {
        Axis::ending_at("seconds", self.figures.seconds)
    }
}

fn headline_of_run(figures: &Figures) -> String {
    if figures.accepted == 0 {
        return format!(
            "No request was accepted: {} were refused, and {} failed.",
            figures.refused, figures.failed
        );
    }

    let mut headline = format!(
        "{} requests a second were accepted, with {} errors. 99% ended within {}.",
        rounded(figures.accepted_per_second),
        share(figures.errors(), figures.sent),
        millis(figures.latency_ms.p99)
    );
    if let Some(delivery) = figures.delivery {
        let (delivered, lost) = (delivery.delivered, delivery.lost);
        headline += &format!(" {delivered} were delivered, and {lost} lost.");
        if delivered > 0 {
            let p99 = millis(delivery.latency_ms.p99);
            headline += &format!(" 99% of deliveries arrived within {p99}.");
        }
    }
    headline
}

/// The page's reader has not seen the command line.
fn breach_without_flags(check: &Check) -> Option<String> {
    let (name, measured, limit) = (check.name.to_lowercase(), &check.measured, &check.limit);
    (!check.is_met())
        .then(|| format!("the threshold on {name} was broken ({measured}; limit: {limit})"))
}

fn highest<'a>(values: impl Iterator<Item = &'a Xy>) -> Xy {
    values.fold((0.0, 0.0), |(x, y), value| (value.0.max(x), value.1.max(y)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::load::report::{DeliveryReport, Limit, SearchReport};

    fn search_judged_by(check: &str) -> LoadReport {
        LoadReport {
            max_rate: Some(110.0),
            search: Some(SearchReport {
                limit: Limit::Target,
                step_seconds: 3.0,
                failed_rate: None,
                breaches: Vec::new(),
                first_to_give_way: None,
                steps: Vec::new(),
            }),
            checks: vec![Check::new(check, "", "")],
            ..LoadReport::default()
        }
    }

    #[test]
    fn a_search_passes_only_if_a_rate_was_required() {
        let verdict = |check| search_judged_by(check).verdict().0;
        assert_eq!(verdict(Check::P99), "No rate was required");
        assert_eq!(verdict(Check::HIGHEST_RATE), "Passed");
    }

    #[test]
    fn a_search_says_how_short_its_steps_were_and_asks_for_a_long_run() {
        let page = search_judged_by(Check::P99).to_html();
        assert!(page.contains("in steps of 3 s, is 110 requests"), "{page}");
        assert!(page.contains("confirm 110 a second"), "{page}");
    }

    #[test]
    fn a_run_with_nothing_accepted_claims_no_latency() {
        let mut figures = Figures::default();
        figures.add(0, 0, 40, 1.0);
        assert_eq!(
            headline_of_run(&figures),
            "No request was accepted: 0 were refused, and 40 failed."
        );
    }

    #[test]
    fn deliveries_are_in_the_headline() {
        let mut figures = Figures::default();
        figures.add(9, 0, 0, 1.0);
        figures.delivery = Some(DeliveryReport {
            delivered: 7,
            lost: 2,
            ..DeliveryReport::default()
        });
        assert!(headline_of_run(&figures).contains("7 were delivered, and 2 lost."));
    }

    #[test]
    fn markup_in_a_title_or_a_figure_stays_text() {
        let markup = || "<b>bold</b>".to_owned();
        let report = LoadReport {
            title: Some(markup()),
            checks: vec![Check::new(&markup(), "", "")],
            refusals: vec![Cause {
                cause: markup(),
                count: 1,
                example: markup(),
            }],
            ..LoadReport::default()
        };

        let page = report.to_html();

        assert_eq!(page.matches("&lt;b&gt;bold").count(), 6, "{page}");
        assert!(!page.contains("<b>"), "{page}");
    }
}
