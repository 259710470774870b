//! The demo works, and the recipes of docs/sql.md give the right answers on its trace.

use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.on(Driver::REAL, the_demo_finds_its_outlines);
    suite.test(every_recipe_is_right_about_the_demo);
}

fn demo(driver: Driver) -> Run {
    Run::command(compile("demo/edges.c", "edges", &["-lOpenCL"])).on(driver)
}

fn the_demo_finds_its_outlines(driver: Driver) {
    let outcome = demo(driver).like_bare(Mode::Clprof);
    assert!(outcome.stdout.starts_with("frame 0: 1520 pixels"), "{}", outcome.stdout);
    let report = outcome.trace().report();
    for kernel in ["blur", "gradient", "threshold"] {
        assert_eq!(row_named(&report["kernels"], kernel)["timed"], 6);
    }
    assert_eq!((&report["leaks"], &report["warnings"]), (&json!([]), &json!([])));
}

/// On the mock a kernel takes 1 ms here, and a frame of 16 MiB travels for 1,678,721 ns.
fn every_recipe_is_right_about_the_demo() {
    let trace = demo(Driver::Mock).env("MOCK_KERNEL_NS", "1000000").clprof().trace();
    let page = std::fs::read_to_string(repository("docs/sql.md")).unwrap();
    for section in page.split("\n## ").skip(1) {
        let title = section.lines().next().unwrap();
        let sql = section.split("```sql\n").nth(1).unwrap().split("```").next().unwrap();
        let rows = trace.rows(sql);
        let column = |index: usize| -> Value {
            rows.as_array().unwrap().iter().map(|row| row[index].clone()).collect()
        };
        let (found, expected) = match title {
            "Time in each kernel" => (
                rows,
                json!([
                    ["blur", 6, 6.0, 1000.0],
                    ["gradient", 6, 6.0, 1000.0],
                    ["threshold", 6, 6.0, 1000.0]
                ]),
            ),
            "Kernels by launch shape" => {
                (rows[0].clone(), json!(["blur", "1984x1984x1", null, 6, 1000.0]))
            }
            "Bandwidth by direction" => (
                rows,
                json!([["device_to_host", 6, 96.0, 9.99], ["host_to_device", 6, 96.0, 9.99]]),
            ),
            "Time in each call" => {
                (json!([rows[0][0], rows[0][1]]), json!(["clEnqueueReadBuffer", 6]))
            }
            "From call to start" => (column(1), json!([6, 6, 6, 6, 6])),
            "What waited for what" => {
                (rows, json!([["blur", "write_buffer", 6], ["read_buffer", "threshold", 6]]))
            }
            "Time on each queue" => (
                rows,
                json!([
                    ["Device 0: Mock device 0.0", "Queue 0: transfers", 12, 20.145],
                    ["Device 0: Mock device 0.0", "Queue 1: compute", 18, 18.0]
                ]),
            ),
            "The longest gaps on a queue" => (
                json!([column(0).as_array().unwrap().len(), rows[0][3].as_f64() > Some(0.0)]),
                json!([10, true]),
            ),
            "The longest idle gaps, with their cause" => (
                json!([rows[0][0], rows[0][1]]),
                json!(["Device 0: Mock device 0.0", "host busy elsewhere"]),
            ),
            "The source of a kernel" => {
                (json!(rows[0][0].as_str().unwrap().contains("kernel void blur(")), json!(true))
            }
            "What went wrong" => (
                troubles(sql),
                json!([
                    ["opencl.failed", "fails", "CL_OUT_OF_RESOURCES", 1],
                    ["opencl.unfinished", "hangs", null, 1]
                ]),
            ),
            _ => panic!("the recipe \"{title}\" has no test"),
        };
        assert_eq!(numbers_as_floats(found), numbers_as_floats(expected), "{title}");
    }
}

fn troubles(sql: &str) -> Value {
    Run::program("named_kernels", Driver::Mock)
        .args(["fails", "fine", "hangs"])
        .layer()
        .trace()
        .rows(sql)
}

/// JSON does not tell 6.0 from 6.
fn numbers_as_floats(value: Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(items) => items.into_iter().map(numbers_as_floats).collect(),
        other => other,
    }
}
