//! The cargo-fuzz target for the reader that `RUSHLIGHT_READER` names.
#![no_main]

use std::env;
use std::sync::LazyLock;

use rushlight_fuzz::Reader;

static READER: LazyLock<&Reader> =
    LazyLock::new(|| Reader::named(&env::var("RUSHLIGHT_READER").unwrap_or_default()));

// Making the seeds prepares the reader, which can take longer than an input may.
libfuzzer_sys::fuzz_target!(init: drop((READER.seeds)()), |input: &[u8]| {
    (READER.attempt)(input);
});
