//! Drives headless Chromium through its DevTools protocol, over a pipe and on local files only.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(120);
const OPTIONS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --remote-debugging-pipe";

/// One browser at a time: each is several processes.
static TURN: Mutex<()> = Mutex::new(());

pub struct Browser {
    process: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    last_id: u64,
    events: Vec<Value>,
    _home: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Browser {
    /// A window of 1280 by 900 pixels on `url`, once that has loaded.
    pub fn open(url: &str) -> Self {
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let home = TempDir::new().unwrap();
        let mut command = Command::new("sh");
        // Chromium reads commands from descriptor 3 and answers on 4.
        command.args([
            "-c",
            "exec chromium \"$@\" 3<&0 4>&1 </dev/null >/dev/null 2>&1",
            "chromium",
        ]);
        command
            .args(OPTIONS.split_whitespace())
            .arg("--host-resolver-rules=MAP * ~NOTFOUND");
        command
            .arg(format!("--user-data-dir={}", home.path().display()))
            .env("HOME", home.path());
        if home.path().metadata().unwrap().uid() == 0 {
            command.arg("--no-sandbox");
        }
        let mut process = command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (sender, messages) = channel();
        let output = BufReader::new(process.stdout.take().unwrap());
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
            _home: home,
            _turn: turn,
        };
        let target =
            browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        browser.session = Some(
            browser.call(
                "Target.attachToTarget",
                json!({ "targetId": target, "flatten": true }),
            )["sessionId"]
                .take(),
        );
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call(
            "Emulation.setFocusEmulationEnabled",
            json!({ "enabled": true }),
        );
        browser.resize(1280);
        browser.events.clear();
        browser.call("Page.navigate", json!({ "url": url }));
        browser.eval("new Promise(done => document.readyState == 'complete' ? done() : addEventListener('load', () => done()))");
        browser
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        let advice = "Chromium does not answer; `scripts/get.sh chromium` installs it";
        self.process
            .stdin
            .as_ref()
            .unwrap()
            .write_all(format!("{request}\0").as_bytes())
            .expect(advice);
        loop {
            let mut message = self.messages.recv_timeout(PATIENCE).expect(advice);
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            assert_ne!(message["method"], "Page.javascriptDialogOpening");
            self.events.push(message);
        }
    }

    pub fn resize(&mut self, width: u32) {
        self.call(
            "Emulation.setDeviceMetricsOverride",
            json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false }),
        );
    }

    /// The value of a JavaScript expression, once it has settled.
    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> Value {
        let mut answer = self.call(
            "Runtime.evaluate",
            json!({ "expression": expression, "returnByValue": true, "awaitPromise": true }),
        );
        assert!(
            answer["exceptionDetails"].is_null(),
            "{expression}: {answer}"
        );
        answer["result"]["value"].take()
    }

    /// The text of each visible element that `selector` matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!(
            "[...document.querySelectorAll({})].filter(e => e.checkVisibility()).map(e => e.textContent)",
            json!(selector)
        );
        serde_json::from_value(self.eval(&all)).unwrap()
    }

    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        self.texts(selector)
            .into_iter()
            .next()
            .unwrap_or_else(|| panic!("nothing visible matches {selector}"))
    }

    /// Evaluates `expression`, in which `e` is the first element that `selector` matches.
    #[track_caller]
    pub fn on(&mut self, selector: &str, expression: &str) -> Value {
        self.eval(&format!(
            "(e => ({expression}))(document.querySelector({}))",
            json!(selector)
        ))
    }

    /// Moves the mouse to the middle of an element, and returns where that is.
    #[track_caller]
    pub fn hover(&mut self, selector: &str) -> Value {
        let middle = "e.scrollIntoView({block: 'center'}), e = e.getBoundingClientRect(), [e.x + e.width / 2, e.y + e.height / 2]";
        let at = self.on(selector, middle);
        self.call(
            "Input.dispatchMouseEvent",
            json!({ "type": "mouseMoved", "x": at[0], "y": at[1] }),
        );
        at
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        let at = self.hover(selector);
        for kind in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({ "type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1 }),
            );
        }
    }

    /// Presses keys, named as in `KeyboardEvent.key`, between spaces.
    pub fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            let (code, text) = match key {
                "Tab" => (9, ""),
                "Enter" => (13, "\r"),
                "ArrowDown" => (40, ""),
                _ => (0, ""),
            };
            self.call("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": key, "windowsVirtualKeyCode": code, "text": text }));
            self.call(
                "Input.dispatchKeyEvent",
                json!({ "type": "keyUp", "key": key, "windowsVirtualKeyCode": code }),
            );
        }
    }

    /// Types `text` over what an input holds.
    pub fn type_into(&mut self, selector: &str, text: &str) {
        self.on(selector, "e.focus(), e.select()");
        self.call("Input.insertText", json!({ "text": text }));
    }

    /// Asserts that no script failed, nothing was refused, and only the page itself was requested.
    #[track_caller]
    pub fn assert_clean(&mut self) {
        self.eval("0");
        let of = |method: &'static str| {
            self.events
                .iter()
                .filter(move |event| event["method"] == method)
        };
        assert_eq!(
            of("Runtime.exceptionThrown")
                .chain(of("Log.entryAdded"))
                .collect::<Vec<_>>(),
            [&Value::Null; 0]
        );
        assert_eq!(of("Network.requestWillBeSent").count(), 1);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // SAFETY: the group is that of our own child, which has not been reaped.
        unsafe { libc::kill(-(self.process.id() as i32), libc::SIGKILL) };
        self.process.wait().ok();
    }
}
