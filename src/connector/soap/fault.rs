//! A refusal as a SOAP fault, worded as the captured ones are.

use super::{Root, Soap, SoapVersion};
use crate::body::xml::{cdata, escape};
use crate::connector::worded::{NO_NAMESPACE, Worded};
use crate::model::{ErrorForm, Reason};

/// The faultstring for a body that is not SOAP.
const NOT_SOAP: &str =
    "PeopleSoftServiceListeningConnector: HTTPRequest : Invalid SoapRequest - Wrong SoapVersion";

/// The whole envelope.
pub(super) fn write(soap: &Soap, worded: &Worded) -> String {
    let refusal = worded.refusal;
    let is_clients = refusal.reason == Reason::BadEnvelope;
    let is_not_soap = is_clients && soap.root != Root::Envelope;

    let text = if is_not_soap {
        NOT_SOAP.into()
    } else if is_clients {
        escape(&worded.text)
    } else {
        "null".into()
    };
    let detail = match refusal.form.as_deref() {
        Some(ErrorForm::FaultDetail(detail)) => detail.clone(),
        _ if is_not_soap => not_soap_detail(worded),
        _ => worded.fault_detail(),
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
fn not_soap_detail(worded: &Worded) -> String {
    format!(
        "<IBResponse type=\"error\"{NO_NAMESPACE}>\
         <DefaultTitle>Integration Broker Response</DefaultTitle><StatusCode>{}</StatusCode>\
         <MessageID>{}</MessageID><DefaultMessage>{}</DefaultMessage></IBResponse>",
        worded.refusal.status_code(),
        worded.number.number,
        cdata(&worded.text)
    )
}
