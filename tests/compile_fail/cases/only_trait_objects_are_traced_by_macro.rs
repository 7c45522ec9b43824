use ephemeron::{DynTrace, prelude::*, traceable_dyn};

trait Widget<'gc>: DynTrace<'gc> {}
traceable_dyn!(Widget<'gc>);

struct Nosy<'gc>(Gc<'gc, u8>);
impl Drop for Nosy<'_> { fn drop(&mut self) { let _neighbour = *self.0; } }

traceable_dyn!(Nosy<'gc>); //~ ERROR: expected trait, found struct
traceable_dyn!(@impl 'gc, Nosy<'gc>; 'gc); //~ ERROR: expected trait, found struct
