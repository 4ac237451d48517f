//! Checks the committed header against the source. With `REWRITE_HEADER` set, rewrites it first.

use std::{env, fs};

const HEADER: &str = "../include/tslock.h";

#[test]
fn the_header_matches_the_source() {
    let config = cbindgen::Config::from_file("cbindgen.toml").unwrap();
    let bindings = cbindgen::Builder::new().with_config(config).with_src("src/lib.rs").generate();
    let mut generated = Vec::new();
    bindings.unwrap().write(&mut generated);
    if env::var_os("REWRITE_HEADER").is_some() {
        fs::write(HEADER, &generated).unwrap();
    }
    assert!(fs::read(HEADER).unwrap() == generated, "tslock.h is out of date: run `make header`");
}
