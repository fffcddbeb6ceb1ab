//! Whose objects a step acts on, and which objects it is about to create.

use std::path::PathBuf;

use tempfile::TempDir;

use super::ContainerRef;

/// Who owns an object, from the view of the session that runs the step.
///
/// The variants are ordered by how much the session may do with the object, the least first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    /// It is another project's, protected, or of unknown origin.
    #[default]
    Other,
    /// It belongs to the session's project, but the session has not created it, or others rely on it.
    Project,
    /// The session has created it, and only the session's own containers use it.
    Session,
}

/// What a step may create. Those of these objects that turn out to be new are recorded as its session's.
#[derive(Debug, Default)]
pub struct Creations {
    pub container: Option<ContainerRef>,
    /// The services that compose brings up, with their project's networks and volumes.
    pub services: Option<Vec<String>>,
    pub network: Option<String>,
    pub volume: Option<NewVolume>,
    /// The image names that the step sets, or pulls or builds if they are missing.
    pub image_names: Vec<String>,
    /// The file to which a build without a tag writes its image's ID.
    pub image_id_file: Option<PathBuf>,
    /// Holds the ID files that dtool has asked for, until they are read.
    pub temp_dir: Option<TempDir>,
}

#[derive(Debug)]
pub enum NewVolume {
    Named(String),
    /// The engine picks its name.
    Anonymous,
}
