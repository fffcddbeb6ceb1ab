//! Lists, inspections, logs and diagnoses.

mod docker_text;
mod flag_table;
mod lists;
mod logs;
mod manual;
mod protocol;
mod secrets;
mod why;
