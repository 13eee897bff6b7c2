use std::{fs, path::PathBuf};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;
use wakeline_client::TlsFiles;

/// A new authority, and a certificate from it that serves for a server and for a client.
pub struct Certificates {
    pub ca: PathBuf,
    pub cert: PathBuf,
    pub key: PathBuf,
    _folder: TempDir,
}

impl Certificates {
    /// `names` are DNS names or addresses.
    pub fn new(names: &[&str]) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        // OpenSSL finds an issuer by its name, so two that are trusted together need their own.
        let name = format!("test authority for {}", names.join(" "));
        authority.distinguished_name.push(DnType::CommonName, name.get(..64).unwrap_or(&name));
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let own_key = KeyPair::generate().unwrap();
        let names: Vec<String> = names.iter().map(|name| name.to_string()).collect();
        let own = CertificateParams::new(names).unwrap().signed_by(&own_key, &authority).unwrap();

        let folder = tempfile::tempdir().unwrap();
        let files = [
            ("ca.crt", authority.pem()),
            ("tls.crt", own.pem()),
            ("tls.key", own_key.serialize_pem()),
        ];
        let [ca, cert, key] = files.map(|(name, pem)| {
            fs::write(folder.path().join(name), pem).unwrap();
            folder.path().join(name)
        });
        Self { ca, cert, key, _folder: folder }
    }

    /// For a client that trusts the authority, and shows the certificate.
    pub fn files(&self) -> TlsFiles {
        TlsFiles {
            ca: Some(self.ca.clone()),
            cert: Some(self.cert.clone()),
            key: Some(self.key.clone()),
        }
    }

    /// The same, as variables.
    pub fn settings(&self) -> [(&str, &str); 3] {
        [
            ("WAKELINE_TLS_CA", &self.ca),
            ("WAKELINE_TLS_CERT", &self.cert),
            ("WAKELINE_TLS_KEY", &self.key),
        ]
        .map(|(name, path)| (name, path.to_str().unwrap()))
    }

    /// For a service that also asks its callers for a certificate.
    pub fn mutual_settings(&self) -> Vec<(&str, &str)> {
        [&self.settings()[..], &[("WAKELINE_TLS_CLIENT_CA", self.ca.to_str().unwrap())]].concat()
    }
}
