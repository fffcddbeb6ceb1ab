//! A mock chat-completions endpoint on loopback that replays a script and records each request.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use crate::support::Case;

#[derive(Clone)]
pub enum Turn {
    Respond(u16, Value),
    Hang,
}

pub fn message(message: Value, finish_reason: &str) -> Turn {
    Turn::Respond(
        200,
        json!({"choices": [{"message": message, "finish_reason": finish_reason}]}),
    )
}

pub fn say(text: &str) -> Turn {
    message(json!({"role": "assistant", "content": text}), "stop")
}

pub fn call(tool: &str, arguments: impl ToString) -> Turn {
    let call = json!({"id": "c1", "type": "function", "function": {"name": tool, "arguments": arguments.to_string()}});
    message(
        json!({"role": "assistant", "content": null, "tool_calls": [call]}),
        "tool_calls",
    )
}

pub fn bash(line: &str) -> Turn {
    call("docker_bash", json!({"command": line}))
}

pub fn error(status: u16, text: &str) -> Turn {
    Turn::Respond(status, json!({"error": {"message": text}}))
}

#[derive(Clone)]
pub struct Request {
    pub head: String,
    pub body: Value,
}

pub struct Endpoint {
    pub url: String,
    sent: Arc<Mutex<Vec<Request>>>,
}

impl Endpoint {
    /// Starts an endpoint that gives these responses in order, and then repeats the last one.
    pub fn scripted(script: &[Turn]) -> Endpoint {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let sent = Arc::<Mutex<Vec<Request>>>::default();
        let record = sent.clone();
        let script = script.to_vec();
        thread::spawn(move || {
            let mut held = Vec::new();
            for (number, stream) in listener.incoming().enumerate() {
                let mut stream = stream.unwrap();
                let request = read_request(&stream);
                record.lock().unwrap().push(request);
                match &script[number.min(script.len() - 1)] {
                    Turn::Hang => held.push(stream),
                    Turn::Respond(status, body) => {
                        let body = body.to_string();
                        let head =
                            format!("HTTP/1.1 {status} X\r\nRetry-After: 0\r\nConnection: close");
                        write!(
                            stream,
                            "{head}\r\nContent-Length: {}\r\n\r\n{body}",
                            body.len()
                        )
                        .unwrap();
                    }
                }
            }
        });
        Endpoint { url, sent }
    }

    /// Returns a `dtool ask` command for this endpoint, without starting it.
    pub fn ask(&self, case: &Case) -> Command {
        let mut dtool = ask(case);
        dtool.args(["--base-url", &self.url]);
        dtool
    }

    pub fn sent(&self) -> Vec<Request> {
        self.sent.lock().unwrap().clone()
    }

    /// Returns the last message of a request, which is the result of the previous tool call.
    pub fn result_in(&self, request: usize) -> String {
        let body = &self.sent()[request].body;
        let last = body["messages"].as_array().unwrap().last().unwrap();
        assert_eq!(last["role"], "tool");
        last["content"].as_str().unwrap().into()
    }
}

/// Returns a `dtool ask` command that ignores any endpoint and key in the environment.
pub fn ask(case: &Case) -> Command {
    let mut dtool = case.dtool(&["ask", "do the job"]);
    for name in ["BASE_URL", "API_BASE", "API_KEY", "MODEL"] {
        dtool.env_remove(format!("OPENAI_{name}"));
    }
    dtool
}

fn read_request(stream: &TcpStream) -> Request {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head).unwrap() > 0 {}
    let head = head.to_lowercase();
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.unwrap().parse().unwrap()];
    reader.read_exact(&mut body).unwrap();
    Request {
        head,
        body: serde_json::from_slice(&body).unwrap(),
    }
}
