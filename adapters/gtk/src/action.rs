//! Commands as actions.

use ephemeron::reactive::{Command, Effect};
use ephemeron::{Delegate, Gc, Mutation, closure, on_close};
use gtk::gio;
use gtk::glib::{self, Value, Variant, VariantTy};
use gtk::prelude::*;

use crate::binding::Tie;
use crate::connection;

/// An action that executes `command`, and is enabled while that is and `owner` is open.
///
/// The command's argument is the action's parameter, and a command with none makes an action with none.
///
/// # Panics
///
/// If `name` is not made of letters, digits, `-` and `.`.
#[track_caller]
pub fn action<'gc, O: ?Sized, A: FromVariant + 'static>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    name: &str,
    command: Command<'gc, A>,
) -> gio::SimpleAction {
    assert!(
        !name.contains('\0') && gio::Action::name_is_valid(name),
        "`{}` cannot name an action: use letters, digits, `-` and `.`",
        name.escape_debug(),
    );
    let parameter = A::static_variant_type();
    let action =
        gio::SimpleAction::new(name, Some(&*parameter).filter(|&it| it != VariantTy::UNIT));
    let activate = closure!(mc, [command], |mc, values: &[Value]| {
        let parameter = values[1].get::<Variant>().unwrap_or_else(|_| ().to_variant());
        command.execute(mc, &parameter.get().expect("the command's argument has no such value"));
        None
    });
    connection::connect(mc, owner, action.upcast_ref(), "activate", activate);

    let tie = Tie::new(mc, owner, action.upcast_ref(), "enabled", Delegate::from_fn(mc, |_, _| {}));
    let enable =
        |enabled: bool| move |action: &glib::Object| action.set_property("enabled", enabled);
    let follow = closure!(mc, [tie, enabled = command.enabled(mc)], |mc, ()| {
        tie.write(mc, enable(enabled.get(mc)));
    });
    Effect::new(mc, tie, follow).named(mc, "enabled");
    on_close(mc, tie, move |tie, mc| tie.write(mc, enable(false)));
    action
}

/// Gives `widget` an [`action`] for each command. The widgets, menus and shortcuts inside it know them
/// as `prefix.name`.
#[track_caller]
pub fn insert_commands<'gc, 'a, O: ?Sized>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    widget: &impl IsA<gtk::Widget>,
    prefix: &str,
    commands: impl IntoIterator<Item = (&'a str, Command<'gc>)>,
) {
    let (group, prefix) = (gio::SimpleActionGroup::new(), prefix.to_owned());
    for (name, command) in commands {
        group.add_action(&action(mc, owner, name, command));
    }
    widget.insert_action_group(&prefix, Some(&group));

    // When a widget moves, GTK 4.8 disables the buttons inside it until their actions are added again.
    let moved = closure!(mc, [], |_, values: &[Value]| {
        let widget: gtk::Widget = connection::emitter(values);
        if widget.root().is_some() {
            widget.insert_action_group(&prefix, Some(&group));
        }
        None
    });
    connection::connect(mc, owner, widget.as_ref().upcast_ref(), "notify::root", moved);
}
