//! The requests of one operation.

use bytes::Bytes;
use http::Uri;
use minijinja::Value;

use super::connection::serialize;
use crate::body::Payload;
use crate::body::rowset::Definition;
use crate::config::import::Sheet;
use crate::connector::PreparedRequest;
use crate::model::Field;
use crate::stub::Template;

/// Generated bodies differ, so that the server's caches do not flatter it, as far as this much memory allows.
const VARIETY_BYTES: usize = 32 << 20;
const MOST_VARIANTS: usize = 64;

pub enum Bodies {
    Empty,
    File(Payload),
    /// Rowsets of about this many bytes.
    Generated(usize),
    /// Each request takes the next row.
    Template(String, Option<Sheet>),
}

pub struct MessageSource {
    pub weight: u32,
    addressed: PreparedRequest,
    spellings: Vec<&'static str>,
    bodies: Vec<Payload>,
    /// The requests for `bodies`, made before the clock starts.
    ready: Vec<Bytes>,
    template: Option<(Template, Option<Sheet>)>,
}

impl MessageSource {
    /// With `is_marked`, each body must be able to carry a mark by which the receiver knows it.
    pub fn new(
        addressed: PreparedRequest,
        bodies: Bodies,
        weight: u32,
        is_marked: bool,
    ) -> Result<Self, String> {
        let name = addressed.ib_info.get(Field::Operation).unwrap_or_default();
        let (bodies, template) = match bodies {
            Bodies::Empty => (vec![Payload::from_text("", None)], None),
            Bodies::File(body) => (vec![body], None),
            Bodies::Generated(size) => {
                let generate = |seed| {
                    Payload::from_text(
                        Definition::sample(name).generate_sized(size, seed as u64),
                        None,
                    )
                };
                (
                    (0..(VARIETY_BYTES / size.max(1)).clamp(1, MOST_VARIANTS))
                        .map(generate)
                        .collect(),
                    None,
                )
            }
            Bodies::Template(text, rows) => (
                Vec::new(),
                Some((Template::for_body(&text, None)?.strict(), rows)),
            ),
        };
        let mut source = Self {
            weight,
            addressed,
            spellings: Field::header_names().collect(),
            bodies,
            ready: Vec::new(),
            template,
        };
        source.ready = source
            .bodies
            .iter()
            .map(|body| source.wire(body.clone()))
            .collect();
        // A mistake shows now, and not in the middle of a run.
        source.request(0, is_marked.then_some("mark"))?;
        Ok(source)
    }

    pub(super) fn operation(&self) -> &str {
        self.addressed
            .ib_info
            .get(Field::Operation)
            .unwrap_or_default()
    }

    pub fn url(&self) -> &Uri {
        &self.addressed.url
    }

    pub(super) fn request(&self, number: u64, mark: Option<&str>) -> Result<Bytes, String> {
        let turn = |count: usize| (number % count.max(1) as u64) as usize;
        let text = match (&self.template, mark) {
            (None, None) => return Ok(self.ready[turn(self.ready.len())].clone()),
            (None, Some(_)) => self.bodies[turn(self.bodies.len())].in_utf8().text(),
            (Some((template, sheet)), _) => {
                let row = sheet.iter().flat_map(|sheet| {
                    sheet.header.iter().zip(
                        sheet.rows[turn(sheet.rows.len())]
                            .1
                            .iter()
                            .map(String::as_str)
                            .chain(std::iter::repeat("")),
                    )
                });
                let fields = row.flat_map(|(name, cell)| {
                    [name.clone(), name.to_lowercase()].map(|name| (name, Value::from(cell)))
                });
                let own = [
                    ("n".to_owned(), Value::from(number + 1)),
                    ("mark".to_owned(), Value::from(mark.unwrap_or_default())),
                ];
                template.render_values(Value::from_pairs(own.into_iter().chain(fields))).map_err(|cause| {
                    format!("the template failed: {cause}. It can use n, mark and the CSV's columns.")
                })?
            }
        };
        let text = match (mark.filter(|mark| !text.contains(mark)), text.rfind("</")) {
            (None, _) => text,
            (Some(mark), Some(end)) => format!("{}<!--{mark}-->{}", &text[..end], &text[end..]),
            (Some(_), None) => return Err("the receiver knows a message by a mark in it. Use an XML body with an end tag, or a template that has {{ mark }}.".into()),
        };
        Ok(self.wire(Payload::from_text(text, None)))
    }

    fn wire(&self, body: Payload) -> Bytes {
        serialize(&self.addressed.request(&[body]), &self.spellings)
    }
}
