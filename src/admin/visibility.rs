//! Explanations as a role may see them. Those who see no bodies see no quotations from one either.

use super::{Role, api};
use crate::body::Warning;
use crate::model::Refusal;
use crate::monitor::{Finding, QUOTE_LEFT_OUT, without_cause_of_filtering, without_quotes};
use crate::store::{ErrorRecord, Message};

impl Role {
    pub(super) fn view_of_findings(self, mut findings: Vec<Finding>) -> Vec<Finding> {
        if !self.sees_bodies() {
            findings.iter_mut().for_each(Finding::hide_quotes);
        }
        findings
    }

    pub(super) fn view_of_errors(self, mut errors: Vec<ErrorRecord>) -> Vec<ErrorRecord> {
        for error in errors.iter_mut().filter(|_| !self.sees_bodies()) {
            error.explanation = without_quotes(error.reason.parse().ok(), &error.explanation);
        }
        errors
    }

    pub(super) fn view_of_refusal(self, refusal: &Refusal) -> String {
        let explanation = refusal.full_explanation();
        if self.sees_bodies() {
            return explanation;
        }
        without_quotes(Some(refusal.reason), &explanation)
    }

    /// The rule's name still says what kind of flaw the body has.
    pub(super) fn view_of_body_warning(self, warning: &Warning) -> Warning {
        let mut warning = warning.clone();
        if !self.sees_bodies() {
            warning.explanation = QUOTE_LEFT_OUT.into();
        }
        warning
    }

    /// It has no `why` yet.
    pub(super) fn view_of_message(self, mut message: Message) -> api::Message {
        let mut turned_away = message.header.plan.screening.turned_away.clone();
        if !self.sees_bodies() {
            for history in message.contracts.iter_mut().chain([&mut message.instance]) {
                history.errors = self.view_of_errors(std::mem::take(&mut history.errors));
                history.filtered = history.filtered.as_deref().map(without_cause_of_filtering);
            }
            for routing in &mut turned_away {
                routing.explanation = without_cause_of_filtering(&routing.explanation);
            }
        }

        api::Message {
            id: message.instance.item.id,
            turned_away,
            header: message.header.into(),
            segments_present: message.segments_present,
            instance: message.instance.into(),
            contracts: message.contracts.into_iter().map(Into::into).collect(),
            why: Vec::new(),
        }
    }
}
