use ephemeron::prelude::*;
use ephemeron::{EventView, GcRefMut, GcWeak, ListenerList};

// `Sub` is a subtype of `Super`, and both are `'static`.
type Sub = for<'a> fn(&'a ());
type Super = fn(&'static ());

macro_rules! up {
    ($T:ident => $ty:ty) => { const _: () = {
        type Of<'gc, $T> = (&'gc (), $ty);
        fn case<'gc>(value: Of<'gc, Sub>) -> Of<'gc, Super> { value }
    }; };
}
macro_rules! down {
    ($T:ident => $ty:ty) => { const _: () = {
        type Of<'gc, $T> = (&'gc (), $ty);
        fn case<'gc>(value: Of<'gc, Super>) -> Of<'gc, Sub> { value }
    }; };
}
macro_rules! shorter {
    ($gc:lifetime => $ty:ty) => { const _: () = {
        type Of<$gc> = $ty;
        fn case<'long: 'short, 'short>(value: Of<'long>) -> Of<'short> { value }
    }; };
}
macro_rules! longer {
    ($gc:lifetime => $ty:ty) => { const _: () = {
        type Of<$gc> = $ty;
        fn case<'long: 'short, 'short>(value: Of<'short>) -> Of<'long> { value }
    }; };
}

up!(T => Vec<T>);
down!(T => fn(T));
shorter!('gc => &'gc u8);
longer!('gc => fn(&'gc u8));

up!(T => Root<T>); //~ E0308
down!(T => Root<T>); //~ E0308
up!(T => WeakRoot<T>); //~ E0308
down!(T => WeakRoot<T>); //~ E0308
up!(T => Gc<'gc, T>); //~ E0308
down!(T => Gc<'gc, T>); //~ E0308
up!(T => GcWeak<'gc, T>); //~ E0308
down!(T => GcWeak<'gc, T>); //~ E0308
up!(T => GcCell<'gc, T>); //~ E0308
down!(T => GcCell<'gc, T>); //~ E0308
up!(T => GcRefCell<'gc, T>); //~ E0308
down!(T => GcRefCell<'gc, T>); //~ E0308
up!(T => GcRefMut<'gc, T>); //~ E0308
down!(T => GcRefMut<'gc, T>); //~ E0308
up!(T => Delegate<'gc, T>); //~ E0308
down!(T => Delegate<'gc, T>); //~ E0308
up!(T => Delegate<'gc, (), T>); //~ E0308
down!(T => Delegate<'gc, (), T>); //~ E0308
up!(T => Event<'gc, T>); //~ E0308
down!(T => Event<'gc, T>); //~ E0308
up!(T => EventView<'gc, T>); //~ E0308
down!(T => EventView<'gc, T>); //~ E0308
up!(T => ListenerList<'gc, T>); //~ E0308
down!(T => ListenerList<'gc, T>); //~ E0308
up!(T => ConditionalWeakTable<'gc, T, u8>); //~ E0308
down!(T => ConditionalWeakTable<'gc, T, u8>); //~ E0308
up!(T => ConditionalWeakTable<'gc, u8, T>); //~ E0308
down!(T => ConditionalWeakTable<'gc, u8, T>); //~ E0308
up!(T => WeakEventManager<'gc, T, u8>); //~ E0308
down!(T => WeakEventManager<'gc, T, u8>); //~ E0308
up!(T => WeakEventManager<'gc, u8, T>); //~ E0308
down!(T => WeakEventManager<'gc, u8, T>); //~ E0308

shorter!('gc => Mutation<'gc>); //~ lifetime
longer!('gc => Mutation<'gc>); //~ lifetime
shorter!('gc => Gc<'gc, u8>); //~ lifetime
longer!('gc => Gc<'gc, u8>); //~ lifetime
shorter!('gc => GcWeak<'gc, u8>); //~ lifetime
longer!('gc => GcWeak<'gc, u8>); //~ lifetime
shorter!('gc => GcCell<'gc, u8>); //~ lifetime
longer!('gc => GcCell<'gc, u8>); //~ lifetime
shorter!('gc => GcRefCell<'gc, u8>); //~ lifetime
longer!('gc => GcRefCell<'gc, u8>); //~ lifetime
shorter!('gc => Delegate<'gc, u8>); //~ lifetime
longer!('gc => Delegate<'gc, u8>); //~ lifetime
shorter!('gc => Event<'gc, u8>); //~ lifetime
longer!('gc => Event<'gc, u8>); //~ lifetime
shorter!('gc => EventView<'gc, u8>); //~ lifetime
longer!('gc => EventView<'gc, u8>); //~ lifetime
shorter!('gc => ListenerList<'gc, u8>); //~ lifetime
longer!('gc => ListenerList<'gc, u8>); //~ lifetime
shorter!('gc => ConditionalWeakTable<'gc, u8, u8>); //~ lifetime
longer!('gc => ConditionalWeakTable<'gc, u8, u8>); //~ lifetime
shorter!('gc => WeakEventManager<'gc, u8, u8>); //~ lifetime
longer!('gc => WeakEventManager<'gc, u8, u8>); //~ lifetime
