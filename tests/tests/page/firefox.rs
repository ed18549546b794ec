//! Drives headless Firefox through Marionette, its own form of WebDriver, on a port of this machine.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::browser::{Engine, PATIENCE, Process};

/// Any free port, no network, and few processes.
const PREFERENCES: &str = r#"
user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.trr.mode", 5);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("focusmanager.testmode", true);
"#;
const ADVICE: &str = "Firefox does not answer; `scripts/get.sh firefox` installs it";

pub struct Firefox {
    socket: BufReader<TcpStream>,
    _process: Process,
}

impl Firefox {
    pub fn start() -> Self {
        let mut process = Process::start(|home| {
            std::fs::write(home.join("user.js"), PREFERENCES).unwrap();
            let mut command = Command::new("firefox-esr");
            command
                .args(["--headless", "--marionette", "--no-remote", "--profile"])
                .arg(home);
            // The size of the page and the console are the browser's own, not the page's.
            command.env("MOZ_REMOTE_ALLOW_SYSTEM_ACCESS", "1");
            command.stdout(Stdio::null()).stderr(Stdio::null());
            command
        });
        let (file, start) = (
            process.home.path().join("MarionetteActivePort"),
            Instant::now(),
        );
        let port: u16 = loop {
            if let Some(port) = std::fs::read_to_string(&file)
                .ok()
                .and_then(|it| it.trim().parse().ok())
            {
                break port;
            }
            assert!(
                start.elapsed() < PATIENCE && process.child.try_wait().unwrap().is_none(),
                "{ADVICE}"
            );
            std::thread::sleep(Duration::from_millis(50));
        };
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).expect(ADVICE);
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut browser = Self {
            socket: BufReader::new(socket),
            _process: process,
        };
        browser.receive();
        browser.call("WebDriver:NewSession", json!({}));
        browser.call(
            "WebDriver:SetWindowRect",
            json!({ "width": 2000, "height": 1200 }),
        );
        browser
    }

    /// A message is its length, a colon, and JSON.
    fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        self.socket.read_until(b':', &mut length).expect(ADVICE);
        let length = String::from_utf8_lossy(&length)
            .trim_end_matches(':')
            .parse();
        serde_json::from_reader(self.socket.by_ref().take(length.expect(ADVICE))).unwrap()
    }

    fn call(&mut self, command: &str, params: Value) -> Value {
        let request = json!([0, 1, command, params]).to_string();
        let message = format!("{}:{request}", request.len());
        self.socket
            .get_mut()
            .write_all(message.as_bytes())
            .expect(ADVICE);
        let mut answer = self.receive();
        assert!(answer[2].is_null(), "{request}: {answer}");
        answer[3]["value"].take()
    }

    /// Evaluates `expression` in the browser's window, around the page.
    fn evaluate_outside(&mut self, expression: &str) -> Value {
        self.call("Marionette:SetContext", json!({ "value": "chrome" }));
        let value = self.evaluate(expression);
        self.call("Marionette:SetContext", json!({ "value": "content" }));
        value
    }

    fn act(&mut self, device: &str, actions: Vec<Value>) {
        let actions = json!({ "type": device, "id": device, "actions": actions });
        self.call("WebDriver:PerformActions", json!({ "actions": [actions] }));
    }
}

impl Engine for Firefox {
    fn visit(&mut self, url: &str) {
        self.call("WebDriver:Navigate", json!({ "url": url }));
    }

    fn reload(&mut self) {
        self.call("WebDriver:Refresh", json!({}));
    }

    fn back(&mut self) {
        self.call("WebDriver:Back", json!({}));
    }

    /// A window cannot be as narrow as a phone, but the page in it can.
    fn set_size(&mut self, width: u32, height: u32) {
        self.evaluate_outside(&format!(
            "void Object.assign(gBrowser.selectedBrowser.style, {{ width: '{width}px', height: '{height}px' }})"
        ));
    }

    fn prefer_dark(&mut self, is_dark: bool) {
        let scheme = if is_dark { "dark" } else { "light" };
        self.evaluate_outside(&format!(
            "gBrowser.selectedBrowser.browsingContext.prefersColorSchemeOverride = '{scheme}'"
        ));
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        self.call(
            "WebDriver:ExecuteScript",
            json!({ "script": format!("return ({expression})"), "args": [] }),
        )
    }

    fn point(&mut self, [x, y]: [i64; 2], is_click: bool) {
        let mut actions = vec![json!({ "type": "pointerMove", "x": x, "y": y })];
        if is_click {
            actions.extend(
                ["pointerDown", "pointerUp"].map(|kind| json!({ "type": kind, "button": 0 })),
            );
        }
        self.act("pointer", actions);
    }

    fn key(&mut self, key: &str) {
        let code = match key {
            "Tab" => "\u{e004}",
            "Enter" => "\u{e006}",
            "Escape" => "\u{e00c}",
            "End" => "\u{e010}",
            "Home" => "\u{e011}",
            "ArrowLeft" => "\u{e012}",
            "ArrowRight" => "\u{e014}",
            "ArrowDown" => "\u{e015}",
            character => character,
        };
        self.act(
            "key",
            ["keyDown", "keyUp"]
                .map(|kind| json!({ "type": kind, "value": code }))
                .into(),
        );
    }

    fn insert(&mut self, text: &str) {
        text.chars().for_each(|it| self.key(&it.to_string()));
    }

    fn print(&mut self) -> Value {
        self.call(
            "WebDriver:Print",
            json!({ "page": { "width": 21.0, "height": 29.7 } }),
        )
    }

    fn complaints(&mut self) -> Vec<Value> {
        let errors = "Services.console.getMessageArray()
            .filter(it => it instanceof Ci.nsIScriptError && it.sourceName.startsWith('file:') && !(it.flags & it.warningFlag))
            .map(String)";
        serde_json::from_value(self.evaluate_outside(errors)).unwrap()
    }
}
