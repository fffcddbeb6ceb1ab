#![no_main]

use dtool::fuzzing::script::TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.write_seeds(), |data: &[u8]| (TARGET.check)(data));
