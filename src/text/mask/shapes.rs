//! Tokens that can be told by their shape alone.

use std::ops::Range;

use super::ascii;
use super::ascii::{is_base64url, is_name};

pub struct Shape {
    pub prefixes: &'static [&'static str],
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
    /// The prefix is a host or a field, and stays readable.
    Introduced,
    /// Base64 of JSON: a JWT if it has dots, and other tokens are long.
    EncodedJson,
}

const fn shape(
    kind: Kind,
    body: fn(u8) -> bool,
    shortest_body: usize,
    prefixes: &'static [&'static str],
) -> Shape {
    Shape {
        prefixes,
        body,
        shortest_body,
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

fn is_token_body(byte: u8) -> bool {
    is_name(byte) || matches!(byte, b'+' | b'=')
}

fn salted_hash(byte: u8) -> bool {
    crypt_hash(byte) || matches!(byte, b':' | b'-')
}

fn argon_hash(byte: u8) -> bool {
    crypt_hash(byte) || byte == b','
}

use Kind::{Common, Distinct, EncodedJson, Introduced};

#[rustfmt::skip]
pub const SHAPES: &[Shape] = &[
    shape(EncodedJson, is_name, 16, &["eyJ"]),
    // AWS, age
    shape(Distinct, capitals, 16, &["AKIA", "ASIA", "AGE-SECRET-KEY-"]),
    // GitHub
    shape(Distinct, alphanumeric, 20, &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"]),
    // GitLab, Google
    shape(Distinct, is_name, 16, &["glpat-", "glrt-", "gldt-", "glptt-", "glcbt-", "ya29."]),
    // Slack, Anthropic, OpenAI
    shape(Distinct, is_base64url, 10, &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "sk-ant-", "sk-proj-"]),
    // Stripe
    shape(Distinct, alphanumeric, 8, &["sk_live_", "sk_test_", "rk_live_", "rk_test_"]),
    // Groq, Hugging Face, npm, DigitalOcean, Shopify
    shape(Distinct, alphanumeric, 30, &["gsk_", "hf_", "npm_", "dop_v1_", "shpat_"]),
    // GitHub, Google, PyPI, Docker Hub, Swarm
    shape(Distinct, is_base64url, 16, &["github_pat_", "GOCSPX-", "pypi-Ag", "dckr_pat_", "dckr_oat_", "SWMTKN-"]),
    // Google, Grafana
    shape(Distinct, is_base64url, 30, &["AIza", "glsa_"]),
    // Stripe, Swarm, LDAP's hashes
    shape(Distinct, ascii::is_base64, 16, &["whsec_", "SWMKEY-1-", "{SHA}", "{SSHA}"]),
    // OpenAI, Slack, Vault, Tailscale, SendGrid
    shape(Common, is_base64url, 20, &["sk-", "xapp-", "hvs.", "tskey-"]),
    shape(Common, is_name, 40, &["SG."]),
    // Atlassian, Brevo, Buildkite, Databricks, Doppler, Figma, Fly, Grafana, Heroku, LangSmith, Linear
    shape(Common, is_token_body, 28, &[
        "ATATT", "ATBB", "xkeysib-", "xsmtpsib-", "bkua_", "dapi", "dp.st.", "dp.pt.", "figd_", "fm2_",
        "glc_", "HRKU-", "lsv2_", "lin_api_",
    ]),
    // Netlify, New Relic, Notion, NVIDIA, Perplexity, PlanetScale, Postman, Pulumi, Replicate, RubyGems
    shape(Common, is_token_body, 26, &[
        "nfp_", "NRAK-", "ntn_", "nvapi-", "pplx-", "pscale_pw_", "pscale_tkn_", "PMAK-", "pul-", "r8_",
        "rubygems_",
    ]),
    // Sentry, Shopify, SonarQube, Square, Supabase, Vault, xAI, DigitalOcean, Google's refresh tokens
    shape(Common, is_token_body, 28, &[
        "sntrys_", "sntryu_", "shpss_", "shpca_", "sqp_", "squ_", "sqa_", "sq0atp-", "sq0csp-", "sbp_",
        "sb_secret_", "hvb.", "hvr.", "xai-", "doo_v1_", "1//0",
    ]),
    // Base64 of the first line of a private key, as in a kubeconfig.
    shape(Distinct, ascii::is_base64, 16, &[
        "LS0tLS1CRUdJTiBQUklW", "LS0tLS1CRUdJTiBSU0EgUFJJ", "LS0tLS1CRUdJTiBFQyBQUk", "LS0tLS1CRUdJTiBPUEVOU1NI",
    ]),
    // Password hashes of PostgreSQL, Django, Werkzeug and WordPress
    shape(Distinct, salted_hash, 30, &["SCRAM-SHA-256$", "pbkdf2_sha256$", "pbkdf2:sha256:", "scrypt:", "$pbkdf2", "$P$"]),
    shape(Distinct, alphanumeric, 32, &["md5"]),
    // Password hashes, as in htpasswd and shadow files. Compose files double each `$`.
    shape(Distinct, crypt_hash, 20, &["$2a$", "$2b$", "$2y$", "$apr1$", "$1$", "$5$", "$6$", "$y$"]),
    shape(Distinct, argon_hash, 30, &["$argon2"]),
    // The private part of a JSON Web Key.
    shape(Introduced, is_base64url, 42, &["\"d\":\"", "\"d\": \"", "\"k\":\"", "\"k\": \""]),
    shape(Introduced, url_path, 16, &[
        "hooks.slack.com/", "discord.com/api/webhooks/", "discordapp.com/api/webhooks/",
        "webhook.office.com/", "hooks.zapier.com/", "api.telegram.org/bot",
    ]),
];

/// A body this long is a token whatever it holds, so no long run is ever scanned twice.
const CONCLUSIVE_LENGTH: usize = 100;

impl Shape {
    /// The secret, if a token of this shape begins with `prefix` at `start`.
    pub fn secret_at(&self, line: &[u8], start: usize, prefix: &str) -> Option<Range<usize>> {
        let inside_name = self.kind == Common && is_name(ascii::before(line, start));
        let begins = ascii::starts_word(line, start) && !inside_name;
        if !(begins || ascii::follows_escape(line, start))
            || !ascii::from(line, start).starts_with(prefix.as_bytes())
        {
            return None;
        }
        let body_start = start + prefix.len();
        let run_end = ascii::run_end(line, body_start, self.body);
        let end = ascii::run_start(line, run_end, |b| b == b'.' || b == b',');
        let body = ascii::part(line, &(body_start..end));
        let convincing = match self.kind {
            Distinct | Introduced => true,
            Common => body
                .split(|&b| b == b'-')
                .any(|piece| piece.len() >= 12 && piece.iter().copied().any(capitals)),
            EncodedJson => body.contains(&b'.'),
        };
        let is_token = (convincing && body.len() >= self.shortest_body)
            || run_end - body_start >= CONCLUSIVE_LENGTH;
        let first = if self.kind == Introduced {
            body_start
        } else {
            start
        };
        is_token.then_some(first..end.max(run_end.saturating_sub(1)))
    }
}
