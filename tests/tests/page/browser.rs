//! A headless browser on local files, used with the mouse and the keyboard.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kroof_tests::Sandbox;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const PATIENCE: Duration = Duration::from_secs(120);

/// One browser at a time: each is several processes.
static TURN: Mutex<()> = Mutex::new(());

/// What each browser does in its own way.
pub trait Engine {
    /// This and the next two return once a document has loaded.
    fn visit(&mut self, url: &str);
    fn reload(&mut self);
    fn back(&mut self);
    fn set_size(&mut self, width: u32, height: u32);
    fn prefer_dark(&mut self, is_dark: bool);
    fn evaluate(&mut self, expression: &str) -> Value;
    fn point(&mut self, at: [i64; 2], is_click: bool);
    /// Presses a key, named as in `KeyboardEvent.key`.
    fn key(&mut self, key: &str);
    fn insert(&mut self, text: &str);
    /// A PDF on A4 paper, in Base64.
    fn print(&mut self) -> Value;
    /// Scripts that failed, what was refused, and requests for anything but the page.
    fn complaints(&mut self) -> Vec<Value>;
}

/// A browser's processes, with a home folder of their own.
pub struct Process {
    pub child: Child,
    pub home: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Process {
    pub fn start(command: impl FnOnce(&Path) -> Command) -> Self {
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let home = TempDir::new().unwrap();
        let child = command(home.path())
            .env("HOME", home.path())
            .process_group(0)
            .spawn();
        Self {
            child: child.expect("no such browser; `scripts/get.sh chromium firefox` installs them"),
            home,
            _turn: turn,
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            // SAFETY: the group is that of our own child, which has not been reaped.
            unsafe { libc::kill(-(self.child.id() as i32), libc::SIGKILL) };
            self.child.wait().ok();
        }
    }
}

pub struct Browser {
    pub engine: Box<dyn Engine>,
    /// Where the page is that it shows.
    sandbox: Sandbox,
}

impl Browser {
    pub fn new(engine: impl Engine + 'static) -> Self {
        Self {
            engine: Box::new(engine),
            sandbox: Sandbox::new(),
        }
    }

    /// Shows the page of the profiles at `path`, in a window of 1280 by 900 pixels.
    pub fn show(&mut self, path: impl AsRef<Path>) {
        self.sandbox = Sandbox::new();
        let report = self.sandbox.kroof(["report", "--html", "page.html"]);
        report.arg(path.as_ref()).succeeds();
        self.engine.visit(&format!(
            "file://{}",
            self.sandbox.path("page.html").display()
        ));
        self.resize(1280, 900);
    }

    pub fn show_json(&mut self, profile: &Value) {
        let sandbox = Sandbox::new();
        self.show(sandbox.write("profile.json", profile.to_string()));
    }

    /// Returns once the page has been drawn at that size.
    pub fn resize(&mut self, width: u32, height: u32) {
        self.engine.set_size(width, height);
        self.wait_for(&format!("innerWidth == {width} && innerHeight == {height}"));
    }

    /// Waits until `condition` has held for three frames.
    pub fn wait_for(&mut self, condition: &str) {
        self.eval(&format!(
            "new Promise(done => (function wait(left) {{
                left ? requestAnimationFrame(() => wait(({condition}) ? left - 1 : 3)) : done() }})(3))"
        ));
    }

    /// The value of a JavaScript expression, once it has settled.
    pub fn eval(&mut self, expression: &str) -> Value {
        self.engine.evaluate(expression)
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

    /// Scrolls to an element, and returns where its middle is.
    fn middle(&mut self, selector: &str) -> [i64; 2] {
        let middle = "e.scrollIntoView({block: 'center'}), e = e.getBoundingClientRect(), [e.x + e.width / 2, e.y + e.height / 2].map(Math.round)";
        serde_json::from_value(self.on(selector, middle)).unwrap()
    }

    pub fn hover(&mut self, selector: &str) {
        let at = self.middle(selector);
        self.engine.point(at, false);
    }

    pub fn click(&mut self, selector: &str) {
        let at = self.middle(selector);
        self.engine.point(at, true);
    }

    /// Presses keys, named as in `KeyboardEvent.key`, between spaces.
    pub fn press(&mut self, keys: &str) {
        keys.split(' ').for_each(|key| self.engine.key(key));
    }

    /// Types `text` over what an input holds.
    pub fn type_into(&mut self, selector: &str, text: &str) {
        self.on(selector, "e.focus(), e.select()");
        self.engine.insert(text);
    }

    /// The text that the page has on paper.
    pub fn printed(&mut self) -> String {
        let pdf = self
            .sandbox
            .write("page.base64", self.engine.print().as_str().unwrap());
        let script = "base64 --decode \"$0\" | pdftotext -layout - -";
        let output = Command::new("sh")
            .args(["-c", script])
            .arg(pdf)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "`scripts/get.sh firefox` installs pdftotext"
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Asserts that no script failed, nothing was refused, and only the page itself was requested.
    #[track_caller]
    pub fn assert_clean(&mut self) {
        self.eval("0");
        assert_eq!(self.engine.complaints(), [Value::Null; 0]);
    }
}
