//! Link settings of the layer.

fn main() {
    // The Khronos loader unloads its layers, while our threads and exit handlers live on.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
