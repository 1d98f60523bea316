use std::sync::OnceLock;

use serde_json::{Value, json};

use super::*;
use crate::body::Payload;
use crate::connector::{Connector, Head};
use crate::harness::{Completion, Entry};
use crate::model::{IbInfo, MemoryBudget, Reason, Refusal, Routing, RoutingType, TransactionId};

/// A space whose journal is filled by hand.
struct Fixture {
    journal: Journal,
    space: Arc<Space>,
}

impl Fixture {
    fn new() -> Self {
        let journal = Journal::default();
        journal.set_capacity(1 << 20);
        Self {
            journal,
            space: Space::new("").into(),
        }
    }

    /// Each operation has its name in lower case as its external name.
    fn pending(&self, operation: &str, body: &str) -> u64 {
        let routing = Routing {
            external_name: Some(operation.to_lowercase()),
            ..Routing::new("PAY", operation, "v1", RoutingType::InboundAsync)
        };
        self.journal.append(Entry {
            space: self.space.clone(),
            at: jiff::Timestamp::now(),
            id: TransactionId::generate(),
            peer: None,
            connector: Connector::Http,
            head: Head::default(),
            ib_info: IbInfo::default(),
            routing: Some(routing.into()),
            variables: Vec::new(),
            wire: Default::default(),
            wire_size: 0,
            sent: None,
            bodies: vec![Payload::from_text(body, None)],
            is_clipped: false,
            warnings: Vec::new(),
            connection_fault: None,
            completion: OnceLock::new(),
        })
    }

    fn completed(&self, operation: &str, body: &str, result: Result<TransactionId, Reason>) {
        let completion = Completion {
            refusal: result.err().map(|reason| Refusal::new(reason, "")),
            message: result.ok(),
            status: 200,
            reply: Default::default(),
            took: Duration::ZERO,
        };
        self.journal
            .complete(self.pending(operation, body), completion);
    }

    fn accepted(&self, operation: &str, body: &str) {
        self.completed(operation, body, Ok(TransactionId::generate()));
    }

    async fn judge(&self, expected: Value) -> Result<(), VerifyFailure> {
        let expected: Expectation = serde_json::from_value(expected).unwrap();
        let matchers = Matchers::new(&expected, &MemoryBudget::unlimited()).unwrap();
        let mut watch = Watch::new(&self.journal, &self.space, matchers);
        watch.catch_up().await;
        watch.evidence(&expected).judge()
    }

    async fn holds(&self, expected: Value) -> bool {
        self.judge(expected).await.is_ok()
    }

    async fn failure(&self, expected: Value) -> VerifyFailure {
        self.judge(expected).await.unwrap_err()
    }
}

#[tokio::test]
async fn only_accepted_requests_that_match_are_counted() {
    let fixture = Fixture::new();
    fixture.accepted("JOB", "<a>1</a>");
    fixture.accepted("JOB", "<a>2</a>");
    fixture.accepted("DEPT", "<a>1</a>");
    fixture.completed("JOB", "<a>1</a>", Err(Reason::Busy));

    assert!(
        fixture
            .holds(json!({"operation": "JOB", "xpath": "/a = 1", "count": 1}))
            .await
    );
}

#[tokio::test]
async fn too_few_may_change_and_too_many_cannot() {
    let fixture = Fixture::new();
    fixture.accepted("JOB", "<a/>");

    assert!(
        fixture
            .failure(json!({"operation": "JOB", "count": 2}))
            .await
            .may_change
    );
    assert!(
        !fixture
            .failure(json!({"operation": "JOB", "count": 0}))
            .await
            .may_change
    );
}

#[tokio::test]
async fn a_repeat_is_another_request_and_the_same_message() {
    let fixture = Fixture::new();
    let id = TransactionId::generate();
    fixture.completed("JOB", "<a/>", Ok(id));
    fixture.completed("JOB", "<a/>", Ok(id));

    assert!(
        fixture
            .holds(json!({"operation": "JOB", "count": 2, "messages": 1}))
            .await
    );
}

#[tokio::test]
async fn an_external_name_stands_for_its_operation() {
    let fixture = Fixture::new();
    fixture.accepted("JOB", "<a/>");

    assert!(
        fixture
            .holds(json!({"operation": "job.v1", "count": 1}))
            .await
    );
}

#[tokio::test]
async fn a_refusal_breaks_no_refusals_for_good() {
    let fixture = Fixture::new();
    fixture.completed("JOB", "<a/>", Err(Reason::BadXml));

    assert!(
        !fixture
            .failure(json!({"no_refusals": true}))
            .await
            .may_change
    );
}

#[tokio::test]
async fn a_pending_call_keeps_an_exact_count_open() {
    let fixture = Fixture::new();
    fixture.pending("JOB", "<a/>");

    let failure = fixture
        .failure(json!({"operation": "JOB", "count": 0}))
        .await;
    assert!(failure.may_change);
    assert!(failure.problem.contains("still with its handler"));
}

#[tokio::test]
async fn an_order_names_the_first_step_that_is_missing() {
    let fixture = Fixture::new();
    for operation in ["DEPT", "OTHER", "JOB"] {
        fixture.accepted(operation, "<a/>");
    }
    let order = |first, second| json!({"order": [{"operation": first}, {"operation": second}]});

    assert!(fixture.holds(order("DEPT", "JOB")).await);
    assert_eq!(fixture.failure(order("JOB", "DEPT")).await.step, Some(1));
}

#[tokio::test]
async fn an_evicted_request_spoils_the_counts_of_its_own_operation_alone() {
    let fixture = Fixture::new();
    fixture.journal.set_capacity(1500);
    fixture.accepted("JOB", "<a/>");
    fixture.accepted("DEPT", "<a/>");

    for name in ["JOB", "job"] {
        let failure = fixture
            .failure(json!({"operation": name, "count": 0}))
            .await;
        assert!(failure.problem.contains("limits.journal"));
    }
    assert!(
        fixture
            .holds(json!({"operation": "DEPT", "count": 1}))
            .await
    );
}
