//! Write: a whole file.

use super::change::Base;
use super::{Arguments, Change, Context};
use models::ToolSpec;
use protocol::Verdict;
use workspace::WorkspacePath;

#[derive(Clone)]
pub struct Write {
    pub path: WorkspacePath,
    content: String,
}

pub fn spec() -> ToolSpec {
    let parameters = [("path", "string", "Relative to the repository's root"), ("content", "string", "The whole file")];
    super::spec("Write", "Create a file, or replace all of one. To change a part, use Edit.", 2, &parameters)
}

impl Write {
    pub(super) fn parse(arguments: &Arguments<'_>) -> Result<Self, String> {
        if arguments.required::<String>("path")?.ends_with('/') {
            return Err("The path names a folder. Write a file in it, and the folder is made too.".to_owned());
        }
        Ok(Self { path: arguments.path()?, content: arguments.required("content")? })
    }

    pub async fn plan(&self, context: &Context) -> Result<Change, String> {
        let base = Base::load(context, &self.path).await?;
        let old = match &base.file {
            _ if !base.exists => String::new(),
            _ if context.policy.read(&self.path).verdict != Verdict::Allow => {
                "[All of the present file, which is not shown]\n".to_owned()
            }
            Some(file) => file.text(),
            None => "[All of the present file, which is binary]\n".to_owned(),
        };
        base.change(old, self.content.clone()).await
    }
}
