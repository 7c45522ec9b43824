//! The heap's side of a list model: the items that GTK has been told of, and how it hears of more.

use ephemeron::adapter::{self, ShownList};
use ephemeron::reactive::{LiveList, Property, batch};
use ephemeron::{Gc, GcCell, ListChange, ListSpan, Mutation, Storable, Trace};
use ephemeron::{adopt, closure};
use gtk::glib;
use gtk::prelude::*;
use gtk::subclass::prelude::*;

use super::store::{RowId, Store};
use super::tree::{Node, Tree};
use super::update::{Span, Update};
use crate::update_queue;

/// An update of up to this many changes is told change by change, for the sake of models that follow
/// positions and hold no objects, as GTK's `TreeListModel` does.
const FEW_CHANGES: usize = 8;

/// The store keeps this alive while the model's owner lives, and not the reverse. So a model that both
/// GTK and the program have dropped is collected, whatever its owner does.
#[derive(Trace)]
pub(super) struct Items<'gc, T> {
    pub(super) source: GcCell<'gc, Option<Source<'gc, T>>>,
    #[trace(skip)]
    store: glib::WeakRef<Store>,
    /// Changes after each announcement.
    announced: Property<'gc, ()>,
}

#[derive(Trace)]
pub(super) enum Source<'gc, T> {
    List(ShownList<'gc, T>),
    Tree(Gc<'gc, Tree<'gc, T>>),
}

impl<T> Clone for Source<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Source<'_, T> {}

impl<'gc, T: Storable<'gc> + Clone> Items<'gc, T> {
    /// `source` is given the owner of its listeners, which should call [`changed`](Self::changed).
    #[track_caller]
    pub(super) fn new<O: ?Sized>(
        mc: &Mutation<'gc>,
        owner: Gc<'gc, O>,
        store: &Store,
        source: impl FnOnce(Gc<'gc, Self>) -> Source<'gc, T>,
    ) -> Gc<'gc, Self> {
        let announced = Property::with_equality(mc, (), |(), ()| false).named("rows");
        let this =
            mc.alloc(Self { source: GcCell::new(None), store: store.downgrade(), announced });
        let source = source(this);
        this.source.set(mc, Some(source));
        store.imp().len.set(match source {
            Source::List(rows) => rows.len(),
            Source::Tree(tree) => tree.len(),
        });
        _ = store.imp().shared.items.set(mc.weak_root(Gc::erase(this)));
        let catch_up = closure!(mc, [this], |mc, ()| batch(mc, || this.catch_up(mc)));
        let catch_up = adapter::callback(mc, owner, catch_up);
        _ = store.imp().catch_up.set(Box::new(move || _ = catch_up(&())));

        adapter::on_stop(mc, this, |this, _| {
            let Some(store) = this.store.upgrade() else { return };
            update_queue::run(move || {
                let mut update = Update::new(&store);
                let all = Span { index: 0, removed: store.imp().len.get(), added: 0 };
                update.rearrange(all, |_| None);
                update.announce();
            });
        });
        adopt(mc, owner, this);
        this
    }

    #[track_caller]
    pub(super) fn follow(
        this: Gc<'gc, Self>,
        mc: &Mutation<'gc>,
        list: &impl LiveList<'gc, T>,
    ) -> Source<'gc, T> {
        Source::List(ShownList::listen(mc, this, list, |this, _, _| this.changed()))
    }

    /// The items of the model that `id` belongs to, if they are of this type.
    pub(super) fn of(mc: &Mutation<'gc>, id: &RowId) -> Option<Gc<'gc, Self>> {
        id.store.items.get()?.get(mc)?.downcast(mc).ok()
    }

    pub(super) fn changed(&self) {
        self.store.upgrade().into_iter().for_each(Store::catch_up);
    }

    fn catch_up(&self, mc: &Mutation<'gc>) {
        let Some(store) = self.store.upgrade() else { return };
        match self.source() {
            Source::List(rows) => {
                let (are_few, mut untold) = (rows.pending() <= FEW_CHANGES, None);
                rows.catch_up(mc, |change| {
                    note(untold.get_or_insert_with(|| Update::new(&store)), change);
                    let is_due = |it: &mut Update<'_>| are_few && !it.awaits_an_item();
                    untold.take_if(is_due).into_iter().for_each(Update::announce);
                });
                untold.into_iter().for_each(Update::announce);
            }
            Source::Tree(tree) => tree.catch_up(mc, &store),
        }
        self.announced.set(mc, ());
    }
}

impl<'gc, T: Trace<'gc> + Clone> Items<'gc, T> {
    fn source(&self) -> Source<'gc, T> {
        self.source.get().expect("a model has a source once it is made")
    }

    /// Whether GTK has heard of every change. An effect that asks runs again after each announcement.
    pub(super) fn is_up_to_date(&self, mc: &Mutation<'gc>) -> bool {
        self.announced.get(mc);
        match self.source() {
            Source::List(rows) => rows.is_up_to_date(mc),
            Source::Tree(tree) => tree.is_up_to_date(mc),
        }
    }

    pub(super) fn get(&self, index: usize) -> Option<T> {
        match self.source() {
            Source::List(rows) => rows.get(index),
            Source::Tree(tree) => Some(tree.node(index)?.item.clone()),
        }
    }

    /// The item of the row that GTK knows at `position`.
    pub(super) fn at(&self, position: u32) -> Option<T> {
        self.get(self.store.upgrade()?.imp().index_at(position)?)
    }

    pub(super) fn node(&self, index: usize) -> Option<Gc<'gc, Node<'gc, T>>> {
        match self.source() {
            Source::List(_) => None,
            Source::Tree(tree) => tree.node(index),
        }
    }

    pub(super) fn iter(&self) -> Box<dyn Iterator<Item = T> + '_> {
        match self.source() {
            Source::List(rows) => Box::new(Vec::from_iter(rows.iter()).into_iter()),
            Source::Tree(_) => Box::new((0..).map_while(|index| self.get(index))),
        }
    }
}

fn note<'gc, T: Trace<'gc>>(update: &mut Update<'_>, change: &ListChange<T>) {
    let ListSpan { index, removed, added, .. } = change.span();
    let span = Span { index, removed, added };
    match change {
        ListChange::Reordered { from, .. } => {
            let mut to = vec![0; from.len()];
            from.iter().enumerate().for_each(|(new, &old)| to[old] = new);
            update.rearrange(span, |old| Some(to[old]));
        }
        ListChange::Moved { from, to, .. } => {
            let shift = if from < to { span.removed - 1 } else { 1 };
            update.rearrange(span, |old| Some((old + shift) % span.removed));
        }
        _ => update.splice(span, [change.removed(), change.added()], adapter::address_of),
    }
}
