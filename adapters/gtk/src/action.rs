//! Commands as actions.

use std::cell::RefCell;
use std::collections::HashMap;

use ephemeron::reactive::{Command, Effect};
use ephemeron::{Gc, Mutation, adapter, closure};
use gtk::gio;
use gtk::glib::{self, Value, Variant, VariantTy};
use gtk::prelude::*;

use crate::attached;
use crate::signal::connection;
use crate::watcher::Watcher;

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
        is_name(name),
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

    let watcher = Watcher::new(mc, owner, action.upcast_ref());
    let enable =
        |enabled: bool| move |action: &glib::Object| action.set_property("enabled", enabled);
    let follow = closure!(mc, [watcher, enabled = command.enabled(mc)], |mc, ()| {
        watcher.write(mc, enable(enabled.get(mc)));
    });
    Effect::new(mc, watcher, follow).named(mc, "enabled");
    adapter::on_stop(mc, watcher, move |watcher, mc| _ = watcher.write(mc, enable(false)));
    action
}

/// Gives `widget` an [`action`] for each command. The widgets, menus and shortcuts inside it know them
/// as `prefix.name`. A later call with the same prefix adds to them, and replaces those of the same name.
///
/// # Panics
///
/// As [`action`] does, or if `prefix` is not a name without a `.`.
#[track_caller]
pub fn insert_commands<'gc, 'a, O: ?Sized>(
    mc: &Mutation<'gc>,
    owner: Gc<'gc, O>,
    widget: &impl IsA<gtk::Widget>,
    prefix: &str,
    commands: impl IntoIterator<Item = (&'a str, Command<'gc>)>,
) {
    assert!(
        is_name(prefix) && !prefix.contains('.'),
        "`{}` cannot be the prefix of actions: use letters, digits and `-`",
        prefix.escape_debug(),
    );
    let group = group(widget.as_ref(), prefix);
    for (name, command) in commands {
        group.add_action(&action(mc, owner, name, command));
    }
}

fn is_name(name: &str) -> bool {
    !name.contains('\0') && gio::Action::name_is_valid(name)
}

/// Attached to a widget, since GTK cannot be asked for its groups.
#[derive(Default)]
struct Groups(RefCell<HashMap<String, gio::SimpleActionGroup>>);

fn group(widget: &gtk::Widget, prefix: &str) -> gio::ActionMap {
    if let ("win", Some(window)) = (prefix, widget.downcast_ref::<gtk::ApplicationWindow>()) {
        return window.clone().upcast();
    }
    let groups = attached::to::<Groups>(widget);
    if let Some(group) = groups.0.borrow().get(prefix) {
        return group.clone().upcast();
    }
    let (group, prefix) = (gio::SimpleActionGroup::new(), prefix.to_owned());
    groups.0.borrow_mut().insert(prefix.clone(), group.clone());
    widget.insert_action_group(&prefix, Some(&group));

    // When a widget moves, GTK 4.8 disables the buttons inside it until their actions are added again.
    let moved = group.clone();
    widget.connect_root_notify(move |widget| {
        if widget.root().is_some() {
            widget.insert_action_group(&prefix, Some(&moved));
        }
    });
    group.upcast()
}
