//! The PEM files that a config names. Each is tried now, so that no handshake fails on it later.

use std::path::{Path, PathBuf};

use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;

use crate::config::diagnostics::Diagnostics;
use crate::config::file::{At, TlsTable};

/// The PEM text of the authorities to trust.
pub(super) fn authorities(path: &At<PathBuf>, report: &mut Diagnostics) -> Option<Vec<u8>> {
    Some(CertificateFile::read(path, report)?.pem)
}

/// The certificates that a node may present, as DER.
pub(super) fn pinned_certificates(
    path: &At<PathBuf>,
    report: &mut Diagnostics,
) -> Option<Vec<Vec<u8>>> {
    let certificates = CertificateFile::read(path, report)?.certificates;

    for certificate in &certificates {
        if let Err(error) = ParsedCertificate::try_from(certificate) {
            let message = format!(
                "{} cannot be used: {error}. It must be X.509 version 3: give it a subjectAltName.",
                path.display()
            );
            report.error(path.span(), message);
            return None;
        }
    }
    Some(certificates.iter().map(|der| der.to_vec()).collect())
}

/// A PEM chain and the PEM key that belongs to it.
pub(super) fn identity(table: &TlsTable, report: &mut Diagnostics) -> Option<(Vec<u8>, Vec<u8>)> {
    // Both are read before either can end the check, so that both mistakes are reported.
    let chain = CertificateFile::read(&table.certificate, report);
    let key_pem = report.read(&table.key);
    let (chain, key_pem) = chain.zip(key_pem)?;

    let pairing = check_key(chain.certificates, &key_pem, &table.key);
    report.ok(table.key.span(), pairing)?;
    Some((chain.pem, key_pem))
}

/// A PEM file that holds at least one certificate.
struct CertificateFile {
    pem: Vec<u8>,
    certificates: Vec<CertificateDer<'static>>,
}

impl CertificateFile {
    fn read(path: &At<PathBuf>, report: &mut Diagnostics) -> Option<Self> {
        let pem = report.read(path)?;
        let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&pem).collect();

        let certificates = parsed.unwrap_or_default();
        if certificates.is_empty() {
            let message = format!(
                "{} holds no PEM certificate. One starts with -----BEGIN CERTIFICATE-----.",
                path.display()
            );
            report.error(path.span(), message);
            return None;
        }
        Some(Self { pem, certificates })
    }
}

fn check_key(
    chain: Vec<CertificateDer<'static>>,
    key_pem: &[u8],
    key_path: &Path,
) -> Result<(), String> {
    let file = key_path.display();
    let key = PrivateKeyDer::from_pem_slice(key_pem)
        .map_err(|_| format!("{file} holds no PEM private key without a passphrase."))?;

    CertifiedKey::from_der(chain, key, &default_provider())
        .map_err(|error| format!("{file} is not a usable key for that certificate: {error}"))?;
    Ok(())
}
