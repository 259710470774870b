//! NVIDIA's PTX, machine code and samples, without a GPU.
//!
//! `tests/ptx` has what its OpenCL compiler made of `tests/kernels`, and `tests/inspections` what a
//! GPU measured of them. The assembler and the disassembler are those of NVIDIA's wheels.

use crate::checks::{int, items};
use crate::harness::*;
use clprof_inspection::{Inspection, Listing, Sources};
use clprof_nvidia::ptx::{self, Entry, Parameter};
use clprof_nvidia::sass::{Code, Kind, SIZE, parse_disassembly};
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};

pub const FEATURES: [&str; 10] = [
    "shapes",
    "any_size",
    "locals",
    "constants",
    "structs",
    "prints",
    "inlined",
    "atomics",
    "reads_images",
    "writes_images",
];
pub const FAULTS: [(&str, &str); 6] = [
    ("scattered", "scattered_access"),
    ("conflicting", "bank_conflicts"),
    ("divergent", "divergence"),
    ("spilling", "spills"),
    ("crowded", "low_occupancy"),
    ("doubled", "double_precision"),
];

pub fn tests(suite: &mut Suite) {
    suite.test(each_rewritten_kernel_assembles_and_keeps_its_lines);
    suite.test(arguments_and_the_shape_are_described);
    suite.test(the_kernel_that_reports_its_local_size_assembles);
    suite.test(damaged_ptx_is_an_error_and_no_panic);
    suite.cases(&[75, 86, 90, 120], machine_code_is_read_as_the_disassembler_reads_it);
    suite.cases(&FAULTS, a_stored_fault_is_found_and_its_twin_is_clean);
    suite.test(a_stored_stall_is_charged_to_its_load);
    suite.test(stored_samples_follow_inlined_functions);
    suite.test(a_kernel_without_lines_is_shown_by_ptx_instruction);
}

fn stored_ptx(name: &str) -> String {
    fs::read_to_string(repository(&format!("tests/ptx/{name}.ptx"))).unwrap()
}

fn crossed(file: &str, kernel: &str) -> ptx::Crossed {
    ptx::for_cuda(&stored_ptx(file), kernel, &str::to_owned).unwrap()
}

fn tool(name: &str) -> Run {
    Run::command(need_wheel(&format!("assembler/nvidia/cu13/bin/{name}")))
}

fn assemble(ptx: &str, architecture: u32) -> PathBuf {
    let folder = scratch();
    fs::write(folder.join("k.ptx"), ptx.replace(".target sm_90", ".target sm_75")).unwrap();
    let arguments = format!("-arch sm_{architecture} -lineinfo k.ptx -o k.cubin");
    tool("ptxas").args(arguments.split(' ')).within(&folder).bare();
    folder.join("k.cubin")
}

fn code_of(cubin: &Path, kernel: &str, architecture: u32) -> Code {
    Code::read(&fs::read(cubin).unwrap(), kernel, architecture).unwrap()
}

fn each_rewritten_kernel_assembles_and_keeps_its_lines() {
    let original = stored_ptx("features");
    let origins = ptx::origins(&original).unwrap();
    for kernel in FEATURES {
        let text = crossed("features", kernel).text;
        assert_eq!(text.lines().count(), original.lines().count());
        assert_eq!(text.matches(".entry").count(), 1);
        let code = code_of(&assemble(&text, 90), kernel, 90);
        let stores = code.instructions.iter().enumerate().filter(|(_, it)| it.is_store());
        let opcodes: Vec<_> = stores
            .map(|(index, _)| &origins[&code.ptx_line(index as u64 * SIZE).unwrap()].opcode)
            .collect();
        assert!(!opcodes.is_empty(), "{kernel}");
        let writes =
            |opcode: &&String| ["st.", "atom.", "sust."].iter().any(|it| opcode.starts_with(it));
        // The assembler gives a store to an image the line of the branch before it.
        assert!(opcodes.iter().all(writes) || kernel == "writes_images", "{kernel}: {opcodes:?}");
    }
}

fn arguments_and_the_shape_are_described() {
    use Parameter::*;
    let after_buffers = |kernel| crossed("features", kernel).parameters[2..].to_vec();
    assert_eq!(after_buffers("locals"), [Local(1), Local(16)]);
    assert_eq!(after_buffers("constants"), [Pointer, Pointer]);
    assert_eq!(after_buffers("structs"), [Value(1), Value(32), Value(16), Value(2), Pointer]);
    assert_eq!(after_buffers("reads_images"), [Opaque; 3]);
    let [global, constant] =
        [stored_ptx("features"), stored_ptx("features").replace(".ptr .const", ".ptr .global")]
            .map(|text| ptx::for_cuda(&text, "constants", &str::to_owned).unwrap().text);
    assert!(global.contains(".global .align 4 .b8 TABLE") && global.contains("ld.global.nc.f32"));
    assert!(constant.contains(".const .align 4 .b8 TABLE") && constant.contains("ld.const.f32"));
    let locals = crossed("features", "locals").text;
    assert!(locals.contains("locals_$_own[260]") && locals.contains("locals_$_own+4;"));
    let table = crossed("features", "shapes").table;
    assert!(
        [Entry::Offset(2), Entry::Groups(1), Entry::Dimensions].iter().all(|it| table.contains(it))
    );
    let textures = crossed("features", "reads_images").table;
    assert_eq!(textures.iter().filter(|it| matches!(it, Entry::Texture(..))).count(), 4);
    let unknown = stored_ptx("features").replace("%envreg9", "%envreg12");
    let error = ptx::for_cuda(&unknown, "shapes", &str::to_owned).unwrap_err();
    assert!(
        format!("{error:#}").ends_with("it reads %envreg12, which only OpenCL's driver can set")
    );
}

fn the_kernel_that_reports_its_local_size_assembles() {
    let reporting = ptx::reporting_local_size(&stored_ptx("features"), "any_size").unwrap();
    let crossed = ptx::for_cuda(&reporting, "any_size", &str::to_owned).unwrap();
    assert_eq!(crossed.parameters, [Parameter::Pointer; 3]);
    let code = code_of(&assemble(&crossed.text, 90), "any_size", 90);
    // The kernel's own store is still there, beside the three of the size.
    assert_eq!(code.instructions.iter().filter(|it| it.is_store()).count(), 4);
}

fn damaged_ptx_is_an_error_and_no_panic() {
    let text = stored_ptx("features");
    let kernel = text.find(".entry reads_images").unwrap();
    let text =
        [&text[..text.find(".func").unwrap()], &text[kernel..kernel + 1000]].concat() + "; }";
    let mut errors = 0;
    for at in 0..text.len() {
        for damaged in [text[..at].to_owned(), [&text[..at], &text[at + 1..]].concat()] {
            errors += usize::from(ptx::for_cuda(&damaged, "reads_images", &str::to_owned).is_err());
            errors += usize::from(ptx::origins(&damaged).is_err());
        }
    }
    assert!(errors > text.len());
}

fn machine_code_is_read_as_the_disassembler_reads_it(architecture: u32) {
    let kinds = [
        (Kind::Single, "FADD FMUL FFMA FSETP MUFU"),
        (Kind::Double, "DADD DMUL DFMA"),
        (Kind::Integer, "IADD IADD3 IMAD LOP3 LEA SHF ISETP"),
        (Kind::Conversion, "F2F F2I I2F I2FP"),
        (Kind::GlobalMemory, "LDG STG ATOMG RED REDG"),
        (Kind::PrivateMemory, "LDL STL"),
        (Kind::LocalMemory, "LDS STS"),
        (Kind::Image, "TEX TLD SUST"),
        (Kind::Barrier, "BAR"),
        (Kind::Branch, "BRA"),
        (Kind::Call, "CALL"),
        (Kind::Return, "EXIT RET"),
    ];
    let kernels = ["shapes", "inlined", "atomics", "reads_images"].map(|it| ("features", it));
    let mut seen = Vec::new();
    for (file, kernel) in kernels.into_iter().chain([("faults", "doubled"), ("faults", "spilling")])
    {
        let cubin = assemble(&crossed(file, kernel).text, architecture);
        let code = code_of(&cubin, kernel, architecture);
        let listing = tool("nvdisasm").arg("--print-code").arg(&cubin).bare().stdout;
        let assembly = parse_disassembly(&listing);
        assert_eq!(assembly.len(), code.instructions.len());
        for ((&offset, text), instruction) in assembly.iter().zip(&code.instructions) {
            let words: Vec<_> = text.split(' ').skip_while(|word| word.starts_with('@')).collect();
            let mnemonic = words[0].split('.').next().unwrap();
            let expected =
                kinds.iter().find(|(_, names)| names.split(' ').any(|it| it == mnemonic));
            let Some(&(kind, _)) = expected else { continue };
            assert_eq!(instruction.kind(), kind, "{text}");
            seen.push(kind);
            if kind == Kind::Branch {
                let label = words.last().unwrap().trim_matches(['`', '(', ')']);
                let (_, there) = listing.split_once(&format!("\n{label}:\n")).expect(text);
                let target =
                    there.lines().find_map(|line| parse_disassembly(line).into_keys().next());
                assert_eq!(instruction.target(offset), target, "{text}");
            }
            if kind == Kind::Branch || mnemonic == "EXIT" {
                let is_conditional = text.starts_with('@') || words.len() > 2;
                assert_eq!(instruction.falls_through(), is_conditional, "{text}");
            }
        }
    }
    assert_eq!(kinds.iter().find(|(kind, _)| !seen.contains(kind)), None);
}

/// The inspection that a stored measurement gives.
fn analysed(name: &str, file: &str, change: fn(&mut clprof_nvidia::Measurement)) -> Value {
    let stored = fs::File::open(repository(&format!("tests/inspections/{name}.json.gz"))).unwrap();
    let mut measurement =
        serde_json::from_reader(std::io::BufReader::new(flate2::read::GzDecoder::new(stored)))
            .unwrap();
    change(&mut measurement);
    let (profile, hardware) = clprof_nvidia::analyse(&measurement, &Default::default()).unwrap();
    let sources = [("program-0.cl", file), ("features.h", "features.h")]
        .map(|(name, file)| Listing::new(name, &kernel_source(file)));
    let mut inspection = Inspection::default();
    inspection.add(profile.as_ref(), Some(hardware), Sources(sources.into()));
    let shares = inspection
        .lines
        .iter()
        .map(|it| it.share)
        .chain(inspection.unattributed.iter().map(|it| it.share));
    assert!((shares.sum::<f64>() - 1.0).abs() < 1e-6);
    serde_json::to_value(inspection).unwrap()
}

fn kernel_source(file: &str) -> String {
    fs::read_to_string(repository(&format!("tests/kernels/{file}"))).unwrap()
}

/// The lines of a file in `tests/kernels` that end with this comment.
pub fn marked_lines(file: &str, mark: &str) -> Vec<i64> {
    let source = kernel_source(file);
    let marked =
        (1..).zip(source.lines()).filter(|(_, text)| text.ends_with(&format!("// {mark}")));
    marked.map(|(line, _)| line).collect()
}

/// Checks that there are findings, all of one kind and on the lines that are marked for it.
#[track_caller]
pub fn assert_found(findings: &Value, kind: &str) {
    let marked = marked_lines("faults.cl", kind);
    let is_right = |finding: &Value| {
        finding["kind"] == kind
            && finding["line"].as_i64().map_or(marked.is_empty(), |it| marked.contains(&it))
    };
    assert!(
        !items(findings).is_empty() && items(findings).iter().all(is_right),
        "{kind}: {findings:#}"
    );
}

fn a_stored_fault_is_found_and_its_twin_is_clean((kernel, kind): (&str, &str)) {
    let slow = analysed(kernel, "faults.cl", |_| ());
    assert_found(&slow["findings"], kind);
    assert_eq!(analysed(&format!("{kernel}-mended"), "faults.cl", |_| ())["findings"], json!([]));
    let mix = slow["counters"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(name, _)| name.starts_with("instructions_"));
    assert_eq!(
        slow["counters"]["instructions"],
        mix.map(|(_, count)| count.as_f64().unwrap()).sum::<f64>()
    );
    if kernel == "scattered" {
        // The warps that wait for their stores do so at the kernel's end.
        assert_eq!(slow["lines"][1]["text"], "    out[i] = v;  // scattered_access");
    }
    let hottest = int(&slow["lines"][0]["line"]);
    match kernel {
        "crowded" => assert_eq!(
            [&slow["limited_by"], &slow["occupancy"]["limited_by"]],
            ["latency", "local_memory"]
        ),
        // The time is in the two loops, and not on the branch between them.
        "divergent" => assert!(slow["lines"][0]["text"].as_str().unwrap().contains("v = v * ")),
        _ => assert!(marked_lines("faults.cl", kind).contains(&hottest), "line {hottest}"),
    }
}

fn a_stored_stall_is_charged_to_its_load() {
    let inspection = analysed("blame", "blame.cl", |_| ());
    let lines = items(&inspection["lines"]);
    let line = |number: i64| lines.iter().find(|it| it["line"] == number).unwrap();
    assert_eq!([&lines[0]["line"], &lines[0]["awaited_by"][0]["line"]], [5, 6]);
    assert_eq!(lines.iter().max_by_key(|it| int(&it["samples"])).unwrap()["line"], 6);
    assert_eq!(line(8)["waits_for"][0]["line"], 7);
    assert_eq!(inspection["findings"][0]["line"], 5);
    // Each warp reads 4 sectors on line 4 and 32 on line 5, and writes 4.
    assert_eq!(inspection["counters"]["sectors_per_request"], 40.0 / 3.0);
}

fn stored_samples_follow_inlined_functions() {
    let inspection = analysed("inlined", "features.cl", |_| ());
    let lines = items(&inspection["lines"]);
    assert_eq!(lines[0]["file"], "features.h");
    assert_eq!([int(&lines[0]["line"])], *marked_lines("features.h", "hottest"));
    let caller = marked_lines("features.cl", "caller")[0];
    let caller =
        lines.iter().find(|it| it["file"] == "program-0.cl" && it["line"] == caller).unwrap();
    assert!(caller["total_share"].as_f64() >= lines[0]["share"].as_f64());
}

fn a_kernel_without_lines_is_shown_by_ptx_instruction() {
    let inspection = analysed("blame", "blame.cl", |it| it.ptx = it.ptx.replace(".loc\t", "// "));
    assert_eq!(inspection["by_ptx"], true);
    assert!(inspection["lines"][0]["text"].as_str().unwrap().contains("ld.global.f32"));
}
