//! Embeds the starter of commands, and the page: its styles and public files always, and its WASM in a release build.

use anyhow::{Context, Result, anyhow, ensure};
use sha2::{Digest, Sha256};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const WASM_TARGET: &str = "wasm32-unknown-unknown";

type Files = Vec<(String, Vec<u8>)>;

fn main() {
    if can_pack_relocations() {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    if let Err(error) = embed() {
        println!("cargo::error={error:#}");
    }
}

/// That saves 4 MB of the executable and of its memory, and a part of each start. glibc reads them from 2.36 on.
fn can_pack_relocations() -> bool {
    let is_own_glibc = env::var("TARGET").is_ok_and(|own| own.ends_with("linux-gnu") && env::var("HOST") == Ok(own));
    let said = Command::new("getconf").arg("GNU_LIBC_VERSION").output().map(|output| output.stdout).unwrap_or_default();
    let minor = String::from_utf8_lossy(&said).trim().strip_prefix("glibc 2.").and_then(|own| own.parse::<u32>().ok());
    is_own_glibc && minor >= Some(36)
}

fn embed() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let is_release = env::var("PROFILE")? == "release";
    for variable in ["CODUMENTOR_EMBED_UI", "LEPTOS_OUTPUT_NAME"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    println!("cargo::rerun-if-changed=style\ncargo::rerun-if-changed=public");
    let starter = if env::var("CARGO_CFG_TARGET_OS")? == "linux" { starter(&out)? } else { Vec::new() };
    fs::write(out.join("starter"), starter)?;
    let mut files = read_folder(Path::new("public"), "")?;
    files.push((
        "style.css".to_owned(),
        read_folder(Path::new("style"), "")?.into_iter().flat_map(|(_, css)| css).collect(),
    ));
    // cargo-leptos builds the WASM itself.
    if (is_release || env::var_os("CODUMENTOR_EMBED_UI").is_some()) && env::var_os("LEPTOS_OUTPUT_NAME").is_none() {
        files.extend(frontend(&out, if is_release { "wasm-release" } else { "wasm-dev" })?);
    }

    let mut digest = Sha256::new();
    let mut list = String::new();
    for (number, (name, bytes)) in files.iter().enumerate() {
        digest.update(bytes);
        let gzip = out.join(format!("{number}.gz"));
        let brotli = out.join(format!("{number}.br"));
        let mut encoder = flate2::write::GzEncoder::new(
            fs::File::create(&gzip)?,
            flate2::Compression::new(if is_release { 9 } else { 0 }),
        );
        encoder.write_all(bytes)?;
        encoder.finish()?;
        brotli::CompressorWriter::new(fs::File::create(&brotli)?, 1 << 16, if is_release { 11 } else { 0 }, 22)
            .write_all(bytes)?;
        list += &format!(
            "Asset {{ name: {name:?}, gzip: include_bytes!({gzip:?}), brotli: include_bytes!({brotli:?}) }},\n"
        );
    }
    let build = &format!("{:x}", digest.finalize())[..12];
    Ok(fs::write(
        out.join("assets.rs"),
        format!("const BUILD: &str = {build:?};\nstatic FILES: &[Asset] = &[{list}];"),
    )?)
}

/// Has another cargo build `what`. Gives the folder of the results.
fn build(out: &Path, what: &[&str], target: &str, profile: &str, flags: &str) -> Result<PathBuf> {
    // A folder of its own, as the outer build holds the lock on the usual one.
    let folder = out.ancestors().nth(4).context("OUT_DIR is not where cargo puts it")?.join("frontend");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["rustc", "--locked", "--target", target, "--profile", profile, "--target-dir"]).arg(&folder).args(what);
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags).env_remove("RUSTC_WORKSPACE_WRAPPER");
    ensure!(cargo.status()?.success(), "`cargo rustc {}` failed.", what.join(" "));
    Ok(folder.join(target).join(profile))
}

fn starter(out: &Path) -> Result<Vec<u8>> {
    println!("cargo::rerun-if-changed=crates/starter/Cargo.toml\ncargo::rerun-if-changed=Cargo.lock");
    let what = ["--package", "starter", "--example", "small"];
    let built = build(out, &what, &env::var("TARGET")?, "starter", &env::var("CARGO_ENCODED_RUSTFLAGS")?)?;
    watch_sources(&built.join("examples/small.d"))?;
    Ok(fs::read(built.join("examples/small"))?)
}

fn frontend(out: &Path, profile: &str) -> Result<Files> {
    for source in ["app/Cargo.toml", "frontend/Cargo.toml", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={source}");
    }
    let libraries =
        Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", WASM_TARGET]).output()?;
    ensure!(
        Path::new(String::from_utf8(libraries.stdout)?.trim()).exists(),
        "The page needs Rust's WASM target. Run: rustup target add {WASM_TARGET} (or build with scripts/install)"
    );
    let flags = if env::var_os("CARGO_CFG_ERASE_COMPONENTS").is_some() { "--cfg\x1ferase_components" } else { "" };
    // The split goes by the symbols and the relocations.
    let what = ["--package", "frontend", "--features", "split", "--", "-Cstrip=none", "-Clink-arg=--emit-relocs"];
    let built = build(out, &what, WASM_TARGET, profile, flags)?;
    watch_sources(&built.join("frontend.d"))?;

    let package = out.join("pkg");
    let _ = fs::remove_dir_all(&package);
    let first = out.join("frontend.wasm");
    split(&built.join("frontend.wasm"), &first, &package)?;
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen.input_path(first).web(true)?;
    bindgen
        .keep_lld_exports(true)
        .typescript(false)
        .demangle(false)
        .remove_name_section(true)
        .remove_producers_section(true)
        .generate(&package)?;
    // The name that cargo-leptos gives it.
    fs::rename(package.join("frontend_bg.wasm"), package.join("frontend.wasm"))?;
    read_folder(&package, "")
}

/// Writes what a first look at the page needs to `first`, and the rest with its loader into `package`.
fn split(whole: &Path, first: &Path, package: &Path) -> Result<()> {
    let wasm = fs::read(whole)?;
    let mut options = wasm_split_cli_support::Options::new(&wasm);
    options.output_dir = package;
    options.main_out_path = first;
    options.main_module = "./frontend.js";
    options.link_name = "./split.js";
    wasm_split_cli_support::transform(options).map_err(|error| anyhow!("The WASM was not split: {error:#}"))?;
    Ok(())
}

/// Has cargo run this script again only for a file that went into what it built, and so not for the server's code.
fn watch_sources(dep_info: &Path) -> Result<()> {
    let rule = fs::read_to_string(dep_info)?;
    let (_, sources) = rule.split_once(": ").context("cargo's list of sources is not a make rule")?;
    // Spaces part the paths, and one within a path has a backslash before it.
    for source in sources.replace("\\ ", "\0").split_whitespace() {
        println!("cargo::rerun-if-changed={}", source.replace('\0', " "));
    }
    Ok(())
}

/// In order of name.
fn read_folder(folder: &Path, prefix: &str) -> Result<Files> {
    let mut files = Files::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if entry.path().is_dir() {
            files.extend(read_folder(&entry.path(), &format!("{name}/"))?);
        } else {
            files.push((name, fs::read(entry.path())?));
        }
    }
    files.sort();
    Ok(files)
}
