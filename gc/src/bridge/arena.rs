//! Lets the objects of a gc-arena hold handles. Being `'static`, they hold none of its pointers.

#![forbid(unsafe_code)]

use gc_arena::static_collect;

use crate::{Heap, HeapRef, MemoryPressure, Mode, Root, WeakRoot};

static_collect!(<M> Heap<M> where M: Mode);
static_collect!(<M> HeapRef<M> where M: Mode);
static_collect!(<M> MemoryPressure<M> where M: Mode);
static_collect!(<T, M> Root<T, M> where T: ?Sized, M: Mode);
static_collect!(<T, M> WeakRoot<T, M> where T: ?Sized, M: Mode);
