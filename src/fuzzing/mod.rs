//! The fuzz targets. Each is a property that must hold for any input, with *seed* inputs for the
//! fuzzer to start from. `fuzz/run` runs them.
//!
//! They are in this crate so that they can reach its private parsers, and so that the ordinary tests
//! compile each one and run it on its seeds. They are not part of a release build.

pub mod bash;
mod cases;
pub mod digest;
pub mod env_file;
pub mod line;
pub mod long;
pub mod mask;
pub mod nested;
pub mod policy;
mod posix;
pub mod script;
pub mod sql;
pub mod tar;

use std::fs;
use std::path::{Path, PathBuf};

pub struct FuzzTarget {
    /// The name of its module, and of its file in `fuzz/fuzz_targets`.
    name: &'static str,
    /// Panics if the property does not hold for the input.
    pub check: fn(&[u8]),
    seeds: fn() -> Vec<Vec<u8>>,
}

impl FuzzTarget {
    /// Writes the seeds to the directory that `cargo fuzz` takes its corpus from.
    pub fn write_seeds(&self) {
        let corpus = repository_path("fuzz/corpus").join(self.name);
        fs::create_dir_all(&corpus).unwrap();
        for (index, seed) in (self.seeds)().iter().enumerate() {
            fs::write(corpus.join(format!("seed-{index}")), seed).unwrap();
        }
    }
}

/// Resolves a path that is relative to the root of the repository.
fn repository_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Trying all of them would take too long in a build without optimization.
    const MAX_SEEDS_PER_TARGET: usize = 50;
    const TARGETS: [FuzzTarget; 11] = [
        bash::TARGET,
        digest::TARGET,
        env_file::TARGET,
        line::TARGET,
        long::TARGET,
        mask::TARGET,
        nested::TARGET,
        policy::TARGET,
        script::TARGET,
        sql::TARGET,
        tar::TARGET,
    ];

    #[test]
    fn each_property_holds_for_its_seeds() {
        for target in TARGETS {
            let seeds = (target.seeds)();
            assert!(seeds.len() > 1, "{} has lost its seeds", target.name);
            let step = seeds.len().div_ceil(MAX_SEEDS_PER_TARGET);
            for seed in seeds.into_iter().step_by(step) {
                let outcome = std::panic::catch_unwind(|| (target.check)(&seed));
                assert!(outcome.is_ok(), "{}: {}", target.name, seed.escape_ascii());
            }
        }
    }

    /// The tests do not build the `fuzz` crate, so its files must contain nothing that could go stale.
    #[test]
    fn the_fuzz_crate_only_names_these_targets() {
        let read = |path: &str| fs::read_to_string(repository_path(path)).unwrap();
        let manifest: toml::Table = read("fuzz/Cargo.toml").parse().unwrap();
        let binaries = manifest["bin"].as_array().unwrap();
        assert_eq!(binaries.len(), TARGETS.len());
        for (binary, FuzzTarget { name, .. }) in binaries.iter().zip(TARGETS) {
            assert_eq!(binary["name"].as_str(), Some(name));
            let source = read(&format!("fuzz/{}", binary["path"].as_str().unwrap()));
            let expected = format!(
                "#![no_main]\n\nuse dtool::fuzzing::{name}::TARGET;\n\n\
                 libfuzzer_sys::fuzz_target!(init: TARGET.write_seeds(), |data: &[u8]| (TARGET.check)(data));\n"
            );
            assert_eq!(source, expected);
        }
    }
}
