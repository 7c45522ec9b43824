//! A to-do list: a view model with a filter, a sort, a count, validated editing and commands, and a
//! screen that prints itself once a frame. `main` plays the user.
//!
//! Run it with `cargo run --example todo`.

use ephemeron::reactive::{flush, prelude::*};

#[derive(ViewModel)]
struct Todo {
    title: String,
    priority: u8,
    is_done: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Trace)]
enum Filter {
    All,
    Active,
    Done,
}

#[derive(Trace)]
struct TodoList<'gc> {
    draft: Property<'gc, String>,
    filter: Property<'gc, Filter>,
    shown: ListView<'gc, Gc<'gc, TodoModel<'gc>>>,
    remaining: Computed<'gc, usize>,
    selected: Property<'gc, Option<Gc<'gc, TodoModel<'gc>>>>,
    /// The priority of the selected item, as it is being typed.
    priority: Property<'gc, String>,
    priority_error: Computed<'gc, Option<String>>,
    add: Command<'gc>,
    finish: Command<'gc>,
    clear_done: Command<'gc>,
}

impl<'gc> TodoList<'gc> {
    fn new(mc: &Mutation<'gc>) -> Gc<'gc, Self> {
        let todos = mc.alloc(ObservableList::<Gc<TodoModel>>::new());
        let draft = Property::new(mc, String::new()).named("draft");
        let filter = Property::new(mc, Filter::All).named("filter");
        let selected = Property::by_identity(mc, None::<Gc<TodoModel>>).named("selected");

        let active = todos.filter_with(mc, (), |(), mc, todo| !todo.is_done.get(mc));
        let shown = todos
            .filter_with(mc, filter, |filter, mc, todo| match filter.get(mc) {
                Filter::All => true,
                Filter::Active => !todo.is_done.get(mc),
                Filter::Done => todo.is_done.get(mc),
            })
            .sort_by_key_with(mc, (), |(), mc, todo| (todo.priority.get(mc), todo.title.get(mc)));

        let priority = Property::new(mc, String::new());
        let stored = selected.then(mc, |todo: Gc<TodoModel>| todo.priority).or(mc, NORMAL);
        let binding =
            bind_converted(mc, todos, stored, priority, u8::to_string, |text| parse(text));

        let add = closure!(mc, [todos, draft, selected], |mc, ()| {
            let title = draft.update(mc, std::mem::take).trim().to_owned();
            let todo = Todo { title, priority: NORMAL, is_done: false }.into_model(mc);
            todos.push(mc, todo);
            selected.set(mc, Some(todo));
        });
        let is_done = selected.then(mc, |todo: Gc<TodoModel>| todo.is_done).or(mc, true);
        let finish = closure!(mc, [is_done], |mc, ()| _ = is_done.set(mc, true));
        let clear_done = closure!(mc, [todos, selected], |mc, ()| {
            todos.retain(mc, |todo| !todo.is_done.get(mc));
            selected.set(mc, selected.get(mc).filter(|todo| !todo.is_done.get(mc)));
        });
        let has_done = computed!(mc, [todos, active], active.len(mc) < todos.len());

        mc.alloc(Self {
            draft,
            filter,
            shown,
            remaining: active.count(mc),
            selected,
            priority,
            priority_error: binding.error(),
            add: Command::from_delegate(mc, add)
                .enabled_when(mc, draft.map(mc, |draft| !draft.trim().is_empty())),
            finish: Command::from_delegate(mc, finish)
                .enabled_when(mc, is_done.map(mc, |is_done| !is_done)),
            clear_done: Command::from_delegate(mc, clear_done).enabled_when(mc, has_done),
        })
    }
}

const NORMAL: u8 = 3;

fn parse(priority: &str) -> Result<u8, &'static str> {
    priority.trim().parse().ok().filter(|n| (1..=5).contains(n)).ok_or("enter 1 to 5")
}

#[derive(Trace)]
struct Screen<'gc> {
    list: Gc<'gc, TodoList<'gc>>,
}

impl<'gc> Screen<'gc> {
    fn open(mc: &Mutation<'gc>, list: Gc<'gc, TodoList<'gc>>) -> Gc<'gc, Self> {
        let screen = mc.alloc(Self { list });
        deferred_effect(mc, screen, |screen, mc| screen.draw(mc));
        screen
    }

    fn draw(&self, mc: &Mutation<'gc>) {
        let list = self.list;
        for todo in list.shown.to_vec(mc) {
            let cursor = if list.selected.get(mc).is_identical(&Some(todo)) { '>' } else { ' ' };
            let tick = if todo.is_done.get(mc) { 'x' } else { ' ' };
            println!("  {cursor} [{tick}] {} {}", todo.priority.get(mc), todo.title.get(mc));
        }
        if let Some(error) = list.priority_error.get(mc) {
            println!("    priority {:?}: {error}", list.priority.get(mc));
        }
        print!("    {} left, showing {:?}", list.remaining.get(mc), list.filter.get(mc));
        let buttons = [("Add", list.add), ("Finish", list.finish), ("Clear done", list.clear_done)];
        for (label, _) in buttons.iter().filter(|(_, command)| command.enabled(mc).get(mc)) {
            print!("  [{label}]");
        }
        println!();
    }
}

type Input = for<'gc> fn(&Mutation<'gc>, &TodoList<'gc>);

const SESSION: [(&str, Input); 8] = [
    ("Add three things", |mc, list| {
        for title in ["Water the plants", "Buy milk", "Pay the rent"] {
            list.draft.set(mc, title.into());
            list.add.execute(mc, &());
        }
    }),
    ("Mistype a priority", |mc, list| _ = list.priority.set(mc, "urgent".into())),
    ("Correct it", |mc, list| _ = list.priority.set(mc, "1".into())),
    ("Finish the second row", |mc, list| {
        list.selected.set(mc, list.shown.get(mc, 1));
        list.finish.execute(mc, &());
    }),
    ("Show what is done", |mc, list| _ = list.filter.set(mc, Filter::Done)),
    ("Show what is left", |mc, list| _ = list.filter.set(mc, Filter::Active)),
    ("Clear what is done, and show all", |mc, list| {
        list.clear_done.execute(mc, &());
        list.filter.set(mc, Filter::All);
    }),
    ("Add an empty draft, which changes nothing", |mc, list| _ = list.add.execute(mc, &())),
];

fn main() {
    let heap = Heap::new();
    let screen = heap.mutate(|mc| mc.root(Screen::open(mc, TodoList::new(mc))));
    for (what, input) in SESSION {
        println!("{what}");
        screen.with(|mc, screen| {
            input(mc, &screen.list);
            flush(mc);
        });
    }

    // There is nothing to unsubscribe or dispose.
    screen.with(|mc, screen| close(mc, screen));
    let list = screen.with(|mc, screen| mc.weak_root(screen.list));
    drop(screen);
    ephemeron::testing::assert_collected(&list);
    println!("Closed, and collected");
}
