//! Panics that name the nodes involved.
//!
//! A panic's message gains a line for each node that it passes through, and is printed again, whole,
//! as it leaves the graph. A payload that is not text is passed on as it is.

use std::any::Any;
use std::fmt::Write;
use std::panic::resume_unwind;

use crate::Gc;
use rustc_hash::FxHashSet;

use super::pull::address;
use super::{AnyNode, Graph, MAX_EFFECT_RERUNS, MAX_EVALUATION_DEPTH};

pub(super) type Payload = Box<dyn Any + Send>;

/// The most nodes that one part of a message lists.
const LONGEST_LIST: usize = 12;
const INSIDE: &str = "\n  in ";
const MORE: &str = "\n  ..";

impl Graph<'_> {
    #[cold]
    #[track_caller]
    pub(super) fn raise(&self, payload: Payload) -> ! {
        match payload.downcast_ref::<String>() {
            Some(message) if self.depth.get() == 0 => panic!("{message}"),
            _ => resume_unwind(payload),
        }
    }
}

/// Notes in `payload` that it has passed through `node`.
pub(super) fn passing(payload: Payload, node: AnyNode<'_>, is_outermost: bool) -> Payload {
    let mut message = match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => match payload.downcast::<&str>() {
            Ok(message) => String::from(*message),
            Err(payload) => return payload,
        },
    };
    if is_outermost || !message.ends_with(MORE) {
        if is_outermost || message.matches(INSIDE).count() < LONGEST_LIST {
            _ = write!(message, "{INSIDE}{}", node.body.describe());
        } else {
            message.push_str(MORE);
        }
    }
    Box::new(message)
}

/// `node` was read while it was among the `active`.
#[cold]
pub(super) fn cycle<'gc>(active: &[AnyNode<'gc>], node: AnyNode<'gc>) -> Payload {
    let through = active.rsplit(|&other| Gc::ptr_eq(other, node)).next().unwrap_or_default();
    Box::new(format!(
        "{} depends on itself{}: break the cycle by keeping one of its values in a `Property`",
        node.body.describe(),
        list(", through", through),
    ))
}

#[cold]
pub(super) fn too_deep(node: AnyNode<'_>) -> Payload {
    Box::new(format!(
        "{} would be evaluated inside {MAX_EVALUATION_DEPTH} others, which is the limit: read the \
         values of a long chain as you make them, so that each finds the one before it ready",
        node.body.describe(),
    ))
}

/// `node` keeps being queued by its own writes, by way of `others`.
#[cold]
pub(super) fn never_settles<'gc>(node: AnyNode<'gc>, others: &[AnyNode<'gc>]) -> Payload {
    Box::new(format!(
        "{} never settles: it has made itself run again {MAX_EFFECT_RERUNS} times{}. It should not \
         keep changing what it depends on: use a computed value, or read with `peek`. It last ran{}",
        node.body.describe(),
        list(", through", others),
        why(node),
    ))
}

fn list(introduction: &str, nodes: &[AnyNode<'_>]) -> String {
    let mut text = String::new();
    for (index, node) in nodes.iter().take(LONGEST_LIST).enumerate() {
        let separator = if index == 0 { introduction } else { ", then" };
        _ = write!(text, "{separator} {}", node.body.describe());
    }
    if nodes.len() > LONGEST_LIST {
        _ = write!(text, " and {} more", nodes.len() - LONGEST_LIST);
    }
    text
}

/// The changes that led to the last run of `node`, nearest first, each on a line of its own.
pub(crate) fn why(node: AnyNode<'_>) -> String {
    // The edges of a cycle that was refused lead round for ever.
    let mut seen = FxHashSet::default();
    let causes: Vec<_> = std::iter::successors(node.cause(), |node| node.cause())
        .take_while(|&node| seen.insert(address(node)))
        .collect();
    let mut text = String::new();
    for (index, cause) in causes.iter().enumerate() {
        if index < LONGEST_LIST || index + 1 == causes.len() {
            let description = cause.body.describe();
            _ = write!(text, "\n  because {description} changed");
            if let Some(site) = description.written_at {
                _ = write!(text, ", last at {}:{}", site.file(), site.line());
            }
        } else if index == LONGEST_LIST {
            text.push_str(MORE);
        }
    }
    text
}
