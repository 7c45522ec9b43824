use ephemeron_gtk::prelude::*;
use seven_guis::crud::{Crud, Person};

use crate::widgets::{hbox, scrolled, vbox};
use crate::{button, entry, text};

pub fn build(mc: &Mutation<'_>, window: &gtk::Window) -> gtk::Box {
    let this = view(mc, window, Crud::new(mc));
    for (name, surname) in [("Hans", "Emil"), ("Max", "Mustermann"), ("Roman", "Tisch")] {
        let person = Person { name: name.into(), surname: surname.into() };
        this.people.push(mc, person.into_model(mc));
    }

    // The selection clears itself when the filter hides its person.
    let model = ListModel::new(mc, this, &this.shown);
    let selection = model.selection(mc, this, this.selected);
    let rows = model.factory(mc, this, |_, mc, row| {
        let full_name = computed!(mc, [row], {
            let Person { name, surname } = row.item().get(mc).to_value(mc);
            format!("{surname}, {name}")
        });
        let label = text("");
        label.bind_one_way(mc, row, "label", full_name);
        label
    });
    effect!(mc, this, [this.selected, this.form], {
        if let Some(person) = selected.get(mc) {
            form.assign(mc, person.to_value(mc));
        }
    });

    let filter = hbox(8, &[&text("Filter prefix"), &entry(mc, this, this.prefix)]);
    let list = scrolled(&gtk::ListView::new(Some(selection), Some(rows)));
    list.set_hexpand(true);
    let [name, surname] = [this.form.name, this.form.surname].map(|it| entry(mc, this, it));
    let form = vbox(8, &[&text("Name"), &name, &text("Surname"), &surname]);

    let commands = [("Create", this.create), ("Update", this.update), ("Delete", this.delete)];
    insert_commands(mc, this, window, "crud", commands);
    let buttons = hbox(8, &[]);
    commands.iter().for_each(|(name, _)| buttons.append(&button(name, &format!("crud.{name}"))));
    window.set_default_size(480, 340);
    vbox(8, &[&filter, &hbox(14, &[&list, &form]), &buttons])
}
