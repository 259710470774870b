//! The annotation bindings. One program, written in each language, must give one picture.

use crate::harness::*;
use std::process::Command;

pub fn tests(suite: &mut Suite) {
    suite.on(Driver::ALL, c_is_annotated);
    suite.cases(&["c++", "cuda", "rust", "pyopencl", "pyopencl_wheel"], each_binding_is_annotated);
    suite.test(python_ranges_survive_exceptions_and_coroutines);
    suite.test(the_header_can_be_compiled_away);
}

fn c_is_annotated(driver: Driver) {
    assert_annotated(&Run::program("annotated", driver).like_bare(Mode::Layer));
}

fn each_binding_is_annotated(binding: &str) {
    let script = repository("tests/programs/annotated.py");
    let run = match binding {
        "c++" => {
            Run::command(compile("tests/programs/annotated.cpp", "annotated++", &["-lOpenCL"]))
        }
        "cuda" => Run::command(program_path("annotated")).env("LD_LIBRARY_PATH", cuda_loader()),
        "rust" => Run::command(rust_example()),
        "pyopencl" => python(need_python("pyopencl"), &[]).arg(script),
        _ => python("python3", &[need_wheel("pyopencl").parent().unwrap()]).arg(script),
    };
    let run = run.env("OCL_ICD_VENDORS", Driver::Pocl.vendors().join(""));
    assert_annotated(&run.like_bare(Mode::Clprof));
}

fn python(executable: &str, folders: &[&std::path::Path]) -> Run {
    let bindings = repository("bindings/python");
    let path = std::env::join_paths([&[&*bindings], folders].concat()).unwrap();
    Run::command(executable).arg("-B").env("PYTHONPATH", path)
}

fn rust_example() -> std::path::PathBuf {
    let target = clprof_path().ancestors().nth(2).unwrap().to_owned();
    let mut cargo = Command::new(need_tool("cargo"));
    cargo.args(["build", "--quiet", "--package", "clprof-annotate", "--example", "annotated"]);
    let status = cargo.arg("--target-dir").arg(&target).current_dir(repository("")).status();
    assert!(status.unwrap().success());
    target.join("debug/examples/annotated")
}

#[track_caller]
fn assert_annotated(outcome: &Outcome) {
    assert_eq!(outcome.numbers("flushed"), [1]);
    let trace = outcome.trace();
    let user = "from slice s join track t on t.id = track_id where category = 'opencl.user'";
    assert_eq!(
        trace.rows(&format!(
            "select s.name, depth, dur > 0 {user} and $commands is null order by ts"
        )),
        json!([
            ["before OpenCL", 0, 0],
            ["job", 0, 1],
            ["outer", 0, 1],
            ["step", 1, 1],
            ["step", 1, 1],
            ["step", 1, 1]
        ])
    );
    // Each span on the queue runs from its first kernel's start to its last one's end.
    let kernels = "from slice k where k.category = 'opencl.kernel' and k.ts >= s.ts \
                   and k.ts + k.dur <= s.ts + s.dur";
    let spans = format!(
        "select s.name, $commands, (select count(*) {kernels}), \
         (select max(k.ts + k.dur) - min(k.ts) {kernels}) = s.dur, \
         (select sum(k.dur) {kernels}) = $busy_ns {user} and $commands > 0 order by s.name"
    );
    let (seven, two) = (|name| json!([name, 7, 7, 1, 1]), json!(["step", 2, 2, 1, 1]));
    assert_eq!(trace.rows(&spans), json!([seven("job"), seven("outer"), two, two, two]));
    assert!(trace.int("select count(*) from track where name = 'Queue 0: compute'") > 0);
    assert_eq!(
        trace.count("category = 'opencl.objects' and name = 'name' and $name = 'counts'"),
        1
    );
    assert_eq!(trace.count("category = 'opencl.kernel'"), 8, "five launches were paused");

    let report = outcome.report();
    let busy = trace.int("select sum($busy_ns) from slice where name = 'step'");
    let step = row_named(&report["ranges"], "step");
    assert_eq!([&step["count"], &step["commands"], &step["device_ns"]], [3, 6, busy]);
}

fn python_ranges_survive_exceptions_and_coroutines() {
    let script = "
import asyncio, contextlib, clprof

@clprof.range('task')
async def task(seconds):
    await asyncio.sleep(seconds)
    return seconds

async def both():
    return await asyncio.gather(task(0.01), task(0.05))

with contextlib.suppress(KeyError), clprof.range('raises \\udc80 é'):
    raise KeyError
print(asyncio.run(both()), task.__name__)
clprof.mark('end')
";
    let run = python(need_python("asyncio"), &[]).args(["-c", script]).on(Driver::Mock);
    let trace = run.like_bare(Mode::Layer).trace();
    let sql = "select name, dur >= 0 from slice where category = 'opencl.user' order by ts";
    assert_eq!(
        trace.rows(sql),
        json!([["raises \\udc80 é", 1], ["task", 1], ["task", 1], ["end", 1]])
    );
    assert_eq!(trace.count("category = 'opencl.user' and name = 'end' and depth = 0"), 1);
}

fn the_header_can_be_compiled_away() {
    let program =
        compile("tests/programs/annotated.c", "unannotated", &["-DCLPROF_DISABLE", "-lOpenCL"]);
    let report = Run::command(program).on(Driver::Mock).layer().report();
    assert_eq!(row_named(&report["kernels"], "inc")["count"], 13);
    assert_eq!(report["ranges"], json!([]));
}
