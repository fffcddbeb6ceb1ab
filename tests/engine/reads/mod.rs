//! Lists, inspections, logs and diagnoses.

mod docker_text;

mod incidents;
mod lists;
mod logs;
mod manual;
mod masks;
mod project_secrets;
mod protocol;
mod secrets;
mod why;
