//! A script VM with a collector of its own, whose objects listen weakly to the host's events.
//!
//! Run it with `cargo run --example script_vm --features gc-arena`.

use ephemeron::bridge::arena::{self, ArenaListeners};
use ephemeron::{Event, Heap, Root, Subscribe, Trace};
use gc_arena::{Arena, Collect, Gc, Lock, Mutation, Rootable};

/// The host, which lives in our heap.
#[derive(Trace, Default)]
struct Game<'gc> {
    ticked: Event<'gc, i32>,
}

/// A script's object, which lives in the VM's arena.
#[derive(Collect)]
#[collect(no_drop)]
struct Sprite<'vm> {
    name: String,
    x: Gc<'vm, Lock<i32>>,
}

/// A script's closure. It captures its own sprite, which a strong subscription would never free.
#[derive(Collect)]
#[collect(no_drop)]
struct Script<'vm> {
    this: Gc<'vm, Sprite<'vm>>,
    code: Vec<Op>,
}

#[derive(Collect)]
#[collect(require_static)]
enum Op {
    Move { speed: i32 },
    Print,
}

impl<'vm> Script<'vm> {
    fn run(&self, vm: &Mutation<'vm>, elapsed: i32) {
        let Sprite { name, x } = &*self.this;
        for op in &self.code {
            match op {
                Op::Move { speed } => x.set(vm, x.get() + speed * elapsed),
                Op::Print => println!("  {name} is at {}", x.get()),
            }
        }
    }
}

#[derive(Collect)]
#[collect(no_drop)]
struct Globals<'vm> {
    listeners: ArenaListeners<'vm>,
    sprites: Vec<Gc<'vm, Sprite<'vm>>>,
}

type Vm = Arena<Rootable![Globals<'_>]>;

fn spawn(vm: &mut Vm, game: &Root<Game<'static>>, name: &str, speed: i32) {
    vm.mutate_root(|vm, globals| {
        let sprite = Gc::new(vm, Sprite { name: name.into(), x: Gc::new(vm, Lock::new(0)) });
        let script = Script { this: sprite, code: vec![Op::Move { speed }, Op::Print] };
        globals.sprites.push(sprite);
        game.with(|mc, game| {
            let listeners = globals.listeners;
            listeners.listen_with(
                vm,
                mc,
                &game.ticked,
                sprite,
                script,
                |_, script, vm, elapsed| {
                    script.run(vm, *elapsed);
                },
            );
        });
    });
}

/// One frame: the host raises, and then the VM delivers and collects a little.
fn frame(vm: &mut Vm, game: &Root<Game<'static>>) -> usize {
    println!("tick, subscriptions: {}", game.with(|mc, game| game.ticked.weak_count(mc)));
    game.with(|mc, game| game.ticked.raise(mc, &1));
    let calls = vm.mutate(|vm, globals| globals.listeners.pump(vm));
    arena::collect_debt(vm, |globals| globals.listeners);
    calls
}

fn main() {
    let heap = Heap::new();
    let game = heap.mutate(|mc| mc.root(mc.alloc(Game::default())));
    let mut vm = Vm::new(|vm| Globals { listeners: ArenaListeners::new(vm), sprites: Vec::new() });
    spawn(&mut vm, &game, "tortoise", 1);
    spawn(&mut vm, &game, "hare", 5);
    assert_eq!(frame(&mut vm, &game), 2);

    println!("the script forgets the hare, and does not unsubscribe it");
    vm.mutate_root(|_, globals| globals.sprites.retain(|sprite| sprite.name != "hare"));
    // The first call ends any cycle that had already seen the hare.
    for _ in 0..2 {
        arena::finish_cycle(&mut vm, |globals| globals.listeners);
    }
    assert_eq!(frame(&mut vm, &game), 1);
}
