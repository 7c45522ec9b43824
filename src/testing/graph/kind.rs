//! The kinds of thing that can leak.

/// What it is that piles up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LeakKind {
    /// Objects in the heap. Effects, bindings and tasks are objects.
    Objects,
    /// Handlers of events, and what [`on_close`](crate::on_close) has registered.
    Subscriptions,
    /// [`Root`](crate::Root)s.
    Roots,
    /// [`WeakRoot`](crate::WeakRoot)s.
    WeakRoots,
    /// Entries of a [`ConditionalWeakTable`](crate::ConditionalWeakTable).
    TableEntries,
    /// Posts that wait in a [`Dispatcher`](crate::threads::Dispatcher).
    Posts,
    /// Bytes that objects own outside the heap. Of a collection behind an `Rc` or `Arc` that is not a
    /// field of a derived type, it counts the elements.
    Bytes,
}

/// The words for something that piles up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Description {
    /// What one of them is called, such as `subscription`.
    pub(crate) noun: &'static str,
    /// Which ones these are, such as `in App.log`.
    pub(crate) detail: String,
    /// How to stop making more.
    pub(crate) help: String,
}
