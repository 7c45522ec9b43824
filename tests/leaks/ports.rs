//! A port belongs to its owner, and not to its dispatcher.

use ephemeron::testing::*;
use ephemeron::threads::{Dispatcher, SharedDispatcher};
use ephemeron::{Heap, close};
use expect_test::expect;

use crate::stable;

macro_rules! tests {
    ($name:ident, $heap:expr, $Dispatcher:ty) => {
        mod $name {
            use super::*;

            #[test]
            fn a_port_goes_with_its_owner_and_needs_no_drain() {
                let heap = $heap;
                let queue = <$Dispatcher>::new(&heap);
                let page = heap.mutate(|mc| mc.root(mc.alloc(7_u32)));
                let ports = assert_no_leaks(&heap, || {
                    page.with(|mc, page| {
                        let ports = [page, mc.alloc(8)]
                            .map(|owner| queue.port(mc, owner, |_, _, _: &u8| {}));
                        close(mc, page);
                        ports
                    })
                });
                assert!(ports.iter().all(|port| port.is_closed()));
            }

            #[test]
            fn a_report_calls_it_a_port() {
                let heap = $heap;
                let queue = <$Dispatcher>::new(&heap);
                let (page, mut ports) = (heap.mutate(|mc| mc.root(mc.alloc(7_u32))), Vec::new());
                let open = || page.with(|mc, page| queue.port(mc, page, |_, _, _: &u8| {}));
                assert_blames_a_port(check_steady(&heap, || ports.push(open())));
            }
        }
    };
}

tests!(local, Heap::new(), Dispatcher);
tests!(shared, Heap::shared(), SharedDispatcher);

fn assert_blames_a_port(result: Result<(), LifetimeError>) {
    expect![[r#"
        the heap was still growing after 256 repeats, from 1 cause

        cause 1: 2 objects each repeat: Port, with {closure}
            u32   held by a Root made at FILE:LINE
          > Port  made at FILE:LINE, belongs to the u32
        help: end what was started at FILE:LINE, or give it a shorter-lived owner and `close` that"#]]
    .assert_eq(&stable(result.unwrap_err()));
}
