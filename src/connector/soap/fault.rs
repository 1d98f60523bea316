//! A refusal as a SOAP fault, worded as the captured ones are.

use super::{Root, Soap, SoapVersion};
use crate::body::xml::cdata;
use crate::connector::reply;
use crate::model::{ErrorForm, Reason, Refusal};

/// The faultstring for a body that is not SOAP.
const NOT_SOAP: &str =
    "PeopleSoftServiceListeningConnector: HTTPRequest : Invalid SoapRequest - Wrong SoapVersion";

/// Keeps the IBResponse out of any default namespace around it.
const NO_NAMESPACE: &str = " xmlns=\"\"";

/// The whole envelope.
pub(super) fn write(soap: &Soap, refusal: &Refusal) -> String {
    let is_clients = refusal.reason == Reason::BadEnvelope;
    let is_not_soap = is_clients && soap.root != Root::Envelope;

    let text = if is_not_soap {
        NOT_SOAP
    } else if is_clients {
        refusal.entry.text
    } else {
        "null"
    };
    let detail = match refusal.form.as_deref() {
        Some(ErrorForm::FaultDetail(detail)) => detail.clone(),
        _ if is_not_soap => not_soap_detail(refusal),
        _ => reply::error_element(refusal, NO_NAMESPACE, false),
    };

    let code = code(soap, is_clients);
    let content = match soap.version {
        SoapVersion::V11 => format!(
            "<faultcode>SOAP-ENV:{code}</faultcode><faultstring>{text}</faultstring>\
             <detail>{detail}</detail>"
        ),
        SoapVersion::V12 => format!(
            "<SOAP-ENV:Code><SOAP-ENV:Value>SOAP-ENV:{code}</SOAP-ENV:Value></SOAP-ENV:Code>\
             <SOAP-ENV:Reason><SOAP-ENV:Text xml:lang=\"en\">{text}</SOAP-ENV:Text>\
             </SOAP-ENV:Reason><SOAP-ENV:Detail>{detail}</SOAP-ENV:Detail>"
        ),
    };
    format!(
        "<?xml version=\"1.0\"?><SOAP-ENV:Envelope xmlns:SOAP-ENV=\"{}\"><SOAP-ENV:Body>\
         <SOAP-ENV:Fault>{content}</SOAP-ENV:Fault></SOAP-ENV:Body></SOAP-ENV:Envelope>",
        soap.version.namespace()
    )
}

fn code(soap: &Soap, is_clients: bool) -> &'static str {
    match soap.version {
        SoapVersion::V11 if is_clients && soap.root == Root::ForeignEnvelope => "VersionMismatch",
        SoapVersion::V11 if is_clients => "Client",
        SoapVersion::V11 => "Server",
        SoapVersion::V12 if is_clients => "Sender",
        SoapVersion::V12 => "Receiver",
    }
}

/// Unlike every other error, this has no number after its message, and no MessageParameters.
fn not_soap_detail(refusal: &Refusal) -> String {
    format!(
        "<IBResponse type=\"error\"{NO_NAMESPACE}>\
         <DefaultTitle>Integration Broker Response</DefaultTitle><StatusCode>{}</StatusCode>\
         <MessageID>{}</MessageID><DefaultMessage>{}</DefaultMessage></IBResponse>",
        refusal.status_code(),
        refusal.entry.number,
        cdata(&refusal.text())
    )
}
