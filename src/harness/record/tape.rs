//! The stubs of a recording so far.

use indexmap::IndexMap;

use crate::stub::{Step, StubSpec, When, without_values};

/// All recorded bodies together.
const MAX_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Tape {
    /// By the operation and what was asked of it. The same question asked again makes a sequence.
    stubs: IndexMap<(String, String), StubSpec>,
    size: usize,
    /// How many exchanges found no room.
    left_out: usize,
}

impl Tape {
    /// Makes room for an exchange with bodies of these sizes.
    pub fn reserve(&mut self, request_bytes: usize, reply_bytes: usize) -> Result<(), String> {
        // The question is held twice, as the key and as the condition.
        let size = self.size + 2 * request_bytes + reply_bytes + 1024;
        if size > MAX_BYTES {
            self.left_out += 1;
            return Err(format!("a recording holds up to {} MiB", MAX_BYTES >> 20));
        }
        self.size = size;
        Ok(())
    }

    /// Says that it lacks exchanges, if it does.
    pub fn warning(&self) -> Option<String> {
        (self.left_out > 0).then(|| {
            format!(
                "This recording is incomplete: it holds up to {} MiB, and had no room for {} of \
                 the exchanges.",
                MAX_BYTES >> 20,
                self.left_out
            )
        })
    }

    pub fn add(&mut self, operation: &str, when: When, step: Step) {
        let compared = When {
            body: (when.body.as_ref()).map(|body| without_values(body, &when.ignore).into()),
            ..when.clone()
        };
        let key = (operation.to_owned(), format!("{compared:?}"));

        let stub = self.stubs.entry(key).or_insert_with(|| StubSpec {
            operation: operation.into(),
            when,
            ..StubSpec::default()
        });
        stub.sequence.push(step);
    }

    /// The last stub that matches wins, so those that ask the least come first.
    pub fn stubs(&self) -> Vec<StubSpec> {
        let mut stubs: Vec<_> = self.stubs.values().cloned().map(shortened).collect();
        stubs.sort_by_key(|StubSpec { when, .. }| {
            let named_values = when.path.len() + when.query.len();
            (
                when.body.is_some(),
                named_values,
                std::cmp::Reverse(when.ignore.len()),
            )
        });
        stubs
    }
}

/// A sequence's last step repeats by itself, and a single step needs no sequence.
fn shortened(mut stub: StubSpec) -> StubSpec {
    while let [.., earlier, last] = &stub.sequence[..]
        && (&earlier.body, &earlier.body_base64) == (&last.body, &last.body_base64)
        && (earlier.raw, earlier.status, &earlier.headers) == (last.raw, last.status, &last.headers)
    {
        stub.sequence.pop();
    }
    if stub.sequence.len() != 1 {
        return stub;
    }

    let step = stub.sequence.remove(0);
    StubSpec {
        raw: step.raw,
        status: step.status,
        headers: step.headers,
        error: step.error,
        number: step.number,
        body: step.body,
        body_base64: step.body_base64,
        ..stub
    }
}
