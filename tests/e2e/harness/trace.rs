//! Reads traces with Perfetto's trace_processor and with `clprof report`.

use super::{Run, Value, json, need_tool, repository};
use parking_lot::Mutex;
use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

/// Finds what trace_processor could not import. Some real losses have only the severity `info`.
const IMPORT_ERRORS: &str = "select name, value from stats where value > 0 and (severity in ('error', 'data_loss')
    or name in ('tokenizer_skipped_packets', 'track_event_tokenizer_errors', 'track_event_parser_errors',
                'interned_data_tokenizer_errors'))";

/// A running trace_processor. It is reused for one trace after another, because starting it is
/// slow.
struct Engine {
    process: Child,
    replies: BufReader<ChildStdout>,
}

static IDLE: Mutex<Vec<Engine>> = Mutex::new(Vec::new());

impl Engine {
    fn take() -> Self {
        let idle = IDLE.lock().pop();
        idle.unwrap_or_else(|| {
            need_tool("node");
            let mut command = Command::new(repository("tools/trace_processor"));
            let mut process = command
                .arg("--serve")
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            Self { replies: BufReader::new(process.stdout.take().unwrap()), process }
        })
    }

    #[track_caller]
    fn ask(&mut self, request: Value) -> Value {
        writeln!(self.process.stdin.as_ref().unwrap(), "{request}").unwrap();
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        let mut reply: Value = serde_json::from_str(&line).expect("trace_processor answers");
        assert!(reply["error"].is_null(), "{request}: {}", reply["error"].as_str().unwrap());
        reply["rows"].take()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A trace that trace_processor has loaded without any error. Queries are cheap.
///
/// In them, `$NAME` is short for `EXTRACT_ARG(arg_set_id, 'debug.NAME')`, and `s.$NAME` for the
/// same of the table `s`.
pub struct Trace {
    /// Its file.
    pub path: PathBuf,
    engine: RefCell<Option<Engine>>,
}

impl Trace {
    /// Loads a trace, and fails on any import error.
    #[track_caller]
    pub fn open(path: impl Into<PathBuf>) -> Self {
        let (path, mut engine) = (path.into(), Engine::take());
        let errors = engine.ask(json!({ "load": path, "sql": IMPORT_ERRORS }));
        assert_eq!(errors, json!([]), "import errors in {}", path.display());
        Self { path, engine: RefCell::new(Some(engine)) }
    }

    /// The rows of a query: compare them with `json!([["name", 3]])`.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Value {
        self.engine.borrow_mut().as_mut().unwrap().ask(json!({ "sql": expand(sql) }))
    }

    /// The first value of each row.
    #[track_caller]
    pub fn column(&self, sql: &str) -> Value {
        self.rows(sql).as_array().unwrap().iter().map(|row| row[0].clone()).collect()
    }

    /// The one value of a query.
    #[track_caller]
    pub fn value(&self, sql: &str) -> Value {
        let mut column = self.column(sql);
        assert!(column.as_array().unwrap().len() == 1, "expected one row of {sql}, got {column}");
        column[0].take()
    }

    /// The one number of a query.
    #[track_caller]
    pub fn int(&self, sql: &str) -> i64 {
        let value = self.value(sql);
        assert!(value.is_i64(), "expected a number from {sql}, got {value}");
        value.as_i64().unwrap()
    }

    /// How many slices meet a condition.
    #[track_caller]
    pub fn count(&self, condition: &str) -> i64 {
        self.int(&format!("select count(*) from slice where {condition}"))
    }

    /// What `clprof report --format json` says.
    #[track_caller]
    pub fn report(&self) -> Value {
        report(&self.path)
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        // After a failure the engine may be in any state, so it is not used again.
        if !std::thread::panicking() {
            IDLE.lock().extend(self.engine.take());
        }
    }
}

fn expand(sql: &str) -> String {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut pieces = sql.split('$');
    let mut expanded = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_at(piece.find(|c| !is_word(c)).unwrap_or(piece.len()));
        let before_table =
            expanded.strip_suffix('.').map_or(&*expanded, |text| text.trim_end_matches(is_word));
        let table = expanded.split_off(before_table.len());
        expanded += &format!("EXTRACT_ARG({table}arg_set_id, 'debug.{name}'){rest}");
    }
    expanded
}

#[track_caller]
pub(super) fn report(trace: &Path) -> Value {
    Run::clprof_command(["report", "--format", "json"]).arg(trace).timeout(600).bare().json()
}

/// The row with this `name`, or this `type`, in a table of the report.
#[track_caller]
pub fn row_named<'a>(table: &'a Value, name: &str) -> &'a Value {
    let row = table
        .as_array()
        .and_then(|rows| rows.iter().find(|row| row["name"] == name || row["type"] == name));
    let Some(row) = row else { panic!("no row {name} in {table:#}") };
    row
}
