//! The writer's side of the system backend.

use super::IDLE;
use super::connection::{Connection, Message};
use crate::sink::{Keep, Layout, Sink, random_tag};
use clprof_options::Options;
use clprof_text::printable;
use std::collections::VecDeque;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

/// How long the first call waits to hear of a recording that is already running. `traced` does not
/// say when there is none.
const FIRST_ANSWER_TIMEOUT: Duration = Duration::from_millis(500);
/// The longest wait for a `traced` that does not answer.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(5);
const MOST_CHUNKS_UNDER_WAY: usize = 64;

struct SystemSink {
    connection: Sender<Message>,
    tag: u32,
    /// The acknowledgements that are awaited for the latest chunks.
    under_way: Mutex<VecDeque<Receiver<()>>>,
    /// Why the connection could not be made.
    failures: Mutex<Receiver<String>>,
}

/// Connects this process. `on_change` is called, on any thread, after [`is_idle`](super::is_idle)
/// has changed.
pub fn open(options: &Options, on_change: fn()) -> Result<Arc<dyn Sink>, String> {
    static OPENED: AtomicBool = AtomicBool::new(false);
    if OPENED.swap(true, SeqCst) {
        return Err("Perfetto's SDK cannot be used again after fork".into());
    }
    check_daemon()?;
    IDLE.store(true, SeqCst);
    let ((inbox, messages), tag) = (mpsc::channel(), random_tag());
    let (failure, failures) = mpsc::channel();
    let sink = SystemSink {
        connection: inbox.clone(),
        tag,
        under_way: Mutex::default(),
        failures: Mutex::new(failures),
    };
    let settings = options.clone();
    clprof_os::thread::spawn("clprof-traced", move || {
        match Connection::open(&inbox, tag, &settings, on_change) {
            Ok(connection) => connection.run(messages),
            Err(error) => drop(failure.send(format!("nothing is sent to traced: {error}"))),
        }
    })
    .map_err(|error| error.to_string())?;
    sink.ask(Message::Await, FIRST_ANSWER_TIMEOUT);
    Ok(Arc::new(sink))
}

/// Checks that `traced` is listening, because the SDK would silently retry for ever. The socket is
/// chosen by the same rules as in the SDK.
fn check_daemon() -> Result<(), String> {
    let usual = match Path::new("/run/perfetto").is_dir() {
        true => "/run/perfetto/traced-producer.sock",
        false => "/tmp/perfetto-producer",
    };
    let name = std::env::var("PERFETTO_PRODUCER_SOCK_NAME").unwrap_or(usual.into());
    let address = match name.strip_prefix('@') {
        Some(name) => SocketAddr::from_abstract_name(name),
        // A network address is left to the SDK.
        None if name.contains(':') && !name.starts_with(['/', '.']) => return Ok(()),
        None => SocketAddr::from_pathname(&name),
    };
    address.and_then(|address| UnixStream::connect_addr(&address)).map(drop).map_err(|error| {
        printable(&format!(
            "no traced answers at {name} ({error}): start it first, or set PERFETTO_PRODUCER_SOCK_NAME"
        ))
    })
}

impl SystemSink {
    /// Waits until the connection's thread drops the sender that goes with the message.
    fn ask(&self, message: fn(Sender<()>) -> Message, timeout: Duration) {
        let (done, answer) = mpsc::channel();
        let _ = self.connection.send(message(done));
        let _ = answer.recv_timeout(timeout);
    }
}

impl Sink for SystemSink {
    fn layout(&self) -> Layout {
        Layout { chunk_bytes: 64 << 10, sorts_chunks: true, one_sequence: true }
    }

    fn new_tag(&self) -> u32 {
        self.tag
    }

    fn new_sequence(&self) -> u32 {
        0
    }

    fn write(&self, chunk: &[u8], keep: Keep) {
        let (done, answer) = mpsc::channel();
        let _ = self.connection.send(Message::Chunk { packets: chunk.into(), keep, done });
        let mut under_way = self.under_way.lock().unwrap_or_else(PoisonError::into_inner);
        under_way.push_back(answer);
        // Waiting here bounds memory: the rings fill up instead, and records dropped there are
        // counted.
        if under_way.len() > MOST_CHUNKS_UNDER_WAY {
            under_way.pop_front().map(|oldest| oldest.recv());
        }
    }

    fn retire(&self, _: u32, definitions: &[u64]) {
        let _ = self.connection.send(Message::Retire(definitions.to_vec()));
    }

    fn take_warnings(&self) -> Vec<String> {
        self.failures.lock().unwrap_or_else(PoisonError::into_inner).try_iter().collect()
    }
}

impl Drop for SystemSink {
    fn drop(&mut self) {
        self.ask(Message::Leave, LEAVE_TIMEOUT);
    }
}
