//! What a program does as it runs: who listens to what, why a handler stopped, what runs for an
//! unreachable owner, and which closed owners stay alive.

mod log;
mod queries;
mod watcher;
mod zombies;

pub use log::SubscriptionLog;
pub use queries::{listeners_of, subscriptions_of};
pub use watcher::LeakWatcher;
pub use zombies::ZombieDetector;
