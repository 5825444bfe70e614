//! A server in a scratch folder, with its own workspace, data and config.

use super::database::TestDatabase;
use super::{Chat, Client, ScriptedModel, Value, json};
use app::server::config::Config;
use app::server::data_dir::DataDir;
use app::server::http::{self, Assets, Surfaces};
use app::server::{App, Host};
use axum::Router;
use parking_lot::Mutex;
use process::Helper;
use sqlx::{AssertSqlSafe, Connection, SqliteConnection};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use support::Clock;
use tempfile::TempDir;

const OWNER_TOKEN: &str = "owner-token-for-tests";
pub const PASSWORD: &str = "correct horse battery";

pub struct TestApp {
    /// The owner's client.
    pub api: Client,
    pub model: ScriptedModel,
    pub clock: Clock,
    running: Mutex<Option<Arc<App>>>,
    database: Option<TestDatabase>,
    root: PathBuf,
    _folder: TempDir,
}

impl TestApp {
    pub async fn start() -> Self {
        Self::with_config(json!({})).await
    }

    /// `config` holds keys of the trusted codumentor.yaml. Those under `model` are added to the scripted model's.
    pub async fn with_config(mut config: Value) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let model = ScriptedModel::start().await;
        config["model"]["provider"] = "openai-compatible".into();
        config["model"]["base_url"] = model.url.clone().into();
        config["model"]["name"] = "scripted".into();
        let database = TestDatabase::create().await;
        if let Some(database) = &database {
            config["store"]["url"] = database.url.clone().into();
        }
        fs::create_dir(root.join("workspace")).unwrap();
        fs::create_dir(root.join("config")).unwrap();
        // JSON is YAML too.
        fs::write(root.join("config/codumentor.yaml"), format!("{config:#}")).unwrap();
        let api = Client::new(OWNER_TOKEN);
        let app =
            Self { api, model, clock: Clock::default(), running: Mutex::default(), database, root, _folder: folder };
        app.start_again().await;
        app
    }

    /// Ends all work where it stands, as a crash does.
    pub async fn stop(&self) {
        let running = self.running.lock().take();
        running.expect("the app runs").stop().await;
    }

    pub async fn start_again(&self) {
        let config = Config::load_from(&self.root.join("workspace"), self.root.join("config"), None).unwrap();
        let data = DataDir::locate(&config.workspace, Some(&self.data_path(""))).unwrap();
        data.create().unwrap();
        let host = Host { clock: self.clock.clone(), helper: helper(), address: String::new() };
        let app = App::start(&config, data, host).await.unwrap();
        let surfaces = Surfaces { web_ui: true, openai_api: config.enable_openai_api };
        let router: Router = http::router(app.clone(), Assets::new(&[], "test"), OWNER_TOKEN, surfaces);
        self.api.connect(router);
        *self.running.lock() = Some(app);
    }

    pub async fn restart(&self) {
        self.restart_after(Duration::ZERO).await;
    }

    pub async fn restart_after(&self, downtime: Duration) {
        self.stop().await;
        self.clock.advance(downtime);
        self.start_again().await;
    }

    /// A new conversation of the owner's.
    pub async fn chat(&self) -> Chat {
        self.chat_as(&self.api).await
    }

    pub async fn chat_as(&self, client: &Client) -> Chat {
        let created = client.post("/ui/conversations", json!({})).await;
        self.open_as(client, created["id"].as_str().unwrap())
    }

    /// A conversation that exists, as `client` reaches it.
    pub fn open_as(&self, client: &Client, id: &str) -> Chat {
        Chat::new(client.clone(), self.model.clone(), id)
    }

    /// Gives a client that holds an API token of the new user's.
    pub async fn add_user(&self, name: &str, role: &str) -> Client {
        self.api.post("/ui/users", json!({ "name": name, "role": role, "password": PASSWORD })).await;
        let token = self.api.post("/ui/tokens", json!({ "user": name })).await;
        self.api.with_token(token["secret"].as_str())
    }

    pub fn is_on_postgres(&self) -> bool {
        self.database.is_some()
    }

    /// In SQLite's file, or in PostgreSQL's events and items.
    pub async fn store_holds(&self, text: &str) -> bool {
        let Some(database) = &self.database else {
            return String::from_utf8_lossy(&fs::read(self.data_path("codumentor.db")).unwrap()).contains(text);
        };
        let texts = "SELECT data FROM events UNION ALL SELECT item FROM items";
        database.run(&format!("SELECT 1 FROM ({texts}) AS own WHERE data LIKE '%{text}%'")).await > 0
    }

    pub async fn auto_approve(&self) {
        self.api.set_rules(json!({ "auto_approve": true })).await;
    }

    /// In the workspace, or beside it with `../`.
    pub fn path(&self, path: &str) -> PathBuf {
        match path.strip_prefix("../") {
            Some(beside) => self.root.join(beside),
            None => self.root.join("workspace").join(path),
        }
    }

    pub fn data_path(&self, name: &str) -> PathBuf {
        self.root.join("data").join(name)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    /// Runs a script in the workspace as the user would, and gives what it printed.
    pub fn sh(&self, script: &str) -> String {
        let mut bash = std::process::Command::new("bash");
        for role in ["AUTHOR", "COMMITTER"] {
            bash.env(format!("GIT_{role}_NAME"), "Ada").env(format!("GIT_{role}_EMAIL"), "ada@example.invalid");
        }
        bash.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(self.path("")).args(["-ec", script]);
        let output = bash.output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Changes the store behind the app's back, as damage or another release would.
    pub async fn tamper(&self, statement: &str) {
        if let Some(database) = &self.database {
            return assert!(database.run(statement).await > 0, "{statement} changed nothing");
        }
        let url = format!("sqlite://{}", self.data_path("codumentor.db").display());
        let mut store = SqliteConnection::connect(&url).await.unwrap();
        let changed = sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut store).await.unwrap().rows_affected();
        assert!(changed > 0, "{statement} changed nothing");
        store.close().await.unwrap();
    }
}

impl Drop for TestApp {
    fn drop(&mut self) {
        if let Some(app) = self.running.lock().take() {
            app.tasks.shutdown.cancel();
        }
        if !std::thread::panicking() {
            assert_eq!(self.model.faults(), Vec::<String>::new(), "histories that a provider would refuse");
        }
    }
}

/// `cargo test` builds it with the other examples.
fn helper() -> Helper {
    let own = std::env::current_exe().unwrap();
    let path = own.ancestors().nth(2).unwrap().join("examples/test-helper");
    assert!(path.exists(), "Run `cargo build --examples` first, or `cargo test` without `--test`.");
    Helper::at(path)
}
