//! Events: the things that can be listened to, the ways to listen, and the raise.
//!
//! | File | Holds |
//! |---|---|
//! | `source.rs`, `listener_list.rs`, `manager.rs` | The three kinds of event. |
//! | `subscribe.rs` | The trait through which all of them are listened to. |
//! | `storage.rs` | One list of subscriptions: adding, finding and removing. |
//! | `raise.rs` | Calling the handlers of one list. |
//! | `guard.rs` | Ending a subscription on drop. |

pub(crate) mod guard;
pub(crate) mod listener_list;
pub(crate) mod manager;
pub(crate) mod raise;
pub(crate) mod source;
pub(crate) mod storage;
pub(crate) mod subscribe;
