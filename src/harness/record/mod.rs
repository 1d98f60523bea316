//! `--record`: exchanges with a real gateway become a config whose stubs replay them.

mod step;

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use http::{Response, Uri};
use indexmap::IndexMap;
use parking_lot::Mutex;
use step::{Cleaner, step_of};

use super::Learner;
use crate::body::DecodeLimits;
use crate::broker::Decoded;
use crate::catalog::Catalog;
use crate::connector::Request;
use crate::model::{Mode, RequestContext, Routing, RoutingType};
use crate::stub::{Step, StubSpec, When};

/// All recorded bodies together.
const MAX_RECORDING_BYTES: usize = 64 << 20;

/// Keeps what a real gateway answered, and writes it to a file.
pub struct Recorder {
    /// The real gateway's address, up to `/PSIGW`.
    pub upstream: String,
    file: PathBuf,
    learner: Learner,
    recording: Mutex<Recording>,
    is_unsaved: AtomicBool,
    /// Held while the file is written, so that an older text never replaces a newer.
    saving: Mutex<()>,
}

/// A request that was passed on to the real gateway.
pub struct RecordedRequest<'a> {
    pub request: &'a Request,
    pub decoded: &'a Decoded,
    pub context: RequestContext,
    pub local_node: &'a str,
}

#[derive(Default)]
struct Recording {
    /// By the operation and what was asked of it. The same question asked again makes a sequence.
    stubs: IndexMap<(String, String), StubSpec>,
    /// The type that each operation and version was first seen with. It cannot be replayed as both.
    kinds: HashMap<String, RoutingType>,
    size: usize,
}

impl Recorder {
    pub fn new(upstream: &str, file: &Path) -> Result<Self, String> {
        let upstream = upstream
            .split("/PSIGW")
            .next()
            .unwrap_or_default()
            .trim_end_matches('/');
        let is_address =
            |url: Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.query().is_none();
        if !upstream.parse().is_ok_and(is_address) {
            return Err(
                "the upstream is a gateway's address, such as https://psft.example.edu".into(),
            );
        }
        if file.exists() {
            return Err(format!(
                "{} exists, and a recording would replace it. Name a new file.",
                file.display()
            ));
        }

        let recorder = Self {
            upstream: upstream.into(),
            file: file.into(),
            learner: Learner::default(),
            recording: Mutex::default(),
            is_unsaved: true.into(),
            saving: Mutex::default(),
        };
        recorder.save()?;
        Ok(recorder)
    }

    /// A catalog made for this one request.
    pub fn catalog_for(&self, request: &Request, local_node: &str) -> Catalog {
        self.learner.catalog_for(request, local_node)
    }

    pub fn note(&self, recorded: &RecordedRequest, reply: &Response<Bytes>, limits: DecodeLimits) {
        if let Err(cause) = self.record(recorded, reply, limits) {
            tracing::warn!("not recorded: {cause}");
        }
        self.is_unsaved.store(true, Relaxed);
    }

    /// Replaces the file in one step, if there is anything new.
    pub fn save(&self) -> Result<(), String> {
        let _saving = self.saving.lock();
        // Cleared first, so that what is recorded meanwhile is saved next time.
        if !self.is_unsaved.swap(false, Relaxed) {
            return Ok(());
        }

        self.write(&self.to_toml()).map_err(|error| {
            self.is_unsaved.store(true, Relaxed);
            format!(
                "cannot write the recording {}: {error}",
                self.file.display()
            )
        })
    }

    fn record(
        &self,
        recorded: &RecordedRequest,
        reply: &Response<Bytes>,
        limits: DecodeLimits,
    ) -> Result<(), String> {
        let RecordedRequest {
            request,
            decoded,
            local_node,
            ..
        } = recorded;
        let inbound = &decoded.admitted.route.inbound;
        let step = step_of(request, reply, limits)?;
        if step.is_some() && request.ib_info.mode() == Some(Mode::Async) {
            return Err(format!("the upstream refused {inbound}"));
        }

        // A refusal does not show the type. As a synchronous stub it replays the same either way.
        let kind = if step.is_some() {
            RoutingType::InboundSync
        } else {
            RoutingType::InboundAsync
        };
        let mut recording = self.recording.lock();
        if *recording
            .kinds
            .entry(inbound.versioned_name())
            .or_insert(kind)
            != kind
        {
            return Err(format!(
                "the upstream both acknowledged and answered or refused {inbound}"
            ));
        }

        let routing = Routing {
            kind,
            ..Routing::clone(inbound)
        };
        self.learner
            .add(request, &decoded.admitted, local_node, &routing);
        match step {
            Some(step) => recording.add(&routing.operation, recorded.conditions(), step),
            None => Ok(()),
        }
    }

    fn to_toml(&self) -> String {
        let mut stubs: Vec<_> = self.recording.lock().stubs.values().cloned().collect();
        // The last stub that matches wins, so those that ask the least go first.
        stubs.sort_by_key(|stub| (stub.when.body.is_some(), stub.when.query.len()));

        let mut draft = self.learner.draft();
        for stub in stubs {
            draft.add_stub(shortened(stub));
        }
        draft.to_toml()
    }

    fn write(&self, text: &str) -> io::Result<()> {
        let path = std::path::absolute(&self.file)?;
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all(text.as_bytes())?;
        file.persist(&path)?;
        Ok(())
    }
}

impl RecordedRequest<'_> {
    /// What a later request must be, to get the same reply. What has a password in it is not kept,
    /// and so is not asked for.
    fn conditions(&self) -> When {
        let cleaner = Cleaner::new(&self.request.ib_info);
        let is_clean = |text: &String| cleaner.clean(text) == *text;
        let body = self.decoded.segments[0].text();
        let query = self
            .context
            .query
            .iter()
            .filter(|(_, value)| is_clean(value));

        When {
            version: Some(self.decoded.admitted.route.inbound.version.clone()),
            body: Some(body).filter(|body| !body.is_empty() && is_clean(body)),
            path: self.context.variables.iter().cloned().collect(),
            query: query.cloned().collect(),
            ..When::default()
        }
    }
}

impl Recording {
    fn add(&mut self, operation: &str, when: When, step: Step) -> Result<(), String> {
        // The question is held twice, as the key and as the condition.
        let length = |text: &Option<String>| text.as_ref().map_or(0, String::len);
        let size = self.size + 2 * length(&when.body) + length(&step.body) + 1024;
        if size > MAX_RECORDING_BYTES {
            return Err(format!(
                "a recording holds up to {} MiB",
                MAX_RECORDING_BYTES >> 20
            ));
        }
        self.size = size;

        let key = (operation.to_owned(), format!("{when:?}"));
        let new_stub = || StubSpec {
            operation: operation.into(),
            when,
            ..StubSpec::default()
        };
        self.stubs
            .entry(key)
            .or_insert_with(new_stub)
            .sequence
            .push(step);
        Ok(())
    }
}

/// A sequence's last step repeats by itself, and a single step needs no sequence.
fn shortened(mut stub: StubSpec) -> StubSpec {
    while let [.., earlier, last] = &stub.sequence[..]
        && (&earlier.body, earlier.error, earlier.status) == (&last.body, last.error, last.status)
    {
        stub.sequence.pop();
    }
    if stub.sequence.len() != 1 {
        return stub;
    }

    let Step {
        body,
        error,
        status,
        content_type,
        ..
    } = stub.sequence.remove(0);
    StubSpec {
        body,
        error,
        status,
        content_type,
        ..stub
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_save_that_failed_is_tried_again() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("tapes");
        let file = folder.join("tape.toml");
        std::fs::create_dir(&folder).unwrap();
        let recorder = Recorder::new("http://127.0.0.1:9", &file).unwrap();

        recorder.is_unsaved.store(true, Relaxed);
        std::fs::remove_dir_all(&folder).unwrap();
        assert!(recorder.save().is_err());

        std::fs::create_dir(&folder).unwrap();
        recorder.save().unwrap();
        assert!(file.exists());
    }
}
