//! A page of the web as Markdown, without what only leads elsewhere.

use htmd::HtmlToMarkdown;
use htmd::options::{BulletListMarker, Options};

const LEFT_OUT: [&str; 10] = ["head", "script", "style", "template", "svg", "img", "iframe", "nav", "footer", "button"];

pub fn to_markdown(html: &str) -> std::io::Result<String> {
    let options = Options { bullet_list_marker: BulletListMarker::Dash, ul_bullet_spacing: 1, ..Options::default() };
    let converter =
        HtmlToMarkdown::builder().options(options).skip_tags(LEFT_OUT.into()).scripting_enabled(false).build();
    let tree = converter.html_to_tree(html)?;
    if let Some(main) = tree.root().find(|node| node.tag_name() == Some("main")) {
        let markdown = converter.convert(&main)?;
        if !markdown.trim().is_empty() {
            return Ok(markdown);
        }
    }
    converter.convert(tree.root())
}
