//! A page of the web as Markdown, without what only leads elsewhere.

use htmd::HtmlToMarkdown;
use htmd::options::{BulletListMarker, Options};

const LEFT_OUT: [&str; 8] = ["head", "script", "style", "template", "svg", "img", "iframe", "button"];
const AROUND_THE_TEXT: [&str; 2] = ["nav", "footer"];

fn converter(left_out: Vec<&str>) -> HtmlToMarkdown {
    let options = Options { bullet_list_marker: BulletListMarker::Dash, ul_bullet_spacing: 1, ..Options::default() };
    HtmlToMarkdown::builder().options(options).skip_tags(left_out).scripting_enabled(false).build()
}

pub fn to_markdown(html: &str) -> std::io::Result<String> {
    let of_page = converter([&LEFT_OUT[..], &AROUND_THE_TEXT].concat());
    let tree = of_page.html_to_tree(html)?;
    if let Some(main) = tree.root().find(|node| node.tag_name() == Some("main")) {
        // Here a list of links is the page's own table of contents.
        let markdown = converter(LEFT_OUT.into()).convert(&main)?;
        if !markdown.trim().is_empty() {
            return Ok(markdown);
        }
    }
    of_page.convert(tree.root())
}
