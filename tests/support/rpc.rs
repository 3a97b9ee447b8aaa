use super::{PATIENCE, eventually};
use serde_json::{Value, json};
use std::{
    collections::VecDeque,
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdin, Command, Stdio},
    sync::mpsc::{Receiver, RecvTimeoutError, sync_channel},
};

/// A client that knows only the wire format, behind `proxyctl connect`.
pub(crate) struct Rpc {
    child: Child,
    pub input: Option<ChildStdin>,
    lines: Receiver<String>,
    /// Messages that arrived while we waited for another.
    passed_over: VecDeque<Value>,
    last_id: u64,
}

impl Rpc {
    pub(crate) fn over(mut connect: Command) -> Self {
        let mut child = connect.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        // Without a buffer, so that a test that does not read is a client that does not read.
        let (sender, lines) = sync_channel(0);
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        while !lines.recv_timeout(PATIENCE).expect("no hello line").contains(r#""method":"hello""#) {}
        Self { input: child.stdin.take(), child, lines, passed_over: VecDeque::new(), last_id: 0 }
    }

    pub(crate) fn send_line(&mut self, line: impl AsRef<[u8]>) {
        // A dead daemon shows when the reply is missed.
        _ = self.input.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat());
    }

    /// Sends a request without waiting, and returns its id.
    pub(crate) fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send_line(json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}).to_string());
        self.last_id
    }

    /// The first message that `wanted` accepts, or `None` once the connection has ended.
    #[track_caller]
    pub(crate) fn receive(&mut self, wanted: impl Fn(&Value) -> bool) -> Option<Value> {
        if let Some(position) = self.passed_over.iter().position(&wanted) {
            return self.passed_over.remove(position);
        }
        loop {
            let message = match self.lines.recv_timeout(PATIENCE) {
                Ok(line) => serde_json::from_str(&line).ok()?,
                Err(RecvTimeoutError::Disconnected) => return None,
                Err(RecvTimeoutError::Timeout) => {
                    panic!("the awaited message did not come; got {:#?}", self.passed_over)
                }
            };
            if wanted(&message) {
                return Some(message);
            }
            self.passed_over.push_back(message);
        }
    }

    #[track_caller]
    pub(crate) fn next(&mut self) -> Value {
        self.receive(|_| true).expect("the connection ended")
    }

    /// The whole reply.
    #[track_caller]
    pub(crate) fn reply(&mut self, id: u64) -> Value {
        self.receive(|message| message["id"] == id).expect("the connection ended")
    }

    /// The result of a call that must succeed.
    #[track_caller]
    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let mut reply = self.reply(id);
        assert!(reply["error"].is_null(), "{method}: {reply:#}");
        reply["result"].take()
    }

    /// The error of a call that must fail with `kind`.
    #[track_caller]
    pub(crate) fn refusal(&mut self, method: &str, params: Value, kind: &str) -> Value {
        let id = self.send(method, params);
        let mut reply = self.reply(id);
        assert_eq!(reply["error"]["data"]["kind"], kind, "{method}: {reply:#}");
        reply["error"].take()
    }

    /// The next item of a subscription.
    #[track_caller]
    pub(crate) fn item(&mut self, subscription: &Value) -> Value {
        let message = self.receive(|message| message["params"]["subscription"] == *subscription);
        message.expect("the connection ended")["params"]["result"].take()
    }

    #[track_caller]
    pub(crate) fn submit(&mut self, key: &str, spec: Value) -> Value {
        self.call("job.submit", json!({"key": key, "spec": spec}))
    }

    /// Submits shell code as a command job.
    #[track_caller]
    pub(crate) fn submit_sh(&mut self, key: &str, code: &str) -> Value {
        self.submit(key, json!({"command": ["sh", "-c", code]}))
    }

    /// Calls `job.VERB` on a job.
    #[track_caller]
    pub(crate) fn job(&mut self, verb: &str, job: &str) -> Value {
        self.call(&format!("job.{verb}"), json!({"job": job}))
    }

    /// Waits for the job, and gives `STATE EXIT_CODE SIGNAL`.
    #[track_caller]
    pub(crate) fn outcome(&mut self, job: &str) -> String {
        let job = self.job("wait", job);
        format!("{} {} {}", job["state"].as_str().unwrap(), job["exit_code"], job["signal"])
    }

    #[track_caller]
    pub(crate) fn reaches(&mut self, job: &str, state: &str) -> Value {
        eventually(&format!("{job} is {state}"), || {
            let found = self.job("status", job);
            assert!(
                found["state"] == state || found["final"] == false || found["state"] == "lost",
                "not {state}: {found:#}"
            );
            (found["state"] == state).then_some(found)
        })
    }

    /// All of a stream that is text, once the job has ended.
    #[track_caller]
    pub(crate) fn output(&mut self, job: &str, stream: &str) -> String {
        let subscription = self.call("output.subscribe", json!({"job": job, "stream": stream}));
        let mut text = String::new();
        loop {
            let item = self.item(&subscription);
            if item["type"] == "end" {
                assert!(item["error"].is_null(), "{item:#}");
                return text;
            }
            text += item["text"].as_str().unwrap();
        }
    }

    pub(crate) fn daemon_pid(&mut self) -> u32 {
        self.call("daemon.info", json!({}))["pid"].as_u64().unwrap() as u32
    }
}

impl Drop for Rpc {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
