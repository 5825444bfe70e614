//! The command line.

mod guides;
mod projects;
mod run;
mod serve;
mod users;

use app::server::config::Config;
use app::server::data_dir::DataDir;
use app::server::{doctor, http, store};
use clap::{Args, CommandFactory, Parser, Subcommand};
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use tracing_subscriber::EnvFilter;

/// Ask an AI agent about a code repository, in the browser, and let it work there.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    api: serve::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server (the default)
    Api(serve::Options),
    /// Do one turn, and print its answer
    Run(run::Options),
    /// Add and list projects
    Project(projects::Options),
    /// Check the citations of a repository's guides
    Guides(guides::Options),
    /// Copy the store to a file, even while the server runs
    Backup {
        /// A file that does not exist yet
        file: PathBuf,
        #[command(flatten)]
        place: Place,
    },
    /// Copy the SQLite store into the PostgreSQL database that store.url names, and check the copy
    CopyStore {
        /// A backup to copy instead
        #[arg(long, value_name = "FILE")]
        from: Option<PathBuf>,
        #[command(flatten)]
        place: Place,
    },
    /// Manage users and their API tokens
    User(users::Options),
    /// Check the config, the store, the sandbox and each model
    Doctor(Place),
    /// Print the OpenAPI description
    Openapi,
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
struct Place {
    /// The repository to work in
    #[arg(long, global = true, value_name = "DIR", default_value = ".")]
    workspace: PathBuf,
    /// Where conversations are kept [default: one folder per workspace under ~/.local/share/codumentor]
    #[arg(long, global = true, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The trusted config file [default: ~/.config/codumentor/codumentor.yaml]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Place {
    fn open(&self) -> anyhow::Result<(Config, DataDir)> {
        let config = Config::load(&self.workspace, self.config.as_deref())?;
        let data = DataDir::locate(&config.workspace, self.data_dir.as_deref())?;
        Ok((config, data))
    }
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    if let Some(code) = starter::main(&arguments).or_else(|| sandbox::helper_main(&arguments)) {
        return code;
    }
    if let [first, job] = &arguments[..]
        && first == documents::WORK
    {
        return documents::work(job);
    }
    process::embed_starter(include_bytes!(concat!(env!("OUT_DIR"), "/starter")));
    let cli = Cli::parse();
    let command = cli.command.unwrap_or(Command::Api(cli.api));
    let levels =
        if matches!(command, Command::Run(_) | Command::Project(_)) { "warn" } else { "warn,codumentor=info,app=info" };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(levels));
    // rmcp logs whole addresses, which may hold keys. Its failures are logged by their callers.
    let filter = filter.add_directive("rmcp=off".parse().expect("this is a directive"));
    // Reporting a failed write to the log would write there again, and panic when the disk is full.
    let logs =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).log_internal_errors(false);
    if matches!(&command, Command::Api(options) if options.json_logs) {
        logs.json().init();
    } else {
        logs.with_ansi(std::io::stderr().is_terminal()).with_target(false).init();
    }
    match run(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<run::Interrupted>() => ExitCode::from(run::INTERRUPTED),
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Api(options) => serve::serve(options).await,
            Command::Run(options) => run::run(options).await,
            Command::Project(options) => projects::run(options).await,
            Command::Guides(options) => guides::run(options),
            Command::User(options) => users::run(options).await,
            Command::Doctor(place) => examine(&place).await,
            Command::Openapi => Ok(writeln!(std::io::stdout(), "{:#}", http::description())?),
            Command::Completions { shell } => {
                clap_complete::generate(shell, &mut Cli::command(), "codumentor", &mut std::io::stdout());
                Ok(())
            }
            Command::CopyStore { from, place } => copy_store(from, &place).await,
            Command::Backup { file, place } => back_up(&file, &place).await,
        }
    });
    // A search or a checksum on a blocking thread is not worth waiting for.
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    outcome
}

async fn back_up(file: &Path, place: &Place) -> anyhow::Result<()> {
    let (config, data) = place.open()?;
    store::backup(data.path(), config.database.as_ref(), file).await?;
    println!("Wrote {}", file.display());
    let missing = store::branches_missing_from(file).await?;
    anyhow::ensure!(
        missing.is_empty(),
        "It lacks the work on {}, as a branch with over 100 MB of changes is left out. Land that, or fetch it.",
        missing.join(", ")
    );
    Ok(())
}

async fn copy_store(from: Option<PathBuf>, place: &Place) -> anyhow::Result<()> {
    let (config, data) = place.open()?;
    let missing = "There is no database to copy into; set store.url or CODUMENTOR_DATABASE_URL.";
    let url = config.database.ok_or_else(|| anyhow::anyhow!(missing))?;
    // What a running server stored from now on would be left behind.
    let data = data.lock()?;
    let file = from.unwrap_or_else(|| data.path().join(store::FILE_NAME));
    anyhow::ensure!(file.is_file(), "There is no store at {}; pass --data-dir or --from.", file.display());
    for (table, rows) in store::copy_into(&url, &file, data.path()).await?.into_iter().filter(|(_, rows)| *rows > 0) {
        println!("{rows:>9} {table}");
    }
    println!("{url} now holds these rows, each read back and compared. {} is unchanged.", file.display());
    Ok(())
}

async fn examine(place: &Place) -> anyhow::Result<()> {
    let (config, data) = place.open()?;
    let findings = doctor::examine(&config, &data, &process::Helper::own_executable()?).await;
    for (part, finding) in &findings {
        match finding {
            Ok(fact) => println!("ok       {part}: {fact}"),
            Err(problem) => println!("PROBLEM  {part}: {problem}"),
        }
    }
    anyhow::ensure!(findings.iter().all(|(_, finding)| finding.is_ok()), "Not everything is in order.");
    Ok(())
}
