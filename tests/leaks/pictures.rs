//! DOT and `.heapsnapshot` files.

use std::collections::BTreeSet;

use ephemeron::testing::*;
use ephemeron::{Rebrand, Tracer};
use expect_test::expect;
use serde_json::Value;

use super::{app::*, prelude::*};
use crate::stable;

/// A heap with a strong, a weak and an ephemeron edge.
fn mixed() -> (Heap, Root<App<'static>>, WeakRoot<Page<'static>>) {
    let (heap, app) = start();
    let value = watch_page(&app, |mc, app, value| {
        let key = page(mc);
        app.changed.add_strong(mc, key, Page::on_changed);
        app.closing.add_weak(mc, key, Page::on_changed);
        window(mc, app).notes.add_or_update(mc, key, value);
    });
    (heap, app, value)
}

/// Node numbers follow addresses.
fn unnumbered(dot: String) -> String {
    stable(dot).replace(|c: char| c.is_ascii_digit(), "")
}

fn file(heap: &Heap) -> String {
    let mut bytes = Vec::new();
    HeapSnapshot::take(heap).unwrap().write_heapsnapshot(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// Each edge as `from kind name to`, read as the file's own metadata says.
fn edges(file: &str) -> Vec<String> {
    let json: Value = serde_json::from_str(file).unwrap();
    let numbers = |key: &str| -> Vec<usize> { serde_json::from_value(json[key].clone()).unwrap() };
    let (nodes, edges) = (numbers("nodes"), numbers("edges"));
    assert_eq!(json["snapshot"]["node_count"], nodes.len() / 7);
    assert_eq!(json["snapshot"]["edge_count"], edges.len() / 3);
    let text = |index: usize| json["strings"][index].as_str().unwrap();
    let holders: Vec<_> = nodes.chunks(7).flat_map(|node| vec![node; node[4]]).collect();
    assert_eq!(holders.len(), edges.len() / 3);
    // Ids follow addresses, so each is shown as its node's place in the file.
    let place = |id: &str| nodes.chunks(7).position(|node| node[2].to_string() == id).unwrap();
    let describe = |(from, edge): (&[usize], &[usize])| {
        let kind = json["snapshot"]["meta"]["edge_types"][0][edge[0]].as_str().unwrap();
        let (name, to) = (text(edge[1]), &nodes[edge[2]..]);
        let line =
            format!("{}@{} {kind} `{name}` {}@{}", text(from[1]), from[2], text(to[1]), to[2]);
        let mut parts = line.split('@');
        let start = parts.next().unwrap().to_owned();
        parts.fold(start, |shown, part| {
            let (id, rest) = part.split_at(part.find([' ', ')']).unwrap_or(part.len()));
            format!("{shown}@{}{rest}", place(id))
        })
    };
    holders.into_iter().zip(edges.chunks(3)).map(describe).collect()
}

#[test]
fn dot_tells_the_three_kinds_of_edge_apart() {
    let (heap, _app, value) = mixed();
    expect![[r#"
        digraph heap {
          node [fontname=Helvetica, fontsize=];
          edge [fontname=Helvetica, fontsize=];
          root [label="Root made at FILE:LINE", shape=box, style=filled, fillcolor=gray, color=gray];
          root -> n [label="", style=solid];
          n [label="App", shape=box, style=rounded];
          n -> n [label="windows[]", style=solid];
          n -> n [label="changed\nPage::on_changed\nFILE:LINE", style=solid];
          n -> n [label="closing\nPage::on_changed\nFILE:LINE", style=dashed, color=gray, fontcolor=gray, arrowhead=empty];
          n [label="Window", shape=box, style=rounded];
          n -> n [label="notes", style=dashed, color=gray, fontcolor=gray, arrowhead=empty];
          n -> n [label="key", style=dotted, color=blue, fontcolor=blue, arrowhead=diamond];
          n -> n [label="notes", style=dotted, color=blue, fontcolor=blue, arrowhead=diamond];
          n [label="Page", shape=box, style=rounded];
          n [label="Page", shape=box, style=rounded];
        }
    "#]].assert_eq(&unnumbered(HeapSnapshot::take(&heap).unwrap().to_dot()));
    expect![[r#"
        digraph heap {
          node [fontname=Helvetica, fontsize=];
          edge [fontname=Helvetica, fontsize=];
          n [label="App", shape=box, style=rounded];
          root [label="held by a Root made at FILE:LINE", shape=box, style=filled, fillcolor=gray, color=gray];
          root -> n [label="", style=solid];
          n [label="Page", shape=box, style=rounded];
          n -> n [label="changed\nPage::on_changed\nFILE:LINE", color=red, fontcolor=red, penwidth=];
          n [label="Page", shape=box, style="rounded,filled", fillcolor=mistyrose];
          n -> n [label="key", style=dotted, color=blue, fontcolor=blue, arrowhead=diamond];
          n -> n [label="notes", style=dotted, color=blue, fontcolor=blue, arrowhead=diamond];
          n [label="Window", shape=box, style=rounded];
          n -> n [label="windows[]", style=solid];
        }
    "#]].assert_eq(&unnumbered(retention_path(&value).unwrap().unwrap().to_dot()));
}

#[test]
fn a_heapsnapshot_has_the_layout_that_devtools_needs() {
    let (heap, _app, _value) = mixed();
    let file = file(&heap);
    let keys = ["snapshot", "nodes", "edges", "trace_function_infos", "trace_tree", "samples"];
    let keys = keys.into_iter().chain(["locations", "strings"]);
    assert!(keys.map(|key| file.find(&format!("\"{key}\":")).unwrap()).is_sorted());
    expect![[r#"
        (roots)@0 property `Root made at FILE:LINE` App@1
        App@1 property `windows[0]` Window@2
        App@1 property `changed / Page::on_changed / FILE:LINE` Page@3
        App@1 weak `closing / Page::on_changed / FILE:LINE` Page@3
        Window@2 weak `notes` Page@3
        Window@2 internal `5 / part of key (Page @3) -> value (Page @4) pair in WeakMap (table @2)` Page@4
        Page@3 internal `6 / part of key (Page @3) -> value (Page @4) pair in WeakMap (table @2)` Page@4"#]].assert_eq(&stable(edges(&file).join("\n")));
}

/// The ids of the objects of one type.
fn ids(heap: &Heap, type_name: &str) -> BTreeSet<u64> {
    let json: Value = serde_json::from_str(&file(heap)).unwrap();
    let nodes: Vec<u64> = serde_json::from_value(json["nodes"].clone()).unwrap();
    let alike = nodes.chunks(7).filter(|node| json["strings"][node[1] as usize] == type_name);
    alike.map(|node| node[2]).collect()
}

#[test]
fn an_object_keeps_its_id_and_no_other_ever_gets_it() {
    let (heap, _app) = start();
    let (app_id, _kept) = (ids(&heap, "App"), open_page(&heap));
    let kept_id = ids(&heap, "Page");
    let mut seen = &app_id | &kept_id;
    for _ in 0..5 {
        // These take the addresses of the pages of the round before.
        let pages: Vec<_> = (0..3).map(|_| open_page(&heap)).collect();
        let new = &ids(&heap, "Page") - &kept_id;
        assert_eq!((new.len(), ids(&heap, "App")), (3, app_id.clone()));
        assert!(new.into_iter().all(|id| seen.insert(id)));
        drop(pages);
        heap.collect();
    }
    assert_eq!(ids(&heap, "Page"), kept_id);
}

#[test]
fn a_failed_write_is_reported() {
    let (heap, _app) = start();
    assert!(HeapSnapshot::take(&heap).unwrap().write_heapsnapshot(&mut [0; 64][..]).is_err());
}

const AWKWARD: &str = "say \"hi\"\n\\N &lt; \u{1b}[2J 名前";

struct Größe<'gc>(Gc<'gc, Child>);

// SAFETY: I2. It reports its one pointer, which never changes.
unsafe impl<'gc> Trace<'gc> for Größe<'gc> {
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        tracer.field(AWKWARD, &self.0);
    }
}

impl<'g> Rebrand<'g> for Größe<'_> {
    type At = Größe<'g>;
}

#[test]
fn names_stay_text() {
    let heap: Heap = Heap::default();
    let (_root, child) = heap.mutate(|mc| {
        let child = mc.alloc(Child);
        (mc.root(mc.alloc(Größe(child))), mc.weak_root(child))
    });
    assert_eq!(edges(&file(&heap))[1], format!("Größe@1 property `{AWKWARD}` Child@2"));
    let path = retention_path(&child).unwrap().unwrap();
    assert_eq!(path.culprit().field(), AWKWARD);
    assert!(path.to_string().contains(r#"in Größe.say "hi"\n\N &lt; \u{1b}[2J 名前"#), "{path}");
    let label = r#"[label="say \"hi\"\\n\\N &amp;lt; \\u{1b}[2J 名前","#;
    assert!(path.to_dot().contains(label));
    assert!(HeapSnapshot::take(&heap).unwrap().to_dot().contains(label));
}
