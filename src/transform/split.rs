//! A routing's `split`.

use std::sync::Arc;

use super::Job;
use crate::body::Payload;
use crate::body::xml::{Cuts, Tree, XPath};
use crate::cpu_pool;
use crate::model::{MemoryReservation, Reason, Refusal};
use crate::stub::Call;

/// An XPath that selects the roots of a body's pieces.
pub struct Split {
    pub source: String,
    xpath: Arc<XPath>,
}

/// The pieces of one body. Each is cut out only when it is asked for.
pub struct Pieces {
    job: Job,
    text: String,
    cuts: Cuts,
    _reservation: MemoryReservation,
}

impl Split {
    pub fn new(source: &str) -> Result<Self, String> {
        let xpath = XPath::new(source)?;

        // The type of an XPath's result is the same for every document.
        let any_document = Tree::parse("<_/>").map_err(|error| error.to_string())?;
        xpath
            .elements(&any_document)
            .map_err(|cause| format!("{cause}. Write a path such as //Transaction"))?;
        Ok(Self {
            source: source.into(),
            xpath: xpath.into(),
        })
    }

    pub async fn pieces(&self, job: &Job, body: Call) -> Result<Pieces, Refusal> {
        let xpath = self.xpath.clone();
        let call = body.clone();
        let find = move || {
            let elements = xpath.elements(call.tree()?)?;
            Cuts::find(call.text(), &elements).map_err(|error| format!("the body {error}"))
        };
        let found = cpu_pool::run_if_large(body.body_size(), find).await;

        let cuts = found.map_err(|cause| match body.shortage() {
            Some(shortage) => shortage.clone(),
            None => {
                let explanation = format!("The split {} failed: {cause}", self.source);
                Refusal::new(Reason::HandlerError, explanation)
            }
        })?;

        // A copy of the text lets the tree go, which is many times as large.
        let mut reservation = job.memory.reservation();
        reservation.grow(body.text().len() + cuts.footprint())?;
        Ok(Pieces {
            job: job.clone(),
            text: body.text().into(),
            cuts,
            _reservation: reservation,
        })
    }
}

impl Pieces {
    pub fn count(&self) -> usize {
        self.cuts.count()
    }

    /// A document of its own, with the namespaces that it inherited.
    pub fn get(&self, index: usize) -> Result<Call, Refusal> {
        let text = self.cuts.element(&self.text, index);

        let mut reservation = self.job.memory.reservation();
        reservation.grow(text.len())?;
        self.job.adopt(Payload::from_text(text, None), reservation)
    }
}
