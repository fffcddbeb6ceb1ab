//! Seeded logs in the formats of real services, each with a few rare lines planted in it.

const LINES: usize = 3000;

pub struct Sample {
    pub format: &'static str,
    pub lines: Vec<String>,
    /// Each of these is in one of `lines`, and a digest should hold it.
    pub planted: Vec<String>,
}

/// One sample of each format.
pub fn samples(seed: u64) -> Vec<Sample> {
    let mut dice = Rng::new(seed);
    FORMATS
        .iter()
        .map(|format| format.sample(&mut dice))
        .collect()
}

/// In each pattern, a `<name>` stands for a value from `Dice::value`.
struct Format {
    name: &'static str,
    /// `<>` stands for one of the patterns below.
    frame: &'static str,
    /// The earlier ones are the more frequent.
    usual: &'static [&'static str],
    rare: &'static [&'static str],
}

const FORMATS: &[Format] = &[
    Format {
        name: "nginx access",
        frame: r#"<ip> - - [14/Mar/2025:<clock> +0000] <> <n> "-" "<agent>""#,
        usual: &[
            r#""GET /items/<n> HTTP/1.1" 200"#,
            r#""GET /<noun>/list?page=<n> HTTP/1.1" 200"#,
            r#""POST /session HTTP/1.1" 302"#,
            r#""GET /assets/<hex>.css HTTP/1.1" 304"#,
            r#""GET /favicon.ico HTTP/1.1" 404"#,
        ],
        rare: &[
            r#""GET /items/<n> HTTP/1.1" 504"#,
            r#""GET /items/<n> HTTP/1.1" 206"#,
            r#""POST /session HTTP/1.1" 429"#,
            r#""DELETE /items/<n> HTTP/1.1" 200"#,
            r#""GET /internal/export HTTP/1.1" 200"#,
        ],
    },
    Format {
        name: "syslog",
        frame: "Mar 14 <clock> bastion <>",
        usual: &[
            "sshd[<n>]: Accepted publickey for <user> from <ip> port <n> ssh2",
            "sshd[<n>]: Invalid user <name> from <ip> port <n>",
            "sshd[<n>]: Failed password for root from <ip> port <n> ssh2",
            "systemd[1]: Started Session <n> of User <user>.",
            "CRON[<n>]: (root) CMD (run-parts /etc/cron.hourly)",
        ],
        rare: &[
            "sshd[<n>]: Accepted password for root from <ip> port <n> ssh2",
            "kernel: device eth0 entered promiscuous mode",
            "useradd[<n>]: new user: name=svc, UID=0, GID=0",
            "kernel: Out of memory: Killed process <n> (java)",
            "chronyd[<n>]: System clock was stepped by <n> seconds",
        ],
    },
    Format {
        name: "JSON lines",
        frame: r#"{"ts":"2025-03-14T<clock>.<ms>Z",<>,"trace":"<uuid>"}"#,
        usual: &[
            r#""level":"info","msg":"charge settled","customer":"<name>","result":"paid""#,
            r#""level":"debug","msg":"cache hit","key":"<noun>:<n>","duration_ms":<small>"#,
            r#""level":"info","msg":"mail queued","to":"<user>@example.test""#,
            r#""level":"error","msg":"webhook not delivered","attempt":<small>"#,
        ],
        rare: &[
            r#""level":"info","msg":"charge settled","customer":"<name>","result":"reversed""#,
            r#""level":"debug","msg":"cache hit","key":"<noun>:<n>","duration_ms":48211"#,
            r#""level":"info","msg":"switching to standby region""#,
            r#""level":"error","msg":"ledger out of balance","cents":<n>"#,
        ],
    },
    Format {
        name: "logfmt",
        frame: "ts=2025-03-14T<clock>.<ms>Z <>",
        usual: &[
            r#"level=info msg="job done" queue=<noun> id=<hex> took=<small>ms err=null"#,
            r#"level=info msg="lease renewed" holder=<user> term=<n>"#,
            r#"level=warn msg="retrying upload" part=<small> bucket=<noun>"#,
        ],
        rare: &[
            r#"level=info msg="job done" queue=quarantine id=<hex> took=<small>ms err=null"#,
            r#"level=info msg="lease released" holder=<user> term=<n>"#,
            r#"level=info msg="config reloaded" replicas=0"#,
            r#"level=warn msg="certificate expires soon" days=2"#,
        ],
    },
    Format {
        name: "Spring Boot",
        frame: "2025-03-14T<clock>.<ms>Z <>",
        usual: &[
            " INFO 1 --- [nio-8080-exec-<small>] c.e.orders.OrderService : Created order <uuid> for <user>",
            "DEBUG 1 --- [nio-8080-exec-<small>] org.hibernate.SQL : select * from <noun> where id=?",
            " INFO 1 --- [scheduling-1] c.e.orders.Sweeper : Swept <n> carts",
            "ERROR 1 --- [nio-8080-exec-<small>] c.e.orders.Api : Request failed\n\
             java.lang.IllegalStateException: cart <n> is closed\n\
             \tat com.example.Cart.add(Cart.java:88)\n\
             \tat com.example.Api.post(Api.java:31)\n\
             \tat java.base/java.lang.Thread.run(Thread.java:1583)",
        ],
        rare: &[
            " INFO 1 --- [housekeeper] com.zaxxer.hikari.HikariPool : Thread starvation or clock leap detected",
            " INFO 1 --- [scheduling-1] c.e.orders.Flags : Checkout is now read only",
            "ERROR 1 --- [nio-8080-exec-<small>] c.e.orders.Api : Request failed\n\
             org.springframework.dao.DataAccessException: could not save\n\
             \tat com.example.Store.save(Store.java:12)\n\
             Caused by: java.io.IOException: Disk quota exceeded",
        ],
    },
    Format {
        name: "PostgreSQL",
        frame: "2025-03-14 <clock>.<ms> UTC [<n>] <>",
        usual: &[
            "LOG:  duration: <small>.<ms> ms  statement: SELECT * FROM <noun> WHERE owner = '<name>'",
            "LOG:  connection authorized: user=<user> database=app",
            "LOG:  checkpoint complete: wrote <n> buffers (0.<small>%)",
            "ERROR:  duplicate key value violates unique constraint \"<noun>_pkey\"",
        ],
        rare: &[
            "LOG:  duration: <small>.<ms> ms  statement: DROP TABLE <noun>",
            "LOG:  received promote request",
            "LOG:  process <n> still waiting for ShareLock on transaction <n>",
            "FATAL:  sorry, too many clients already",
        ],
    },
    Format {
        name: "Redis",
        frame: "1:M 14 Mar 2025 <clock>.<ms> <>",
        usual: &[
            "* <n> changes in 60 seconds. Saving...",
            "* Background saving started by pid <n>",
            "* Background saving terminated with success",
        ],
        rare: &[
            "# Background saving terminated by signal 9",
            "* Replica <ip>:6379 asks for synchronization",
            "# User requested shutdown...",
        ],
    },
    Format {
        name: "klog",
        frame: "<>",
        usual: &[
            r#"I0314 <clock>.<ms>000       1 sync.go:<small>] "Synced pod" pod="<noun>/<name>-<hex>""#,
            r#"I0314 <clock>.<ms>000       1 watch.go:<small>] Watch of <noun> closed after <n> items"#,
            r#"W0314 <clock>.<ms>000       1 client.go:<small>] Throttled for <small>ms"#,
        ],
        rare: &[
            r#"I0314 <clock>.<ms>000       1 evict.go:40] "Evicting pod" pod="<noun>/<name>-<hex>""#,
            r#"E0314 <clock>.<ms>000       1 lease.go:77] Leader election is over"#,
            r#"I0314 <clock>.<ms>000       1 node.go:12] Node became NotReady"#,
        ],
    },
    Format {
        name: "Python logging",
        frame: "2025-03-14 <clock>,<ms> <>",
        usual: &[
            "INFO celery.worker: Task <noun>.refresh[<uuid>] succeeded in 0.<ms>s",
            "INFO app.shop: <user> put <noun> in the basket of <name>",
            "ERROR app.sync: sync stopped\n\
             Traceback (most recent call last):\n  \
             File \"/app/sync.py\", line 9, in run\n    \
             pull()\n\
             TimeoutError: no answer from <ip>",
        ],
        rare: &[
            "INFO celery.worker: Task <noun>.refresh[<uuid>] revoked in 0.<ms>s",
            "INFO app.shop: price list is empty, using yesterday's",
            "ERROR app.sync: sync stopped\n\
             Traceback (most recent call last):\n  \
             File \"/app/sync.py\", line 9, in run\n    \
             pull()\n\
             ZeroDivisionError: division by zero",
        ],
    },
    Format {
        name: "Gin, in colour",
        frame: "[GIN] 2025/03/14 - <clock> <>",
        usual: &[
            "|\x1b[97;42m 200 \x1b[0m| <small>.<ms>ms | <ip> |\x1b[97;44m GET \x1b[0m \"/<noun>/<uuid>\"",
            "|\x1b[97;42m 201 \x1b[0m| <small>.<ms>ms | <ip> |\x1b[97;46m POST \x1b[0m \"/<noun>\"",
        ],
        rare: &[
            "| 200 | 31.<ms>s | <ip> | GET \"/<noun>/<uuid>\"",
            "| 413 | <small>.<ms>ms | <ip> | POST \"/<noun>\"",
            "| 500 | <small>.<ms>ms | <ip> | POST \"/<noun>\"",
        ],
    },
    Format {
        name: "HAProxy",
        frame: "<ip>:<n> [14/Mar/2025:<clock>.<ms>] <>",
        usual: &[
            r#"web app/app<small> 0/0/1/<small>/<small> 200 <n> - - ---- 3/3/0/0/0 0/0 "GET /u/<name> HTTP/1.1""#,
            r#"web app/app<small> 0/0/1/<small>/<small> 401 <n> - - ---- 3/3/0/0/0 0/0 "GET /me HTTP/1.1""#,
        ],
        rare: &[
            r#"web app/NOSRV 0/-1/-1/-1/0 503 217 - - SC-- 3/3/0/0/0 0/0 "GET /u/<name> HTTP/1.1""#,
            r#"web backup/spare 0/0/1/2/3 200 <n> - - ---- 3/3/0/0/0 0/0 "GET /u/<name> HTTP/1.1""#,
            "web/1: SSL handshake failure",
        ],
    },
    Format {
        name: "progress bars",
        frame: "<>",
        usual: &[
            "epoch <small>:  10%|█         | <n>it\repoch <small>:  60%|██████    | <n>it",
            "step <n> loss 0.<ms> accuracy 0.<ms>",
        ],
        rare: &[
            "step <n> loss nan accuracy 0.<ms>",
            "falling back to the CPU",
            "检查点目录已满",
        ],
    },
];

impl Format {
    fn sample(&self, dice: &mut Rng) -> Sample {
        let mut lines = Vec::new();
        let mut planted = Vec::new();
        let stretch = LINES / self.rare.len();
        for rare in self.rare {
            let place = dice.below(stretch);
            for at in 0..stretch {
                let count = self.usual.len();
                let usual = self.usual[dice.below(count).min(dice.below(count))];
                let pattern = if at == place { rare } else { usual };
                let entry = dice.fill(&self.frame.replace("<>", pattern));
                lines.extend(entry.split('\n').map(str::to_owned));
                if at == place {
                    planted.extend(lines.last().cloned());
                }
            }
        }
        Sample {
            format: self.name,
            lines,
            planted,
        }
    }
}

pub struct Rng {
    state: u64,
    millis: usize,
}

impl Rng {
    pub fn new(seed: u64) -> Self {
        Self {
            state: seed,
            millis: 0,
        }
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.state = self
            .state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.state >> 33) as usize % bound
    }

    pub fn pick(&mut self, choices: &str) -> String {
        let choices: Vec<&str> = choices.split('|').collect();
        choices[self.below(choices.len())].to_owned()
    }

    fn text(&mut self, alphabet: &[u8], len: usize) -> String {
        (0..len)
            .map(|_| char::from(alphabet[self.below(alphabet.len())]))
            .collect()
    }

    pub fn fill(&mut self, pattern: &str) -> String {
        self.millis += self.below(900);
        let mut text = String::new();
        let mut rest = pattern;
        while let Some((before, after)) = rest.split_once('<') {
            let (name, after) = after.split_once('>').expect("a closed placeholder");
            text += before;
            text += &self.value(name);
            rest = after;
        }
        text + rest
    }

    fn value(&mut self, name: &str) -> String {
        const HEX: &[u8] = b"0123456789abcdef";
        let seconds = self.millis / 1000;
        match name {
            "clock" => format!(
                "{:02}:{:02}:{:02}",
                seconds / 3600,
                seconds / 60 % 60,
                seconds % 60
            ),
            "ms" => format!("{:03}", self.below(1000)),
            "n" => (1 + self.below(60_000)).to_string(),
            "small" => (1 + self.below(90)).to_string(),
            "ip" => format!(
                "10.{}.{}.{}",
                self.below(9),
                self.below(256),
                self.below(256)
            ),
            "hex" => self.text(HEX, 10),
            "uuid" => [8, 4, 4, 4, 12].map(|len| self.text(HEX, len)).join("-"),
            "name" => {
                let len = 5 + self.below(5);
                self.text(b"abcdefghijklmnopqrstuvwxyz", len)
            }
            "user" => self.pick("amara|bjorn|chen|dmitri|esi|farid|greta|hiro|ines|jomo"),
            "noun" => self.pick("orders|invoices|users|reports|photos|coupons|parcels"),
            "agent" => self.pick(
                "Mozilla/5.0 (Windows NT 10.0; rv:128.0) Gecko/20100101 Firefox/128.0|\
                 okhttp/4.12.0|python-requests/2.32.3|Go-http-client/1.1",
            ),
            _ => panic!("no placeholder is named {name}"),
        }
    }
}
