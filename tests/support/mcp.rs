//! A bare MCP client over stdio, which lets a test say anything at any moment.

use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use serde_json::{Value, json};

use super::process::TIMEOUT;
use super::{Background, Run, wait_until};

/// The answer to a question that approves.
pub fn yes() -> Value {
    accept(json!({"confirm": "yes"}))
}

/// The answer of a user who submits the form with this content.
pub fn accept(content: Value) -> Value {
    json!({"action": "accept", "content": content})
}

pub fn decline() -> Value {
    json!({"action": "decline"})
}

/// An `elicitation/create` request.
#[derive(Debug, Clone)]
pub struct Question {
    pub message: String,
    pub schema: Value,
    id: Value,
}

/// The outcome of a tool call or a resource read.
#[derive(Debug, Clone)]
pub struct Answer {
    /// The text content, or the message of a protocol error.
    pub text: String,
    /// Set by `isError` and by a protocol error.
    pub is_error: bool,
    /// The questions that the call's closure answered.
    pub questions: Vec<Question>,
    /// The parameters of the call's progress notifications.
    pub progress: Vec<Value>,
    /// The whole JSON-RPC response.
    pub response: Value,
}

impl Answer {
    #[track_caller]
    pub fn assert_ok(&self) -> &Self {
        assert!(!self.is_error, "an error:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn assert_error(&self) -> &Self {
        assert!(self.is_error, "not an error:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn assert_has(&self, part: &str) -> &Self {
        assert!(self.text.contains(part), "no {part:?} in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn assert_lacks(&self, part: &str) -> &Self {
        assert!(!self.text.contains(part), "{part:?} in:\n{}", self.text);
        self
    }
}

/// A session with a server, which is killed on drop. Any line on the server's stdout that is not
/// JSON fails the test.
pub struct Mcp {
    /// The result of `initialize`.
    pub server_info: Value,
    server: Background,
    lines: Receiver<String>,
    last_id: u64,
    responses: HashMap<u64, Value>,
    progress: HashMap<u64, Vec<Value>>,
    questions: VecDeque<Question>,
    /// The IDs of the questions that the server has taken back.
    withdrawn: Vec<Value>,
}

impl Mcp {
    /// Starts a server and initializes, with the elicitation capability.
    pub fn start(server: Command) -> Mcp {
        Mcp::start_with(server, json!({"elicitation": {}}))
    }

    pub fn start_with(mut server: Command, capabilities: Value) -> Mcp {
        server.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = server.background();
        let stdout = BufReader::new(server.0.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = stdout.lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        let mut mcp = Mcp {
            server_info: Value::Null,
            server,
            lines,
            last_id: 0,
            responses: HashMap::new(),
            progress: HashMap::new(),
            questions: VecDeque::new(),
            withdrawn: Vec::new(),
        };
        let hello = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": capabilities,
            "clientInfo": {"name": "dtool-tests", "version": "1"},
        });
        mcp.server_info = mcp.request("initialize", hello);
        mcp.write(json!({"method": "notifications/initialized"}));
        mcp
    }

    /// Calls `docker_bash`, declining any question.
    pub fn bash(&mut self, line: &str) -> Answer {
        self.call("docker_bash", json!({"command": line}))
    }

    /// Calls `docker_bash`. `user` answers each question, as with [`yes`].
    pub fn bash_answering(&mut self, line: &str, user: impl FnMut(&Question) -> Value) -> Answer {
        self.call_answering("docker_bash", json!({"command": line}), user)
    }

    /// Calls a tool, declining any question.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Answer {
        self.call_answering(tool, arguments, |_| decline())
    }

    pub fn call_answering(
        &mut self,
        tool: &str,
        arguments: Value,
        mut user: impl FnMut(&Question) -> Value,
    ) -> Answer {
        let id = self.send_call(tool, arguments);
        let mut questions = Vec::new();
        while !self.responses.contains_key(&id) {
            self.receive();
            while let Some(question) = self.questions.pop_front() {
                self.answer(&question, user(&question));
                questions.push(question);
            }
        }
        let answer = self.wait(id);
        Answer {
            questions,
            ..answer
        }
    }

    pub fn read_resource(&mut self, uri: &str) -> Answer {
        let id = self.send("resources/read", json!({"uri": uri}));
        self.wait(id)
    }

    /// The result of any request. Panics on an error.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.wait(id).assert_ok().response["result"].clone()
    }

    /// Starts a `docker_bash` call and returns its request ID, without waiting.
    pub fn send_bash(&mut self, line: &str) -> u64 {
        self.send_call("docker_bash", json!({"command": line}))
    }

    pub fn send_call(&mut self, tool: &str, arguments: Value) -> u64 {
        let meta = json!({"progressToken": self.last_id + 1});
        let params = json!({"name": tool, "arguments": arguments, "_meta": meta});
        self.send("tools/call", params)
    }

    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// Waits for the response to a request, leaving questions unanswered.
    pub fn wait(&mut self, id: u64) -> Answer {
        while !self.responses.contains_key(&id) {
            self.receive();
        }
        let response = self.responses.remove(&id).unwrap();
        let result = &response["result"];
        let error = &response["error"];
        let lists = [&result["content"], &result["contents"]];
        let parts = lists.into_iter().filter_map(Value::as_array).flatten();
        let texts = parts.map(|part| &part["text"]).chain([&error["message"]]);
        let texts: Vec<_> = texts.filter_map(Value::as_str).collect();
        Answer {
            text: texts.join("\n"),
            is_error: result["isError"] == true || !error.is_null(),
            questions: Vec::new(),
            progress: self.progress.remove(&id).unwrap_or_default(),
            response,
        }
    }

    /// Waits for a call's first progress notification.
    pub fn wait_for_progress(&mut self, id: u64) {
        while !self.progress.contains_key(&id) {
            assert!(!self.responses.contains_key(&id), "no progress was sent");
            self.receive();
        }
    }

    /// Waits for a question, to be given to [`Mcp::answer`] later or never.
    pub fn next_question(&mut self) -> Question {
        loop {
            match self.questions.pop_front() {
                Some(question) => return question,
                None => self.receive(),
            }
        }
    }

    pub fn wait_for_withdrawal(&mut self, question: &Question) {
        while !self.withdrawn.contains(&question.id) {
            self.receive();
        }
    }

    pub fn answer(&mut self, question: &Question, result: Value) {
        self.write(json!({"id": question.id, "result": result}));
    }

    pub fn cancel(&mut self, id: u64) {
        self.write(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
    }

    /// Sends any JSON-RPC message.
    pub fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        let stdin = self.server.0.stdin.as_mut().unwrap();
        let written = stdin.write_all(format!("{message}\n").as_bytes());
        written.expect("the server closed its stdin");
    }

    pub fn pid(&self) -> u32 {
        self.server.0.id()
    }

    /// Closes the server's stdin, as a departing client does, and waits for it to end.
    pub fn disconnect(mut self) {
        drop(self.server.0.stdin.take());
        wait_until("the server has ended", || {
            self.server.0.try_wait().unwrap().is_some()
        });
    }

    fn receive(&mut self) {
        let line = self.lines.recv_timeout(TIMEOUT).unwrap_or_else(|error| {
            panic!("no message ({error}); unread: {:?}", self.responses);
        });
        let message: Value = serde_json::from_str(&line)
            .unwrap_or_else(|_| panic!("the server printed something other than JSON: {line}"));
        let id = &message["id"];
        let params = &message["params"];
        match message["method"].as_str() {
            Some("elicitation/create") => self.questions.push_back(Question {
                message: params["message"].as_str().unwrap().to_owned(),
                schema: params["requestedSchema"].clone(),
                id: id.clone(),
            }),
            Some("notifications/progress") => {
                let call = params["progressToken"].as_u64().unwrap();
                self.progress.entry(call).or_default().push(params.clone());
            }
            Some("notifications/cancelled") => self.withdrawn.push(params["requestId"].clone()),
            Some("ping") => self.write(json!({"id": id, "result": {}})),
            Some(_) => assert!(id.is_null(), "an unexpected request: {line}"),
            None => {
                let id = id.as_u64().unwrap_or_else(|| panic!("no ID in {line}"));
                self.responses.insert(id, message);
            }
        }
    }
}
