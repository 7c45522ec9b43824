use ephemeron_gtk::prelude::*;
use seven_guis::cells::{Address, COLUMNS, Cell, ROWS, Sheet};

use crate::text;
use crate::widgets::{styled, vbox};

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

    // The headings are in column and row -1, so a cell's place in the grid is its address.
    let grid = gtk::Grid::builder().row_homogeneous(true).column_homogeneous(true).build();
    for (column, letter) in (0..).zip('A'..).take(COLUMNS) {
        grid.attach(&gtk::Label::new(Some(&letter.to_string())), column, -1, 1, 1);
    }
    for row in (0..).take(ROWS) {
        grid.attach(&gtk::Label::new(Some(&row.to_string())), -1, row, 1, 1);
    }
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

    let sheet = gtk::ScrolledWindow::builder().vexpand(true).child(&styled("sheet", grid)).build();
    window.set_default_size(760, 480);
    vbox(8, &[&text("Double-click a cell to edit it."), &sheet])
}
