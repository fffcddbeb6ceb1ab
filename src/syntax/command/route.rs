//! How a verb is planned and carried out.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    /// A read with a terse view in its row, or else docker's own table without its padding.
    Show(Content),
    Inspect(Option<ObjectKind>),
    Logs,
    Why,
    Wait,
    /// Returns the kept text of an earlier command.
    Output,
    Help,
    /// Asks the docker CLI about itself.
    Client,
    ComposeConfig,
    Switch(Lifecycle),
    Run,
    Exec,
    Copy,
    Build,
    /// Points a tag at an image.
    Fetch,
    Push,
    /// Creates a network or a volume.
    Make,
    /// Changes a container's settings.
    Adjust,
    ComposeUp,
    ComposeRun,
    Scale,
    Kill,
    Remove(ObjectKind),
    Prune(&'static [ObjectKind]),
    ComposeDown,
    StackDown,
}

/// What a terse view is made of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    /// Names, states and figures, among which no secret has a place.
    Names,
    Anything,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lifecycle {
    Start,
    Stop,
    Restart,
    Pause,
    Unpause,
}

/// Listed in the order in which objects can be removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ObjectKind {
    Service,
    Container,
    Secret,
    Config,
    Network,
    Volume,
    Image,
    BuildCache,
}

impl ObjectKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Service => "service",
            Self::Container => "container",
            Self::Secret => "secret",
            Self::Config => "config",
            Self::Network => "network",
            Self::Volume => "volume",
            Self::Image => "image",
            Self::BuildCache => "build cache record",
        }
    }
}

impl Route {
    pub fn is_read(self) -> bool {
        matches!(
            self,
            Self::Show(_)
                | Self::Inspect(_)
                | Self::Logs
                | Self::Why
                | Self::Wait
                | Self::Output
                | Self::Help
                | Self::Client
                | Self::ComposeConfig
        )
    }

    /// The verb's whole job is to act on its plan's targets, through the engine's API.
    pub fn is_removal(self) -> bool {
        matches!(
            self,
            Self::Kill | Self::Remove(_) | Self::Prune(_) | Self::ComposeDown | Self::StackDown
        )
    }

    /// Later steps of the line may name an object that this one makes.
    pub fn creates(self) -> bool {
        matches!(
            self,
            Self::Run | Self::Make | Self::ComposeUp | Self::ComposeRun
        )
    }
}
