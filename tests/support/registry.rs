//! An image registry for testing pull and push without the internet.

use std::process::Stdio;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::json;

use super::{Background, Case, Run, tools, wait_until};

/// Debian's docker-registry, on a throwaway engine's loopback, where Docker accepts plain HTTP.
pub struct Registry {
    /// What image names start with, such as `127.0.0.1:15000`.
    pub address: String,
    _server: Background,
}

impl Registry {
    pub fn start(case: &Case) -> Registry {
        static NEXT_PORT: AtomicU16 = AtomicU16::new(15000);
        let is_throwaway = case.lab().network_namespace().is_some();
        assert!(is_throwaway, "needs a throwaway engine");
        let port = NEXT_PORT.fetch_add(1, Ordering::Relaxed);
        let address = format!("127.0.0.1:{port}");
        let dir = case.home().join(format!("registry-{port}"));
        let settings = json!({
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": dir}},
            "http": {"addr": address},
        });
        let server = case
            .inside(tools::require("docker-registry", "docker-registry"))
            .arg("serve")
            .arg(case.write(dir.join("config.yml"), settings.to_string()))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .background();
        let mut probe = case.inside(tools::require("curl", "curl"));
        probe.args(["--fail", "--noproxy", "*", &format!("http://{address}/v2/")]);
        wait_until("the registry answers", || probe.run().status == 0);
        Registry {
            address,
            _server: server,
        }
    }
}
