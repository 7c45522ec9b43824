use ephemeron::ObservableList;
use ephemeron_gtk::prelude::*;

use crate::fixture::{Fixture, all, labels, press, run_for, run_pending};

#[derive(Trace)]
struct Part<'gc> {
    number: u32,
    price: Property<'gc, f64>,
}

#[derive(Trace)]
struct Page<'gc> {
    step: Property<'gc, u32>,
    model: ListModel<'gc, Gc<'gc, Part<'gc>>>,
}

/// A table of the parts whose numbers are multiples of `step`.
fn page(f: &Fixture, prices: impl Iterator<Item = f64>) -> (gtk::ColumnView, Root<Page<'static>>) {
    let widget = gtk::ColumnView::default();
    f.window.set_child(Some(&gtk::ScrolledWindow::builder().child(&widget).build()));
    let page = f.heap.mutate(|mc| {
        let part = |(number, price)| mc.alloc(Part { number, price: Property::new(mc, price) });
        let parts = ObservableList::from_iter((0..).zip(prices).map(part));
        mc.root(view_with(mc, &widget, |owner| {
            let (table, step) = (Table::<Gc<Part>>::new(mc, &widget), Property::new(mc, 1));
            table.text_column(mc, owner, "Number", |_, part| part.number);
            table.edit_column(mc, owner, "Price", |part| part.price);
            let is_shown = closure!(mc, [step], |mc, part: &Gc<Part>| part
                .number
                .is_multiple_of(step.get(mc)));
            let model = ListModel::new(mc, owner, &table.sorted(mc, &parts).filter(mc, is_shown));
            widget.set_model(Some(&gtk::NoSelection::new(Some(model.model()))));
            Page { step, model }
        }))
    });
    f.window.present();
    run_for(100);
    (widget, page)
}

fn sort(table: &gtk::ColumnView, column: u32, order: gtk::SortType) {
    table.sort_by_column(table.columns().item(column).and_downcast_ref(), order);
}

/// The texts of the cells, row by row.
fn cells(table: &gtk::ColumnView) -> Vec<String> {
    labels(&table.last_child().unwrap())
}

/// Starts to edit the cell that shows `text`.
fn edit(table: &gtk::ColumnView, text: &str) -> gtk::Entry {
    let label = all::<gtk::Label>(table).into_iter().find(|label| label.label() == text);
    press(&label.unwrap().parent().unwrap(), gdk::Key::F2);
    all(table).pop().unwrap()
}

#[gtk::test]
fn the_header_sorts_and_an_edit_moves_its_row() {
    let f = Fixture::stressed();
    let (table, _page) = page(&f, [2.5, f64::NAN, 10.5].into_iter());
    sort(&table, 1, gtk::SortType::Ascending);
    assert_eq!(cells(&table), ["0", "2.5", "2", "10.5", "1", "NaN"]);
    let entry = edit(&table, "2.5");
    entry.set_text("11.5");
    entry.emit_activate();
    run_pending();
    assert_eq!(cells(&table), ["2", "10.5", "0", "11.5", "1", "NaN"]);
    assert!(all::<gtk::Entry>(&table).is_empty());
    sort(&table, 0, gtk::SortType::Descending);
    assert_eq!(cells(&table), ["2", "10.5", "1", "NaN", "0", "11.5"]);
    sort(&table, 9, gtk::SortType::Ascending);
    assert_eq!(cells(&table), ["0", "11.5", "1", "NaN", "2", "10.5"]);
}

#[gtk::test]
fn a_row_keeps_its_focus_and_typed_text_through_searches_and_sorts() {
    let f = Fixture::new();
    let (table, page) = page(&f, (0..5000).map(|n| f64::from(n) + 0.5));
    let entry = edit(&table, "12.5");
    entry.set_text("77.");
    let is_editing = || {
        run_for(30);
        let focus = GtkWindowExt::focus(&f.window);
        entry.text() == "77." && focus.is_some_and(|focus| focus.is_ancestor(&entry))
    };
    for step in [2, 3, 1, 12] {
        page.with(|mc, page| page.step.set(mc, step));
        assert!(is_editing(), "step {step}");
    }
    sort(&table, 1, gtk::SortType::Descending);
    assert!(is_editing());

    // The row is then filtered out, which finishes the edit.
    page.with(|mc, page| page.step.set(mc, 5));
    run_pending();
    let price = page.with(|mc, page| {
        page.step.set(mc, 1);
        (0..).map_while(|at| page.model.get(at)).find(|it| it.number == 12).unwrap().price.get(mc)
    });
    assert_eq!((price, all::<gtk::Entry>(&table).len()), (77.0, 0));
}

#[gtk::test]
fn a_refused_edit_stays_open_until_escape() {
    let f = Fixture::new();
    let (table, _page) = page(&f, [2.5].into_iter());
    let entry = edit(&table, "2.5");
    entry.set_text("cheap");
    entry.emit_activate();
    assert!(entry.parent().is_some() && entry.has_css_class("error"));
    press(&entry, gdk::Key::Escape);
    assert_eq!((entry.parent(), cells(&table)), (None, vec!["0".into(), "2.5".into()]));
}

#[gtk::test]
fn a_table_that_is_at_its_top_stays_there() {
    let f = Fixture::new();
    let (table, page) = page(&f, (0..3000).map(f64::from));
    sort(&table, 0, gtk::SortType::Descending);
    for step in [1, 7, 1] {
        page.with(|mc, page| page.step.set(mc, step));
        run_for(100);
        assert_eq!(table.vadjustment().unwrap().value(), 0.0, "step {step}");
        let numbers =
            (0..3000).rev().filter(|n| n % step == 0).flat_map(|n| [n.to_string(), n.to_string()]);
        assert_eq!(cells(&table)[..100], Vec::from_iter(numbers.take(100)));
    }
}

#[gtk::test]
fn a_closed_table_is_freed_with_its_model_and_widgets() {
    let f = Fixture::new();
    let (table, page) = page(&f, (0..300).map(f64::from));
    sort(&table, 1, gtk::SortType::Descending);
    let (widget, view) = (table.downgrade(), page.downgrade());
    drop((table, page));
    f.window.set_child(gtk::Widget::NONE);
    f.settle();
    assert!(widget.upgrade().is_none() && !view.is_alive());
}

#[gtk::test]
fn a_cell_that_is_being_typed_in_stays_in_sight_through_a_sort() {
    let f = Fixture::new();
    let (table, _page) = page(&f, (0..100).map(|n| f64::from(n) + 0.5));
    let entry = edit(&table, "2.5");
    entry.set_text("7");
    sort(&table, 0, gtk::SortType::Descending);
    run_for(200);
    assert_eq!((entry.is_mapped(), entry.text()), (true, "7".into()));
}
