//! Frames of a real binary, with more and more taken out of it.

use clprof_analysis::symbols::Symbols;
use clprof_format::schema::Frame;
use std::process::Command;

/// Prints where in the binary a function was called from.
const SOURCE: &str = r#"#include <stdio.h>
extern char __executable_start;
__attribute__((noinline)) void tell(void) { printf("%td", (char *)__builtin_return_address(0) - &__executable_start - 1); }
static inline __attribute__((always_inline)) void inner(void) { tell(); }
int main(void) { inner(); return 0; }
"#;

#[test]
fn a_frame_gets_what_its_binary_still_knows() {
    let folder = tempfile::tempdir().unwrap();
    let shell = |script: &str| {
        let output =
            Command::new("sh").args(["-ec", script]).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    std::fs::write(folder.path().join("app.c"), SOURCE).unwrap();
    let offset = shell("cc -O1 -g -fPIE -pie -Wl,--build-id=0xabcdef01 app.c -o full; ./full");
    shell(
        "objcopy --only-keep-debug full app.debug; objcopy --strip-debug full named
         objcopy --strip-all full stripped; objcopy --add-gnu-debuglink=app.debug stripped linked",
    );
    let resolve = |binary: &str, build_id: &str| {
        let frame = Frame {
            module: folder.path().join(binary).display().to_string(),
            build_id: Some(build_id.into()),
            offset: offset.parse().unwrap(),
            ..Frame::default()
        };
        let frames = Symbols::default().resolve(&[frame]);
        assert_eq!(Symbols::default().resolve(&frames), frames);
        assert!(frames.iter().flat_map(|frame| &frame.file).all(|file| file.ends_with("/app.c")));
        let show = |frame: &Frame| {
            format!("{}:{}", frame.function.as_deref().unwrap_or("?"), frame.line.unwrap_or(0))
        };
        frames.iter().map(show).collect::<Vec<_>>().join(" ")
    };
    let found =
        ["full", "linked", "named", "stripped", "gone"].map(|binary| resolve(binary, "abcdef01"));
    assert_eq!(found, ["inner:4 main:5", "inner:4 main:5", "main:0", "?:0", "?:0"]);
    assert_eq!(resolve("full", "12345678"), "?:0");
}
