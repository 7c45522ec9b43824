//! Rust values that belong to a GObject, one of each type, and are dropped when it is disposed.

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use gtk::glib;
use gtk::prelude::*;

type ByAddress = RefCell<HashMap<usize, Vec<Rc<dyn Any>>>>;

thread_local! {
    /// Never dropped, since objects may be freed while the thread ends.
    static VALUES: ManuallyDrop<ByAddress> = ManuallyDrop::default();
}

/// The `T` of `object`, which starts as the default.
pub(crate) fn to<T: Default + 'static>(object: &impl IsA<glib::Object>) -> Rc<T> {
    find(object).unwrap_or_else(|| {
        let (value, address) = (Rc::<T>::default(), object.as_ptr().addr());
        VALUES.with(|all| {
            let mut all = all.borrow_mut();
            let values = all.entry(address).or_insert_with(|| {
                object.add_weak_ref_notify_local(move || {
                    drop(VALUES.with(|all| all.borrow_mut().remove(&address)));
                });
                Vec::new()
            });
            values.push(value.clone());
        });
        value
    })
}

/// The `T` of `object`, if it has one.
pub(crate) fn find<T: 'static>(object: &impl IsA<glib::Object>) -> Option<Rc<T>> {
    find_at(object.as_ptr().addr())
}

/// Like [`find`], for a caller that must not touch the object's reference count.
pub(crate) fn find_at<T: 'static>(address: usize) -> Option<Rc<T>> {
    VALUES.with(|all| all.borrow().get(&address)?.iter().find_map(|it| it.clone().downcast().ok()))
}
