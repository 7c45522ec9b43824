//! Failures that name the nodes involved.
//!
//! A panic's message gains a line for each node that it passes through, and is printed again, whole,
//! as it leaves the graph. A payload that is not text is passed on as it is.

use std::any::Any;
use std::cell::Cell;
use std::error::Error;
use std::fmt::{self, Write};

use ephemeron_gc::internal::reactive::Step;
use ephemeron_gc::internal::resume;
use rustc_hash::FxHashSet;

use super::{MAX_EFFECT_RERUNS, MAX_EVALUATION_DEPTH, Node, Title};
use crate::{Mutation, Trace};

pub(super) type Payload = Box<dyn Any + Send>;

/// The most nodes that one part of a message lists.
const LONGEST_LIST: usize = 12;
/// The most characters of a name that a message shows.
const LONGEST_NAME: usize = 60;
const INSIDE: &str = "\n  in ";
const MORE: &str = "\n  ..";

thread_local! {
    /// The address of a node that panicked while its reader was checking it, and the panic.
    static PUT_ASIDE: Cell<Option<(usize, Payload)>> = const { Cell::new(None) };
    /// The latest cycle that became a panic.
    static REFUSED: Cell<Option<Cycle>> = const { Cell::new(None) };
}

/// The error of [`try_get`](crate::reactive::Computed::try_get): a value depends on itself.
///
/// Its text names the values involved. It can be part of a computed value, as a spreadsheet's error
/// cell is. All cycles are equal, so a cell that stays in one has not changed.
#[derive(Clone, Debug, Trace)]
pub struct Cycle {
    message: String,
}

impl Cycle {
    /// `node` was read while it was being pulled.
    #[cold]
    pub(super) fn through<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) -> Self {
        let graph = mc.graph();
        let waiting = (0..graph.stack.len()).rev().filter_map(|at| match graph.stack.get(at)? {
            Step::Checking(link) => Some(link.reader()),
            Step::Running(reader) => reader,
        });
        // Every value of a long cycle may ask, so only its end is looked at.
        let inner = graph.running().into_iter().chain(waiting).take_while(|&other| other != node);
        let mut through = Vec::from_iter(inner.take(LONGEST_LIST + 1));
        let is_long = through.len() > LONGEST_LIST;
        through.truncate(LONGEST_LIST);
        through.reverse();
        let message = format!(
            "{} depends on itself{}: break the cycle by keeping one of its values in a `Property`, \
             or read with `try_get`",
            describe(node),
            list(if is_long { ", through others and then" } else { ", through" }, &through),
        );
        Self { message }
    }

    /// The panic of a reader that has no way to return the error.
    pub(super) fn into_payload(self) -> Payload {
        let message = self.message.clone();
        _ = REFUSED.try_with(|refused| refused.set(Some(self)));
        Box::new(message)
    }

    /// The error that `payload` began as, if it did.
    pub(super) fn from_payload(payload: Payload) -> Result<Self, Payload> {
        let (refused, text) = (REFUSED.try_with(Cell::take), payload.downcast_ref::<String>());
        let is_cause = |error: &Self| text.is_some_and(|text| text.starts_with(&error.message));
        refused.ok().flatten().filter(is_cause).ok_or(payload)
    }
}

impl PartialEq for Cycle {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Cycle {}

impl fmt::Display for Cycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for Cycle {}

/// Keeps the panic of `node` for the next read of it.
pub(super) fn put_aside<'gc>(mc: &Mutation<'gc>, node: Node<'gc>, payload: Payload) {
    mc.graph().failed.set(Some(node));
    mc.graph().is_unsettled.set(true);
    _ = PUT_ASIDE.try_with(|kept| kept.set(Some((node.address(), payload))));
}

pub(super) fn take_put_aside<'gc>(mc: &Mutation<'gc>, node: Node<'gc>) -> Option<Payload> {
    mc.graph().failed.get().filter(|&failed| failed == node)?;
    mc.graph().failed.set(None);
    let (address, payload) = PUT_ASIDE.try_with(Cell::take).ok()??;
    (address == node.address()).then_some(payload)
}

/// Passes on a panic that has been through a node.
#[cold]
#[track_caller]
pub(super) fn raise(mc: &Mutation<'_>, payload: Payload) -> ! {
    match payload.downcast_ref::<String>() {
        Some(message) if mc.graph().depth.get() == 0 => panic!("{message}"),
        _ => resume(payload),
    }
}

/// Notes in `payload` that it has passed through `node`.
pub(super) fn passing(payload: Payload, node: Node<'_>, is_outermost: bool) -> Payload {
    let mut message = match payload.downcast::<String>() {
        Ok(message) => message,
        Err(payload) => match payload.downcast::<&str>() {
            Ok(message) => Box::new(String::from(*message)),
            Err(payload) => return payload,
        },
    };
    if is_outermost || !message.ends_with(MORE) {
        if is_outermost || message.matches(INSIDE).count() < LONGEST_LIST {
            _ = write!(message, "{INSIDE}{}", describe(node));
        } else {
            message.push_str(MORE);
        }
    }
    message
}

#[cold]
pub(super) fn too_deep(node: Node<'_>) -> Payload {
    Box::new(format!(
        "{} would be evaluated inside {MAX_EVALUATION_DEPTH} others, which is the limit: read the \
         values of a long chain from its start, so that each finds the one before it ready",
        describe(node),
    ))
}

/// `node` keeps being queued by its own writes, by way of `others`.
#[cold]
pub(super) fn never_settles<'gc>(node: Node<'gc>, others: &[Node<'gc>]) -> Payload {
    Box::new(format!(
        "{} never settles: it has made itself run again {MAX_EFFECT_RERUNS} times{}. It should not \
         keep changing what it depends on: use a computed value, or read with `peek`. It last ran{}",
        describe(node),
        list(", through", others),
        why(node),
    ))
}

fn list(introduction: &str, nodes: &[Node<'_>]) -> String {
    let mut text = String::new();
    for (index, &node) in nodes.iter().take(LONGEST_LIST).enumerate() {
        let separator = if index == 0 { introduction } else { ", then" };
        _ = write!(text, "{separator} {}", describe(node));
    }
    if nodes.len() > LONGEST_LIST {
        _ = write!(text, " and {} more", nodes.len() - LONGEST_LIST);
    }
    text
}

/// The changes that led to the last run of `node`, nearest first, each on a line of its own.
pub(crate) fn why(node: Node<'_>) -> String {
    fn cause(node: Node<'_>) -> Option<Node<'_>> {
        node.sources().find(|link| link.number() == node.cause.get()).map(|link| link.source())
    }
    // The links of a cycle lead round for ever.
    let mut seen = FxHashSet::default();
    let causes = std::iter::successors(cause(node), |&node| cause(node));
    let causes = Vec::from_iter(causes.take_while(|&node| seen.insert(node)));
    let mut text = String::new();
    for (index, &cause) in causes.iter().enumerate() {
        if index < LONGEST_LIST || index + 1 == causes.len() {
            _ = write!(text, "\n  because {} changed", describe(cause));
            if let Some(site) = cause.title().written_at {
                _ = write!(text, ", last at {}:{}", site.file(), site.line());
            }
        } else if index == LONGEST_LIST {
            text.push_str(MORE);
        }
    }
    text
}

/// How messages name `node`: "the property `count` (src/line.rs:17)".
pub(crate) fn describe(node: Node<'_>) -> String {
    let Title { kind, name, site, .. } = node.title();
    let mut text = format!("the {kind}");
    if let Some(name) = name {
        let line = name.split_whitespace().collect::<Vec<_>>().join(" ");
        let shown = line.replace(char::is_control, "\u{fffd}");
        let more = if shown.chars().count() > LONGEST_NAME { ".." } else { "" };
        _ = write!(text, " `{shown:.LONGEST_NAME$}{more}`");
    }
    if let Some(site) = site {
        _ = write!(text, " ({}:{})", site.file(), site.line());
    }
    text
}
