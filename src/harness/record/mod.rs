//! `--record`: exchanges with a real gateway become a config whose stubs replay them.

mod clean;
mod mask;
mod stand_in;
mod step;
mod tape;

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use clean::Cleaner;
use http::Response;
use indexmap::IndexMap;
pub use mask::Mask;
use parking_lot::Mutex;
use step::RecordedReply;
use tape::Tape;

use super::Learner;
use crate::body::DecodeLimits;
use crate::broker::Decoded;
use crate::catalog::Catalog;
use crate::connector::{Request, gateway_url};
use crate::model::{Pairs, RequestContext, Routing, RoutingType, list};
use crate::stub::When;

/// The flags of `psigw serve --record`.
#[derive(Clone)]
pub struct RecordOptions {
    pub upstream: String,
    pub file: PathBuf,
    /// The names of the fields whose values get stand-ins.
    pub mask: Vec<String>,
}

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

struct Recording {
    tape: Tape,
    mask: Mask,
    /// The type that each operation and version was first seen with. It cannot be replayed as both.
    kinds: HashMap<String, RoutingType>,
    /// The first destination that the gateway took a message for. One that it refused may be wrong.
    local_node: Option<String>,
}

impl Recorder {
    pub fn new(options: &RecordOptions) -> Result<Self, String> {
        let upstream = gateway_url(&options.upstream)?;
        let file = &options.file;
        if file.exists() {
            return Err(format!(
                "{} exists, and a recording would replace it. Name a new file.",
                file.display()
            ));
        }

        let recorder = Self {
            upstream,
            file: file.into(),
            learner: Learner::default(),
            recording: Mutex::new(Recording {
                tape: Tape::default(),
                mask: Mask::new(&options.mask),
                kinds: HashMap::new(),
                local_node: None,
            }),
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
        let reply = RecordedReply {
            connector: recorded.request.connector,
            reply,
            limits,
        };
        if let Err(cause) = self.record(recorded, &reply) {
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

    /// Says which names of the mask nothing has had, since a misspelt one hides nothing.
    pub fn mask_warning(&self) -> Option<String> {
        let names = list(self.recording.lock().mask.unused_names());
        (!names.is_empty()).then(|| format!("--mask names {names}, which no recorded field has."))
    }

    fn record(&self, recorded: &RecordedRequest, reply: &RecordedReply) -> Result<(), String> {
        let RecordedRequest {
            request,
            decoded,
            local_node,
            ..
        } = recorded;
        let mut recording = self.recording.lock();
        let routing = recording.routing_of(recorded, reply)?;
        self.learner
            .add(request, &decoded.admitted, local_node, &routing);

        if recording.local_node.is_none() && reply.error().is_none() {
            recording.local_node = request.ib_info.destination().map(Into::into);
        }

        let Recording { tape, mask, .. } = &mut *recording;
        tape.reserve(decoded.segments[0].size(), reply.reply.body().len())?;

        // A value may stand with no name before it stands with one. So a first pass only meets them.
        let cleaner = Cleaner::new(&request.ib_info);
        if !mask.is_empty() {
            recorded.conditions(&cleaner, mask);
            reply.step(&cleaner, mask)?;
        }

        let step = reply.step(&cleaner, mask)?;
        tape.add(
            &routing.operation,
            recorded.conditions(&cleaner, mask),
            step,
        );
        Ok(())
    }

    fn to_toml(&self) -> String {
        let (stubs, tape_warning, local_node) = {
            let recording = self.recording.lock();
            let tape = &recording.tape;
            (tape.stubs(), tape.warning(), recording.local_node.clone())
        };

        let mut draft = self.learner.draft();
        draft.local_node = local_node.or(draft.local_node);
        draft.notes.extend(tape_warning);
        draft.notes.extend(self.mask_warning());
        for stub in stubs {
            draft.add_stub(stub);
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
    /// What a later request must be, to get the same reply. What is secret or masked is not kept,
    /// and so is not asked for.
    fn conditions(&self, cleaner: &Cleaner, mask: &mut Mask) -> When {
        let admitted = &self.decoded.admitted;
        let mut kept = |pairs: &Pairs| -> IndexMap<_, _> {
            let mut kept = IndexMap::new();
            // A condition looks at the first value of a name.
            for (name, value) in pairs {
                let is_kept = mask.value(name, value) == *value && !mask.has(name);
                let value = Some(value).filter(|value| is_kept && cleaner.is_clean(value));
                kept.entry(name.clone()).or_insert(value.cloned());
            }
            let kept = kept.into_iter();
            kept.filter_map(|(name, value)| Some((name, value?)))
                .collect()
        };

        let mut when = When {
            node: Some(admitted.sender.to_string()),
            version: Some(admitted.route.inbound.version.clone()),
            path: kept(&self.context.variables),
            query: kept(&self.context.query),
            ..When::default()
        };

        let body = self.decoded.segments[0].text();
        if let (masked, Some(names)) = mask.body_and_names(&body)
            && !body.is_empty()
            && cleaner.is_clean(&body)
        {
            when.body = Some(masked.into());
            when.ignore = names;
        }
        when
    }
}

impl Recording {
    /// With the type that the request states, or else that the first reply showed.
    fn routing_of(
        &mut self,
        recorded: &RecordedRequest,
        reply: &RecordedReply,
    ) -> Result<Routing, String> {
        let inbound = &recorded.decoded.admitted.route.inbound;
        let is_stated = recorded.request.ib_info.mode().is_some();
        let shown = if is_stated || reply.error().is_some() {
            inbound.kind
        } else if reply.is_acknowledgement() {
            RoutingType::InboundAsync
        } else {
            RoutingType::InboundSync
        };

        let kind = *self.kinds.entry(inbound.versioned_name()).or_insert(shown);
        if is_stated && kind != shown {
            return Err(format!("{inbound} came as the other type before"));
        }
        Ok(Routing {
            kind,
            ..Routing::clone(inbound)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recorder(file: PathBuf) -> Recorder {
        let options = RecordOptions {
            upstream: "http://127.0.0.1:9".into(),
            file,
            mask: Vec::new(),
        };
        Recorder::new(&options).unwrap()
    }

    #[test]
    fn a_full_recording_says_so_at_its_top() {
        let folder = tempfile::tempdir().unwrap();
        let recorder = recorder(folder.path().join("tape.toml"));
        assert!(!recorder.to_toml().contains("incomplete"));

        assert!(recorder.recording.lock().tape.reserve(0, 65 << 20).is_err());
        assert!(
            recorder
                .to_toml()
                .starts_with("# This recording is incomplete")
        );
    }

    #[test]
    fn a_save_that_failed_is_tried_again() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("tapes");
        let file = folder.join("tape.toml");
        std::fs::create_dir(&folder).unwrap();
        let recorder = recorder(file.clone());

        recorder.is_unsaved.store(true, Relaxed);
        std::fs::remove_dir_all(&folder).unwrap();
        assert!(recorder.save().is_err());

        std::fs::create_dir(&folder).unwrap();
        recorder.save().unwrap();
        assert!(file.exists());
    }
}
