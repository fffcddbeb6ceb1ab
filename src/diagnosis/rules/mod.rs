//! Each rule holds one kind of evidence against a container, or against one of its grievances.

mod dialing;
mod drift;
mod ending;
mod limits;
mod login;
mod network;
mod paths;
mod ports;
mod program;
mod settings;
mod upstream;

pub use ending::{deserted_port, was_stopped};

use super::log::ErrorStatus;
use super::reported_error::{ErrorSource, ReportedError, grievances};
use super::symptom::{NETWORK, Symptom};
use super::{ContainerEvidence, Evidence};
use crate::base::text_if;
use crate::render::container::has_problem;

/// What is wrong with one container.
#[derive(Clone, Debug, Default)]
pub struct Cause {
    pub text: String,
    /// The error that it explains, or that is all there is to say.
    pub grievance: Option<ReportedError>,
    pub evidence: Vec<String>,
    pub next: String,
    pub depth: Depth,
    /// The containers whose trouble, if they have any, probably accounts for it.
    pub upstream: Vec<usize>,
}

/// How much a cause explains.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// It may work, but is not what was meant.
    Outdated,
    /// The state or the error, with nothing found behind it.
    Surface,
    #[default]
    Root,
}

#[derive(Clone, Debug)]
pub enum Lead {
    Own(Cause),
    /// It suffers from the container with this index. The cause is what that one is seen to do from here.
    Blames(usize, Cause),
    /// What the grievance was about works now.
    Mended,
}

impl Lead {
    fn witness(&mut self, grievance: Option<ReportedError>) {
        if let Self::Own(cause) | Self::Blames(_, cause) = self {
            cause.grievance = grievance;
        }
    }
}

impl Cause {
    fn new(text: impl Into<String>, next: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            next: next.into(),
            ..Self::default()
        }
    }

    fn at(self, depth: Depth) -> Self {
        Self { depth, ..self }
    }

    fn own(self) -> Option<Lead> {
        Some(Lead::Own(self))
    }

    fn of(self, culprit: &ContainerEvidence) -> Option<Lead> {
        Some(Lead::Blames(culprit.index, self))
    }
}

/// One container under the rules.
#[derive(Clone, Copy)]
struct Suspect<'a> {
    inquest: &'a Evidence,
    dossier: &'a ContainerEvidence,
}

impl Suspect<'_> {
    fn is_wrong(self) -> bool {
        has_problem(&self.dossier.container, self.inquest.now.as_second())
    }

    /// Nothing of its own made it end, or it ended well.
    fn is_at_rest(self) -> bool {
        let dossier = self.dossier;
        let has_ended_well = !dossier.container.state.running && !self.is_wrong();
        was_stopped(dossier) || has_ended_well && ending::desertion(self).is_none()
    }
}

/// What is worth a closer look, given what was seen at first.
#[derive(Debug, Default)]
pub struct FollowUpProbes {
    pub is_troubled: bool,
    pub paths: Vec<String>,
    pub disks: bool,
    pub networks: bool,
    pub processes: bool,
}

pub fn follow_up_probes(inquest: &Evidence, dossier: &ContainerEvidence) -> FollowUpProbes {
    let suspect = Suspect { inquest, dossier };
    if !dossier.is_examined || suspect.is_at_rest() {
        return FollowUpProbes::default();
    }
    let all = grievances(inquest, dossier);
    let open = Vec::from_iter(all.iter().filter(|it| it.tense <= ErrorStatus::Doubtful));
    let has = |symptom| open.iter().any(|it| it.has(&[symptom]));
    let mut paths = Vec::from_iter(open.iter().flat_map(|it| paths::wanted(dossier, it)));
    if suspect.is_wrong() {
        paths.extend(program::wanted(dossier));
    }
    FollowUpProbes {
        is_troubled: suspect.is_wrong() || !open.is_empty(),
        paths,
        disks: has(Symptom::NoSpace),
        networks: has(Symptom::Unresolved),
        processes: has(Symptom::Denied) || drift::edited_mount(dossier).is_some(),
    }
}

/// `None` for a container with nothing wrong.
pub fn judge(inquest: &Evidence, dossier: &ContainerEvidence) -> Option<Lead> {
    let suspect = Suspect { inquest, dossier };
    if !dossier.is_examined {
        return None;
    } else if suspect.is_at_rest() {
        return upstream::unstarted(suspect);
    }
    let mut lead = trouble(suspect);
    if let Some(outdated) = drift::outdated(suspect) {
        match &mut lead {
            // The file may already hold the cure.
            Some(Lead::Own(cause)) => {
                match cause.text.is_empty() && cause.upstream.is_empty() {
                    true => cause.text = format!("it fails, perhaps because {}", outdated.text),
                    false => cause.evidence.insert(0, format!("also, {}", outdated.text)),
                }
                cause.next = outdated.next;
            }
            Some(Lead::Blames(..)) => {}
            _ => lead = outdated.own(),
        }
    }
    lead
}

fn trouble(suspect: Suspect<'_>) -> Option<Lead> {
    let mut open = grievances(suspect.inquest, suspect.dossier);
    let is_live = |it: &ReportedError| it.tense == ErrorStatus::Live;
    if let Some(cause) = ending::evident(suspect).or_else(|| program::unfit(suspect)) {
        let grievance = open.into_iter().find(is_live);
        return Cause { grievance, ..cause }.own();
    }
    if let Some(mut lead) = network::borrowed(suspect) {
        lead.witness(open.into_iter().find(is_live));
        return Some(lead);
    }
    let mut is_mended = false;
    for grievance in open.clone() {
        if open.iter().all(|it| it.text != grievance.text) {
            continue;
        }
        match explain(suspect, &grievance) {
            Some(Lead::Mended) => {
                is_mended |= grievance.mouth == ErrorSource::EarlierRun;
                open.retain(|it| !it.goes_with(&grievance));
            }
            Some(mut lead) => {
                lead.witness(Some(grievance));
                return Some(lead);
            }
            None => {}
        }
    }
    let has_recovered = ending::has_recovered(suspect, is_mended);
    open.retain(|it| is_live(it) && !(has_recovered && it.mouth == ErrorSource::EarlierRun));
    let seen = || {
        limits::reached(suspect)
            .or_else(|| paths::folder_for_file(suspect.dossier))
            .or_else(|| drift::replaced_source(suspect.dossier))
    };
    if let Some(cause) = seen().or_else(|| ports::misplaced(suspect.dossier)) {
        let grievance = open.into_iter().next();
        return Cause { grievance, ..cause }.own();
    }
    let is_down = suspect.is_wrong() && !has_recovered;
    match open.first() {
        Some(grievance) => upstream::namesakes(suspect, grievance)
            .or_else(|| upstream::account_for(suspect, grievance, bare(suspect, &open))),
        None if is_down => ending::plain(suspect).own(),
        None => (ending::desertion(suspect).map(Lead::Own))
            .or_else(|| network::foreseen(suspect))
            .or_else(|| upstream::down_dependency(suspect))
            .or_else(|| ports::unserved(suspect).map(Lead::Own)),
    }
}

fn explain(suspect: Suspect<'_>, grievance: &ReportedError) -> Option<Lead> {
    let is_last_word = !suspect.dossier.is_up();
    let on_network = || {
        grievance
            .has(&NETWORK)
            .then(|| network::explain(suspect, grievance))?
    };
    match grievance.tense {
        _ if grievance.mouth == ErrorSource::Check => ports::failed_check(suspect, grievance),
        // The program got past it, but what it could not reach may still be out of reach.
        ErrorStatus::Old | ErrorStatus::Stopped | ErrorStatus::Noise => {
            on_network().filter(|it| !matches!(it, Lead::Mended))
        }
        tense => {
            let is_heard = tense == ErrorStatus::Live || is_last_word;
            let own = || {
                let path = paths::explain(suspect, grievance)
                    .filter(|_| is_heard || !grievance.has(&[Symptom::Missing]));
                let setting = || {
                    settings::unset(suspect, grievance)
                        .or_else(|| settings::privilege(suspect.dossier, grievance))
                };
                path.or_else(|| is_heard.then(setting)?)
            };
            (limits::explain(suspect, grievance).map(Lead::Own))
                .or_else(|| {
                    is_heard.then(|| {
                        limits::connections(suspect, grievance)
                            .or_else(|| login::explain(suspect, grievance))
                    })?
                })
                .or_else(|| {
                    is_heard.then(|| settings::misspelt(suspect, grievance).map(Lead::Own))?
                })
                .or_else(|| is_heard.then(|| network::proxied(suspect, grievance))?)
                .or_else(on_network)
                .or_else(|| own().map(Lead::Own))
        }
    }
}

/// The error is the cause, as far as can be seen.
fn bare(suspect: Suspect<'_>, open: &[ReportedError]) -> Cause {
    let (dossier, first) = (suspect.dossier, open.first());
    let check = open
        .iter()
        .skip(1)
        .find(|it| it.mouth == ErrorSource::Check);
    let is_access = first.is_some_and(|it| it.mouth == ErrorSource::AccessLog);
    let hints = first
        .into_iter()
        .flat_map(|it| settings::hints(suspect, it));
    let evidence = [
        ending::last_run(dossier),
        check.map(ReportedError::line).unwrap_or_default(),
        text_if(is_access, "its log does not say why"),
    ];
    Cause {
        text: String::new(),
        grievance: first.cloned(),
        evidence: evidence.into_iter().chain(hints).collect(),
        next: text_if(
            first.is_some_and(|it| it.mouth != ErrorSource::Engine),
            format!("docker logs --tail 40 {}", dossier.name()),
        ),
        depth: Depth::Surface,
        upstream: Vec::new(),
    }
}
