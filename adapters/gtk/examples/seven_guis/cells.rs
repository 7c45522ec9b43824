use ephemeron_gtk::prelude::*;
use gtk::PolicyType::{External, Never};
use gtk::{Orientation, SizeGroupMode};
use seven_guis::cells::{Address, COLUMNS, Cell, ROWS, Sheet};

use crate::text;
use crate::widgets::{hbox, styled, vbox};

const SAMPLE: [(&str, &str); 8] = [
    ("A0", "Tea"),
    ("B0", "4"),
    ("A1", "Jam"),
    ("B1", "6.5"),
    ("A2", "Total"),
    ("B2", "=SUM(B0:B1)"),
    ("D0", "=D1"),
    ("D1", "=D0 + 1"),
];

pub fn build(mc: &Mutation<'_>, window: &gtk::Window) -> gtk::Box {
    let this = view(mc, window, Sheet::new(mc));
    this.load(mc, SAMPLE.map(|(name, text)| (name.parse().expect("a cell's name"), text.into())));

    let grid = gtk::Grid::builder().row_homogeneous(true).column_homogeneous(true).build();
    for address in Address::all() {
        let shown = styled("cell", gtk::Inscription::builder().min_chars(10).build());
        shown.set_text_overflow(gtk::InscriptionOverflow::EllipsizeEnd);
        shown.bind_one_way(mc, this, "text", this.cell(address).value.map(mc, |it| it.to_string()));
        grid.attach(&shown, address.column() as i32, address.row() as i32, 1, 1);
    }

    // One field moves over whichever cell is being edited.
    let edited = Property::by_identity(mc, None);
    let field = gtk::Entry::builder().width_chars(1).max_width_chars(1).build();
    grid.attach(&field, 0, 0, 1, 1);
    field.bind_edit(mc, this, edited.then(mc, |it: Gc<Cell>| it.text).or(mc, String::new()));
    field.bind_one_way(mc, this, "visible", edited.map(mc, |it| it.is_some()));
    connect!(mc, this, [edited], field, connect_activate, |_| _ = edited.set(mc, None));
    let keys = gtk::EventControllerKey::new();
    connect!(mc, this, [edited], keys, connect_key_pressed, |_, key, _, _| {
        (key == gdk::Key::Escape && edited.set(mc, None)).into()
    });
    field.add_controller(keys);

    let clicks = gtk::GestureClick::new();
    connect!(mc, this, [edited], clicks, connect_pressed, |clicks, count, x, y| {
        let Some(grid) = clicks.widget().and_downcast::<gtk::Grid>() else { return };
        let target = grid.pick(x, y, gtk::PickFlags::DEFAULT);
        let Some(shown) = target.and_downcast::<gtk::Inscription>() else { return };
        edited.set(mc, None);
        if count == 2 {
            let (column, row, ..) = grid.query_child(&shown);
            grid.remove(&field);
            grid.attach(&field, column, row, 1, 1);
            edited.set(mc, Address::new(column as usize, row as usize).map(|it| this.cell(it)));
            field.grab_focus();
        }
    });
    grid.add_controller(clicks);

    window.set_default_size(760, 480);
    vbox(8, &[&text("Double-click a cell to edit it."), &styled("sheet", with_headings(&grid))])
}

/// Scrolls `cells` under letters and beside numbers that stay in view.
fn with_headings(cells: &gtk::Grid) -> gtk::Grid {
    let (letters, numbers) = (hbox(0, &[]), vbox(0, &[]));
    ('A'..).take(COLUMNS).for_each(|it| letters.append(&gtk::Label::new(Some(&it.to_string()))));
    (0..ROWS).for_each(|it| numbers.append(&gtk::Label::new(Some(&it.to_string()))));
    for (headings, mode) in
        [(&letters, SizeGroupMode::Horizontal), (&numbers, SizeGroupMode::Vertical)]
    {
        let same_size = gtk::SizeGroup::new(mode);
        same_size.add_widget(headings);
        same_size.add_widget(cells);
        headings.set_homogeneous(true);
    }

    let pane = |across, down| {
        gtk::ScrolledWindow::builder().hscrollbar_policy(across).vscrollbar_policy(down)
    };
    // The field takes the focus before it has been laid out, so following it would scroll to A0.
    let viewport = gtk::Viewport::builder().scroll_to_focus(false).child(cells).build();
    let body = pane(External, External).hexpand(true).vexpand(true).child(&viewport).build();
    let (across, down) = (body.hadjustment(), body.vadjustment());
    let frame = gtk::Grid::new();
    frame.attach(&pane(External, Never).hadjustment(&across).child(&letters).build(), 1, 0, 1, 1);
    frame.attach(&pane(Never, External).vadjustment(&down).child(&numbers).build(), 0, 1, 1, 1);
    frame.attach(&body, 1, 1, 1, 1);
    frame.attach(&gtk::Scrollbar::new(Orientation::Horizontal, Some(&across)), 1, 2, 1, 1);
    frame.attach(&gtk::Scrollbar::new(Orientation::Vertical, Some(&down)), 2, 1, 1, 1);
    frame
}
