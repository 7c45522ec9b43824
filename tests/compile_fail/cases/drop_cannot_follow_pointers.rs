use ephemeron::prelude::*;

#[derive(Trace)] struct Resource<T: 'static>(T);
impl<T> Drop for Resource<T> { fn drop(&mut self) {} }

#[derive(Trace)] struct Node<'gc>(Option<Gc<'gc, Node<'gc>>>, Resource<String>);

#[derive(Trace)] struct Nosy<'gc>(Gc<'gc, Nosy<'gc>>); impl Drop for Nosy<'_> { fn drop(&mut self) { let _neighbour = &*self.0; } } //~ ERROR: cannot implement `Drop`
#[derive(Trace)] struct Generic<T>(T); impl<T> Drop for Generic<T> { fn drop(&mut self) {} } //~ ERROR: cannot implement `Drop`
#[derive(Trace)] enum Choice<'gc> { One(Gc<'gc, u8>) } impl Drop for Choice<'_> { fn drop(&mut self) {} } //~ ERROR: cannot implement `Drop`
