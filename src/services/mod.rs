//! The work that several verbs share. Each service has a context type with just what it needs.
//!
//! Services call the engine and each other, and know nothing of the verbs that call them.

pub mod backup;
pub mod compose;
pub mod containers;
pub mod created;
pub mod docker_cli;
pub mod evidence;
pub mod exposure;
pub mod mode;
pub mod ownership;
pub mod project_data;
pub mod secrets;
pub mod sizing;
pub mod volume_owners;
pub mod watch;
