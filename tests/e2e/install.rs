//! The cache, `clprof layer`, what a trace gives away, completions and the man page.
//! `packaging/check` tries the packages.

use crate::harness::*;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub fn tests(suite: &mut Suite) {
    suite.test(the_cache_is_private_and_mends_itself);
    suite.test(a_cache_that_others_can_write_is_refused);
    suite.test(an_unusable_home_is_passed_over);
    suite.test(a_bad_layer_is_refused_before_the_program_starts);
    suite.test(the_manifest_comes_and_goes);
    suite.test(an_installed_layer_records_once);
    suite.cases(Mode::TRACED, sources_and_the_command_line_can_be_left_out);
    suite.test(completions_and_man_pages_know_the_options);
}

fn unpack(cache: &Path) -> Run {
    Run::clprof_command(["layer", "path", "--forwarder"]).env("CLPROF_CACHE_DIR", cache)
}

fn printed_path(run: &Run) -> PathBuf {
    run.bare().stdout.trim_end().into()
}

#[track_caller]
fn assert_refused(outcome: Outcome, reason: &str) {
    assert_eq!((outcome.status.code(), &*outcome.stdout), (Some(2), ""));
    assert!(outcome.stderr.contains(reason), "{}", outcome.stderr);
}

fn the_cache_is_private_and_mends_itself() {
    let cache = scratch().join("cache");
    let library = printed_path(&unpack(&cache));
    for path in library.ancestors().take(3) {
        assert_eq!(path.metadata().unwrap().mode() & 0o077, 0, "{path:?}");
    }
    let whole = fs::read(&library).unwrap();
    fs::write(&library, &whole[..100]).unwrap();
    assert_eq!(printed_path(&unpack(&cache)), library);
    assert!(fs::read(&library).unwrap() == whole);
}

fn a_cache_that_others_can_write_is_refused() {
    // The library, its version's folder, the cache, and the folder that holds that.
    for level in 0..4 {
        let cache = scratch().join("cache");
        let library = printed_path(&unpack(&cache));
        let opened = library.ancestors().nth(level).unwrap();
        fs::set_permissions(opened, Permissions::from_mode(0o777)).unwrap();
        let run = Run::command("echo").arg("ran").env("CLPROF_CACHE_DIR", &cache);
        assert_refused(run.attempt(Mode::Clprof), "other users can write");
    }
}

fn an_unusable_home_is_passed_over() {
    let (folder, run) = (scratch(), Run::clprof_command(["layer", "path", "--forwarder"]));
    fs::write(folder.join("file"), "").unwrap();
    for home in ["file", "with space"] {
        let run = run.clone().env("XDG_CACHE_HOME", folder.join(home)).env("TMPDIR", &folder);
        let cache = printed_path(&run).ancestors().nth(2).unwrap().to_owned();
        assert_eq!(cache.parent().unwrap(), folder.canonicalize().unwrap());
    }
}

fn a_bad_layer_is_refused_before_the_program_starts() {
    for (layer, reason) in [("LICENSE", "not a shared library"), ("missing.so", "cannot read")] {
        let run = Run::command("echo").arg("ran").env("CLPROF_LAYER", repository(layer));
        assert_refused(run.attempt(Mode::Clprof), reason);
    }
}

fn layer(action: &str, folder: &Path) -> Run {
    Run::clprof_command(["layer", action]).env("OPENCL_LAYER_PATH", folder)
}

fn the_manifest_comes_and_goes() {
    let folder = scratch();
    fs::write(folder.join("other.lay"), "libother.so\n").unwrap();
    let said = layer("install", &folder).env("LD_LIBRARY_PATH", cuda_loader()).bare().stderr;
    assert!(said.contains("too old to read .lay files"), "{said}");
    let library = fs::read_to_string(folder.join("clprof.lay")).unwrap();
    assert_eq!(Path::new(library.trim_end()).metadata().unwrap().mode() & 0o777, 0o644);

    assert!(layer("uninstall", &folder).bare().stderr.contains("removed"));
    assert!(layer("uninstall", &folder).bare().stderr.contains("not installed"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

/// The loader in PyOpenCL's wheel is new enough to read `.lay` files.
fn an_installed_layer_records_once() {
    let mut bundled = fs::read_dir(need_wheel("pyopencl/.libs")).unwrap().map(|it| it.unwrap());
    let loader = bundled.find(|file| file.file_name().to_string_lossy().starts_with("libOpenCL"));
    let folder = scratch();
    layer("install", &folder).bare();
    let run = Run::program("attach_opens", Driver::Mock).arg(loader.unwrap().path());
    let run = run.env("OPENCL_LAYER_PATH", &folder);
    for outcome in [run.bare(), run.clprof()] {
        assert_eq!(row_named(&outcome.report()["calls"], "clGetPlatformIDs")["count"], 1);
    }
}

fn sources_and_the_command_line_can_be_left_out(mode: Mode) {
    let secrets_in = |run: &Run| {
        let trace = fs::read(run.attempt(mode).success().trace_path()).unwrap();
        ["get_global_id", "password"].map(|text| String::from_utf8_lossy(&trace).contains(text))
    };
    let run = Run::program("launches", Driver::Mock).args(["1", "password"]).switch("call-args");
    assert_eq!(secrets_in(&run), [true, true]);
    let run = run.option("domains", "api,kernels,transfers,sync,memory,user");
    assert_eq!(secrets_in(&run.switch("hide-command-line")), [false, false]);
}

fn completions_and_man_pages_know_the_options() {
    for shell in ["bash", "zsh", "Fish"] {
        assert!(
            Run::clprof_command(["completions", shell]).bare().stdout.contains("exclude-kernels")
        );
    }
    assert!(Run::clprof_command(["man"]).bare().stdout.contains(".TH clprof 1"));
    let folder = Run::clprof_command(["man", "--dir", "man1"]).bare().folder;
    let page = fs::read_to_string(folder.join("man1/clprof-run.1")).unwrap();
    assert!(page.contains(r"exclude\-kernels"));
}
