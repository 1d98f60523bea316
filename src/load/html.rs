//! The report as one page that loads nothing. `report.html` is its template.

use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde::Serialize;

use super::{LoadReport, Point};

// The plotting area, inside a picture of 880 by 260.
const LEFT: f64 = 60.0;
const WIDTH: f64 = 790.0;
const BOTTOM: f64 = 230.0;
const HEIGHT: f64 = 195.0;

/// Each axis is divided into this many parts.
const DIVISIONS: u8 = 4;

/// A line's name, and its value at a point of the timeline.
type Series = (&'static str, fn(&Point) -> f64);

const RATES: [Series; 3] = [
    ("accepted", |point| point.per_second(point.accepted)),
    ("refused", |point| point.per_second(point.refused)),
    ("failed", |point| point.per_second(point.failed)),
];
const LATENCIES: [Series; 2] = [("p50", |point| point.p50_ms), ("p99", |point| point.p99_ms)];

/// One chart, in the picture's coordinates.
#[derive(Serialize)]
struct Plot {
    title: &'static str,
    ticks: Vec<Tick>,
    lines: Vec<Line>,
}

/// A mark on each of the two axes, with their labels.
#[derive(Serialize)]
struct Tick {
    x: f64,
    seconds: String,
    y: f64,
    value: String,
}

/// One series, as the points of an SVG polyline.
#[derive(Serialize)]
struct Line {
    name: &'static str,
    points: String,
}

impl LoadReport {
    pub fn to_html(&self) -> String {
        let plots = [
            self.plot("Requests a second", &RATES),
            self.plot("Latency, in milliseconds", &LATENCIES),
        ];
        let values = context! {
            facts => Serde(self.facts()),
            plots => Serde(plots),
            left => LEFT,
            right => LEFT + WIDTH,
        };

        // The name's extension turns HTML escaping on.
        Environment::new()
            .render_named_str("report.html", include_str!("report.html"), values)
            .expect("the template is valid")
    }

    fn plot(&self, title: &'static str, series: &[Series]) -> Plot {
        let highest = series
            .iter()
            .flat_map(|(_, value)| self.timeline.iter().map(value))
            .fold(1e-3, f64::max);
        let top = round_up(highest);

        Plot {
            title,
            ticks: (0..=DIVISIONS).map(|step| self.tick(step, top)).collect(),
            lines: series.iter().map(|one| self.line(one, top)).collect(),
        }
    }

    fn tick(&self, step: u8, top: f64) -> Tick {
        let share = f64::from(step) / f64::from(DIVISIONS);
        let value = (top * share * 1000.0).round() / 1000.0;
        Tick {
            x: LEFT + WIDTH * share,
            seconds: format!("{:.1}", self.seconds * share),
            y: BOTTOM - HEIGHT * share,
            value: value.to_string(),
        }
    }

    fn line(&self, &(name, value): &Series, top: f64) -> Line {
        let place = |seconds: f64, point: &Point| {
            let x = LEFT + WIDTH * seconds / self.seconds.max(1e-6);
            let y = BOTTOM - HEIGHT * value(point) / top;
            format!("{x:.1},{y:.1} ")
        };

        // A point is drawn at its end, so the first is also drawn at the start of the run.
        let start = self.timeline.first().map(|point| place(0.0, point));
        let ends = self.timeline.iter().map(|point| place(point.end, point));
        Line {
            name,
            points: start.into_iter().chain(ends).collect(),
        }
    }
}

/// The next value that makes a tidy end for an axis.
fn round_up(value: f64) -> f64 {
    let magnitude = 10_f64.powf(value.log10().floor());
    [1.0, 2.0, 4.0, 6.0, 8.0, 10.0]
        .into_iter()
        .map(|step| step * magnitude)
        .find(|top| *top >= value)
        .unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_a_figure_stays_text() {
        let report = LoadReport {
            breaches: vec!["<b>bold</b>".into()],
            ..LoadReport::default()
        };

        let page = report.to_html();

        assert!(page.contains("&lt;b&gt;bold"), "{page}");
        assert!(!page.contains("<b>"), "{page}");
    }
}
