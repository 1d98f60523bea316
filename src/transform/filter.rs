//! A routing's `when`.

use std::sync::Arc;

use super::Job;
use crate::body::Payload;
use crate::cpu_pool;
use crate::model::Refusal;
use crate::stub::{Call, Condition, State, When};

/// A stub's conditions in two parts, since a body can be judged later than its request.
#[derive(Clone)]
pub struct Filter {
    /// Each with the words for its failure. They quote no value, because a header or a query can
    /// hold a key, and they are stored.
    on_request: Arc<[(Condition, String)]>,
    on_body: Arc<Condition>,
}

impl Filter {
    pub fn new(when: &When) -> Result<Self, String> {
        // Every key is named, so that a new one cannot be passed over in silence.
        let When {
            node: _,
            version: _,
            headers: _,
            path: _,
            query: _,
            resource: _,
            xpath,
            json,
            body,
            ignore,
            state,
        } = when.clone();
        if !state.is_empty() {
            return Err("only stubs have state, so a routing cannot ask for it. Remove it".into());
        }

        let mut on_request = Vec::new();
        for (part, failure) in request_parts(when) {
            on_request.push((Condition::new(&part)?, failure));
        }
        let on_body = When {
            xpath,
            json,
            body,
            ignore,
            ..When::default()
        };
        Ok(Self {
            on_request: on_request.into(),
            on_body: Condition::new(&on_body)?.into(),
        })
    }

    /// The first condition on the request that does not hold.
    pub fn objection_to_request(&self, job: &Job) -> Result<Option<String>, Refusal> {
        if self.on_request.is_empty() {
            return Ok(None);
        }

        let request = job.open(Payload::empty())?;
        let mut conditions = self.on_request.iter();
        let failed = conditions.find(|(condition, _)| first_failure(condition, &request).is_some());
        Ok(failed.map(|(_, failure)| failure.clone()))
    }

    /// `None` if the conditions on the body hold for any of the segments. A body that a limit
    /// keeps from being judged is an error, and is never taken to fail them.
    pub async fn objection_to_body(&self, segments: &[Call]) -> Result<Option<String>, Refusal> {
        if !self.on_body.reads_body() {
            return Ok(None);
        }

        let filter = self.clone();
        let segments = segments.to_vec();
        let size = segments.iter().map(Call::body_size).sum();
        cpu_pool::run_if_large(size, move || filter.judge_body(&segments)).await
    }

    /// As [`Self::objection_to_body`], on this thread.
    pub fn judge_body(&self, segments: &[Call]) -> Result<Option<String>, Refusal> {
        let mut objection = None;
        for segment in segments {
            let Some(failure) = first_failure(&self.on_body, segment) else {
                return Ok(None);
            };
            if let Some(shortage) = segment.shortage() {
                return Err(shortage.clone());
            }
            objection.get_or_insert(failure);
        }
        Ok(objection)
    }
}

fn first_failure(condition: &Condition, call: &Call) -> Option<String> {
    condition.failures(call, &State::new()).next()
}

/// Each condition on the request by itself, with the words for its failure.
fn request_parts(when: &When) -> Vec<(When, String)> {
    let mut parts = Vec::new();
    let mut add = |failure: String, fill: &dyn Fn(&mut When)| {
        let mut part = When::default();
        fill(&mut part);
        parts.push((part, failure));
    };

    if let Some(node) = &when.node {
        add(format!("the sender is not {node}"), &|part| {
            part.node = Some(node.clone());
        });
    }
    if let Some(version) = &when.version {
        add(format!("the version is not {version}"), &|part| {
            part.version = Some(version.clone());
        });
    }

    let differs = |noun: &str, name: &str| format!("the {noun} {name} is absent or another");
    for (name, value) in &when.headers {
        add(differs("header", name), &|part| {
            part.headers.insert(name.clone(), value.clone());
        });
    }
    for (name, value) in &when.path {
        add(differs("variable", name), &|part| {
            part.path.insert(name.clone(), value.clone());
        });
    }
    for (name, value) in &when.query {
        add(differs("query parameter", name), &|part| {
            part.query.insert(name.clone(), value.clone());
        });
    }

    if let Some(template) = &when.resource {
        add(format!("the path does not fit {template}"), &|part| {
            part.resource = Some(template.clone());
        });
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::body::DecodeLimits;
    use crate::model::{HumanDuration, MemoryBudget, RequestContext, Routing, RoutingType};
    use crate::transform::{Heading, RuleBook, TransformLimits};

    fn filter(when: &str) -> Filter {
        Filter::new(&toml::from_str(when).unwrap()).unwrap()
    }

    fn job(resource: &str) -> Job {
        let book = RuleBook::new(TransformLimits {
            time: HumanDuration::seconds(1),
            processes: 1,
            bodies: DecodeLimits::GENEROUS,
        });
        let routing = Routing::new("HR", "PERSON", "v1", RoutingType::InboundSync);
        let context = RequestContext {
            resource: resource.into(),
            ..RequestContext::default()
        };
        book.job(
            Heading::new("HR", &routing, context),
            &MemoryBudget::unlimited(),
        )
    }

    #[test]
    fn a_call_to_another_resource_is_turned_away() {
        let filter = filter("resource = 'employee/{id}'");
        let objection = |resource| filter.objection_to_request(&job(resource)).unwrap();

        assert_eq!(objection("employee/7"), None);
        assert_eq!(
            objection("department/7").unwrap(),
            "the path does not fit employee/{id}"
        );
    }

    #[test]
    fn an_ignored_field_may_have_any_value() {
        let filter = filter("body = '<a><id>1</id><at>9:00</at></a>'\nignore = ['at']");
        let takes = |body: &str| {
            let call = job("").open(Payload::from_text(body, None)).unwrap();
            filter.judge_body(&[call]).unwrap().is_none()
        };

        assert!(takes("<a><id>1</id><at>9:30</at></a>"));
        assert!(!takes("<a><id>2</id><at>9:00</at></a>"));
    }
}
