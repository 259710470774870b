//! The list of tests, and what makes one skip.

use super::{Driver, build};
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{any, env, fs};

/// Collects the tests. Each is named after its function.
pub struct Suite(Vec<Trial>);

impl Suite {
    /// Adds one test.
    pub fn test<F: Fn() + Send + 'static>(&mut self, test: F) {
        self.add(name_of::<F>().into(), test);
    }

    /// Adds a test for each driver. Without the driver, the test is ignored or, in CI, fails.
    pub fn on<F: Fn(Driver) + Copy + Send + 'static>(&mut self, drivers: &[Driver], test: F) {
        self.cases(drivers, test);
    }

    /// Adds a test for each case.
    pub fn cases<C, F>(&mut self, cases: &[C], test: F)
    where
        C: Copy + std::fmt::Debug + Send + 'static,
        F: Fn(C) + Copy + Send + 'static,
    {
        for &case in cases {
            let label =
                format!("{case:?}").to_lowercase().replace(", ", "::").replace(['"', '(', ')'], "");
            self.add(format!("{}::{label}", name_of::<F>()), move || test(case));
        }
    }

    /// Adds a test for each pair of a driver and a case.
    pub fn on_each<C, F>(&mut self, drivers: &[Driver], cases: &[C], test: F)
    where
        C: Copy + std::fmt::Debug + Send + 'static,
        F: Fn((Driver, C)) + Copy + Send + 'static,
    {
        let pairs: Vec<_> = drivers
            .iter()
            .flat_map(|&driver| cases.iter().map(move |&case| (driver, case)))
            .collect();
        self.cases(&pairs, test);
    }

    fn add(&mut self, name: String, test: impl Fn() + Send + 'static) {
        let folder = build::folder("runs").join(name.replace("::", "."));
        self.0.push(Trial::ignorable_test(name, move || attempt(&folder, test)));
    }
}

fn name_of<F>() -> &'static str {
    any::type_name::<F>().trim_start_matches("e2e::")
}

/// The payload of the unwinding that [`skip`] starts, with the reason.
struct Skip(String);

/// The folder of the test that this thread is running.
#[derive(Default)]
struct TestFolder {
    path: PathBuf,
    /// How many scratch folders the test has made in it.
    scratches: u32,
}

thread_local! {
    static FOLDER: RefCell<TestFolder> = RefCell::default();
    /// Why the running test failed, and where.
    static FAILURE: RefCell<Option<String>> = const { RefCell::new(None) };
}

fn attempt(folder: &Path, test: impl Fn()) -> Result<Completion, Failed> {
    let _ = fs::remove_dir_all(folder);
    FOLDER.set(TestFolder { path: folder.into(), scratches: 0 });
    let result = panic::catch_unwind(AssertUnwindSafe(test));
    super::gpu::release();
    let completion = match result.map_err(|cause| cause.downcast::<Skip>()) {
        Ok(()) => Completion::Completed,
        Err(Ok(skip)) => Completion::ignored_with(skip.0),
        Err(Err(_)) => {
            return Err(format!(
                "{}\nIts files are in {}",
                FAILURE.take().unwrap_or_default(),
                folder.display()
            )
            .into());
        }
    };
    if env::var_os("CLPROF_TEST_KEEP").is_none() {
        let _ = fs::remove_dir_all(folder);
    }
    Ok(completion)
}

/// A new empty folder. It is removed with the test, unless that fails.
pub fn scratch() -> PathBuf {
    let folder = FOLDER.with_borrow_mut(|TestFolder { path, scratches }| {
        assert!(path.is_absolute(), "scratch folders belong to the test's own thread");
        *scratches += 1;
        path.join(scratches.to_string())
    });
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Ends the test as ignored, because this machine cannot run it. For something that `make test`
/// installs, use [`missing`](super::missing). The product's own output is never a reason to skip.
pub fn skip(reason: impl Into<String>) -> ! {
    panic::resume_unwind(Box::new(Skip(reason.into())))
}

/// Runs the tests of these modules, with the command line of any Rust test.
pub fn main(modules: &[fn(&mut Suite)]) -> ExitCode {
    let arguments = Arguments::from_args();
    let mut suite = Suite(Vec::new());
    modules.iter().for_each(|add| add(&mut suite));
    if !arguments.list && suite.0.iter().any(|trial| !arguments.is_filtered_out(trial)) {
        build::products();
    }
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |failure| {
        match FOLDER.with_borrow(|folder| folder.path.is_absolute()) {
            true => FAILURE.set(Some(failure.to_string())),
            false => report(failure),
        }
    }));
    libtest_mimic::run(&arguments, suite.0).exit_code()
}
