//! Lists, inspections, logs and diagnoses.
