//! The commands that are measured, with what each may cost and what each must say.

use super::baselines::Source;

pub struct Operation {
    /// What follows `docker`.
    pub command: &'static str,
    pub source: Source,
    /// The most that the answer may cost, in o200k_base tokens.
    pub ceiling: usize,
    pub must_beat_curated: bool,
    /// See [`super::faults`]. They keep an omission from counting as a saving.
    pub facts: &'static [&'static str],
}

const fn change(command: &'static str, facts: &'static [&'static str]) -> Operation {
    Operation {
        command,
        source: Source::Change,
        ceiling: 7,
        must_beat_curated: true,
        facts,
    }
}

/// The changes come last, because starting the gateway prints its log a second time.
pub static OPERATIONS: &[Operation] = &[
    Operation {
        command: "ps -a",
        source: Source::Containers,
        ceiling: 215,
        must_beat_curated: true,
        facts: &[
            r"shop-web-1 .*nginx:1.27-alpine.*\bup\b.*8080",
            r"shop-api-1 .*ghcr.io/acme/shop-api:2.4.1.*\bhealthy.*3000",
            r"shop-worker-1 .*ghcr.io/acme/shop-worker:2.4.1.*restart.*\d",
            r"shop-db-1 .*postgres:16-alpine.*\bhealthy.*5432",
            r"shop-cache-1 .*redis:7-alpine.*\bup\b",
            r"gateway .*nginx:1.27-alpine.*\bup\b.*80",
            r"search .*getmeili/meilisearch:v1.11.*unhealthy.*7700",
            r"report-job .*137",
            r"report-job .*OOM",
            r"migrate .*exit\w* \(?0",
        ],
    },
    Operation {
        command: "images",
        source: Source::Images,
        ceiling: 160,
        must_beat_curated: true,
        facts: &[
            r"nginx:1.27-alpine .*\d ?M",
            r"postgres:16-alpine .*\d ?M",
            r"redis:7-alpine .*\d ?M",
            r"getmeili/meilisearch:v1.11 .*\d ?M",
            r"ghcr.io/acme/shop-worker:2.4.1 .*\d ?M",
            r"ghcr.io/acme/shop-api:2.4.1 .*\d ?M",
            r"ghcr.io/acme/shop-api:2.3.0 .*\d ?M",
            r"2\.3\.0.*unused|unused:(?s:.*)2\.3\.0",
            r"lab/busybox:1",
            r"dangling|untagged|<none>",
        ],
    },
    Operation {
        command: "network ls",
        source: Source::Networks,
        ceiling: 25,
        must_beat_curated: false,
        facts: &["shop_default", "legacy_net.*unused|unused:.*legacy_net"],
    },
    Operation {
        command: "volume ls",
        source: Source::Volumes,
        // Two of its names are 64 random digits, which take about 38 tokens each.
        ceiling: 125,
        must_beat_curated: false,
        facts: &[
            "shop_pgdata",
            "shop_uploads",
            "old_pgdata_backup.*unused|unused:.*old_pgdata_backup",
            "^[0-9a-f]{64} unused",
        ],
    },
    Operation {
        command: "stats --no-stream",
        source: Source::Stats,
        ceiling: 120,
        must_beat_curated: false,
        facts: &[
            r"shop-web-1 .*\d ?[kKM]",
            r"shop-api-1 .*\d ?[kKM].*512",
            r"shop-db-1 .*\d ?[kKM]",
            r"shop-cache-1 .*\d ?[kKM]",
            r"gateway .*\d ?[kKM]",
            r"search .*\d ?[kKM]",
            r"%|cpu",
        ],
    },
    Operation {
        command: "inspect shop-api-1",
        source: Source::Container,
        ceiling: 160,
        must_beat_curated: false,
        facts: &[
            "ghcr.io/acme/shop-api:2.4.1",
            r"\bhealthy",
            "3000",
            "shop_uploads.*/app/uploads",
            "shop_default",
            "unless-stopped",
            "512",
            "NODE_ENV=production",
            "DATABASE_URL",
            "JWT_SECRET",
        ],
    },
    Operation {
        command: "image inspect ghcr.io/acme/shop-api:2.4.1",
        source: Source::Image,
        ceiling: 90,
        must_beat_curated: false,
        facts: &[
            r"\d ?M",
            "/app/entry.sh",
            r"\sapi\b",
            "3000",
            "NODE_VERSION",
        ],
    },
    Operation {
        command: "network inspect shop_default",
        source: Source::Network,
        ceiling: 70,
        must_beat_curated: false,
        facts: &[
            "bridge",
            r"\d+\.\d+\.\d+\.0/\d+",
            r"\d+\.\d+\.\d+\.\*",
            r"shop-web-1 \.\d",
            r"shop-api-1 \.\d",
            r"shop-db-1 \.\d",
            r"shop-cache-1 \.\d",
        ],
    },
    Operation {
        command: "volume inspect shop_pgdata",
        source: Source::Volume,
        ceiling: 45,
        must_beat_curated: false,
        facts: &["shop-db-1"],
    },
    Operation {
        command: "info",
        source: Source::Info,
        ceiling: 65,
        must_beat_curated: false,
        facts: &[
            r"\b[67] running|running:? [67]\b",
            r"\d+ images|images:? \d+",
            r"\d+ ?cpu|cpus?:? \d+",
            r"\d ?[MG]i?B?\b",
            "overlay|vfs|btrfs|zfs",
        ],
    },
    Operation {
        command: "version",
        source: Source::Version,
        ceiling: 25,
        must_beat_curated: false,
        facts: &[r"\b\d\d\.\d+\.\d+", r"api.*1\.\d\d"],
    },
    Operation {
        command: "compose ps",
        source: Source::Project,
        ceiling: 80,
        must_beat_curated: false,
        facts: &[
            r"web.*\bup\b.*8080",
            r"api.*\bhealthy.*3000",
            r"db.*\bhealthy.*5432",
            r"cache.*\bup\b",
            r"worker.*restart",
        ],
    },
    Operation {
        command: "logs --tail 100 gateway",
        source: Source::Logs { of: "gateway" },
        ceiling: 400,
        must_beat_curated: true,
        facts: &[r"\b100 lines", "GET /", "POST /api/cart", r"\b404\b"],
    },
    Operation {
        command: "logs gateway",
        source: Source::Logs { of: "gateway" },
        ceiling: 600,
        must_beat_curated: true,
        facts: &[
            r"\b5,?000 lines",
            "GET /",
            r"connect\(\) failed \(111: Connection refused\)",
            "POST /api/checkout.* 502",
        ],
    },
    Operation {
        command: "compose logs",
        source: Source::Logs { of: "shop" },
        ceiling: 700,
        must_beat_curated: true,
        facts: &[
            "worker",
            "KeyError: 'BROKER_URL'",
            "slow query",
            "database system is ready",
            "GET /",
        ],
    },
    Operation {
        command: "why shop-worker-1",
        source: Source::Nothing,
        ceiling: 160,
        must_beat_curated: false,
        facts: &["KeyError: 'BROKER_URL'", "restart", r"exit\w* \(?1\b"],
    },
    Operation {
        command: "why",
        source: Source::Nothing,
        ceiling: 350,
        must_beat_curated: false,
        facts: &[
            "shop-worker-1",
            "KeyError: 'BROKER_URL'",
            "report-job",
            "OOM|out of memory",
            "search.*unhealthy",
            "!migrate",
        ],
    },
    change("restart gateway", &[r"\bup\b|running"]),
    change("stop gateway", &["exit|stopped"]),
    change("start gateway", &[r"\bup\b|running"]),
];
