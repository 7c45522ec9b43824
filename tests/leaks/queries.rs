//! Who listens to what?

use ephemeron::testing::*;
use expect_test::expect;

use super::{app::*, prelude::*};
use crate::stable;

fn lines(found: Result<Vec<SubscriptionInfo>, LifetimeError>) -> String {
    found.unwrap().iter().map(|info| stable(info) + "\n").collect()
}

fn beep(_: &Mutation<'_>, _: &()) {}

#[test]
fn both_ends_of_every_kind_of_subscription_are_found() {
    let (_heap, app) = start();
    let page = watch_page(&app, |mc, app, page| {
        app.changed.add_weak(mc, page, Page::on_changed);
        app.changed.add_strong(mc, page, Page::on_changed);
        app.closing.add_while(mc, page, closure!(mc, [app], |_, _| {}));
        app.closing.add(mc, Delegate::from_fn(mc, beep));
        app.properties.property("title").add_weak(mc, page, Page::on_property);
        let removed = app.closing.add_weak(mc, page, Page::on_changed);
        app.closing.unsubscribe(mc, removed);
        app.closing.add_weak(mc, self::page(mc), Page::on_changed);

        let manager = WeakEventManager::<Window, ()>::new(
            mc,
            |window, mc, proxy| _ = window.changed.add(mc, proxy),
            |window, mc, proxy| _ = window.changed.remove(mc, proxy),
        );
        manager.on(window(mc, app)).add_weak(mc, page, Page::on_changed);
    });
    expect![[r#"
        App.changed calls Page::on_changed on a Page, subscribed strongly at FILE:LINE
        App.changed calls Page::on_changed on a Page, subscribed weakly at FILE:LINE
        App.closing calls beep, subscribed strongly at FILE:LINE
        App.closing calls a lambda in both_ends_of_every_kind_of_subscription_are_found on a Page, subscribed weakly at FILE:LINE
        App.properties calls Page::on_property on a Page, subscribed weakly at FILE:LINE
    "#]].assert_eq(&lines(listeners_of(&app.downgrade())));
    expect![[r#"
        App.changed calls Page::on_changed on a Page, subscribed strongly at FILE:LINE
        App.changed calls Page::on_changed on a Page, subscribed weakly at FILE:LINE
        App.closing calls a lambda in both_ends_of_every_kind_of_subscription_are_found on a Page, subscribed weakly at FILE:LINE
        App.properties calls Page::on_property on a Page, subscribed weakly at FILE:LINE
        Window calls Page::on_changed on a Page, subscribed weakly at FILE:LINE
    "#]].assert_eq(&lines(subscriptions_of(&page)));
    let window = app.with(|mc, app| mc.weak_root(app.windows.borrow()[0]));
    expect![[r#"
        Window calls Page::on_changed on a Page, subscribed weakly at FILE:LINE
    "#]]
    .assert_eq(&lines(listeners_of(&window)));

    app.with(|mc, _| disconnect(mc, page.get(mc).unwrap()));
    assert_eq!(subscriptions_of(&page), Ok(Vec::new()));
}
