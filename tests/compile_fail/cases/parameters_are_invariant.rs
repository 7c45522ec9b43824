use ephemeron::prelude::*;
use ephemeron::reactive::{Computed, ListView, Property};
use ephemeron::{AtomicGc, EventView, GcRefMut, GcWeak, ListenerList};

// `Sub` is a subtype of `Super`, and both are `'static`.
type Sub = for<'a> fn(&'a ());
type Super = fn(&'static ());

fn vec_up(it: Vec<Sub>) -> Vec<Super> { it }
fn fn_down(it: fn(Super)) -> fn(Sub) { it }
fn reference_shorter<'long: 'short, 'short>(it: &'long u8) -> &'short u8 { it }
fn fn_longer<'long: 'short, 'short>(it: fn(&'short u8)) -> fn(&'long u8) { it }

fn root_up(it: Root<Sub>) -> Root<Super> { it } //~ E0308
fn root_down(it: Root<Super>) -> Root<Sub> { it } //~ E0308
fn weak_root_up(it: WeakRoot<Sub>) -> WeakRoot<Super> { it } //~ E0308
fn weak_root_down(it: WeakRoot<Super>) -> WeakRoot<Sub> { it } //~ E0308
fn gc_up<'gc>(it: Gc<'gc, Sub>) -> Gc<'gc, Super> { it } //~ E0308
fn gc_down<'gc>(it: Gc<'gc, Super>) -> Gc<'gc, Sub> { it } //~ E0308
fn gc_weak_up<'gc>(it: GcWeak<'gc, Sub>) -> GcWeak<'gc, Super> { it } //~ E0308
fn gc_weak_down<'gc>(it: GcWeak<'gc, Super>) -> GcWeak<'gc, Sub> { it } //~ E0308
fn gc_cell_up<'gc>(it: GcCell<'gc, Sub>) -> GcCell<'gc, Super> { it } //~ E0308
fn gc_cell_down<'gc>(it: GcCell<'gc, Super>) -> GcCell<'gc, Sub> { it } //~ E0308
fn gc_ref_cell_up<'gc>(it: GcRefCell<'gc, Sub>) -> GcRefCell<'gc, Super> { it } //~ E0308
fn gc_ref_cell_down<'gc>(it: GcRefCell<'gc, Super>) -> GcRefCell<'gc, Sub> { it } //~ E0308
fn gc_ref_mut_up<'gc>(it: GcRefMut<'gc, Sub>) -> GcRefMut<'gc, Super> { it } //~ E0308
fn gc_ref_mut_down<'gc>(it: GcRefMut<'gc, Super>) -> GcRefMut<'gc, Sub> { it } //~ E0308
fn delegate_up<'gc>(it: Delegate<'gc, Sub>) -> Delegate<'gc, Super> { it } //~ E0308
fn delegate_down<'gc>(it: Delegate<'gc, Super>) -> Delegate<'gc, Sub> { it } //~ E0308
fn delegate_result_up<'gc>(it: Delegate<'gc, (), Sub>) -> Delegate<'gc, (), Super> { it } //~ E0308
fn delegate_result_down<'gc>(it: Delegate<'gc, (), Super>) -> Delegate<'gc, (), Sub> { it } //~ E0308
fn event_up<'gc>(it: Event<'gc, Sub>) -> Event<'gc, Super> { it } //~ E0308
fn event_down<'gc>(it: Event<'gc, Super>) -> Event<'gc, Sub> { it } //~ E0308
fn event_view_up<'gc>(it: EventView<'gc, Sub>) -> EventView<'gc, Super> { it } //~ E0308
fn event_view_down<'gc>(it: EventView<'gc, Super>) -> EventView<'gc, Sub> { it } //~ E0308
fn listener_list_up<'gc>(it: ListenerList<'gc, Sub>) -> ListenerList<'gc, Super> { it } //~ E0308
fn listener_list_down<'gc>(it: ListenerList<'gc, Super>) -> ListenerList<'gc, Sub> { it } //~ E0308
fn table_up<'gc>(it: ConditionalWeakTable<'gc, Sub, u8>) -> ConditionalWeakTable<'gc, Super, u8> { it } //~ E0308
fn table_down<'gc>(it: ConditionalWeakTable<'gc, Super, u8>) -> ConditionalWeakTable<'gc, Sub, u8> { it } //~ E0308
fn table_value_up<'gc>(it: ConditionalWeakTable<'gc, u8, Sub>) -> ConditionalWeakTable<'gc, u8, Super> { it } //~ E0308
fn table_value_down<'gc>(it: ConditionalWeakTable<'gc, u8, Super>) -> ConditionalWeakTable<'gc, u8, Sub> { it } //~ E0308
fn manager_up<'gc>(it: WeakEventManager<'gc, Sub, u8>) -> WeakEventManager<'gc, Super, u8> { it } //~ E0308
fn manager_down<'gc>(it: WeakEventManager<'gc, Super, u8>) -> WeakEventManager<'gc, Sub, u8> { it } //~ E0308
fn manager_argument_up<'gc>(it: WeakEventManager<'gc, u8, Sub>) -> WeakEventManager<'gc, u8, Super> { it } //~ E0308
fn manager_argument_down<'gc>(it: WeakEventManager<'gc, u8, Super>) -> WeakEventManager<'gc, u8, Sub> { it } //~ E0308
fn atomic_up<'gc>(it: AtomicGc<'gc, Sub>) -> AtomicGc<'gc, Super> { it } //~ E0308
fn atomic_down<'gc>(it: AtomicGc<'gc, Super>) -> AtomicGc<'gc, Sub> { it } //~ E0308
fn property_up<'gc>(it: Property<'gc, Sub>) -> Property<'gc, Super> { it } //~ E0308
fn property_down<'gc>(it: Property<'gc, Super>) -> Property<'gc, Sub> { it } //~ E0308
fn computed_up<'gc>(it: Computed<'gc, Sub>) -> Computed<'gc, Super> { it } //~ E0308
fn computed_down<'gc>(it: Computed<'gc, Super>) -> Computed<'gc, Sub> { it } //~ E0308
fn list_view_up<'gc>(it: ListView<'gc, Sub>) -> ListView<'gc, Super> { it } //~ E0308
fn list_view_down<'gc>(it: ListView<'gc, Super>) -> ListView<'gc, Sub> { it } //~ E0308

fn mutation_shorter<'long: 'short, 'short>(it: Mutation<'long>) -> Mutation<'short> { it } //~ ERROR: lifetime
fn mutation_longer<'long: 'short, 'short>(it: Mutation<'short>) -> Mutation<'long> { it } //~ ERROR: lifetime
fn gc_shorter<'long: 'short, 'short>(it: Gc<'long, u8>) -> Gc<'short, u8> { it } //~ ERROR: lifetime
fn gc_longer<'long: 'short, 'short>(it: Gc<'short, u8>) -> Gc<'long, u8> { it } //~ ERROR: lifetime
fn gc_weak_shorter<'long: 'short, 'short>(it: GcWeak<'long, u8>) -> GcWeak<'short, u8> { it } //~ ERROR: lifetime
fn gc_weak_longer<'long: 'short, 'short>(it: GcWeak<'short, u8>) -> GcWeak<'long, u8> { it } //~ ERROR: lifetime
fn gc_cell_shorter<'long: 'short, 'short>(it: GcCell<'long, u8>) -> GcCell<'short, u8> { it } //~ ERROR: lifetime
fn gc_cell_longer<'long: 'short, 'short>(it: GcCell<'short, u8>) -> GcCell<'long, u8> { it } //~ ERROR: lifetime
fn gc_ref_cell_shorter<'long: 'short, 'short>(it: GcRefCell<'long, u8>) -> GcRefCell<'short, u8> { it } //~ ERROR: lifetime
fn gc_ref_cell_longer<'long: 'short, 'short>(it: GcRefCell<'short, u8>) -> GcRefCell<'long, u8> { it } //~ ERROR: lifetime
fn delegate_shorter<'long: 'short, 'short>(it: Delegate<'long, u8>) -> Delegate<'short, u8> { it } //~ ERROR: lifetime
fn delegate_longer<'long: 'short, 'short>(it: Delegate<'short, u8>) -> Delegate<'long, u8> { it } //~ ERROR: lifetime
fn event_shorter<'long: 'short, 'short>(it: Event<'long, u8>) -> Event<'short, u8> { it } //~ ERROR: lifetime
fn event_longer<'long: 'short, 'short>(it: Event<'short, u8>) -> Event<'long, u8> { it } //~ ERROR: lifetime
fn event_view_shorter<'long: 'short, 'short>(it: EventView<'long, u8>) -> EventView<'short, u8> { it } //~ ERROR: lifetime
fn event_view_longer<'long: 'short, 'short>(it: EventView<'short, u8>) -> EventView<'long, u8> { it } //~ ERROR: lifetime
fn listener_list_shorter<'long: 'short, 'short>(it: ListenerList<'long, u8>) -> ListenerList<'short, u8> { it } //~ ERROR: lifetime
fn listener_list_longer<'long: 'short, 'short>(it: ListenerList<'short, u8>) -> ListenerList<'long, u8> { it } //~ ERROR: lifetime
fn table_shorter<'long: 'short, 'short>(it: ConditionalWeakTable<'long, u8, u8>) -> ConditionalWeakTable<'short, u8, u8> { it } //~ ERROR: lifetime
fn table_longer<'long: 'short, 'short>(it: ConditionalWeakTable<'short, u8, u8>) -> ConditionalWeakTable<'long, u8, u8> { it } //~ ERROR: lifetime
fn manager_shorter<'long: 'short, 'short>(it: WeakEventManager<'long, u8, u8>) -> WeakEventManager<'short, u8, u8> { it } //~ ERROR: lifetime
fn manager_longer<'long: 'short, 'short>(it: WeakEventManager<'short, u8, u8>) -> WeakEventManager<'long, u8, u8> { it } //~ ERROR: lifetime
fn atomic_shorter<'long: 'short, 'short>(it: AtomicGc<'long, u8>) -> AtomicGc<'short, u8> { it } //~ ERROR: lifetime
fn atomic_longer<'long: 'short, 'short>(it: AtomicGc<'short, u8>) -> AtomicGc<'long, u8> { it } //~ ERROR: lifetime
fn property_shorter<'long: 'short, 'short>(it: Property<'long, u8>) -> Property<'short, u8> { it } //~ ERROR: lifetime
fn property_longer<'long: 'short, 'short>(it: Property<'short, u8>) -> Property<'long, u8> { it } //~ ERROR: lifetime
fn computed_shorter<'long: 'short, 'short>(it: Computed<'long, u8>) -> Computed<'short, u8> { it } //~ ERROR: lifetime
fn computed_longer<'long: 'short, 'short>(it: Computed<'short, u8>) -> Computed<'long, u8> { it } //~ ERROR: lifetime
fn list_view_shorter<'long: 'short, 'short>(it: ListView<'long, u8>) -> ListView<'short, u8> { it } //~ ERROR: lifetime
fn list_view_longer<'long: 'short, 'short>(it: ListView<'short, u8>) -> ListView<'long, u8> { it } //~ ERROR: lifetime
