//! Tokens that can be told by their shape alone.

use std::ops::Range;

use super::ascii::{self, is_base64url, is_name};

pub struct Shape {
    pub prefix: &'static str,
    body: fn(u8) -> bool,
    shortest_body: usize,
    kind: Kind,
}

#[derive(PartialEq)]
enum Kind {
    /// The prefix is proof enough.
    Distinct,
    /// Ordinary names share the prefix, so the body must hold a digit or a capital.
    Common,
    /// The prefix is a host and stays readable.
    Webhook,
    /// Base64 of JSON: a JWT if it has dots, and other tokens are long.
    EncodedJson,
}

const fn shape(prefix: &'static str, body: fn(u8) -> bool, shortest: usize, kind: Kind) -> Shape {
    Shape {
        prefix,
        body,
        shortest_body: shortest,
        kind,
    }
}

fn alphanumeric(byte: u8) -> bool {
    byte.is_ascii_alphanumeric()
}

fn capitals(byte: u8) -> bool {
    byte.is_ascii_uppercase() || byte.is_ascii_digit()
}

fn url_path(byte: u8) -> bool {
    is_base64url(byte) || matches!(byte, b'/' | b'@' | b':')
}

fn crypt_hash(byte: u8) -> bool {
    ascii::is_base64(byte) || matches!(byte, b'.' | b'$')
}

fn argon_hash(byte: u8) -> bool {
    crypt_hash(byte) || byte == b','
}

use Kind::{Common, Distinct, EncodedJson, Webhook};

pub const SHAPES: &[Shape] = &[
    shape("eyJ", is_name, 16, EncodedJson),
    // AWS
    shape("AKIA", capitals, 16, Distinct),
    shape("ASIA", capitals, 16, Distinct),
    // GitHub
    shape("ghp_", alphanumeric, 20, Distinct),
    shape("gho_", alphanumeric, 20, Distinct),
    shape("ghu_", alphanumeric, 20, Distinct),
    shape("ghs_", alphanumeric, 20, Distinct),
    shape("ghr_", alphanumeric, 20, Distinct),
    shape("github_pat_", is_base64url, 20, Distinct),
    // GitLab
    shape("glpat-", is_name, 16, Distinct),
    shape("glrt-", is_name, 16, Distinct),
    shape("gldt-", is_name, 16, Distinct),
    shape("glptt-", is_name, 16, Distinct),
    shape("glcbt-", is_name, 16, Distinct),
    // Slack
    shape("xoxb-", is_base64url, 10, Distinct),
    shape("xoxp-", is_base64url, 10, Distinct),
    shape("xoxa-", is_base64url, 10, Distinct),
    shape("xoxr-", is_base64url, 10, Distinct),
    shape("xoxs-", is_base64url, 10, Distinct),
    shape("xapp-", is_base64url, 20, Common),
    // Stripe
    shape("sk_live_", alphanumeric, 8, Distinct),
    shape("sk_test_", alphanumeric, 8, Distinct),
    shape("rk_live_", alphanumeric, 8, Distinct),
    shape("rk_test_", alphanumeric, 8, Distinct),
    shape("whsec_", ascii::is_base64, 16, Distinct),
    // OpenAI, Anthropic, Groq, Hugging Face
    shape("sk-ant-", is_base64url, 12, Distinct),
    shape("sk-proj-", is_base64url, 12, Distinct),
    shape("sk-", is_base64url, 20, Common),
    shape("gsk_", alphanumeric, 32, Distinct),
    shape("hf_", alphanumeric, 30, Distinct),
    // Google
    shape("AIza", is_base64url, 30, Distinct),
    shape("GOCSPX-", is_base64url, 20, Distinct),
    shape("ya29.", is_name, 20, Distinct),
    // npm, PyPI, Docker Hub, Swarm
    shape("npm_", alphanumeric, 30, Distinct),
    shape("pypi-Ag", is_base64url, 20, Distinct),
    shape("dckr_pat_", is_base64url, 16, Distinct),
    shape("dckr_oat_", is_base64url, 16, Distinct),
    shape("SWMTKN-", is_base64url, 16, Distinct),
    shape("SWMKEY-1-", ascii::is_base64, 16, Distinct),
    // Vault, age, SendGrid, DigitalOcean, Shopify, Tailscale, Grafana
    shape("hvs.", is_base64url, 20, Common),
    shape("AGE-SECRET-KEY-", capitals, 20, Distinct),
    shape("SG.", is_name, 40, Common),
    shape("dop_v1_", alphanumeric, 32, Distinct),
    shape("shpat_", alphanumeric, 32, Distinct),
    shape("tskey-", is_base64url, 20, Common),
    shape("glsa_", is_base64url, 32, Distinct),
    // Password hashes, as in htpasswd and shadow files. Compose files double each `$`.
    shape("$2a$", crypt_hash, 20, Distinct),
    shape("$2b$", crypt_hash, 20, Distinct),
    shape("$2y$", crypt_hash, 20, Distinct),
    shape("$apr1$", crypt_hash, 16, Distinct),
    shape("$1$", crypt_hash, 22, Distinct),
    shape("$5$", crypt_hash, 40, Distinct),
    shape("$6$", crypt_hash, 40, Distinct),
    shape("$y$", crypt_hash, 40, Distinct),
    shape("$argon2", argon_hash, 30, Distinct),
    shape("{SHA}", ascii::is_base64, 27, Distinct),
    shape("{SSHA}", ascii::is_base64, 27, Distinct),
    shape("hooks.slack.com/", url_path, 20, Webhook),
    shape("discord.com/api/webhooks/", url_path, 16, Webhook),
    shape("discordapp.com/api/webhooks/", url_path, 16, Webhook),
    shape("webhook.office.com/", url_path, 20, Webhook),
    shape("hooks.zapier.com/", url_path, 16, Webhook),
    shape("api.telegram.org/bot", url_path, 20, Webhook),
];

/// A body this long is a token whatever it holds, so no long run is ever scanned twice.
const CONCLUSIVE_LENGTH: usize = 100;

impl Shape {
    /// The secret, if a token of this shape begins at `start`.
    pub fn secret_at(&self, line: &[u8], start: usize) -> Option<Range<usize>> {
        let inside_name = self.kind == Common && is_name(ascii::before(line, start));
        let begins = ascii::starts_word(line, start) && !inside_name;
        if !(begins || ascii::follows_escape(line, start))
            || !ascii::from(line, start).starts_with(self.prefix.as_bytes())
        {
            return None;
        }
        let body_start = start + self.prefix.len();
        let run_end = ascii::run_end(line, body_start, self.body);
        let end = ascii::run_start(line, run_end, |b| b == b'.' || b == b',');
        let body = ascii::part(line, &(body_start..end));
        let convincing = match self.kind {
            Distinct | Webhook => true,
            Common => body
                .split(|&b| b == b'-')
                .any(|piece| piece.len() >= 12 && piece.iter().copied().any(capitals)),
            EncodedJson => body.contains(&b'.'),
        };
        let is_token = (convincing && body.len() >= self.shortest_body)
            || run_end - body_start >= CONCLUSIVE_LENGTH;
        let first = if self.kind == Webhook {
            body_start
        } else {
            start
        };
        is_token.then_some(first..end.max(run_end.saturating_sub(1)))
    }
}
