//! One chunk, its ID, and its encoding.

use std::io;

use serde::{Deserialize, Serialize};

pub(super) const ID_BYTES: usize = 32;

/// The BLAKE3 hash of a chunk's encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ChunkId(pub(super) [u8; ID_BYTES]);

impl TryFrom<String> for ChunkId {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut bytes = [0; ID_BYTES];
        hex::decode_to_slice(text, &mut bytes)?;
        Ok(Self(bytes))
    }
}

impl From<ChunkId> for String {
    fn from(id: ChunkId) -> Self {
        hex::encode(id.0)
    }
}

impl ChunkId {
    pub(super) fn of(encoded: &[u8]) -> Self {
        Self(blake3::hash(encoded).into())
    }
}

/// Data, and the chunks that it depends on. The store keeps those for as long as this one.
#[derive(Debug, Default, PartialEq)]
pub struct Chunk {
    pub children: Vec<ChunkId>,
    pub data: Vec<u8>,
}

/// Returns the IDs of the children, then the data, then the number of children.
pub(super) fn encode(children: &[ChunkId], data: &[u8]) -> Vec<u8> {
    let mut encoded = Vec::with_capacity(children.len() * ID_BYTES + data.len() + 4);
    for child in children {
        encoded.extend_from_slice(&child.0);
    }
    encoded.extend_from_slice(data);
    encoded.extend_from_slice(&(children.len() as u32).to_le_bytes());
    encoded
}

pub(super) fn decode(encoded: &[u8]) -> io::Result<Chunk> {
    let (rest, count) = encoded.split_last_chunk().ok_or_else(damaged)?;
    let id_bytes = u32::from_le_bytes(*count) as usize * ID_BYTES;
    let (ids, data) = rest.split_at_checked(id_bytes).ok_or_else(damaged)?;
    let (ids, _) = ids.as_chunks();
    Ok(Chunk {
        children: ids.iter().copied().map(ChunkId).collect(),
        data: data.to_vec(),
    })
}

pub(super) fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "its backup is damaged")
}
