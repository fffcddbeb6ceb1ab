//! Names that stand for something else.

use sha2::{Digest, Sha256};

pub fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// An unguessable name.
pub fn random_handle() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
