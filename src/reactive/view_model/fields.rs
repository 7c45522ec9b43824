//! How each kind of field is made, read and assigned. It is not public API.

use std::collections::HashMap;
use std::marker::PhantomData;

use ephemeron_gc::internal::FirstPanic;
use rustc_hash::FxHashSet;

use super::ViewModel;
use crate::reactive::graph::{is_same, with_stack};
use crate::reactive::value::Comparable;
use crate::reactive::{Property, batch, untracked};
use crate::{Gc, Leaf, Mutation, ObservableList, Trace};

/// A kind of field, whose plain form is `Plain` and whose observable form is `Twin`.
#[expect(missing_docs, reason = "they are the methods of a twin")]
pub trait Field<'gc> {
    type Plain;
    type Twin;

    fn make(mc: &Mutation<'gc>, value: Self::Plain) -> Self::Twin;
    fn read(mc: &Mutation<'gc>, twin: &Self::Twin) -> Self::Plain;
    fn assign(mc: &Mutation<'gc>, twin: &Self::Twin, value: Self::Plain);
    fn holds(mc: &Mutation<'gc>, twin: &Self::Twin, value: &Self::Plain) -> bool;
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $Kind:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $Kind<T>(PhantomData<T>);
    )*};
}

kinds! {
    /// A `T` in a property.
    Value,
    /// A `Vec<T>` in a list.
    Values,
    /// A `T` that has no `Trace`, in a property.
    LeafValue,
    /// A `Vec` of such values in a list.
    LeafValues,
    /// A `T` as its twin.
    Nested,
    /// An `Option<T>` as a property of twins.
    NestedOption,
    /// A `Vec<T>` as a list of twins.
    NestedList,
}

/// Runs the assignments of a twin's fields. A list calls its handlers at once, so each assignment
/// catches their panic, and the first is passed on when the twin is whole.
#[track_caller]
pub fn assign_all(mc: &Mutation<'_>, assign: impl FnOnce(&mut FirstPanic)) {
    let mut panics = FirstPanic::default();
    batch(mc, || {
        untracked(mc, || assign(&mut panics));
        panics.resume();
    });
}

fn all_match<A, B>(held: &[A], values: &[B], matches: impl Fn(&A, &B) -> bool) -> bool {
    held.len() == values.len() && held.iter().zip(values).all(|(held, value)| matches(held, value))
}

impl<'gc, T: Trace<'gc> + Clone + Comparable> Field<'gc> for Value<T> {
    type Plain = T;
    type Twin = Property<'gc, T>;

    #[track_caller]
    fn make(mc: &Mutation<'gc>, value: T) -> Self::Twin {
        Property::new(mc, value)
    }

    fn read(mc: &Mutation<'gc>, twin: &Self::Twin) -> T {
        twin.get(mc)
    }

    #[track_caller]
    fn assign(mc: &Mutation<'gc>, twin: &Self::Twin, value: T) {
        twin.set(mc, value);
    }

    fn holds(mc: &Mutation<'gc>, twin: &Self::Twin, value: &T) -> bool {
        twin.with(mc, |held| is_same(held, value))
    }
}

impl<'gc, T: Trace<'gc> + Clone + Comparable> Field<'gc> for Values<T> {
    type Plain = Vec<T>;
    type Twin = ObservableList<'gc, T>;

    fn make(_: &Mutation<'gc>, values: Vec<T>) -> Self::Twin {
        values.into()
    }

    fn read(_: &Mutation<'gc>, twin: &Self::Twin) -> Vec<T> {
        twin.borrow().clone()
    }

    /// Values have no keys, so the rows that stay are those at either end and those in their places.
    fn assign(mc: &Mutation<'gc>, twin: &Self::Twin, mut values: Vec<T>) {
        let same = |(old, new): &(&T, &T)| is_same(*old, *new);
        let (start, end) = {
            let old = twin.borrow();
            let start = old.iter().zip(&values).take_while(same).count();
            let from_the_end = old[start..].iter().rev().zip(values[start..].iter().rev());
            let kept = from_the_end.take_while(same).count();
            values.truncate(values.len() - kept);
            (start, old.len() - kept)
        };
        if values.len() != end {
            twin.splice(mc, start..end, values.drain(start..));
            return;
        }
        let mut panics = FirstPanic::default();
        for (index, value) in values.into_iter().enumerate().skip(start) {
            if twin.borrow().get(index).is_some_and(|old| !is_same(old, &value)) {
                panics.catch(|| twin.replace(mc, index, value));
            }
        }
        panics.resume();
    }

    fn holds(_: &Mutation<'gc>, twin: &Self::Twin, values: &Vec<T>) -> bool {
        all_match(&twin.borrow(), values, is_same)
    }
}

impl<'gc, T: Clone + Comparable + 'static> Field<'gc> for LeafValue<T> {
    type Plain = T;
    type Twin = Property<'gc, Leaf<T>>;

    #[track_caller]
    fn make(mc: &Mutation<'gc>, value: T) -> Self::Twin {
        Value::make(mc, Leaf(value))
    }

    fn read(mc: &Mutation<'gc>, twin: &Self::Twin) -> T {
        twin.get(mc).0
    }

    #[track_caller]
    fn assign(mc: &Mutation<'gc>, twin: &Self::Twin, value: T) {
        twin.set(mc, Leaf(value));
    }

    fn holds(mc: &Mutation<'gc>, twin: &Self::Twin, value: &T) -> bool {
        twin.with(mc, |held| held.0 == *value)
    }
}

impl<'gc, T: Clone + Comparable + 'static> Field<'gc> for LeafValues<T> {
    type Plain = Vec<T>;
    type Twin = ObservableList<'gc, Leaf<T>>;

    fn make(_: &Mutation<'gc>, values: Vec<T>) -> Self::Twin {
        values.into_iter().map(Leaf).collect()
    }

    fn read(_: &Mutation<'gc>, twin: &Self::Twin) -> Vec<T> {
        twin.borrow().iter().map(|leaf| leaf.0.clone()).collect()
    }

    fn assign(mc: &Mutation<'gc>, twin: &Self::Twin, values: Vec<T>) {
        Values::assign(mc, twin, values.into_iter().map(Leaf).collect());
    }

    fn holds(_: &Mutation<'gc>, twin: &Self::Twin, values: &Vec<T>) -> bool {
        all_match(&twin.borrow(), values, |held, value| held.0 == *value)
    }
}

/// A struct may nest itself to any depth, so each step makes sure of its stack.
impl<'gc, T: ViewModel> Field<'gc> for Nested<T> {
    type Plain = T;
    type Twin = Gc<'gc, T::Model<'gc>>;

    fn make(mc: &Mutation<'gc>, value: T) -> Self::Twin {
        with_stack(|| value.into_model(mc))
    }

    fn read(mc: &Mutation<'gc>, twin: &Self::Twin) -> T {
        with_stack(|| T::from_model(mc, twin))
    }

    fn assign(mc: &Mutation<'gc>, twin: &Self::Twin, value: T) {
        with_stack(|| value.assign_to(mc, twin));
    }

    fn holds(mc: &Mutation<'gc>, twin: &Self::Twin, value: &T) -> bool {
        with_stack(|| value.matches(mc, twin))
    }
}

impl<'gc, T: ViewModel> Field<'gc> for NestedOption<T> {
    type Plain = Option<T>;
    type Twin = Property<'gc, Option<Gc<'gc, T::Model<'gc>>>>;

    #[track_caller]
    fn make(mc: &Mutation<'gc>, value: Option<T>) -> Self::Twin {
        Property::by_identity(mc, value.map(|value| Nested::make(mc, value)))
    }

    fn read(mc: &Mutation<'gc>, twin: &Self::Twin) -> Option<T> {
        twin.get(mc).map(|model| Nested::read(mc, &model))
    }

    #[track_caller]
    fn assign(mc: &Mutation<'gc>, twin: &Self::Twin, value: Option<T>) {
        match (twin.get(mc), value) {
            (Some(model), Some(value)) if T::key_of(mc, &model) == value.key() => {
                Nested::assign(mc, &model, value);
            }
            (_, value) => _ = twin.set(mc, value.map(|value| Nested::make(mc, value))),
        }
    }

    fn holds(mc: &Mutation<'gc>, twin: &Self::Twin, value: &Option<T>) -> bool {
        all_match(twin.get(mc).as_slice(), value.as_slice(), |it, value| {
            Nested::holds(mc, it, value)
        })
    }
}

impl<'gc, T: ViewModel> Field<'gc> for NestedList<T> {
    type Plain = Vec<T>;
    type Twin = ObservableList<'gc, Gc<'gc, T::Model<'gc>>>;

    fn make(mc: &Mutation<'gc>, values: Vec<T>) -> Self::Twin {
        values.into_iter().map(|value| Nested::make(mc, value)).collect()
    }

    fn read(mc: &Mutation<'gc>, twin: &Self::Twin) -> Vec<T> {
        twin.borrow().iter().map(|model| Nested::read(mc, model)).collect()
    }

    fn assign(mc: &Mutation<'gc>, twin: &Self::Twin, values: Vec<T>) {
        let address = |model: &Gc<'gc, T::Model<'gc>>| Gc::as_ptr(*model).addr();
        // The same twin may be in the list twice, and only one value can be assigned to it.
        let mut seen = FxHashSet::default();
        let distinct =
            Vec::from_iter(twin.borrow().iter().copied().filter(|it| seen.insert(address(it))));
        let mut by_key = HashMap::<T::Key, (Vec<_>, Vec<_>)>::new();
        for model in distinct {
            by_key.entry(T::key_of(mc, &model)).or_default().0.push(model);
        }
        for (index, value) in values.iter().enumerate() {
            by_key.get_mut(&value.key()).into_iter().for_each(|(_, places)| places.push(index));
        }
        let mut kept = vec![None; values.len()];
        for (models, places) in by_key.values() {
            // Rows that share a key are paired in order. If some have come or gone, the unchanged
            // rows at the end are paired from the end, so that they do not become other records.
            let holds = |&(model, &place): &(_, &usize)| Nested::holds(mc, model, &values[place]);
            let mut tail = 0;
            if models.len() != places.len() {
                let head = models.iter().zip(places).take_while(holds).count();
                let from_the_end = models[head..].iter().rev().zip(places[head..].iter().rev());
                tail = from_the_end.take_while(holds).count();
            }
            let (models, last_models) = models.split_at(models.len() - tail);
            let (places, last_places) = places.split_at(places.len() - tail);
            let pairs = models.iter().zip(places).chain(last_models.iter().zip(last_places));
            pairs.for_each(|(&model, &place)| kept[place] = Some(model));
        }
        let mut panics = FirstPanic::default();
        let models = Vec::from_iter(values.into_iter().zip(kept).map(|(value, model)| {
            let Some(model) = model else { return Nested::make(mc, value) };
            panics.catch(|| Nested::assign(mc, &model, value));
            model
        }));
        panics.catch(|| twin.reload_with(mc, models, address, address, |model| model, |_, _| {}));
        panics.resume();
    }

    fn holds(mc: &Mutation<'gc>, twin: &Self::Twin, values: &Vec<T>) -> bool {
        all_match(&twin.borrow(), values, |model, value| Nested::holds(mc, model, value))
    }
}
