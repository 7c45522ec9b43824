//! A node with its types: one object that holds a head, a value and a body.
//!
//! ```text
//! head │ value │ barrier, if the value can hold pointers │ body
//! ```
//!
//! The value's place depends only on its own type, so a handle is one word and reads the value with
//! no call, whatever the body is. The head's `borrows` counts the value's shared borrows, or says
//! that it is `LOCKED` or `EMPTY`, so a read tests one number.

use std::cell::{Cell, UnsafeCell};
use std::fmt;
use std::marker::PhantomData;
use std::mem::{MaybeUninit, needs_drop};
use std::panic::Location;

use super::ambient::in_scope_of;
use super::body::{Body, Interface};
use super::node::{AnnexHead, Calls, Head, Node, Origin};
use crate::collector::Barrier;
use crate::collector::trace::visit::nested;
use crate::collector::trace::{Meter, Role};
use crate::sys::{SKIPS_DESTRUCTORS, finally};
use crate::{Gc, GcWeak, Invariant, Local, Mutation, Trace, Tracer};

/// A count of borrows can only come near these through forgotten coroutines, and is refused there.
const MOST_BORROWS: u32 = u32::MAX - 2;
const LOCKED: u32 = u32::MAX - 1;
const EMPTY: u32 = u32::MAX;

/// A node whose value is a `T`, and whose body can be seen as a `D`.
pub struct Value<'gc, T, D: ?Sized>(Gc<'gc, Front<'gc, T>>, Invariant<D>);

/// A [`Value`] that does not keep its node alive.
pub struct WeakValue<'gc, T, D: ?Sized>(GcWeak<'gc, Front<'gc, T>>, Invariant<D>);

/// Why a node's value cannot be used now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unavailable {
    /// It has none.
    Empty,
    /// It is borrowed.
    Borrowed,
}

/// The start of an [`Object`].
#[repr(C)]
struct Front<'gc, T> {
    head: Head<'gc>,
    value: UnsafeCell<MaybeUninit<T>>,
}

/// The start of an [`Object`] that has a barrier.
#[repr(C)]
struct Guarded<'gc, T> {
    front: Front<'gc, T>,
    barrier: Barrier<Local>,
}

/// `Slot` is a [`Front`] or a [`DroppedSlot`], so that a node has a destructor only if it needs one.
#[repr(C)]
struct Object<Slot, B, const BARRIERS: usize> {
    slot: Slot,
    barrier: [Barrier<Local>; BARRIERS],
    body: B,
}

trait Slot<'gc, T: 'gc>: 'gc {
    fn new(front: Front<'gc, T>) -> Self;
    fn front(&self) -> &Front<'gc, T>;
}

#[repr(transparent)]
struct DroppedSlot<'gc, T>(Front<'gc, T>);

impl<'gc, T: 'gc> Slot<'gc, T> for Front<'gc, T> {
    #[inline(always)]
    fn new(front: Self) -> Self {
        front
    }

    #[inline(always)]
    fn front(&self) -> &Self {
        self
    }
}

impl<'gc, T: 'gc> Slot<'gc, T> for DroppedSlot<'gc, T> {
    #[inline(always)]
    fn new(front: Front<'gc, T>) -> Self {
        Self(front)
    }

    #[inline(always)]
    fn front(&self) -> &Front<'gc, T> {
        &self.0
    }
}

impl<T> Drop for DroppedSlot<'_, T> {
    fn drop(&mut self) {
        if self.0.head.borrows.get() != EMPTY {
            // SAFETY: I2, I17. It has a value, which is `Trace` and so follows no pointer when dropped.
            unsafe { self.0.value.get_mut().assume_init_drop() }
        }
    }
}

#[repr(C)]
struct TypedCalls<'gc, D: ?Sized + 'gc> {
    untyped: Calls<'gc>,
    body: unsafe fn(Node<'gc>) -> &'gc D,
}

#[derive(Trace)]
#[trace(crate = crate, role = Storage("{annex}"))]
#[repr(C)]
struct Annex<X> {
    #[trace(skip)]
    head: AnnexHead,
    #[trace(flatten)]
    rest: X,
}

impl<'gc, S, B: Body<'gc>, const BARRIERS: usize> Object<S, B, BARRIERS>
where
    S: Slot<'gc, B::Value>,
{
    /// # Safety
    ///
    /// `node` is the head of a `Self`.
    #[inline(always)]
    unsafe fn parts(node: Node<'gc>) -> (&'gc B, Value<'gc, B::Value, B::Interface>) {
        let pointer = node.0.pointer();
        // SAFETY: I17. Passed on from the caller.
        unsafe {
            let value = Value(Gc::from_pointer(pointer.cast()), PhantomData);
            (&pointer.cast::<Self>().as_ref().body, value)
        }
    }

    #[inline(always)]
    #[track_caller]
    fn place(
        mc: &Mutation<'gc>,
        flags: u16,
        value: Option<B::Value>,
        body: B,
    ) -> Value<'gc, B::Value, B::Interface> {
        let calls: &'gc TypedCalls<'gc, B::Interface> = const {
            // SAFETY: I17. These calls go into the head of a `Self`, and nowhere else.
            unsafe {
                &TypedCalls {
                    untyped: Calls {
                        run: |node, mc| {
                            let (body, node) = Self::parts(node);
                            body.run(mc, node);
                        },
                        notice: |node, mc, notice| {
                            let (body, node) = Self::parts(node);
                            body.notice(mc, node, notice)
                        },
                        endings: |node, mc, owner| {
                            let (body, node) = Self::parts(node);
                            body.endings(mc, node, owner)
                        },
                        title: |node| Self::parts(node).0.title(),
                    },
                    body: |node| Self::parts(node).0.interface(),
                }
            }
        };
        let head = Head {
            calls: std::ptr::NonNull::from(calls).cast(),
            readers: Cell::new(None),
            sources: Cell::new(None),
            version: Cell::new(mc.graph().tick()),
            origin: Cell::new(Origin { site: Location::caller() }),
            flags: Cell::new(flags),
            is_traced: Cell::new(false),
            has_annex: Cell::new(false),
            cause: Cell::new(0),
            stamp: Cell::new(0),
            borrows: Cell::new(if value.is_some() { 0 } else { EMPTY }),
        };
        let value = UnsafeCell::new(value.map_or(MaybeUninit::uninit(), MaybeUninit::new));
        let barrier = std::array::from_fn(|_| Barrier::new());
        let object = mc.alloc(Self { slot: S::new(Front { head, value }), barrier, body });
        // SAFETY: I17. An object begins with its front.
        Value(unsafe { Gc::from_pointer(object.pointer().cast()) }, PhantomData)
    }
}

// SAFETY: I2, I4, I16. It shows its sources, annex, value and body. A value that can hold pointers has
// a barrier, which every write passes.
unsafe impl<'gc, S, B: Body<'gc>, const BARRIERS: usize> Trace<'gc> for Object<S, B, BARRIERS>
where
    S: Slot<'gc, B::Value>,
{
    const __IS_BUILT_IN: bool = true;
    const __ROLE: Role = B::__ROLE;

    #[inline]
    fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
        let Front { head, value } = self.slot.front();
        let is_lost = Value::<B::Value, B::Interface>::CAN_BE_LOST && head.borrows.get() == LOCKED;
        if let Some(barrier) = self.barrier.first().filter(|_| !is_lost) {
            // SAFETY: I3, I17. Objects are traced in a pause, so a borrow that counts was forgotten.
            let value = (head.borrows.get() != EMPTY).then(|| unsafe { &*value.get().cast() });
            let show =
                |tracer: &mut V| value.into_iter().for_each(|it: &B::Value| nested(tracer, it));
            tracer.cell_with(barrier, show);
        }
        nested(tracer, &self.body);
        head.trace(tracer);
    }

    #[inline]
    fn __measure(&self, meter: &mut Meter) {
        let Front { head, value } = self.slot.front();
        if needs_drop::<B::Value>() {
            meter.note_cell();
            if head.borrows.get() < MOST_BORROWS {
                // SAFETY: I17. It has a value that nobody is writing, and measuring runs no user code.
                meter.measure::<B::Value>(unsafe { &*value.get().cast() });
            } else if head.borrows.get() == LOCKED {
                meter.note_lent_value();
            }
        }
        meter.measure(&self.body);
    }
}

impl<'gc, T: Trace<'gc>, D: Interface<'gc> + ?Sized> Value<'gc, T, D> {
    /// Whether a panic in [`with_mut`](Self::with_mut) can leave the value half changed (I19).
    const CAN_BE_LOST: bool = SKIPS_DESTRUCTORS && needs_drop::<T>();

    /// Allocates a node that has no links, and a version that no other node has.
    #[inline(always)]
    #[track_caller]
    pub fn new<B>(mc: &Mutation<'gc>, flags: u16, value: Option<T>, body: B) -> Self
    where
        B: Body<'gc, Value = T, Interface = D>,
    {
        // Constant conditions keep the other layouts from being compiled.
        if const { T::NEEDS_TRACE && needs_drop::<T>() } {
            Object::<DroppedSlot<'gc, T>, B, 1>::place(mc, flags, value, body)
        } else if const { T::NEEDS_TRACE } {
            Object::<Front<'gc, T>, B, 1>::place(mc, flags, value, body)
        } else if const { needs_drop::<T>() } {
            Object::<DroppedSlot<'gc, T>, B, 0>::place(mc, flags, value, body)
        } else {
            Object::<Front<'gc, T>, B, 0>::place(mc, flags, value, body)
        }
    }

    /// Stores `value`, or leaves the node empty, and returns what it held.
    ///
    /// # Errors
    ///
    /// Gives `value` back if the node's is borrowed.
    #[inline(always)]
    pub fn replace(self, mc: &Mutation<'gc>, value: Option<T>) -> Result<Option<T>, Option<T>> {
        let (borrows, slot) = (&self.0.head.borrows, self.0.value.get());
        let had_value = match borrows.get() {
            0 => true,
            EMPTY => false,
            _ => return Err(value),
        };
        self.before_write(mc);
        borrows.set(if value.is_some() { 0 } else { EMPTY });
        // SAFETY: I17. Nothing borrows the value, and `borrows` says whether there is one.
        unsafe {
            let old = slot.replace(value.map_or(MaybeUninit::uninit(), MaybeUninit::new));
            Ok(had_value.then(|| old.assume_init()))
        }
    }

    /// Lends the value to `change`.
    ///
    /// # Errors
    ///
    /// If there is none, or it is borrowed.
    #[inline]
    pub fn with_mut<R>(
        self,
        mc: &Mutation<'gc>,
        change: impl FnOnce(&mut T) -> R,
    ) -> Result<R, Unavailable> {
        let borrows = &self.0.head.borrows;
        if borrows.get() != 0 {
            return Err(self.why_unavailable());
        }
        self.before_write(mc);
        borrows.set(LOCKED);
        // SAFETY: I17. It has a value, and the lock keeps every other borrow out.
        let value = unsafe { &mut *self.0.value.get().cast() };
        if Self::CAN_BE_LOST {
            let result = change(value);
            borrows.set(0);
            return Ok(result);
        }
        Ok(finally(|| change(value), || borrows.set(0)))
    }

    #[inline(always)]
    fn before_write(self, mc: &Mutation<'gc>) {
        if T::NEEDS_TRACE {
            let guarded = self.0.pointer().cast::<Guarded<'gc, T>>().as_ptr();
            // SAFETY: I17. `new` gave it a barrier, which follows the front. Only that field is
            // borrowed, since the padding after it may be the body.
            mc.before_write(unsafe { &(*guarded).barrier });
        }
    }
}

impl<'gc, T, D: ?Sized> Value<'gc, T, D> {
    /// The node without its types.
    #[inline(always)]
    pub fn node(self) -> Node<'gc> {
        // SAFETY: I17. A front begins with its head.
        Node(unsafe { Gc::from_pointer(self.0.pointer().cast()) })
    }

    /// Lends the value to `read`.
    ///
    /// # Errors
    ///
    /// If there is none, or it is being changed.
    #[inline(always)]
    pub fn with<R>(self, read: impl FnOnce(&T) -> R) -> Result<R, Unavailable> {
        let borrows = &self.0.head.borrows;
        if borrows.get() >= MOST_BORROWS {
            return Err(self.why_unavailable());
        }
        borrows.set(borrows.get() + 1);
        // SAFETY: I17. It has a value, and the count keeps writers out.
        let value = unsafe { &*self.0.value.get().cast() };
        Ok(finally(|| read(value), || borrows.set(borrows.get() - 1)))
    }

    /// Whether the value is lent out, so that it cannot be changed now.
    #[inline]
    pub fn is_borrowed(self) -> bool {
        !matches!(self.0.head.borrows.get(), 0 | EMPTY)
    }

    /// A handle that does not keep the node alive.
    #[inline]
    #[track_caller]
    pub fn downgrade(self, mc: &Mutation<'gc>) -> WeakValue<'gc, T, D> {
        // A node that a finalizer revives still runs, so its handles must still reach it.
        WeakValue(mc.downgrade_long(self.0), PhantomData)
    }

    #[inline]
    fn why_unavailable(self) -> Unavailable {
        if self.0.head.borrows.get() == EMPTY { Unavailable::Empty } else { Unavailable::Borrowed }
    }
}

impl<'gc, T, D: Interface<'gc> + ?Sized> Value<'gc, T, D> {
    /// Its body.
    #[inline]
    pub fn body(self) -> &'gc D {
        // SAFETY: I17. The calls of a node with this interface are `TypedCalls`, made for its body.
        unsafe { (self.0.head.calls.cast::<TypedCalls<'gc, D>>().as_ref().body)(self.node()) }
    }

    /// Its annex, if that has been made.
    #[inline]
    pub fn annex(self) -> Option<&'gc D::Annex> {
        let annex = self.0.head.annex_head()?.pointer().cast::<Annex<D::Annex>>();
        // SAFETY: I17. Only `make_annex` gives a node one, and it has this type.
        Some(unsafe { &annex.as_ref().rest })
    }

    /// Its annex, which is made if there is none.
    #[track_caller]
    pub fn make_annex(self, mc: &Mutation<'gc>) -> &'gc D::Annex {
        let node = self.node();
        if self.annex().is_none() {
            let head = AnnexHead { site: node.site(), name: Cell::new(None) };
            let annex = mc.alloc(Annex { head, rest: D::Annex::default() }).pointer().cast();
            node.before_write(mc);
            // SAFETY: I17. An annex begins with its head.
            node.origin.set(Origin { annex: unsafe { Gc::from_pointer(annex) } });
            node.has_annex.set(true);
        }
        self.annex().expect("it has just been made")
    }

    /// Gives the node a name for messages.
    pub fn set_name(self, name: &'static str) {
        in_scope_of(self.node(), |mc| _ = mc.without_limit(|| self.make_annex(mc)));
        self.0.head.annex_head().inspect(|annex| annex.name.set(Some(name)));
    }
}

impl<'gc, T, D: ?Sized> WeakValue<'gc, T, D> {
    /// The node, unless it has been freed.
    #[inline]
    pub fn upgrade(self, mc: &Mutation<'gc>) -> Option<Value<'gc, T, D>> {
        self.0.upgrade(mc).map(|front| Value(front, PhantomData))
    }
}

macro_rules! handles {
    ($($Handle:ident),*) => {$(
        // SAFETY: I2. It shows its one pointer.
        unsafe impl<'gc, T: 'gc, D: ?Sized + 'gc> Trace<'gc> for $Handle<'gc, T, D> {
            const __IS_BUILT_IN: bool = true;

            #[inline]
            fn trace<V: Tracer<'gc>>(&self, tracer: &mut V) {
                self.0.trace(tracer);
            }
        }

        impl<T, D: ?Sized> Clone for $Handle<'_, T, D> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T, D: ?Sized> Copy for $Handle<'_, T, D> {}

        impl<T, D: ?Sized> fmt::Debug for $Handle<'_, T, D> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($Handle)).finish_non_exhaustive()
            }
        }
    )*};
}

handles!(Value, WeakValue);
