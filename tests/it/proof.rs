//! Profiles, probes, comparisons and recordings.

mod comparing;
mod importing;
mod masking;
mod probing;
mod profiles;
mod recordings;

use crate::rig::*;

const ASK: &str = "From: PAY | OperationName: ASK.v1";

/// Anybody may call ASK, and PET by REST. ANN is a user, and FIN has a password.
fn catalog() -> Config {
    let pet = named("PET")
        .set("rest.method", "GET")
        .set("rest.templates", vec!["list"]);
    Config::new()
        .set("gateway.local_node", "PSFT_HR")
        .node(named("ANONYMOUS"))
        .node(named("PAY"))
        .node(named("FIN").set("password", "p@ss-w0rd"))
        .with("user", named("ANN").set("password", "right"))
        .transactions(&["* ASK.v1 IS", "* PET.v1 IS"])
        .operation(pet)
}

fn site(config: Config, profile: &str) -> Gateway {
    let config = config.set("gateway.profile", "site.toml");
    Gateway::with_files(&config, Store::None, &[("site.toml", profile.as_bytes())])
}

fn envelope(header: &str, content: &str) -> String {
    format!(
        "<e:Envelope xmlns:e='http://schemas.xmlsoap.org/soap/envelope/'>\
         <e:Header>{header}</e:Header><e:Body>{content}</e:Body></e:Envelope>"
    )
}

fn ask_by_soap(gateway: &Gateway, header: &str) -> Message {
    gateway.post_to(SOAP, "SOAPAction: ASK.v1", envelope(header, "<ASK/>"))
}

fn ask_by_mime(gateway: &Gateway) -> Message {
    let info = "<MessageName>ASK.v1</MessageName><From><RequestingNode>PAY</RequestingNode></From>";
    gateway.post_to(PEOPLESOFT, "", mime(info, &["<a/>"]))
}

fn address(receiver: &Receiver) -> &str {
    receiver.url.trim_end_matches("/in")
}

/// The recording of what `calls` sends to `upstream`. `flags` start with a space.
fn record(upstream: &Receiver, flags: &str, calls: impl FnOnce(&Gateway)) -> String {
    let upstream = address(upstream);
    let shell = format!("exec psigw --record tape.toml --upstream {upstream}{flags}");
    let mut recorder = Gateway::with(&Config::new(), Store::None, &[], &shell);

    calls(&recorder);
    recorder.stop("TERM");
    std::fs::read_to_string(recorder.folder().join("tape.toml")).unwrap()
}
