//! Wakeline's own two kinds of bearer token: the deployment's, which is a setting, and a tenant's, whose hash is
//! in the database.

use std::{fmt, str::FromStr, sync::Arc};

use axum::http::HeaderMap;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tonic::metadata::AsciiMetadataValue;
use wakeline_domain::{Invalid, IssuedToken};

/// The operator's token, by which the services also know each other. While it is being changed there
/// are several, one to a line: all are accepted, and the first is sent.
#[derive(Clone)]
pub struct DeploymentToken(Arc<[String]>);

impl DeploymentToken {
    const SHORTEST: usize = 16;

    /// The value of the `authorization` header, for a call to another service.
    pub(crate) fn authorization(&self) -> Option<AsciiMetadataValue> {
        let mut value: AsciiMetadataValue = format!("Bearer {}", self.0.first()?).parse().ok()?;
        value.set_sensitive(true);
        Some(value)
    }

    pub(super) fn admits(&self, bearer: &str) -> bool {
        self.0.iter().any(|token| token.as_bytes().ct_eq(bearer.as_bytes()).into())
    }
}

impl FromStr for DeploymentToken {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let tokens = Vec::from_iter(wakeline_proto::settings_in(text));
        let is_fit = |token: &&str| {
            token.len() >= Self::SHORTEST && token.bytes().all(|byte| byte.is_ascii_graphic())
        };
        if tokens.is_empty() || !tokens.iter().all(is_fit) {
            return Err(Invalid(format!(
                "must be at least {} ASCII characters with no spaces; `openssl rand -hex 32` makes one",
                Self::SHORTEST
            )));
        }
        Ok(Self(tokens.into_iter().map(Into::into).collect()))
    }
}

impl fmt::Debug for DeploymentToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("DeploymentToken(..)")
    }
}

pub(super) type Hash = [u8; 32];

/// A tenant's token. It has 256 random bits, so a quick hash protects it as well as a slow one.
pub struct Secret(String);

impl Secret {
    /// Lets redaction, and others' scanners, know one.
    const PREFIX: &str = "wl_";

    pub fn random() -> Result<Self, getrandom::Error> {
        Self::random_after(Self::PREFIX)
    }

    /// One that only `RedeemCode` takes.
    pub fn random_code() -> Result<Self, getrandom::Error> {
        Self::random_after(IssuedToken::CODE_PREFIX)
    }

    fn random_after(prefix: &str) -> Result<Self, getrandom::Error> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes)?;
        Ok(Self(prefix.to_owned() + &bytes.map(|byte| format!("{byte:02x}")).concat()))
    }

    /// `None` for what cannot be one, which then costs the database nothing.
    pub(super) fn recognise(bearer: &str) -> Option<Self> {
        Self::recognise_after(Self::PREFIX, bearer)
    }

    /// The bearer of a call, if it is a code.
    pub fn code_in(headers: &HeaderMap) -> Option<Self> {
        Self::recognise_after(IssuedToken::CODE_PREFIX, super::bearer(headers)?)
    }

    fn recognise_after(prefix: &str, bearer: &str) -> Option<Self> {
        (bearer.strip_prefix(prefix)?.len() == 64).then(|| Self(bearer.into()))
    }

    pub fn hash(&self) -> Hash {
        Sha256::digest(&self.0).into()
    }

    pub fn reveal(self) -> String {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_file_means_the_same_however_it_was_saved() {
        let (new, old) = ("new-0123456789abcdef", "old-0123456789abcdef");
        for file in [
            format!("{new}\n{old}"),
            format!("\u{feff}{new}\r\n{old}\r\n"),
            format!("# since-the-first-of-may\r\r  {new} \r\r#the-one-before-that\r{old}\r"),
        ] {
            let token: DeploymentToken = file.parse().unwrap();
            assert_eq!(*token.0, [new, old]);
            assert_eq!(token.authorization().unwrap(), format!("Bearer {new}"));
        }
        for file in ["", "# only-a-comment-is-here", "short", &format!("{new}\nshort")] {
            assert!(file.parse::<DeploymentToken>().is_err(), "{file}");
        }
    }
}
