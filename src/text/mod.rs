//! Pure work on text, which knows nothing of Docker's verbs.

pub mod filter;
pub mod logs;
pub mod mask;
pub mod sheet;
