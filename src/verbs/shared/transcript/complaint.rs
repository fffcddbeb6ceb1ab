//! An engine's complaint, put so that the next step is plain.

use crate::answer::render::diagnosis::engine_cause;
use crate::base::lines;
use crate::engine::Query;
use crate::verbs::shared::Call;

/// Short, and with the container that is in the way.
pub async fn explain(call: &Call<'_>, complaint: &str) -> String {
    let complaint = lines(
        complaint
            .lines()
            .map(|line| engine_cause(line.trim_start_matches("docker: ")).to_owned()),
    );
    if let Some((_, rest)) = complaint.split_once("The container name \"") {
        let name = rest
            .split('"')
            .next()
            .unwrap_or_default()
            .trim_start_matches('/');
        return format!("a container named {name} exists; pick another name, or docker rm {name}");
    }
    let Some(port) = busy_port(&complaint) else {
        return complaint;
    };
    let Ok(running) = call.engine.containers(&Query::default()).await else {
        return complaint;
    };
    let holder = running.iter().find(|container| {
        container
            .ports
            .iter()
            .any(|published| published.public_port == port)
    });
    let holder = holder.map_or("a program outside Docker".into(), |container| {
        format!("container {}", container.name())
    });
    format!("port {port} is already in use by {holder}; publish another port")
}

pub fn busy_port(complaint: &str) -> Option<u16> {
    let (before, _) = complaint
        .split_once("port is already allocated")
        .or_else(|| complaint.split_once("address already in use"))?;
    // The host's address comes first: `0.0.0.0:80 failed`, `0.0.0.0:80:172.17.0.2:80/tcp`.
    let address = before
        .split_whitespace()
        .rfind(|word| word.split(':').any(|part| part.parse::<u16>().is_ok()))?;
    address
        .rsplit(']')
        .next()?
        .split(':')
        .find_map(|part| part.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_host_port_in_each_engines_wording() {
        for complaint in [
            "Bind for 0.0.0.0:8080 failed: port is already allocated",
            "Bind for :::8080 failed: port is already allocated",
            "Error starting userland proxy: listen tcp6 [::1]:8080: bind: address already in use",
            "failed to bind host port for 127.0.0.1:8080:172.17.0.2:80/tcp: address already in use",
        ] {
            assert_eq!(busy_port(complaint), Some(8080), "{complaint}");
        }
    }
}
