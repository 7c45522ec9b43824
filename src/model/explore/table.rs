//! A run as a table, with a column for each thread.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::panic::Location;
use std::path::Path;

use ephemeron_gc::Tagged;
use ephemeron_gc::internal::sync::model::{Event, Value};

/// A model that spins for ever has thousands of rows, and its last ones show the loop.
const MAX_ROWS: usize = 300;

type Site = &'static Location<'static>;

#[derive(Clone)]
pub(super) enum Entry {
    Event(Event, Site),
    Note(String),
}

/// What the threads of a run did, in order.
#[derive(Clone, Default)]
pub(super) struct Trace {
    /// The threads that have no name are numbered.
    columns: Vec<Option<&'static str>>,
    entries: Vec<(usize, Entry)>,
}

impl Trace {
    pub(super) fn add_column(&mut self, name: Option<&'static str>) {
        self.columns.push(name);
    }

    pub(super) fn push(&mut self, thread: usize, entry: Entry) {
        self.entries.push((thread, entry));
    }
}

/// Whether `site` is in the kit, and so would tell the reader nothing.
pub(super) fn is_ours(site: &Location<'_>) -> bool {
    Path::new(file!()).ancestors().nth(2).is_some_and(|kit| Path::new(site.file()).starts_with(kit))
}

/// Stands in for addresses, which differ from one process to the next.
#[derive(Default)]
struct Names {
    objects: BTreeMap<usize, Object>,
    /// How many of each kind have been named.
    counts: BTreeMap<&'static str, usize>,
    outside: BTreeMap<usize, String>,
    /// Where the run has used atomics in each type of object.
    offsets: BTreeMap<&'static str, BTreeSet<usize>>,
}

struct Object {
    size: usize,
    kind: &'static str,
    name: Option<String>,
}

impl Names {
    fn allocate(&mut self, address: usize, size: usize, type_name: &'static str) {
        let path = type_name.split('<').next().unwrap_or(type_name);
        let kind = match path.as_bytes() {
            [b'(', ..] => "tuple",
            [b'[', ..] => "array",
            _ => path.rsplit("::").next().unwrap_or(path),
        };
        self.objects.retain(|start, _| !(address..address + size).contains(start));
        self.objects.insert(address, Object { size, kind, name: None });
    }

    /// The start and the kind of the object that `address` is in.
    fn find(&self, address: usize) -> Option<(usize, &'static str)> {
        let (&start, object) = self.objects.range(..=address).next_back()?;
        (address - start < object.size.max(1)).then_some((start, object.kind))
    }

    fn name(&mut self, address: usize, kind_outside: &'static str) -> String {
        let mut next = |kind| {
            let count = self.counts.entry(kind).or_default();
            *count += 1;
            format!("{kind}#{count}")
        };
        match self.objects.get_mut(&address) {
            Some(Object { kind, name, .. }) => name.get_or_insert_with(|| next(kind)).clone(),
            None => self.outside.entry(address).or_insert_with(|| next(kind_outside)).clone(),
        }
    }

    fn cell(&mut self, address: usize) -> String {
        let Some((start, kind)) = self.find(address) else { return self.name(address, "shared") };
        let (name, offsets) = (self.name(start, kind), &self.offsets[kind]);
        let rank = offsets.range(..address - start).count();
        if offsets.len() > 1 { format!("{name}[{rank}]") } else { name }
    }

    fn value(&mut self, value: Value) -> String {
        let address = match value {
            Value::Number(number) => return number.to_string(),
            Value::Flag(flag) => return flag.to_string(),
            Value::Pointer(address) => address,
        };
        let tag = address & Tagged::<()>::MAX_TAG;
        let name = match address - tag {
            0 => "None".to_owned(),
            address => self.name(address, "pointer"),
        };
        if tag == 0 { name } else { format!("{name}+{tag}") }
    }
}

impl Trace {
    fn offsets(&self) -> BTreeMap<&'static str, BTreeSet<usize>> {
        let mut names = Names::default();
        for (_, entry) in &self.entries {
            match *entry {
                Entry::Event(Event::Allocated { address, size, name }, _) => {
                    names.allocate(address, size, name);
                }
                Entry::Event(Event::Step { cell, .. }, _) => {
                    if let Some((start, kind)) = names.find(cell) {
                        names.offsets.entry(kind).or_default().insert(cell - start);
                    }
                }
                _ => {}
            }
        }
        names.offsets
    }

    /// The thread, the text and the source line of each row.
    fn rows(&self) -> Vec<(usize, String, Option<Site>)> {
        let mut names = Names { offsets: self.offsets(), ..Names::default() };
        // A thread collects where it asked to, or where its last scope ended.
        let mut causes = vec![None; self.columns.len()];
        let row = |&(thread, ref entry): &(usize, Entry)| {
            let (event, site) = match entry {
                Entry::Note(text) => return Some((thread, text.clone(), None)),
                &Entry::Event(event, site) => (event, site),
            };
            let text = match event {
                Event::Allocated { address, size, name } => {
                    names.allocate(address, size, name);
                    return None;
                }
                Event::PauseRequested => {
                    causes[thread] = Some(site);
                    return None;
                }
                Event::ScopeOpened => "scope opens".to_owned(),
                Event::ScopeEnding => {
                    causes[thread] = Some(site);
                    "scope ends".to_owned()
                }
                Event::Collected { generation, is_finished } => {
                    let part = if is_finished { "" } else { "part of " };
                    let text = format!("collects {part}generation {generation}");
                    return Some((thread, text, causes[thread]));
                }
                Event::Step { cell, method, arguments, result } => {
                    let cell = names.cell(cell);
                    let arguments = arguments.into_iter().flatten().map(|it| names.value(it));
                    let arguments = Vec::from_iter(arguments).join(", ");
                    let result = match result {
                        None => String::new(),
                        Some(Ok(_)) if method == "compare_exchange" => " -> Ok".to_owned(),
                        Some(Ok(value)) => format!(" -> {}", names.value(value)),
                        Some(Err(found)) => format!(" -> Err({})", names.value(found)),
                    };
                    format!("{cell}.{method}({arguments}){result}")
                }
            };
            Some((thread, text, Some(site)))
        };
        self.entries.iter().filter_map(row).collect()
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut order = Vec::from_iter(0..self.columns.len());
        order.sort_by_key(|&thread| self.columns[thread] == Some("collector"));
        let mut numbers = 1..;
        let heading = |&thread: &usize| match self.columns[thread] {
            Some(name) => name.to_owned(),
            None => format!("thread {}", numbers.next().unwrap_or_default()),
        };
        let mut table =
            vec![Vec::from_iter(order.iter().map(heading).chain(["source".to_owned()]))];
        let rows = self.rows();
        let omitted = rows.len().saturating_sub(MAX_ROWS);
        if omitted > 0 {
            writeln!(f, "({omitted} earlier rows are left out)")?;
        }
        for (thread, text, site) in &rows[omitted..] {
            let cell = |column| if column == thread { text.clone() } else { String::new() };
            let site = site.filter(|site| !is_ours(site));
            let source = site.map(|site| format!("{}:{}", site.file(), site.line()));
            table.push(order.iter().map(cell).chain([source.unwrap_or_default()]).collect());
        }
        f.write_str(&draw(&table))
    }
}

/// Lines up `rows`, of which the first is the heading. Control characters in a cell are escaped.
pub(in crate::model) fn draw(rows: &[Vec<String>]) -> String {
    let escape = |cell: &String| {
        let shown =
            |it: char| if it.is_control() { it.escape_debug().collect() } else { it.to_string() };
        String::from_iter(cell.chars().map(shown))
    };
    let rows = Vec::from_iter(rows.iter().map(|row| Vec::from_iter(row.iter().map(escape))));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = Vec::from_iter((0..rows[0].len()).filter_map(width));
    let rule = Vec::from_iter(widths.iter().map(|&width| "-".repeat(width)));
    let line = |row: &Vec<String>| {
        // Not `{:width$}`, which panics for a width past `u16::MAX`.
        let pad = |(cell, width): (&String, &usize)| {
            format!("| {cell}{} ", " ".repeat(width - cell.chars().count()))
        };
        String::from_iter(row.iter().zip(&widths).map(pad)) + "|\n"
    };
    rows[..1].iter().chain([&rule]).chain(&rows[1..]).map(line).collect()
}
