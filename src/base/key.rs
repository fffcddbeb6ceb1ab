//! Names that stand for something else.

use sha2::{Digest, Sha256};

pub fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// Equal for equal parts, in any process. Parts that cannot be written down equal nothing.
pub fn hash_key(parts: &impl serde::Serialize) -> String {
    serde_json::to_string(parts).map_or_else(|_| random_id(), |text| sha256(&text))
}

/// An unguessable name.
pub fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
