//! Finds the secrets that a command's output could show, so that they can be masked.

pub mod copied_mask;
pub mod learn;
