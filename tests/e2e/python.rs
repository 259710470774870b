//! Profiling from inside Python: blocks, notebooks and pytest.

use crate::harness::*;
use std::env;
use std::path::{Path, PathBuf};

pub fn tests(suite: &mut Suite) {
    let loaders = ["debian", "wheel", "cuda", "cuda_imported"];
    suite.cases(&loaders, blocks_hold_their_own_commands_with_any_loader);
    suite.cases(Mode::TRACED, blocks_join_a_recording_that_is_under_way);
    suite.cases(&["debian", "wheel", "cuda"], enabling_too_late_says_so);
    suite.test(an_import_loads_nothing_and_enabling_starts_no_driver);
    suite.test(many_blocks_leave_nothing_behind);
    suite.test(a_block_that_goes_wrong_says_why_and_the_next_one_works);
    suite.cases(&["debian", "wheel"], all_memory_takes_a_name_and_a_flush_writes_the_rows);
    suite.test(a_jupyter_kernel_shows_the_report_in_the_cell);
    suite.cases(&[Mode::Bare, Mode::Clprof], pytest_gives_each_test_its_time_and_leaks);
    suite.test(pytest_fails_a_test_that_is_slower_than_its_baseline);
}

fn script(name: &str) -> PathBuf {
    repository("tests/programs/python").join(name)
}

/// Python with our package and command, and with PyOpenCL on this loader.
fn python(loader: &str, driver: Driver) -> Run {
    let mut folders = vec![repository("bindings/python"), script("")];
    let run = match loader {
        "debian" => Run::command(need_python("pyopencl")),
        "cuda" | "cuda_imported" => {
            Run::command(need_python("pyopencl")).env("LD_LIBRARY_PATH", cuda_loader())
        }
        _ => {
            let parent = |wheel| need_wheel(wheel).parent().unwrap().to_owned();
            folders.push(parent("pyopencl"));
            folders.extend((loader == "notebook").then(|| parent("notebook/nbclient")));
            Run::command("python3")
        }
    };
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = clprof_path().parent().map(Path::to_owned).into_iter();
    run.env("PYTHONPATH", env::join_paths(folders).unwrap())
        .env("MOCK_ARGUMENTS", "1")
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .env("PATH", env::join_paths(path.chain(env::split_paths(&inherited))).unwrap())
        // CUDA's loader needs the slash at the end.
        .env("OCL_ICD_VENDORS", driver.vendors().join(""))
        .env("TMPDIR", scratch())
        .timeout(600)
}

#[track_caller]
fn assert_blocks(outcome: &Outcome) {
    let expected = json!({
        "first": ["timed", "timed", "timed", "timed", "timed"],
        "calls": vec!["clEnqueueNDRangeKernel"; 5],
        "allocations": [4096],
        "kernels": { "inc": 5 },
        "buffers": ["counts"],
        "warnings": [],
        "is_in_text": true,
        "nested": [7, 2, 0],
        "blocked": [true, 0],
        "result": 115,
    });
    assert_eq!(outcome.json()["seen"], expected);
}

fn blocks_hold_their_own_commands_with_any_loader(loader: &str) {
    let run = python(loader, Driver::Pocl).arg(script("blocks.py")).args(loader.split('_'));
    let outcome = run.arg("alone").bare();
    assert_blocks(&outcome);
    assert_eq!((outcome.messages(), outcome.trace_paths()), (vec![], vec![]));
    let loaders = outcome.json()["loaders"].to_string();
    assert_eq!(loaders.contains("pyopencl"), loader == "wheel", "{loaders}");
    assert_eq!(loaders.contains("cuda_opencl"), loader.starts_with("cuda"), "{loaders}");
    let saved = Trace::open(outcome.folder.join("first.saved"));
    assert_eq!(saved.count("category = 'opencl.kernel'"), 5);
    let block_ns = "select max(ts + dur) - min(ts) from slice \
                    where name like 'clprof.profile() %' or name = 'inc' and category = 'opencl.kernel'";
    assert_eq!(saved.report()["devices"][0]["wall_ns"], saved.int(block_ns));
}

fn blocks_join_a_recording_that_is_under_way(mode: Mode) {
    let outcome = python("debian", Driver::Pocl).arg(script("blocks.py")).attempt(mode).success();
    assert_blocks(&outcome);
    assert_eq!(row_named(&outcome.report()["kernels"], "inc")["count"], 115);
    let saved = Trace::open(outcome.folder.join("first.saved"));
    assert_eq!(
        saved.int("select $commands from slice where name like 'block 1 %' and $commands"),
        5
    );
}

fn enabling_too_late_says_so(loader: &str) {
    let program = "
import clprof, pyopencl
pyopencl.get_platforms()
for late in clprof.enable, clprof.profile().__enter__:
    try:
        late()
    except clprof.Error as error:
        print(error)
";
    let printed = python(loader, Driver::Pocl).args(["-c", program]).bare().stdout;
    assert_eq!(printed.matches("it is too late to enable clprof").count(), 2, "{printed}");
}

fn an_import_loads_nothing_and_enabling_starts_no_driver() {
    let program = "
import os, subprocess
before = dict(os.environ)
import clprof
def loaded(): return [name for name in ('libOpenCL', 'mock', 'profiler_layer', 'forward') if name in open('/proc/self/maps').read()]
clprof.mark('nothing')
clprof.name_object(object(), 'nothing')
print(loaded(), clprof.flush(), os.environ == before)
clprof.enable(call_args=True)
print(loaded())
os.environ['MOCK_DEVICES'] = '3'
with clprof.profile(calls='clGetDeviceIDs') as p:
    import pyopencl
    print(len(pyopencl.get_platforms()[0].get_devices()))
print({row['name'] for row in p.calls() if 'device_type' in row['arguments']})
subprocess.run([os.environ['CHILD'], '2'], stdout=subprocess.DEVNULL, check=True)
subprocess.run(['clprof', 'run', '-q', os.environ['CHILD'], '7'], stdout=subprocess.DEVNULL, check=True)
";
    let run = python("debian", Driver::Mock).env("CHILD", program_path("launches"));
    let outcome = run.args(["-W", "error", "-c", program]).bare();
    assert_eq!(outcome.stdout, "[] False True\n['forward']\n3\n{'clGetDeviceIDs'}\n");
    // The first child was on standby, and the second was recorded as it asked to be.
    assert_eq!(row_named(&outcome.report()["kernels"], "inc")["count"], 7);
}

fn many_blocks_leave_nothing_behind() {
    let seen = python("debian", Driver::Mock).arg(script("many_blocks.py")).bare().json();
    assert_eq!(seen["before"], seen["after"]);
    assert_eq!([&seen["after"]["files"], &seen["forked"]], [0, 1]);
    assert!(seen["grown_kib"].as_i64().unwrap() < 1500, "{seen}");
}

fn a_block_that_goes_wrong_says_why_and_the_next_one_works() {
    let program = "
import clprof, warnings
clprof.enable()
from counter import Counter
counter = Counter()
warnings.filterwarnings('error', 'clprof')
def kill_recorder():
    clprof._profile._blocks.attachment._process.kill()
for work, options in [(kill_recorder, {}), (None, {'kernels': '('}), (None, {'summary_only': True}), (None, {})]:
    try:
        with clprof.profile(**options) as p:
            (work or counter.launch)()
        print(len(p.commands()))
    except (clprof.Error, UserWarning) as error:
        print(error)
";
    let printed = python("debian", Driver::Mock).args(["-c", program]).bare().stdout;
    let expected =
        ["the clprof command was killed by signal 9", "bad value '('", "clprof: there are no", "1"];
    let is_right = printed.lines().zip(expected).filter(|(line, start)| line.starts_with(start));
    assert_eq!(is_right.count(), expected.len(), "{printed}");
}

fn all_memory_takes_a_name_and_a_flush_writes_the_rows(loader: &str) {
    let run = python(loader, Driver::Pocl).arg(script("names.py")).arg(clprof_path());
    assert!(!run.bare().stderr.contains("clprof"));
    let outcome = run.option("output", "live.pftrace").option("flush-interval", "1000s").clprof();
    assert_eq!(outcome.numbers("rows"), [20]);
    assert_eq!(outcome.stderr.matches("clprof cannot name a").count(), 1, "{}", outcome.stderr);
    let export = Run::clprof_command(["export", "--what", "memory", "--format", "jsonl"]);
    let rows = export.arg(outcome.trace_path()).bare().stdout;
    let rows = rows.lines().map(|row| serde_json::from_str::<Value>(row).unwrap());
    let mut named: Vec<_> = rows.filter(|row| row["name"].is_string()).collect();
    named.sort_by_key(|row| row["id"].as_u64());
    let names = Value::from_iter(named.iter().map(|row| row["name"].clone()));
    let expected = [
        "array",
        "slice",
        "pooled",
        "pooled array",
        "svm",
        "svm array",
        "pooled svm",
        "inside svm",
    ];
    assert_eq!(names, json!(expected));
    // A pool rounds a size up.
    for (row, bytes) in named.iter().zip([1000, 2000, 4096, 8192, 3000, 5000, 16384, 6000]) {
        assert!((bytes..bytes * 5 / 4).contains(&row["bytes"].as_u64().unwrap()), "{row}");
    }
}

fn a_jupyter_kernel_shows_the_report_in_the_cell() {
    let home = scratch();
    let run = python("notebook", Driver::Pocl).arg(script("notebook.py"));
    let outcome = run.env("IPYTHONDIR", &home).env("JUPYTER_DATA_DIR", &home).bare();
    let cells = outcome.json();
    let shown = |cell: usize, output: usize, kind: &str| {
        cells[cell][output]["data"][kind].as_str().unwrap_or_else(|| panic!("{cells:#}")).to_owned()
    };
    let page = shown(2, 0, "text/html");
    assert!(page.starts_with("<iframe") && page.contains("in 3 kernel launches"), "{page}");
    assert!(
        page.contains("cell_3.py:3") && page.contains("cl.enqueue_barrier(counter.queue)"),
        "{page}"
    );
    assert_eq!([shown(2, 1, "text/plain"), shown(3, 0, "text/plain")], ["12", "(3, 3)"]);
    assert_eq!(
        Trace::open(outcome.folder.join("cell.saved")).count("category = 'opencl.kernel'"),
        3
    );
    assert!(shown(4, 0, "text/html").contains("in 2 kernel launches"));
    assert_eq!(cells[4][1]["ename"], "ZeroDivisionError");
    assert!(cells[5].to_string().contains("unexpected argument '--kernals'"), "{}", cells[5]);
}

fn pytest() -> Run {
    let run = python("notebook", Driver::Mock).env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1");
    let run = run.args(["-m", "pytest", "-p", "clprof.pytest_plugin", "-p", "no:cacheprovider"]);
    run.env("MOCK_KERNEL_NS", "1000000").arg("--rootdir").arg(script("")).arg(script("suite.py"))
}

fn pytest_gives_each_test_its_time_and_leaks(mode: Mode) {
    let outcome = pytest().args(["--clprof-fail-on-leak", "--junitxml=tests.xml"]).attempt(mode);
    let lines =
        outcome.stdout.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    let text = lines.collect::<Vec<_>>().join("\n");
    let table = "\
Device time Commands Leaked Test
10 ms 10 - suite.py::test_launches[a/b (.*]
3 ms 3 - suite.py::test_profiles_itself
0 ns 0 1.00 MiB in 1 suite.py::test_leaks
0 ns 0 2.00 KiB in 1 suite.py::test_fills_a_cache
=";
    assert!(text.contains(table) && text.contains("5 passed, 1 error"), "{text}{}", outcome.stderr);
    assert!(text.contains("'forgotten': 1.00 MiB"), "{text}");
    assert_eq!(text.contains("/python/counter.py:"), mode == Mode::Bare, "{text}");
    assert_eq!(outcome.status.code(), Some(1));
    let xml = std::fs::read_to_string(outcome.folder.join("tests.xml")).unwrap();
    assert!(xml.contains(r#"name="clprof_device_ns" value="10000000""#), "{xml}");
}

fn pytest_fails_a_test_that_is_slower_than_its_baseline() {
    let folder = scratch();
    let some = pytest().args(["-k", "launches or no_opencl"]);
    some.clone().arg("--clprof-save").arg(&folder).bare();
    assert_eq!(folder.read_dir().unwrap().count(), 1);
    let gated = some.arg("--clprof-baseline").arg(&folder);
    gated.clone().env("MOCK_KERNEL_NS", "1100000").bare();
    for (variable, value) in [("MOCK_KERNEL_NS", "2000000"), ("LAUNCHES", "20")] {
        let slower = gated.clone().env(variable, value).attempt(Mode::Bare);
        assert!(
            slower.stdout.contains("the test is slower than its baseline"),
            "{}",
            slower.stdout
        );
        assert_eq!(slower.status.code(), Some(1));
    }
}
