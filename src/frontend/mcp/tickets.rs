//! A stateless HTTP client has no session to tell it from another. So that `dtool approve` serves
//! only the client that asked, that client is given a ticket to repeat its call with.

use crate::base::{byte_prefix, random_id, sha256};

pub const ARGUMENT: &str = "ticket";
const HALF: usize = 16;

/// A ticket is a random serial and its seal, so none need be stored and none can be made up.
/// Two clients that each made up the same one would share their approvals.
#[derive(Clone)]
pub struct Tickets {
    key: String,
}

impl Tickets {
    pub fn new() -> Self {
        Self { key: random_id() }
    }

    /// The ticket that was shown if it is one of ours, and else a new one.
    pub fn honour(&self, shown: Option<&str>) -> String {
        shown
            .filter(|ticket| self.sealed(ticket) == *ticket)
            .map_or_else(|| self.sealed(&random_id()), str::to_owned)
    }

    fn sealed(&self, text: &str) -> String {
        let serial = byte_prefix(text, HALF);
        let seal = sha256(&format!("{}{serial}", self.key));
        format!("{serial}{}", byte_prefix(&seal, HALF))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_ticket_from_this_server_is_honoured() {
        let tickets = Tickets::new();
        let own = tickets.honour(None);
        assert_eq!(tickets.honour(Some(&own)), own);
        for other in ["", "1", &Tickets::new().honour(None)] {
            assert_ne!(tickets.honour(Some(other)), other);
        }
    }
}
