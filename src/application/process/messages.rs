//! The messages of PROCESSREQUEST: their names, their schemas, and a run as an item.

use std::fmt::Write;

use jiff::Timestamp;

use super::Operation;
use super::run::Run;
use crate::application::Service;
use crate::application::offer::Offer;
use crate::application::xsd::{self, Form, Occurs};
use crate::body::xml::escape;
use crate::catalog::Messages;

const ITEM: &str = "ProcessRequestItem";
const ITEM_TEXTS: [&str; 13] = [
    "ProcessName",
    "ProcessType",
    "RunControlId",
    "ServerNameRun",
    "OperatorId",
    "RequestDateTime",
    "RunDateTime",
    "BeginDateTime",
    "EndDateTime",
    "OutputDestinationFormat",
    "OutputDestinationType",
    "RunStatus",
    "DistributionStatus",
];
const SCHEDULE_TEXTS: [&str; 8] = [
    "RunControlId",
    "ProcessType",
    "ProcessName",
    "JobName",
    "ServerName",
    "RunDateTime",
    "OutputDestinationType",
    "OutputDestinationFormat",
];

/// The conditions of FindRequests that compare a text, each with the item's element for it.
pub(super) const FIND_TEXTS: [(&str, &str); 6] = [
    ("OperatorId", "OperatorId"),
    ("ProcessType", "ProcessType"),
    ("ProcessName", "ProcessName"),
    ("ServerRun", "ServerNameRun"),
    ("RunStatus", "RunStatus"),
    ("DistributionStatus", "DistributionStatus"),
];

/// What PeopleSoft calls one operation.
pub(super) struct Names {
    operation: &'static str,
    alias: &'static str,
    pub root: &'static str,
}

pub(in crate::application) fn offers() -> Result<Vec<Offer>, String> {
    let mut documents = Vec::new();
    for operation in Operation::ALL {
        let names = operation.names();
        let (request, reply) = operation.elements();
        for (way, root, elements) in [
            ("REQ", names.root.into(), request),
            ("RES", names.reply_root(), reply),
        ] {
            let message = names.message(way);
            documents.push(xsd::document(&message, Form::Unqualified, &root, &elements));
        }
    }
    let schemas = xsd::compile(documents)?;

    let mut offers = Vec::new();
    for operation in Operation::ALL {
        let names = operation.names();
        let mut offer = Offer::new(Service::Process(operation), names.operation, "v1");
        offer.routing.external_name = Some(format!("{}.v1", names.alias));
        offer.wsdl = Some("PROCESSREQUEST".into());
        offer.messages = Some(Messages {
            request: Some(schemas.element(Some(names.root))?),
            response: Some(schemas.element(Some(&names.reply_root()))?),
            is_described_only: true,
            ..Messages::default()
        });
        offers.push(offer);
    }
    Ok(offers)
}

impl Operation {
    const ALL: [Self; 4] = [Self::Schedule, Self::Get, Self::Find, Self::Update];

    pub(super) fn names(self) -> Names {
        let (operation, alias, root) = match self {
            Self::Schedule => ("PRCS_SCHEDULE", "PRQ_SCHEDULE", "Schedule"),
            Self::Get => ("PRCS_GETREQUEST", "PRQ_GET_REQUEST", "GetRequest"),
            Self::Find => ("PRCS_FINDREQUESTS", "PRQ_FINDREQUESTS", "FindRequests"),
            Self::Update => (
                "PRCS_UPDATEREQUEST",
                "PRQ_UPDATEREQUEST",
                "UpdateProcessRequest",
            ),
        };
        Names {
            operation,
            alias,
            root,
        }
    }

    /// The declarations of what its request holds, and its reply.
    fn elements(self) -> (String, String) {
        let optional_number = |name| xsd::value(name, "int", Occurs::Optional);
        let instance = xsd::value("ProcessInstance", "int", Occurs::Once);
        let item = instance.clone()
            + &xsd::optional_texts(&ITEM_TEXTS)
            + &xsd::value("ContentId", "int", Occurs::Repeated);

        match self {
            Self::Schedule => (xsd::optional_texts(&SCHEDULE_TEXTS), instance),
            Self::Get => (instance, xsd::group(ITEM, Occurs::Once, &item)),
            Self::Find => (
                optional_number("ProcessInstanceFrom")
                    + &optional_number("ProcessInstanceTo")
                    + &xsd::optional_texts(&FIND_TEXTS.map(|(name, _)| name))
                    + &optional_number("ProcessRequestCount"),
                xsd::group(ITEM, Occurs::Repeated, &item),
            ),
            Self::Update => (
                instance + &xsd::value("RunStatus", "string", Occurs::Once),
                xsd::value("RequestStatus", "string", Occurs::Once),
            ),
        }
    }
}

impl Names {
    /// Only the root is in a namespace.
    pub fn reply(&self, content: &str) -> String {
        let (root, namespace) = (self.reply_root(), xsd::namespace(&self.message("RES")));
        format!("<prq:{root} xmlns:prq=\"{namespace}\">{content}</prq:{root}>")
    }

    fn reply_root(&self) -> String {
        format!("{}Response", self.root)
    }

    fn message(&self, way: &str) -> String {
        let stem = self.operation.trim_start_matches("PRCS_");
        format!("PRQ_{stem}_{way}.VERSION_1")
    }
}

impl Run {
    /// The text of one element of its item. A time that has not come is empty.
    pub(super) fn text_of(&self, element: &str, now: Timestamp) -> String {
        let time = |time: Option<Timestamp>| {
            let written = time.map(|time| time.strftime("%Y-%m-%dT%H:%M:%S%.6f%z").to_string());
            written.unwrap_or_default()
        };

        match element {
            "ProcessName" => self.process.name.clone(),
            "RequestDateTime" => time(Some(self.requested)),
            "RunDateTime" => time(Some(self.due)),
            "BeginDateTime" => time(self.began(now)),
            "EndDateTime" => time(self.ended(now)),
            "RunStatus" => self.status(now).to_string(),
            "DistributionStatus" if self.status(now).is_end() => "Posted".into(),
            "DistributionStatus" => "N/A".into(),
            _ => {
                let detail = self.details.iter().find(|(name, _)| *name == element);
                detail.map(|(_, text)| text.clone()).unwrap_or_default()
            }
        }
    }

    pub(super) fn item(&self, now: Timestamp) -> String {
        let instance = self.instance;
        let mut text = format!("<{ITEM}><ProcessInstance>{instance}</ProcessInstance>");
        for name in ITEM_TEXTS {
            let _ = write!(
                text,
                "<{name}>{}</{name}>",
                escape(&self.text_of(name, now))
            );
        }
        if self.status(now).is_end() {
            let _ = write!(text, "<ContentId>{instance}</ContentId>");
        }
        text + "</" + ITEM + ">"
    }
}
