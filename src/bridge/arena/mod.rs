//! Lets the objects of your own [`gc_arena::Arena`], such as a script VM's, listen weakly.
//!
//! 1. Keep one [`ArenaListeners`] in the arena's root, and subscribe through it.
//! 2. [`pump`](ArenaListeners::pump) it inside `Arena::mutate`. A raise only queues its argument.
//! 3. Collect the arena through this module's [`collect_debt`] and [`finish_cycle`]. The arena's
//!    own methods are safe and lose no handler, but never free a target that its handler captures.
//!
//! Neither collector sees into the other, so a cycle that crosses both is never collected.
//!
//! ```
//! use ephemeron::bridge::arena::{self, ArenaListeners};
//! use ephemeron::{Event, Heap};
//! use gc_arena::{Arena, Collect, Gc, Lock, Rootable};
//!
//! #[derive(Collect)]
//! #[collect(no_drop)]
//! struct Vm<'vm> { listeners: ArenaListeners<'vm>, score: Option<Gc<'vm, Lock<u32>>> }
//!
//! let heap = Heap::new();
//! let scored = heap.mutate(|mc| mc.root(mc.alloc(Event::<u32>::new())));
//! let mut vm = Arena::<Rootable![Vm<'_>]>::new(|vm| {
//!     let (listeners, score) = (ArenaListeners::new(vm), Gc::new(vm, Lock::new(0)));
//!     scored.with(|mc, scored| {
//!         listeners.listen(vm, mc, &*scored, score, |score, vm, points| {
//!             score.set(vm, score.get() + points);
//!         })
//!     });
//!     Vm { listeners, score: Some(score) }
//! });
//!
//! scored.with(|mc, scored| scored.raise(mc, &10));
//! vm.mutate_root(|vm, root| {
//!     root.listeners.pump(vm);
//!     assert_eq!(root.score.take().unwrap().get(), 10);
//! });
//! arena::finish_cycle(&mut vm, |root| root.listeners);
//! assert!(scored.with(|mc, scored| scored.is_empty(mc)));
//! ```

mod collect;
mod handler;
mod listeners;
mod table;

pub use collect::{collect_debt, finish_cycle, finish_marking, mark_debt};
pub use listeners::ArenaListeners;
