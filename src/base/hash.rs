//! Hashes and random IDs, as hexadecimal strings.

use sha2::{Digest, Sha256};

pub fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// Returns a key that is equal for equal `parts`, in any process. If `parts` cannot be serialized,
/// the key is random, so that it matches nothing.
pub fn hash_key(parts: &impl serde::Serialize) -> String {
    match serde_json::to_string(parts) {
        Ok(json) => sha256(&json),
        Err(_) => random_id(),
    }
}

/// Returns an ID that cannot be guessed.
pub fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
