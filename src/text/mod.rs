//! Text processing that knows nothing of Docker's commands: filters, log digests, masking of
//! secrets, and the layout of approval prompts.

#[macro_use]
pub mod pattern;

pub mod filter;
pub mod logs;
pub mod mask;
pub mod prompt_layout;
