//! The layer fits every generation of loader, and beside other layers.

use crate::checks::*;
use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.test(exports_the_four_entry_points_and_links_no_opencl);
    let generations = [
        (149, "init+call"),
        (150, "init+call"),
        (150, "init_with_properties+call+deinit"),
        (149, "init_with_properties+call"),
        (150, "init+init+call"),
        (150, "init_with_properties+call+deinit+reload"),
        (150, "init_with_properties+call+deinit+reload+init_with_properties+call+deinit"),
        (66, "init+call"),
    ];
    suite.cases(&generations, every_function_is_a_slice_under_any_loader);
    suite.on_each(Driver::ALL, &["ours_first", "ours_last"], stacks_with_another_layer);
    suite.test(run_keeps_the_layers_of_the_user);
    suite.test(no_call_leaves_no_file);
}

fn exports_the_four_entry_points_and_links_no_opencl() {
    let read = |flag| {
        Run::command(need_tool("readelf")).args(["-W", flag]).arg(layer_path()).bare().stdout
    };
    let symbols = read("--dyn-syms");
    let global = symbols.lines().filter(|line| line.contains(" GLOBAL "));
    let (imported, exported): (Vec<_>, Vec<_>) = global.partition(|line| line.contains(" UND "));
    let mut exported: Vec<_> =
        exported.iter().map(|line| line.split_whitespace().nth(7).unwrap()).collect();
    exported.sort();
    assert_eq!(
        exported,
        ["clDeinitLayer", "clGetLayerInfo", "clInitLayer", "clInitLayerWithProperties"]
    );
    let is_opencl = |name: &str| {
        name.strip_prefix("cl").is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    assert!(!imported.iter().any(|line| line.split_whitespace().any(is_opencl)), "{symbols}");
    let dynamic = read("-d");
    assert!(!dynamic.contains("OpenCL") && dynamic.contains("NODELETE"), "{dynamic}");
}

/// The functions of the dispatch table, by Khronos's header.
fn slots() -> Vec<String> {
    let preprocess = [
        "-E",
        "-P",
        "-DCL_TARGET_OPENCL_VERSION=300",
        "-include",
        "CL/cl_icd.h",
        "-x",
        "c",
        "/dev/null",
    ];
    let header = Run::command("cc").args(preprocess).bare().stdout;
    let table =
        header.split("struct _cl_icd_dispatch {").nth(1).unwrap().split('}').next().unwrap();
    let mut names: Vec<_> = table
        .split(';')
        .filter_map(|field| field.split([' ', '*', '\n']).rfind(|word| !word.is_empty()))
        .collect();
    names.truncate(149);
    names.into_iter().chain(["clGetKernelSuggestedLocalWorkSize"]).map(String::from).collect()
}

/// What a function returns, as `fake_loader` spells it.
fn result_of(function: &str) -> char {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| function.starts_with(prefix));
    match function {
        "clSVMFree" => 'v',
        _ if starts(&["clCreateKernelsIn", "clCreateSubDevices"]) => 'c',
        _ if starts(&[
            "clCreate",
            "clEnqueueMap",
            "clLink",
            "clClone",
            "clSVMAlloc",
            "clGetExtension",
        ]) =>
        {
            'h'
        }
        _ => 'c',
    }
}

fn fake_loader(count: usize, steps: &str) -> Run {
    let results: String = slots().iter().map(|name| result_of(name)).collect();
    let run = Run::command(program_path("fake_loader")).arg(layer_path());
    run.arg(count.to_string()).arg(results).args(steps.split('+'))
}

fn every_function_is_a_slice_under_any_loader((count, steps): (usize, &str)) {
    let trace = fake_loader(count, steps).bare().trace();
    let slots = slots();
    let expected = vec![&slots[..count]; steps.matches("call").count()].concat();
    let calls =
        trace.rows("select name, $error from slice where category = 'opencl.api' order by ts");
    for (index, name) in expected.iter().enumerate() {
        assert_eq!(&calls[index][0], name);
        if result_of(name) == 'c' {
            assert_eq!(calls[index][1], "CL_INVALID_VALUE", "{name}");
        }
    }
    assert_eq!(calls.as_array().unwrap().len(), expected.len());
    assert_eq!(trace.report()["complete"], true);
}

fn stacks_with_another_layer((driver, order): (Driver, &str)) {
    let mut layers = [layer_path(), library("counting_layer")];
    if order == "ours_last" {
        layers.reverse();
    }
    let run = Run::program("launches", driver);
    let alone = run.clone().env("OPENCL_LAYERS", library("counting_layer")).bare();
    let stacked = run.env("OPENCL_LAYERS", std::env::join_paths(layers).unwrap()).bare();
    stacked.assert_like(&alone);
    assert!(stacked.stdout.contains("the other layer saw 10 launches"));
    assert_whole(&stacked.report(), 10);
}

fn run_keeps_the_layers_of_the_user() {
    let outcome = Run::program("launches", Driver::Mock)
        .env("OPENCL_LAYERS", library("counting_layer"))
        .clprof();
    assert!(outcome.stdout.contains("the other layer saw 10 launches"));
    assert_whole(&outcome.report(), 10);
}

fn no_call_leaves_no_file() {
    let loaded = fake_loader(150, "init_with_properties+deinit").bare();
    assert_eq!(loaded.stderr, "");
    for outcome in [loaded, Run::command("true").clprof()] {
        assert_eq!(outcome.folder.read_dir().unwrap().count(), 0);
    }
}
