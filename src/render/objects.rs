//! Images, networks and volumes, as rows and in detail.

use super::config::{command_line, env_line, labels_line, masked_pair};
use crate::base::units::{format_age, format_age_of, format_size};
use crate::base::{join_lines, join_words, labelled, text_if, truncate};
use crate::model::{
    HistoryEntry, Image, ImageSummary, Labels, Network, Volume, is_built_in_network, short_id,
    tagged_names,
};
use crate::syntax::quote;
use crate::text::mask::Masker;

/// If more containers than this use a volume, its row gives their number instead of their names.
const MAX_CONTAINER_NAMES: usize = 3;
const MAX_INSTRUCTION_BYTES: usize = 160;
/// With fewer addresses than this, a heading for their shared prefix would save nothing.
const MIN_ADDRESSES_TO_SHORTEN: usize = 3;
/// Nearly every image sets this, so it is not shown.
const DEFAULT_PATH: &str = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub fn image_row(image: &ImageSummary, is_used: bool, with_digests: bool, now: i64) -> String {
    let tags = join_words(tagged_names(&image.repo_tags));
    let name = if tags.is_empty() {
        format!("{} untagged", short_id(&image.id))
    } else {
        tags
    };
    let digests = text_if(with_digests, join_words(tagged_names(&image.repo_digests)));
    // The age matters only for an image that could be removed.
    let image_age = format_age(now.saturating_sub(image.created));
    let unused = text_if(!is_used, format!("{image_age} unused"));
    join_words([name, format_size(image.size), unused, digests])
}

pub fn image_detail(image: &Image, masker: &Masker, now: i64) -> String {
    let config = &image.config;
    // The OCI labels are long and seldom of interest, so they are only counted.
    let mut oci_labels = config.labels.clone();
    oci_labels
        .0
        .retain(|key, _| key.starts_with("org.opencontainers."));
    let oci_label_count = oci_labels.0.len();
    let ports = config
        .exposed_ports
        .keys()
        .map(|port| port.trim_end_matches("/tcp"));
    // The first word of a health check is `CMD` or `CMD-SHELL`.
    let health_check = config.healthcheck.test.get(1..).unwrap_or_default();
    let variables = config
        .env
        .iter()
        .filter(|variable| *variable != DEFAULT_PATH);
    join_lines([
        join_words([
            join_words(tagged_names(&image.repo_tags)),
            short_id(&image.id).into(),
            format_size(image.size_on_disk()),
            format!("{}/{}", image.os, image.architecture),
            format_age_of(&image.created, now),
        ]),
        labelled("entrypoint", [quote(masker.argv(&config.entrypoint))]),
        command_line(&config.cmd, masker),
        join_words([
            labelled("ports", ports),
            labelled("user", [&config.user]),
            labelled("workdir", [&config.working_dir]),
            labelled("volumes", config.volumes.keys()),
        ]),
        labelled("healthcheck", masker.argv(health_check)),
        env_line(variables, masker),
        labels_line(&config.labels, &oci_labels, masker),
        text_if(
            oci_label_count > 0,
            format!("+{oci_label_count} OCI labels"),
        ),
    ])
}

/// Returns a row of `docker history`: the layer's size, and its instruction as in a Dockerfile.
pub fn layer_row(layer: &HistoryEntry, masker: &Masker) -> String {
    let description = if layer.created_by.is_empty() {
        &layer.comment
    } else {
        &layer.created_by
    };
    let instruction = masker
        .text(description)
        .replace("/bin/sh -c #(nop) ", "")
        .replace("RUN /bin/sh -c ", "RUN ")
        .replace("/bin/sh -c ", "RUN ");
    let words = instruction
        .trim_end_matches("# buildkit")
        .split_whitespace();
    join_words([
        text_if(layer.size > 0, format_size(layer.size)),
        truncate(&join_words(words), MAX_INSTRUCTION_BYTES),
    ])
}

pub fn network_row(network: &Network, attached_count: usize) -> String {
    let is_built_in = is_built_in_network(&network.name);
    let driver = text_if(!is_built_in && network.driver != "bridge", &network.driver);
    let usage = if attached_count > 0 {
        format!("{attached_count} attached")
    } else {
        // A swarm's network may have containers on other nodes.
        text_if(!is_built_in && network.scope != "swarm", "unused")
    };
    join_words([
        &network.name,
        &driver,
        &text_if(network.internal, "internal"),
        &usage,
    ])
}

/// A container on a network.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct NetworkMember<'a> {
    name: &'a str,
    /// Without the length of the subnet's prefix.
    address: &'a str,
}

pub fn network_detail(network: &Network, masker: &Masker) -> String {
    let subnets = network.ipam.config.iter().map(|config| &config.subnet);
    let mut members: Vec<NetworkMember> = network
        .containers
        .values()
        .map(|container| NetworkMember {
            name: &container.name,
            address: container.address.split('/').next().unwrap_or_default(),
        })
        .collect();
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
        labels_line(&network.labels, &Labels::default(), masker),
        member_rows(&members),
    ])
}

/// An address takes twice as many tokens as a name, so a prefix that all share is given only once.
fn member_rows(members: &[NetworkMember]) -> String {
    let shared_prefix = shared_address_prefix(members);
    let mut rows = Vec::new();
    if let Some(prefix) = shared_prefix {
        rows.push(format!("at {prefix}.*:"));
    }
    for member in members {
        let shortened = shared_prefix.and_then(|prefix| member.address.strip_prefix(prefix));
        rows.push(join_words([
            member.name,
            shortened.unwrap_or(member.address),
        ]));
    }
    join_lines(rows)
}

/// Returns the first three octets, if there are enough addresses and all of them start that way.
fn shared_address_prefix<'a>(members: &[NetworkMember<'a>]) -> Option<&'a str> {
    if members.len() < MIN_ADDRESSES_TO_SHORTEN {
        return None;
    }
    let prefix = without_last_octet(members.first()?.address)?;
    let is_shared = members
        .iter()
        .all(|member| without_last_octet(member.address) == Some(prefix));
    is_shared.then_some(prefix)
}

fn without_last_octet(address: &str) -> Option<&str> {
    let (prefix, _) = address.rsplit_once('.')?;
    Some(prefix)
}

/// `used_by` names the containers that mount the volume.
pub fn volume_row(volume: &Volume, used_by: &[&str]) -> String {
    let usage = match used_by.len() {
        0 => "unused".into(),
        1..=MAX_CONTAINER_NAMES => join_words(used_by),
        count => format!("{count} containers"),
    };
    let driver = text_if(volume.driver != "local", &volume.driver);
    join_words([&volume.name, &driver, &usage])
}

pub fn volume_detail(volume: &Volume, used_by: &[&str], masker: &Masker) -> String {
    let usage = if used_by.is_empty() {
        "unused".into()
    } else {
        labelled("used by", used_by)
    };
    let options = volume
        .options
        .iter()
        .map(|(key, value)| masked_pair(key, value, masker));
    join_lines([
        join_words([&volume.name, &volume.driver, &usage]),
        join_words([&volume.mountpoint]),
        labelled("options", options),
        labels_line(&volume.labels, &Labels::default(), masker),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_shortened_only_where_all_share_a_prefix() {
        let member = |name, address| NetworkMember { name, address };
        let mut members = vec![
            member("a", "10.0.1.2"),
            member("b", "10.0.1.3"),
            member("c", "10.0.1.14"),
        ];
        assert_eq!(member_rows(&members), "at 10.0.1.*:\na .2\nb .3\nc .14");
        assert_eq!(member_rows(&members[..2]), "a 10.0.1.2\nb 10.0.1.3");
        members.push(member("d", "10.0.11.2"));
        assert!(member_rows(&members).starts_with("a 10.0.1.2\n"));
    }
}
