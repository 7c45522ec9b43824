//! The delegate type: an immutable, non-empty list of entries.
//!
//! Combining long lists makes one node that points to both, so a chain of n costs O(n) to build.
//! The first use copies the entries into one array. Two delegates never share an array that one of
//! them does not use in full, so a discarded longer chain keeps no target alive.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;

use super::code::is_stateless;
use super::{Callee, HandlerPanic, Method, MethodKind, deliver};
use crate::collector::VTable;
use crate::heap::or_panic;
use crate::{AnyGc, Fits, Gc, GcCell, Local, Mode, Mutation, Rootable, Trace};

/// The most entries that a delegate may have.
pub const MAX_INVOCATION_LIST: usize = 1 << 24;

/// Lists up to this long are copied when combined, which costs less than a node.
const SHORT: usize = 8;

/// A typed reference to one or more methods and their targets, called with `&A` and returning `R`.
///
/// A delegate is an object in the heap and keeps its targets alive. It is immutable and never
/// empty: where C# has `null`, use `Option<Delegate>`. Two are equal if they call the same methods
/// on the same targets in the same order. Several arguments travel as a tuple or a struct.
///
/// | To call | Use |
/// |---|---|
/// | a method on an object | [`Delegate::new`] |
/// | a closure on an object | [`Delegate::bound`] |
/// | a function, or a closure without heap pointers | [`Delegate::from_fn`] |
/// | a closure that captures heap pointers | [`closure!`](crate::closure) |
///
/// ```
/// use ephemeron::prelude::*;
/// use std::cell::Cell;
///
/// #[derive(Trace, Default)]
/// struct Account { balance: Cell<u32> }
///
/// impl Account {
///     fn deposit(&self, _: &Mutation<'_>, amount: &u32) -> u32 {
///         self.balance.set(self.balance.get() + amount);
///         self.balance.get()
///     }
/// }
///
/// Heap::new().mutate(|mc| {
///     let account = mc.alloc(Account::default());
///     let once = Delegate::new(mc, account, Account::deposit);
///     let twice = once.combine(mc, once);
///     assert_eq!(twice.invoke(mc, &5), 10);
///     assert_eq!(twice.remove(mc, once), Some(once));
/// });
/// ```
#[derive(Trace)]
#[trace(crate = crate)]
pub struct Delegate<'gc, A: ?Sized + 'gc, R: 'gc = (), M: Mode = Local>(List<'gc, A, R, M>);

/// A delegate that returns nothing. Several arguments are a tuple.
pub type Action<'gc, A = (), M = Local> = Delegate<'gc, A, (), M>;

/// A delegate that returns an `R`. With no arguments, `A` is `()`.
pub type Func<'gc, A, R, M = Local> = Delegate<'gc, A, R, M>;

/// A delegate that tests an `A`.
pub type Predicate<'gc, A, M = Local> = Delegate<'gc, A, bool, M>;

/// A handler of an event. It reads its sender from [`Mutation::sender`](crate::Mutation::sender).
pub type EventHandler<'gc, A = (), M = Local> = Delegate<'gc, A, (), M>;

#[derive(Trace)]
#[trace(crate = crate)]
enum List<'gc, A: ?Sized + 'gc, R: 'gc, M: Mode> {
    Flat(Gc<'gc, [Callee<'gc, A, R, M>]>),
    Joined(Gc<'gc, Join<'gc, A, R, M>>),
}

#[derive(Trace)]
#[trace(crate = crate, role = Delegate)]
struct Join<'gc, A: ?Sized + 'gc, R: 'gc, M: Mode> {
    len: usize,
    /// Both halves, or once used, the flat whole.
    #[trace(flatten)]
    parts: GcCell<'gc, Parts<'gc, A, R, M>, M>,
}

type Parts<'gc, A, R, M> = [Option<List<'gc, A, R, M>>; 2];

impl<'gc, A: ?Sized, R, M: Mode> Delegate<'gc, A, R, M> {
    /// A delegate that calls `method`, such as `Panel::on_theme`, on `target`.
    #[track_caller]
    pub fn new<T: Rootable<'gc> + ?Sized, Receiver>(
        mc: &Mutation<'gc, M>,
        target: Gc<'gc, T>,
        method: impl Method<'gc, T, A, R, M, Receiver>,
    ) -> Self {
        Self::from_callees(mc, &[Callee::method(mc, target, method)])
    }

    /// A delegate that calls a lambda on `target`: C#'s lambda that captures only `this`.
    ///
    /// Lambdas bound to one object share it, as C#'s share a closure object.
    #[track_caller]
    pub fn bound<T: Rootable<'gc> + ?Sized>(
        mc: &Mutation<'gc, M>,
        target: Gc<'gc, T>,
        lambda: impl Fn(Gc<'gc, T>, &Mutation<'gc, M>, &A) -> R + Fits<M> + 'static,
    ) -> Self {
        Self::from_callees(mc, &[Callee::bound(mc, target, lambda)])
    }

    /// A delegate that calls a function or closure.
    ///
    /// One that captures nothing has no target and is cached, so only its first use allocates. One
    /// that captures other values targets a closure object that owns them.
    #[track_caller]
    pub fn from_fn<F>(mc: &Mutation<'gc, M>, function: F) -> Self
    where
        F: Fn(&Mutation<'gc, M>, &A) -> R + Fits<M> + 'static,
    {
        let callee = Callee::function(mc, function);
        if !is_stateless::<F>() {
            return Self::from_callees(mc, &[callee]);
        }
        /// Private, so that no other singleton has its id.
        struct Cached<F, C>(F, C);
        let key = typeid::of::<Cached<F, Callee<'gc, A, R, M>>>();
        let object = mc.interned(key, 1, || mc.alloc_copies(&[callee]).object());
        // SAFETY: I12. The key fixes the type up to lifetimes, which do not change the one entry.
        Self(List::Flat(unsafe {
            Gc::from_pointer(NonNull::slice_from_raw_parts(object.payload(), 1))
        }))
    }

    #[doc(hidden)]
    #[track_caller]
    pub fn from_callees(mc: &Mutation<'gc, M>, callees: &[Callee<'gc, A, R, M>]) -> Self {
        assert!(!callees.is_empty(), "a delegate has at least one entry");
        Self(List::Flat(mc.alloc_copies(callees)))
    }

    /// Calls each entry in order and returns what the last returned. A panic stops the chain.
    ///
    /// # Panics
    ///
    /// If calls nest deeper than [`MAX_DELIVERY_DEPTH`](crate::MAX_DELIVERY_DEPTH).
    #[inline]
    #[track_caller]
    pub fn invoke(self, mc: &Mutation<'gc, M>, args: &A) -> R {
        self.call_all(mc, None, args)
    }

    /// Like [`invoke`](Self::invoke), with a [`sender`](Mutation::sender) for the handlers.
    #[inline]
    #[track_caller]
    pub fn invoke_from<S>(self, mc: &Mutation<'gc, M>, sender: Gc<'gc, S>, args: &A) -> R
    where
        S: Rootable<'gc> + ?Sized,
    {
        self.call_all(mc, Some(Gc::erase(sender)), args)
    }

    /// Calls every entry, whichever panic, and returns each outcome in order.
    #[track_caller]
    pub fn invoke_isolated(self, mc: &Mutation<'gc, M>, args: &A) -> Vec<Result<R, HandlerPanic>> {
        let callees = self.callees(mc).iter();
        deliver(mc, None, || callees.map(|callee| callee.call_isolated(mc, args)).collect())
    }

    #[inline]
    #[track_caller]
    fn call_all(self, mc: &Mutation<'gc, M>, sender: Option<AnyGc<'gc>>, args: &A) -> R {
        let (last, rest) = self.callees(mc).split_last().expect("a delegate is never empty");
        deliver(mc, sender, || {
            if !rest.is_empty() {
                Callee::call_each(rest, mc, args);
            }
            last.call(mc, args)
        })
    }

    /// The entries of `self`, then those of `other`: C#'s `+`. Amortised constant time.
    ///
    /// # Panics
    ///
    /// If that would be more than [`MAX_INVOCATION_LIST`] entries.
    #[must_use = "a delegate is immutable: this returns a new one"]
    #[track_caller]
    pub fn combine(self, mc: &Mutation<'gc, M>, other: impl Into<Option<Self>>) -> Self {
        let Some(other) = other.into() else { return self };
        let len = self.count() + other.count();
        assert!(
            len <= MAX_INVOCATION_LIST,
            "a delegate cannot have {len} entries, over the limit of {MAX_INVOCATION_LIST}: look \
             for one that is combined with itself",
        );
        if len <= SHORT {
            return Self(List::Flat(mc.alloc_joined(self.callees(mc), other.callees(mc))));
        }
        let join = Join { len, parts: GcCell::new([Some(self.0), Some(other.0)]) };
        let vtable = const { &VTable::of::<Join<'gc, A, R, M>>() };
        // SAFETY: I5, I10. It is the vtable of a `Join`, whose cell is of this mode.
        Self(List::Joined(or_panic(unsafe { mc.place(join, vtable) })))
    }

    /// Without the last run of entries that equals all of `other`: C#'s `-`. Linear time.
    #[must_use = "a delegate is immutable: this returns a new one"]
    #[track_caller]
    pub fn remove(self, mc: &Mutation<'gc, M>, other: impl Into<Option<Self>>) -> Option<Self> {
        self.without(mc, other.into(), 1)
    }

    /// Repeats [`remove`](Self::remove) until nothing changes, in linear time.
    #[must_use = "a delegate is immutable: this returns a new one"]
    #[track_caller]
    pub fn remove_all(self, mc: &Mutation<'gc, M>, other: impl Into<Option<Self>>) -> Option<Self> {
        self.without(mc, other.into(), usize::MAX)
    }

    #[track_caller]
    fn without(self, mc: &Mutation<'gc, M>, run: Option<Self>, most: usize) -> Option<Self> {
        let Some(run) = run else { return Some(self) };
        let (all, run) = (self.callees(mc), run.callees(mc));
        if let ([one], 1) = (run, most) {
            let Some(at) = all.iter().rposition(|callee| callee == one) else { return Some(self) };
            let kept = (all.len() > 1).then(|| mc.alloc_joined(&all[..at], &all[at + 1..]));
            return kept.map(|kept| Self(List::Flat(kept)));
        }
        match super::runs::without_last(all, run, most) {
            kept if kept.len() == self.count() => Some(self),
            kept => (!kept.is_empty()).then(|| Self::from_callees(mc, &kept)),
        }
    }

    /// Each entry as a delegate of its own, in calling order.
    pub fn invocation_list<'a>(
        self,
        mc: &'a Mutation<'gc, M>,
    ) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + use<'a, 'gc, A, R, M> {
        let single = move |&callee| Self::from_callees(mc, &[callee]);
        self.callees(mc)
            .iter()
            .map(move |callee| if self.count() == 1 { self } else { single(callee) })
    }

    /// The number of entries, which is at least one.
    #[inline]
    pub fn count(self) -> usize {
        match self.0 {
            List::Flat(callees) => callees.len(),
            List::Joined(join) => join.len,
        }
    }

    /// The target of the last entry, or `None` if it is static.
    pub fn target(self) -> Option<AnyGc<'gc>> {
        self.last().target()
    }

    /// The path of the last entry's method. It is for messages: its form is the compiler's.
    pub fn method_name(self) -> &'static str {
        self.last().method_name()
    }

    /// The kind of the last entry's method.
    pub fn method_kind(self) -> MethodKind {
        self.last().kind()
    }

    #[doc(hidden)]
    #[inline]
    pub fn callees(self, mc: &Mutation<'gc, M>) -> &'gc [Callee<'gc, A, R, M>] {
        match self.0 {
            List::Flat(callees) => Gc::get_ref(callees),
            List::Joined(join) => Gc::get_ref(self.flatten(mc, &join)),
        }
    }

    #[inline(never)]
    fn flatten(
        self,
        mc: &Mutation<'gc, M>,
        join: &Join<'gc, A, R, M>,
    ) -> Gc<'gc, [Callee<'gc, A, R, M>]> {
        if let [Some(List::Flat(whole)), None] = join.parts.get() {
            return whole;
        }
        let mut callees = Vec::from_iter(self.backwards());
        callees.reverse();
        let whole = mc.alloc_copies(&callees);
        join.parts.set(mc, [Some(List::Flat(whole)), None]);
        whole
    }

    /// An object that holds this delegate.
    #[track_caller]
    pub(super) fn boxed(self, mc: &Mutation<'gc, M>) -> Gc<'gc, Self> {
        // SAFETY: I5, I10. It is the vtable of a delegate, which only points into this heap.
        or_panic(unsafe { mc.place(self, const { &VTable::of::<Self>() }) })
    }

    fn last(self) -> Callee<'gc, A, R, M> {
        self.backwards().next().expect("a delegate is never empty")
    }

    /// The entries from last to first, without recursion or a change to the heap.
    fn backwards(self) -> impl Iterator<Item = Callee<'gc, A, R, M>> {
        let (mut next, mut earlier) = (Some(self.0), Vec::new());
        let arrays = std::iter::from_fn(move || {
            loop {
                match next.take().or_else(|| earlier.pop())? {
                    List::Flat(callees) => return Some(Gc::get_ref(callees)),
                    List::Joined(join) => earlier.extend(join.parts.get().into_iter().flatten()),
                }
            }
        });
        arrays.flat_map(|callees| callees.iter().rev().copied())
    }
}

impl<A: ?Sized, R, M: Mode> Clone for List<'_, A, R, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: ?Sized, R, M: Mode> Clone for Delegate<'_, A, R, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: ?Sized, R, M: Mode> Copy for List<'_, A, R, M> {}
impl<A: ?Sized, R, M: Mode> Copy for Delegate<'_, A, R, M> {}
impl<A: ?Sized, R, M: Mode> UnwindSafe for Delegate<'_, A, R, M> {}
impl<A: ?Sized, R, M: Mode> RefUnwindSafe for Delegate<'_, A, R, M> {}

impl<A: ?Sized, R, M: Mode> PartialEq for Delegate<'_, A, R, M> {
    fn eq(&self, other: &Self) -> bool {
        self.count() == other.count() && self.backwards().eq(other.backwards())
    }
}

impl<A: ?Sized, R, M: Mode> Eq for Delegate<'_, A, R, M> {}

impl<A: ?Sized, R, M: Mode> Hash for Delegate<'_, A, R, M> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.count().hash(state);
        self.backwards().for_each(|callee| callee.hash(state));
    }
}

impl<A: ?Sized, R, M: Mode> fmt::Debug for Delegate<'_, A, R, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Delegate")?;
        f.debug_list().entries(Vec::from_iter(self.backwards()).iter().rev()).finish()
    }
}
