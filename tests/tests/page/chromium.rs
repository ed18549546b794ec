//! Drives headless Chromium through its DevTools protocol, over a pipe.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use super::browser::{Engine, PATIENCE, Process};

const OPTIONS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --remote-debugging-pipe";
const ADVICE: &str = "Chromium does not answer; `scripts/get.sh chromium` installs it";

pub struct Chromium {
    process: Process,
    messages: Receiver<Value>,
    session: Option<Value>,
    last_id: u64,
    events: Vec<Value>,
}

impl Chromium {
    pub fn start() -> Self {
        let mut process = Process::start(|home| {
            let mut command = Command::new("sh");
            // Chromium reads commands from descriptor 3 and answers on 4.
            command.args([
                "-c",
                "exec chromium \"$@\" 3<&0 4>&1 </dev/null >/dev/null 2>&1",
                "chromium",
            ]);
            command
                .args(OPTIONS.split_whitespace())
                .arg("--host-resolver-rules=MAP * ~NOTFOUND")
                .arg(format!("--user-data-dir={}", home.display()));
            if home.metadata().unwrap().uid() == 0 {
                command.arg("--no-sandbox");
            }
            command.stdin(Stdio::piped()).stdout(Stdio::piped());
            command
        });
        let (sender, messages) = channel();
        let output = BufReader::new(process.child.stdout.take().unwrap());
        std::thread::spawn(move || {
            output
                .split(0)
                .map_while(Result::ok)
                .try_for_each(|text| sender.send(serde_json::from_slice(&text).unwrap()))
        });

        let mut browser = Self {
            process,
            messages,
            session: None,
            last_id: 0,
            events: Vec::new(),
        };
        let target =
            browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let attach = json!({ "targetId": target, "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call(
            "Emulation.setFocusEmulationEnabled",
            json!({ "enabled": true }),
        );
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        let mut input = self.process.child.stdin.as_ref().unwrap();
        input
            .write_all(format!("{request}\0").as_bytes())
            .expect(ADVICE);
        loop {
            let mut message = self.messages.recv_timeout(PATIENCE).expect(ADVICE);
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            assert_ne!(message["method"], "Page.javascriptDialogOpening");
            self.events.push(message);
        }
    }

    /// Calls `method`, and waits for the page that it opens.
    fn load(&mut self, method: &str, params: Value) {
        let is_shown = |event: &Value| {
            event["method"] == "Page.loadEventFired"
                || event["params"]["type"] == "BackForwardCacheRestore"
        };
        let start = self.events.len();
        self.call(method, params);
        while !self.events[start..].iter().any(is_shown) {
            self.events
                .push(self.messages.recv_timeout(PATIENCE).expect(ADVICE));
        }
    }
}

impl Engine for Chromium {
    fn visit(&mut self, url: &str) {
        self.load("Page.navigate", json!({ "url": url }));
    }

    fn reload(&mut self) {
        self.load("Page.reload", json!({}));
    }

    fn back(&mut self) {
        let history = self.call("Page.getNavigationHistory", json!({}));
        let entry = &history["entries"][history["currentIndex"].as_u64().unwrap() as usize - 1];
        self.load(
            "Page.navigateToHistoryEntry",
            json!({ "entryId": entry["id"] }),
        );
    }

    fn set_size(&mut self, width: u32, height: u32) {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    fn prefer_dark(&mut self, is_dark: bool) {
        let scheme = json!({ "name": "prefers-color-scheme", "value": if is_dark { "dark" } else { "light" } });
        self.call(
            "Emulation.setEmulatedMedia",
            json!({ "features": [scheme] }),
        );
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        let request =
            json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        let mut answer = self.call("Runtime.evaluate", request);
        assert!(
            answer["exceptionDetails"].is_null(),
            "{expression}: {answer}"
        );
        answer["result"]["value"].take()
    }

    fn point(&mut self, [x, y]: [i64; 2], is_click: bool) {
        self.call(
            "Input.dispatchMouseEvent",
            json!({ "type": "mouseMoved", "x": x, "y": y }),
        );
        for kind in ["mousePressed", "mouseReleased"]
            .iter()
            .filter(|_| is_click)
        {
            let event = json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    fn key(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            "Escape" => (27, ""),
            "ArrowDown" => (40, ""),
            _ => (0, ""),
        };
        for (kind, text) in [("keyDown", text), ("keyUp", "")] {
            let event =
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text });
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    fn insert(&mut self, text: &str) {
        self.call("Input.insertText", json!({ "text": text }));
    }

    fn print(&mut self) -> Value {
        self.call(
            "Page.printToPDF",
            json!({ "paperWidth": 8.27, "paperHeight": 11.69 }),
        )["data"]
            .take()
    }

    fn complaints(&mut self) -> Vec<Value> {
        let is_complaint = |event: &Value| match event["method"].as_str() {
            Some("Runtime.exceptionThrown" | "Log.entryAdded") => true,
            Some("Network.requestWillBeSent") => event["params"]["type"] != "Document",
            _ => false,
        };
        self.events.drain(..).filter(is_complaint).collect()
    }
}
