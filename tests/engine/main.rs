//! The real binary against real engines. One test program, so that engines are shared.

#[path = "../support/mod.rs"]
mod support;

mod apps;
mod daily;
mod hosts;
mod reads;
mod safety;
mod savings;
mod shim;
mod undo;
