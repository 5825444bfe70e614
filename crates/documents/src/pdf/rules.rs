//! The straight lines on a page, which part cells and rows.

use super::words::upright;
use hayro_interpret::kurbo::Line;

/// A page with more is a drawing, whose lines part nothing.
const MAX_RULES: usize = 20_000;
const TOLERANCE: f64 = 1.0;

/// At `at` on one axis, and from `from` to `to` on the other.
#[derive(Clone, Copy)]
pub struct Rule {
    pub at: f64,
    pub from: f64,
    pub to: f64,
}

/// Each kind is in the order of `at`.
#[derive(Default)]
pub struct Rules {
    pub horizontal: Vec<Rule>,
    vertical: Vec<Rule>,
}

/// A rule is often drawn cell by cell.
fn joined(mut rules: Vec<Rule>) -> Vec<Rule> {
    let key = |rule: &Rule| (rule.at / TOLERANCE * 2.0).round();
    rules.sort_by(|own, other| key(own).total_cmp(&key(other)).then(own.from.total_cmp(&other.from)));
    rules.dedup_by(|next, last| {
        let goes_on = key(next) == key(last) && next.from <= last.to + TOLERANCE;
        if goes_on {
            last.to = last.to.max(next.to);
        }
        goes_on
    });
    rules.retain(|rule| rule.to - rule.from > 3.0);
    rules.sort_by(|own, other| own.at.total_cmp(&other.at));
    rules
}

fn between(rules: &[Rule], low: f64, high: f64) -> &[Rule] {
    let start = rules.partition_point(|rule| rule.at < low);
    &rules[start..rules.partition_point(|rule| rule.at <= high).max(start)]
}

impl Rules {
    /// As text at this angle sees them.
    pub fn new(lines: &[Line], angle: i32) -> Self {
        let mut horizontal = Vec::new();
        let mut vertical = Vec::new();
        for line in lines.iter().filter(|_| lines.len() <= MAX_RULES) {
            let start = upright(line.p0, angle);
            let end = upright(line.p1, angle);
            if (start.y - end.y).abs() < TOLERANCE {
                horizontal.push(Rule { at: start.y, from: start.x.min(end.x), to: start.x.max(end.x) });
            } else if (start.x - end.x).abs() < TOLERANCE {
                vertical.push(Rule { at: start.x, from: start.y.min(end.y), to: start.y.max(end.y) });
            }
        }
        Self { horizontal: joined(horizontal), vertical: joined(vertical) }
    }

    /// Whether a vertical rule stands between `left` and `right` at the height `y`.
    pub fn part_sideways(&self, left: f64, right: f64, y: f64) -> bool {
        between(&self.vertical, left - TOLERANCE, right + TOLERANCE)
            .iter()
            .any(|rule| (rule.from..=rule.to).contains(&y))
    }

    /// The horizontal rules between two heights.
    pub fn across(&self, top: f64, bottom: f64) -> &[Rule] {
        between(&self.horizontal, top, bottom)
    }
}
