//! Turns values into the coordinates of an SVG picture.

use serde::Serialize;

// The plotting area, inside a picture of 880 by 270.
const LEFT: f64 = 64.0;
const RIGHT: f64 = 856.0;
const TOP: f64 = 24.0;
const BOTTOM: f64 = 224.0;

/// An axis has at most this many parts.
const MAX_DIVISIONS: f64 = 6.0;

/// A value on the horizontal axis, and one on the vertical.
pub(super) type Xy = (f64, f64);

/// One picture. A `style` is a class in the page's stylesheet.
#[derive(Serialize)]
pub(super) struct Chart {
    title: &'static str,
    pub caption: String,
    area: [f64; 4],
    x: Axis,
    y: Axis,
    legend: Vec<Key>,
    lines: Vec<Line>,
    bars: Vec<Bar>,
    marks: Vec<Mark>,
}

/// Runs from zero to `end`.
#[derive(Serialize)]
pub(super) struct Axis {
    name: &'static str,
    end: f64,
    /// Each tick's share of the axis, and its label.
    ticks: Vec<(f64, String)>,
}

#[derive(Serialize)]
struct Key {
    name: String,
    style: &'static str,
}

#[derive(Serialize)]
struct Line {
    style: &'static str,
    points: Vec<Xy>,
    has_dots: bool,
}

#[derive(Serialize)]
struct Bar {
    style: &'static str,
    corner: Xy,
    size: Xy,
}

/// A label on the picture.
#[derive(Serialize)]
struct Mark {
    shape: Shape,
    at: Xy,
    label: String,
}

/// What a label points to.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Shape {
    Ring,
    /// A vertical line.
    Post,
}

impl Axis {
    /// Ends at the first tidy value that is at least `highest`.
    pub fn new(name: &'static str, highest: f64) -> Self {
        let highest = highest.max(0.01);
        let magnitude = 10_f64.powf((highest / MAX_DIVISIONS).log10().floor());
        let step = [1.0, 2.0, 5.0, 10.0]
            .map(|factor| factor * magnitude)
            .into_iter()
            .find(|step| step * MAX_DIVISIONS >= highest)
            .unwrap_or(highest);

        let divisions = (highest / step).ceil();
        let tick = |index: u8| {
            let value = (f64::from(index) * step * 1000.0).round() / 1000.0;
            (f64::from(index) / divisions, value.to_string())
        };
        Self {
            name,
            end: divisions * step,
            ticks: (0..=divisions as u8).map(tick).collect(),
        }
    }

    /// Ends exactly at `end`, with the ticks that come before it.
    pub fn ending_at(name: &'static str, end: f64) -> Self {
        let mut axis = Self::new(name, end);
        let end = end.max(0.01);
        for (share, _) in &mut axis.ticks {
            *share *= axis.end / end;
        }
        axis.ticks.retain(|(share, _)| *share <= 1.0);
        Self { end, ..axis }
    }
}

impl Chart {
    pub fn new(title: &'static str, x: Axis, y: Axis) -> Self {
        Self {
            title,
            caption: String::new(),
            area: [LEFT, TOP, RIGHT, BOTTOM],
            x,
            y,
            legend: Vec::new(),
            lines: Vec::new(),
            bars: Vec::new(),
            marks: Vec::new(),
        }
    }

    pub fn add_key(&mut self, name: &str, style: &'static str) {
        let name = name.into();
        self.legend.push(Key { name, style });
    }

    pub fn add_line(&mut self, style: &'static str, values: &[Xy], has_dots: bool) {
        let points = values.iter().map(|value| self.place(*value)).collect();
        self.lines.push(Line {
            style,
            points,
            has_dots,
        });
    }

    /// From its lower left corner to its upper right one.
    pub fn add_bar(&mut self, style: &'static str, from: Xy, to: Xy) {
        let ((left, bottom), (right, top)) = (self.place(from), self.place(to));
        self.bars.push(Bar {
            style,
            corner: (left, top),
            size: (tenths(right - left), tenths(bottom - top)),
        });
    }

    pub fn add_mark(&mut self, shape: Shape, value: Xy, label: String) {
        let at = self.place(value);
        self.marks.push(Mark { shape, at, label });
    }

    fn place(&self, (x, y): Xy) -> Xy {
        (
            tenths(LEFT + (RIGHT - LEFT) * x / self.x.end),
            tenths(BOTTOM - (BOTTOM - TOP) * y / self.y.end),
        )
    }
}

fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_has_tidy_ticks_that_reach_its_highest_value() {
        for (highest, labels) in [(230.0, "0 50 100 150 200 250"), (0.7, "0 0.2 0.4 0.6 0.8")] {
            let ticks = Axis::new("", highest).ticks.into_iter();
            let ticks: Vec<String> = ticks.map(|(_, label)| label).collect();
            assert_eq!(ticks.join(" "), labels);
        }
    }
}
