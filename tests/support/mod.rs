//! The harness of the engine tests and the benchmarks: real engines, the real binary, real clients.
//!
//! ```ignore
//! let case = Lab::shared().case();
//! let web = case.container("web", "", "sleep 600");
//!
//! case.bash(&format!("docker stop -t1 {web}")).assert_status(0);
//!
//! let answer = case.mcp().bash_answering(&format!("docker rm {web}"), |_| yes());
//! assert!(answer.questions[0].message.contains(&web));
//! assert!(!case.exists("container", &web));
//! ```
//!
//! | Variable | Meaning |
//! |---|---|
//! | `DTOOL_LAB_DOCKER` | A directory made by `tests/lab/newer-docker`, whose engine and plugins to use |
//! | `DTOOL_LAB_AT_HAND` | If set, the shared engine is the one that `docker ps` reaches, such as Podman |
//! | `DTOOL_LAB_BINARY` | The dtool to drive, instead of the one cargo built |
//! | `DTOOL_LAB_BUSYBOX` | A static busybox to make the test image from |

// Each test and bench target uses only a part of this module.
#![allow(dead_code, unused_imports)]

mod api;
pub mod busy_logs;
mod case;
pub mod day;
mod desktop;
pub mod incidents;
mod lab;
pub mod log_samples;
pub mod loghub;
mod mcp;
pub mod plants;
mod process;
pub mod proxy;
mod registry;
pub mod savings;
mod session;
mod ssh;
mod terminal;
pub mod tokens;
pub mod tools;
mod user;

pub use case::Case;
pub use desktop::Desktop;
pub use lab::{BUSYBOX, Lab, real};
pub use mcp::{Answer, Mcp, Question, accept, decline, yes};
pub use process::{Background, Reply, Run, TIMEOUT, signal, wait_until};
pub use registry::Registry;
pub use session::{AgentSession, engine_state, worktrees};
pub use ssh::SshHosts;
pub use terminal::Terminal;
pub use user::OrdinaryUser;
