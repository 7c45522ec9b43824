use std::f64::consts::TAU;

use ephemeron_gtk::prelude::*;
use gtk::cairo;
use seven_guis::circles::{Circle, Circles};

use crate::widgets::{hbox, styled, vbox};
use crate::{button, slider, text};

pub fn build(mc: &Mutation<'_>, window: &gtk::Window) -> gtk::Box {
    let this = view(mc, window, Circles::new(mc));
    let canvas = styled("canvas", gtk::DrawingArea::builder().vexpand(true).build());

    // GTK draws from a plain copy, which the effect replaces whenever the drawing changes.
    let area = canvas.clone();
    effect!(mc, this, [this.drawing, this.selected], {
        let circles = drawing.to_value(mc).circles;
        let selected = selected.get(mc).map(|circle| circle.to_value(mc));
        area.set_draw_func(move |_, context, _, _| _ = draw(context, &circles, selected.as_ref()));
    });

    // A drawing area does not let go of a child by itself.
    let item = gtk::Button::builder().label("Adjust diameter…").has_frame(false).build();
    let menu = gtk::Popover::builder().child(&item).has_arrow(false).build();
    menu.set_parent(&canvas);
    let child = menu.clone();
    on_close(mc, this, move |_, _| child.unparent());
    let (popup, parent) = (menu.clone(), window.clone());
    connect!(mc, this, item, connect_clicked, |_| {
        if this.adjust.execute(mc, &()) {
            open_dialog(mc, *this, &parent);
        }
        popup.popdown();
    });

    // The pointer also leaves for the menu, whose circle must stay selected.
    let (motion, popup) = (gtk::EventControllerMotion::new(), menu.clone());
    connect!(mc, this, motion, connect_motion, |_, x, y| {
        if !popup.is_visible() {
            this.pointer.set(mc, Some((x, y)));
        }
    });
    let popup = menu.clone();
    connect!(mc, this, motion, connect_leave, |_| {
        if !popup.is_visible() {
            this.pointer.set(mc, None);
        }
    });
    let clicks = gtk::GestureClick::builder().button(0).build();
    connect!(mc, this, clicks, connect_pressed, |clicks, _, x, y| {
        if menu.is_visible() {
            return;
        }
        this.pointer.set(mc, Some((x, y)));
        match clicks.current_button() {
            gdk::BUTTON_PRIMARY => this.click(mc, (x, y)),
            gdk::BUTTON_SECONDARY if this.adjust.can_execute(mc, &()) => {
                menu.set_pointing_to(Some(&gdk::Rectangle::new(x as i32, y as i32, 1, 1)));
                menu.popup();
            }
            _ => {}
        }
    });
    canvas.add_controller(motion);
    canvas.add_controller(clicks);

    insert_commands(mc, this, window, "edit", [("undo", this.undo), ("redo", this.redo)]);
    window.set_default_size(480, 400);
    vbox(8, &[&hbox(8, &[&button("Undo", "edit.undo"), &button("Redo", "edit.redo")]), &canvas])
}

fn open_dialog<'gc>(mc: &Mutation<'gc>, circles: Gc<'gc, Circles<'gc>>, parent: &gtk::Window) {
    let dialog = gtk::Window::builder().title("Adjust diameter").titlebar(&gtk::HeaderBar::new());
    let dialog = dialog.transient_for(parent).destroy_with_parent(true).modal(true);
    let dialog = dialog.default_width(340).build();
    let this = view(mc, &dialog, circles);
    let diameter = slider(mc, this, (4.0, 200.0), circles.diameter);
    dialog.set_child(Some(&styled("page", hbox(8, &[&text("Diameter"), &diameter]))));
    on_close(mc, this, |this, mc| this.finish_adjusting(mc));
    dialog.present();
}

fn draw(
    context: &cairo::Context,
    circles: &[Circle],
    selected: Option<&Circle>,
) -> Result<(), cairo::Error> {
    context.set_source_rgb(0.5, 0.5, 0.5);
    for circle in circles {
        context.arc(circle.centre.0, circle.centre.1, circle.diameter / 2.0, 0.0, TAU);
        if Some(circle) == selected {
            context.fill_preserve()?;
        }
        context.stroke()?;
    }
    Ok(())
}
