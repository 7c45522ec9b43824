//! Turning the compiler's names and users' labels into short, harmless text.

use std::fmt::{self, Write};

use ephemeron_gc::internal::graph::{Graph, Label};

/// A type or function's name without its modules, lifetimes and heap mode.
#[cfg_attr(not(debug_assertions), inline)]
pub(crate) fn short(name: &str) -> String {
    let mut name = name.to_owned();
    for mode in [std::any::type_name::<crate::Local>(), std::any::type_name::<crate::Shared>()] {
        name = name.replace(&format!(", {mode}"), "").replace(&format!("<{mode}>"), "");
    }
    for lifetime in ["'_, ", "<'_>", " + '_", "'_ "] {
        name = name.replace(lifetime, "");
    }
    let mut short = String::new();
    let mut parts = name.split("::").peekable();
    while let Some(part) = parts.next() {
        let before = part.trim_end_matches(|c: char| !" ,<>()[]&*;=".contains(c));
        let segment = &part[before.len()..];
        if parts.peek().is_none() {
            short += part;
        } else if segment.is_empty() || segment.starts_with(char::is_uppercase) {
            short = short + part + "::";
        } else {
            short += before;
        }
    }
    short
}

/// What to call a handler: `Panel::on_theme`, or `a lambda in open_window`. The library's own
/// functions go unnamed.
#[cfg_attr(not(debug_assertions), inline)]
pub(crate) fn handler(name: &str) -> String {
    let krate = name.trim_start_matches('<').split("::").next();
    if matches!(krate, Some("ephemeron" | "ephemeron_gc" | "ephemeron_weak" | "ephemeron_gtk")) {
        return "a built-in handler".into();
    }
    let mut outer = name;
    while let Some((before, last)) = outer.rsplit_once("::")
        && last.starts_with('{')
        && last.ends_with('}')
    {
        outer = before;
    }
    if outer == name { short(name) } else { format!("a lambda in {}", short(outer)) }
}

/// The way to a pointer, such as `tabs[2].page`.
#[cfg_attr(not(debug_assertions), inline)]
pub(crate) fn field(graph: &Graph, path: &[Label]) -> String {
    let mut text = String::new();
    for label in path {
        match label {
            Label::Field(name) if text.is_empty() => text += name,
            Label::Field(name) => text = text + "." + name,
            Label::Index(index) => text += &format!("[{index}]"),
            Label::Key(key) => text += &format!("[{}]", graph.key(*key)),
        }
    }
    text
}

/// A field together with the type that has it, such as `App.tabs[2]`.
#[cfg_attr(not(debug_assertions), inline)]
pub(crate) fn place(holder: &str, field: &str) -> String {
    let dot = if field.is_empty() || field.starts_with('[') { "" } else { "." };
    format!("{holder}{dot}{field}")
}

/// Shows text with the characters escaped that would steer a terminal or reorder a line.
pub(crate) struct Plain<'a>(pub(crate) &'a str);

impl fmt::Display for Plain<'_> {
    #[cfg_attr(not(debug_assertions), inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
                write!(f, "{}", c.escape_default())
            } else {
                f.write_char(c)
            }
        })
    }
}

/// A place in the source, as `file:line`.
#[cfg_attr(not(debug_assertions), inline)]
pub(crate) fn line(site: &std::panic::Location<'_>) -> String {
    format!("{}:{}", site.file(), site.line())
}

/// A number with its noun, as in `1 object` and `2 objects`.
pub(crate) fn counted<N: fmt::Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    if count == N::from(1) { format!("1 {noun}") } else { format!("{count} {}", plural(noun)) }
}

#[cfg_attr(not(debug_assertions), inline)]
pub(crate) fn plural(noun: &str) -> String {
    noun.strip_suffix("ry").map_or_else(|| format!("{noun}s"), |stem| format!("{stem}ries"))
}

/// `text`, or if it has over `most` characters, that many from its two ends.
#[cfg_attr(not(debug_assertions), inline)]
pub(crate) fn abridged(text: &str, most: usize) -> String {
    let length = text.chars().count();
    if length <= most {
        return text.to_owned();
    }
    let tail = text.chars().skip(length - most / 2);
    text.chars().take(most / 2).chain("...".chars()).chain(tail).collect()
}
