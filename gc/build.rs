//! Sets `cfg(ephemeron_asan)` under AddressSanitizer, since `cfg(sanitize)` is unstable.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_SANITIZE").is_ok_and(|list| list.split(',').any(|s| s == "address"))
    {
        println!("cargo::rustc-cfg=ephemeron_asan");
    }
}
