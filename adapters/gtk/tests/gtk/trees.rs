use ephemeron::ObservableList;
use ephemeron_gtk::prelude::*;

use crate::fixture::{Fixture, all, labels};

#[derive(Trace)]
struct Folder<'gc> {
    name: String,
    children: ObservableList<'gc, Gc<'gc, Folder<'gc>>>,
}

/// A folder with `width` children on each of `depth` levels.
fn folder<'gc>(mc: &Mutation<'gc>, name: String, width: u32, depth: u32) -> Gc<'gc, Folder<'gc>> {
    let children =
        (0..width * depth.min(1)).map(|n| folder(mc, format!("{name}{n}"), width, depth - 1));
    mc.alloc(Folder { children: children.collect(), name })
}

#[derive(Trace)]
struct Page<'gc> {
    top: Gc<'gc, Folder<'gc>>,
    model: ListModel<'gc, Gc<'gc, Folder<'gc>>>,
}

fn page(f: &Fixture, width: u32) -> (gtk::ListView, Root<Page<'static>>) {
    let list = gtk::ListView::default();
    f.window.set_child(Some(&list));
    let page = f.heap.mutate(|mc| {
        let this = view_with(mc, &list, |owner| {
            let top = folder(mc, String::new(), width, 2);
            let children = closure!(mc, [], |mc, folder: &Gc<Folder>| folder.children.view(mc));
            Page { top, model: ListModel::tree(mc, owner, &top.children, children) }
        });
        list.set_model(Some(&gtk::NoSelection::new(Some(this.model.model()))));
        list.set_factory(Some(&this.model.factory(mc, this, |_, mc, row| {
            let label = gtk::Label::new(None);
            label.bind_one_way(mc, row, "label", row.item().map(mc, |it| it.name.clone()));
            Row::expander(row, mc, &label)
        })));
        mc.root(this)
    });
    (list, page)
}

#[gtk::test]
fn a_tree_follows_its_lists_and_a_moved_row_stays_expanded() {
    let f = Fixture::stressed();
    let (list, page) = page(&f, 2);
    let arrows = || all::<gtk::Button>(&list);
    arrows()[1].emit_clicked();
    assert_eq!(labels(&list), ["0", "1", "10", "11"]);
    assert_eq!(
        Vec::from_iter(arrows().iter().map(|it| it.is_sensitive())),
        [true, true, false, false]
    );
    assert!(arrows()[2].margin_start() > arrows()[1].margin_start());

    let object = |at| list.model().unwrap().item(at).unwrap();
    let (parent, child) = (object(1), object(2));
    page.with(|mc, page| {
        page.top.children.reverse(mc);
        page.model.item(&child).unwrap().children.push(mc, folder(mc, "new".into(), 0, 0));
    });
    assert_eq!(labels(&list), ["1", "10", "11", "0"]);
    assert_eq!((object(0), object(1)), (parent, child));
    arrows()[1].emit_clicked();
    assert_eq!(labels(&list), ["1", "10", "new", "11", "0"]);
    arrows()[0].emit_clicked();
    assert_eq!(labels(&list), ["1", "0"]);
}

#[gtk::test]
fn folding_leaves_nothing_behind() {
    let f = Fixture::new();
    let (_list, page) = page(&f, 20);
    let objects_after = |folds| {
        for is_expanded in [true, false].repeat(folds) {
            page.with(|mc, page| page.model.set_expanded(mc, 3, is_expanded));
        }
        f.settle();
        f.heap.stats().objects
    };
    assert_eq!(objects_after(2), objects_after(20));
}

#[gtk::test]
fn a_factory_shows_the_rows_of_gtks_own_tree_whose_dropped_models_are_freed() {
    let (f, list) = (Fixture::new(), gtk::ListView::default());
    f.window.set_child(Some(&list));
    let tree = f.heap.mutate(|mc| {
        let top = view(mc, &list, folder(mc, String::new(), 2, 2));
        let roots = ListModel::new(mc, top, &top.children);
        let children = closure!(mc, [top, roots], |mc, object: &glib::Object| {
            Some(ListModel::new(mc, top, &roots.item(object)?.children).model())
        });
        let children = ephemeron_gtk::callback(mc, top, children);
        let tree = gtk::TreeListModel::new(roots.model(), false, false, move |it| children(it)?);
        list.set_model(Some(&gtk::NoSelection::new(Some(tree.clone()))));
        list.set_factory(Some(&roots.factory(mc, top, |_, mc, row| {
            let label = gtk::Label::new(None);
            label.bind_one_way(mc, row, "label", row.item().map(mc, |it| it.name.clone()));
            label
        })));
        tree
    });
    let objects_after = |folds| {
        [false, true]
            .repeat(folds)
            .into_iter()
            .for_each(|it| tree.row(0).unwrap().set_expanded(it));
        f.settle();
        f.heap.stats().objects
    };
    assert_eq!(objects_after(2), objects_after(20));
    assert_eq!(labels(&list), ["0", "00", "01", "1"]);
}

#[gtk::test]
fn rows_stay_expanded_when_their_list_is_refilled_or_made_anew() {
    let f = Fixture::stressed();
    f.heap.mutate(|mc| {
        let (top, query) = (folder(mc, String::new(), 2, 3), Property::new(mc, 0));
        let children = closure!(mc, [query], |mc, folder: &Gc<Folder>| {
            query.get(mc);
            folder.children.view(mc)
        });
        let tree = ListModel::tree(mc, top, &top.children, children);
        (0..2).for_each(|position| tree.set_expanded(mc, position, true));
        let rows = tree.model().snapshot();
        query.set(mc, 1);
        assert_eq!((rows.len(), tree.model().snapshot()), (6, rows.clone()));

        let [first, second] = [0, 1].map(|index| top.children.get(index).unwrap());
        batch(mc, || {
            top.children.clear(mc);
            top.children.extend(mc, [second, first, first]);
        });
        let now = tree.model().snapshot();
        assert_eq!((now.len(), &now[0], &now[1..6]), (7, &rows[5], &rows[..5]));
    });
}
