//! The storage of a local heap's dependency graph: nodes, and links that are weak on one side.
//!
//! ```text
//!             sources          next_source
//!    reader ──────────▶ link ──────────────▶ link          ──▶  strong
//!                       │  ▲                 │  ▲          ┄┄▶  weak
//!                source ▼  ┊ readers         ▼  ┊
//!                      source               source
//! ```
//!
//! A link is a small object in two lists. The reader's list holds it, and it holds both its ends. The
//! source's list does not, so a reader that nothing else holds is collected with its links. The
//! collector takes dead links out of their sources' lists before it frees them (I16).
//!
//! This folder knows how nodes are stored and how a run's reads become links. When a node runs, and
//! what its flags mean, is for `ephemeron::reactive` to say.
//!
//! | File | Holds |
//! |---|---|
//! | `node.rs`, `value.rs`, `body.rs` | A node's common head, and the typed value and body that follow it. |
//! | `link.rs` | Links, and the registry through which the collector finds the dead ones. |
//! | `tracking.rs` | Turning the reads of a run into links. |
//! | `workspace.rs`, `earlier.rs` | What an update keeps outside the heap, and so needs no barrier for. |
//! | `ambient.rs`, `lazy.rs` | Reaching the graph from code that has no `Mutation`. |

mod ambient;
mod body;
mod earlier;
mod lazy;
mod link;
mod node;
mod tracking;
mod value;
mod workspace;

pub(super) use ambient::{OpenScope, Place};
pub use ambient::{as_innermost, detached_here, in_running_scope, is_innermost};
pub use body::{Body, Interface};
pub use lazy::LazyNode;
pub use link::{Link, Readers};
pub use node::{Node, Notice, Title, WeakNode};
pub use tracking::{Read, Run, capture, detached, untracked};
pub use value::{Unavailable, Value, WeakValue};
pub use workspace::{Queued, Step, WorkList, Workspace};
