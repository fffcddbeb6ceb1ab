//! Tickets, which tell stateless HTTP clients apart.
//!
//! Such a client has no session. But an approval from `dtool approve` must serve only the client
//! that asked for it, so that client gets a ticket, and passes it when it repeats the call.
//!
//! A ticket is a random serial followed by a signature. So the server need not store tickets, and a
//! client cannot make one up. Two clients that made up the same ticket would share their approvals.

use crate::base::{byte_prefix, random_id, sha256};

/// The name of the tool argument that holds a ticket.
pub const ARGUMENT: &str = "ticket";
const SERIAL_LENGTH: usize = 16;
const SIGNATURE_LENGTH: usize = 16;

#[derive(Clone)]
pub struct TicketIssuer {
    secret_key: String,
}

impl TicketIssuer {
    pub fn new() -> Self {
        Self {
            secret_key: random_id(),
        }
    }

    /// Returns the ticket that the client presents if this server issued it, and otherwise a new one.
    pub fn accept_or_issue(&self, presented: Option<&str>) -> String {
        match presented {
            Some(ticket) if self.sign(ticket) == ticket => ticket.to_owned(),
            _ => self.sign(&random_id()),
        }
    }

    /// Returns the valid ticket whose serial is the start of `text`.
    fn sign(&self, text: &str) -> String {
        let serial = byte_prefix(text, SERIAL_LENGTH);
        let signature = sha256(&format!("{}{serial}", self.secret_key));
        format!("{serial}{}", byte_prefix(&signature, SIGNATURE_LENGTH))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_ticket_from_this_server_is_accepted() {
        let issuer = TicketIssuer::new();
        let own = issuer.accept_or_issue(None);
        assert_eq!(issuer.accept_or_issue(Some(&own)), own);
        for other in ["", "1", &TicketIssuer::new().accept_or_issue(None)] {
            assert_ne!(issuer.accept_or_issue(Some(other)), other);
        }
    }
}
