#![no_main]

use dtool::fuzzing::bash::TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.write_seeds(), |data: &[u8]| (TARGET.check)(data));
