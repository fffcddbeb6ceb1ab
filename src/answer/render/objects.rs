//! Images, networks and volumes, as rows and in detail.

use super::container::{command, labels, pair, variables};
use crate::base::units::{age, since, size};
use crate::base::{cut, labelled, lines, when, words};
use crate::effect::*;
use crate::syntax::quote;
use crate::text::mask::Masker;

const MAX_USERS: usize = 3;

pub fn image_row(image: &ImageSummary, is_used: bool, with_digests: bool, now: i64) -> String {
    let tags = words(real_names(&image.repo_tags));
    let name = if tags.is_empty() {
        format!("{} untagged", short_id(&image.id))
    } else {
        tags
    };
    let digests = when(with_digests, words(real_names(&image.repo_digests)));
    // The age matters for what could be cleared away.
    let unused = when(
        !is_used,
        format!("{} unused", age(now.saturating_sub(image.created))),
    );
    words([name, size(image.size), unused, digests])
}

pub fn image_detail(image: &Image, masker: &Masker, now: i64) -> String {
    let config = &image.config;
    // Provenance is long and seldom the question, so it is counted and left to the long form.
    let mut provenance = config.labels.clone();
    (provenance.0).retain(|key, _| key.starts_with("org.opencontainers."));
    let ports = config.exposed_ports.keys();
    let check = config.healthcheck.test.get(1..).unwrap_or_default();
    lines([
        words([
            words(real_names(&image.repo_tags)),
            short_id(&image.id).into(),
            size(image.size_on_disk()),
            format!("{}/{}", image.os, image.architecture),
            since(&image.created, now),
        ]),
        labelled("entrypoint", [quote(masker.argv(&config.entrypoint))]),
        command(config.cmd.iter(), masker),
        words([
            labelled("ports", ports.map(|port| port.trim_end_matches("/tcp"))),
            labelled("user", [&config.user]),
            labelled("workdir", [&config.working_dir]),
            labelled("volumes", config.volumes.keys()),
        ]),
        labelled("healthcheck", masker.argv(check)),
        variables(config.env.iter().filter(|it| !is_usual_path(it)), masker),
        labels(&config.labels, &provenance, masker),
        when(
            !provenance.0.is_empty(),
            format!("+{} OCI labels", provenance.0.len()),
        ),
    ])
}

fn is_usual_path(variable: &str) -> bool {
    variable == "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
}

pub fn layer_row(layer: &Layer, masker: &Masker) -> String {
    let made_by = masker.text(if layer.created_by.is_empty() {
        &layer.comment
    } else {
        &layer.created_by
    });
    let step = made_by
        .replace("/bin/sh -c #(nop) ", "")
        .replace("RUN /bin/sh -c ", "RUN ")
        .replace("/bin/sh -c ", "RUN ");
    words([
        when(layer.size > 0, size(layer.size)),
        cut(
            &words(step.trim_end_matches("# buildkit").split_whitespace()),
            160,
        ),
    ])
}

fn users(names: &[&str]) -> String {
    match names.len() {
        0 => "unused".into(),
        1..=MAX_USERS => words(names),
        count => format!("{count} containers"),
    }
}

pub fn network_row(network: &Network, members: usize) -> String {
    let is_built_in = is_built_in_network(&network.name);
    let driver = when(!is_built_in && network.driver != "bridge", &network.driver);
    // A swarm's network may have members on other nodes.
    let usage = if members > 0 {
        format!("{members} attached")
    } else {
        when(!is_built_in && network.scope != "swarm", "unused")
    };
    words([
        &network.name,
        &driver,
        &when(network.internal, "internal"),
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
    let heading = words([
        &network.name,
        &network.driver,
        &words(subnets),
        &when(network.internal, "internal"),
        &when(members.is_empty(), "no containers"),
    ]);
    lines([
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
        words([name, own.unwrap_or(address)])
    });
    let heading = shared.map(|start| format!("at {start}.*:"));
    lines(heading.into_iter().chain(rows))
}

pub fn volume_row(volume: &Volume, used_by: &[&str]) -> String {
    words([
        &volume.name,
        &when(volume.driver != "local", &volume.driver),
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
    lines([
        words([&volume.name, &volume.driver, &usage]),
        words([&volume.mountpoint]),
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
