//! The HTTP server: one thread and one request for each connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use crate::{Reply, Request, anthropic, gemini, openai};

pub(crate) enum Response {
    Events(Vec<Value>),
    Error { status: u16, headers: String, body: Value },
    Stall,
}

impl Response {
    pub fn error(status: u16, body: Value) -> Response {
        Response::Error { status, headers: String::new(), body }
    }
}

/// A server on a free loopback port, which stops accepting when dropped.
pub struct Model {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    stopped: AtomicBool,
}

impl Model {
    /// Serves Anthropic Messages, OpenAI Responses and Gemini. Requests are answered concurrently, so `script` may block.
    pub fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Model {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback is up");
        let address = listener.local_addr().expect("the listener is bound");
        let shared = Arc::new(Shared { script: Box::new(script), requests: Mutex::default(), stopped: false.into() });
        let model = Model { address, shared: shared.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.stopped.load(Ordering::SeqCst)) {
                let shared = shared.clone();
                thread::spawn(move || serve(stream, &shared));
            }
        });
        model
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Every request that reached the script so far.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().expect("no holder panics").clone()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(mut stream: TcpStream, shared: &Shared) -> io::Result<()> {
    let Received { path, credential, body } = receive(&stream)?;
    let ask = |request: Request| {
        let request = Request { body: body.to_string(), credential: credential.clone(), ..request };
        let mut requests = shared.requests.lock().expect("no holder panics");
        requests.push(request.clone());
        let number = requests.len();
        drop(requests);
        ((shared.script)(&request), number)
    };
    let response = if path == "/v1/messages" {
        let (reply, number) = ask(anthropic::read(&body));
        anthropic::write(reply, number, &body)
    } else if path == "/v1/responses" {
        let (reply, number) = ask(openai::read(&body));
        openai::write(reply, number)
    } else if path.ends_with(":streamGenerateContent") {
        gemini::write(ask(gemini::read(&body)).0)
    } else {
        Response::error(404, json!({"error": {"message": "not scripted"}}))
    };

    let streaming = "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n";
    let text = match response {
        Response::Events(events) => events.iter().fold(streaming.to_owned(), |text, event| {
            let name = event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
            format!("{text}{name}data: {event}\n\n")
        }),
        Response::Error { status, headers, body } => {
            format!(
                "HTTP/1.1 {status} Error\r\nconnection: close\r\ncontent-type: application/json\r\n{headers}\r\n{body}"
            )
        }
        Response::Stall => {
            stream.write_all(streaming.as_bytes())?;
            return io::copy(&mut stream, &mut io::sink()).map(drop);
        }
    };
    stream.write_all(text.as_bytes())
}

pub(crate) struct Received {
    pub path: String,
    credential: String,
    body: Value,
}

/// All three CLIs send a content length.
pub(crate) fn receive(stream: &TcpStream) -> io::Result<Received> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split([' ', '?']).nth(1)).unwrap_or_default();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let is_credential =
        |name: &str| ["authorization", "x-api-key", "x-goog-api-key"].contains(&name.to_lowercase().as_str());
    let credentials = head.iter().filter_map(|line| line.split_once(':')).filter(|(name, _)| is_credential(name));
    let credential = credentials.map(|(_, value)| value.trim()).collect();
    Ok(Received { path: path.to_owned(), credential, body: serde_json::from_slice(&body).unwrap_or_default() })
}
