//! Images, networks and volumes, as rows and in detail.

use super::container::{command, labels, pair, variables};
use crate::base::units::{age, since, size};
use crate::base::{join_lines, join_words, labelled, text_if, truncate};
use crate::model::{
    HistoryEntry, Image, ImageSummary, Labels, Network, Volume, is_built_in_network, short_id,
    tagged_names,
};
use crate::syntax::quote;
use crate::text::mask::Masker;

const MAX_USERS: usize = 3;

pub fn image_row(image: &ImageSummary, is_used: bool, with_digests: bool, now: i64) -> String {
    let tags = join_words(tagged_names(&image.repo_tags));
    let name = if tags.is_empty() {
        format!("{} untagged", short_id(&image.id))
    } else {
        tags
    };
    let digests = text_if(with_digests, join_words(tagged_names(&image.repo_digests)));
    // The age matters for what could be cleared away.
    let unused = text_if(
        !is_used,
        format!("{} unused", age(now.saturating_sub(image.created))),
    );
    join_words([name, size(image.size), unused, digests])
}

pub fn image_detail(image: &Image, masker: &Masker, now: i64) -> String {
    let config = &image.config;
    // Provenance is long and seldom the question, so it is counted and left to the long form.
    let mut provenance = config.labels.clone();
    (provenance.0).retain(|key, _| key.starts_with("org.opencontainers."));
    let ports = config.exposed_ports.keys();
    let check = config.healthcheck.test.get(1..).unwrap_or_default();
    join_lines([
        join_words([
            join_words(tagged_names(&image.repo_tags)),
            short_id(&image.id).into(),
            size(image.size_on_disk()),
            format!("{}/{}", image.os, image.architecture),
            since(&image.created, now),
        ]),
        labelled("entrypoint", [quote(masker.argv(&config.entrypoint))]),
        command(config.cmd.iter(), masker),
        join_words([
            labelled("ports", ports.map(|port| port.trim_end_matches("/tcp"))),
            labelled("user", [&config.user]),
            labelled("workdir", [&config.working_dir]),
            labelled("volumes", config.volumes.keys()),
        ]),
        labelled("healthcheck", masker.argv(check)),
        variables(config.env.iter().filter(|it| !is_usual_path(it)), masker),
        labels(&config.labels, &provenance, masker),
        text_if(
            !provenance.0.is_empty(),
            format!("+{} OCI labels", provenance.0.len()),
        ),
    ])
}

fn is_usual_path(variable: &str) -> bool {
    variable == "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
}

pub fn layer_row(layer: &HistoryEntry, masker: &Masker) -> String {
    let made_by = masker.text(if layer.created_by.is_empty() {
        &layer.comment
    } else {
        &layer.created_by
    });
    let step = made_by
        .replace("/bin/sh -c #(nop) ", "")
        .replace("RUN /bin/sh -c ", "RUN ")
        .replace("/bin/sh -c ", "RUN ");
    join_words([
        text_if(layer.size > 0, size(layer.size)),
        truncate(
            &join_words(step.trim_end_matches("# buildkit").split_whitespace()),
            160,
        ),
    ])
}

fn users(names: &[&str]) -> String {
    match names.len() {
        0 => "unused".into(),
        1..=MAX_USERS => join_words(names),
        count => format!("{count} containers"),
    }
}

pub fn network_row(network: &Network, members: usize) -> String {
    let is_built_in = is_built_in_network(&network.name);
    let driver = text_if(!is_built_in && network.driver != "bridge", &network.driver);
    // A swarm's network may have members on other nodes.
    let usage = if members > 0 {
        format!("{members} attached")
    } else {
        text_if(!is_built_in && network.scope != "swarm", "unused")
    };
    join_words([
        &network.name,
        &driver,
        &text_if(network.internal, "internal"),
        &usage,
    ])
}

pub fn network_detail(network: &Network, masker: &Masker) -> String {
    let subnets = network.ipam.config.iter().map(|subnet| &subnet.subnet);
    let members = network.containers.values();
    let mut members = Vec::from_iter(
        members.map(|it| (&*it.name, it.address.split('/').next().unwrap_or_default())),
    );
    members.sort_unstable();
    let heading = join_words([
        &network.name,
        &network.driver,
        &join_words(subnets),
        &text_if(network.internal, "internal"),
        &text_if(members.is_empty(), "no containers"),
    ]);
    join_lines([
        heading,
        labels(&network.labels, &Labels::default(), masker),
        member_rows(&members),
    ])
}

/// An address costs twice as much as a name, so the part that all share is given once.
fn member_rows(members: &[(&str, &str)]) -> String {
    let shared = members
        .first()
        .and_then(|(_, address)| address.rsplit_once('.'))
        .map(|(start, _)| start)
        .filter(|start| {
            let is_shared =
                |address: &str| address.rsplit_once('.').is_some_and(|it| it.0 == *start);
            members.len() > 2 && members.iter().all(|(_, address)| is_shared(address))
        });
    let rows = members.iter().map(|&(name, address)| {
        let own = shared.and_then(|start| address.strip_prefix(start));
        join_words([name, own.unwrap_or(address)])
    });
    let heading = shared.map(|start| format!("at {start}.*:"));
    join_lines(heading.into_iter().chain(rows))
}

pub fn volume_row(volume: &Volume, used_by: &[&str]) -> String {
    join_words([
        &volume.name,
        &text_if(volume.driver != "local", &volume.driver),
        &users(used_by),
    ])
}

pub fn volume_detail(volume: &Volume, used_by: &[&str], masker: &Masker) -> String {
    let usage = if used_by.is_empty() {
        "unused".into()
    } else {
        labelled("used by", used_by)
    };
    let options = volume.options.iter();
    join_lines([
        join_words([&volume.name, &volume.driver, &usage]),
        join_words([&volume.mountpoint]),
        labelled("options", options.map(|(key, it)| pair(key, it, masker))),
        labels(&volume.labels, &Labels::default(), masker),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_shortened_only_where_all_share_their_start() {
        let mut members = vec![("a", "10.0.1.2"), ("b", "10.0.1.3"), ("c", "10.0.1.14")];
        assert_eq!(member_rows(&members), "at 10.0.1.*:\na .2\nb .3\nc .14");
        assert_eq!(member_rows(&members[..2]), "a 10.0.1.2\nb 10.0.1.3");
        members.push(("d", "10.0.11.2"));
        assert!(member_rows(&members).starts_with("a 10.0.1.2\n"));
    }
}
