//! Component interfaces: Get, Find, Create, Update and Updatedata on a record and its collections.

mod describe;
mod edit;
mod fault;
mod methods;
mod reply;
mod shape;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use edit::Edit;
use reply::ReplyWriter;
use shape::Shape;

use super::offer::Offer;
use super::request::Element;
use super::{Call, Publisher, Service, xml_reply};
use crate::body::Payload;
use crate::body::schema::{Outline, Schema};
use crate::catalog::{Definitions, Messages};
use crate::model::{Refusal, keywords};
use crate::records::{Record, Workspace};

keywords! {
    /// Each word begins the root element of its request.
    pub(super) enum Method {
        Get = "Get",
        Find = "Find",
        Create = "Create",
        Update = "Update",
        UpdateData = "Updatedata",
    }
}

/// What a config says of a component.
pub struct ComponentSpec {
    pub name: String,
    pub record: Arc<Record>,
    /// The fields that Find takes besides the keys. By default, those of an imported WSDL.
    pub find: Option<Vec<usize>>,
    pub publication: Option<Publication>,
}

/// Where each saved change goes.
pub struct Publication {
    pub operation: String,
    /// The rowset's root element.
    pub message: String,
}

/// A component interface, with the names and namespaces of its messages.
pub struct Component {
    pub(super) name: String,
    record: Arc<Record>,
    find: Vec<usize>,
    publication: Option<Publication>,
    /// In the order of [`Method::ALL`].
    exchanges: Vec<Exchange>,
    /// The properties and collections that an imported WSDL has, and the records lack.
    unbacked: BTreeSet<String>,
    /// The namespace of `CIFault`, if an imported WSDL wraps its errors in one.
    fault_wrapper: Option<String>,
}

/// The messages of one method.
struct Exchange {
    request: Schema,
    response: Schema,
    /// The row that a reply shows, if it shows any.
    reply_row: Option<Shape>,
    /// The row as a request has it.
    request_row: Shape,
}

impl Method {
    fn suffix(self) -> &'static str {
        match self {
            Self::Get => "G",
            Self::Find => "F",
            Self::Create => "C",
            Self::Update => "UP",
            Self::UpdateData => "UD",
        }
    }

    fn request_root(self, component: &str) -> String {
        format!("{self}__CompIntfc__{component}")
    }

    fn reply_root(self, component: &str) -> String {
        self.request_root(component) + "Response"
    }

    /// The element of a reply that holds a row's properties.
    fn row_in_reply(self, mut root: Outline) -> Option<Outline> {
        let is_row = |it: &Outline| !it.children.is_empty() && it.name != "messages";
        match self {
            Self::Get => Some(root),
            Self::Find => root.children.into_iter().find(is_row),
            Self::Create => {
                root.children.retain(|it| it.name == "detail");
                root.children.pop()?.children.into_iter().find(is_row)
            }
            Self::Update | Self::UpdateData => None,
        }
    }
}

impl Component {
    /// A message that `definitions` has a schema for takes its names from that.
    pub fn new(spec: ComponentSpec, definitions: &Definitions) -> Result<Self, String> {
        let ComponentSpec { name, record, .. } = &spec;
        let imported = |root: &str| describe::imported(definitions, root);

        let find = find_keys(&spec, imported(&Method::Find.request_root(name)));
        let generated = describe::generate(name, record, &find)?;
        let schema = |root: String| match imported(&root) {
            Some(schema) => Ok(schema),
            None => generated.element(Some(&root)),
        };

        let mut exchanges = Vec::new();
        let mut unbacked = BTreeSet::new();
        for method in Method::ALL {
            let request = schema(method.request_root(name))?;
            let response = schema(method.reply_root(name))?;
            let reply_row = method.row_in_reply(response.outline());
            exchanges.push(Exchange {
                request_row: Shape::of(request.outline(), record, &mut unbacked),
                reply_row: reply_row.map(|row| Shape::of(row, record, &mut unbacked)),
                request,
                response,
            });
        }

        let mut sets = exchanges.iter().map(|exchange| &exchange.response.set);
        let fault_wrapper = sets.find_map(|set| set.element(Some("CIFault")).ok());
        Ok(Self {
            name: spec.name,
            record: spec.record,
            publication: spec.publication,
            fault_wrapper: fault_wrapper.map(|schema| schema.namespace),
            find,
            exchanges,
            unbacked,
        })
    }

    /// The names in its imported WSDL that no field and no child record has.
    pub fn unbacked_names(&self) -> &BTreeSet<String> {
        &self.unbacked
    }

    pub(super) fn offers(self: &Arc<Self>) -> Vec<Offer> {
        let offer = |method: &Method| {
            let Exchange {
                request, response, ..
            } = self.exchange(*method);
            let operation = format!("CI_{}_{}", self.name, method.suffix());
            let messages = Messages {
                request: Some(request.clone()),
                response: Some(response.clone()),
                is_described_only: true,
                ..Messages::default()
            };

            Offer {
                wsdl: Some(format!("CI_{}", self.name)),
                messages: Some(messages),
                ..Offer::new(Service::Component(self.clone(), *method), &operation, "V1")
            }
        };
        Method::ALL.iter().map(offer).collect()
    }

    pub(super) fn answer(
        &self,
        method: Method,
        rows: &Workspace,
        call: &mut Call,
        publisher: Publisher,
    ) -> Result<Payload, Refusal> {
        let exchange = self.exchange(method);
        let document = call.document(&exchange.request.element)?;
        let root = Element::root(&document);
        let memory = &mut call.memory;
        let edit = Edit::read(root, &self.record, &self.unbacked, memory)?;

        let mut reply = ReplyWriter::new(root.prefix(), &exchange.response);
        let shape = exchange.reply_row.as_ref();
        let answered = match method {
            Method::Get => (self.get(rows, &edit, memory)).map(|row| reply.properties(shape, &row)),
            Method::Find => (self.find(rows, &edit, memory)).map(|found| reply.rows(shape, &found)),
            Method::Create => {
                (self.create(rows, &edit, memory, publisher)).map(|row| reply.created(shape, &row))
            }
            Method::Update | Method::UpdateData => self
                .update(rows, &edit, memory, publisher)
                .map(|()| reply.saved()),
        };

        answered
            .map_err(|refusal| self.with_fault_detail(refusal, &exchange.request_row, &edit))?;
        Ok(xml_reply(&reply.finish()))
    }

    fn exchange(&self, method: Method) -> &Exchange {
        &self.exchanges[method as usize]
    }
}

/// The keys are always among them, or a match could not be told from another.
fn find_keys(spec: &ComponentSpec, imported_request: Option<Schema>) -> Vec<usize> {
    let imported = imported_request.map(|schema| schema.outline().children);
    let imported = imported.iter().flatten();
    let imported = imported.filter_map(|element| shape::field_named(&spec.record, &element.name));

    let others = spec.find.clone().unwrap_or_else(|| imported.collect());
    let mut seen = HashSet::new();
    let all = spec.record.keys.iter().copied().chain(others);
    all.filter(|field| seen.insert(*field)).collect()
}
