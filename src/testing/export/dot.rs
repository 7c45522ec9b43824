//! Graphviz pictures.

use ephemeron_gc::internal::graph::Hold;
use rustc_hash::FxHashSet;

use super::HeapSnapshot;
use crate::testing::graph::names::{self, Plain, counted};
use crate::testing::path::{RetentionPath, Step};

const OBJECT: &str = "shape=box, style=rounded";
const TARGET: &str = "shape=box, style=\"rounded,filled\", fillcolor=mistyrose";
const ROOT: &str = "shape=box, style=filled, fillcolor=gray90, color=gray90";
const GAP: &str = "shape=plaintext";

const STRONG: &str = "style=solid";
const WEAK: &str = "style=dashed, color=gray50, fontcolor=gray40, arrowhead=empty";
const EPHEMERON: &str = "style=dotted, color=blue, fontcolor=blue, arrowhead=diamond";
const CULPRIT: &str = "color=red, fontcolor=red, penwidth=2";

/// Graphviz refuses a quoted string of 16,384 bytes. A label has at most four lines, and a character
/// takes at most ten bytes once it is escaped.
const LONGEST_LINE: usize = 240;

struct Dot(String);

impl Dot {
    #[cfg_attr(not(debug_assertions), inline)]
    fn new() -> Self {
        let font = "fontname=Helvetica, fontsize";
        Self(format!("digraph heap {{\n  node [{font}=12];\n  edge [{font}=10];\n"))
    }

    /// Adds a node or an edge, with a line of its label for each of `lines`.
    fn add(&mut self, what: &str, lines: &[impl AsRef<str>], style: &str) {
        // In a label, a backslash starts an escape and an ampersand an entity.
        let escape = |line: &str| {
            let line = names::abridged(line, LONGEST_LINE);
            Plain(&line)
                .to_string()
                .replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('&', "&amp;")
        };
        let lines: Vec<_> = lines.iter().map(|line| escape(line.as_ref())).collect();
        self.0 += &format!("  {what} [label=\"{}\", {style}];\n", lines.join("\\n"));
    }

    fn finish(self) -> String {
        self.0 + "}\n"
    }
}

impl HeapSnapshot {
    /// The heap in Graphviz's DOT language, which can lay out some hundreds of objects.
    ///
    /// Strong pointers are solid, and weak ones dashed and grey. A value that needs both a table
    /// and a key has a dotted blue edge from each.
    #[cfg_attr(not(debug_assertions), inline)]
    pub fn to_dot(&self) -> String {
        let (model, mut dot) = (&self.model, Dot::new());
        for (number, root) in model.outer_roots() {
            dot.add(&format!("root{number}"), &[self.root_caption(root)], ROOT);
            dot.add(&format!("root{number} -> n{}", root.node), &[""], STRONG);
        }
        for &node in &model.order {
            dot.add(&format!("n{node}"), &[model.name(node)], OBJECT);
            for link in self.live_links_of(node) {
                let (to, mut caption) = (model.link(link).to, self.caption(link));
                let style = match model.hold(link) {
                    Hold::Strong => STRONG,
                    Hold::Weak => WEAK,
                    Hold::Root(root) => {
                        caption.push(self.root_caption(&model.graph.roots[root as usize]));
                        STRONG
                    }
                    Hold::Ephemeron(key) => {
                        dot.add(&format!("n{key} -> n{to}"), &["key"], EPHEMERON);
                        EPHEMERON
                    }
                };
                dot.add(&format!("n{node} -> n{to}"), &caption, style);
            }
        }
        dot.finish()
    }
}

impl RetentionPath {
    /// The path and its side paths in Graphviz's DOT language, with the culprit in red. The styles
    /// are those of [`HeapSnapshot::to_dot`].
    #[cfg_attr(not(debug_assertions), inline)]
    pub fn to_dot(&self) -> String {
        let (mut dot, mut drawn) = (Dot::new(), FxHashSet::default());
        let paths = || std::iter::once(self).chain(self.side_paths());
        let shown: FxHashSet<_> = paths().flat_map(Self::steps).map(|step| step.node).collect();
        for path in paths() {
            for (index, step) in path.steps.iter().enumerate() {
                let node = step.node;
                if !drawn.insert(node) {
                    continue;
                }
                let style = if node == self.target().node { TARGET } else { OBJECT };
                dot.add(&format!("n{node}"), &[step.type_name()], style);
                let from = match (index.checked_sub(1), path.gap_before(index)) {
                    (None, _) => {
                        dot.add(&format!("root{node}"), &[step.reason()], ROOT);
                        format!("root{node}")
                    }
                    (Some(before), 0) => format!("n{}", path.steps[before].node),
                    (Some(before), gap) => {
                        let edge = format!("n{} -> gap{node}", path.steps[before].node);
                        dot.add(&format!("gap{node}"), &[counted(gap, "more object")], GAP);
                        dot.add(&edge, &[""], STRONG);
                        format!("gap{node}")
                    }
                };
                let caption = if index == 0 { Vec::new() } else { caption(step) };
                let edge = format!("{from} -> n{node}");
                if let Some(table) = step.table() {
                    dot.add(&edge, &["key"], EPHEMERON);
                    if !shown.contains(&table) {
                        dot.add(&format!("n{table}"), &[&step.holder_name], OBJECT);
                    }
                    dot.add(&format!("n{table} -> n{node}"), &caption, EPHEMERON);
                } else {
                    dot.add(
                        &edge,
                        &caption,
                        if node == self.culprit().node { CULPRIT } else { STRONG },
                    );
                }
            }
        }
        dot.finish()
    }
}

#[cfg_attr(not(debug_assertions), inline)]
fn caption(step: &Step) -> Vec<String> {
    let field = Some(step.field()).filter(|field| !field.is_empty()).map(str::to_owned);
    let parts = [field, step.handler().map(str::to_owned), step.location().map(names::line)];
    parts.into_iter().flatten().collect()
}
