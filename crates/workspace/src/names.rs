//! Finding the file that a name means, where the name differs from the file's in ways that nobody can see or type.

use super::{Origin, Workspace, WorkspacePath};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use unicode_normalization::UnicodeNormalization;

/// A name in one Unicode form, with plain spaces and apostrophes. macOS puts a narrow space in a screenshot's name.
pub fn as_typed(name: &str) -> String {
    let plain = |sign: char| match sign {
        '‘' | '’' => '\'',
        _ if sign.is_whitespace() => ' ',
        _ => sign,
    };
    name.nfc().map(plain).collect()
}

impl Workspace {
    /// As [`Self::resolve`], for a path that a model wrote. A name that exists always means itself.
    pub fn resolve_typed(&self, path: &str) -> io::Result<WorkspacePath> {
        let is_named_tilde = path.split('/').next() == Some("~") && self.root.join(path).exists();
        if is_named_tilde {
            return self.resolve_from(&self.root, Path::new(path));
        }
        let exact = self.resolve(path)?;
        let may_look_alike = !path.is_ascii() || path.contains([' ', '\'']);
        if exact.origin != Origin::Disk || !may_look_alike || exact.real.exists() {
            return Ok(exact);
        }
        let mut meant = PathBuf::new();
        for name in exact.named.iter() {
            let spelt = spelling_in(&meant, name)?;
            meant.push(spelt);
        }
        if meant == exact.named { Ok(exact) } else { self.resolve_from(&self.root, &meant) }
    }
}

fn spelling_in(folder: &Path, name: &OsStr) -> io::Result<OsString> {
    if folder.join(name).symlink_metadata().is_ok() {
        return Ok(name.to_owned());
    }
    let wanted = as_typed(&name.to_string_lossy());
    let names = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let mut alike: Vec<OsString> = names.filter(|own| as_typed(&own.to_string_lossy()) == wanted).collect();
    if alike.len() > 1 {
        return Err(io::Error::other(format!("{} names look like {name:?}. Copy one from Glob", alike.len())));
    }
    Ok(alike.pop().unwrap_or_else(|| name.to_owned()))
}
