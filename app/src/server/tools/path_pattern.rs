//! A pattern for paths, as Glob and Grep take it.

use super::Places;
use super::arguments::resolve;
use globset::{GlobBuilder, GlobMatcher};
use std::path::Path;
use workspace::as_typed;

pub struct PathPattern {
    /// `None` for a name such as `a[.txt`, which is no pattern but may be a file's.
    matcher: Option<GlobMatcher>,
    text: String,
}

impl PathPattern {
    pub fn new(pattern: &str) -> Result<Self, String> {
        let text = as_typed(pattern);
        let matcher = match GlobBuilder::new(&text).literal_separator(true).build() {
            Ok(glob) => Some(glob.compile_matcher()),
            Err(_) if !text.trim_start_matches("**/").contains('*') => None,
            Err(error) => return Err(format!("{error}. A pattern looks like src/**/*.rs")),
        };
        Ok(Self { matcher, text })
    }

    /// A path such as `app/[id].tsx` matches itself too.
    pub fn matches(&self, path: &Path) -> bool {
        let mut path = path.to_string_lossy();
        if !path.is_ascii() {
            path = as_typed(&path).into();
        }
        let is_itself = match self.text.strip_prefix("**/") {
            Some(end) => Path::new(&*path).ends_with(end),
            None => path == self.text,
        };
        is_itself || self.matcher.as_ref().is_some_and(|matcher| matcher.is_match(&*path))
    }
}

/// How many bytes at a pattern's start name a folder that exists. That is meant as it is, as with app/[id]/.
pub fn existing_folder(pattern: &str, places: &Places) -> usize {
    let before_star = pattern.split('*').next().unwrap_or_default();
    let is_folder = |end: &usize| resolve(places, &pattern[..*end]).is_ok_and(|path| path.real().is_dir());
    before_star.rmatch_indices('/').map(|(at, _)| at).find(is_folder).unwrap_or(0)
}
