//! Commands that only read: lists, inspections, logs and diagnoses, and how they mask secrets.

mod incidents;
mod lists;
mod logs;
mod manual;
mod masking;
mod project_secrets;
mod protocol;
mod raw_output;
mod secrets;
mod why;
