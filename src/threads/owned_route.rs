//! Routes that belong to an owner, and close with it.

use std::marker::PhantomData;

use ephemeron_gc::internal::{self, Admitted, Callee, Identity, MadeAt};
use ephemeron_weak::internal::{CleanUp, Raise};

use super::Port;
use super::queue::Lease;
use super::router::Router;
use crate::{Delegate, Gc, Leaf, ListenerList, Mode, Mutation, Subscribe, Trace};

/// The name of a port that has no closure of the user's.
pub(super) const BUILT_IN: PhantomData<Lease> = PhantomData;

impl<M: Mode> Router<M> {
    /// A lease for a route that is about to be added.
    #[track_caller]
    pub(super) fn lease<A: Send + 'static>(&self, mc: &Mutation<'_, M>) -> Lease {
        assert!(
            mc.heap() == self.heap,
            "this dispatcher belongs to another heap: make its ports in a scope of that heap",
        );
        Lease::of_new_route::<A>(&self.queue)
    }

    /// A port that is a weak subscription of `owner`. Each post goes to `handler` and then to `then`,
    /// which says whether the port is still wanted.
    #[track_caller]
    pub(super) fn open_port<'gc, T: ?Sized, A: Send + 'static, Named>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        _name: PhantomData<Named>,
        handler: &[Callee<'gc, A, (), M>],
        then: impl Fn(&Mutation<'_, M>, &A) -> bool + 'static,
    ) -> Port<A> {
        let lease = self.lease::<A>(mc);
        let forward = Forward { handler: handler.into(), _lease: lease.twin() };
        let forward = internal::alloc(mc, forward, Admitted::thread_safe());
        let forward = Callee::opaque_wrapping::<Named, Identity, _, _>(forward, Forward::invoke);
        let (list, made_at) = (ListenerList::new(), MadeAt::caller());
        let port = PortObject::<A, M> { list, lease: lease.twin(), made_at };
        let port = internal::alloc(mc, port, Admitted::thread_safe());
        port.list.add_while(mc, owner, Delegate::from_callees(mc, &[forward]));
        let hook = Callee::opaque::<Identity, _, _>(port, |port, _, ()| port.lease.close());
        let port = mc.weak_root(port);
        self.add_hooked_route(mc, owner, hook, &lease, move |mc, args: A| {
            let Some(port) = port.get(mc) else { return false };
            let (list, args) = (&port.list, Leaf(args));
            match Raise::sole(mc, list) {
                Some(handler) => internal::deliver(mc, None, || handler.call(mc, &args)),
                None if list.is_empty(mc) => return false,
                None => list.deliver(mc, None, &args),
            }
            then(mc, &args)
        });
        Port::new(lease)
    }

    /// Adds a route that closes the moment `owner` is closed, or when it is collected. A drain may
    /// have taken values before then, so `route` has to look at the owner too.
    #[track_caller]
    pub(super) fn add_owned_route<'gc, T: ?Sized, A: 'static>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        lease: &Lease,
        route: impl Fn(&Mutation<'_, M>, A) -> bool + 'static,
    ) {
        self.add_hooked_route(mc, owner, ClosesRoute::hook(mc, lease), lease, route);
    }

    /// Adds a route, and has `owner` keep the `hook` that closes it for as long as the route lasts.
    #[track_caller]
    fn add_hooked_route<'gc, T: ?Sized, A: 'static>(
        &self,
        mc: &Mutation<'gc, M>,
        owner: Gc<'gc, T>,
        hook: Callee<'gc, (), (), M>,
        lease: &Lease,
        route: impl Fn(&Mutation<'_, M>, A) -> bool + 'static,
    ) {
        let clean_up = CleanUp::register(mc, owner, hook).guard(mc);
        internal::note_made(mc, owner, |mc| ClosesRoute::hook(mc, lease));
        self.add_route(lease, move |mc, args| {
            let _held = &clean_up;
            route(mc, args)
        });
    }
}

/// A port's one subscription. Only its owner keeps this alive, so it goes without a drain.
#[derive(Trace)]
#[trace(role = Named("Port"))]
struct PortObject<'gc, A: 'static, M: Mode> {
    #[trace(flatten)]
    list: ListenerList<'gc, Leaf<A>, M>,
    #[trace(skip)]
    lease: Lease,
    made_at: MadeAt,
}

/// The handler of a port's subscription. Its lease closes the port once the subscription is gone.
#[derive(Trace)]
#[trace(role = Closure)]
struct Forward<'gc, A: 'static, M: Mode> {
    handler: Box<[Callee<'gc, A, (), M>]>,
    #[trace(skip)]
    _lease: Lease,
}

impl<'gc, A, M: Mode> Forward<'gc, A, M> {
    fn invoke(this: Gc<'gc, Self>, mc: &Mutation<'gc, M>, args: &Leaf<A>) {
        this.handler.iter().for_each(|callee| callee.call(mc, args));
    }
}

#[derive(Trace)]
#[trace(role = Storage("{port}"))]
struct ClosesRoute(#[trace(skip)] Lease);

impl ClosesRoute {
    /// A hook that closes the route when it is called, or collected.
    fn hook<'gc, M: Mode>(mc: &Mutation<'gc, M>, lease: &Lease) -> Callee<'gc, (), (), M> {
        let hook = internal::alloc(mc, Self(lease.twin()), Admitted::thread_safe());
        Callee::opaque::<Identity, _, _>(hook, |hook, _, ()| hook.0.close())
    }
}
