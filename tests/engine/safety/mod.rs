//! Nothing is destroyed without a human who saw what would be lost.
