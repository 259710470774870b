//! A minimal HTTP server that serves one file to Perfetto's UI.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

/// The only web origin that may read the trace.
pub const ORIGIN: &str = "https://ui.perfetto.dev";

const MAX_REQUEST_BYTES: u64 = 16 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// A file, and the one path under which it is served.
pub struct Resource {
    pub file: PathBuf,
    pub url_path: String,
}

/// Answers requests until one has taken the whole file.
pub fn serve_once(listener: TcpListener, resource: Resource) -> io::Result<()> {
    let resource = Arc::new(resource);
    let (done, outcome) = crossbeam_channel::unbounded();
    thread::spawn(move || {
        // Each connection gets a thread, because browsers open spare connections and send nothing
        // on them.
        for stream in listener.incoming() {
            let (resource, done) = (resource.clone(), done.clone());
            let stream = match stream {
                Ok(stream) => stream,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
                Err(error) => return drop(done.send(Err(error))),
            };
            thread::spawn(move || {
                // Only a complete download ends the server, so the user can reload the page after a
                // broken one.
                if answer(stream, &resource).unwrap_or(false) {
                    let _ = done.send(Ok(()));
                }
            });
        }
    });
    outcome.recv().map_err(io::Error::other)?
}

#[derive(Default)]
struct Request {
    method: String,
    path: String,
    host: Option<String>,
    origin: Option<String>,
}

impl Request {
    fn read(stream: &TcpStream) -> io::Result<Self> {
        stream.set_read_timeout(Some(REQUEST_TIMEOUT))?;
        let mut lines = BufReader::new(stream.take(MAX_REQUEST_BYTES)).lines();
        let first = lines.next().transpose()?.unwrap_or_default();
        let mut words = first.split(' ').map(str::to_owned);
        let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let mut request = Self { method, path, ..Self::default() };
        for line in lines {
            let line = line?;
            let Some((name, value)) = line.split_once(':') else { return Ok(request) };
            match name.to_ascii_lowercase().as_str() {
                "host" => request.host = Some(value.trim().to_owned()),
                "origin" => request.origin = Some(value.trim().to_owned()),
                _ => {}
            }
        }
        Err(io::ErrorKind::UnexpectedEof.into())
    }

    /// Whether a page other than Perfetto's UI sent the request. Such a page normally names its
    /// site in `Origin`. With DNS rebinding the request has no `Origin`, but carries the site's
    /// name in `Host`.
    fn is_from_another_site(&self) -> bool {
        let local = |host: &str| matches!(host.split(':').next(), Some("127.0.0.1" | "localhost"));
        self.origin.as_deref().is_some_and(|origin| origin != ORIGIN)
            || !self.host.as_deref().is_none_or(local)
    }
}

/// Returns whether the whole file was sent.
fn answer(mut stream: TcpStream, resource: &Resource) -> io::Result<bool> {
    let request = Request::read(&stream)?;
    let mut head = |status: &str, headers: &str, length: u64| {
        let text = format!(
            "HTTP/1.1 {status}\r\n{headers}Content-Length: {length}\r\n\
             Cache-Control: no-store\r\nConnection: close\r\n\r\n"
        );
        stream.write_all(text.as_bytes()).map(|()| false)
    };
    if request.is_from_another_site() {
        return head("403 Forbidden", "", 0);
    }
    let allow = format!("Access-Control-Allow-Origin: {ORIGIN}\r\n");
    // The UI first asks this port for `/status`, to see whether a trace processor runs there.
    if request.path != resource.url_path {
        return head("404 Not Found", &allow, 0);
    }
    match request.method.as_str() {
        "OPTIONS" => {
            let consent = "Access-Control-Allow-Methods: GET\r\n\
                           Access-Control-Allow-Private-Network: true\r\n";
            head("200 OK", &(allow + consent), 0)
        }
        "GET" => {
            let file = File::open(&resource.file)?;
            // The length is fixed now, because the trace may still be growing.
            let length = file.metadata()?.len();
            head("200 OK", &(allow + "Content-Type: application/octet-stream\r\n"), length)?;
            Ok(io::copy(&mut file.take(length), &mut stream)? == length)
        }
        _ => head("405 Method Not Allowed", "Allow: GET, OPTIONS\r\n", 0),
    }
}
