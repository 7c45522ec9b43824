use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use ephemeron::sync::prelude::*;
use ephemeron::{self as local};

fn send<T: Send>() {}
fn sync<T: Sync>() {}

fn markers() {
    send::<(Heap, Root<u8>, WeakRoot<u8>, Subscription, Gc<u8>)>();
    sync::<(Heap, Root<u8>, WeakRoot<u8>, Subscription, Gc<u8>)>();
    send::<Mutation>(); //~ E0277
    sync::<Mutation>(); //~ E0277
    send::<local::Mutation>(); //~ E0277
    sync::<local::Mutation>(); //~ E0277
    send::<local::Heap>(); //~ E0277
    sync::<local::Heap>(); //~ E0277
    send::<local::HeapRef>(); //~ E0277
    send::<local::Root<u8>>(); //~ E0277
    sync::<local::Root<u8>>(); //~ E0277
    send::<local::WeakRoot<u8>>(); //~ E0277
    send::<local::Subscription>(); //~ E0277
    sync::<local::GcCell<u8>>(); //~ E0277
    sync::<local::GcRefCell<u8>>(); //~ E0277
    send::<Gc<Cell<u8>>>(); //~ E0277
}

fn values<'gc>(mc: &Mutation<'gc>) {
    mc.alloc(Arc::new(1));
    mc.alloc_slice([Arc::new(1)]);
    mc.alloc(Rc::new(1)); //~ E0277
    mc.alloc(Cell::new(1)); //~ E0277
    mc.try_alloc(Rc::new(1)); //~ E0277
    mc.alloc_slice([Rc::new(1)]); //~ E0277
    mc.singleton::<Cell<u8>>(); //~ E0277
    mc.alloc(local::GcCell::<u8>::new(1)); //~ E0277
}

fn table_values<'gc>(mc: &Mutation<'gc>, key: Gc<'gc, u8>, cell: &'static Cell<u8>) {
    ConditionalWeakTable::new().add(mc, key, cell.get());
    ConditionalWeakTable::new().add(mc, key, cell); //~ E0277
}

// One function each, since the compiler reports a repeated error once.
macro_rules! with_captured {
    ($held:ident: $ty:ty, |$mc:ident, $owner:ident| $body:expr) => {
        const _: () = {
            fn case<'gc>($mc: &Mutation<'gc>, $owner: Gc<'gc, u8>, $held: $ty) { $body; }
        };
    };
}

with_captured!(held: Arc<u8>, |mc, owner| closure!(mc, [owner], |_, _: &()| *held));
with_captured!(held: Rc<u8>, |mc, owner| closure!(mc, [owner], |_, _: &()| *held)); //~ E0277
with_captured!(held: Arc<u8>, |mc, owner| Delegate::from_fn(mc, move |_, _: &()| *held));
with_captured!(held: Rc<u8>, |mc, owner| Delegate::from_fn(mc, move |_, _: &()| *held)); //~ E0277
with_captured!(held: Arc<u8>, |mc, owner| Delegate::bound(mc, owner, move |_, _, _: &()| *held));
with_captured!(held: Rc<u8>, |mc, owner| Delegate::bound(mc, owner, move |_, _, _: &()| *held)); //~ E0277
with_captured!(held: Arc<u8>, |mc, owner| Event::<()>::new().listen(mc, owner, move |_, _, _| drop(held.clone())));
with_captured!(held: Rc<u8>, |mc, owner| Event::<()>::new().listen(mc, owner, move |_, _, _| drop(held.clone()))); //~ E0277
with_captured!(held: Arc<u8>, |mc, owner| WeakEventManager::<u8, ()>::new(mc, move |_, _, _| drop(held.clone()), |_, _, _| {}));
with_captured!(held: Rc<u8>, |mc, owner| WeakEventManager::<u8, ()>::new(mc, move |_, _, _| drop(held.clone()), |_, _, _| {})); //~ E0277
with_captured!(held: Arc<u8>, |mc, owner| local::on_close(mc, owner, move |_, _| drop(held)));
with_captured!(held: Rc<u8>, |mc, owner| local::on_close(mc, owner, move |_, _| drop(held))); //~ E0277
with_captured!(held: Arc<u8>, |mc, owner| Heap::shared().on_garbage(move || drop(held.clone())));
with_captured!(held: Rc<u8>, |mc, owner| Heap::shared().on_garbage(move || drop(held.clone()))); //~ E0277
with_captured!(held: Arc<u8>, |mc, owner| local::task::spawn_value(mc, owner, |_| std::future::ready(held)));
with_captured!(held: Rc<u8>, |mc, owner| local::task::spawn_value(mc, owner, |_| std::future::ready(held))); //~ E0277

fn later_markers() {
    sync::<(local::sync::AtomicGc<u8>, local::sync::Task<u8>)>();
    sync::<local::AtomicGc<u8>>(); //~ E0277
    send::<local::task::Task<u8>>(); //~ E0277
    send::<local::task::Runnable>(); //~ E0277
    send::<local::reactive::Property<u8>>(); //~ E0277
}

fn view_models<'gc>(mc: &Mutation<'gc>, local: &local::Mutation<'gc>) {
    local::reactive::Property::new(local, 1);
    local::reactive::Property::new(mc, 1); //~ E0308
}
