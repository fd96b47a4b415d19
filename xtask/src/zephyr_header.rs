//! Holds the committed C header to the Rust code that it is generated from.

use std::path::Path;

#[test]
fn the_c_header_is_current() {
    let module = Path::new(env!("CARGO_MANIFEST_DIR")).join("../zephyr");
    let config = cbindgen::Config::from_file(module.join("rust/cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(module.join("rust/src/c_api/mod.rs"));
    let mut header = Vec::new();
    builder.generate().unwrap().write(&mut header);
    expect_test::expect_file![module.join("include/rushlight/rushlight.h")]
        .assert_eq(&String::from_utf8(header).unwrap());
}
