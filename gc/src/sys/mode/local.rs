//! The local mode's primitives: plain cells.

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::rc::Rc;

use super::Local;
use super::primitives::{Atomic, Borrows, Counter, Latch, Primitives};
use crate::sys::sync::{Deadline, Ordering};

impl Primitives for Local {
    const SHARED: bool = false;

    type U32 = Cell<u32>;
    type U64 = Cell<u64>;
    type Pointer = Cell<*mut u8>;
    type Latch = Flag;
    type Borrows = RefCell<()>;
    type Counted<T> = Rc<T>;

    fn counted<T>(value: T) -> Rc<T> {
        Rc::new(value)
    }

    #[inline]
    fn thread_token() -> usize {
        0
    }
}

impl<T: Copy + PartialEq> Atomic<T> for Cell<T> {
    fn new(value: T) -> Self {
        Cell::new(value)
    }

    fn load(&self, _: Ordering) -> T {
        self.get()
    }

    fn store(&self, value: T, _: Ordering) {
        self.set(value);
    }

    fn swap(&self, value: T) -> T {
        self.replace(value)
    }

    fn replace_if(&self, current: T, new: T) -> Result<T, T> {
        if self.get() == current { Ok(self.replace(new)) } else { Err(self.get()) }
    }
}

impl Counter for Cell<u64> {
    #[inline]
    fn add(&self, amount: u64) -> u64 {
        self.replace(self.get().wrapping_add(amount))
    }
}

/// A one-byte latch, since every listener list has one.
#[derive(Debug, Default)]
pub struct Flag(Cell<bool>);

#[derive(Debug)]
pub struct Raised<'a>(&'a Flag);

impl Drop for Raised<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.0.set(false);
    }
}

#[cold]
fn reentered() -> ! {
    panic!("the heap was used while the collector was running: `Trace::trace` must only trace")
}

impl Latch for Flag {
    type Guard<'a> = Raised<'a>;
    type Signal = ();

    #[inline]
    fn acquire(&self) -> Raised<'_> {
        if self.0.replace(true) {
            reentered();
        }
        Raised(self)
    }

    fn wait<'a>(&'a self, _: Raised<'a>, (): &(), _: Option<Deadline>) -> Raised<'a> {
        // With one thread, whatever we would wait for is further up this stack.
        reentered()
    }

    #[inline]
    fn notify((): &()) {}
}

impl Borrows for RefCell<()> {
    type Read<'a> = Ref<'a, ()>;
    type Write<'a> = RefMut<'a, ()>;

    #[inline]
    fn read(&self, _: bool) -> Option<Ref<'_, ()>> {
        self.try_borrow().ok()
    }

    #[inline]
    fn write(&self, _: bool) -> Option<RefMut<'_, ()>> {
        self.try_borrow_mut().ok()
    }

    #[inline]
    fn peek(&self, look: impl FnOnce()) -> bool {
        self.try_borrow().map(|_held| look()).is_ok()
    }
}
