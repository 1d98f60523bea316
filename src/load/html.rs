//! The report as one page that loads nothing.

use super::report::BREACHED;
use super::{LoadReport, Point};
use crate::body::xml::escape;

const STYLE: &str = ":root{color-scheme:light dark;font:15px/1.5 system-ui,sans-serif}body{max-width:56rem;margin:2rem auto;padding:0 1rem}\
    th{text-align:left;padding-right:1.5rem;vertical-align:top;white-space:nowrap}td{overflow-wrap:anywhere}h2{font-size:1.1rem;margin:2rem 0 0}\
    svg{width:100%;font-size:12px;fill:currentColor}line{stroke:#8884}polyline{fill:none;stroke-width:2;stroke-linecap:round}.bad{color:#d6453d}";
const COLOURS: [&str; 3] = ["#2b7bd6", "#d9822b", "#d6453d"];
/// The plotting area, inside a picture of 880 by 260.
const LEFT: f64 = 60.0;
const WIDTH: f64 = 790.0;
const BOTTOM: f64 = 230.0;
const HEIGHT: f64 = 195.0;

type Series<'a> = (&'a str, fn(&Point) -> f64);

impl LoadReport {
    pub fn to_html(&self) -> String {
        let facts: String = self
            .facts()
            .iter()
            .map(|(label, value)| {
                format!(
                    "<tr{}><th>{label}</th><td>{}</td></tr>",
                    if *label == BREACHED {
                        " class=\"bad\""
                    } else {
                        ""
                    },
                    escape(value)
                )
            })
            .collect();
        let rates = self.plot(&[
            ("accepted", |point| point.per_second(point.accepted)),
            ("refused", |point| point.per_second(point.refused)),
            ("failed", |point| point.per_second(point.failed)),
        ]);
        let latencies = self.plot(&[("p50", |point| point.p50_ms), ("p99", |point| point.p99_ms)]);
        format!(
            "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\
             <title>psigw load report</title><style>{STYLE}</style><h1>psigw load report</h1><table>{facts}</table>\
             <h2>Requests a second</h2>{rates}<h2>Latency, in milliseconds</h2>{latencies}</html>\n"
        )
    }

    fn plot(&self, all: &[Series]) -> String {
        let highest = self
            .timeline
            .iter()
            .flat_map(|point| all.iter().map(|(_, value)| value(point)))
            .fold(1e-3, f64::max);
        let magnitude = 10_f64.powf(highest.log10().floor());
        let top = [1.0, 2.0, 4.0, 6.0, 8.0, 10.0]
            .into_iter()
            .map(|step| step * magnitude)
            .find(|top| *top >= highest)
            .unwrap_or(highest);
        let grid = (0..=4).map(f64::from).map(|step| {
            let (x, y, label) = (LEFT + WIDTH * step / 4.0, BOTTOM - HEIGHT * step / 4.0, (top * step * 250.0).round() / 1000.0);
            format!(
                "<line x1=\"{LEFT}\" x2=\"{}\" y1=\"{y}\" y2=\"{y}\"/><text x=\"52\" y=\"{}\" text-anchor=\"end\">{label}</text>\
                 <text x=\"{x}\" y=\"250\" text-anchor=\"middle\">{:.1} s</text>",
                LEFT + WIDTH,
                y + 4.0,
                self.seconds * step / 4.0
            )
        });
        let lines = all.iter().zip(COLOURS).zip(0..).map(|(((name, value), colour), index)| {
            let place = |time: f64, point| format!("{:.1},{:.1} ", LEFT + WIDTH * time / self.seconds.max(1e-6), BOTTOM - HEIGHT * value(point) / top);
            let first = self.timeline.first().map(|point| place(0.0, point));
            let points: String = first.into_iter().chain(self.timeline.iter().map(|point| place(point.end, point))).collect();
            format!("<polyline stroke=\"{colour}\" points=\"{points}\"/><text x=\"{}\" y=\"18\" fill=\"{colour}\">&#9632; {name}</text>", 60 + 90 * index)
        });
        format!(
            "<svg viewBox=\"0 0 880 260\" role=\"img\">{}</svg>",
            grid.chain(lines).collect::<String>()
        )
    }
}
