//! `${NAME}` in settings, and keeping what it may stand for out of messages.

/// Shorter values are ordinary words.
const SHORTEST_SECRET: usize = 6;

/// With each `${NAME}`, `${env:NAME}` and `${NAME:-default}` filled in. The error is a name that has no value.
pub fn with_variables(text: &str, mut value_of: impl FnMut(&str) -> Option<String>) -> Result<String, String> {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, (inner, after))) =
        rest.split_once("${").and_then(|(before, open)| Some((before, open.split_once('}')?)))
    {
        let inner = inner.strip_prefix("env:").unwrap_or(inner);
        let value = match inner.split_once(":-") {
            Some((name, default)) => value_of(name).filter(|value| !value.is_empty()).unwrap_or(default.to_owned()),
            None => value_of(inner).ok_or(inner)?,
        };
        filled.extend([before, &value]);
        rest = after;
    }
    Ok(filled + rest)
}

/// Servers quote credentials back, and errors are shown and stored. Of `Bearer TOKEN`, the token alone counts too.
pub fn without_secrets<'a>(text: &str, secrets: impl IntoIterator<Item = &'a String>) -> String {
    let forms = secrets.into_iter().flat_map(|secret| [secret.as_str(), secret.rsplit(' ').next().unwrap_or_default()]);
    let mut forms: Vec<&str> = forms.filter(|form| form.len() >= SHORTEST_SECRET).collect();
    forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
    forms.into_iter().fold(text.to_owned(), |text, form| text.replace(form, "[key]"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn each_form_of_a_variable_is_filled_in_once() {
        let fill = |text| with_variables(text, |name| (name == "A").then(|| "${B}".to_owned()));
        assert_eq!(fill("${A} ${env:A} ${A:-x} ${B:-y} $A ${"), Ok("${B} ${B} ${B} y $A ${".to_owned()));
        assert_eq!(fill("${env:B}"), Err("B".to_owned()));
    }

    proptest! {
        #![proptest_config(seeded::config(1000))]

        #[test]
        fn a_value_is_put_in_as_it_is(
            parts in prop::collection::vec(
                (seeded::text(&["$", "}", ":-", "a"], 4), "\\$\\{(env:)?A(:-b)?\\}|\\$\\{B:-<\\}"),
                0..4,
            ),
            value in seeded::text(&["${A}", "${", "}", "a"], 4),
        ) {
            let value = value + ".";
            let mut text = String::new();
            let mut expected = String::new();
            for (plain, variable) in &parts {
                let plain = plain.replace('{', "");
                text += &plain;
                text += variable;
                expected += &plain;
                expected += if variable.contains('A') { value.as_str() } else { "<" };
            }
            prop_assert_eq!(with_variables(&text, |name| (name == "A").then(|| value.clone())), Ok(expected));
        }
    }
}
