//! The properties that the fuzzers check, with the inputs that they start from. `fuzz/run` runs them.
//!
//! They are kept in this crate to reach its private parsers, and so that the ordinary tests
//! compile each one and run it on its seeds. No release holds them.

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
    /// That of its module, and of its file in `fuzz/fuzz_targets`.
    name: &'static str,
    /// Panics if the property does not hold for the input.
    pub check: fn(&[u8]),
    seeds: fn() -> Vec<Vec<u8>>,
}

impl FuzzTarget {
    /// Puts the seeds in the directory that `cargo fuzz` takes its corpus from.
    pub fn write_seeds(&self) {
        let corpus = in_repository("fuzz/corpus").join(self.name);
        fs::create_dir_all(&corpus).unwrap();
        for (index, seed) in (self.seeds)().iter().enumerate() {
            fs::write(corpus.join(format!("seed-{index}")), seed).unwrap();
        }
    }
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of each target, at most. All would take long without optimization.
    const SEEDS_TRIED: usize = 50;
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
            let step = seeds.len().div_ceil(SEEDS_TRIED);
            for seed in seeds.into_iter().step_by(step) {
                let outcome = std::panic::catch_unwind(|| (target.check)(&seed));
                assert!(outcome.is_ok(), "{}: {}", target.name, seed.escape_ascii());
            }
        }
    }

    /// The tests do not build the `fuzz` crate, so its files may hold nothing that could go stale.
    #[test]
    fn the_fuzz_crate_only_names_these_targets() {
        let read = |path: &str| fs::read_to_string(in_repository(path)).unwrap();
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
