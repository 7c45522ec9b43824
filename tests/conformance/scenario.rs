//! Reading scenarios, and the ways to run one.

use std::fs;
use std::path::Path;

use serde_json::Value as Json;

/// When the heap collects, beyond what the scenario asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collector {
    /// As it does by default, or never in a timed scenario.
    Plain,
    /// Fully, after every step.
    Stress,
    /// A little after each step, so that steps run in the middle of collections.
    Sliced,
}

/// What stands for a .NET event and its weak manager.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Events {
    /// An `Event`.
    #[default]
    BuiltIn,
    /// A multicast delegate in a field, and a `WeakEventManager`.
    Managed,
}

pub struct Scenario {
    pub name: String,
    pub is_timed: bool,
    pub steps: Vec<Step>,
}

#[derive(Clone)]
pub struct Step(Json);

impl Scenario {
    pub fn parse(line: &str) -> Result<Self, String> {
        let json: Json = serde_json::from_str(line).map_err(|error| error.to_string())?;
        let name = json["name"].as_str().ok_or("a scenario needs a `name`")?.to_owned();
        let steps = json["steps"].as_array().ok_or("a scenario needs `steps`")?;
        let steps = steps.iter().cloned().map(Step).collect();
        Ok(Self { name, is_timed: json["timing"] == true, steps })
    }

    /// Whether a step, in a script or not, has this `op`.
    pub fn uses(&self, op: &str) -> bool {
        self.steps.iter().any(|step| step.uses(op))
    }
}

impl Step {
    pub fn op(&self) -> &str {
        self.text("op")
    }

    pub fn expected(&self) -> Option<&Json> {
        self.0.get("expect")
    }

    pub fn number(&self, name: &str) -> usize {
        self.optional(name).unwrap_or_else(|| panic!("the step needs a number `{name}`"))
    }

    pub fn optional(&self, name: &str) -> Option<usize> {
        self.0[name].as_u64().map(|number| number as usize)
    }

    pub fn numbers(&self, name: &str) -> impl Iterator<Item = usize> {
        self.items(name).map(|item| item.as_u64().expect("a list of numbers") as usize)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.0[name] == true
    }

    /// Null counts as empty.
    pub fn text(&self, name: &str) -> &str {
        self.0[name].as_str().unwrap_or_default()
    }

    pub fn script(&self) -> Vec<Self> {
        self.items("steps").cloned().map(Self).collect()
    }

    fn items(&self, name: &str) -> impl Iterator<Item = &Json> {
        self.0[name].as_array().into_iter().flatten()
    }

    fn uses(&self, op: &str) -> bool {
        self.op() == op || self.script().iter().any(|step| step.uses(op))
    }
}

pub fn read_folder(folder: &Path) -> Vec<Scenario> {
    let entries = fs::read_dir(folder).unwrap_or_else(|e| panic!("{}: {e}", folder.display()));
    let mut files = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    files.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
    files.sort();
    let mut scenarios = Vec::new();
    for file in files {
        let text = fs::read_to_string(&file).unwrap_or_else(|e| panic!("{}: {e}", file.display()));
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            let parsed = Scenario::parse(line);
            scenarios.push(parsed.unwrap_or_else(|e| panic!("{}:{number}: {e}", file.display())));
        }
    }
    scenarios
}
