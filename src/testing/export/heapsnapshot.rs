//! V8's `.heapsnapshot` format, which Chrome DevTools and memlab read.

use std::io::{self, BufWriter, Write};

use ephemeron_gc::internal::graph::{Hold, Label};
use rustc_hash::FxHashMap;

use super::HeapSnapshot;
use crate::testing::graph::role::Role;

/// DevTools reads the file as a stream, and needs its keys in this order.
const META: &str = concat!(
    r#"{"node_fields":["type","name","id","self_size","edge_count","trace_node_id","detachedness"],"#,
    r#""node_types":[["hidden","array","string","object","code","closure","regexp","number","#,
    r#""native","synthetic","concatenated string","sliced string","symbol","bigint","#,
    r#""object shape"],"string","number","number","number","number","number"],"#,
    r#""edge_fields":["type","name_or_index","to_node"],"#,
    r#""edge_types":[["context","element","property","internal","hidden","shortcut","weak"],"#,
    r#""string_or_number","node"],"trace_function_info_fields":["function_id","name","#,
    r#""script_name","script_id","line","column"],"trace_node_fields":["id","#,
    r#""function_info_index","count","size","children"],"sample_fields":["timestamp_us","#,
    r#""last_assigned_id"],"location_fields":["object_index","script_id","line","column"]}"#,
);

const NODE_FIELDS: usize = 7;
const ROOT_ID: u64 = 1;

/// Positions in the lists of types in [`META`].
const OBJECT: usize = 3;
const CLOSURE: usize = 5;
const SYNTHETIC: usize = 9;
const CONTEXT: usize = 0;
const ELEMENT: usize = 1;
const PROPERTY: usize = 2;
const INTERNAL: usize = 3;
const WEAK: usize = 6;

#[derive(Default)]
struct Strings(FxHashMap<String, usize>);

impl Strings {
    #[cfg_attr(not(debug_assertions), inline)]
    fn index(&mut self, text: &str) -> usize {
        let next = self.0.len();
        self.0.get(text).copied().unwrap_or_else(|| *self.0.entry(text.to_owned()).or_insert(next))
    }

    fn in_order(&self) -> Vec<&str> {
        let mut texts = vec![""; self.0.len()];
        self.0.iter().for_each(|(text, &index)| texts[index] = text);
        texts
    }
}

struct Tables<'a> {
    snapshot: &'a HeapSnapshot,
    /// The place of each reachable node in the file, where 0 is the synthetic root.
    places: Vec<usize>,
    nodes: Vec<u64>,
    edges: Vec<usize>,
    strings: Strings,
}

impl<'a> Tables<'a> {
    #[cfg_attr(not(debug_assertions), inline)]
    fn of(snapshot: &'a HeapSnapshot) -> Self {
        let model = &snapshot.model;
        let mut places = vec![0; model.graph.nodes.len()];
        (1..).zip(&model.order).for_each(|(place, &node)| places[node as usize] = place);
        let (nodes, edges, strings) = Default::default();
        let mut tables = Self { snapshot, places, nodes, edges, strings };
        // Readers take string 0 to be no name.
        tables.strings.index("");

        for (_, root) in model.outer_roots() {
            tables.edge(PROPERTY, &snapshot.root_caption(root), root.node);
        }
        tables.node(SYNTHETIC, "(roots)", ROOT_ID, 0, 0);
        for &node in &model.order {
            let first_edge = tables.edges.len();
            snapshot.live_links_of(node).for_each(|link| tables.link(link));
            for &link in model.links_keyed_by(node).iter().filter(|&&link| model.is_live(link)) {
                tables.ephemeron(link, node);
            }
            let kind = if model.role(node) == Role::Closure { CLOSURE } else { OBJECT };
            tables.node(kind, model.name(node), tables.id(node), model.size(node), first_edge);
        }
        tables
    }

    /// V8 gives odd ids to heap objects.
    fn id(&self, node: u32) -> u64 {
        ROOT_ID + 2 * self.snapshot.ids[node as usize]
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn node(&mut self, kind: usize, name: &str, id: u64, size: usize, first_edge: usize) {
        let (name, edges) = (self.strings.index(name), (self.edges.len() - first_edge) / 3);
        self.nodes.extend([kind as u64, name as u64, id, size as u64, edges as u64, 0, 0]);
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn edge(&mut self, kind: usize, name: &str, to: u32) {
        self.edges.extend([kind, self.strings.index(name), self.places[to as usize] * NODE_FIELDS]);
    }

    #[cfg_attr(not(debug_assertions), inline)]
    fn link(&mut self, link: u32) {
        let model = &self.snapshot.model;
        let (from, to) = (model.link(link).from, model.link(link).to);
        let kind = match (model.hold(link), model.path(link)) {
            (Hold::Ephemeron(key), _) => return self.ephemeron(link, key),
            (Hold::Weak, _) => WEAK,
            (Hold::Strong, &[Label::Index(index)]) if model.call(link).method.is_none() => {
                return self.edges.extend([ELEMENT, index, self.places[to as usize] * NODE_FIELDS]);
            }
            _ if model.role(from) == Role::Closure => CONTEXT,
            _ => PROPERTY,
        };
        self.edge(kind, &self.snapshot.caption(link).join(" / "), to);
    }

    /// One of the two edges to a value. Readers pair them up by this exact wording.
    #[cfg_attr(not(debug_assertions), inline)]
    fn ephemeron(&mut self, link: u32, key: u32) {
        let model = &self.snapshot.model;
        let (table, value) = (model.link(link).from, model.link(link).to);
        let id = |node: u32| self.id(node);
        let name = format!(
            "{} / part of key ({} @{}) -> value ({} @{}) pair in WeakMap (table @{})",
            self.edges.len() / 3,
            model.name(key),
            id(key),
            model.name(value),
            id(value),
            id(table),
        );
        self.edge(INTERNAL, &name, value);
    }
}

impl HeapSnapshot {
    /// Writes a `.heapsnapshot` file, for the Memory tab of Chrome DevTools. It buffers `out`.
    ///
    /// An object has the same id in every snapshot of its heap, and no other object ever has that id, so
    /// snapshots can be compared.
    ///
    /// # Errors
    ///
    /// If writing fails.
    pub fn write_heapsnapshot(&self, out: impl Write) -> io::Result<()> {
        let (Tables { nodes, edges, strings, .. }, mut out) =
            (Tables::of(self), BufWriter::new(out));
        let (node_count, edge_count) = (nodes.len() / NODE_FIELDS, edges.len() / 3);
        write!(out, r#"{{"snapshot":{{"meta":{META},"node_count":{node_count},"#)?;
        write!(out, r#""edge_count":{edge_count},"trace_function_count":0}},"nodes":"#)?;
        serde_json::to_writer(&mut out, &nodes)?;
        write!(out, r#","edges":"#)?;
        serde_json::to_writer(&mut out, &edges)?;
        write!(out, r#","trace_function_infos":[],"trace_tree":[],"samples":[],"locations":[],"#)?;
        write!(out, r#""strings":"#)?;
        serde_json::to_writer(&mut out, &strings.in_order())?;
        write!(out, "}}")?;
        out.flush()
    }
}
