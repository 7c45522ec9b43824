//! loom's locks for the code under test. Taking one is a step, so the kit reorders it and shows it.

#![allow(missing_docs, reason = "the methods are those of the standard library")]

use std::sync::{LockResult, TryLockResult};

use loom::sync::{self as backend, MutexGuard, RwLockReadGuard, RwLockWriteGuard};

use super::{Event, Point, Value, reach, record};

/// `has_succeeded` gives a result only for an attempt that can fail.
#[track_caller]
fn take<L: ?Sized, R>(
    lock: &L,
    method: &'static str,
    operation: impl FnOnce() -> R,
    has_succeeded: fn(&R) -> Option<bool>,
) -> R {
    reach(Point::Step);
    let guard = operation();
    let result = has_succeeded(&guard).map(|it| Ok(Value::Flag(it)));
    let cell = std::ptr::from_ref(lock).addr();
    record(Event::Step { cell, method, arguments: [None; 2], result });
    // Letting go is no step. Without this one, no other thread's attempt could find the lock taken.
    reach(Point::Step);
    guard
}

macro_rules! lock {
    ($name:ident: $($method:ident, $attempt:ident -> $guard:ident);*) => {
        #[derive(Debug, Default)]
        pub struct $name<T: ?Sized>(backend::$name<T>);

        impl<T> $name<T> {
            pub fn new(value: T) -> Self {
                Self(backend::$name::new(value))
            }

            pub fn into_inner(self) -> LockResult<T> {
                self.0.into_inner()
            }
        }

        impl<T: ?Sized> $name<T> {
            pub fn get_mut(&mut self) -> LockResult<&mut T> {
                self.0.get_mut()
            }

            $(
                #[track_caller]
                pub fn $method(&self) -> LockResult<$guard<'_, T>> {
                    take(self, stringify!($method), || self.0.$method(), |_| None)
                }

                #[track_caller]
                pub fn $attempt(&self) -> TryLockResult<$guard<'_, T>> {
                    take(self, stringify!($attempt), || self.0.$attempt(), |it| Some(it.is_ok()))
                }
            )*
        }

        impl<T> From<T> for $name<T> {
            fn from(value: T) -> Self {
                Self::new(value)
            }
        }
    };
}

lock!(Mutex: lock, try_lock -> MutexGuard);
lock!(RwLock: read, try_read -> RwLockReadGuard; write, try_write -> RwLockWriteGuard);
