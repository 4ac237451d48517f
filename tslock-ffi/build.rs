//! Link options for the shared library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is_apple = std::env::var("CARGO_CFG_TARGET_VENDOR").as_deref() == Ok("apple");
    if !is_apple && std::env::var_os("CARGO_CFG_UNIX").is_some() {
        // The ABI only grows, so this number does not follow the version.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libtslock.so.0");
        // Our threads run on after `dlclose`, so their code must stay mapped.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
