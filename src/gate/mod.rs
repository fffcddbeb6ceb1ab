//! The gate.

pub mod audit;
pub mod policy;
