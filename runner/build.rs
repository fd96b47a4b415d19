//! Writes the memory map, from RUSHLIGHT_MEMORY: the addresses of the vector table, of code, of RAM and
//! of bulk memory, then the size of the last.

use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-env-changed=RUSHLIGHT_MEMORY");
    let map = env::var("RUSHLIGHT_MEMORY").expect("`rushlight run --on CORE` builds this firmware");
    let [vectors, code, ram, bulk, size] = map.split(' ').collect::<Vec<_>>()[..] else {
        panic!("bad memory map: {map}")
    };
    let script = format!(
        "MEMORY {{
            FLASH : ORIGIN = {vectors}, LENGTH = {code} - {vectors} + 2M
            RAM : ORIGIN = {ram}, LENGTH = 512K
            BULK : ORIGIN = {bulk}, LENGTH = {size}
        }}
        SECTIONS {{
            .weights : {{ *(.rodata.rushlight_weights) . = ALIGN(16); __bulk_start = .; }} > BULK
        }} INSERT BEFORE .text;
        _stext = {code};
        __bulk_origin = ORIGIN(BULK);
        __bulk_end = ORIGIN(BULK) + LENGTH(BULK);"
    );
    let directory = env::var("OUT_DIR").expect("Cargo sets it");
    fs::write(format!("{directory}/memory.x"), script).expect("cannot write the memory map");
    println!("cargo::rustc-link-search={directory}");
    println!("cargo::rustc-link-arg=-Tlink.x");
}
