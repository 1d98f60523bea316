//! URLs, secrets and certificates in a config.

use std::path::PathBuf;

use http::{HeaderMap, HeaderName, HeaderValue, Uri, header};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::file::{At, EndpointKeys, TlsTable};
use super::problem::Diagnostics;
use crate::body::base64;
use crate::catalog::{ClientTls, Endpoint};
use crate::model::Secret;

pub(super) fn endpoint(keys: EndpointKeys, report: &mut Diagnostics) -> Endpoint {
    if let (None, [backup, ..]) = (keys.url, keys.backup_urls) {
        report.error(
            backup.span(),
            "backup_urls stand in for a url. Add the url.",
        );
    }
    let urls = keys
        .url
        .iter()
        .chain(keys.backup_urls)
        .filter_map(|given| url(given, report))
        .collect();
    let mut headers = HeaderMap::new();
    if let Some(table) = keys.headers {
        for (name, value) in table.iter() {
            let pair = HeaderName::try_from(name)
                .ok()
                .zip(HeaderValue::try_from(value.reveal()).ok());
            let pair = pair.filter(|(name, _)| {
                ![header::CONTENT_LENGTH, header::TRANSFER_ENCODING].contains(name)
            });
            headers.extend(report.take(
                table.span(),
                pair.ok_or_else(|| format!("the header \"{name}\" cannot be sent as it is.")),
            ));
        }
    }
    if let Some(basic) = keys.basic {
        let password =
            secret(&basic.password, &basic.password_env, report).unwrap_or(Secret::new(""));
        let value = format!(
            "Basic {}",
            base64::encode(format!("{}:{}", basic.user, password.reveal()).as_bytes())
        );
        headers.extend(
            HeaderValue::try_from(value)
                .ok()
                .map(|value| (header::AUTHORIZATION, value)),
        );
    }
    let ca = keys
        .ca
        .as_ref()
        .and_then(|path| certificates(path, report))
        .map(|(pem, _)| pem);
    let identity = keys
        .identity
        .as_ref()
        .and_then(|table| identity(table, report));
    Endpoint {
        urls,
        headers,
        compress: keys.compress,
        tls: ClientTls { ca, identity },
    }
}

pub(super) fn url(given: &At<String>, report: &mut Diagnostics) -> Option<Uri> {
    let url = given
        .trim()
        .parse::<Uri>()
        .ok()
        .filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    let url = match url {
        None => Err(
            "this is not an http:// or https:// URL. Write it like \"http://127.0.0.1:9000/in\".",
        ),
        Some(url)
            if url
                .authority()
                .is_some_and(|authority| authority.as_str().contains('@')) =>
        {
            Err(
                "a URL holds no user or password. Put them in basic = { user = \"...\", password = \"...\" }.",
            )
        }
        Some(url) => Ok(url),
    };
    report.take(given.span(), url.map_err(String::from))
}

/// A secret given in place, or by the name of an environment variable. It is trimmed, as a request's values are.
pub(super) fn secret(
    given: &Option<Secret>,
    variable: &Option<At<String>>,
    report: &mut Diagnostics,
) -> Option<Secret> {
    let Some(variable) = variable else {
        return given
            .as_ref()
            .map(|secret| secret.reveal().trim())
            .filter(|text| !text.is_empty())
            .map(Secret::new);
    };
    let value = match given {
        Some(_) => {
            Err("give the secret in place or by an environment variable, but not both.".into())
        }
        None => std::env::var(&**variable)
            .ok()
            .filter(|value| !value.is_empty())
            .ok_or_else(|| {
                format!(
                    "the environment variable {} is not set. Set it before psigw starts.",
                    **variable
                )
            }),
    };
    report
        .take(variable.span(), value)
        .map(|text| Secret::new(text.trim()))
}

/// The file's text, and each certificate in it as DER.
fn certificates(path: &At<PathBuf>, report: &mut Diagnostics) -> Option<(Vec<u8>, Vec<Vec<u8>>)> {
    let pem = report.read(path)?;
    let all = CertificateDer::pem_slice_iter(&pem)
        .map(|der| der.map(|der| der.to_vec()))
        .collect::<Result<Vec<_>, _>>();
    let all = all.ok().filter(|all| !all.is_empty()).ok_or_else(|| {
        format!(
            "{} holds no PEM certificate. One starts with -----BEGIN CERTIFICATE-----.",
            path.display()
        )
    });
    Some((pem, report.take(path.span(), all)?))
}

/// The certificates that a node may present. One that TLS cannot read would fail every handshake.
pub(super) fn pinned(path: &At<PathBuf>, report: &mut Diagnostics) -> Option<Vec<Vec<u8>>> {
    let (_, all) = certificates(path, report)?;
    let readable = all.iter().try_for_each(|der| {
        rustls::server::ParsedCertificate::try_from(&CertificateDer::from(der.as_slice())).map(drop)
    });
    let unreadable = |error| {
        format!(
            "{} cannot be used: {error}. It must be X.509 version 3: give it a subjectAltName.",
            path.display()
        )
    };
    report.take(path.span(), readable.map(|()| all).map_err(unreadable))
}

/// A PEM chain and the PEM key that belongs to it.
pub(super) fn identity(table: &TlsTable, report: &mut Diagnostics) -> Option<(Vec<u8>, Vec<u8>)> {
    let (chain, key) = (
        certificates(&table.certificate, report),
        report.read(&table.key),
    );
    let ((chain_pem, chain), key_pem) = chain.zip(key)?;
    let paired = PrivateKeyDer::from_pem_slice(&key_pem)
        .map_err(|_| {
            format!(
                "{} holds no PEM private key without a passphrase.",
                table.key.display()
            )
        })
        .and_then(|key| {
            let chain = chain.into_iter().map(CertificateDer::from).collect();
            rustls::sign::CertifiedKey::from_der(
                chain,
                key,
                &rustls::crypto::aws_lc_rs::default_provider(),
            )
            .map_err(|error| {
                format!(
                    "{} is not a usable key for that certificate: {error}",
                    table.key.display()
                )
            })
        });
    report
        .take(table.key.span(), paired)
        .map(|_| (chain_pem, key_pem))
}
