//! The string that replays a run.
//!
//! A random schedule is `r` and its seed. Any other run is the *path* of loom's choices that leads to
//! it, which loom shows only in its checkpoint file: `2-88.140-bs9A2cs4B` is the bound on preemptions,
//! the run's landmarks, and the path. In the path, `a` to `e` switch to a thread, and `s` schedules
//! that thread. `A` to `G` schedule it for a load, and say which write it reads. `y` and `n` say
//! whether a wait ends spuriously. A number repeats the letter before it.

use std::fmt::{self, Write};

use serde_json::{Value, json};

use super::MAX_BRANCHES;

pub(super) const MISFIT: &str = "the replay string does not fit this model, whose code or settings \
    have changed since it was printed. Remove the call to `Checker::replay` to search again";

#[derive(Clone)]
pub(in crate::model) enum Schedule {
    Random { seed: u64 },
    Path { preemptions: usize, branches: Vec<Branch>, landmarks: Vec<u32> },
}

/// One of loom's choices.
#[derive(Clone, Copy)]
pub(in crate::model) enum Branch {
    Thread(u8),
    Load(u8),
    Spurious(bool),
}

#[track_caller]
pub(in crate::model) fn refuse(text: &str) -> ! {
    panic!(
        "{text:?} is not a replay string of this check: copy the whole of what its failure printed"
    )
}

impl Schedule {
    pub(in crate::model) fn parse(text: &str) -> Option<Self> {
        if let Some(seed) = text.strip_prefix('r') {
            return Some(Self::Random { seed: seed.parse().ok()? });
        }
        let [preemptions, landmarks, mut path] = Vec::from_iter(text.split('-'))[..] else {
            return None;
        };
        let (mut branches, mut thread) = (Vec::new(), 0);
        while let Some(letter) = path.bytes().next() {
            let after = path.get(1..)?;
            let (digits, rest) =
                after.split_at(after.bytes().take_while(u8::is_ascii_digit).count());
            let count = if digits.is_empty() { 1 } else { digits.parse().ok()? };
            path = rest;
            let meaning = match letter {
                b'a'..=b'e' => {
                    thread = letter - b'a';
                    continue;
                }
                b's' => vec![Branch::Thread(thread)],
                b'A'..=b'G' => vec![Branch::Thread(thread), Branch::Load(letter - b'A')],
                b'y' | b'n' => vec![Branch::Spurious(letter == b'y')],
                _ => return None,
            };
            if count > MAX_BRANCHES || branches.len() + count * meaning.len() > MAX_BRANCHES {
                return None;
            }
            branches.extend(meaning.repeat(count));
        }
        let landmarks = landmarks.split('.').map(|it| it.parse().ok()).collect::<Option<_>>()?;
        Some(Self::Path { preemptions: preemptions.parse().ok()?, branches, landmarks })
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (preemptions, branches, landmarks) = match self {
            Self::Random { seed } => return write!(f, "r{seed}"),
            Self::Path { preemptions, branches, landmarks } => (preemptions, branches, landmarks),
        };
        let landmarks = Vec::from_iter(landmarks.iter().map(u32::to_string)).join(".");
        write!(f, "{preemptions}-{landmarks}-")?;
        let (mut letters, mut current) = (Vec::new(), 0);
        for &branch in branches {
            match branch {
                Branch::Thread(thread) => {
                    letters.extend((thread != current).then_some(b'a' + thread));
                    letters.push(b's');
                    current = thread;
                }
                Branch::Load(write) => {
                    letters.pop();
                    letters.push(b'A' + write);
                }
                Branch::Spurious(is_spurious) => {
                    letters.push(if is_spurious { b'y' } else { b'n' })
                }
            }
        }
        letters.chunk_by(u8::eq).try_for_each(|same| {
            f.write_char(same[0].into())?;
            if same.len() > 1 { write!(f, "{}", same.len()) } else { Ok(()) }
        })
    }
}

pub(super) fn from_checkpoint(text: &str) -> Option<Vec<Branch>> {
    let branch = |entry: &Value| {
        if let Some(schedule) = entry.get("Schedule") {
            let active = schedule["threads"].as_array()?.iter().position(|it| it == "Active")?;
            Some(Branch::Thread(active.try_into().ok()?))
        } else if let Some(load) = entry.get("Load") {
            let write = &load["values"][usize::try_from(load["pos"].as_u64()?).ok()?];
            Some(Branch::Load(write.as_u64()?.try_into().ok()?))
        } else {
            entry["Spurious"]["spur"].as_bool().map(Branch::Spurious)
        }
    };
    let path: Value = serde_json::from_str(text).ok()?;
    path["branches"]["entries"].as_array()?.iter().map(branch).collect()
}

pub(super) fn to_checkpoint(branches: &[Branch]) -> String {
    let entry = |&branch| match branch {
        Branch::Thread(active) => {
            let mut threads = ["Disabled"; loom::MAX_THREADS];
            threads[usize::from(active)] = "Active";
            json!({ "Schedule": {
                "preemptions": 0, "initial_active": null, "threads": threads, "prev": null,
                "exploring": false,
            }})
        }
        Branch::Load(write) => {
            json!({ "Load": { "values": ([write; 7]), "pos": 0, "len": 1, "exploring": false } })
        }
        Branch::Spurious(spur) => json!({ "Spurious": { "spur": spur, "exploring": false } }),
    };
    let path = json!({
        "preemption_bound": null, "pos": 0, "exploring": true, "skipping": false,
        "exploring_on_start": true, "branches": { "entries": Vec::from_iter(branches.iter().map(entry)) },
    });
    path.to_string()
}
