//! The token that each call carries.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use tonic::metadata::AsciiMetadataValue;
use wakeline_proto::settings_in;

use crate::Error;

#[derive(Debug, Clone)]
pub(crate) enum Bearer {
    /// The owner of a local stack, whose socket asks for none.
    Owner,
    Given(AsciiMetadataValue),
    /// With the last token that the file held.
    InFile(PathBuf, Arc<Mutex<AsciiMetadataValue>>),
}

impl Bearer {
    pub fn given(token: &str) -> Result<Self, Error> {
        header(token).map(Self::Given)
    }

    pub fn in_file(path: &Path) -> Result<Self, Error> {
        Ok(Self::beginning_with(read(path)?, path))
    }

    pub fn awaited_in(path: &Path) -> Self {
        Self::beginning_with(AsciiMetadataValue::from_static("Bearer none"), path)
    }

    fn beginning_with(first: AsciiMetadataValue, path: &Path) -> Self {
        Self::InFile(std::path::absolute(path).unwrap_or(path.into()), Arc::new(first.into()))
    }

    /// A file may be caught while it is being replaced, so one that cannot be used changes nothing.
    pub fn header(&self) -> Option<AsciiMetadataValue> {
        match self {
            Self::Owner => None,
            Self::Given(header) => Some(header.clone()),
            Self::InFile(path, last) => {
                let mut last = last.lock().unwrap_or_else(PoisonError::into_inner);
                *last = read(path).unwrap_or_else(|_| last.clone());
                Some(last.clone())
            }
        }
    }
}

fn read(path: &Path) -> Result<AsciiMetadataValue, Error> {
    let name = path.display();
    let text = fs::read_to_string(path)
        .map_err(|cause| Error::Settings(format!("cannot read the token in {name}: {cause}")))?;
    let token = settings_in(&text).next();
    header(token.ok_or_else(|| Error::Settings(format!("{name} holds no token")))?)
}

fn header(token: &str) -> Result<AsciiMetadataValue, Error> {
    let mut value = AsciiMetadataValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| Error::Settings("the token must be one line of ASCII".into()))?;
    value.set_sensitive(true);
    Ok(value)
}
