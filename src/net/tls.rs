//! TLS settings for servers and clients, and advice on their errors.

use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    ClientConfig, DigitallySignedStruct, DistinguishedName, Error, RootCertStore, ServerConfig,
    SignatureScheme,
};
use tokio_rustls::TlsAcceptor;

/// Named outright, because a program that embeds psigw may have another as its default.
static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| rustls::crypto::aws_lc_rs::default_provider().into());

/// Whom a client believes.
#[derive(Clone, Copy)]
pub enum Trust<'a> {
    System,
    /// The authorities in this PEM text.
    Only(&'a [u8]),
    /// Encrypts, and does not check who answers.
    Anyone,
}

impl<'a> Trust<'a> {
    /// The authorities in `ca`, or else the system's, which are read only if TLS will be used.
    pub fn usual(ca: Option<&'a [u8]>, uses_tls: bool) -> Self {
        match ca {
            Some(pem) => Self::Only(pem),
            None if uses_tls => Self::System,
            None => Self::Only(&[]),
        }
    }
}

/// With `ask_for_certificates`, a client may present any certificate whose key it holds. Who that
/// is, the caller decides.
pub fn acceptor(
    (chain, key): &(Vec<u8>, Vec<u8>),
    ask_for_certificates: bool,
) -> Result<TlsAcceptor, String> {
    let builder = ServerConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()
        .map_err(setup_error)?;
    let builder = if ask_for_certificates {
        builder.with_client_cert_verifier(Arc::new(KeyHolder))
    } else {
        builder.with_no_client_auth()
    };

    let mut config = builder
        .with_single_cert(certificates(chain)?, private_key(key)?)
        .map_err(setup_error)?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

pub fn client_config(
    trust: Trust,
    identity: Option<&(Vec<u8>, Vec<u8>)>,
) -> Result<ClientConfig, String> {
    let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()
        .map_err(setup_error)?;
    let builder = match trust {
        Trust::System => {
            builder.with_root_certificates(roots(rustls_native_certs::load_native_certs().certs))
        }
        Trust::Only(pem) => builder.with_root_certificates(roots(certificates(pem)?)),
        Trust::Anyone => builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(KeyHolder)),
    };

    let Some((chain, key)) = identity else {
        return Ok(builder.with_no_client_auth());
    };
    builder
        .with_client_auth_cert(certificates(chain)?, private_key(key)?)
        .map_err(setup_error)
}

/// An error's text, and the fix if it is one of TLS's usual ones.
pub fn with_advice(cause: String) -> String {
    const ADVICE: [(&str, &str); 8] = [
        (
            "CaUsedAsEndEntity",
            "Make the certificate with basicConstraints=CA:FALSE",
        ),
        (
            "UnsupportedCertVersion",
            "Make an X.509 version 3 certificate: give it a subjectAltName",
        ),
        (
            "not valid for name",
            "The host must be in the certificate's subjectAltName; \
             its common name does not count",
        ),
        (
            "UnknownIssuer",
            "Name the authority's PEM file as the ca or the sslrootcert",
        ),
        ("CertificateRequired", "It asks for a client certificate"),
        (
            "HandshakeFailure",
            "It may want a client certificate, or lack TLS 1.2 with ECDHE and AEAD",
        ),
        (
            "InvalidContentType",
            "One side speaks TLS and the other plain HTTP: check http:// and https://",
        ),
        (
            "invalid HTTP version parsed",
            "It may speak TLS on this port: try https://",
        ),
    ];

    match ADVICE.iter().find(|(symptom, _)| cause.contains(symptom)) {
        Some((_, fix)) => format!("{cause}. {fix}"),
        None => cause,
    }
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    CertificateDer::pem_slice_iter(pem)
        .collect::<Result<_, _>>()
        .map_err(setup_error)
}

fn private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>, String> {
    PrivateKeyDer::from_pem_slice(pem).map_err(setup_error)
}

fn roots(trusted: Vec<CertificateDer>) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted);
    roots
}

fn setup_error(error: impl std::fmt::Display) -> String {
    format!("TLS cannot be set up: {error}")
}

/// Checks only that the peer holds the key of the certificate that it shows.
#[derive(Debug)]
struct KeyHolder;

macro_rules! check_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls12_signature(
                message,
                certificate,
                signed,
                &PROVIDER.signature_verification_algorithms,
            )
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls13_signature(
                message,
                certificate,
                signed,
                &PROVIDER.signature_verification_algorithms,
            )
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            PROVIDER
                .signature_verification_algorithms
                .supported_schemes()
        }
    };
}

impl ClientCertVerifier for KeyHolder {
    check_signatures!();

    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }
}

impl ServerCertVerifier for KeyHolder {
    check_signatures!();

    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }
}
