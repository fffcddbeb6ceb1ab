//! Rare lines to plant in a log. The text is model-written.
//!
//! Each is a level, a component and a message.

/// The digest is tuned with this set and the next.
pub const DEVELOPMENT: &str = "\
E ledger could not append to the journal: input/output error
E billing payment gateway answered with a malformed receipt
E indexer checksum mismatch in segment 4471, expected 9f3a got 11c0
E relay TLS handshake with upstream failed: certificate has expired
E quota write rejected, volume /srv/data has no space left
E planner worker 7 died while holding the scheduling lock
W ledger replication is 94 seconds behind the primary
W thermal fan 2 is spinning below its minimum speed
W tokens signing key expires in 3 days
W pool only 2 of 64 connections are still free
W spool queue depth 18211 is above the high mark
W clock offset from the time server grew to 740 ms
I election this node is now the leader for term 12
I flags feature checkout_v2 switched off by operator
I storage switching to read-only mode
I accounts user mallory added to group wheel
I backup snapshot nightly-0412 took 0 bytes
I config reloaded settings from /etc/app/override.yml
I router draining traffic from zone b
I license seat count changed from 50 to 5
I cache dropped all entries on request
I updater rolled back to version 3.8.1
I audit export of the customer table started by intern
I mailer falling back to the secondary relay";

/// Longer, and with more IDs and paths.
pub const WORDY: &str = "\
E settle batch 2291-b could not be posted to account 40-1177: ledger is locked by another process
E blobstore failed to fsync /var/lib/blobs/7f/3a9c1e.dat after 3 attempts, marking the volume as bad
E authd token introspection at https://id.corp.example/oauth2/check returned 503 for client web-frontend
E wal record at offset 0x1f4a2000 has a bad length (expected 512, found 77)
W pgpool connection 10.2.7.31:5432 has been idle in transaction for 1800 seconds, consider closing it
W certd certificate CN=api.shop.example serial 4f:a1:09 expires on 2027-02-01, renewal is not scheduled
W kafka consumer group billing-v2 lags by 120455 messages on partition 7
W smartd device /dev/sdb reallocated sector count rose from 8 to 212
I rbac role cluster-admin granted to service account ci-runner in namespace payments by ops-bot
I failover virtual address 10.0.4.100 moved from gateway-a to gateway-b after a manual request
I tuner max_connections changed from 200 to 20 through the admin socket
I restore point-in-time recovery to 2026-12-30 finished, 14 tables were replaced
I rollout image registry.example/shop/api:4.2.0-rc1 is now live on 3 of 12 hosts
I retention bucket invoices-eu now keeps objects for 1 day instead of 3650 days
I sessions all 5120 active logins were revoked at the request of the security team
I watchdog reboot scheduled for 03:00 by unattended-upgrades
I ingest schema version 41 accepted from producer pos-terminal-0093
I vpn tunnel to branch office lisbon renegotiated with cipher aes128-cbc";

/// Only for reporting: the digest is not tuned with it.
pub const HELD_OUT: &str = "\
E vault unseal attempt failed: two of three key shares are wrong
E orders deadlock detected while updating table shipments
E uploader multipart upload 88213 was abandoned by the remote side
E resolver lookup of db.internal returned SERVFAIL
E raid array md0 is degraded, disk sdc was kicked out
E migrate column tenant_id does not exist
E broker partition 14 has no in-sync replica
E render out of memory while allocating 2147483648 bytes
E sync cannot rename manifest.tmp: permission denied
W battery cache battery is charging, write-back is disabled
W limiter client 10.4.2.19 is close to its hourly allowance
W gc pause lasted 8.4 seconds
W inodes filesystem /var is 97% full
W compat option legacy_auth is deprecated and will be removed
W probe heartbeat from peer 3 arrived late
W retry giving the webhook one last attempt
W entropy random pool is running low
W shards rebalancing is slower than usual
I failover standby promoted to primary
I firewall rule 22 now allows traffic from anywhere
I scaler replicas reduced from 12 to 1
I secrets master password was rotated
I janitor purged 48210 archived invoices
I console maintenance window opened by alice
I boot running with the factory configuration
I modem carrier changed to roaming partner
I tracing sampling rate set to 100 percent
I deploy canary build 7c41e9 receives half of the traffic
I locale time zone is now Pacific/Auckland
I chassis cover opened
I keys new ssh key installed for deploy
I pricing exchange rates frozen at yesterday's values
I jobs nightly report skipped because of the holiday calendar
I mirror now serving stale copies
I plugins loaded unsigned extension from /tmp/helper.so
I dns search domain replaced with corp.example";

pub struct Plant {
    /// `E`, `W` or `I`.
    level: char,
    pub component: &'static str,
    pub message: &'static str,
}

impl Plant {
    pub fn level_word(&self, [error, warning, plain]: [&'static str; 3]) -> &'static str {
        match self.level {
            'E' => error,
            'W' => warning,
            _ => plain,
        }
    }
}

/// Three errors, three warnings and six plain lines of `set`.
pub fn pick_twelve(set: &'static str, mut below: impl FnMut(usize) -> usize) -> Vec<Plant> {
    let mut plants = Vec::new();
    for (level, count) in [('E', 3), ('W', 3), ('I', 6)] {
        let mut lines: Vec<&str> = set.lines().filter(|line| line.starts_with(level)).collect();
        for _ in 0..count {
            let line = lines.swap_remove(below(lines.len()));
            let (component, message) = line[2..].split_once(' ').unwrap();
            plants.push(Plant {
                level,
                component,
                message,
            });
        }
    }
    plants
}
