//! Recognizes well-known kinds of token by their format: a prefix such as `ghp_`, then a *body* of
//! certain characters and a minimum length.

use std::ops::Range;

use super::ascii::{self, is_base64url, is_name_byte};
use PrefixKind::{Ambiguous, EncodedJson, Public, Unique};

/// A body this long is a token whatever it holds, so that no long run is scanned twice.
const CONCLUSIVE_LEN: usize = 100;

pub struct TokenFormat {
    pub prefixes: &'static [&'static str],
    prefix_kind: PrefixKind,
    is_body_byte: fn(u8) -> bool,
    min_body_len: usize,
}

#[derive(PartialEq)]
enum PrefixKind {
    /// Only tokens have this prefix.
    Unique,
    /// Ordinary names have it too, so the body must hold a digit or a capital.
    Ambiguous,
    /// It is a host or a field name, and stays readable.
    Public,
    /// It is the start of JSON in base64. That is a JWT if it has dots, and other such tokens are long.
    EncodedJson,
}

#[rustfmt::skip]
pub const TOKEN_FORMATS: &[TokenFormat] = &[
    token(EncodedJson, is_name_byte, 16, &["eyJ"]),
    // AWS, age
    token(Unique, is_capital_or_digit, 16, &["AKIA", "ASIA", "AGE-SECRET-KEY-"]),
    // GitHub
    token(Unique, is_alphanumeric, 20, &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"]),
    // GitLab, Google
    token(Unique, is_name_byte, 16, &["glpat-", "glrt-", "gldt-", "glptt-", "glcbt-", "ya29."]),
    // Slack, Anthropic, OpenAI
    token(Unique, is_base64url, 10, &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "sk-ant-", "sk-proj-"]),
    // Stripe
    token(Unique, is_alphanumeric, 8, &["sk_live_", "sk_test_", "rk_live_", "rk_test_"]),
    // Groq, Hugging Face, npm, DigitalOcean, Shopify
    token(Unique, is_alphanumeric, 30, &["gsk_", "hf_", "npm_", "dop_v1_", "shpat_"]),
    // GitHub, Google, PyPI, Docker Hub, Swarm
    token(Unique, is_base64url, 16, &["github_pat_", "GOCSPX-", "pypi-Ag", "dckr_pat_", "dckr_oat_", "SWMTKN-"]),
    // Google, Grafana
    token(Unique, is_base64url, 30, &["AIza", "glsa_"]),
    // Stripe, Swarm, LDAP's hashes
    token(Unique, ascii::is_base64, 16, &["whsec_", "SWMKEY-1-", "{SHA}", "{SSHA}"]),
    // OpenAI, Slack, Vault, Tailscale, SendGrid
    token(Ambiguous, is_base64url, 20, &["sk-", "xapp-", "hvs.", "tskey-"]),
    token(Ambiguous, is_name_byte, 40, &["SG."]),
    // Atlassian, Brevo, Buildkite, Databricks, Doppler, Figma, Fly, Grafana, Heroku, LangSmith, Linear
    token(Ambiguous, is_token_byte, 28, &[
        "ATATT", "ATBB", "xkeysib-", "xsmtpsib-", "bkua_", "dapi", "dp.st.", "dp.pt.", "figd_", "fm2_",
        "glc_", "HRKU-", "lsv2_", "lin_api_",
    ]),
    // Netlify, New Relic, Notion, NVIDIA, Perplexity, PlanetScale, Postman, Pulumi, Replicate, RubyGems
    token(Ambiguous, is_token_byte, 26, &[
        "nfp_", "NRAK-", "ntn_", "nvapi-", "pplx-", "pscale_pw_", "pscale_tkn_", "PMAK-", "pul-", "r8_",
        "rubygems_",
    ]),
    // Sentry, Shopify, SonarQube, Square, Supabase, Vault, xAI, DigitalOcean, Google's refresh tokens
    token(Ambiguous, is_token_byte, 28, &[
        "sntrys_", "sntryu_", "shpss_", "shpca_", "sqp_", "squ_", "sqa_", "sq0atp-", "sq0csp-", "sbp_",
        "sb_secret_", "hvb.", "hvr.", "xai-", "doo_v1_", "1//0",
    ]),
    // Base64 of the first line of a private key, as in a kubeconfig.
    token(Unique, ascii::is_base64, 16, &[
        "LS0tLS1CRUdJTiBQUklW", "LS0tLS1CRUdJTiBSU0EgUFJJ", "LS0tLS1CRUdJTiBFQyBQUk", "LS0tLS1CRUdJTiBPUEVOU1NI",
    ]),
    // Password hashes of PostgreSQL, Django, Werkzeug and WordPress
    token(Unique, is_salted_hash_byte, 30, &["SCRAM-SHA-256$", "pbkdf2_sha256$", "pbkdf2:sha256:", "scrypt:", "$pbkdf2", "$P$"]),
    token(Unique, is_alphanumeric, 32, &["md5"]),
    // Password hashes, as in htpasswd and shadow files. Compose files double each `$`.
    token(Unique, is_crypt_hash_byte, 20, &["$2a$", "$2b$", "$2y$", "$apr1$", "$1$", "$5$", "$6$", "$y$"]),
    token(Unique, is_argon_hash_byte, 30, &["$argon2"]),
    // The private part of a JSON Web Key.
    token(Public, is_base64url, 42, &["\"d\":\"", "\"d\": \"", "\"k\":\"", "\"k\": \""]),
    token(Public, is_url_path_byte, 16, &[
        "hooks.slack.com/", "discord.com/api/webhooks/", "discordapp.com/api/webhooks/",
        "webhook.office.com/", "hooks.zapier.com/", "api.telegram.org/bot",
    ]),
];

const fn token(
    prefix_kind: PrefixKind,
    is_body_byte: fn(u8) -> bool,
    min_body_len: usize,
    prefixes: &'static [&'static str],
) -> TokenFormat {
    TokenFormat {
        prefixes,
        prefix_kind,
        is_body_byte,
        min_body_len,
    }
}

impl TokenFormat {
    /// Returns the secret if a token of this format begins at `start` with `prefix`, in the same case.
    pub fn secret_at(&self, line: &[u8], start: usize, prefix: &str) -> Option<Range<usize>> {
        if !self.can_start_at(line, start)
            || !ascii::slice_from(line, start).starts_with(prefix.as_bytes())
        {
            return None;
        }
        let body_start = start + prefix.len();
        let run_end = ascii::run_end(line, body_start, self.is_body_byte);
        let body_end = ascii::run_start(line, run_end, |byte| byte == b'.' || byte == b',');
        let body = ascii::slice(line, &(body_start..body_end));
        if run_end - body_start < CONCLUSIVE_LEN && !self.is_valid_body(body) {
            return None;
        }
        let secret_start = if self.prefix_kind == Public {
            body_start
        } else {
            start
        };
        // Only the last full stop or comma is taken for the punctuation of a sentence.
        let secret_end = body_end.max(run_end.saturating_sub(1));
        Some(secret_start..secret_end)
    }

    fn can_start_at(&self, line: &[u8], start: usize) -> bool {
        let is_inside_name =
            self.prefix_kind == Ambiguous && is_name_byte(ascii::byte_before(line, start));
        (ascii::is_word_start(line, start) && !is_inside_name) || ascii::follows_escape(line, start)
    }

    fn is_valid_body(&self, body: &[u8]) -> bool {
        if body.len() < self.min_body_len {
            return false;
        }
        match self.prefix_kind {
            Unique | Public => true,
            Ambiguous => body
                .split(|&byte| byte == b'-')
                .any(|piece| piece.len() >= 12 && piece.iter().copied().any(is_capital_or_digit)),
            EncodedJson => body.contains(&b'.'),
        }
    }
}

fn is_alphanumeric(byte: u8) -> bool {
    byte.is_ascii_alphanumeric()
}

fn is_capital_or_digit(byte: u8) -> bool {
    byte.is_ascii_uppercase() || byte.is_ascii_digit()
}

fn is_url_path_byte(byte: u8) -> bool {
    is_base64url(byte) || matches!(byte, b'/' | b'@' | b':')
}

fn is_token_byte(byte: u8) -> bool {
    is_name_byte(byte) || matches!(byte, b'+' | b'=')
}

fn is_crypt_hash_byte(byte: u8) -> bool {
    ascii::is_base64(byte) || matches!(byte, b'.' | b'$')
}

fn is_salted_hash_byte(byte: u8) -> bool {
    is_crypt_hash_byte(byte) || matches!(byte, b':' | b'-')
}

fn is_argon_hash_byte(byte: u8) -> bool {
    is_crypt_hash_byte(byte) || byte == b','
}
